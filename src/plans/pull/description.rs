//! Writes a pull request's title and description from what the run knows.

use std::path::PathBuf;

use crate::error::Result;
use crate::forge::template::Section;
use crate::forge::words::{LocalPaths, code, inert, prose};
use crate::git::Git;
use crate::plans::frame::Frame;
use crate::plans::run::event::ReviewVerdict;
use crate::plans::run::orders::Subject;
use crate::plans::run::person::{BlockingPoint, Decision};
use crate::plans::run::progress::StepProgress;
use crate::plans::runner::locate::step_label;
use crate::plans::store::Run;
use crate::platform::env::Env;
use crate::text;

const MAX_ITEM: usize = 1500;
/// For each of the sections. GitHub takes 65,536 characters in all.
const MAX_SECTION: usize = 6000;

/// Why the work was done, as its frame has it.
#[derive(Default)]
pub struct Motive {
    pub title: Option<String>,
    pub request: String,
    /// What has been found of each line of a Definition of Done.
    pub verified: Vec<String>,
    /// The issue that the work closes.
    pub issue: Option<u64>,
}

/// What a pull request is to say.
pub struct Description {
    pub title: String,
    pub sections: Vec<Section>,
}

/// Returns the folders of this machine that a run's workers may have named.
pub fn local_paths(run: &Run, env: &Env) -> LocalPaths {
    let worktree = &run.spec.worktree;
    let checkouts = vec![
        worktree.root.clone(),
        crate::git::worktree::clean_checkout(worktree),
        worktree.origin.clone(),
    ];
    let usual = [env.temp_dir(), "/var/tmp", "/tmp", "/home", "/Users", "~"].map(PathBuf::from);
    LocalPaths {
        checkouts,
        private: [run.home.root().into(), env.home()].into_iter().chain(usual).collect(),
    }
}

/// Joins as many whole lines as fit into a section.
fn fitting(lines: impl IntoIterator<Item = String>, joint: &str) -> String {
    let (mut kept, mut used) = (Vec::new(), 0);
    let mut lines = lines.into_iter().filter(|line| !line.is_empty());
    while let Some(line) = lines.next() {
        used += line.len() + joint.len();
        if used > MAX_SECTION {
            kept.push(format!("\nAnd {} more.", lines.count() + 1));
            break;
        }
        kept.push(line);
    }
    kept.join(joint)
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    fitting(items.into_iter().map(|item| format!("- {item}")), "\n")
}

/// Returns the plan's own title, and what it says before its steps.
fn motive_in_plan(run: &Run) -> Motive {
    let introduction = run.state.plan.as_ref().map_or("", |plan| &plan.introduction);
    if let Subject::Draft { request } = &run.spec.subject {
        return Motive {
            title: text::subject(request),
            request: request.clone(),
            ..Motive::default()
        };
    }
    let heading = introduction.lines().find(|line| line.starts_with("# "));
    let request =
        Vec::from_iter(introduction.lines().filter(|line| Some(*line) != heading)).join("\n");
    Motive {
        title: heading.and_then(|line| text::subject(&line[2..])),
        request,
        ..Motive::default()
    }
}

/// Returns what a step's worker has said of it. If that was in another clone, only its commit has it.
fn account_of(step: &StepProgress, run: &Run, git: &Git) -> Result<String> {
    Ok(match &step.found {
        _ if step.is_unchanged => "Nothing was changed.".into(),
        Some(found) if step.sign_off.description.is_empty() => {
            let message = git.message_of(&found.commit)?;
            let prose = message.rsplit_once(&step_label(&run.spec.name)).map(|(prose, _)| prose);
            prose
                .and_then(|prose| prose.split_once('\n'))
                .map_or("", |(_, body)| body.trim())
                .into()
        }
        _ => step.sign_off.description.clone(),
    })
}

