//! Git as people have it: each way gives the clean result, or names its cause and loses nothing.

use super::*;

const FILES: &str =
    "mkdir d far; seq 50 >d/long; echo 1 >far/x; echo 1 >d/tool; git add .; git commit -qm files";
const WORK: &str = r#"mv d/long d/renamed; chmod +x d/tool; ln -s a link; printf '\0\1\377' >binary; rm b; mkdir b
    for name in 'a space' -dash é '"quote\' $'two\nlines' b/inner; do echo 2 >"./$name"; done; echo 2 >a"#;

fn hook(name: &str, body: &str) -> String {
    format!("printf '#!/bin/sh\\n%s\\n' '{body}' >.git/hooks/{name}; chmod +x .git/hooks/{name}")
}

/// Does the same work after `prepare`, while the user commits something else.
fn diverged(prepare: &str) -> (TestLanding, Vec<String>, Snapshot) {
    let mut attempt = TestLanding::new(&format!("{FILES}; {prepare}"));
    attempt.worker(WORK);
    attempt.user(
        "echo mine >mine; git add --sparse mine; git -c commit.gpgSign=false commit -qnm mine mine",
    );
    let (changed, snapshot) = attempt.verify();
    (attempt, changed, snapshot)
}

#[test]
fn settings_and_states_that_change_nothing_give_the_clean_result() {
    let outcome = |prepare: &str| {
        let (mut attempt, changed, snapshot) = diverged(prepare);
        let diff = attempt.diff();
        attempt.merge(Some(&snapshot)).unwrap_or_else(|error| panic!("{prepare}: {error}"));
        assert_eq!(attempt.unmerged(), None, "{prepare}");
        (changed, diff, attempt.user("git rev-parse HEAD^{tree}"))
    };
    let clean = outcome(":");
    let names = [
        "\"quote\\",
        "-dash",
        "a",
        "a space",
        "b",
        "b/inner",
        "binary",
        "d/long",
        "d/renamed",
        "d/tool",
        "link",
        "two\nlines",
        "é",
    ];
    assert_eq!(clean.0, names);
    for part in [
        "rename from d/long",
        "new mode 100755",
        "new file mode 120000",
        "Binary files /dev/null and b/binary",
    ] {
        assert!(clean.1.contains(part), "{part}");
    }
    let enter = |dir: &str| format!("ln -s {dir} ../start-here; cd ../start-here; {IDENTIFY}");
    for prepare in [
        "git config core.autocrlf true; git config core.safecrlf false".into(),
        "git config diff.noprefix true; git config diff.external false; git config color.ui always"
            .into(),
        "git config merge.ff only; git config branch.main.mergeOptions --squash; git config \
         status.showUntrackedFiles no"
            .into(),
        "git config core.splitIndex true; git config core.untrackedCache true; git config \
         index.version 4; git status"
            .into(),
        "git config core.ignoreStat true".into(),
        "echo dirty >>far/x; touch untracked staged; git add staged".into(),
        "git config merge.verifySignatures true".into(),
        "git checkout -q --detach".into(),
        "git sparse-checkout set --sparse-index d".into(),
        format!("git clone -q --depth 1 file://$PWD ../shallow; {}", enter("shallow")),
        format!("git worktree add -q ../linked; {}", enter("linked")),
        enter("project/d"),
    ] {
        assert_eq!(outcome(&prepare), clean, "{prepare}");
    }
}

#[test]
fn what_stands_in_the_way_is_named_and_the_merge_works_once_it_is_gone() {
    let rebase = "GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi HEAD";
    for (obstacle, cause, remedy) in [
        (
            "git config user.name ''; git config user.useConfigOnly true",
            "git has no identity",
            IDENTIFY,
        ),
        (
            "git config commit.gpgSign true; git config gpg.program false",
            "failed to sign",
            IDENTIFY,
        ),
        (
            &hook("pre-commit", "echo lint says no; exit 1"),
            "lint says no",
            "rm .git/hooks/pre-commit",
        ),
        (
            &hook("pre-merge-commit", "echo no merges; exit 1"),
            "no merges",
            "rm .git/hooks/pre-merge-commit",
        ),
        (
            &format!(
                "{}; mv .git/hooks ../hooks; git config core.hooksPath $PWD/../hooks",
                hook("commit-msg", "echo bad title; exit 1")
            ),
            "bad title",
            "rm ../hooks/commit-msg",
        ),
        (
            "git revert -n HEAD; git reset -q HEAD -- .; git checkout -q .",
            "a revert is under way",
            "git revert --quit",
        ),
        (rebase, "a rebase is under way", "git rebase --abort"),
        ("touch .git/index.lock", "index.lock", "rm .git/index.lock"),
    ] {
        let (mut attempt, changed, snapshot) = diverged(":");
        attempt.user(obstacle);
        let refusal = attempt.refusal(Some(&snapshot));
        assert!(refusal.message.contains(cause), "{obstacle}: {refusal}");
        attempt.user(remedy);
        assert_eq!(attempt.merge(Some(&snapshot)).unwrap().files, changed, "{obstacle}");
    }
}

