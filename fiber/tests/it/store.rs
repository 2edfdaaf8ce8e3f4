use std::os::unix::fs::symlink;

use fiber::{Draft, Editor, Error, Mounts, Walk};

use crate::support::Scratch;

fn ids(walk: &Walk) -> Vec<&str> {
    walk.files.iter().map(|file| file.id.as_str()).collect()
}

#[test]
fn a_walk_is_depth_first_in_byte_order_and_enters_a_mount_once() {
    let (scratch, other) = (
        Scratch::with(&["a", "a/b", "z", "z/b", ".trash/old"]),
        Scratch::with(&["far"]),
    );
    scratch.write("README.md", "# Not a fiber\n");
    scratch.write("home.md", "---\n---\n");
    other.write("bare.md", "---\n---\n");
    for link in ["m", "n"] {
        symlink(other.store.root(), scratch.path(link)).unwrap();
    }
    symlink("..", scratch.path("a/up")).unwrap();

    assert_eq!(
        ids(&scratch.store.walk()),
        ["a", "a/b", "home", "m/bare", "m/far", "z/b", "z"]
    );
    let unmounted = scratch.store.walk_under(scratch.store.root(), Mounts::Skip);
    assert_eq!(ids(&unmounted), ["a", "a/b", "home", "z/b", "z"]);
    assert_eq!(unmounted.mounts[0].target, other.store.root());
    assert_eq!(
        ids(&scratch.store.walk_under(&scratch.path("z"), Mounts::Skip)),
        ["z/b", "z"]
    );
    assert_eq!(
        scratch.store.id_of(&scratch.path("q/r/r.md")).as_deref(),
        Some("q/r")
    );
    assert_eq!(scratch.store.id_of(&scratch.path("q/r/notes.md")), None);
}

#[test]
fn a_query_is_exact_a_tail_or_a_guess() {
    let scratch = Scratch::with(&[
        "notes",
        "hill",
        "hill/notes",
        "hill/well",
        "dale/well",
        "dale/mill",
    ]);
    let resolve = |query, cwd| {
        scratch
            .store
            .resolve(query, &scratch.path(cwd))
            .map(|found| (found.id, found.guess))
    };
    assert_eq!(resolve("notes", "").unwrap(), ("notes".into(), false));
    assert_eq!(
        resolve("notes", "hill/well").unwrap(),
        ("hill/notes".into(), false)
    );
    assert_eq!(resolve("mill", "").unwrap(), ("dale/mill".into(), false));
    assert_eq!(resolve("hi", "").unwrap(), ("hill".into(), true));
    assert_eq!(resolve("old/mill", "").unwrap(), ("dale/mill".into(), true));
    assert!(
        resolve("well", "")
            .unwrap_err()
            .to_string()
            .ends_with("dale/well, hill/well")
    );
    assert!(
        resolve("ntoes", "")
            .unwrap_err()
            .to_string()
            .contains("did you mean hill/notes, notes?")
    );
}

#[test]
fn a_commit_adds_a_uid_but_never_overwrites_another_program() {
    let scratch = Scratch::with(&[]);
    let path = scratch.fiber("a", "");
    assert_eq!(Editor::open(&path).unwrap().commit().unwrap().uid, None);

    let mut editor = Editor::open(&path).unwrap();
    editor.set_outcome("mine").unwrap();
    scratch.fiber("a", "theirs");
    assert!(matches!(editor.commit(), Err(Error::Changed { .. })));

    let fiber = Editor::update(&path, "a", |draft| draft.set_outcome("mine")).unwrap();
    assert_eq!((fiber.body.as_str(), fiber.updated_at), ("theirs", None));
    assert_eq!(
        scratch
            .store
            .resolve(fiber.uid.as_ref().unwrap(), &path)
            .unwrap()
            .read()
            .unwrap(),
        fiber
    );
}

#[test]
fn a_very_deep_store_is_walked_up_to_the_limit() {
    // Within the shortest path limit of the systems that this runs on.
    let deep = vec!["d"; if cfg!(target_os = "linux") { 600 } else { 400 }].join("/");
    let scratch = Scratch::with(&[&deep, &deep[..700 - 1]]);
    let walk = scratch.store.walk();
    assert_eq!(walk.files.len() + walk.errors.len(), 2);
    assert_eq!(walk.errors.len(), usize::from(deep.len() > 1024));
}

#[test]
fn nothing_has_an_id_by_way_of_a_circular_link() {
    let scratch = Scratch::with(&["a", "b"]);
    let store = &scratch.store;
    symlink(".", scratch.path("a/self")).unwrap();
    symlink("../..", scratch.path("a/project")).unwrap();
    assert!(store.remove("a/self/a").is_err());
    assert!(store.nest("b", "a/project", store.root()).is_err());
    assert!(store.add("a/project/c", &Draft::new("C").unwrap()).is_err());
    assert_eq!(store.ids(), ["a", "b"]);
}

#[test]
fn a_fiber_that_can_be_added_can_be_locked() {
    let (scratch, draft) = (Scratch::with(&[]), Draft::new("Long").unwrap());
    let error = scratch.store.add(&"a".repeat(248), &draft).unwrap_err();
    assert!(error.to_string().contains("limit of 247 bytes"), "{error}");
    let longest = scratch.store.add(&"a".repeat(247), &draft).unwrap();
    scratch.store.remove(&longest.id).unwrap();
}
