//! What `setup` and `uninstall` do to files, with no harness involved.

use std::os::unix::fs::symlink;

use e2e::Sandbox;

use super::{COPY, copy_source, felt, without_harnesses};

#[test]
fn the_built_in_plugin_is_all_of_its_directory() {
    let sandbox = Sandbox::new();
    copy_source(&sandbox);
    let built_in = felt(&sandbox, "setup validate").ok();
    assert_eq!(
        felt(&sandbox, "setup validate --source mine").ok(),
        built_in
    );
    sandbox.write("project/mine/skills/felt/more.md", "More");
    assert_ne!(
        felt(&sandbox, "setup validate --source mine").ok(),
        built_in
    );
}

#[test]
fn a_faulty_plugin_is_named_file_by_file_and_not_installed() {
    let mut sandbox = without_harnesses();
    felt(&sandbox, "setup validate --source .").fails_with("has no .claude-plugin/plugin.json");
    copy_source(&sandbox);
    sandbox.write(
        "project/mine/hooks/hooks.json",
        r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "sh ${CLAUDE_PLUGIN_ROOT}/hooks/remind.sh"}]}]}}"#,
    );
    sandbox.write("project/mine/package.json", "{\n,");
    sandbox.write("project/mine/skills/bare/SKILL.md", "No frontmatter");
    sandbox.write(
        "project/mine/skills/odd/SKILL.md",
        "---\nname: other\ndescription: x\n---\n",
    );
    sandbox.write(
        "project/mine/skills/marked/SKILL.md",
        "\u{feff}---\nname: marked\ndescription: x\n---\n",
    );
    sandbox.write(
        "project/mine/skills/windows/SKILL.md",
        "---\r\nname: windows\r\ndescription: x\r\n---\r\n",
    );
    sandbox.set_env("FELT_PLUGIN_DIR", "mine");
    let stderr = felt(&sandbox, "setup skills").exits(1).stderr;
    for words in [
        "remind.sh, which is missing",
        "line 2",
        "bare/SKILL.md",
        "must be \"odd\"",
        "byte order mark",
    ] {
        assert!(stderr.contains(words), "{words}: {stderr}");
    }
    assert!(!stderr.contains("windows"), "{stderr}");
    assert!(!sandbox.root().join(COPY).exists());
}

#[test]
fn a_missing_harness_is_an_error_for_setup_but_not_for_uninstall() {
    let sandbox = without_harnesses();
    for name in ["claude", "codex", "pi"] {
        felt(&sandbox, &format!("setup {name}"))
            .fails_with(&format!("`{name}` is not on your PATH"));
    }
    assert!(!sandbox.root().join(COPY).exists());
    assert!(
        felt(&sandbox, "uninstall")
            .ok()
            .contains("To remove felt itself: rm ")
    );
    assert_eq!(
        felt(&sandbox, "setup receipt -j").json()["installs"][0]["status"],
        "absent"
    );
}

#[test]
fn a_broken_harness_keeps_the_copy_that_it_may_list() {
    let sandbox = Sandbox::new();
    felt(&sandbox, "setup skills").ok();
    let stderr = felt(&sandbox, "uninstall").exits(0).stderr;
    assert!(stderr.contains("this sandbox has no harnesses"), "{stderr}");
    assert!(sandbox.root().join(COPY).exists());
}

#[test]
fn linking_and_unlinking_skills_loses_nothing_of_the_users() {
    let sandbox = without_harnesses();
    let skills = sandbox.root().join("home/.claude/skills");
    sandbox.write(skills.join("felt/SKILL.md"), "mine");
    sandbox.write(skills.join("other/SKILL.md"), "other");
    symlink("other", skills.join("shuttle")).unwrap();
    assert!(
        felt(&sandbox, "setup skills")
            .exits(0)
            .stderr
            .contains("skills.replaced/felt-1")
    );
    assert_eq!(felt(&sandbox, "setup skills").exits(0).stderr, "");
    felt(&sandbox, "setup skills --target elsewhere").ok();
    felt(&sandbox, &format!("setup skills --target ../{COPY}/skills"))
        .fails_with("inside the plugin");
    assert!(
        sandbox
            .read("project/elsewhere/shuttle/SKILL.md")
            .contains("name: shuttle")
    );
    felt(&sandbox, "setup receipt").ok();

    sandbox.write(skills.join("felt/SKILL.md"), "edited through the link");
    assert!(
        felt(&sandbox, "setup receipt")
            .exits(1)
            .stdout
            .contains("stale")
    );
    felt(&sandbox, "setup refresh").ok();
    felt(&sandbox, "setup receipt").ok();
    assert!(
        sandbox
            .read(skills.join("felt/SKILL.md"))
            .contains("name: felt")
    );

    sandbox.write(format!("{COPY}/.git/HEAD"), "mine");
    felt(&sandbox, "setup skills --uninstall").ok();
    assert_eq!(skills.read_dir().unwrap().count(), 1);
    felt(&sandbox, "uninstall").ok();
    assert_eq!(
        sandbox
            .project()
            .join("elsewhere")
            .read_dir()
            .unwrap()
            .count(),
        0
    );
    assert!(!sandbox.root().join(COPY).exists());
    assert_eq!(
        sandbox.read("home/.claude/skills.replaced/felt-1/SKILL.md"),
        "mine"
    );
    assert_eq!(sandbox.read(skills.join("other/SKILL.md")), "other");
    assert_eq!(
        sandbox.read("home/.local/share/felt/edited/plugin-1/skills/felt/SKILL.md"),
        "edited through the link"
    );
    assert_eq!(
        sandbox.read("home/.local/share/felt/edited/plugin-2/.git/HEAD"),
        "mine"
    );
}
