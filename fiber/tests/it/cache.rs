use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::support::Scratch;

/// A store with a cache that holds all of it.
fn cached() -> (Scratch, tempfile::TempDir) {
    let (scratch, dir) = (Scratch::with(&[]), tempfile::tempdir().unwrap());
    for number in 0..40 {
        let yaml = format!(
            "title: N #{number}\ntags: [a]\nstatus: odd\ndue: 2025-03-01T09:00:00.5+02:00\nx: [0.1, {{y: ~}}]"
        );
        scratch.write(
            &format!("f{number}/f{number}.md"),
            format!("---\n{yaml}\n---\n(f{number})=\n[[f1#z]]"),
        );
    }
    let last = scratch.fiber("last", "[[last-written]]");
    let deadline = Instant::now() + Duration::from_secs(60);
    // A file is only cached once it is older than a tick of the clock.
    while !contents(dir.path())
        .windows(12)
        .any(|bytes| bytes == b"last-written")
    {
        assert!(
            Instant::now() < deadline,
            "{} was never cached",
            last.display()
        );
        scratch
            .store
            .clone()
            .with_cache_dir(Some(dir.path()))
            .index();
    }
    (scratch, dir)
}

fn contents(dir: &Path) -> Vec<u8> {
    dir.read_dir()
        .unwrap()
        .flat_map(|entry| fs::read(entry.unwrap().path()).unwrap())
        .collect()
}

#[track_caller]
fn assert_same_as_uncached(scratch: &Scratch, dir: &Path) {
    assert_eq!(
        scratch
            .store
            .clone()
            .with_cache_dir(Some(dir))
            .index()
            .entries,
        scratch.store.index().entries
    );
}

#[test]
fn every_kind_of_change_is_seen_through_the_cache() {
    let (scratch, dir) = cached();
    assert_same_as_uncached(&scratch, dir.path());

    let path = scratch.path("f3/f3.md");
    let modified = path.metadata().unwrap().modified().unwrap();
    for letter in ["b", "c", "d"] {
        // The same inode, size and modification time, in quick succession.
        let text = fs::read_to_string(&path).unwrap();
        let at = text.find("tags: [").unwrap() + 7;
        fs::write(&path, [&text[..at], letter, &text[at + 1..]].concat()).unwrap();
        fs::File::open(&path)
            .unwrap()
            .set_modified(modified)
            .unwrap();
        assert_same_as_uncached(&scratch, dir.path());
    }
    fs::rename(scratch.path("f4"), scratch.path("f5/f4")).unwrap();
    fs::remove_file(scratch.path("f6/f6.md")).unwrap();
    scratch.write("f7/report.html", "");
    scratch.fiber("f8/new", "");
    assert_same_as_uncached(&scratch, dir.path());
}

#[test]
fn a_damaged_or_unwritable_cache_changes_nothing() {
    let (scratch, dir) = cached();
    let files = dir
        .path()
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let file = files
        .max_by_key(|file| file.metadata().unwrap().len())
        .unwrap();
    let whole = fs::read(&file).unwrap();
    let altered = whole
        .iter()
        .map(|byte| if *byte == b'N' { b'M' } else { *byte })
        .collect();
    for damaged in [altered, whole[..whole.len() / 2].to_vec(), Vec::new()] {
        fs::write(&file, damaged).unwrap();
        assert_same_as_uncached(&scratch, dir.path());
    }
    assert_same_as_uncached(&scratch, &file.join("not-a-directory"));
}
