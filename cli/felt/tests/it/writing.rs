use serde_json::json;

use crate::project::Project;

#[test]
fn add_writes_the_keys_in_order() {
    let project = Project::new();
    let flags = [
        "-D",
        "2026-05-01",
        "-o",
        "- a: b",
        "-t",
        "x, y,x",
        "-s",
        "Closed",
        "-b",
        "Text",
    ];
    assert_eq!(
        project.ok(&[&["add", "[new] Dock/Þór's Łódź", "true"][..], &flags].concat()),
        "Dock/thor-s-lodz\n"
    );
    let fiber = project.json(&["show", "thor-s-lodz"]);
    let [uid, now, closed] =
        ["uid", "created_at", "closed_at"].map(|key| fiber[key].as_str().unwrap());
    assert_eq!(
        project.read(".felt/Dock/thor-s-lodz/thor-s-lodz.md"),
        format!(
            "---\nid: {uid}\nname: \"true\"\nstatus: closed\ntags:\n    - new\n    - x\n    - y\ncreated-at: {now}\nupdated-at: {now}\n\
             closed-at: {closed}\noutcome: '- a: b'\ndue: 2026-05-01T00:00:00Z\n---\n\nText\n"
        )
    );
}

#[test]
fn add_places_a_path_by_its_first_segment() {
    let project = Project::boatyard();
    project.fiber("rig/roles", "name: R", "");
    let add = |slug| project.ok(&["add", slug, "N"]);
    assert_eq!(add("planks/glue"), "hull/planks/glue\n");
    assert_eq!(add("roles/rigger"), "roles/rigger\n");
    assert_eq!(
        project.ok(&["add", "rivets/one", "N", "--top-level"]),
        "rivets/one\n"
    );
    assert_eq!(add("rivets/two"), "rivets/two\n");
    add("rig/planks");
    project.refuses(&["add", "planks/x", "N"], "hull/planks/x, rig/planks/x");
}

#[test]
fn add_refuses_what_would_be_lost_or_misplaced() {
    let project = Project::boatyard();
    project.write(".felt/rig/mast.md", "---\nname: Mast\nstatus: open\n---\n");
    let long = "x".repeat(300);
    for (slug, why) in [
        ("rig", "rig already exists"),
        ("rig/mast", "felt migrate"),
        ("焼き", "\"焼き\""),
        ("/tmp/x", "outside"),
        ("a/../b", "outside"),
        (".git/x", "dot"),
        (&long, "too long"),
    ] {
        project.refuses(&["add", slug, "N"], why);
    }
    assert_eq!(
        project.ids(&["ls", "-s", "all"]),
        "hull hull/planks hull/planks/rivets rig"
    );
}

#[test]
fn closed_at_follows_the_status() {
    let project = Project::boatyard();
    let closed_at = |status| {
        project.ok(&["edit", "rivets", "-s", status]);
        project.ok(&["show", "rivets", "--field", "closed-at"])
    };
    assert_eq!(closed_at("closed"), "2026-02-01\n");
    assert_eq!(closed_at("open"), "");
    assert!(closed_at("closed").contains('T'));
    assert_eq!(closed_at(""), "");
}

#[test]
fn set_keeps_what_was_typed() {
    let project = Project::boatyard();
    let typed = [
        "1.10",
        "'x'",
        "a: b: c",
        "a #1",
        "*b",
        "&c d",
        "@e",
        "[f",
        "|",
        "2026-01-02",
        "two\nlines",
    ];
    let read = [json!(1.1), json!("x")]
        .into_iter()
        .chain(typed[2..9].iter().map(|text| json!(text)));
    for (typed, read) in typed
        .iter()
        .zip(read.chain([json!("2026-01-02T00:00:00Z"), json!("two\nlines")]))
    {
        project.ok(&["edit", "rig", "--set", &format!("k={typed}")]);
        assert_eq!(project.json(&["show", "rig"])["k"], read);
    }
    project.ok(&[
        "edit",
        "rig",
        "--set",
        "k=null",
        "--unset",
        "inputs",
        "--set",
        "inputs=1.10",
    ]);
    assert!(
        project
            .read(".felt/rig/rig.md")
            .contains("\ninputs: 1.10\n---\n")
    );
    assert_eq!(project.json(&["show", "rig"]).get("k"), None);
}

#[test]
fn a_refused_edit_changes_nothing() {
    let project = Project::boatyard();
    let before = project.read(".felt/rig/rig.md");
    let cases = [
        (["-s", "done"], "done"),
        (["-D", "1/2/2026"], "1/2/2026"),
        (["--set", "inputs=1"], "inputs"),
        (["--set", "k={a: 1}"], "mapping"),
        (["--set", "k=a: b"], "quotes"),
        (["--unset", "Due"], "Due"),
    ];
    for (flags, why) in cases {
        project.refuses(
            &[&["edit", "rig", "--name", "New"][..], &flags].concat(),
            why,
        );
    }
    project.refuses(&["edit", "ri", "-b", "gone"], "rig");
    assert_eq!(project.read(".felt/rig/rig.md"), before);
}

#[test]
fn rm_and_moves_take_only_what_they_are_sure_of() {
    let project = Project::boatyard();
    project.write(".felt/yard.md", "---\nname: Yard\n---\n");
    project.refuses(&["rm", "hu"], "hull");
    project.refuses(&["nest", "yard", "hull"], "entry point");
    project.refuses(&["nest", "hull", "planks"], "descendant");
    assert_eq!(
        project.ok(&["nest", "hull", "roles"]),
        "Nested hull under roles as roles/hull\n"
    );
    assert_eq!(
        project.ok(&["unnest", "rivets"]),
        "Promoted roles/hull/planks/rivets to rivets\n"
    );
    assert_eq!(project.ok(&["rm", "hull"]), "Deleted roles/hull\n");
    project.ok(&["rm", "planks"]);
    assert!(!project.has(".felt/roles"));
}
