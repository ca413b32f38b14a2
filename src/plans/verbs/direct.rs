//! Changes the course of a run, whether it is going or parked.

use super::approve::require_person;
use super::resume;
use crate::error::{Kind, Result};
use crate::model::contract::Contract;
use crate::model::options::Access;
use crate::plans::frame::FrameReader;
use crate::plans::report::RunReport;
use crate::plans::run::event::RunEvent;
use crate::plans::run::orders::Subject;
use crate::plans::run::person::for_worker;
use crate::plans::runner::assign;
use crate::plans::store::Run;
use crate::settings::Settings;
use crate::settings::options::{OptionSet, Terms};
use crate::supervisor::control::ControlCommand;
use crate::workers::Context;
use crate::workers::amend::Amendment;
use crate::workers::caller::Caller;
use crate::workers::ceilings::Ceilings;
use crate::workers::direct::ask;
use crate::workers::send::check_prompt;

/// Records a decision. A run that is going passes it on, and one that is parked is resumed with it.
/// With `approves`, the plan that follows is approved unseen.
pub async fn advise(
    caller: &Caller,
    mut run: Run,
    advice: String,
    approves: bool,
) -> Result<RunReport> {
    check_prompt(&advice)?;
    if run.state.ending().is_none() && decide(caller, &mut run, &advice).await? {
        return Ok(run.report());
    }
    resume(caller, &mut run, |locked, launch| {
        let Run { spec, state, .. } = &*locked.run;
        if state.awaits_plan_approval() && matches!(spec.subject, Subject::File(_)) {
            let remedy = format!(
                "a person must run `approve {}`; to change the plan, edit its file",
                spec.name
            );
            return Err(Kind::Conflict.error(format!("{} waits for approval", spec.name), remedy));
        }
        if approves {
            require_person(caller, &spec.name)?;
            launch.is_trusted = true;
        }
        launch.advice = Some(advice);
        Ok(())
    })?;
    Ok(run.report())
}

/// Records a decision for a run that is going, and steers its worker with it. Returns `false` if
/// the run has ended.
pub async fn decide(caller: &Caller, run: &mut Run, text: &str) -> Result<bool> {
    require_say(caller, run)?;
    let mut locked = run.lock()?;
    if locked.run.state.ending().is_some() {
        return Ok(false);
    }
    let decision = locked.run.state.decisions.len();
    locked.record(RunEvent::Decided { text: text.into(), by: caller.describe() })?;
    drop(locked);
    let at_work =
        run.state.task_status().and(run.state.attempt.as_ref()).map(|attempt| &attempt.assignment);
    let (Some(assignment), Some(worker)) = (at_work, run.present_worker()?) else {
        return Ok(true);
    };
    let (uid, task, text) = (assignment.uid, assignment.task, for_worker(text, &assignment.goal));
    // A worker that takes no words now gets them as a follow-up, before its work is accepted.
    if worker.spec.acp_args.is_none()
        && ask(caller, &worker, ControlCommand::Steer { task, text }).await.is_ok()
    {
        run.lock()?.record(RunEvent::Heard { uid, task, decision })?;
    }
    Ok(true)
}

/// Gives a run that was started at a shell to the caller's session, which gets its results from now
/// on. The run itself goes on as it was.
pub fn adopt(caller: &Caller, mut run: Run) -> Result<RunReport> {
    let Caller { home, session, .. } = caller;
    let name = run.spec.name.clone();
    if caller.own_worker()?.is_some() {
        let cause = "a worker cannot take over a run".into();
        return Err(caller.refuse(&name, "contract", cause, "leave that to your parent"));
    }
    require_say(caller, &run)?;
    if *run.reader() != *session {
        let namesakes = [home.run_dir(session, &name), home.worker_dir(session, &name)];
        if namesakes.iter().any(|dir| *dir != run.dir && dir.exists()) {
            let cause = format!("this session has a worker or a run named {name} already");
            let remedy = format!("remove that first, with `multi-harness rm {session}/{name}`");
            return Err(Kind::Conflict.error(cause, remedy));
        }
        run.lock()?.record(RunEvent::Adopted { session: session.clone() })?;
    }
    Ok(run.report())
}

