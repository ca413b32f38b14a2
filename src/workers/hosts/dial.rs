//! Starts our binary on a host, through `ssh` or the user's own launcher, and says why if that
//! fails.

use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::{AsyncReadExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::messages::{GREETING, PROTOCOL};
use crate::error::{Error, ErrorContext, Kind, Result};
use crate::model::host::Host;
use crate::platform::env::Env;
use crate::platform::{process, wire};
use crate::settings::Settings;
use crate::settings::host::HostSettings;
use crate::text::{self, Tail};

const GREETS_WITHIN: Duration = Duration::from_secs(30);
const EXITS_WITHIN: Duration = Duration::from_secs(2);
const NAME: &str = "multi-harness";
/// Chooses the user's login shell, since that is where people set their PATH and their keys. A C
/// shell cannot be a login shell and run a command, but it has read its `.cshrc`.
const LOGIN_SHELL: &str = r#"case $SHELL in *csh) set -- sh -c ;; *) set -- "$SHELL" -lc ;; esac"#;
/// The options by which `ssh` forwards no agent, display or port, whatever the user's config says.
const NOTHING_FORWARDED: [&str; 4] =
    ["-a", "-x", "-oClearAllForwardings=yes", "-oRemoteCommand=none"];
/// The options by which `ssh` asks nothing, notices a dead connection, and leaves no master of its
/// own behind.
const UNATTENDED: [&str; 5] = [
    "-T",
    "-oBatchMode=yes",
    "-oConnectTimeout=15",
    "-oServerAliveInterval=30",
    "-oControlMaster=no",
];

/// How to reach one host.
pub struct HostRoute {
    host: Host,
    settings: HostSettings,
    env: Env,
}

/// A connection to a host's server, which has greeted us.
pub struct HostConnection {
    pub input: ChildStdin,
    pub output: BufReader<ChildStdout>,
    pub launcher: ConnectionProcess,
    /// Whether the launcher notices by itself that the other end has gone.
    pub has_keep_alive: bool,
}

/// The program that carries a connection. Dropping it ends that, with all that it has started here.
pub struct ConnectionProcess {
    child: Child,
    group: Option<u32>,
    complaints: JoinHandle<Tail>,
}

impl HostRoute {
    /// Reads how to reach `host` from the settings.
    pub fn to(host: &Host, env: &Env) -> Result<Self> {
        let settings = Settings::load(env)?.host.remove(host).unwrap_or_default();
        Ok(Self { host: host.clone(), settings, env: env.clone() })
    }

    /// Runs one of our verbs over there at this terminal. Its arguments must mean nothing to a
    /// shell.
    pub fn at_terminal(&self, verb: &[&str]) -> Result<Command> {
        if self.settings.command.is_some() && self.settings.terminal_command.is_none() {
            let remedy = format!(
                "set `terminal_command` under `[host.{}]`, such as kubectl's with `-it`",
                self.host
            );
            return Err(Kind::Config.error(
                format!("the command that connects to {} provides no terminal", self.host),
                remedy,
            ));
        }
        Ok(self.command(self.settings.terminal_command.as_deref(), &["-t"], verb))
    }

    fn command(&self, launcher: Option<&[String]>, ssh_options: &[&str], verb: &[&str]) -> Command {
        let mut command = Command::new(launcher.map_or("ssh", |words| &words[0]));
        command.env_clear().envs(self.env.iter());
        match launcher {
            Some(words) => command.args(&words[1..]),
            None => {
                command.args(NOTHING_FORWARDED).args(ssh_options).args(["--", self.host.as_str()])
            }
        };
        match (launcher, &self.settings.executable) {
            // Single quotes are all that every login shell reads alike, so `sh` does the expanding.
            (None, None) => command.arg(format!(
                r#"exec sh -c '{LOGIN_SHELL}; q=$(printf "\47"); exec "$@" "exec sh -c ${{q}}PATH=\$HOME/.local/bin:\$PATH; exec {NAME} {}$q"'"#,
                verb.join(" ")
            )),
            (_, executable) => command.arg(executable.as_deref().unwrap_or(NAME)).args(verb),
        };
        command
    }

    /// Starts our server on the host, and waits for its greeting.
    pub async fn dial(&self) -> Result<HostConnection> {
        let mut command =
            self.command(self.settings.command.as_deref(), &UNATTENDED, &["serve-host"]);
        process::in_own_group(&mut command)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let program = command.get_program().to_string_lossy().into_owned();
        let mut child =
            tokio::process::Command::from(command).kill_on_drop(true).spawn().map_err(|error| {
                let remedy = format!(
                    "install it, or set `command` under `[host.{}]` in the settings",
                    self.host
                );
                Kind::Unreachable
                    .error(format!("cannot run {program}, to reach {}: {error}", self.host), remedy)
            })?;
        let (Some(input), Some(output), Some(mut errors)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(std::io::ErrorKind::BrokenPipe).doing(format_args!("run {program}"));
        };
        let complaints = tokio::spawn(async move {
            let mut tail = Tail::default();
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = errors.read(&mut buffer).await {
                tail.push(&buffer[..count]);
            }
            tail
        });
        let launcher = ConnectionProcess { group: child.id(), child, complaints };
        let mut output = BufReader::new(output);
        match timeout(GREETS_WITHIN, greeting(&mut output)).await {
            Ok(Some((PROTOCOL, _))) => Ok(HostConnection {
                input,
                output,
                launcher,
                has_keep_alive: self.settings.command.is_none(),
            }),
            Ok(Some((..PROTOCOL, version))) => {
                Err(self.lacks_binary(&format!("has multi-harness {version}, which is too old")))
            }
            Ok(Some((_, version))) => {
                let cause = format!(
                    "{} has multi-harness {version}, which is too new for this one",
                    self.host
                );
                Err(Kind::Unreachable.error(cause, "upgrade multi-harness here"))
            }
            Ok(None) => Err(self.explain(launcher.last_words().await)),
            Err(_) => Err(self.out_of_reach(&format!("{program} got no answer within 30 s"))),
        }
    }

    fn explain(&self, (status, said): (Option<ExitStatus>, String)) -> Error {
        let names_ours =
            |line: &str| line.contains(self.settings.executable.as_deref().unwrap_or(NAME));
        let is_missing = |line: &str| {
            names_ours(line) && (line.contains("not found") || line.contains("no such file"))
        };
        if said.contains("unrecognized subcommand") {
            self.lacks_binary("has a multi-harness that is too old")
        } else if status.and_then(|status| status.code()) == Some(127)
            || said.lines().any(is_missing)
        {
            self.lacks_binary("has no multi-harness")
        } else {
            let ended = status.map_or("the connection was closed".into(), |status| {
                format!("it ended with {status}")
            });
            // A banner comes first.
            self.out_of_reach(said.lines().last().unwrap_or(&ended))
        }
    }

    /// Returns the error for a host that cannot be reached.
    pub fn out_of_reach(&self, why: &str) -> Error {
        let remedy = match &self.settings.command {
            Some(words) => {
                format!("check that `{} true` works without asking anything", quoted(words))
            }
            None => format!("check that `ssh {} true` works without asking anything", self.host),
        };
        Kind::Unreachable
            .error(format!("{} is out of reach: {}", self.host, text::line(why, 300)), remedy)
    }

    fn lacks_binary(&self, what: &str) -> Error {
        let own = std::env::current_exe().unwrap_or_default().to_string_lossy().into_owned();
        let executable = self.settings.executable.clone().filter(|path| path.contains('/'));
        let copy = match &self.settings.command {
            Some(words) => {
                let path = executable.unwrap_or(format!("/usr/local/bin/{NAME}"));
                format!("{} install -D /dev/stdin {}", quoted(words), quoted(&[path]))
            }
            None => {
                let path = executable.unwrap_or(format!(".local/bin/{NAME}"));
                let dir = path.rsplit_once('/').unwrap_or_default().0;
                let script = format!(
                    "mkdir -p {dir} && cat >{path}.new && chmod +x {path}.new && mv {path}.new \
                     {path}"
                );
                quoted(&["ssh".into(), self.host.to_string(), script])
            }
        };
        let remedy = format!(
            "install this version there; if it is the same kind of system, you can run `{copy} \
             <{}`",
            quoted(&[own])
        );
        Kind::Unreachable.error(format!("{} {what}", self.host), remedy)
    }
}

fn quoted(words: &[String]) -> String {
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}

/// Reads the host's protocol and version, after whatever its shell prints. Returns `None` if the
/// stream ends first.
async fn greeting(output: &mut BufReader<ChildStdout>) -> Option<(u32, String)> {
    loop {
        let line = wire::read_line(output).await.ok()??;
        let line = String::from_utf8_lossy(&line);
        let parts = line.strip_prefix(GREETING).and_then(|rest| rest.split_once(' '));
        if let Some((Ok(protocol), version)) =
            parts.map(|(protocol, version)| (protocol.parse(), version))
        {
            return Some((protocol, text::line(version, 40)));
        }
    }
}

impl ConnectionProcess {
    /// Returns how the program ended, and the end of its stderr.
    async fn last_words(mut self) -> (Option<ExitStatus>, String) {
        let status = timeout(EXITS_WITHIN, self.child.wait()).await.ok().and_then(Result::ok);
        let said = timeout(EXITS_WITHIN, &mut self.complaints).await.ok().and_then(Result::ok);
        (status, said.unwrap_or_default().text())
    }
}

impl Drop for ConnectionProcess {
    fn drop(&mut self) {
        self.group.into_iter().for_each(|group| process::end_group(group, process::Force::Kill));
        self.complaints.abort();
    }
}
