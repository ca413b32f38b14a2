//! Where panes open, and that nothing about the multiplexer changes a result.

use crate::support::*;

fn spawn(world: &World, name: &str, more: &[&str]) {
    assert_eq!(
        world.mh(&[&["spawn", name, "-H", "pi", "--wait", "say hi"], more].concat()).ok(),
        "hi"
    );
}

#[test]
fn tmux_splits_while_there_is_room_and_never_moves_the_focus() {
    let mut world = World::with_stand_in();
    let caller = world.enter_tmux((200, 40));
    let dir = world.home.join("#(touch HIT) a;");
    std::fs::create_dir(&dir).unwrap();
    for name in ["a", "b", "c"] {
        spawn(&world, name, &["--cwd", dir.to_str().unwrap()]);
    }
    spawn(&world, "d", &["--layout", "window"]);
    let windows = world.tmux(&[
        "list-windows",
        "-F",
        "#{window_panes}#{?window_active, active #{pane_id}, #{window_name}}",
    ]);
    assert_eq!(windows, format!("3 active {caller}\n1 c\n1 d"));
    assert_eq!(world.sh("find ~ -name HIT").ok(), "");

    world.mh(&["close", "a", "b", "c", "d"]).ok();
    until(|| {
        (world.tmux(&["list-panes", "-a", "-F", "#{pane_id}"]) == caller)
            .then_some(())
            .ok_or("panes are left".into())
    });
}

#[test]
fn zellij_gives_the_focus_back_and_attach_finds_the_pane() {
    let mut world = World::with_stand_in();
    world.enter_zellij();
    for (name, layout) in [("a", "split"), ("b", "auto")] {
        spawn(&world, name, &["--layout", layout]);
        assert_eq!(world.zellij_focus(), "terminal_0");
    }
    assert_eq!(world.run("zellij", &["action", "query-tab-names"]).ok(), "Tab #1\nb");
    for name in ["b", "a"] {
        world.mh(&["attach", name]).ok();
        assert_eq!(
            world.zellij_focus(),
            format!("terminal_{}", world.status(name)["pane"].as_str().unwrap())
        );
    }
}

on_each_harness!(no_tmux_setting_or_mode_makes_a_difference);
fn no_tmux_setting_or_mode_makes_a_difference(harness: &str) {
    let mut world = World::new();
    world.write(".zshenv", "PATH=/usr/bin:/bin:$PATH");
    world.write(".config/fish/config.fish", "set PATH /usr/bin /bin $PATH");
    let [zsh, fish] =
        ["zsh", "fish"].map(|shell| world.home.join("bin").join(shell).display().to_string());
    world.write(
        ".tmux.conf",
        format!(
            "set -g base-index 1\nset -g pane-base-index 1\nset -g remain-on-exit on\nset -g \
             synchronize-panes on\nset -g default-shell {fish}\n"
        ),
    );
    world.set("SHELL", &zsh);
    let caller = world.enter_tmux((200, 50));
    world.spawn(harness, "auto", "@@run harness-done shell\n@@say plain");
    assert_eq!(world.ended("w", "completed")["summary"], "shell");
    let pane = world.pane_of("w").id;
    world.set("SHELL", &fish);
    let under_fish =
        world.mh(&["run", "-H", harness, "--json", "@@run harness-done shell"]).exits(0).json();
    assert_eq!(under_fish["summary"], "shell");

    world.tmux(&["send-keys", "-t", &caller, "@@say meant for the caller", "Enter"]);
    let changes: [&[&str]; 5] = [
        &["copy-mode", "-t", &pane],
        &["resize-pane", "-Z", "-t", &caller],
        &["resize-window", "-t", &pane, "-x", "9", "-y", "3"],
        &["resize-window", "-t", &pane, "-x", "240", "-y", "70"],
        &["select-pane", "-d", "-t", &pane],
    ];
    for change in changes {
        world.tmux(change);
        assert_eq!(world.ask("@@say same"), "same", "{change:?}");
    }
    assert!(world.model.requests("meant for the caller").is_empty());
    world.mh(&["close", "w"]).ok();
    until(|| {
        (world.tmux(&["list-panes", "-a", "-F", "#{pane_id}"]) == caller)
            .then_some(())
            .ok_or("a dead pane is left".into())
    });
}

