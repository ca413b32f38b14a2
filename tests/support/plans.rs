//! For tests of plans on the stand-in, whose model is `plan-model.sh`.

use super::World;

/// With the stand-in as worker and as reviewer.
pub const ON_PI: [&str; 4] = ["-H", "pi", "--review", "pi"];

/// A plan whose steps run these scripts.
pub fn plan_of(scripts: &[&str]) -> String {
    let step = |(at, script): (usize, &&str)| {
        format!("## Task {0}: Part {0}\n\n- [ ] do: {script}\n\n", at + 1)
    };
    format!(
        "# The plan\n\nFor all steps.\n\n{}",
        scripts.iter().enumerate().map(step).collect::<String>()
    )
}

impl World {
    pub fn for_plans() -> Self {
        let world = Self::with_stand_in();
        world.sh(&format!("ln -s {} ~/model", Self::support("plan-model.sh"))).ok();
        world
    }

    /// With `p.md` committed.
    pub fn with_plan(scripts: &[&str]) -> Self {
        let world = Self::for_plans();
        world.write("project/p.md", plan_of(scripts));
        world.sh("git add -A && git commit -qm Plan").ok();
        world
    }

    pub fn run_plan(&self, options: &[&str]) -> super::process::Ran {
        self.mh(&[&["plan", "run", "p.md", "--json"], &ON_PI[..], options].concat())
    }

    /// What the model answers when it has this job.
    pub fn answers(&self, job: &str, answer: &serde_json::Value) {
        self.write(job, format!("cat <<'END'\n{answer}\nEND"));
    }

    /// It stays open, and says how the command ended.
    pub fn at_terminal(&self, args: &[&str]) -> super::Pane<'_> {
        let shell =
            ["sh", "-c", r#"trap : INT; "$@"; echo "exit $?"; read x"#, "sh", "multi-harness"];
        self.terminal((160, 70), &[&shell, args].concat())
    }

    /// Kills the runner that `args` detaches, at its `nth` arrival at `point`. `false` if there
    /// were fewer.
    pub fn kills_the_runner(&self, point: &'static str, nth: usize, args: &[&str]) -> bool {
        let mut arrivals = 0;
        let points = super::Points::hold_if(self, move |name, pid| {
            let argv =
                || std::fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
            arrivals += usize::from(name == point && argv().contains("run-plan"));
            name == point && arrivals == nth
        });
        self.mh(args).ok();
        let is_over = || self.processes().iter().all(|process| !process.contains("run-plan"));
        let Some(held) = points.next_unless(is_over) else { return false };
        super::kill(&held.pid, nix::sys::signal::Signal::SIGKILL);
        drop((held, points));
        self.mh(&["wait"]);
        true
    }

    /// Every prompt that the model has had, in order.
    pub fn prompts(&self) -> Vec<String> {
        let all =
            self.sh(r"for prompt in ~/prompts/*; do cat $prompt && printf '\0'; done; :").stdout;
        all.split_terminator('\0').map(Into::into).collect()
    }

    /// The steps that the commits of `range` name, oldest first.
    pub fn steps_in(&self, range: &str) -> String {
        self.sh(&format!(
            "git log --reverse --format='%(trailers:key=Plan-Step,valueonly)' {range} | xargs"
        ))
        .ok()
    }
}

pub fn states(run: &serde_json::Value) -> String {
    let steps = run["steps"].as_array().unwrap().iter().map(|step| step["state"].as_str().unwrap());
    steps.collect::<Vec<_>>().join(" ")
}

/// A drafter's answer, whose steps run these scripts.
pub fn assessment(scripts: &[&str]) -> serde_json::Value {
    let steps = scripts.iter().enumerate().map(|(at, script)| {
        serde_json::json!({
            "title": format!("Part {}", at + 1), "text": format!("do: {script}"),
        })
    });
    serde_json::json!({
        "evidence": [{"path": "README.md:1", "fact": "It is there."}],
        "existing": ["nothing"],
        "rejected_options": [{"option": "a", "why": "b"}],
        "smallest_slice": "One file.", "recommendation": "plan", "allow": ["a", "b"],
        "checks": ["test -e README.md"], "steps": Vec::from_iter(steps),
    })
}
