use crate::project::Project;

#[test]
fn check_reports_in_groups() {
    let project = Project::boatyard();
    assert_eq!(project.ok(&["check"]), "Check OK\n");
    project.fiber(
        "a",
        "title: A\ndue: 1/2/26\ndepends_on: [rig, keel]\ninputs: [{from: rig.sail}]",
        "[[gone]]",
    );
    project.fiber("z", "name: [", "");
    project.write(".felt/rig/mast.md", "---\nname: Mast\ntags: [x]\n---\n");
    let ran = project.run(&["check"]);
    let places: Vec<&str> = ran
        .stdout
        .lines()
        .map(|line| line.split(": ").nth(1).unwrap())
        .collect();
    let expected = [
        "z ROOT/.felt/z/z.md",
        "a body",
        "a frontmatter.depends_on",
        "a frontmatter.due",
        "a inputs[0].from",
        "rig/mast",
        "a frontmatter",
    ];
    assert_eq!((ran.code, &places[..]), (Some(1), &expected[..]));
    project.refuses(&["show", "rig/mast"], "felt migrate");
}

#[test]
fn check_sees_a_clash_of_case_that_only_git_has() {
    let project = Project::boatyard();
    project.git("init");
    project.git("add .felt");
    let blob = project.git("hash-object -w .felt/rig/rig.md");
    project.git(&format!(
        "update-index --add --cacheinfo 100644,{},.felt/hull/Planks/x.txt",
        blob.trim()
    ));
    assert!(
        project
            .run(&["check"])
            .stdout
            .starts_with("ERROR: hull: Planks and planks differ only in case")
    );
}

#[test]
fn migrate_converts_every_legacy_form() {
    let project = Project::boatyard();
    project.write(
        ".felt/k1.md",
        "---\ntitle: Rig # old\ndepends-on: [k2]\n---\n\n(k1)=\n\nText\n",
    );
    project.write(
        ".felt/k2.md",
        "---\nname: Keel\ninputs: [{from: k1.out}]\n---\n[[k1]]\n",
    );
    project.write(".felt/rig/mast.md", "---\nname: Mast\nstatus: open\n---\n");

    let planned = project.ok(&["migrate", "--dry-run"]);
    assert!(planned.contains("Would migrate k1 -> rig-2\n") && project.has(".felt/k1.md"));
    assert_eq!(
        project.ok(&["migrate"]),
        "Migrated k1 -> rig-2\nMigrated k2 -> keel\nFolded .felt/rig/mast.md -> .felt/rig/mast/mast.md\nRenamed title -> name in rig-2\n\
         Removed legacy depends-on from rig-2\nStripped legacy MyST anchor from rig-2\n\
         Done: 2 flat fibers, 1 stray files, 1 titles, 1 depends-on keys, 1 anchors\n"
    );
    assert!(
        project
            .read(".felt/rig-2/rig-2.md")
            .ends_with("\nname: Rig # old\n---\n\nText\n")
    );
    assert!(
        project
            .read(".felt/keel/keel.md")
            .ends_with("inputs: [{from: rig-2.out}]\n---\n[[rig-2]]\n")
    );
    assert_eq!(project.ok(&["migrate"]), "No migrations needed\n");
}

#[test]
fn migrate_leaves_a_stray_whose_place_is_taken() {
    let project = Project::boatyard();
    project.write(
        ".felt/hull/planks.md",
        "---\nname: Other\nstatus: open\n---\n",
    );
    project.refuses(&["migrate"], "hull/planks already exists");
    assert!(
        project.has(".felt/hull/planks.md")
            && project.read(".felt/hull/planks/planks.md").contains("Oak")
    );
}

#[test]
fn backfill_adds_one_line() {
    let project = Project::boatyard();
    let before = project.read(".felt/rig/rig.md");
    assert!(
        project
            .ok(&["backfill-ids", "--dir", ".felt"])
            .ends_with("to rig\nAssigned 4 intrinsic ids\n")
    );
    let uid = project.ok(&["show", "rig", "--field", "id"]);
    assert_eq!(
        project.read(".felt/rig/rig.md"),
        before.replacen("---\n", &format!("---\nid: {uid}"), 1)
    );
    assert_eq!(project.ok(&["backfill-ids"]), "No intrinsic ids needed\n");
}

#[test]
fn an_interrupted_migration_takes_no_other_fiber_for_the_one_that_it_moves() {
    let project = Project::new();
    project.write(".felt/a.md", "---\nname: Alpha\n---\n[[b]]\n");
    project.write(".felt/b.md", "---\nname: Beta\n---\n");
    project.write(".felt/b.md.lock/obstacle", "");
    project.refuses(&["migrate"], "not finished");
    std::fs::remove_dir_all(project.cwd.join(".felt/b.md.lock")).unwrap();

    project.fiber("beta", "name: Another", "");
    project.refuses(&["migrate"], "in the way");
    assert!(project.read(".felt/alpha/alpha.md").contains("[[b]]"));

    std::fs::remove_dir_all(project.cwd.join(".felt/beta")).unwrap();
    project.ok(&["migrate"]);
    assert!(project.read(".felt/beta/beta.md").contains("name: Beta"));
    assert!(project.read(".felt/alpha/alpha.md").contains("[[beta]]"));
}
