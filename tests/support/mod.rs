mod host;
mod model;
mod peer;
mod plans;
mod points;
mod process;
mod terminal;
mod world;

pub use host::Host;
pub use peer::Peer;
pub use plans::{ON_PI, assessment, plan_of, states};
pub use points::Points;
pub use process::{Ran, kill};
pub use serde_json::{Value, json};
pub use terminal::Pane;
pub use world::World;

pub const HARNESSES: [&str; 4] = ["pi", "codex", "claude", "opencode"];
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(120);

/// Whether `scripts/sealed` has put us in namespaces, and so a test can make its own.
pub fn has_namespaces() -> bool {
    std::env::var_os("MULTI_HARNESS_TEST_IS_SEALED").is_some()
}

/// For what announces no change, such as a screen. Wherever there is an event, a test blocks on
/// that.
#[track_caller]
pub fn until<T>(mut look: impl FnMut() -> Result<T, String>) -> T {
    let started = std::time::Instant::now();
    loop {
        match look() {
            Ok(found) => return found,
            Err(seen) => assert!(started.elapsed() < PATIENCE / 2, "it never happened: {seen}"),
        }
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
}

/// A test for each harness, from a function of its name.
macro_rules! on_each_harness {
    ($($test:ident),+) => {$(
        cases!($test: pi("pi"), codex("codex"), claude("claude"), opencode("opencode"));
    )+};
}

/// The same for both of its routes.
macro_rules! on_each_route {
    ($($test:ident),+) => {$(
        cases!(
            $test:
            pi_tmux("pi", "tmux"), codex_tmux("codex", "tmux"), claude_tmux("claude", "tmux"),
            opencode_tmux("opencode", "tmux"), pi_process("pi", "process"),
            codex_process("codex", "process"), claude_process("claude", "process"),
            opencode_process("opencode", "process")
        );
    )+};
}

macro_rules! cases {
    ($test:ident: $($case:ident($($arg:expr),+)),+) => {
        mod $test {
            $(#[test] fn $case() { super::$test($($arg),+) })+
        }
    };
}

macro_rules! assert_has {
    ($text:expr, $part:expr) => {{
        let text = $text.to_string();
        let part = $part.to_string();
        assert!(text.contains(&part), "no {part:?} in:\n{text:.6000}");
    }};
}

macro_rules! assert_lacks {
    ($text:expr, $part:expr) => {{
        let text = $text.to_string();
        let part = $part.to_string();
        assert!(!text.contains(&part), "{part:?} is in:\n{text:.6000}");
    }};
}
