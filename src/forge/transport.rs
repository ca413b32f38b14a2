//! Makes one HTTP request, by a program that has the user's own certificates, proxies and logins.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use tempfile::NamedTempFile;

use super::address::RepoAddress;
use crate::error::{ErrorContext, Kind, Result};
use crate::git::remote::Credential;
use crate::platform::env::Env;
use crate::platform::process::{ProcessOutput, finish_within};
use crate::text;

const REQUEST_WITHIN: Duration = Duration::from_mins(2);
/// Of a longer body, which only a log has, the end is kept.
const MAX_BODY: u64 = 16 << 20;
/// Newer versions of `gh` print no coloured log without it, and older ones do not know it.
const ALLOW_ESCAPES: &str = "--allow-escape-sequences";
const GH_NEEDS_A_LOGIN: i32 = 4;
/// The exit codes of `curl` for a certificate that it does not take.
const BAD_CERTIFICATE: [i32; 2] = [60, 77];

/// The program that reaches one forge.
pub enum Transport {
    Gh { host: String, tokens: Env },
    Curl { site: String, credential: Option<Credential> },
}

/// What is asked of the API.
pub struct ApiRequest<'a> {
    pub method: &'a str,
    /// From the API's root.
    pub path: &'a str,
    pub body: Option<String>,
    /// That of the reply which we have.
    pub etag: Option<&'a str>,
}

/// What the forge has answered.
#[derive(Clone)]
pub struct ApiResponse {
    pub status: u16,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

impl Transport {
    pub fn gh(address: &RepoAddress, tokens: &Env) -> Self {
        Self::Gh { host: address.hostname().into(), tokens: tokens.clone() }
    }

    pub fn curl(address: &RepoAddress, credential: Option<Credential>) -> Self {
        Self::Curl { site: address.site.clone(), credential }
    }

    /// Says how the user gives it a token that works.
    pub fn how_to_log_in(&self) -> String {
        match self {
            Self::Gh { host, .. } => {
                format!(
                    "run `gh auth login --hostname {host}`, or renew the token in your variables"
                )
            }
            Self::Curl { site, .. } => {
                format!(
                    "make a token at {site}/user/settings/applications, and store it with `git \
                     credential approve`"
                )
            }
        }
    }

    pub fn request(&self, request: &ApiRequest<'_>) -> Result<ApiResponse> {
        let (program, finished) = match self {
            Self::Gh { host, tokens } => ("gh", gh(host, tokens, request)),
            Self::Curl { site, credential: Some(credential) } => {
                ("curl", curl(site, credential, request))
            }
            Self::Curl { site, .. } => {
                return Err(Kind::Refused
                    .error(format!("git has no login for {site}"), self.how_to_log_in()));
            }
        };
        let unreachable = |why: &str| {
            Kind::Unreachable.error(format!("the forge cannot be reached: {why}"), "try again")
        };
        let finished = match finished {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let cause = format!("this forge is reached with `{program}`, which is not on PATH");
                return Err(Kind::NotInstalled.error(cause, format!("install {program}")));
            }
            Err(error) if error.kind() == ErrorKind::TimedOut => {
                return Err(unreachable("it does not answer"));
            }
            finished => finished.doing(format_args!("run {program}"))?,
        };
        let said = text::line(
            &String::from_utf8_lossy(&finished.stderr.tail(1000).unwrap_or_default()),
            1000,
        );
        match (
            ApiResponse::read(&finished).doing("read the forge's reply")?,
            finished.status.code(),
            self,
        ) {
            // A connection that breaks leaves the start of a reply.
            (Some(response), code, _) if code == Some(0) || response.status >= 300 => Ok(response),
            (_, Some(GH_NEEDS_A_LOGIN), Self::Gh { host, .. }) => {
                Err(Kind::Refused
                    .error(format!("gh is not logged in to {host}"), self.how_to_log_in()))
            }
            (_, Some(code), Self::Curl { .. }) if BAD_CERTIFICATE.contains(&code) => {
                Err(Kind::Config.error(
                    said,
                    "have the system trust the forge's certificate, or set CURL_CA_BUNDLE",
                ))
            }
            _ => Err(unreachable(&said)),
        }
    }
}

