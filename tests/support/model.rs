use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

/// The scripted model of `model.mjs`.
pub struct Model {
    pub port: String,
    child: Child,
    replies: RefCell<BufReader<ChildStdout>>,
}

/// One request that a CLI has made to it.
#[derive(serde::Deserialize)]
pub struct Request {
    /// Both since the last final answer.
    pub prompts: Vec<String>,
    pub results: Vec<String>,
    pub tools: Vec<String>,
    pub model: String,
    pub raw: String,
    /// It has been answered, or the CLI has hung up.
    #[serde(default)]
    pub closed: bool,
}

impl Model {
    pub fn start() -> Self {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/model.mjs");
        let mut child = Command::new("node")
            .arg(script)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut replies = BufReader::new(child.stdout.take().unwrap());
        let mut port = String::new();
        replies.read_line(&mut port).unwrap();
        Self { port: port.trim().into(), child, replies: replies.into() }
    }

    fn ask(&self, command: Value) -> String {
        writeln!(self.child.stdin.as_ref().unwrap(), "{command}").unwrap();
        let mut reply = String::new();
        self.replies.borrow_mut().read_line(&mut reply).unwrap();
        reply
    }

    pub fn open(&self, gate: &str) {
        self.ask(json!({"open": gate}));
    }

    /// What it does with any prompt that has this text.
    pub fn script(&self, prompt: &str, script: &str) {
        self.ask(json!({"prompt": prompt, "script": script}));
    }

    pub fn listen(&self, listens: bool) {
        self.ask(json!({"listen": listens}));
    }

    /// The requests so far whose turn holds `text`, in a prompt or a tool's result.
    pub fn requests(&self, text: &str) -> Vec<Request> {
        serde_json::from_str(&self.ask(json!({"find": text, "count": 0}))).unwrap()
    }

    /// Blocks until the CLI waits for none of those requests any more.
    #[track_caller]
    pub fn until_given_up(&self, text: &str) {
        super::until(|| {
            let open = self.requests(text).iter().filter(|request| !request.closed).count();
            if open == 0 {
                Ok(())
            } else {
                Err(format!("{open} requests with {text:?} are still open"))
            }
        });
    }

    /// Blocks until there is such a request.
    #[track_caller]
    pub fn request(&self, text: &str) -> Request {
        self.nth_request(1, text)
    }

    #[track_caller]
    pub fn nth_request(&self, count: usize, text: &str) -> Request {
        let found: Vec<Request> = serde_json::from_str(
            &self.ask(json!({"find": text, "count": count, "within": 90_000})),
        )
        .unwrap();
        let Some(request) = found.into_iter().nth(count - 1) else {
            let seen: Vec<_> = self
                .requests("")
                .into_iter()
                .map(|mut request| {
                    format!("{:.300?} {:.600?}", request.prompts.pop(), request.results.pop())
                })
                .collect();
            panic!("request {count} with {text:?} never came, only {seen:#?}");
        };
        request
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}
