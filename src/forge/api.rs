//! What the two APIs have in common: JSON, pages, conditional requests, rate limits and errors.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use serde_json::Value;

use super::address::RepoAddress;
use super::transport::{ApiRequest, ApiResponse, Transport};
use crate::error::{Error, Kind, Result};
use crate::text;

const MAX_PAGES: usize = 100;
/// Beyond this, the replies that are kept for their ETags are forgotten.
const MAX_KEPT_BYTES: usize = 32 << 20;
/// What GitHub asks for after a limit that names no time.
const LEAST_PAUSE: Duration = Duration::from_mins(1);

/// The API of one repository. A path that does not say otherwise starts at that repository.
pub struct Api {
    transport: Transport,
    pub address: RepoAddress,
    /// The parameter that asks for the largest page.
    pub page_size: &'static str,
    /// By path. GitHub does not count a request whose reply is still the same.
    kept: RefCell<HashMap<String, ApiResponse>>,
    limited_until: Cell<Option<SystemTime>>,
}

/// Returns a JSON string, or nothing for any other value.
pub fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

/// Makes text fit for a URL's path or query. A branch's `/` stays.
pub fn encoded(text: &str) -> String {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-._~/".contains(byte);
    text.bytes()
        .map(|byte| if is_plain(&byte) { char::from(byte).into() } else { format!("%{byte:02X}") })
        .collect()
}

/// Turns the error for what does not exist, or is not for our account to see, into `None`.
pub fn if_allowed<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind == Kind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

impl Api {
    pub(super) fn new(
        transport: Transport,
        address: &RepoAddress,
        page_size: &'static str,
    ) -> Self {
        Self {
            transport,
            address: address.clone(),
            page_size,
            kept: RefCell::default(),
            limited_until: Cell::default(),
        }
    }

    /// Returns when the rate limit is lifted, while there is one. Until then no request is made.
    pub fn limited_until(&self) -> Option<SystemTime> {
        self.limited_until.get().filter(|until| *until > SystemTime::now())
    }

    fn in_repository(&self, path: &str) -> String {
        format!("repos/{}{path}", self.address.full_name())
    }

    pub(super) fn get(&self, path: &str) -> Result<Value> {
        self.get_from_root(&self.in_repository(path))
    }

    pub(super) fn get_from_root(&self, path: &str) -> Result<Value> {
        self.json(&self.get_if_changed(path)?)
    }

    /// Returns whether the forge says that there is nothing at a path from its root.
    pub(super) fn is_missing(&self, path: &str) -> Result<bool> {
        let request = ApiRequest { method: "GET", path, body: None, etag: None };
        match self.transport.request(&request)? {
            ApiResponse { status: 404, .. } => Ok(true),
            response => if_allowed(self.accept(&request, response)).map(|_| false),
        }
    }

    pub(super) fn text(&self, path: &str) -> Result<String> {
        Ok(self
            .request(&ApiRequest {
                method: "GET",
                path: &self.in_repository(path),
                body: None,
                etag: None,
            })?
            .body)
    }

    /// Reads what Gitea serves below the repository's own page, outside its API.
    pub(super) fn page(&self, path: &str) -> Result<String> {
        let path = &format!("../../{}{path}", self.address.full_name());
        Ok(self.request(&ApiRequest { method: "GET", path, body: None, etag: None })?.body)
    }

    /// Reads every page of a list. `key` is the field that has it, if a page is an object.
    pub(super) fn list(&self, path: &str, key: Option<&str>) -> Result<Vec<Value>> {
        let (mut all, joint) = (Vec::new(), if path.contains('?') { '&' } else { '?' });
        for number in 1..=MAX_PAGES {
            let response = self.get_if_changed(
                &self.in_repository(&format!("{path}{joint}{}&page={number}", self.page_size)),
            )?;
            let page = self.json(&response)?;
            let items = key.map_or(&page, |key| &page[key]).as_array().cloned().unwrap_or_default();
            let is_empty = items.is_empty();
            all.extend(items);
            // Gitea gives some lists only their length.
            let total =
                response.header("x-total-count").and_then(|total| total.parse().ok()).unwrap_or(0);
            let has_next =
                response.header("link").is_some_and(|links| links.contains("rel=\"next\""));
            if is_empty || !has_next && all.len() >= total {
                return Ok(all);
            }
        }
        Err(Kind::Conflict.error(
            format!("{path} has more than {MAX_PAGES} pages on the forge"),
            "deal with it by hand",
        ))
    }

