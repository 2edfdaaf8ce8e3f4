use std::path::Path;

use fiber::{Draft, Result, Status};
use serde_json::json;

fn draft(yaml: &str) -> Draft {
    Draft::parse(
        format!("---\n{yaml}---\n").as_bytes(),
        Path::new("x.md"),
        "x",
    )
    .unwrap()
}

/// Checks the edit with both kinds of line end.
#[track_caller]
fn check(before: &str, edit: impl Fn(&mut Draft) -> Result<()>, after: &str) {
    for newline in ["\n", "\r\n"] {
        let file = |yaml| format!("---\n{yaml}---\nBody\n").replace('\n', newline);
        let mut draft = Draft::parse(file(before).as_bytes(), Path::new("x.md"), "x").unwrap();
        edit(&mut draft).unwrap();
        assert_eq!(String::from_utf8(draft.to_bytes()).unwrap(), file(after));
    }
}

#[test]
fn a_scalar_keeps_its_key_spacing_anchor_and_comment() {
    let open = |draft: &mut Draft| draft.set_status(Some(Status::Open));
    check(
        "Status:   'active'  # why\n",
        open,
        "Status:   open  # why\n",
    );
    check("status: # why\nz: 1\n", open, "status: open # why\nz: 1\n");
    check("status:\n  active\nz: 1\n", open, "status: open\nz: 1\n");
    check("status: &s !!str active\n", open, "status: &s open\n");
    check("status: ~\n", open, "status: open\n");
    check(
        "  name: é\n  z: 1\n",
        open,
        "  name: é\n  status: open\n  z: 1\n",
    );
    check(
        "{\"name\": \"a\", z: 1}\n",
        open,
        "{\"name\": \"a\", status: open, z: 1}\n",
    );
    check(
        "# only a comment\n",
        open,
        "status: open\n# only a comment\n",
    );
}

#[test]
fn text_moves_between_one_line_and_a_block() {
    check(
        "outcome: old # c\nz: 1\n",
        |d| d.set_outcome("a\n\nb"),
        "outcome: |- # c\n    a\n\n    b\nz: 1\n",
    );
    check(
        "outcome: >- # c\n  a\n  b\n\n# next\nz: 1\n",
        |d| d.set_outcome("x: y"),
        "outcome: 'x: y' # c\n\n# next\nz: 1\n",
    );
    check(
        "outcome: a\n      # c\n",
        |d| d.set_outcome("a\nb"),
        "outcome: \"a\\nb\"\n      # c\n",
    );
    check(
        "outcome: Verdict: yes\nz: 1\n",
        |d| d.set_outcome("fine"),
        "outcome: fine\nz: 1\n",
    );
    check(
        "a: |+\n  x\n\n",
        |d| d.set(&["b"], 1),
        "a: |+\n  x\n\nb: 1\n",
    );
    check("a: |\nb: 1\n", |d| d.remove(&["a"]), "b: 1\n");
}

#[test]
fn tags_change_in_their_own_style() {
    let edit = |draft: &mut Draft| draft.set_tags(&["2025", "c"]);
    check("tags: [a, 2025] # c\n", edit, "tags: [2025, c] # c\n");
    check(
        "tags:\n- 2025 # c\n- b\nz: 1\n",
        edit,
        "tags:\n- 2025 # c\n- c\nz: 1\n",
    );
    check(
        "tags: [\n  a, # x\n  2025\n]\n",
        edit,
        "tags: [\n  2025,\n  c\n]\n",
    );
    check(
        "tags:\n- #idea\n- 2025\n",
        edit,
        "tags:\n- #idea\n- 2025\n- c\n",
    );
    check("tags: a, 2025\n", edit, "tags: 2025, c\n");
    check("tags: []\n", edit, "tags: [\"2025\", c]\n");
    check(
        "name: a\n",
        edit,
        "name: a\ntags:\n    - \"2025\"\n    - c\n",
    );
}

#[test]
fn nested_values_follow_the_layout_around_them() {
    let edit = |draft: &mut Draft| draft.set(&["job", "run", "at"], "2025-03-01T09:00:00Z");
    let at = "at: \"2025-03-01T09:00:00Z\"";
    check(
        "job:\n  kind: a # c\nz: 1\n",
        edit,
        &format!("job:\n  kind: a # c\n  run:\n    {at}\nz: 1\n"),
    );
    check(
        "job: {kind: a}\n",
        edit,
        &format!("job: {{kind: a, run: {{{at}}}}}\n"),
    );
    check("job:\n", edit, &format!("job:\n    run:\n        {at}\n"));
    check(
        "job:\n  run: {}\n",
        edit,
        &format!("job:\n  run:\n    {at}\n"),
    );
    check(
        "job:\n  run:\n    at: 1\n  z: 2\n",
        |d| d.remove(&["job", "run", "at"]),
        "job:\n  run: {}\n  z: 2\n",
    );
    check(
        "l:\n  - id: a\n    from: b # c\n",
        |d| d.set(&["l", "0", "from"], "x/b"),
        "l:\n  - id: a\n    from: x/b # c\n",
    );
    check(
        "job:\n  b: 1 # c\n  a: 2\n",
        |d| d.set(&["job"], json!({"b": 1, "z": [{"k": 1, "j": 2}]})),
        "job:\n  b: 1 # c\n  z:\n    - k: 1\n      j: 2\n",
    );
}

#[test]
fn an_edit_that_would_reach_another_key_is_refused_whole() {
    let mut draft = draft("name: &n Kiln\ncaption: *n\n");
    let before = draft.to_bytes();
    assert!(
        draft
            .set_name("Oven")
            .unwrap_err()
            .to_string()
            .contains("another key")
    );
    assert!(draft.set(&["caption", "x"], 1).is_err());
    assert!(draft.set(&["Status"], "open").is_err());
    assert_eq!(draft.to_bytes(), before);
}

#[test]
fn a_list_can_lose_thousands_of_items_at_once() {
    check(
        &format!("tags: # c\n{}  - b\nz: 1\n", "  - a\n".repeat(5000)),
        |draft| draft.set_tags(&["b"]),
        "tags: # c\n  - b\nz: 1\n",
    );
}
