//! What holds for every route, whatever its harness sends.

use std::sync::Arc;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::adapters::assets::Assets;

/// The words that the routes look for, so that random messages get deep into them.
const KEYS: &str = "type subtype method id params result error properties info part status turn thread threadId turnId \
    sessionID role from tag text reason stopReason usage time completed finish items answer hook_event_name is_error drop";
const WORDS: &str = "user assistant us submit steer agent_settled session_start stop error turn open initialize \
    turn/completed item/completed thread/status/changed completed message.updated session.idle session.error \
    session.status busy turn.start turn.complete answer Stop StopFailure result system init prompt";

fn message() -> impl Strategy<Value = Value> {
    let word = |list: &'static str| prop::sample::select(list.split_whitespace().collect::<Vec<_>>());
    let leaf = prop_oneof![8 => word(WORDS).prop_map(Value::from), 1 => any::<bool>().prop_map(Value::from), 1 => (0..999_u64).prop_map(Value::from)];
    leaf.prop_recursive(3, 60, 20, move |inner| {
        prop::collection::vec((word(KEYS), inner), 0..20).prop_map(Value::from_iter)
    })
}

fn setup(harness: Harness, backend: &str) -> Setup {
    let spec = json!({
        "uid": uuid::Uuid::nil(), "name": "w", "session": "s", "created": "2026-01-01T00:00:00Z", "depth": 1,
        "harness": harness, "executable": "x", "harness_args": [], "backend": backend, "layout": "auto", "cwd": "/",
        "access": "full", "forbid": [], "rules_off": [],
        "limits": {"max_time": "1m", "deadline_stops": true, "start_timeout": "1m", "park_after": "1m"},
    });
    Setup {
        spec: Arc::new(serde_json::from_value(spec).unwrap()),
        has_contract: false,
        conversation: Some("user".into()),
        env: Env::default(),
        assets: Assets::current(&crate::store::Home::at("/nowhere".into())),
        worker_dir: "/nowhere".into(),
        outbox: "/nowhere".into(),
        harness_socket: "/nowhere".into(),
        instructions: String::new(),
        instructions_file: "/nowhere".into(),
    }
}

proptest! {
    #![proptest_config(crate::platform::testing::seeded(100))]

    #[test]
    fn a_prompt_is_accepted_and_ended_at_most_once(messages in prop::collection::vec(message(), 0..60), at in 0..20_usize) {
        for (harness, backend) in Harness::all().flat_map(|harness| [(harness, "tmux"), (harness, "process")]) {
            let (mut route, mut out) = (harness.route(setup(harness, backend)).unwrap(), Effects::default());
            for (index, message) in messages.iter().enumerate() {
                if index == at {
                    route.submit("prompt".into(), &mut out);
                }
                route.receive(message.clone(), &mut out);
            }
            for name in ["accepted", "ended"] {
                let count = out.0.iter().filter(|effect| matches!(effect, Effect::Signal(signal) if signal.name() == name)).count();
                prop_assert!(count <= usize::from(at < messages.len()), "{harness} {name} {count} times");
            }
        }
    }
}
