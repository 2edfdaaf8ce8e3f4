use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use fiber::{Store, id};
use proptest::prelude::*;
use proptest::sample::Index;

use crate::support::{Scratch, seeded};

/// For each link that surely reaches a fiber: its holder's name and its fragment, and that fiber's name.
fn reach(store: &Store) -> BTreeMap<(String, String), String> {
    let index = store.index();
    let graph = fiber::links::Graph::new(&index);
    let issues = store.check();
    let is_stale = |source: &str, fragment: &str| {
        issues.iter().any(|issue| {
            issue.fiber_id == source
                && issue.message.starts_with("stale")
                && issue.message.contains(&format!("#{fragment}\""))
        })
    };
    let cited = index.entries.iter().flat_map(|entry| {
        graph
            .citations(entry.id())
            .into_iter()
            .map(move |citation| (citation, entry))
    });
    let sure = cited.filter(|(citation, _)| !is_stale(&citation.source, &citation.fragment));
    sure.map(|(citation, entry)| {
        (
            (citation.source_name, citation.fragment),
            entry.fiber.name.clone(),
        )
    })
    .collect()
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn a_link_reaches_the_same_fiber_after_any_move(
        fibers in prop::collection::btree_map("(a|ab|b|c)(/(a|ab|b|c)){0,2}", prop::collection::vec("(a|ab|b|c)(/(a|ab|b|c)){0,2}", 6), 3..12),
        moves in prop::collection::vec(any::<(Index, Option<Index>)>(), 3),
        in_view: bool,
    ) {
        let scratch = Scratch::with(&[]);
        for (id, links) in &fibers {
            scratch.fiber(&format!("a/{}", id::basename(id)), "");
            scratch.fiber(&id::join(if in_view { "b" } else { "" }, id), &links.iter().enumerate().map(|(number, link)| format!("[[{link}#{number}]] ")).collect::<String>());
        }
        let project = tempfile::tempdir().unwrap();
        scratch.fiber("top", "");
        symlink(scratch.path(if in_view { "b" } else { "" }), project.path().join(".felt")).unwrap();
        let store = &Store::open(project.path()).unwrap().with_cache_dir(None);
        for (child, parent) in moves {
            let (files, before) = (store.walk().files, reach(store));
            let moved = match parent {
                Some(parent) => store.nest(&child.get(&files).id, &parent.get(&files).id, store.root()),
                None => store.unnest(&child.get(&files).id, store.root()),
            };
            let after = reach(store);
            prop_assert_eq!(store.walk().files.len(), files.len());
            prop_assert!(moved.is_ok() || store.walk().files == files);
            for (link, target) in &before {
                prop_assert_eq!(after.get(link), Some(target), "{:?} after {:?}", link, moved);
            }
        }
    }
}

fn body(scratch: &Scratch, id: &str) -> String {
    fiber::Fiber::read(&scratch.path(&format!("{id}/{}.md", id::basename(id))), id)
        .unwrap()
        .body
}

#[test]
fn a_rewritten_link_keeps_its_frame_of_reference() {
    let scratch = Scratch::with(&["hub", "app/a/old", "app/b", "site/old"]);
    scratch.fiber(
        "app/plan",
        "[[a/old]] [[app/a/old#x|y]] [z](../a/old \"t\") [[site/old]]",
    );
    scratch.fiber("site/notes", "[[app/a/old]]");
    let project = tempfile::tempdir().unwrap();
    symlink(scratch.path("app"), project.path().join(".felt")).unwrap();

    let moved = Store::open(project.path())
        .unwrap()
        .with_cache_dir(None)
        .nest("a/old", "b", project.path())
        .unwrap();
    assert_eq!((&*moved.to, moved.enclosing), ("b/old", None));
    let rewritten: Vec<_> = moved
        .rewritten
        .iter()
        .map(|fiber| (&*fiber.id, fiber.enclosing.is_some()))
        .collect();
    assert_eq!(rewritten, [("plan", false), ("site/notes", true)]);
    assert_eq!(
        body(&scratch, "app/plan"),
        "[[b/old]] [[app/b/old#x|y]] [z](b/old \"t\") [[site/old]]"
    );
    assert_eq!(body(&scratch, "site/notes"), "[[app/b/old]]");
    assert!(!scratch.path("app/a").exists());
}

#[test]
fn an_interrupted_move_is_finished_by_repeating_it() {
    let scratch = Scratch::with(&["x/a", "y/a"]);
    // In each, one link's new target is the other's old one, so a second rewrite would show.
    scratch.fiber("y/first", "[[x/a]] [[a]]");
    let obstacle = scratch
        .fiber("y/second", "[[x/a]] [[a]]")
        .with_added_extension("lock");
    std::fs::create_dir(&obstacle).unwrap();
    let unnest = || scratch.store.unnest("x/a", scratch.store.root());

    assert!(
        unnest()
            .unwrap_err()
            .to_string()
            .contains("run the same command again")
    );
    assert!(
        scratch
            .store
            .check()
            .iter()
            .any(|issue| issue.message.contains("interrupted"))
    );
    std::fs::remove_dir(&obstacle).unwrap();
    assert_eq!(unnest().unwrap().rewritten.len(), 2);
    assert_eq!(
        [body(&scratch, "y/first"), body(&scratch, "y/second")],
        ["[[a]] [[y/a]]"; 2]
    );
    assert_eq!(scratch.store.check(), []);
}

