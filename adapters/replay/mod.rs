//! Feeds each route what its harness would send, and holds it to the exact signals. No process is
//! started.

mod claude_headless;
mod claude_mod;
mod claude_paste;
mod codex;
mod errors;
mod launches;
mod opencode;
mod pi;

use std::sync::Arc;
use std::time::SystemTime;

use serde_json::{Value, json};

use super::assets::Assets;
use super::*;
use crate::model::outcome::{Failure, FailureKind, Usage};

/// When the limits in these tests reset, in seconds of the epoch.
const RESET: u64 = 1_800_000_000;

/// A route, and what it has asked for apart from signals.
struct Replay {
    route: Box<dyn Route>,
    sent: Vec<Value>,
    /// The command lines.
    started: Vec<String>,
    terminations: usize,
    dir: tempfile::TempDir,
}

impl Replay {
    fn new(harness: &str, backend: &str) -> Self {
        Self::with(harness, backend, |_, _| {})
    }

    /// `change` gets the spec, and whether the guard is required.
    fn with(harness: &str, backend: &str, change: impl FnOnce(&mut Spec, &mut bool)) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let spec = json!({
            "uid": uuid::Uuid::nil(), "name": "w", "session": "s",
            "created": "2026-01-01T00:00:00Z", "depth": 1, "harness": harness, "executable": "x",
            "harness_args": [], "backend": backend, "layout": "auto", "cwd": "/", "access": "full",
            "forbid": [], "rules_off": [],
            "limits": {
                "max_time": "1m", "deadline_stops": true, "start_timeout": "1m", "park_after": "1m",
            },
        });
        let mut spec = serde_json::from_value(spec).unwrap();
        let mut requires_guard = true;
        change(&mut spec, &mut requires_guard);
        let mut env = Env::default();
        env.set("HOME", dir.path());
        env.set("USERPROFILE", dir.path());
        let setup = Setup {
            spec: Arc::new(spec),
            has_contract: false,
            conversation: None,
            env,
            assets: Assets::current(&crate::store::Home::at(dir.path().into())),
            worker_dir: dir.path().into(),
            outbox: dir.path().into(),
            harness_socket: dir.path().into(),
            instructions: String::new(),
            instructions_file: dir.path().into(),
            requires_guard,
        };
        let route = harness.parse::<Harness>().unwrap().route(setup).unwrap();
        Self { route, sent: Vec::new(), started: Vec::new(), terminations: 0, dir }
    }

    fn drive<T>(&mut self, call: impl FnOnce(&mut dyn Route, &mut Effects) -> T) -> Vec<Signal> {
        let mut out = Effects::default();
        call(&mut *self.route, &mut out);
        let mut signals = Vec::new();
        for effect in out.0 {
            match effect {
                Effect::Signal(signal) => signals.push(signal),
                Effect::Send(message) => self.sent.push(message),
                Effect::Start(program) => {
                    self.started.push(program.args.join(" ".as_ref()).into_string().unwrap())
                }
                Effect::Terminate => self.terminations += 1,
                _ => {}
            }
        }
        signals
    }

    fn feed(&mut self, messages: impl IntoIterator<Item = Value>) -> Vec<Signal> {
        self.drive(|route, out| {
            messages.into_iter().for_each(|message| route.receive(message, out))
        })
    }

    fn submit(&mut self) -> Vec<Signal> {
        self.drive(|route, out| route.submit("prompt".into(), out))
    }

    fn use_model(&mut self, model: Option<&str>) {
        assert_eq!(self.drive(|route, out| route.use_model(model.map(str::to_owned), out)), []);
    }

    fn last_sent(&self) -> &Value {
        self.sent.last().unwrap()
    }
}

fn session_start_hook() -> Value {
    json!({"hook_event_name": "SessionStart", "source": "startup"})
}

/// Claude's answer to one of our control requests.
fn control_response(id: &str, answer: Value) -> Value {
    json!({"type": "control_response", "response": {"request_id": id, "response": answer}})
}

/// Of so many requests, each of 100 tokens in and 7 out.
fn usage(requests: u64, context_window: Option<u64>) -> Usage {
    Usage {
        input_tokens: Some(100 * requests),
        output_tokens: Some(7 * requests),
        cache_read_tokens: Some(0),
        cost_usd: None,
        context_tokens: Some(107),
        context_window,
    }
}

fn said(words: &str) -> Signal {
    Signal::Said(words.into())
}

fn retrying(why: &str) -> Signal {
    Signal::Retrying(Some(why.into()))
}

fn answered(answer: &str, usage: Usage) -> Signal {
    Signal::Ended(Turn {
        end: TurnEnd::Answered,
        answer: Some(answer.into()),
        model: Some("own".into()),
        usage,
    })
}

fn limited(message: &str) -> Signal {
    let resets_at = Some(SystemTime::UNIX_EPOCH + std::time::Duration::from_secs(RESET));
    Signal::Ended(Failure { resets_at, ..FailureKind::RateLimit.because(message) }.into())
}

fn failed(message: &str, is_outage: bool) -> Signal {
    Signal::Ended(Failure { is_outage, ..FailureKind::Api.because(message) }.into())
}
