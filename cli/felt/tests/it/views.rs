use std::os::unix::fs::symlink;

use crate::project::{FELT, Project};

/// A project whose store is the `hull` part of the boatyard.
fn view() -> Project {
    let mut project = Project::boatyard();
    project.cwd = project.root.join("shop");
    std::fs::create_dir(&project.cwd).unwrap();
    symlink("../.felt/hull", project.cwd.join(".felt")).unwrap();
    project
}

#[test]
fn a_view_lists_its_own_and_finds_the_rest() {
    let project = view();
    assert_eq!(
        project.ids(&["ls", "-s", "all"]),
        "hull planks planks/rivets"
    );
    assert_eq!(project.json(&["ls", "-e", "hull"])[0]["entry_point"], true);
    assert_eq!(
        project.ok(&["find", "copper", "--body", "-s", "all"]),
        "● planks/rivets\n    Copper rivets (job)\n\n── elsewhere in ROOT/.felt ──\n○ rig\n    Gaff rig\n"
    );
    assert_eq!(
        project.ok(&["show", "hull", "--citations"]),
        "rig  Gaff rig\n"
    );
    assert_eq!(project.ok(&["check"]), "Check OK\n");
}

#[test]
fn an_id_reaches_out_of_a_view_and_says_so() {
    let project = view();
    assert_eq!(
        project.ok(&["edit", "hull/planks", "-t", "x"]),
        "Updated planks\n"
    );
    assert_eq!(
        project.ok(&["edit", "rig", "-t", "x"]),
        "Updated rig (in ROOT/.felt)\n"
    );
    let uid = project.ok(&["show", "rig", "--field", "id"]).to_lowercase();
    assert_eq!(project.json(&["show", &uid])["id"], "rig");
    project.refuses(&["show", "old/rig"], "old/rig");
    assert_eq!(
        project.ok(&["nest", "rivets", "rig"]),
        "Nested hull/planks/rivets under rig as rig/rivets (in ROOT/.felt)\n"
    );
    project.refuses(&["rm", "rivets"], "rig/rivets");
}

#[test]
fn the_store_is_found_from_inside_its_own_link() {
    let mut project = view();
    project.cwd = project.cwd.join(".felt/planks");
    let mut command = project.command(FELT, &["edit", "rivets", "-t", "x"]);
    assert_eq!(
        project.finish(command.env("PWD", &project.cwd), "").stdout,
        "Updated planks/rivets\n"
    );
}

#[test]
fn a_linked_file_is_written_where_it_lives() {
    let project = Project::boatyard();
    project.write("docs/plan.md", "---\nname: Plan\n---\n");
    project.write(".felt/plan/report.html", "");
    symlink(
        "../../docs/plan.md",
        project.root.join(".felt/plan/plan.md"),
    )
    .unwrap();
    project.ok(&["edit", "plan", "-s", "open"]);
    assert!(
        project.read("docs/plan.md").contains("status: open")
            && project.root.join(".felt/plan/plan.md").is_symlink()
    );
    assert_eq!(
        project.json(&["ls", "-e", "plan"])[0]["report_path"],
        "ROOT/.felt/plan/report.html"
    );
    project.ok(&["rm", "plan"]);
    assert!(project.has("docs/plan.md") && !project.has(".felt/plan/plan.md"));
}

#[test]
fn a_uid_in_two_files_names_both() {
    let project = Project::new();
    for id in ["one", "two"] {
        project.fiber(id, "id: 01ARZ3NDEKTSV4RRFFQ69G5FAV\nname: Twin", "");
    }
    project.refuses(&["show", "01ARZ3NDEKTSV4RRFFQ69G5FAV"], "one, two");
}
