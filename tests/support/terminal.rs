use super::{World, until};

/// A pane of the world's own tmux server, in which a test plays the person.
pub struct Pane<'a> {
    world: &'a World,
    pub id: String,
}

impl World {
    #[track_caller]
    pub fn tmux(&self, args: &[&str]) -> String {
        self.run("tmux", args).ok()
    }

    pub fn terminal(&self, (columns, rows): (u16, u16), argv: &[&str]) -> Pane<'_> {
        let columns = columns.to_string();
        let rows = rows.to_string();
        let open = [
            "-u",
            "new-session",
            "-d",
            "-x",
            &columns,
            "-y",
            &rows,
            "-P",
            "-F",
            "#{pane_id}",
            "--",
            "env",
        ];
        Pane { world: self, id: self.tmux(&[&open, argv].concat()) }
    }

    pub fn pane_of(&self, worker: &str) -> Pane<'_> {
        Pane { world: self, id: self.status(worker)["pane"].as_str().unwrap().into() }
    }

    /// From now on, commands run as if at a shell in a tmux pane, whose id this returns.
    pub fn enter_tmux(&mut self, size: (u16, u16)) -> String {
        let pane = self.terminal(size, &["cat"]).id;
        // Until then, its process is still a copy of tmux.
        until(|| {
            self.processes()
                .contains(&"cat".into())
                .then_some(())
                .ok_or("the pane runs nothing".into())
        });
        self.set("TMUX", &self.tmux(&["display", "-p", "-t", &pane, "#{socket_path},#{pid},0"]));
        self.set("TMUX_PANE", &pane);
        pane
    }

    /// The same for Zellij, with a client attached.
    pub fn enter_zellij(&mut self) {
        self.terminal((220, 50), &["zellij", "--session", "main"]).shows("Tab #1");
        for (name, value) in
            [("ZELLIJ", "0"), ("ZELLIJ_SESSION_NAME", "main"), ("ZELLIJ_PANE_ID", "0")]
        {
            self.set(name, value);
        }
    }

    pub fn zellij_focus(&self) -> String {
        let clients = self.run("zellij", &["action", "list-clients"]).ok();
        clients.lines().nth(1).unwrap().split_whitespace().nth(1).unwrap().into()
    }
}

impl Pane<'_> {
    pub fn screen(&self) -> String {
        self.world.tmux(&["capture-pane", "-p", "-t", &self.id])
    }

    #[track_caller]
    pub fn shows(&self, text: &str) -> String {
        self.until(|screen| screen.contains(text))
    }

    #[track_caller]
    pub fn until(&self, wanted: impl Fn(&str) -> bool) -> String {
        until(|| {
            let screen = self.screen();
            if wanted(&screen) { Ok(screen) } else { Err(screen) }
        })
    }

    pub fn press(&self, key: &str) {
        self.world.tmux(&["send-keys", "-t", &self.id, key]);
    }

    /// Returns once the end of the text is on the screen.
    #[track_caller]
    pub fn draft(&self, text: &str) {
        let last_word = text.split_whitespace().next_back().unwrap();
        let before = self.screen().matches(last_word).count();
        self.world.tmux(&["set-buffer", "--", text, ";", "paste-buffer", "-prd", "-t", &self.id]);
        self.until(|screen| {
            screen.matches(last_word).count() > before || screen.contains("[Pasted")
        });
    }

    #[track_caller]
    pub fn submit(&self, text: &str) {
        if text.starts_with('/') {
            self.until_no_spinner();
        }
        self.draft(text);
        self.press("Enter");
    }

    /// Codex shows an answer before its turn is over, and refuses commands until then. Only its
    /// title tells.
    fn until_no_spinner(&self) {
        until(|| {
            let title = self.world.tmux(&["-u", "display", "-p", "-t", &self.id, "#{pane_title}"]);
            if title.starts_with(|c| ('\u{2800}'..='\u{28ff}').contains(&c)) {
                Err(title)
            } else {
                Ok(())
            }
        });
    }

    /// Ends the running turn as a person does.
    #[track_caller]
    pub fn escape(&self, harness: &str) {
        self.until(|screen| screen.contains("interrupt") || screen.contains("Working"));
        self.press("Escape");
        if harness == "opencode" {
            self.shows("again to interrupt");
            self.press("Escape");
        }
    }

    /// Starts a new conversation as a person does.
    #[track_caller]
    pub fn clear(&self, harness: &str, old_text: &str) {
        self.shows(old_text);
        self.submit(if matches!(harness, "pi" | "opencode") { "/new" } else { "/clear" });
        self.until(|screen| !screen.contains(old_text));
    }
}
