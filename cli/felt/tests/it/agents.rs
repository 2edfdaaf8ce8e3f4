use serde_json::{Value, json};

use crate::project::{FELT, Project};

fn hook(project: &Project, name: &str, payload: &Value) -> String {
    let ran = project.finish(
        &mut project.command(FELT, &["hook", name]),
        &payload.to_string(),
    );
    assert_eq!((ran.code, ran.stderr.as_str()), (Some(0), ""));
    ran.stdout
}

#[test]
fn session_gives_work_in_flight_then_the_rest() {
    let project = Project::boatyard();
    let text = project.ok(&["session"]);
    let (_, sections) = text.split_once("## Active / Open\n\n").unwrap();
    let (sections, attention) = sections.split_once("\n\n## Attention\n\n").unwrap();
    assert_eq!(
        sections,
        "○ 2026-01-04 08:00 — rig\n    Gaff rig\n◐ 2026-01-02 08:00 — hull/planks\n    Oak planks (wood:oak, job)\n\n## Recently Touched\n\n\
         ● 2026-01-03 08:00 — hull/planks/rivets\n    Copper rivets (job)\n    → Bought two hundred\n· 2026-01-01 08:00 — hull\n    Hull (area)"
    );
    assert!(
        attention.contains("with descendants: 1.")
            && attention.ends_with("Oldest: hull/planks, rig\n"),
        "{attention}"
    );
    assert_eq!(
        project.json(&["hook", "session"])["hookSpecificOutput"]["additionalContext"],
        text
    );
    assert!(
        Project::without_store()
            .ok(&["session"])
            .contains("felt init")
    );
}

#[test]
fn tools_wait_for_the_skill() {
    let project = Project::new();
    let call = |session, tool, skill, transcripts| {
        let transcript = project.root.join(transcripts).join("p/t.jsonl");
        let payload = json!({"session_id": session, "tool_name": tool, "cwd": project.root, "transcript_path": transcript, "tool_input": {"skill": skill}});
        hook(&project, "pretool", &payload).contains("\"deny\"")
    };
    let claude = "home/.claude/projects";
    assert!(!call("../a", "Skill", "other", claude) && call("../a", "Bash", "", claude));
    assert!(!call("../a", "Skill", "felt@market", claude) && !call("../a", "Bash", "", claude));
    assert!(!call("b", "Bash", "", "home/.codex"));
    assert!(project.has("tmp/felt-reminded-.._a") && project.has("tmp/felt-reminded-b"));
}

#[test]
fn an_edit_by_an_agent_stamps_its_fiber_once() {
    let project = Project::boatyard();
    let stamp_after = |file| {
        hook(
            &project,
            "posttool",
            &json!({"tool_name": "MultiEdit", "cwd": project.root, "tool_input": {"file_path": file}}),
        );
        project.ok(&["show", "rig", "--field", "updated-at"])
    };
    assert_eq!(stamp_after(".felt/rig/plots/deep.svg"), "");
    project.write(".git/MERGE_HEAD", "");
    assert_eq!(stamp_after(".felt/rig/rig.md"), "");
    std::fs::remove_file(project.root.join(".git/MERGE_HEAD")).unwrap();
    let stamp = stamp_after(".felt/rig/notes.md");
    assert!(!stamp.is_empty() && stamp_after(".felt/rig/rig.md") == stamp);
}

#[test]
fn a_hook_is_silent_on_what_it_does_not_understand() {
    let project = Project::new();
    for name in ["pretool", "posttool", "from-a-newer-plugin"] {
        assert_eq!(
            hook(&project, name, &json!({"cwd": 7, "tool_name": "Edit"})),
            ""
        );
    }
}

#[test]
fn with_once_only_the_first_call_is_denied() {
    let project = Project::new();
    let transcript = project.root.join("home/.claude/projects/p/t.jsonl");
    let payload = json!({"session_id": "s", "tool_name": "Bash", "cwd": project.root, "transcript_path": transcript});
    let is_denied = |_| {
        let mut hook = project.command(FELT, &["hook", "pretool", "--once"]);
        project
            .finish(&mut hook, &payload.to_string())
            .stdout
            .contains("\"deny\"")
    };
    assert_eq!([1, 2].map(is_denied), [true, false]);
}
