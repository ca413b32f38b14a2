//! What is merged, and what counts as unmerged.

use super::*;

#[test]
fn only_the_verified_tree_is_merged_however_the_worktree_came_to_differ() {
    for later in [
        "touch later",
        "touch later; git add later",
        "touch later; git add .; git commit -qm late",
        "echo 3 >a; rm new; git stash -q",
    ] {
        let mut attempt = TestLanding::new("");
        attempt.worker("echo 2 >b; git commit -qam own; echo 2 >a; echo 2 >new");
        let (_, snapshot) = attempt.verify();
        attempt.worker(later);
        let merged = attempt.merge(Some(&snapshot)).unwrap();
        assert_eq!(attempt.user("git rev-parse HEAD^{tree}"), *snapshot.tree, "{later}");
        assert_eq!(attempt.user("cat a b new; git log --format=%s"), "2\n2\n2\nwork\nown\nstart");
        assert!(!merged.left_out.is_empty() && attempt.unmerged().is_some(), "{later}");

        let again = attempt.merge(Some(&snapshot)).unwrap();
        assert_eq!((again.files, again.record), (vec![], merged.record));
    }
}

#[test]
fn merged_work_is_whole_leaves_nothing_unmerged_and_stays_in_the_diff() {
    let mut attempt =
        TestLanding::new("echo '*.log' >.gitignore; git add .; git commit -qm ignore");
    attempt.worker("touch kept.log junk.log; git add -f kept.log; chmod +x a; rm b");
    let (changed, snapshot) = attempt.verify();
    assert_eq!(changed, ["a", "b", "kept.log"]);
    let merged = attempt.merge(Some(&snapshot)).unwrap();
    assert_eq!(
        (merged.files, merged.left_out, attempt.unmerged()),
        (changed.clone(), vec![], None)
    );
    assert_eq!(attempt.verify().0, changed);
}

#[test]
fn a_hook_that_rewrites_the_work_is_not_merged_as_verified() {
    let mut attempt = TestLanding::new(
        "printf '#!/bin/sh\\necho 9 >b; git add b' >.git/hooks/pre-commit; chmod +x \
         .git/hooks/pre-commit",
    );
    attempt.worker("echo 2 >a");
    let (_, snapshot) = attempt.verify();
    assert_eq!(
        attempt.refusal(Some(&snapshot)).message,
        "a commit hook changed b after the work was verified"
    );
    let (_, snapshot) = attempt.verify();
    assert_eq!(attempt.merge(Some(&snapshot)).unwrap().files, ["a", "b"]);
}

#[test]
fn what_came_from_the_target_is_not_the_workers_change() {
    let resolutions = [
        "git merge main || echo both >a; git commit -qam merged",
        "git merge main || echo both >a",
        "git rebase main || { echo both >a; git add a; GIT_EDITOR=true git rebase --continue; }",
    ];
    for resolve in resolutions {
        let mut attempt = TestLanding::new(
            "printf '#!/bin/sh\\ntouch generated; rm $0' >.git/hooks/post-checkout; chmod +x \
             .git/hooks/post-checkout",
        );
        attempt.worker("echo theirs >a");
        attempt.user("echo mine >a; echo mine >b; touch c; git add .; git commit -qm mine");
        let (_, snapshot) = attempt.verify();
        assert_eq!(attempt.refusal(Some(&snapshot)).message, "a conflict");

        attempt.worker(resolve);
        let (changed, snapshot) = attempt.verify();
        assert_eq!(changed, ["a"], "{resolve}");
        attempt.merge(Some(&snapshot)).unwrap();
        assert_eq!(attempt.user("cat a b c"), "both\nmine");
        assert_eq!(attempt.unmerged(), None);
    }
}

#[test]
fn undoing_the_targets_change_is_the_workers_change() {
    let mut attempt = TestLanding::new("");
    attempt.user("echo mine >b; git commit -qam mine");
    attempt.worker("git commit -q --allow-empty -m own; git merge -q -s ours -m merged main");
    assert_eq!(attempt.verify().0, ["b"]);
}

#[test]
fn a_repository_that_the_worker_made_is_not_merged_as_a_pointer() {
    let mut attempt = TestLanding::new("");
    attempt.worker("git init -q app; touch app/main.rs");
    let unborn = attempt.baseline.snapshot(&attempt.checkout.base).unwrap_err();
    assert!(unborn.message.starts_with("app is a git repository of its own"), "{unborn}");
    attempt.worker("cd app; git add .; git commit -qm app");
    let (_, snapshot) = attempt.verify();
    for work in [Some(&snapshot), None] {
        assert!(attempt.refusal(work).message.starts_with("app is a git repository of its own"));
    }
    // As an earlier release left it.
    attempt.worker("git add .; git commit -qm pointer");
    attempt.user(&format!("git merge -q {}", attempt.worktree.branch));
    assert_eq!(attempt.unmerged().unwrap(), "commits inside app that exist nowhere else");

    attempt.worker("mv app/.git ../app.git; git rm -q --cached app");
    let (_, snapshot) = attempt.verify();
    attempt.merge(Some(&snapshot)).unwrap();
    assert_eq!(attempt.user("ls app"), "main.rs");
}