#[test]
fn a_move_is_not_finished_while_a_fiber_to_rewrite_cannot_be_reached() {
    let scratch = Scratch::with(&["p/a", "q"]);
    let obstacle = scratch.fiber("z", "[[p/a]]").with_added_extension("lock");
    std::fs::create_dir(&obstacle).unwrap();
    let nest = || scratch.store.nest("p/a", "q", scratch.store.root());
    nest().unwrap_err();
    std::fs::remove_dir(obstacle).unwrap();

    // Unlike a mode of 000, a loop stops root too.
    let (dir, aside) = (scratch.path("z"), scratch.path("../z"));
    std::fs::rename(&dir, &aside).unwrap();
    symlink("z", &dir).unwrap();
    assert!(nest().unwrap_err().to_string().contains("not finished"));

    std::fs::remove_file(&dir).unwrap();
    std::fs::rename(aside, dir).unwrap();
    nest().unwrap();
    assert_eq!(body(&scratch, "z"), "[[q/a]]");
}

#[test]
fn a_symlink_reaches_the_same_file_after_a_move() {
    let scratch = Scratch::with(&["a", "a/kid", "b", "far"]);
    let data = scratch.write("../data.csv", "");
    std::fs::create_dir(scratch.path("twin")).unwrap();
    // Each link, its target, and its target once `a` has become `b/a`.
    let links: [(&str, PathBuf, PathBuf); _] = [
        (
            "a/data",
            "../../data.csv".into(),
            "../../../data.csv".into(),
        ),
        ("a/mount", "../far".into(), "../../far".into()),
        ("a/near", "./kid/kid.md".into(), "./kid/kid.md".into()),
        ("a/fixed", data.clone(), data),
        ("a/own", scratch.path("a/a.md"), scratch.path("b/a/a.md")),
        ("a/dangling", "../nothing".into(), "../../nothing".into()),
        ("far/figure.txt", "../a/a.md".into(), "../b/a/a.md".into()),
        ("twin/twin.md", "../a/a.md".into(), "../b/a/a.md".into()),
        ("kids", "a/kid".into(), "b/a/kid".into()),
    ];
    for (link, target, _) in &links {
        symlink(target, scratch.path(link)).unwrap();
    }
    let count = scratch.store.ids().len();

    scratch.store.nest("a", "b", scratch.store.root()).unwrap();
    for (link, _, target) in links {
        let link = link.replacen("a/", "b/a/", 1);
        assert_eq!(scratch.path(&link).read_link().unwrap(), target, "{link}");
    }
    assert_eq!(scratch.store.ids().len(), count);
}

#[test]
fn a_move_is_refused_if_a_reference_could_not_spell_the_new_id() {
    for (parent, reference) in [
        ("v1.2", "inputs: [{from: old/a.table}]\n---\n"),
        ("C#", "---\n[[old/a]]"),
        ("drafts (old)", "---\n[it](old/a)"),
    ] {
        let scratch = Scratch::with(&["old/a", parent]);
        scratch.write("user/user.md", format!("---\n{reference}"));
        let before = scratch.store.walk().files;
        let error = scratch
            .store
            .nest("old/a", parent, scratch.store.root())
            .unwrap_err();
        assert!(
            error
                .to_string()
                .contains(&format!("user would have to refer to {parent}/a")),
            "{error}"
        );
        assert_eq!(scratch.store.walk().files, before);
    }
}

#[test]
fn a_directory_of_abandoned_locks_is_neither_an_obstacle_nor_a_parent() {
    let scratch = Scratch::with(&["a", "moved/p"]);
    for lock in [
        "p/p.md.lock",
        "moved/p/a/a.md.lock",
        "moved/p/a/kid/kid.md.lock",
    ] {
        scratch.write(lock, "");
    }
    scratch.store.nest("a", "p", scratch.store.root()).unwrap();
    assert_eq!(scratch.store.ids(), ["moved/p/a", "moved/p"]);
}

#[test]
fn a_linked_fiber_follows_its_file_through_a_migration() {
    let scratch = Scratch::with(&[]);
    scratch.write("one.md", "---\nname: First\n---\n");
    scratch.write("two.md", "---\nname: Second\n---\n");
    std::fs::create_dir(scratch.path("twin")).unwrap();
    symlink("../one.md", scratch.path("twin/twin.md")).unwrap();
    scratch.store.migrate(false).unwrap();
    assert_eq!(scratch.store.ids(), ["first", "second", "twin"]);
}
