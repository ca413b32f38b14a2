//! A small GitHub for the real `gh`, on a Unix socket. Its repositories are bare ones, and its
//! pages hold two items.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use super::github_schema::Operation;
use crate::support::*;

const PAGE: usize = 2;
pub const TOKEN: &str = "ghp_a_token_for_tests";

/// What the forge has. A test changes it directly.
#[derive(Default)]
pub struct Forge {
    home: PathBuf,
    pub token: String,
    pub pulls: Vec<Value>,
    /// What is at each other path below the repository, such as `issues/1/comments`.
    pub lists: HashMap<String, Vec<Value>>,
    pub log: String,
    /// For the next request whose line has these words: the whole reply, or with none, its effect
    /// and no reply.
    pub faults: Vec<(&'static str, Option<String>)>,
    /// Each request's line, with the status of its reply.
    pub requests: Vec<(String, u16)>,
    misfits: Vec<String>,
    /// Stands in for the time, and gives ids.
    count: u64,
    /// The replies that have been held to the schema already.
    whole: HashMap<String, String>,
}

pub struct GitHub(Arc<Mutex<Forge>>);

impl GitHub {
    /// Makes `o/r` on github.com the world's `origin`.
    pub fn serve(world: &mut World) -> Self {
        super::link_program(world, "gh");
        world.set("GH_TOKEN", TOKEN);
        world.settings("[forge.\"github.com\"]\npoll = \"300ms\"\ntrusted = [\"lint[bot]\"]");
        let set_up = "git clone -q --bare . ~/hub/o/r.git; git config --global \
                      url.$HOME/hub/.insteadOf git@github.com:
            git remote add origin git@github.com:o/r.git; git push -qu origin main; gh config set \
                      http_unix_socket ~/run/gh";
        world.sh(set_up).ok();
        let listener = UnixListener::bind(world.home.join("run/gh")).unwrap();
        let forge = Arc::new(Mutex::new(Forge {
            home: world.home.clone(),
            token: TOKEN.into(),
            ..Forge::default()
        }));
        let shared = Arc::downgrade(&forge);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let Some(forge) = shared.upgrade() else { return };
                drop(answer(&forge, &stream));
            }
        });
        Self(forge)
    }

    pub fn forge(&self) -> MutexGuard<'_, Forge> {
        self.0.lock().unwrap()
    }

    /// Waits until a pull request has a head other than `last`, and returns that.
    #[track_caller]
    pub fn next_head(&self, number: usize, last: &str) -> String {
        until(|| {
            let forge = self.forge();
            let head =
                (number <= forge.pulls.len()).then(|| forge.pull(number)["head"]["sha"].take());
            let head =
                head.and_then(|head| head.as_str().filter(|head| *head != last).map(String::from));
            head.ok_or_else(|| {
                format!("{:?}", &forge.requests[forge.requests.len().saturating_sub(9)..])
            })
        })
    }
}

impl Drop for GitHub {
    fn drop(&mut self) {
        let misfits = self.0.lock().map(|forge| forge.misfits.join("\n")).unwrap_or_default();
        if std::thread::panicking() { eprintln!("{misfits}") } else { assert_eq!(misfits, "") }
    }
}

fn decoded(text: &str) -> String {
    text.replace("%3A", ":").replace("%5B", "[").replace("%5D", "]")
}

