//! The command line that all three routes share.

use crate::adapters::{Program, Setup, Wiring};
use crate::model::options::Access;

const READING_TOOLS: &str = "Read,Glob,Grep";

/// `plugin` is loaded beside the guard's.
pub fn claude(setup: &Setup, wiring: Wiring, plugin: Option<&str>) -> Program {
    let spec = &setup.spec;
    let mut claude = Program::new(wiring);
    claude
        .option("--plugin-dir", setup.assets.plugin("claude/guard"))
        .option_if("--plugin-dir", plugin.map(|name| setup.assets.plugin("claude").join(name)))
        .option_if("--resume", setup.conversation.as_ref())
        .option("--name", spec.name.as_str())
        .option("--append-system-prompt-file", &setup.instructions_file)
        .option_if("--model", spec.model.as_ref())
        .option_if("--effort", spec.effort.as_ref());
    if spec.access == Access::Full {
        claude.option("--permission-mode", "bypassPermissions");
    } else {
        claude.option("--tools", READING_TOOLS).option("--allowedTools", READING_TOOLS);
        claude.args(["--strict-mcp-config"]).option("--permission-mode", "dontAsk");
    }
    claude.args(&spec.harness_args);
    claude.env.set("MULTI_HARNESS_EXE", setup.assets.exe());
    claude
}
