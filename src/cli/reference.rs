//! Generates `docs/commands.md`. To rewrite it, run this test with `UPDATE=1`.

use clap::CommandFactory;

#[test]
fn the_command_reference_is_current() {
    let mut cli = super::Cli::command().term_width(110);
    cli.build();
    let mut page = String::from(
        "# Commands\n\nThis page is generated from the code. Every command also takes `--json` \
         and `--session ID`.\n",
    );
    let listed = |command: &&clap::Command| !command.is_hide_set() && command.get_name() != "help";
    let names = super::help::GROUPS.iter().flat_map(|(_, names)| names.split(' '));
    let leaves =
        names.filter_map(|name| cli.find_subcommand(name)).flat_map(|command| {
            match command.has_subcommands() {
                true => command
                    .get_subcommands()
                    .filter(listed)
                    .map(|verb| (format!("{command} {verb}"), verb.clone()))
                    .collect(),
                false => vec![(command.to_string(), command.clone())],
            }
        });
    // Options that several commands share are printed once.
    let mut printed: Vec<(String, String)> = Vec::new();
    for (name, mut command) in leaves {
        let help = command.render_help().to_string();
        let mut own = Vec::new();
        for section in
            help.split("\n\n").filter(|section| !section.starts_with("For every command"))
        {
            let words = section.split_whitespace().collect::<Vec<_>>().join(" ");
            let first = printed
                .iter()
                .find(|(_, earlier)| *earlier == words && section.lines().count() > 4);
            let heading = section.lines().next().unwrap_or_default();
            own.push(
                first
                    .map_or(section.to_owned(), |(first, _)| format!("{heading} as for `{first}`")),
            );
            printed.push((name.clone(), words));
        }
        assert!(help.contains("Example:"), "{name} has no example");
        let text: Vec<_> =
            own.join("\n\n").lines().map(|line| line.trim_end().to_owned()).collect();
        page += &format!("\n## {name}\n\n```text\n{}\n```\n", text.join("\n"));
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