    pub(super) fn send(&self, method: &str, path: &str, body: &Value) -> Result<Value> {
        let (path, body) = (&self.in_repository(path), Some(body.to_string()));
        self.json(&self.request(&ApiRequest { method, path, body, etag: None })?)
    }

    fn json(&self, response: &ApiResponse) -> Result<Value> {
        let cause = || {
            format!(
                "{} does not answer with JSON: {}",
                self.address.site,
                text::line(&response.body, 100)
            )
        };
        serde_json::from_str(&response.body)
            .map_err(|_| Kind::Unreachable.error(cause(), "see its `kind` in the settings"))
    }

    fn get_if_changed(&self, path: &str) -> Result<ApiResponse> {
        let earlier = self.kept.borrow().get(path).cloned();
        let etag = earlier.as_ref().and_then(|earlier| earlier.header("etag"));
        let response = self.request(&ApiRequest { method: "GET", path, body: None, etag })?;
        if let Some(mut earlier) = earlier.filter(|_| response.status == 304) {
            // A full page stays the same when another is added after it, so its links may be out of
            // date.
            let is_full = |size: &str| {
                self.json(&earlier).is_ok_and(|page| page_length(&page).to_string() == size)
            };
            if self.page_size.split_once('=').is_some_and(|(_, size)| is_full(size)) {
                earlier.headers.insert("link".into(), "rel=\"next\"".into());
            }
            return Ok(earlier);
        }
        let mut kept = self.kept.borrow_mut();
        if kept.values().map(|kept| kept.body.len()).sum::<usize>() > MAX_KEPT_BYTES {
            kept.clear();
        }
        kept.extend(response.header("etag").map(|_| (path.into(), response.clone())));
        Ok(response)
    }

    fn request(&self, request: &ApiRequest<'_>) -> Result<ApiResponse> {
        if let Some(until) = self.limited_until() {
            return Err(limited(until));
        }
        self.accept(request, self.transport.request(request)?)
    }

    /// Returns a reply that says that the request has succeeded, and turns any other into its error.
    fn accept(&self, request: &ApiRequest<'_>, response: ApiResponse) -> Result<ApiResponse> {
        let reply = || serde_json::from_str::<Value>(&response.body).unwrap_or_default();
        let said = || {
            let reply = reply();
            let details = reply["errors"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|error| string(&error["message"]));
            text::line(
                &Vec::from_iter([string(&reply["message"])].into_iter().chain(details)).join(" "),
                400,
            )
        };
        let RepoAddress { host, .. } = &self.address;
        let cause = || {
            let path = request.path.split('?').next().unwrap_or_default();
            format!("{host} answers {} to {} {path}: {}", response.status, request.method, said())
        };
        match response.status {
            200..=299 | 304 => Ok(response),
            401 => Err(Kind::Refused.error(
                format!("{host} does not take the token: {}", said()),
                self.transport.how_to_log_in(),
            )),
            403 | 429 if response.status == 429 || said().to_lowercase().contains("rate limit") => {
                let until = end_of_limit(&response, SystemTime::now());
                self.limited_until.set(Some(until));
                Err(limited(until))
            }
            403 | 404 | 410 => Err(Kind::NotFound
                .error(cause(), "give the token permission to read and write in that repository")),
            408 | 500.. => Err(Kind::Unreachable.error(cause(), "try again")),
            300..=399 => Err(Kind::Config
                .error(cause(), "the repository has moved, so correct the remote's URL")),
            _ => Err(Kind::Conflict.error(cause(), "put that right on the forge, and try again")),
        }
    }
}

/// Counts the items of a page, which is a list or has one.
fn page_length(page: &Value) -> usize {
    let within = || page.as_object()?.values().find_map(Value::as_array);
    page.as_array().or_else(within).map_or(0, Vec::len)
}

fn end_of_limit(response: &ApiResponse, now: SystemTime) -> SystemTime {
    let seconds = |name| {
        response
            .header(name)?
            .parse::<u32>()
            .ok()
            .map(|seconds| Duration::from_secs(seconds.into()))
    };
    let reset = seconds("x-ratelimit-reset")
        .filter(|_| response.header("x-ratelimit-remaining") == Some("0"));
    let named = seconds("retry-after")
        .map(|pause| now + pause)
        .or(reset.map(|reset| SystemTime::UNIX_EPOCH + reset));
    named.unwrap_or(now + LEAST_PAUSE)
}

fn limited(until: SystemTime) -> Error {
    let cause = format!(
        "the forge's rate limit is reached, until {}",
        humantime::format_rfc3339_seconds(until)
    );
    Kind::Unreachable.error(cause, "try again then")
}
