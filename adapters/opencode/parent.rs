//! OpenCode as a parent: our plugin, loaded from its config for one start, or from a file in its
//! plugin folder.

use serde_json::{Value, json};

use super::{OpenCode, config, config_dir};
use crate::adapters::assets::Assets;
use crate::adapters::{
    InstallStep, LeadPrograms, LeadSetup, ParentAdapter, Program, Resumed, Wiring,
};
use crate::error::Result;
use crate::platform::env::Env;

const LOADER: &str = "plugins/multi-harness.js";

fn loader(assets: &Assets) -> String {
    let plugin = Value::from(assets.plugin("opencode/parent.mjs").to_string_lossy());
    format!(
        "// Written by `multi-harness install`. If this path is gone, run that again.\nexport {{ \
         default }} from {plugin};\n"
    )
}

impl ParentAdapter for OpenCode {
    fn lead(&self, lead: &LeadSetup<'_>) -> Result<LeadPrograms> {
        let mut ours =
            json!({"instructions": Vec::from_iter(lead.instructions.map(|(_, file)| file))});
        if std::fs::read_to_string(config_dir(lead.env).join(LOADER)).ok()
            != Some(loader(lead.assets))
        {
            ours["plugin"] = json!([lead.assets.plugin("opencode/parent.mjs")]);
            ours["skills"] = json!({"paths": [lead.assets.plugin("skills")]});
        }
        let mut tui = Program::new(Wiring::Terminal);
        tui.option_if("--model", lead.model.as_ref()).env = config::with(ours, &[], lead.env)?;
        Ok(LeadPrograms { server: None, tui })
    }

    fn installation(&self, wanted: bool, assets: &Assets, env: &Env) -> Result<Vec<InstallStep>> {
        let what = if wanted {
            "write a file that loads the plugin"
        } else {
            "delete the file that loads the plugin"
        };
        let plugin =
            InstallStep::write(config_dir(env).join(LOADER), wanted.then(|| loader(assets)), what);
        Ok(plugin
            .into_iter()
            .chain(InstallStep::skill(&config_dir(env).join("skills"), wanted))
            .collect())
    }

    /// Reads the resumed session from the command line, since it has no event until its first
    /// prompt.
    fn resumed(&self, argv: &[String]) -> Option<Resumed> {
        let has = |flags: [&str; 2]| argv.iter().position(|arg| flags.contains(&arg.as_str()));
        let named = has(["-s", "--session"]).and_then(|at| argv.get(at + 1).map(String::as_str));
        let named = named.or_else(|| argv.iter().find_map(|arg| arg.strip_prefix("--session=")));
        let resumed =
            named
                .map(|id| Resumed::Conversation(id.into()))
                .or(has(["-c", "--continue"]).map(|_| Resumed::Latest));
        resumed.filter(|_| has(["--fork", "run"]).is_none())
    }
}
