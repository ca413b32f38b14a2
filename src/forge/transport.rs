//! Makes one HTTP request, by a program that has the user's own certificates, proxies and logins.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use tempfile::NamedTempFile;

use super::address::RepoAddress;
use crate::error::{ErrorContext, Kind, Result};
use crate::git::Git;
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
/// The options of `curl` that follow git's: each with git's key, and the variable that outranks it.
const OPTIONS_OF_GIT: [(&str, &str, Option<&str>); 5] = [
    ("proxy", "http.proxy", None),
    ("cacert", "http.sslCAInfo", Some("GIT_SSL_CAINFO")),
    ("capath", "http.sslCAPath", Some("GIT_SSL_CAPATH")),
    ("cert", "http.sslCert", Some("GIT_SSL_CERT")),
    ("key", "http.sslKey", Some("GIT_SSL_KEY")),
];

/// The program that reaches one forge.
pub enum Transport {
    Gh { host: String, tokens: Env },
    Curl(Box<Curl>),
}

/// Reaches a site as git does: with its login, its proxy and its certificates.
pub struct Curl {
    address: RepoAddress,
    git: Git,
    tokens: Env,
    /// What git had when it was last asked, as `curl --config` reads it.
    config: RefCell<Option<String>>,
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

    pub fn curl(address: &RepoAddress, git: &Git, tokens: &Env) -> Self {
        let (address, git, tokens) = (address.clone(), git.clone(), tokens.clone());
        Self::Curl(Box::new(Curl { address, git, tokens, config: RefCell::default() }))
    }

    /// Says how the user gives it a token that works.
    pub fn how_to_log_in(&self) -> String {
        match self {
            Self::Gh { host, .. } => {
                format!(
                    "run `gh auth login --hostname {host}`, or renew the token in your variables"
                )
            }
            Self::Curl(curl) => {
                format!(
                    "make a token at {}/user/settings/applications, and store it with `git \
                     credential approve`",
                    curl.address.site
                )
            }
        }
    }

    pub fn request(&self, request: &ApiRequest<'_>) -> Result<ApiResponse> {
        let curl = match self {
            Self::Gh { host, tokens } => return self.response("gh", gh(host, tokens, request)),
            Self::Curl(curl) => curl,
        };
        let send = |config: &str| self.response("curl", curl.run(config, request));
        let known = curl.config.take();
        // After a failure git is asked again, since the user may have renewed the token.
        if let Some(response) = known.as_deref().map(send).transpose()?
            && response.status != 401
        {
            curl.config.replace(known);
            return Ok(response);
        }
        let config = curl.ask_git()?.ok_or_else(|| {
            let cause = format!("git has no login for {}", curl.address.site);
            Kind::Refused.error(cause, self.how_to_log_in())
        })?;
        send(&config).inspect(|_| drop(curl.config.replace(Some(config.clone()))))
    }

    /// Reads the reply that a program has printed, or says why there is none.
    fn response(&self, program: &str, finished: io::Result<ProcessOutput>) -> Result<ApiResponse> {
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
            (_, Some(code), Self::Curl(_)) if BAD_CERTIFICATE.contains(&code) => Err(Kind::Config
                .error(
                    said,
                    "have the system trust the forge's certificate, or name it in git's \
                     `http.sslCAInfo`",
                )),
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

impl Curl {
    /// Returns the login, the proxy and the certificates that git has for the site, or `None` if it
    /// has no login.
    fn ask_git(&self) -> Result<Option<String>> {
        let url = &self.address.credential_url;
        let Some(login) = self.git.credential(url, &self.tokens)? else { return Ok(None) };
        let mut options = vec![("user", format!("{}:{}", login.username, login.password))];
        // With Windows' own TLS, git passes over the certificates that it is installed with.
        let is_native =
            self.git.setting_for("http.sslBackend", url)?.is_some_and(|name| name == "schannel");
        for (option, key, variable) in OPTIONS_OF_GIT {
            let value = match variable.and_then(|name| std::env::var(name).ok()) {
                _ if is_native && option == "cacert" => None,
                None => self.git.setting_for(key, url)?,
                given => given,
            };
            options.extend(value.map(|value| (option, value)));
        }
        let line = |(option, value): (&str, String)| {
            let quoted = value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
            format!("{option} = \"{quoted}\"\n")
        };
        Ok(Some(options.into_iter().map(line).collect()))
    }

    /// Makes a request. No redirect is followed, so the token reaches no other site.
    fn run(
        &self,
        config: &str,
        ApiRequest { method, path, body, etag }: &ApiRequest<'_>,
    ) -> io::Result<ProcessOutput> {
        let mut curl = Command::new("curl");
        curl.args(["--disable", "--silent", "--show-error", "--globoff", "--config", "-"]);
        curl.args(["--include", "--suppress-connect-headers", "--connect-timeout", "20"]);
        curl.args(["--header", "Expect:", "--request", method]);
        curl.args(
            etag.iter().flat_map(|etag| ["--header".into(), format!("If-None-Match: {etag}")]),
        );
        let body = body.as_deref().map(in_a_file).transpose()?;
        if let Some(file) = &body {
            curl.args(["--header", "Content-Type: application/json"]);
            curl.args(["--data-binary", &format!("@{}", file.path().display())]);
        }
        curl.args(["--url", &format!("{}/api/v1/{path}", self.address.site)]);
        // Through a pipe, the login is in no command line and on no disk.
        let (reader, mut writer) = io::pipe()?;
        writer.write_all(config.as_bytes())?;
        drop(writer);
        finish_within(&mut curl, reader.into(), REQUEST_WITHIN)
    }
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
