//! Puts questions to workers that cannot write, all at once, and leaves only their record.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use uuid::Uuid;

use crate::adapters::Harness;
use crate::error::{Kind, Result};
use crate::model::options::{Access, Backend};
use crate::model::outcome::Outcome;
use crate::model::report::TaskReport;
use crate::settings::Settings;
use crate::settings::options::{SchemaSource, WorkerOptions};
use crate::workers::resolve::resolve;
use crate::workers::spawn::{self, WorkerConfig};
use crate::workers::task::TaskRef;
use crate::workers::wait::{Until, wait};
use crate::workers::{Context, Update, stop};

/// The harness and the options of the workers that read.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Readers {
    pub harness: Option<Harness>,
    pub options: WorkerOptions,
}

impl Readers {
    /// Asks each question of a worker of its own, and returns the answers. A question is a word for
    /// its worker's name, and a prompt. One that fails spoils no other.
    pub async fn ask(
        &self,
        cx: &Context<'_>,
        schema: &Map<String, Value>,
        questions: &[(String, String)],
    ) -> Result<Vec<Result<Value>>> {
        let at_once =
            Settings::load(&cx.caller.env)?.ceilings.live_workers.unwrap_or(usize::MAX).max(1);
        let mut answers = Vec::new();
        for batch in questions.chunks(at_once) {
            let mut tasks = Vec::new();
            let asked = tokio::select! {
                asked = self.ask_together(cx, schema, batch, &mut tasks) => asked,
                () = cx.cancelled() => {
                    let remedy = "nothing was written; run it again";
                    Err(Kind::Conflict.error("it was interrupted", remedy))
                }
            };
            for TaskRef { worker, .. } in &tasks {
                stop::stop(cx, worker).await?;
                stop::close(cx.caller, worker).await?;
                worker.mark_all_read()?;
            }
            answers.extend(asked?.into_iter().map(|report| data_of(report?)));
        }
        Ok(answers)
    }

    async fn ask_together(
        &self,
        cx: &Context<'_>,
        schema: &Map<String, Value>,
        questions: &[(String, String)],
        tasks: &mut Vec<TaskRef>,
    ) -> Result<Vec<Result<TaskReport>>> {
        let options = WorkerOptions {
            access: Some(Access::ReadOnly),
            schema: Some(SchemaSource::Written(schema.clone())),
            backend: self.options.backend.or(Some(Backend::Process)),
            ..self.options.clone()
        };
        let wanted = WorkerConfig { options, ..WorkerConfig::default() };
        for (word, prompt) in questions {
            let uid = Uuid::new_v4();
            let name = format!("{word}-{:.4}", uid.simple().to_string()).parse()?;
            let mut new = resolve(cx.caller, uid, name, self.harness, &wanted)?;
            new.spec.notifies = false;
            tasks.push(
                spawn::start(cx.caller, new, prompt, &mut |note| cx.tell(Update::Note(note)))
                    .await?,
            );
        }
        Ok(wait(cx, tasks, Until { settled: true, ..Until::default() }).await?.tasks)
    }
}

fn data_of(report: TaskReport) -> Result<Value> {
    let cause = report
        .error
        .map(|error| error.message)
        .or(report.misfit)
        .or(report.summary)
        .unwrap_or_default();
    let failure = format!(
        "{} ended as {}: {cause}",
        report.worker,
        report.outcome.unwrap_or(Outcome::Unknown)
    );
    let data = report.data.filter(|_| report.outcome == Some(Outcome::Completed));
    data.ok_or_else(|| Kind::Launch.error(failure, "run it again, or with another harness"))
}