#[test]
fn a_detached_session_survives_settings_that_end_unattached_ones() {
    for (setting, socket) in [
        ("set -g destroy-unattached on", "default"),
        ("set -s exit-unattached on", "multi-harness"),
    ] {
        let world = World::with_stand_in();
        world.write(".tmux.conf", setting);
        spawn(&world, "w", &["--backend", "tmux"]);
        assert_eq!(world.ask("say again"), "again");
        assert_has!(world.tmux(&["-L", socket, "list-sessions"]), "mh-w-");
    }
}

#[test]
fn attach_from_outside_shows_the_pane_and_a_crash_restores_the_terminal() {
    let world = World::new();
    world.spawn("pi", "tmux", "@@say-json \"vi\\u0073ible\"");
    world.ended("w", "completed");
    world.terminal((100, 30), &["-u", "TMUX", "multi-harness", "attach", "w"]).shows("visible");

    let pane = world.pane_of("w");
    let modes = || {
        world.tmux(&[
            "display",
            "-p",
            "-t",
            &pane.id,
            "#{pane_dead}#{alternate_on}#{mouse_any_flag}",
        ])
    };
    world.tmux(&["set", "-p", "-t", &pane.id, "remain-on-exit", "on"]);
    assert_eq!(modes(), "011");
    kill(&world.status("w")["pid"], nix::sys::signal::SIGKILL);
    until(|| if modes() == "100" { Ok(()) } else { Err(modes()) });
}

#[test]
fn a_multiplexer_that_hangs_or_fails_leaves_no_worker() {
    let world = World::with_stand_in();
    for (body, cause) in
        [("exec sleep 4321", "did not answer"), ("echo no server >&2; exit 1", "no server")]
    {
        world.script("bin/zellij", body);
        assert_has!(
            world.mh(&["spawn", "w", "-H", "pi", "--backend", "zellij", "say hi"]).fails(1),
            cause
        );
        assert_eq!(world.sh("ls -A ~/state/sessions/default ~/state/run | wc -w").ok(), "2");
    }
}

#[test]
fn top_lists_those_that_need_a_person_first_and_its_keys_act() {
    let world = World::with_stand_in();
    spawn(&world, "done", &[]);
    world
        .mh(&[
            "spawn",
            "late",
            "-H",
            "pi",
            "--backend",
            "tmux",
            "--max-time",
            "1s",
            "--session",
            "other",
            "hang",
        ])
        .ok();
    world.needs("other/late", "overdue");
    let top = world.terminal((80, 24), &["NO_COLOR=1", "multi-harness", "top"]);
    let screen = top.shows("? help");
    let rows: Vec<Vec<_>> = screen.lines().map(|line| line.split_whitespace().collect()).collect();
    assert_eq!(rows[2][..5], [">", "late", "(other)", "pi", "overdue"]);
    assert!(rows[2].ends_with(&["unknown"]) && rows[3].ends_with(&["$0.01"]), "{rows:?}");
    assert_lacks!(world.tmux(&["capture-pane", "-e", "-p", "-t", &top.id]), "\x1b[33m");

    top.press("i");
    world.ended("other/late", "interrupted");
    top.shows("interrupted late.1");
    top.press("s");
    top.submit("say from top");
    assert_eq!(
        world.ended(
            until(|| top
                .screen()
                .contains("sent late.2")
                .then_some("other/late.2")
                .ok_or(top.screen())),
            "completed"
        )["answer"],
        "from top"
    );
    for (keys, shown) in
        [(["x", "y"], "stopped late"), (["c", "y"], "closed late"), (["?", "?"], "from top")]
    {
        keys.into_iter().for_each(|key| top.press(key));
        top.shows(shown);
    }
    top.press("?");
    top.shows("attach to its pane");
}
