use fiber::check::Level;

use crate::support::Scratch;

#[track_caller]
fn check(body: &str, expected: &[&str]) {
    let links: Vec<String> = fiber::links::in_body(body)
        .iter()
        .map(ToString::to_string)
        .collect();
    assert_eq!(links, expected);
}

#[test]
fn links_are_found_however_they_are_dressed() {
    check(
        "[[ a # b | c ]] ![[d]] [[[e]]] | [[f\\|g]] |",
        &["a#b", "d", "e", "f"],
    );
    check(
        "[[z]] [x](./../a/) [`y`](<b c> \"t\") [w](d#e 't') [[z]]",
        &["a", "b c", "d#e", "z"],
    );
    check(
        "[a](/root) [b](tel:1) [c](#top) [d](x.md) [[http://x/y]] [[]] ](e) [[f\n]]",
        &[],
    );
}

#[test]
fn code_holds_no_links() {
    check("``a ` [[x]]`` [[a]] `wrapped\n[[x]]` [[b]]", &["a", "b"]);
    check("a stray ` [[a]]\n\n[[b]] `", &["a", "b"]);
    check(
        "````md\n```\n[[x]]\n```\n````\n[[a]]\n> ~~~\n> [[x]]\n> ~~~\n[[b]]\n```\n[[x]]",
        &["a", "b"],
    );
}

#[test]
fn a_fragment_may_name_a_heading_a_block_or_an_entry() {
    let scratch = Scratch::with(&[]);
    let body = "## What's `next`? ##\nUnderlined\n---\n焼き ^mark\n```\n# Code\n```\n";
    scratch.write(
        "a/a.md",
        format!(
            "---\nname: A\nsteps: [{{id: 1}}]\nparts: {{lid: []}}\nflat: {{key: 1}}\n---\n{body}"
        ),
    );
    scratch.fiber("b", "[[a#whats-next]] [[a#what-s-next]] [[a#UNDERLINED]] [[a#^mark]] [[a#1]] [[a#lid]] [[a#Code]] [[a#key]] [[old/a]]");
    let issues = scratch.store.check();
    let found: Vec<_> = issues
        .iter()
        .map(|issue| (issue.level, issue.message.split('"').nth(1).unwrap()))
        .collect();
    assert_eq!(
        found,
        [
            (Level::Error, "a#Code"),
            (Level::Error, "a#key"),
            (Level::Warning, "old/a")
        ]
    );
}
