//! The route to an agent that speaks the protocol. A turn is ours from our `session/prompt` to its
//! reply.

use std::mem;
use std::time::Duration;

use agent_client_protocol_schema::v1::{
    AGENT_METHOD_NAMES, PromptRequest, RequestPermissionOutcome, SessionNotification, SessionUpdate,
};
use serde_json::Value;

use super::choices::PendingChoices;
use super::handshake::{AcpHandshake, HandshakeProgress};
use super::notes::SessionNotes;
use super::permissions::Permissions;
use super::rpc::{self, AcpMessage, AcpReply, Rpc};
use super::session::AcpSession;
use super::turn::{self, AcpTurn};
use super::{Agent, Prepare};
use crate::adapters::model_choice::ModelChoice;
use crate::adapters::{
    Effect, Effects, HarnessObservation, Program, Route, Setup, Signal, Turn, TurnEnd, Wiring,
    hooks,
};
use crate::model::outcome::FailureKind;

/// An agent that has not ended its turn this long after an interrupt is ended itself.
const CANCELLED_WITHIN: Duration = Duration::from_secs(5);
/// How often in one turn an agent that stops at a refused call is told to go on.
const MAX_REFUSALS_EXPLAINED: u32 = 5;

/// The client's end of the protocol.
pub struct AcpClient {
    setup: Setup,
    prepare: Prepare,
    asking_modes: &'static [&'static str],
    rpc: Rpc,
    phase: AcpPhase,
    /// The session, while the agent runs and has opened one.
    session: Option<Box<AcpSession>>,
    /// A prompt that has been submitted, and not yet sent.
    prompt: Option<String>,
    permissions: Permissions,
    models: ModelChoice,
    notes: SessionNotes,
}

/// What the agent is doing.
enum AcpPhase {
    /// It is not running. The next prompt starts it.
    Down,
    Opening(Box<AcpHandshake>),
    Idle {
        has_worked: bool,
    },
    Choosing(PendingChoices),
    Running {
        turn: Box<AcpTurn>,
        refusals_explained: u32,
    },
    /// Processes are being ended, and a turn's end waits for that.
    Clearing {
        turn: Option<Box<Turn>>,
        awaits_sweep: bool,
        awaits_exit: bool,
    },
}

impl AcpClient {
    /// Makes the route for a worker on `agent`.
    pub fn new(setup: Setup, agent: &Agent) -> Self {
        Self {
            models: ModelChoice::new(&setup),
            notes: SessionNotes::load(&setup),
            setup,
            prepare: agent.prepare,
            asking_modes: agent.asking_modes,
            rpc: Rpc::default(),
            phase: AcpPhase::Down,
            session: None,
            prompt: None,
            permissions: Permissions::default(),
        }
    }

    fn replied(&mut self, reply: AcpReply, out: &mut Effects) {
        match (&mut self.phase, &mut self.session) {
            (AcpPhase::Opening(handshake), _) => match handshake.take(reply, &mut self.rpc) {
                Ok(HandshakeProgress::Send(message)) => out.send(message),
                Ok(HandshakeProgress::Open(session)) => self.opened(session, out),
                Err(failure) => out.signal(Signal::Broken(failure)),
            },
            (AcpPhase::Choosing(choices), Some(session)) => match choices.take(reply, session) {
                Ok(()) => self.choose(out),
                Err(why) => self.refuse_prompt(&why, out),
            },
            (AcpPhase::Running { turn, .. }, _) => {
                let end = turn.end_by(reply, out);
                self.stopped(end, out);
            }
            _ => {}
        }
    }

    fn opened(&mut self, session: Box<AcpSession>, out: &mut Effects) {
        if !self.require_asking_mode(&session, out) {
            return;
        }
        if !session.can_resume {
            out.push(Effect::NoteOwnProcesses);
        }
        self.session = Some(session);
        self.phase = AcpPhase::Idle { has_worked: false };
        match self.prompt.take() {
            Some(prompt) => self.submit(prompt, out),
            None => out.signal(Signal::Ready),
        }
    }

    /// Refuses a session in which the agent would write unasked. Returns whether it may be used.
    fn require_asking_mode(&self, session: &AcpSession, out: &mut Effects) -> bool {
        let is_silent =
            |mode: &&str| !self.asking_modes.is_empty() && !self.asking_modes.contains(mode);
        let Some(mode) = session.mode.as_deref().filter(is_silent) else { return true };
        let cause = format!("it has started in the mode {mode}, in which it writes without asking");
        hooks::report_missing(&self.setup, &cause, "start it with `--approval-mode=default`", out)
    }

