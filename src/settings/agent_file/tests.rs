//! Tests reading other CLIs' agent files as roles.

use super::*;
use crate::error::Result;
use crate::settings::role::Role;

fn role(front_matter: &str) -> Result<Role> {
    Role::parse("/roles/own.md".as_ref(), &format!("---\n{front_matter}\n---\nText."))
}

fn agent(keys: &str) -> Role {
    role(&format!("name: own\ndescription: d\n{keys}")).unwrap()
}

#[test]
fn an_agent_that_has_nothing_that_writes_is_read_only() {
    let read_only = [
        "tools: Read, Grep, Glob",
        "tools: Read Grep",
        "tools: []",
        "tools:\n- Read\n- WebFetch",
        "tools: Read, Write\ndisallowedTools: Write",
        "disallowedTools: [Write, Edit, Bash]",
        "permissionMode: plan",
        "tools:\n  write: false\n  edit: false\n  bash: false",
        "tools:\n  '*': false\n  read: true",
        "permission:\n  edit: deny\n  bash:\n    '*': deny",
        "permission: deny",
    ];
    for keys in read_only {
        assert_eq!(agent(keys).options.access, Some(Access::ReadOnly), "{keys}");
    }
    let writing = [
        "color: red",
        "tools:",
        "tools: *",
        "tools: All tools",
        "tools: ['*']",
        "tools: Read, Edit",
        "tools: Read, Bash(git diff:*, git log:*)",
        "disallowedTools: Write, Edit",
        "tools:\n  write: false\n  edit: false",
        "tools:\n  '*': false\n  bash: true",
        "permission:\n  edit: deny\n  bash:\n    '*': deny\n    'git log*': allow",
    ];
    for keys in writing {
        assert_eq!(agent(keys).options.access, None, "{keys}");
    }
    assert_eq!(agent("tools: Read\naccess: full").options.access, Some(Access::Full));
}

#[test]
fn what_is_not_enforced_is_named() {
    let cases: [(_, &[&str]); 6] = [
        ("tools: Read, Grep\ncolor: '#ff0000'\nmode: subagent\nisolation: worktree", &[]),
        (
            "tools: Read, WebFetch, mcp__db__query",
            &["having, though read-only, WebFetch, mcp__db__query"],
        ),
        ("tools: Read, Bash(git diff:*)", &["having only Read, Bash(git diff:*)"]),
        (
            "permission:\n  edit: deny\n  bash: ask",
            &["doing without edit, write", "the conditions on bash"],
        ),
        ("permissionMode: acceptEdits", &["the permission mode acceptEdits"]),
        (
            "temperature: 0.1\ncategory: quality\nhooks:\n  Stop: []",
            &["`temperature`", "`category`", "`hooks`"],
        ),
    ];
    for (keys, expected) in cases {
        assert_eq!(agent(keys).not_enforced, expected, "{keys}");
    }
    assert!(agent("isolation: worktree").options.worktree);
}

#[test]
fn a_model_goes_only_to_the_cli_that_knows_it_which_is_then_preferred() {
    for (model, knows_it) in
        [("sonnet", "claude"), ("anthropic/claude-x", "opencode"), ("gpt-9", "codex")]
    {
        let role = agent(&format!("model: {model}"));
        let knows_it: Harness = knows_it.parse().unwrap();
        assert_eq!(role.options.model, Some(PerHarness::Each([(knows_it, model.into())].into())));
        assert_eq!(role.front.harnesses[0], knows_it);
        assert_eq!(role.front.harnesses.len(), Harness::all().count());
    }
    assert_eq!(agent("model: inherit").options.model, None);
    assert_eq!(
        role("description: d\nmodel: mine").unwrap().options.model,
        Some(PerHarness::Same("mine".into()))
    );
}

#[test]
fn a_description_need_not_be_yaml() {
    let on_one_line = "Use it for this. Examples: <example>Context: a bug. user: 'Why?'</example>";
    let on_many = "Use it so:\n\n<example>\nContext: a bug\nuser: \"Why?\"\nassistant: \
                   \"Because.\"\n</example>";
    for (written, read) in
        [(on_one_line, on_one_line), (on_many, on_many), (">-\n  Folded\n  text", "Folded text")]
    {
        let role = role(&format!("name: own\ndescription: {written}\ntools: Read")).unwrap();
        assert_eq!(role.front.description, read);
        assert_eq!(role.options.access, Some(Access::ReadOnly));
        assert_eq!(role.not_enforced, [""; 0]);
    }
}

#[test]
fn a_misspelt_key_of_ours_is_an_error_at_its_line() {
    for key in ["acess", "max-time", "maxTime", "Model", "harness", "worktre", "tool"] {
        let error = role(&format!("name: own\ndescription: a: b\ntools:\n  - Read\n{key}: x"))
            .err()
            .unwrap();
        assert_eq!(error.message, format!("/roles/own.md:6: unknown field `{key}`"));
    }
    assert!(role("description: d\ncategory: x").is_err());
    assert!(role("name: own").err().unwrap().message.contains("no description"));
}