/// Writes a request's body into a file, whose length the program can then state.
fn in_a_file(body: &str) -> io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new()?;
    file.write_all(body.as_bytes()).map(|()| file)
}

fn gh(
    host: &str,
    tokens: &Env,
    ApiRequest { method, path, body, etag }: &ApiRequest<'_>,
) -> io::Result<ProcessOutput> {
    let body = body.as_deref().map(in_a_file).transpose()?;
    let run = |more: &[&str]| {
        let mut gh = Command::new("gh");
        gh.args(["api", "--include", "--hostname", host, "--method", method, path]).args(more);
        gh.args(etag.iter().map(|etag| format!("--header=If-None-Match: {etag}")));
        gh.args(body.iter().map(|file| format!("--input={}", file.path().display())));
        for name in ["GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG", "DEBUG"] {
            gh.env_remove(name);
        }
        gh.envs(tokens.iter()).envs(
            ["GH_PROMPT_DISABLED", "GH_NO_UPDATE_NOTIFIER", "NO_COLOR"].map(|name| (name, "1")),
        );
        finish_within(&mut gh, Stdio::null(), REQUEST_WITHIN)
    };
    let finished = run(&[])?;
    let has_escapes = *method == "GET"
        && String::from_utf8_lossy(&finished.stderr.tail(1000)?).contains(ALLOW_ESCAPES);
    if has_escapes { run(&[ALLOW_ESCAPES]) } else { Ok(finished) }
}

fn curl(
    site: &str,
    credential: &Credential,
    ApiRequest { method, path, body, etag }: &ApiRequest<'_>,
) -> io::Result<ProcessOutput> {
    let mut curl = Command::new("curl");
    curl.args([
        "--disable",
        "--silent",
        "--show-error",
        "--include",
        "--suppress-connect-headers",
        "--globoff",
    ]);
    curl.args([
        "--connect-timeout",
        "20",
        "--config",
        "-",
        "--header",
        "Expect:",
        "--request",
        method,
    ]);
    curl.args(etag.iter().flat_map(|etag| ["--header".into(), format!("If-None-Match: {etag}")]));
    let body = body.as_deref().map(in_a_file).transpose()?;
    if let Some(file) = &body {
        curl.args([
            "--header",
            "Content-Type: application/json",
            "--data-binary",
            &format!("@{}", file.path().display()),
        ]);
    }
    curl.args(["--url", &format!("{site}/api/v1/{path}")]);
    // Through a pipe, the login is in no command line and on no disk.
    let (login, mut writer) = io::pipe()?;
    let quoted = format!("{}:{}", credential.username, credential.password)
        .replace('\\', r"\\")
        .replace('"', "\\\"");
    writeln!(writer, "user = \"{quoted}\"")?;
    drop(writer);
    finish_within(&mut curl, login.into(), REQUEST_WITHIN)
}

impl ApiResponse {
    /// Reads what `--include` has printed. Returns `None` if that is no reply.
    fn read(finished: &ProcessOutput) -> io::Result<Option<Self>> {
        let printed = finished.stdout.head(MAX_BODY)?;
        let whole = String::from_utf8_lossy(&printed);
        let Some((head, body)) = whole.split_once("\r\n\r\n").or(whole.split_once("\n\r\n")) else {
            return Ok(None);
        };
        let mut lines = head.lines();
        let Some(status) = lines.next().and_then(|line| line.split(' ').nth(1)?.parse().ok())
        else {
            return Ok(None);
        };
        let headers = lines.filter_map(|line| line.split_once(':'));
        let headers =
            headers.map(|(name, value)| (name.to_lowercase(), value.trim().to_owned())).collect();
        let body = match printed.len() as u64 {
            MAX_BODY => String::from_utf8_lossy(&finished.stdout.tail(MAX_BODY / 2)?).into(),
            _ => body.into(),
        };
        Ok(Some(Self { status, headers, body }))
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }
}
