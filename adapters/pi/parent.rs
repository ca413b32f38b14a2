//! pi as a parent: a package with our extension and the skill.

use super::{Pi, agent_dir};
use crate::adapters::assets::Assets;
use crate::adapters::{
    InstallStep, LeadPrograms, LeadSetup, LenientJson, Parent, ParentAdapter, Program, Wiring,
    read_json,
};
use crate::error::Result;
use crate::platform::env::Env;

/// Lists our packages in pi's settings, from any state directory, as absolute paths.
fn installed(env: &Env) -> Vec<String> {
    let settings = read_json(&agent_dir(env).join("settings.json"));
    let sources = settings["packages"]
        .items()
        .iter()
        .map(|package| package.as_str().unwrap_or(package["source"].text()));
    let absolute = |source: &str| {
        let mut path = agent_dir(env);
        for part in std::path::Path::new(source) {
            if part == ".." { _ = path.pop() } else { path.push(part) }
        }
        path.to_string_lossy().into_owned()
    };
    sources
        .filter(|source| std::path::Path::new(source).ends_with("current/plugins/pi"))
        .map(absolute)
        .collect()
}

impl ParentAdapter for Pi {
    fn lead(&self, lead: &LeadSetup<'_>) -> Result<LeadPrograms> {
        let mut tui = Program::new(Wiring::Terminal);
        // pi does not start if two extensions register one tool.
        if !installed(lead.env).iter().any(|package| std::path::Path::new(package).exists()) {
            tui.option("-e", lead.assets.plugin("pi/parent.mjs"))
                .option("--skill", lead.assets.plugin("skills"));
        }
        tui.option_if("--append-system-prompt", lead.instructions.map(|(_, file)| file))
            .option_if("--model", lead.model.as_ref());
        Ok(LeadPrograms { server: None, tui })
    }

    fn installation(&self, wanted: bool, assets: &Assets, env: &Env) -> Result<Vec<InstallStep>> {
        let (ours, installed) =
            (assets.plugin("pi").to_string_lossy().into_owned(), installed(env));
        let unwanted = installed.iter().filter(|package| !wanted || **package != ours);
        let add = (wanted && !installed.contains(&ours))
            .then(|| InstallStep::run("pi", &["install", &ours]));
        Ok(unwanted
            .map(|package| InstallStep::run("pi", &["remove", package]))
            .chain(add)
            .collect())
    }

    fn shell_details(&self, env: &Env) -> Parent {
        let model = env
            .get("PI_PROVIDER")
            .zip(env.get("PI_MODEL"))
            .map(|(provider, model)| format!("{provider}/{model}"));
        Parent { model, ..Parent::default() }
    }

    fn inherits_model(&self) -> bool {
        true
    }
}
