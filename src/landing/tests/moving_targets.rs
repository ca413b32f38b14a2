//! Whatever the worker does to follow the user's branch, a merge undoes none of the user's commits,
//! and brings back none.

use super::*;

fn lands(attempt: &mut TestLanding, expected: &[&str]) {
    let (changed, snapshot) = attempt.verify();
    assert_eq!(changed, expected);
    assert_eq!(attempt.merge(Some(&snapshot)).unwrap().files, expected);
}

#[test]
fn a_merge_that_the_worker_takes_back_is_no_longer_its_base() {
    for (merge, undo) in [("--no-commit", "merge --abort"), ("-m merged", "reset -q --hard HEAD~")]
    {
        let mut attempt = TestLanding::new("");
        attempt.user("touch mine; git add .; git commit -qm mine");
        attempt.worker(&format!("echo 2 >a; git commit -qam own; git merge -q {merge} main"));
        attempt.verify();
        attempt.worker(&format!("git {undo}"));
        lands(&mut attempt, &["a"]);
    }
}

#[test]
fn a_submodule_that_the_user_has_moved_added_or_removed_stays_so() {
    let git = "git -c protocol.file.allow=always";
    let bump =
        "cd ../lib; touch new; git add .; git commit -qm new; cd ../project; git -C lib pull -q";
    let changes = [
        (bump.into(), ":".into()),
        (bump.into(), format!("{git} submodule -q update")),
        (format!("{git} submodule -q add ../lib more"), ":".into()),
        ("git rm -q lib".to_owned(), ":".to_owned()),
    ];
    for (change, update) in changes {
        let mut attempt = TestLanding::with_submodule();
        attempt.user(&format!("{change}; git commit -qam mine"));
        attempt.worker(&format!("git merge -q main; {update}; echo 2 >a"));
        lands(&mut attempt, &["a"]);
    }
}

#[test]
fn a_file_of_the_set_ups_or_a_copied_one_that_the_user_commits_stays_so() {
    let mut attempt = TestLanding::new(
        "echo conf | tee .gitignore .worktreeinclude conf; git add .; git commit -qm ignore",
    );
    attempt.set_up("echo locked >b");
    attempt.user("echo locked >b; git add -f conf; git commit -qam mine");
    attempt.worker("git checkout b; git merge -q main; echo 2 >a");
    lands(&mut attempt, &["a"]);
}

#[test]
fn what_the_user_has_dropped_is_not_brought_back() {
    let rewrites = [
        "git reset -q --hard HEAD~",
        "git rm -q password; touch other; git add .; git commit -q --amend -m x",
    ];
    let oops = "touch password; git add .; git commit -qm oops";
    for (rewrite, is_taken_in_later) in
        rewrites.into_iter().flat_map(|rewrite| [(rewrite, false), (rewrite, true)])
    {
        let mut attempt = TestLanding::new(if is_taken_in_later { ":" } else { oops });
        if is_taken_in_later {
            attempt.user(oops);
            attempt.worker("git merge -q main");
        }
        attempt
            .worker("echo 2 >b; git commit -qam own --author 'W <w@example.invalid>'; echo 2 >a");
        attempt.user(rewrite);
        let (_, snapshot) = attempt.verify();
        assert_eq!(attempt.merge(Some(&snapshot)).unwrap().files, ["a", "b"]);
        assert_eq!(
            attempt.user("git log -2 --format='%s %an'; git log --format=%h -- password"),
            "work Test\nown W"
        );
        assert_eq!(attempt.unmerged(), None);
    }
    for harmless in
        ["git commit -q --amend -m reworded", "git branch topic; git reset -q --hard HEAD~"]
    {
        let mut attempt = TestLanding::new("touch c; git add .; git commit -qm c");
        attempt.worker("echo 2 >a");
        attempt.user(harmless);
        let (_, snapshot) = attempt.verify();
        attempt.merge(Some(&snapshot)).unwrap();
    }
}

#[test]
fn a_start_that_only_this_worktree_has_is_unmerged() {
    let mut attempt = TestLanding::new("");
    attempt.worktree.base_commit = CommitId::new(attempt.worker(
        "git commit -q --allow-empty -m inherited; git branch mh/other; git rev-parse HEAD",
    ));
    assert_eq!(attempt.unmerged(), None);
    attempt.user("git branch -qD mh/other");
    assert_eq!(attempt.unmerged().unwrap(), "1 unmerged commit");
}

#[test]
fn work_whose_merge_the_user_has_undone_lands_whole_when_it_is_merged_again() {
    let mut attempt = TestLanding::new("");
    attempt.worker("echo 2 >a");
    lands(&mut attempt, &["a"]);
    attempt.user("git reset -q --hard HEAD~");
    assert_eq!(attempt.unmerged().unwrap(), "1 unmerged commit");
    attempt.worker("echo 2 >b");
    lands(&mut attempt, &["a", "b"]);
}

#[test]
fn the_users_branch_stays_the_first_parent_though_the_worker_has_merged_it() {
    let mut attempt = TestLanding::new("");
    let mine = attempt.user("touch mine; git add .; git commit -qm mine; git rev-parse HEAD");
    attempt.worker("echo 2 >a; git commit -qam own; git merge -q -m merged main");
    lands(&mut attempt, &["a"]);
    assert_eq!(attempt.user("git rev-parse HEAD^"), mine);
}

#[test]
fn a_move_whose_git_is_killed_is_undone() {
    let filter = r"echo 'b filter=fuse' >.gitattributes; git add .; git commit -qm fuse";
    let mut attempt = TestLanding::new(filter);
    attempt.worker("echo 2 | tee a b added");
    let (_, snapshot) = attempt.verify();
    attempt.user(r"git config filter.fuse.smudge 'if rm .git/armed; then kill -9 $PPID; fi; cat'; touch .git/armed");
    attempt.refusal(Some(&snapshot));
    assert_eq!(attempt.merge(Some(&snapshot)).unwrap().files, ["a", "added", "b"]);
}