    fn choose(&mut self, out: &mut Effects) {
        let (AcpPhase::Choosing(choices), Some(session)) = (&mut self.phase, &mut self.session)
        else {
            return;
        };
        match choices.next_request(session, &mut self.rpc) {
            Ok(Some(request)) => out.send(request),
            Ok(None) => self.begin_turn(out),
            Err(why) => self.refuse_prompt(&why, out),
        }
    }

    fn refuse_prompt(&mut self, why: &str, out: &mut Effects) {
        self.prompt = None;
        let failure = FailureKind::Launch.because(format!("{} {why}", self.setup.spec.harness));
        self.become_ready(Some(failure.into()), out);
    }

    /// Sends the prompt. The protocol acknowledges no prompt, so it counts as accepted once it is
    /// sent.
    fn begin_turn(&mut self, out: &mut Effects) {
        let (Some(prompt), Some(session)) = (self.prompt.take(), &self.session) else { return };
        let conversation = session.id.to_string();
        self.setup.conversation = Some(conversation.clone());
        self.models.harness_has(session.model.as_ref().map(|model| model.current.clone()));
        self.phase = AcpPhase::Running {
            turn: Box::new(AcpTurn::new(self.notes.cost)),
            refusals_explained: 0,
        };
        out.signal(Signal::Conversation(conversation));
        self.send_prompt(self.introduce(prompt), out);
        out.signal(Signal::Accepted);
    }

    /// Puts the instructions before the first prompt, and keeps any other from being read as a
    /// command. Agents take a leading `/` or `$` for one.
    fn introduce(&self, prompt: String) -> String {
        if !self.notes.is_briefed {
            format!("{}\n\nTask:\n{prompt}", self.setup.instructions)
        } else if prompt.trim_start().starts_with(['/', '$']) {
            format!("Task:\n{prompt}")
        } else {
            prompt
        }
    }

    fn send_prompt(&mut self, text: String, out: &mut Effects) {
        let Some(session) = &self.session else { return };
        let request = PromptRequest::new(session.id.clone(), vec![text.into()]);
        out.send(self.rpc.request(AGENT_METHOD_NAMES.session_prompt, request));
    }

    /// Handles the end of the agent's turn. Some agents end it at a refused call, to hear from
    /// their user, and that is no answer.
    fn stopped(&mut self, end: TurnEnd, out: &mut Effects) {
        self.permissions.cancel_all(out);
        let AcpPhase::Running { turn, refusals_explained } = &mut self.phase else { return };
        let end = match turn.refusal.take().filter(|_| end == TurnEnd::Answered) {
            None => end,
            Some(reason) if *refusals_explained < MAX_REFUSALS_EXPLAINED => {
                *refusals_explained += 1;
                return self.send_prompt(
                    format!("Your last tool call was refused. {reason}\nGo on without it."),
                    out,
                );
            }
            Some(reason) => TurnEnd::Failed(
                FailureKind::Api.because(format!("it kept stopping at refused calls: {reason}")),
            ),
        };
        let turn = self.finish(end, out);
        if !self.setup.has_contract {
            return self.become_ready(turn, out);
        }
        // Only its end stops all that an agent does in the background, but one that cannot resume
        // has to live on.
        self.clear(turn, self.can_resume(), out);
    }

    fn finish(&mut self, end: TurnEnd, out: &mut Effects) -> Option<Turn> {
        let AcpPhase::Running { turn, .. } = mem::replace(&mut self.phase, AcpPhase::Down) else {
            return None;
        };
        let is_briefed = self.notes.is_briefed || end == TurnEnd::Answered;
        self.notes.change_to(
            SessionNotes { is_briefed, cost: turn.meter.session_cost },
            &self.setup,
            out,
        );
        let model = self.session.as_ref().and_then(|session| session.model.as_ref());
        let turn = turn.finish(end, model.map(|model| model.current_name().into()));
        self.models.turn_ended(&turn, out);
        Some(turn)
    }

    fn clear(&mut self, turn: Option<Turn>, ends_agent: bool, out: &mut Effects) {
        self.phase = AcpPhase::Clearing {
            turn: turn.map(Box::new),
            awaits_sweep: true,
            awaits_exit: ends_agent,
        };
        if ends_agent {
            self.session = None;
        }
        out.push(Effect::EndProcesses { spares_own: !ends_agent });
    }

    fn go_on_if_cleared(&mut self, out: &mut Effects) {
        if let AcpPhase::Clearing { turn, awaits_sweep: false, awaits_exit: false } =
            &mut self.phase
        {
            let turn = turn.take().map(|turn| *turn);
            self.become_ready(turn, out);
        }
    }

    fn become_ready(&mut self, ended: Option<Turn>, out: &mut Effects) {
        self.phase = if self.session.is_some() {
            AcpPhase::Idle { has_worked: true }
        } else {
            AcpPhase::Down
        };
        if let Some(turn) = ended {
            out.signal(Signal::Ended(turn));
        }
        out.signal(Signal::Ready);
    }

