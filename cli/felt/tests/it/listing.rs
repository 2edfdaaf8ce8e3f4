use serde_json::json;

use crate::project::Project;

#[test]
fn ls_counts_what_it_leaves_out() {
    let project = Project::boatyard();
    let planks = "◐ hull/planks\n    Oak planks (wood:oak, job)\n";
    assert_eq!(
        project.ok(&["ls"]),
        format!("{planks}○ rig\n    Gaff rig\n\n(2 more; add -s all to list them)\n")
    );
    assert_eq!(
        project.ok(&["ls", "-t", "job"]),
        format!("{planks}\n(+1 closed; add -s closed to list them)\n")
    );
    assert_eq!(
        project.ok(&["ls", "hul", "-s", "all"]),
        "· hull\n    Hull (area) (+2 matching descendants; -v to expand)\n○ rig\n    Gaff rig\n"
    );
    assert_eq!(
        project.ok(&["ls", "anchor"]),
        "No fibers matching \"anchor\"\n"
    );
}

#[test]
fn filters_pick_and_order() {
    let project = Project::boatyard();
    let cases: [(&[&str], &str); _] = [
        (&["tern GAFF"], "rig"),
        (&["tern copper"], ""),
        (&["tern copper", "--body"], "rig"),
        (&["copper", "--body"], "hull/planks/rivets rig"),
        (&["planks", "--body"], "hull/planks hull/planks/rivets hull"),
        (&["-e", "oak PLANKS"], "hull/planks"),
        (&["-r", "^(oak|gaff) "], "hull/planks rig"),
        (&["-t", "wood:"], "hull/planks"),
        (&["--has-field", "closed-at,outcome"], "hull/planks/rivets"),
        (&["-n", "2"], "hull/planks/rivets rig"),
        (&[" "], "hull/planks rig"),
    ];
    for (flags, ids) in cases {
        assert_eq!(project.ids(&[&["ls"], flags].concat()), ids, "{flags:?}");
    }
    assert_eq!(
        project.json(&["ls", "--json-field", "maker,created-at", "-s", "open"]),
        json!([{"maker": "Tern Sails", "created-at": "2026-01-04T08:00:00Z"}])
    );
}

#[test]
fn a_long_listing_is_one_array_and_a_broken_file_hides_nothing_else() {
    let project = Project::new();
    (0..2100).for_each(|number| project.fiber(&format!("n{number}"), "name: N\nstatus: open", ""));
    project.fiber("torn", "name: 'N", "");
    let ran = project.run(&["ls", "-j"]);
    let listing: Vec<serde_json::Value> = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!((listing.len(), ran.code), (2100, Some(0)));
    assert_eq!(
        ran.stdout,
        serde_json::to_string_pretty(&listing).unwrap() + "\n"
    );
    assert!(
        ran.stderr
            .starts_with("warning: skipped ROOT/.felt/torn/torn.md: line "),
        "{}",
        ran.stderr
    );
}

#[test]
fn show_has_four_levels() {
    let project = Project::boatyard();
    let head =
        "ID:       hull/planks\nName:     Oak planks\nStatus:   active\nTags:     wood:oak, job\n";
    let show = |id, level| project.ok(&["show", id, "-d", level]);
    assert_eq!(show("planks", "name"), "Oak planks (wood:oak, job)\n");
    assert_eq!(
        show("planks", "compact"),
        format!("{head}Body:     7 lines\n")
    );
    assert_eq!(
        show("planks", "summary"),
        format!(
            "{head}Due:      2026-06-01\nCited by: hull#Steaming\nBody:     7 lines\n\n## Steaming\nAn hour an inch.\n[... 24 more chars]\n"
        )
    );
    assert_eq!(
        show("rig", "full"),
        "ID:       rig\nName:     Gaff rig\nStatus:   open\nRefs:     hull\nCreated:  2026-01-04T08:00:00+00:00\n\n\
         Frontmatter:\n  inputs:\n      - id: weight\n        from: hull\n  maker: Tern Sails\n\nNeeds the [[hull]] and copper wire.\n"
    );
    assert_eq!(
        project.ok(&["show", "hull", "--consumers"]),
        "rig#weight  Gaff rig\n"
    );
    assert_eq!(
        project.ok(&["show", "planks", "--field", "tags"]),
        "wood:oak\njob\n"
    );
    assert_eq!(project.json(&["show", "hull", "-b"])["body_start_line"], 7);
}

#[test]
fn tree_draws_branches_and_counts_what_it_cuts() {
    let project = Project::boatyard();
    project.fiber("hull/transom-and-stern-post", "name: Stern", "");
    assert_eq!(
        project.ok(&["tree", "-L", "1"]),
        "· hull  Hull\n    ├── ◐ hull/planks  Oak planks\n    │   └── … (1 more below)\n    └── · .../transom-and-stern-post  Stern\n○ rig  Gaff rig\n"
    );
    assert_eq!(
        project.json(&["tree", "hull"])[0]["children"][0]["children"][0]["id"],
        "hull/planks/rivets"
    );
}

#[test]
fn a_search_finds_an_accent_however_it_is_encoded() {
    let project = Project::new();
    project.fiber("a", "name: The caf\u{e9} opens", "");
    project.fiber("b", "name: The cafe\u{301} opens", "");
    project.fiber("c", "name: Lunch", "At the cafe\u{301}.");
    for query in ["caf\u{e9}", "cafe\u{301}"] {
        assert_eq!(project.ids(&["ls", query, "--body"]), "a b c");
    }
}

#[test]
fn a_pattern_means_what_it_does_in_re2() {
    let project = Project::new();
    project.fiber("x", "name: 'Use <b> in {tag} & [[c++]] 2025'", "");
    project.fiber("y", "name: Use b in tag", "");
    for pattern in [
        r"\<b\>",
        "{tag}",
        r"\Qc++\E]",
        "[[]c",
        "[&&]",
        "[]x] ",
        r"\d{4}",
        r"[[:digit:]]{2,}",
        r"\p{Nd}\x{30}",
    ] {
        assert_eq!(project.ids(&["ls", "-r", pattern]), "x", "{pattern}");
    }
}
