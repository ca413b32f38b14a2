//! Generates `docs/commands.md`. To rewrite it, run this test with `UPDATE=1`.

use clap::CommandFactory;

#[test]
fn the_command_reference_is_current() {
    let mut cli = super::Cli::command().term_width(110);
    cli.build();
    let mut page = String::from(
        "# Commands\n\nThis page is generated from the code. Every command also takes `--json` and `--session ID`.\n",
    );
    for command in cli.get_subcommands_mut().filter(|command| !command.is_hide_set() && command.get_name() != "help") {
        let help = command.render_help().to_string();
        let own: Vec<_> = help.split("\n\n").filter(|section| !section.starts_with("For every command")).collect();
        assert!(help.contains("Example:"), "{} has no example", command.get_name());
        let text: Vec<_> = own.join("\n\n").lines().map(|line| line.trim_end().to_owned()).collect();
        page += &format!("\n## {}\n\n```text\n{}\n```\n", command.get_name(), text.join("\n"));
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md");
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(path, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == page,
        "docs/commands.md is out of date; run this test with UPDATE=1"
    );
}