#[test]
fn commits_in_a_submodule_are_merged_only_once_they_exist_elsewhere() {
    for is_pushed in [true, false] {
        let mut attempt = TestLanding::with_submodule();
        assert_eq!(attempt.unmerged(), None);
        attempt.worker("echo 2 >lib/a");
        assert_eq!(attempt.refusal(None).message, "lib has changes inside a submodule");
        attempt.worker("git -C lib commit -qam inner");
        let (_, snapshot) = attempt.verify();
        let refusal = attempt.refusal(Some(&snapshot));
        assert!(
            refusal
                .message
                .starts_with("the submodule lib has commits that exist only in the worktree")
        );

        let advice = refusal.hint.split('`').nth(1).unwrap();
        attempt.worker(if is_pushed {
            "git -C lib push -q origin HEAD:refs/heads/work"
        } else {
            advice
        });
        attempt.merge(Some(&snapshot)).unwrap();
        assert_eq!(attempt.unmerged(), None);
        worktree::remove(&attempt.worktree, attempt.programs).unwrap();
        assert_eq!(
            attempt.user("git -c protocol.file.allow=always submodule -q update; cat lib/a"),
            "2"
        );
    }
}

#[test]
fn work_in_a_submodule_that_no_pointer_names_is_unmerged() {
    for change in [
        "git switch -qc side; git commit -q --allow-empty -m x; git switch -q --detach HEAD~",
        "echo 2 >a; git stash -q",
    ] {
        let attempt = TestLanding::with_submodule();
        attempt.worker(&format!("cd lib; {change}"));
        assert_eq!(attempt.unmerged().unwrap(), "commits inside lib that exist nowhere else");
    }
}

#[test]
fn a_new_commit_of_a_submodule_that_is_marked_as_ignored_is_merged() {
    let mut attempt = TestLanding::new(
        "git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add ../lib lib
         git config -f .gitmodules submodule.lib.ignore all; git commit -qam lib
         git -C lib commit -q --allow-empty -m new; git -C lib branch new; git -C lib reset -q @^",
    );
    let new = attempt.user("git -C lib rev-parse new");
    attempt.worker(&format!(
        "cd lib; git fetch -q {}/lib new; git checkout -q {new}",
        attempt.worktree.origin.display()
    ));
    attempt.user("echo 2 >b; git commit -qm moved b");
    let (_, snapshot) = attempt.verify();
    assert_eq!(attempt.merge(Some(&snapshot)).unwrap().files, ["lib"]);
    assert_eq!(attempt.user("git rev-parse HEAD:lib"), new);
}

#[test]
fn none_of_the_repositorys_programs_runs_for_a_limited_caller() {
    let trap = r#"printf '#!/bin/sh\necho "${0##*/}" >>%s/../ran\ncase $0 in */filter) cat;; esac\n' "$PWD" >../trap; chmod +x ../trap
        echo 'a filter=own' >.gitattributes; git add .; git commit -qm attributes
        for hook in post-checkout post-index-change reference-transaction pre-commit post-merge filter; do cp ../trap .git/hooks/$hook; done
        for way in clean smudge; do git config filter.own.$way "$PWD/.git/hooks/filter"; done"#;
    let ran = |programs| {
        let mut attempt = TestLanding::with(trap, programs);
        attempt.worker("echo 2 >a");
        let (_, snapshot) = attempt.verify();
        attempt.merge(Some(&snapshot)).unwrap();
        assert_eq!(attempt.unmerged(), None);
        worktree::remove(&attempt.worktree, programs).unwrap();
        sh(attempt.dir.path(), "touch ran; sort -u ran | xargs")
    };
    assert_eq!(
        ran(RepoPrograms::Run),
        "filter post-checkout post-index-change post-merge pre-commit reference-transaction"
    );
    assert_eq!(ran(RepoPrograms::Skip), "");
}

#[test]
fn a_worktree_that_cannot_be_made_takes_nothing_else_with_it() {
    let attempt = TestLanding::new("");
    attempt.worker("touch work");
    let again =
        worktree::create(&attempt.worktree, &attempt.worktree.root, false, attempt.programs);
    assert_eq!(again.unwrap_err().kind, Kind::Conflict);
    assert_eq!(attempt.unmerged().unwrap(), "uncommitted changes to work");
}

#[test]
fn a_filter_that_the_repository_requires_is_never_passed_over() {
    let attempt = TestLanding::new(
        "git config filter.crypt.clean cat; git config filter.crypt.required true",
    );
    let refusal = worktree::origin(&attempt.worktree, RepoPrograms::Skip).err().unwrap();
    assert!(
        refusal.message.starts_with("this repository requires its own filter.crypt"),
        "{refusal}"
    );
}

#[test]
fn a_rename_of_letter_case_alone_is_merged_where_the_file_system_ignores_case() {
    let mut attempt = TestLanding::new("git config core.ignoreCase true");
    // As on such a file system, both names find the file.
    attempt.worker("ln a A; git -c core.ignoreCase=false add A; git rm -q --cached a");
    let (changed, snapshot) = attempt.verify();
    assert_eq!(changed, ["A", "a"]);
    attempt.merge(Some(&snapshot)).unwrap();
    assert_eq!(attempt.user("git ls-tree --name-only HEAD | xargs"), "A b");
}
