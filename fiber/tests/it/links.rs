use fiber::check::Level;
use fiber::links::{Graph, Web};
use proptest::prelude::*;

use crate::support::{Scratch, seeded};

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

const ID: &str = "(a|ab|é)(/(a|ab|b)){0,2}";
const TARGET: &str = "(\\.\\./)?(a|ab|b|é)(/(a|ab|b)){0,2}/?";

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn a_web_that_is_told_of_each_change_answers_as_a_fresh_graph(
        edits in prop::collection::vec((ID, prop::option::weighted(0.8, [TARGET, TARGET])), 1..12),
    ) {
        let scratch = Scratch::with(&["a/b"]);
        let mut web = Web::new(&scratch.store.index());
        for (id, targets) in edits {
            let body = targets.as_ref().map(|[first, second]| format!("[[{first}]] [[{second}]]"));
            let path = scratch.fiber(&id, &body.unwrap_or_default());
            if targets.is_none() {
                std::fs::remove_file(&path).unwrap();
            }
            web.update(&path);
            let index = scratch.store.index();
            let graph = Graph::new(&index);
            for entry in &index.entries {
                let id = entry.id();
                let sources = graph.citations(id).into_iter().map(|citation| citation.source);
                let citers = web.citers(id).into_iter().map(|fiber| fiber.id);
                prop_assert_eq!(Vec::from_iter(citers), Vec::from_iter(sources));
                let below = index.entries.iter().map(fiber::Entry::id).filter(|other| fiber::id::parent(other) == id);
                prop_assert_eq!(Vec::from_iter(web.children(id).map(|fiber| fiber.id)), Vec::from_iter(below));
            }
        }
    }
}