    fn updated(&mut self, notification: SessionNotification, out: &mut Effects) {
        let Some(session) =
            self.session.as_mut().filter(|session| session.id == notification.session_id)
        else {
            return;
        };
        match (notification.update, &mut self.phase) {
            (SessionUpdate::ConfigOptionUpdate(update), _) => {
                session.take_options(update.config_options)
            }
            (update, AcpPhase::Running { turn, .. }) => turn.update(update, out),
            (update, AcpPhase::Idle { has_worked: true }) if turn::shows_work(&update) => {
                self.stop_stray_work(out)
            }
            _ => {}
        }
    }

    /// Stops a model that goes on working after its task has an outcome.
    fn stop_stray_work(&mut self, out: &mut Effects) {
        if self.can_resume() {
            out.signal(Signal::Occupied);
            self.clear(None, true, out);
        } else if let Some(session) = &self.session {
            out.send(rpc::cancel(&session.id));
        }
    }
}

impl Route for AcpClient {
    fn start(&mut self, out: &mut Effects) {
        let spec = &self.setup.spec;
        let mut agent = Program::new(Wiring::JsonLines);
        agent.args(spec.acp_args.iter().flatten());
        (self.prepare)(&self.setup, &mut agent, out);
        agent.args(&spec.harness_args);
        out.push(Effect::Start(agent));

        let conversation = self.setup.conversation.clone();
        let (handshake, greeting) = AcpHandshake::begin(
            spec.harness.as_str(),
            spec.cwd.clone(),
            conversation,
            &mut self.rpc,
        );
        self.phase = AcpPhase::Opening(Box::new(handshake));
        out.send(greeting);
    }

    fn use_model(&mut self, model: Option<String>, out: &mut Effects) {
        self.models.choose(model, out);
    }

    fn submit(&mut self, prompt: String, out: &mut Effects) {
        self.prompt = Some(prompt);
        if self.session.is_none() {
            return self.start(out);
        }
        let spec = &self.setup.spec;
        let model = self.models.wanted().or(spec.model.as_deref());
        self.phase = AcpPhase::Choosing(PendingChoices::new(model, spec.effort.as_deref()));
        self.choose(out);
    }

    /// Refuses, since a second prompt would cancel the first.
    fn steer(&mut self, _text: String, out: &mut Effects) {
        out.signal(Signal::Steered(false));
    }

    fn interrupt(&mut self, out: &mut Effects) {
        let (AcpPhase::Running { turn, .. }, Some(session)) = (&mut self.phase, &self.session)
        else {
            return;
        };
        if !mem::replace(&mut turn.is_cancelled, true) {
            out.send(rpc::cancel(&session.id));
            self.permissions.cancel_all(out);
            out.push(Effect::Alarm(CANCELLED_WITHIN));
        }
    }

    fn receive(&mut self, message: Value, out: &mut Effects) {
        match (self.rpc.read(message), &mut self.phase) {
            (AcpMessage::Reply(reply), _) => self.replied(reply, out),
            (AcpMessage::Update(notification), _) => self.updated(*notification, out),
            (AcpMessage::Permission(id, request), AcpPhase::Running { turn, .. })
                if !turn.is_cancelled =>
            {
                self.permissions.ask(id, *request, self.setup.spec.access, turn, out);
            }
            (AcpMessage::Permission(id, _), _) => {
                out.send(rpc::permission(id, RequestPermissionOutcome::Cancelled))
            }
            (AcpMessage::Unserved(error), _) => out.send(error),
            (AcpMessage::Ignored, _) => {}
        }
    }

    fn judged(&mut self, number: u64, objection: Option<String>, out: &mut Effects) {
        if let AcpPhase::Running { turn, .. } = &mut self.phase {
            self.permissions.answer(number, objection, turn, out);
        }
    }

    fn observe(&mut self, observation: HarnessObservation, out: &mut Effects) {
        match (observation, &mut self.phase) {
            (HarnessObservation::Alarm, AcpPhase::Running { turn, .. }) if turn.is_cancelled => {
                let turn = self.finish(TurnEnd::Interrupted, out);
                self.clear(turn, true, out);
            }
            (HarnessObservation::ProcessesEnded, AcpPhase::Clearing { awaits_sweep, .. }) => {
                *awaits_sweep = false;
                self.go_on_if_cleared(out);
            }
            _ => {}
        }
    }

    fn expects_exit(&mut self, out: &mut Effects) -> bool {
        let AcpPhase::Clearing { awaits_exit, .. } = &mut self.phase else { return false };
        *awaits_exit = false;
        self.session = None;
        self.go_on_if_cleared(out);
        true
    }

    fn can_resume(&self) -> bool {
        self.session.as_ref().is_none_or(|session| session.can_resume)
    }
}
