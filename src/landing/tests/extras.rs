//! What a new worktree is given, and that none of it is taken for the worker's.

use super::*;

const SECRETS: &str = r"printf '.env*\nnode_modules/\ncerts/\nconfig/\n*.log\n' >.gitignore; git add .; git commit -qm ignore
    mkdir -p sub node_modules/x certs/deep config; touch untracked a.log; ln -s .env .env.link
    for file in .env .env.prod sub/.env node_modules/x/.env certs/deep/key config/{a.json,b.txt}; do echo hunter2 >$file; done
    chmod 600 .env; printf '\357\273\277.env*\r\n!.env.prod\r\n# a.log\r\ncerts\r\nconfig/*.json\r\nuntracked\r\n' >.worktreeinclude";

#[test]
fn only_files_that_are_named_and_ignored_are_copied() {
    let attempt = TestLanding::new(SECRETS);
    let listed = attempt.worker("git ls-files --others | xargs; ls -l .env | cut -c1-10");
    assert_eq!(listed, ".env certs/deep/key config/a.json sub/.env\n-rw-------");
    assert_eq!(attempt.unmerged(), None);
}

#[test]
fn a_copied_secret_is_in_no_diff_and_no_merged_commit_whatever_the_worker_does() {
    for slip in [
        "git add -f .env",
        "echo >.gitignore",
        "git add -f .env; git commit -qam oops",
        "git add -f .env; git commit -qm oops; git rm -q --cached .env; git commit -qam undone",
    ] {
        for is_forced in [false, true] {
            let mut attempt = TestLanding::new(SECRETS);
            attempt.worker(&format!("echo 2 >a; {slip}"));
            let (_, snapshot) = attempt.verify();
            assert!(!attempt.diff().contains("hunter2"), "{slip}");
            attempt.merge(Some(&snapshot).filter(|_| !is_forced)).unwrap();
            assert_eq!(
                attempt.user("git log --all -p | grep -c hunter2 || cat a"),
                "0\n2",
                "{slip}"
            );
            assert_eq!(attempt.unmerged(), None, "{slip}");
        }
    }
}

#[test]
fn what_the_set_up_wrote_is_no_part_of_the_work_until_the_worker_changes_it() {
    for habit in [":", "git add a b edited generated; git commit -qm all"] {
        let mut attempt = TestLanding::new("");
        attempt.set_up("echo locked >b; touch generated edited; head -c 2000000 /dev/zero >large");
        assert_eq!((attempt.verify().0, attempt.unmerged()), (vec![], None));
        attempt.worker(&format!("echo 2 >a; echo 2 >edited; {habit}"));
        let (changed, snapshot) = attempt.verify();
        assert_eq!(changed, ["a", "edited"], "{habit}");
        let merged = attempt.merge(Some(&snapshot)).unwrap();
        assert_eq!(
            (merged.files, merged.left_out, attempt.unmerged()),
            (changed, vec![], None),
            "{habit}"
        );
        assert_eq!(attempt.user("git log --format=%s -- b generated"), "start", "{habit}");
    }
}

#[test]
fn what_the_set_up_wrote_in_a_submodule_is_not_in_the_way() {
    let mut attempt = TestLanding::with_submodule();
    attempt.set_up("touch lib/built.o");
    attempt.worker("echo 2 >a");
    let (_, snapshot) = attempt.verify();
    assert_eq!(attempt.merge(Some(&snapshot)).unwrap().files, ["a"]);
}

#[test]
fn submodules_come_from_the_users_copies_at_any_depth_and_one_that_cannot_is_named() {
    let add = "git -c protocol.file.allow=always submodule -q";
    let attempt = TestLanding::new(&format!(
        "for name in lib deep absent; do git clone -q . ../$name; done; (cd ../lib; {add} add \
         $PWD/../deep; git commit -qm deep)
        {add} add ../lib; {add} add ../absent; {add} update --init --recursive; git commit -qm \
         lib; {add} deinit absent
        echo unpushed >lib/a; git -C lib commit -qam local; git commit -qam bump; rm -rf ../lib \
         ../deep ../absent"
    ));
    assert_eq!(
        attempt.worker("cat lib/a lib/deep/a; basename $(git -C lib remote get-url origin)"),
        "unpushed\n1\nlib"
    );
    assert!(
        matches!(&attempt.notes[..], [note] if note.starts_with("the submodule absent is not checked out")),
        "{:?}",
        attempt.notes
    );
    assert_eq!(attempt.unmerged(), None);
}
