//! A real Gitea on loopback. Tests that run at the same time share one, and each has accounts of
//! its own.

use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};

use crate::support::*;

const PASSWORD: &str = "a-password-for-tests";

pub struct Server {
    pub host: String,
    process: Child,
    _dir: tempfile::TempDir,
}

/// One account on the server.
pub struct Account {
    pub name: String,
    pub token: String,
    token_id: Option<String>,
    pub server: Arc<Server>,
}

impl Server {
    pub fn shared() -> Arc<Self> {
        static RUNNING: Mutex<Weak<Server>> = Mutex::new(Weak::new());
        let mut running = RUNNING.lock().unwrap();
        let server = running.upgrade().unwrap_or_else(|| Arc::new(Self::start()));
        *running = Arc::downgrade(&server);
        server
    }

    fn start() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        // Its pages hold two items, so that every list has several.
        let settings = format!(
            "[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = http://127.0.0.1:{port}/\nDISABLE_SSH = true\n\
             OFFLINE_MODE = true\n[database]\nDB_TYPE = sqlite3\nSQLITE_JOURNAL_MODE = WAL\nSQLITE_TIMEOUT = 30000\n\
             [security]\nINSTALL_LOCK = true\nPASSWORD_HASH_ALGO = pbkdf2$1$32\n[api]\nMAX_RESPONSE_ITEMS = 2\n\
             [cron.update_checker]\nENABLED = false\n[indexer]\nISSUE_INDEXER_TYPE = db\n"
        );
        std::fs::create_dir_all(dir.path().join("custom/conf")).unwrap();
        std::fs::write(dir.path().join("custom/conf/app.ini"), settings).unwrap();
        let gitea = |args: &str| {
            let mut command = Command::new("gitea");
            command
                .args(args.split(' '))
                .env_clear()
                .env("PATH", std::env::var("PATH").unwrap())
                .env("USER", "tester");
            command.env("HOME", dir.path()).env("GITEA_WORK_DIR", dir.path()).stdout(Stdio::null());
            command
        };
        let admin = format!(
            "admin user create --admin --username root --password {PASSWORD} --email \
             root@example.invalid"
        );
        for args in ["migrate", &admin] {
            assert!(gitea(args).status().expect("scripts/test installs gitea").success());
        }
        let server = Self {
            host: format!("127.0.0.1:{port}"),
            process: gitea("web").spawn().unwrap(),
            _dir: dir,
        };
        until(|| server.request(&format!("root:{PASSWORD}"), "GET", "version", &Value::Null));
        server
    }

    fn request(
        &self,
        login: &str,
        method: &str,
        path: &str,
        body: &Value,
    ) -> Result<Value, String> {
        let mut curl = Command::new("curl");
        curl.args(["-sS", "--fail-with-body", "--noproxy", "*", "-u", login, "-X", method]);
        curl.args([
            "-H",
            "Content-Type: application/json",
            &format!("http://{}/api/v1/{path}", self.host),
        ]);
        let output = curl
            .args((!body.is_null()).then(|| ["-d".into(), body.to_string()]).into_iter().flatten())
            .output()
            .unwrap();
        match output.status.success() {
            true => Ok(serde_json::from_slice(&output.stdout).unwrap_or_default()),
            false => Err(format!(
                "{method} {path}: {}",
                String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
            )),
        }
    }

    /// Plays a runner of Gitea Actions, which takes the next job and fails it with this log.
    pub fn fail_next_job(&self, registration: &Value, log: &[&str]) {
        let call = |method: &str, runner: &Value, body: Value| -> Value {
            let mut curl = Command::new("curl");
            curl.args([
                "-sS",
                "--noproxy",
                "*",
                "-H",
                "Content-Type: application/json",
                "-d",
                &body.to_string(),
            ]);
            for key in ["uuid", "token"] {
                curl.args([
                    "-H",
                    &format!("x-runner-{key}: {}", runner[key].as_str().unwrap_or_default()),
                ]);
            }
            curl.arg(format!("http://{}/api/actions/runner.v1.RunnerService/{method}", self.host));
            serde_json::from_slice(&curl.output().unwrap().stdout).unwrap()
        };
        let new = json!({"name": "runner", "token": registration, "labels": ["tests"]});
        let runner = &call("Register", &Value::Null, new)["runner"];
        let id = until(|| {
            Some(call("FetchTask", runner, json!({}))["task"]["id"].take())
                .filter(|id| !id.is_null())
                .ok_or("no job".into())
        });
        let rows = Value::from_iter(
            log.iter().map(|line| json!({"time": "2026-01-01T00:00:00Z", "content": line})),
        );
        call("UpdateLog", runner, json!({"taskId": id, "rows": rows, "noMore": true}));
        call(
            "UpdateTask",
            runner,
            json!({"state": {"id": id, "result": "RESULT_FAILURE", "stoppedAt": "2026-01-01T00:00:00Z"}}),
        );
    }

    pub fn account(self: &Arc<Self>, role: &str) -> Account {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("{role}{}", COUNT.fetch_add(1, Ordering::Relaxed));
        let email = format!("{name}@example.invalid");
        let new = json!({"username": name, "password": PASSWORD, "email": email, "must_change_password": false});
        self.request(&format!("root:{PASSWORD}"), "POST", "admin/users", &new).unwrap();
        let mut account =
            Account { name, token: String::new(), token_id: None, server: self.clone() };
        account.renew_token(|_| ());
        account
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        drop(self.process.kill());
        drop(self.process.wait());
    }
}

impl Account {
    /// Makes a token, and revokes the last one after `meanwhile`.
    pub fn renew_token(&mut self, meanwhile: impl FnOnce(&Self)) {
        let (login, tokens) =
            (format!("{}:{PASSWORD}", self.name), format!("users/{}/tokens", self.name));
        let new = json!({"name": format!("after-{}", self.token), "scopes": ["all"]});
        let made = self.server.request(&login, "POST", &tokens, &new).unwrap();
        self.token = made["sha1"].as_str().unwrap().into();
        meanwhile(self);
        if let Some(last) = self.token_id.replace(made["id"].to_string()) {
            self.server
                .request(&login, "DELETE", &format!("{tokens}/{last}"), &Value::Null)
                .unwrap();
        }
    }

    pub fn attempt(&self, method: &str, path: &str, body: Value) -> Result<Value, String> {
        self.server.request(&format!("{}:{}", self.name, self.token), method, path, &body)
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Value {
        self.attempt("POST", path, body).unwrap()
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.attempt("GET", path, Value::Null).unwrap()
    }

    /// Gives git in this world the account's token.
    pub fn log_in(&self, world: &World) {
        world.write(
            ".git-credentials",
            format!("http://{}:{}@{}\n", self.name, self.token, self.server.host),
        );
        world.sh("git config --global credential.helper store").ok();
    }

    pub fn url(&self) -> String {
        format!("http://{}/{}/project.git", self.server.host, self.name)
    }
}
