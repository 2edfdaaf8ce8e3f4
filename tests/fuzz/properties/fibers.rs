//! A fiber's file: cutting it up, editing it, and finding its links.

use std::collections::HashSet;
use std::path::Path;

use fiber::links::in_body;
use fiber::{Draft, Fiber};
use serde_json::Value;

fn parse(bytes: &[u8]) -> fiber::Result<Draft> {
    Draft::parse(bytes, Path::new("x.md"), "x")
}

/// A file is refused by its line, or joins again into the same bytes. Both readers agree.
pub(super) fn frontmatter(input: &[u8]) {
    match (parse(input), Fiber::parse(input, Path::new("x.md"), "x")) {
        (Ok(draft), Ok(fiber)) => {
            assert_eq!(draft.to_bytes(), input);
            assert_eq!(draft.fiber().to_json(), fiber.to_json());
        }
        (Err(error), Err(_)) => assert!(error.to_string().starts_with("x.md: line "), "{error}"),
        (draft, fiber) => panic!("{:?}, but {:?}", draft.err(), fiber.err()),
    }
}

/// An edit is refused with no change, or is read back as made, with all else as it was.
///
/// The input's first line is `a.path=JSON or text`, or a path alone to remove. The rest is the file.
pub(super) fn splicing(input: &[u8]) {
    let mut parts = input.splitn(2, |byte| *byte == b'\n');
    let (Some(Ok(edit)), Some(file)) = (parts.next().map(str::from_utf8), parts.next()) else {
        return;
    };
    let Ok(before) = parse(file) else { return };
    let (path, value) = match edit.split_once('=') {
        Some((path, text)) => (
            path,
            Some(serde_json::from_str(text).unwrap_or_else(|_| Value::from(text))),
        ),
        None => (edit, None),
    };
    let path: Vec<_> = path.split('.').collect();
    let mut draft = parse(file).unwrap();
    let outcome = match &value {
        Some(value) => draft.set(&path, value.clone()),
        None => draft.remove(&path),
    };
    let written = draft.to_bytes();
    if outcome.is_err() {
        return assert_eq!(written, file);
    }
    let after = parse(&written).unwrap();
    assert_eq!(after.fiber().to_json(), draft.fiber().to_json());
    let others = |draft: &Draft| {
        let mut fiber = draft.fiber().clone();
        fiber.extras.shift_remove(path[0]);
        (fiber.to_json(), draft.indented_body())
    };
    assert_eq!(others(&after), others(&before));
    if let [key] = path[..] {
        assert_eq!(after.fiber().extras.get(key), value.as_ref());
    }
}

/// Each link is spelled in the body and listed once. Line ends change nothing, and code has none.
pub(super) fn links(input: &[u8]) {
    let (links, text) = (in_body(input), String::from_utf8_lossy(input));
    assert_eq!(links.iter().collect::<HashSet<_>>().len(), links.len());
    for link in &links {
        assert!(!link.target.is_empty() && !link.to_string().contains('\n'));
        assert!(text.contains(&link.target) && text.contains(&link.fragment));
    }
    if !text.contains('\r') {
        assert_eq!(in_body(text.replace('\n', "\r\n")), in_body(&*text));
    }
    let fence = "~".repeat(text.matches('~').count() + 3);
    assert_eq!(in_body(format!("{fence}\n{text}\n{fence}\n")), []);
}
