//! Shakes hands with an agent for `doctor`. No prompt is sent, so no model is called.

use std::convert::Infallible;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncReadExt, BufReader};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

use super::Agent;
use super::handshake::{AcpHandshake, HandshakeProgress};
use super::rpc::{self, AcpMessage, Rpc};
use super::session::AcpSession;
use crate::error::{ErrorContext, Kind, Result};
use crate::model::outcome::FailureKind;
use crate::platform::process::{self, Force};
use crate::platform::wire;
use crate::text::{self, Tail};

const LONGEST_HANDSHAKE: Duration = Duration::from_secs(60);
/// How long an agent has to end by itself once its input is closed.
const EXITS_WITHIN: Duration = Duration::from_secs(2);

/// What a handshake has shown.
pub struct Abilities {
    pub version: Option<String>,
    /// What it can do and what it cannot, in words.
    pub summary: String,
}

/// Starts the agent with `command`, opens a session in `cwd`, and reports what it can do.
pub async fn probe(
    agent: &Agent,
    mut command: Command,
    cwd: &Path,
    limit: Duration,
) -> Result<Abilities> {
    let name = agent.capabilities.name;
    let limit = limit.min(LONGEST_HANDSHAKE);
    command
        .current_dir(cwd)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true);
    process::in_own_group(command.as_std_mut());
    let mut child = command.spawn().doing(format_args!("start {name}"))?;
    let group = child.id();
    let (Some(input), Some(output), Some(errors)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err(std::io::ErrorKind::BrokenPipe).doing(format_args!("start {name}"));
    };
    let mut noise = Tail::default();
    let mut complaints = Tail::default();
    let talk = async {
        let shaken = timeout(limit, shake_hands(name, cwd, input, output, &mut noise)).await;
        if timeout(EXITS_WITHIN, child.wait()).await.is_err() {
            child.kill().await.ok();
        }
        group.into_iter().for_each(|group| process::end_group(group, Force::Kill));
        shaken
    };
    let shaken = tokio::select! {
        biased;
        never = keep_tail(errors, &mut complaints) => match never {},
        shaken = talk => shaken,
    };
    let what = match shaken {
        Ok(Ok(Some(session))) => return Ok(describe(agent, &session)),
        Ok(Err(error)) => return Err(error),
        Ok(Ok(None)) => "ended before the protocol's handshake was complete".into(),
        Err(_) => format!(
            "did not complete the protocol's handshake in {}",
            humantime::format_duration(limit)
        ),
    };
    let printed = format!("{}\n{}", noise.text(), complaints.text());
    let last_words =
        printed.trim().lines().last().map(|line| format!(": {}", text::line(line, 200)));
    Err(Kind::Launch
        .error(format!("{name} {what}{}", last_words.unwrap_or_default()), check_command(name)))
}

/// Opens a session. Returns `None` if the agent has closed its output.
async fn shake_hands(
    name: &str,
    cwd: &Path,
    mut input: ChildStdin,
    output: ChildStdout,
    noise: &mut Tail,
) -> Result<Option<Box<AcpSession>>> {
    let mut output = BufReader::new(output);
    let mut rpc = Rpc::default();
    let (mut handshake, greeting) = AcpHandshake::begin(name, cwd.into(), None, &mut rpc);
    // A write fails when the agent has gone, which the next read shows.
    wire::send(&mut input, &greeting).await.ok();
    while let Ok(Some(line)) = wire::read_line(&mut output).await {
        let Some(message) = rpc::message_in(&line) else {
            noise.push(&[&line[..], b"\n"].concat());
            continue;
        };
        let answer = match rpc.read(message) {
            AcpMessage::Reply(reply) => match handshake.take(reply, &mut rpc) {
                Ok(HandshakeProgress::Send(request)) => request,
                Ok(HandshakeProgress::Open(session)) => return Ok(Some(session)),
                Err(failure) if failure.kind == FailureKind::Auth => {
                    return Err(Kind::Launch.error(failure.message, "its workers fail until then"));
                }
                Err(failure) => {
                    return Err(Kind::Launch.error(failure.message, check_command(name)));
                }
            },
            AcpMessage::Unserved(error) => error,
            _ => continue,
        };
        wire::send(&mut input, &answer).await.ok();
    }
    Ok(None)
}

/// Keeps the end of the agent's stderr. It never returns, since what the agent has started may hold
/// the pipe for ever.
async fn keep_tail(mut stream: ChildStderr, tail: &mut Tail) -> Infallible {
    let mut buffer = [0; 1024];
    while let Ok(count @ 1..) = stream.read(&mut buffer).await {
        tail.push(&buffer[..count]);
    }
    std::future::pending().await
}

fn check_command(name: &str) -> String {
    format!(
        "`acp` under `[harness.{name}]` in the settings must start it as an Agent Client Protocol \
         server"
    )
}

fn describe(agent: &Agent, session: &AcpSession) -> Abilities {
    let abilities = [
        ("take follow-ups", true),
        ("resume", session.can_resume),
        ("choose a model", session.model.is_some()),
        ("choose an effort", session.effort.is_some()),
        ("be read-only", agent.enforces_read_only),
        ("be steered", false),
    ];
    let list = |wanted: bool| {
        Vec::from_iter(
            abilities.iter().filter(|(_, has)| *has == wanted).map(|(ability, _)| *ability),
        )
        .join(", ")
    };
    let who = session
        .agent
        .as_ref()
        .map_or("it".into(), |(name, version)| text::line(&format!("{name} {version}"), 80));
    Abilities {
        version: session.agent.as_ref().map(|(_, version)| version.clone()),
        summary: format!("{who} shook hands; it can {}; it cannot {}", list(true), list(false)),
    }
}