impl Description {
    pub fn of(run: &Run, frame: &dyn Frame, git: &Git, paths: &LocalPaths) -> Result<Self> {
        let (state, motive) =
            (&run.state, frame.motive(&run.state).unwrap_or_else(|| motive_in_plan(run)));
        let words = |text: &str| prose(&paths.remove_from(text), MAX_ITEM);
        let command = |text: &str| code(&paths.remove_from(text));

        // Quoted, so that no line of it is a bot's command.
        let quoted = |line: &str| format!("> {}", words(line.trim_start_matches('#')));
        let steps = state.plan_steps().iter().zip(&state.steps).filter(|(_, own)| !own.is_merged());
        let changes = steps.filter(|(_, own)| own.is_done()).map(|(step, own)| {
            let said = words(&account_of(own, run, git)?);
            Ok(format!("**{}** {said}", words(&step.title)).trim_end().to_owned())
        });
        let changes = changes.collect::<Result<Vec<_>>>()?;
        let decisions = state.decisions.iter().map(|Decision { text, question }| match question {
            Some(question) => format!("Asked: {} Answer: {}", words(question), words(text)),
            None => words(text),
        });
        let verdicts = state
            .accepted
            .iter()
            .filter(|point| point.is_a_verdict() || matches!(point, BlockingPoint::Path(_)));
        let accepted = verdicts.map(|point| format!("Accepted: {}", words(&point.to_string())));
        let checks = match &state.final_checks()[..] {
            [] => "No check was run.".into(),
            all => {
                let listed = list(all.iter().map(|check| command(check)));
                format!("These passed on {:.12}, in a clean checkout:\n\n{listed}", state.range.tip)
            }
        };
        let verified = list(motive.verified.iter().map(|line| words(line)));
        let review = match state.review.as_ref().filter(|_| state.orders().reviewer.is_some()) {
            None => "No model has reviewed this.".into(),
            Some((_, review)) => {
                let verdict = if review.verdict == ReviewVerdict::Approve {
                    "approves"
                } else {
                    "asks for changes"
                };
                let findings = review.findings.iter().map(|finding| words(&finding.to_string()));
                let listed = list(findings.chain(review.notes.iter().map(|note| words(note))));
                format!("A model, on {}, {verdict}.\n\n{listed}", words(&review.harness))
            }
        };
        let section = |title, topics, text: String| Section {
            title,
            topics,
            text: text.trim().into(),
            is_added_to: false,
        };
        // Another clone's journal may have had more of these.
        let added_to = |section| Section { is_added_to: state.has_adopted_branch, ..section };
        let sections = vec![
            section("Asked for", &["why", "motivation", "summary", "description", "context"], {
                fitting(motive.request.trim().lines().map(quoted), "\n")
            }),
            section("Changes", &["change", "what", "summary", "description"], list(changes)),
            added_to(section("Decisions", &["decision"], list(decisions.chain(accepted)))),
            section(
                "Checks",
                &["test", "verif", "valid"],
                match &*verified {
                    "" => checks,
                    _ => format!(
                        "{checks}\n\nA model has judged the Definition of Done:\n\n{verified}"
                    ),
                },
            ),
            section("Review", &[], review),
            section(
                "Concerns",
                &["risk", "concern"],
                list(state.concerns.iter().map(|one| words(&one.to_string()))),
            ),
            added_to(section("Left for a person", &["follow"], {
                list(state.for_person().iter().map(|line| format!("[ ] {}", words(line))))
            })),
            section(
                "Issue",
                &["issue", "ticket"],
                motive.issue.map(|issue| format!("Closes #{issue}")).unwrap_or_default(),
            ),
        ];
        let only_step = || {
            state
                .plan_steps()
                .first()
                .filter(|_| state.steps.len() == 1)
                .and_then(|step| text::subject(&step.title))
        };
        let title =
            motive.title.or_else(only_step).unwrap_or(format!("Carry out {}", run.spec.name));
        Ok(Self { title: inert(&paths.remove_from(&title)), sections })
    }
}
