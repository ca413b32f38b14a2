//! The list of commands in `--help`, by what people want to do. Clap has no headings for commands.

use clap::error::{ContextKind, ContextValue};
use clap::{Command, CommandFactory};

pub const GROUPS: [(&str, &str); 7] = [
    ("Carry out a plan", "plan approve ticket"),
    ("Give tasks", "run spawn send wait result"),
    ("Watch and steer", "status top logs events attach screen keys steer interrupt amend"),
    ("Take the work, and tidy up", "diff merge pr stop close rm prune"),
    ("Look back", "report why attest handoff"),
    ("Let an agent delegate", "lead install uninstall mcp"),
    ("Set up", "init doctor roles trust completions"),
];

/// It costs time to build, so it is only for a call that has asked for help.
pub fn grouped() -> Command {
    let mut cli = super::Cli::command();
    cli.build();
    let line = |name: &str| {
        format!(
            "  {name:<13}{}\n",
            cli.find_subcommand(name).and_then(Command::get_about).cloned().unwrap_or_default()
        )
    };
    let group = |(title, names): (&str, &str)| {
        format!("{title}:\n{}\n", names.split(' ').map(line).collect::<String>())
    };
    let template = format!(
        "{{about}}\n\nUsage: {{usage}}\n\n{}Options:\n{{options}}{{after-help}}",
        GROUPS.map(group).concat()
    );
    cli.help_template(template)
}

/// Takes the hidden commands out of an error's suggestions. Clap draws those from all commands.
pub fn without_hidden_suggestions(mut error: clap::Error) -> clap::Error {
    if let Some(ContextValue::Strings(mut names)) = error.remove(ContextKind::SuggestedSubcommand) {
        let cli = super::Cli::command();
        names.retain(|name| !cli.find_subcommand(name).is_some_and(Command::is_hide_set));
        if !names.is_empty() {
            error.insert(ContextKind::SuggestedSubcommand, ContextValue::Strings(names));
        }
    }
    error
}

#[test]
fn a_typo_suggests_no_hidden_command() {
    let cli = grouped();
    let said = |typo: &str| {
        let error = cli.clone().try_get_matches_from(["multi-harness", typo]).unwrap_err();
        without_hidden_suggestions(error).to_string()
    };
    let hidden = Vec::from_iter(cli.get_subcommands().filter(|command| command.is_hide_set()));
    assert!(!hidden.is_empty());
    for command in hidden {
        let said = said(&format!("{command}s"));
        assert!(!said.contains(&format!("'{command}'")), "{said}");
    }
    assert!(said("reprot").contains("'report'"));
}

#[test]
fn every_command_is_in_one_group_and_says_what_it_does() {
    let cli = grouped();
    let mut listed: Vec<_> = GROUPS.iter().flat_map(|(_, names)| names.split(' ')).collect();
    let described = cli
        .get_subcommands()
        .filter(|command| !command.is_hide_set() && command.get_about().is_some());
    let mut offered: Vec<_> =
        described.map(Command::get_name).filter(|name| *name != "help").collect();
    listed.sort_unstable();
    offered.sort_unstable();
    assert_eq!(listed, offered);
}