fn answer(forge: &Mutex<Forge>, mut stream: &UnixStream) -> std::io::Result<()> {
    let mut reader = BufReader::new(stream);
    let head = Vec::from_iter(
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()),
    );
    let header =
        |name: &str| head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
    let mut body = vec![0; header("Content-Length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body)?;
    let Some(line) = head.first().map(|line| decoded(line.trim_end_matches(" HTTP/1.1"))) else {
        return Ok(());
    };
    let mut forge = forge.lock().unwrap();
    let fault = forge
        .faults
        .iter()
        .position(|(words, _)| line.contains(words))
        .map(|at| forge.faults.remove(at).1);
    let (mut status, mut headers, mut text) = match &fault {
        Some(Some(reply)) => {
            forge.requests.push((line, reply[9..12].parse().unwrap()));
            return stream.write_all(reply.as_bytes());
        }
        _ if header("Authorization") != Some(&format!("token {}", forge.token)) => {
            (401, String::new(), json!({"message": "Bad credentials"}).to_string())
        }
        _ => forge
            .respond(&line, &serde_json::from_slice(&body).unwrap_or_default())
            .unwrap_or_else(|misfit| {
                forge.misfits.push(format!("{line}: {misfit}"));
                (400, String::new(), String::new())
            }),
    };
    let mut hasher = DefaultHasher::new();
    (&text, &headers).hash(&mut hasher);
    let etag = format!("W/\"{}\"", hasher.finish());
    if status == 200 && header("If-None-Match") == Some(&etag) {
        (status, headers, text) = (304, String::new(), String::new());
    }
    forge.requests.push((line, status));
    if fault.is_some() {
        return Ok(());
    }
    let kind = if text.starts_with(['{', '[']) { "application/json" } else { "text/plain" };
    let headers = format!(
        "{headers}Content-Type: {kind}\r\nETag: {etag}\r\nContent-Length: {}\r\n",
        text.len()
    );
    write!(stream, "HTTP/1.1 {status} X\r\nConnection: close\r\n{headers}\r\n{text}")
}

impl Forge {
    fn tip(&self, repository: &str, branch: &str) -> String {
        let dir = self.home.join(format!("hub/{repository}.git"));
        let output = Command::new("git")
            .arg("--git-dir")
            .arg(dir)
            .args(["rev-parse", branch])
            .output()
            .unwrap();
        String::from_utf8_lossy(&output.stdout).trim().into()
    }

    fn pull(&self, number: usize) -> Value {
        let mut pull = self.pulls[number - 1].clone();
        let [repository, branch] = [&pull["head"]["repo"]["full_name"], &pull["head"]["ref"]]
            .map(|one| one.as_str().unwrap());
        pull["head"]["sha"] = self.tip(repository, branch).into();
        pull
    }

    /// Changes a pull request, and its date.
    pub fn edit(&mut self, number: usize, fields: Value) {
        self.count += 1;
        let pull = self.pulls[number - 1].as_object_mut().unwrap();
        pull.extend(fields.as_object().cloned().unwrap_or_default());
        pull["updated_at"] = format!("{:09}", self.count).into();
    }

    /// Adds a comment or a review to a list such as `pulls/1/reviews`, and returns it with its id.
    pub fn say(&mut self, list: &str, author: &str, mut said: Value) -> Value {
        self.edit(list.split('/').nth(1).unwrap().parse().unwrap(), json!({}));
        (said["id"], said["user"]) = (self.count.into(), json!({"login": author}));
        self.lists.entry(list.into()).or_default().push(said.clone());
        said
    }

    /// Adds a finished job of GitHub Actions to a commit.
    pub fn ci(&mut self, commit: &str, name: &str, conclusion: &str, annotation: Option<&str>) {
        self.count += 1;
        let note = annotation.map(
            |message| json!({"path": ".github", "annotation_level": "failure", "message": message}),
        );
        self.lists.insert(format!("check-runs/{}/annotations", self.count), Vec::from_iter(note));
        let runs = self.lists.entry(format!("commits/{commit}/check-runs")).or_default();
        runs.retain(|run| run["name"] != name);
        runs.push(json!({
            "id": self.count, "name": name, "status": "completed", "conclusion": conclusion, "app": {"slug": "github-actions"},
            "output": {"annotations_count": annotation.iter().count()},
        }));
    }

    /// Returns the status, the headers and the body of the reply to a request.
    fn respond(&mut self, line: &str, body: &Value) -> Result<(u16, String, String), String> {
        let (method, target) = line.split_once(' ').unwrap();
        if target == "/blob" {
            return Ok((200, String::new(), self.log.clone()));
        }
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let query = Vec::from_iter(
            query
                .split('&')
                .filter_map(|pair| pair.split_once('='))
                .map(|(a, b)| (a.into(), b.into())),
        );
        let operation = Operation::of(method, path, &query, body)?;
        let parameter = |name: &str| {
            query
                .iter()
                .find(|(own, _)| own == name)
                .map(|(_, value): &(String, String)| value.as_str())
        };
        let within = path.trim_start_matches("/repos/o/r").trim_start_matches('/');
        let number = || within.split('/').nth(1).unwrap().parse::<usize>().unwrap();
        let mut headers = String::new();
        let mut page = |all: &[Value]| {
            let number = parameter("page").map_or(1, |page| page.parse().unwrap());
            if all.len() > number * PAGE {
                headers = format!(
                    "Link: <https://api.github.com{path}?page={}>; rel=\"next\"\r\n",
                    number + 1
                );
            }
            Value::from_iter(all.iter().skip((number - 1) * PAGE).take(PAGE).cloned())
        };
        let listed = self.lists.get(within).cloned().unwrap_or_default();
        let given = match (method, &Vec::from_iter(within.split('/'))[..]) {
            ("GET", [""]) => json!({"full_name": "o/r"}),
            ("GET", ["user"]) => json!({"login": "me"}),
            ("GET", ["git", "ref", "heads", branch @ ..]) => {
                json!({"object": {"sha": self.tip("o/r", &branch.join("/"))}})
            }
            ("GET", ["collaborators", login, _]) => {
                json!({"permission": if *login == "writer" { "write" } else { "read" }})
            }
            ("GET", ["actions", "jobs", _, "logs"]) => {
                return Ok((
                    302,
                    "Location: https://api.github.com/blob\r\n".into(),
                    String::new(),
                ));
            }
            ("GET", ["pulls"]) => match parameter("head") {
                Some(head) => {
                    let is_it =
                        |pull: &&Value| pull["head"]["label"] == head && pull["state"] == "open";
                    page(&Vec::from_iter(self.pulls.iter().filter(is_it).cloned()))
                }
                None => self.pulls.clone().into(),
            },
            ("GET", ["pulls", _]) => self.pull(number()),
            ("GET", ["commits", _, "check-runs"]) => {
                json!({"total_count": listed.len(), "check_runs": page(&listed)})
            }
            ("GET", _) => page(&listed),
            ("POST", ["pulls"]) => {
                let (number, (owner, branch)) =
                    (self.pulls.len() + 1, body["head"].as_str().unwrap().split_once(':').unwrap());
                self.pulls.push(json!({
                    "number": number, "state": "open", "html_url": format!("https://github.com/o/r/pull/{number}"),
                    "title": body["title"], "body": body["body"], "draft": body["draft"], "updated_at": "",
                    "head": {"label": body["head"], "ref": branch, "repo": {"full_name": format!("{owner}/r")}},
                    "base": {"ref": body["base"]},
                }));
                self.pull(number)
            }
            ("PATCH", ["pulls", _]) => {
                self.edit(
                    number(),
                    body.get("base").map_or(body.clone(), |base| json!({"base": {"ref": base}})),
                );
                self.pull(number())
            }
            ("POST", ["issues", _, "comments"]) => self.say(within, "me", body.clone()),
            ("POST", ["pulls", pull, "comments", thread, "replies"]) => {
                let reply =
                    json!({"body": body["body"], "in_reply_to_id": thread.parse::<u64>().unwrap()});
                self.say(&format!("pulls/{pull}/comments"), "me", reply)
            }
            _ => return Err("the product must never ask for this".into()),
        };
        let (status, key) =
            (if method == "POST" { 201 } else { 200 }, format!("{method} {path} {given}"));
        if !self.whole.contains_key(&key) {
            self.whole.insert(key.clone(), operation.reply(status, &given)?.to_string());
        }
        Ok((status, headers, self.whole[&key].clone()))
    }
}