#[test]
fn commits_are_signed_if_the_users_are() {
    let signer = r#"printf '#!/bin/sh\ncat >/dev/null; echo; echo "[GNUPG:] SIG_CREATED " >&2; printf -- "-----BEGIN PGP SIGNATURE-----\\nx\\n"' >../sign
        chmod +x ../sign; git config gpg.program $PWD/../sign; git config commit.gpgSign true"#;
    for later in [":", "git commit -q --allow-empty -m later"] {
        let (mut attempt, _, snapshot) = diverged(signer);
        attempt.worker(later);
        attempt.merge(Some(&snapshot)).unwrap();
        assert_eq!(
            attempt.user(
                "for commit in HEAD HEAD^2; do git cat-file -p $commit; done | grep -c gpgsig"
            ),
            "2"
        );
    }
}

#[test]
fn a_repository_that_was_moved_is_named_and_the_advice_works() {
    let (mut attempt, changed, snapshot) = diverged(":");
    sh(attempt.dir.path(), "mv project elsewhere");
    let refusal = attempt.merge(Some(&snapshot)).err().unwrap();
    assert!(refusal.message.starts_with("the repository is no longer at"), "{refusal}");
    assert!(
        worktree::unmerged(&attempt.worktree, attempt.dir.path(), None, attempt.programs).is_err()
    );
    sh(attempt.dir.path(), "ln -s elsewhere project");
    assert_eq!(attempt.merge(Some(&snapshot)).unwrap().files, changed);
}

#[test]
fn a_sparse_worktree_that_merges_the_target_keeps_what_it_does_not_have() {
    let mut attempt = TestLanding::new(&format!(
        "{FILES}; touch far/gone; git add .; git commit -qm more; git sparse-checkout set d"
    ));
    attempt.user(
        "git sparse-checkout disable; echo 2 >far/x; echo 2 >far/new; git rm -q far/gone; git add \
         .; git commit -qm far",
    );
    attempt.worker("git merge -q main; test ! -e far; echo 2 >d/tool");
    let (changed, snapshot) = attempt.verify();
    assert_eq!(changed, ["d/tool"]);
    assert_eq!(attempt.merge(Some(&snapshot)).unwrap().files, changed);
}

#[test]
fn a_name_that_is_not_utf_8_arrives_as_it_is() {
    let mut attempt = TestLanding::new("");
    // Some file systems refuse such a name.
    let before = attempt.worker(r"echo 2 >$'caf\351' || echo 2 >cafe; ls | od -c");
    let (_, snapshot) = attempt.verify();
    attempt.merge(Some(&snapshot)).unwrap();
    assert_eq!(attempt.user("ls | od -c"), before);
}

#[test]
fn in_the_users_checkout_large_files_are_not_copied_and_still_count_when_changed() {
    let attempt = TestLanding::new("");
    attempt.user(
        "head -c 3000000 /dev/urandom | tee data other gone >b; echo 1 >small; echo 2 >a; git add \
         a; git init -q empty",
    );
    let dir = attempt.dir.path().join("in-place");
    let baseline = Baseline::take(&attempt.worktree.origin, &dir, attempt.programs).unwrap();
    let changed = || {
        Vec::from_iter(
            baseline
                .changes(None)
                .unwrap()
                .files
                .iter()
                .map(|file| crate::store::files::file_name(&file.path).to_owned()),
        )
    };
    assert_eq!((baseline.dirty().len(), changed()), (7, vec![]));

    attempt.user("echo more >>other; echo 2 >small; rm gone; git checkout -q b");
    assert_eq!(changed(), ["b", "gone", "other", "small"]);
    let diff = String::from_utf8(baseline.diff(None, &DiffOptions::PATCH).unwrap()).unwrap();
    assert!(diff.contains("-1\n+2\n") && diff.contains("no copy to compare: \"other\""), "{diff}");
    assert!(sh(&dir, "du -sk . | cut -f1").parse::<u32>().unwrap() < 500);
}
