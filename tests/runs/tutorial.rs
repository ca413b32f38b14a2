//! Runs the commands of `docs/tutorial.md` in the page's order, on a tiny project of our own.
//!
//! The stand-in takes the place of claude, a script that of npm, and a bare repository that of the
//! forge. What happens on a real forge is tested in `pull_requests`.

use crate::support::*;

const PLAN: &str = "parse-duration/fortnight.md";

/// Makes the reader's fork. Its test fails while `index.js` is broken.
const FORK: &str = r#"
echo '{"scripts": {"test": "! grep broken index.js"}, "devDependencies": {}}' >package.json
echo '{}' >package-lock.json
touch index.js Readme.md
git add -A && git commit -qm Project
git clone -q --bare . ~/fork.git
rm ~/bin/claude ~/bin/codex ~/bin/opencode"#;

const NPM: &str = r#"[ "$1" = ci ] ||
exec sh -c "$(node -p "require('./package.json').scripts['$1']")""#;

/// Plays the page's story: step 1 needs a fix round, and step 2 asks a question.
const MODEL: &str = r#"case $(cat) in
"Review the work"*) echo '{"verdict": "approve"}' ;;
"Do step 1"*) echo broken >index.js; echo 'Status: done' ;;
*"does not meet its contract"*) echo fixed >index.js; echo 'Status: done' ;;
"Do step 2"*) printf 'Which version?\nStatus: blocked\n' ;;
*) echo documented >Readme.md; echo 'Status: done' ;;
esac"#;

/// Returns the contents of the page's code blocks in this language.
fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(move |block| block.strip_prefix(language))
}

/// Lists the page's commands, each with the output that is shown for it.
fn commands(page: &str) -> impl Iterator<Item = (&str, &str)> {
    let sessions = blocks(page, "console").flat_map(|block| block.split("\n$ ").skip(1));
    sessions.map(|session| session.split_once('\n').unwrap_or((session, "")))
}

#[test]
fn the_tutorials_commands_take_a_project_from_init_to_a_merged_branch() {
    let page = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/tutorial.md");
    let page = std::fs::read_to_string(page).unwrap();
    let mut world = World::with_stand_in();
    world.script("bin/npm", NPM);
    world.script("model", MODEL);
    world.sh(FORK).ok();
    world.cwd = world.home.clone();
    world.set("FORK", world.home.join("fork.git").to_str().unwrap());

    for (command, shown) in commands(&page) {
        // These are what the page has the reader do in an editor, and on the forge.
        if command.starts_with("multi-harness plan show") {
            world.write(PLAN, blocks(&page, "markdown\n").next().unwrap());
        } else if command.starts_with("git pull") {
            world.sh("git -C $FORK update-ref refs/heads/main mh/fortnight").ok();
        }
        if let Some(directory) = command.strip_prefix("cd ") {
            world.cwd.push(directory);
            continue;
        }
        let command = command.replace("init -H claude", "init -H pi --yes");
        let exit_code = if shown.contains("is blocked") { 3 } else { 0 };
        let printed = world.sh(&format!("exec 2>&1; {command}")).exits(exit_code).stdout;
        // Other lines have ids, times and a model's words, or depend on the forge.
        let is_stable = |line: &&str| {
            line.starts_with("next: ") && !command.contains(" pr ")
                || line.starts_with("    ") && command.contains(" init ") && line.contains("npm")
        };
        for line in shown.lines().filter(is_stable) {
            assert_has!(printed, line);
        }
    }

    assert_eq!(world.steps_in("main"), "fortnight/1 fortnight/2");
    assert_eq!(world.sh("cat index.js Readme.md").ok(), "fixed\ndocumented");
    assert_lacks!(world.read(PLAN), "[ ]");
    assert_eq!(world.sh("git branch --list 'mh/*'; git status --short").ok(), "");
}