/// Refuses the run's own workers, and anyone who would gain access through it.
fn require_say(caller: &Caller, run: &Run) -> Result<()> {
    let Run { spec, state, .. } = run;
    let last = run.present_worker()?.or(state
        .retired
        .as_ref()
        .map(|name| run.worker(name))
        .transpose()?
        .flatten());
    if caller.own_worker()?.zip(last).is_some_and(|(own, last)| own.spec.depth >= last.spec.depth) {
        let cause = "a worker cannot direct its own run, or a peer's".into();
        return Err(caller.refuse(
            &spec.name,
            "contract",
            cause,
            "ask for the change with `harness-ask`",
        ));
    }
    let needed = state
        .orders()
        .wanted
        .options
        .access
        .or(state.launch.starter.access)
        .unwrap_or(Access::Full);
    let settings = Settings::load(&caller.env)?;
    Ceilings { caller, settings: &settings, name: &spec.name }
        .require_access(needed, &format!("directing {}", spec.name))
}

/// Changes the terms of every later goal, and of the one that is under way.
pub async fn amend(
    cx: &Context<'_>,
    mut run: Run,
    amendment: Amendment,
    framer: FrameReader,
) -> Result<Contract> {
    require_say(cx.caller, &run)?;
    amendment.check_terms(cx, &run.spec.name, run.state.orders().access_of_commands())?;
    crate::contract::checks::require_outside(
        &amendment.terms.checks,
        &run.spec.worktree.origin,
        &run.home,
    )?;
    let mut locked = run.lock()?;
    let state = &locked.run.state;
    let old = state.orders().wanted.terms.clone();
    let mut terms = amendment.terms.clone().or(old.clone());
    if amendment.drops_allow {
        // With none, the plan's own would hold.
        terms.allow = vec!["**".into()];
    }
    if amendment.drops_checks {
        terms.checks.clear();
    }
    if terms.contract(1)? == old.contract(1)? && terms.fix_rounds == old.fix_rounds {
        return Err(Amendment::changes_nothing());
    }
    let (by, stays_approved) =
        (cx.caller.describe(), state.approved == Some(state.digest()) && !cx.caller.is_agent());
    let amended = RunEvent::Amended { terms, by: by.clone(), reason: amendment.reason.clone() };
    let mut after = state.clone();
    after.apply(&amended, std::time::SystemTime::now());
    let approved = stays_approved.then(|| RunEvent::Approved { digest: after.digest(), by });
    locked.record_all([amended].into_iter().chain(approved).collect())?;
    drop(locked);

    let state = &run.state;
    let goal =
        state.task_status().and(state.attempt.as_ref()).map(|attempt| &attempt.assignment.goal);
    if let (Some(goal), Some(worker)) = (goal.filter(|goal| goal.writes()), run.present_worker()?) {
        let frame = framer(&run, &run.trees(cx.caller.repo_programs()?)?, &state.range.tip)?;
        let Terms { allow, checks, fix_rounds, check_timeout, .. } =
            assign::terms(&run, &*frame, goal);
        let terms = Terms { allow, checks, fix_rounds, check_timeout, ..Terms::default() };
        let own = Amendment {
            worker: worker.spec.target(),
            terms,
            drops_allow: true,
            drops_checks: true,
            ..amendment
        };
        match own.apply(cx, worker).await {
            // It changes nothing for this goal.
            Err(error) if error.kind == Kind::Usage => {}
            amended => drop(amended?),
        }
    }
    let terms = Terms {
        checks: state.checks(),
        allow: state.allow(),
        ..state.orders().wanted.terms.clone()
    };
    Terms { fix_rounds: Some(state.orders().fix_rounds()), ..terms }.contract(state.amendments + 1)
}
