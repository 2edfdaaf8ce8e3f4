//! Ids as text. An id is a fiber's directory within its store, such as `bread/rye`; the root is `""`.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use unicode_normalization::UnicodeNormalization;

/// The last segment.
pub fn basename(id: &str) -> &str {
    id.rsplit_once('/').map_or(id, |(_, basename)| basename)
}

/// All but the last segment, which is `""` at the top level.
pub fn parent(id: &str) -> &str {
    id.rsplit_once('/').map_or("", |(parent, _)| parent)
}

/// `id`, each of its ancestors, and then the root.
pub fn chain(id: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(id), |id| (!id.is_empty()).then(|| parent(id)))
}

/// `rest` below `parent`. Either may be empty.
pub fn join(parent: &str, rest: &str) -> String {
    let separator = if parent.is_empty() || rest.is_empty() {
        ""
    } else {
        "/"
    };
    [parent, separator, rest].concat()
}

/// The rest of `id`, if it lies strictly below `ancestor`.
pub fn below<'a>(id: &'a str, ancestor: &str) -> Option<&'a str> {
    match ancestor {
        "" => Some(id).filter(|id| !id.is_empty()),
        _ => id.strip_prefix(ancestor)?.strip_prefix('/'),
    }
}

/// Whether `text` has the shape of a ULID, in either case.
pub fn is_ulid(text: &str) -> bool {
    text.starts_with(|first| ('0'..='7').contains(&first)) && ulid::Ulid::from_string(text).is_ok()
}

/// The composed form, in which ids are compared: macOS may store accents decomposed.
pub fn nfc(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        text.into()
    } else {
        text.nfc().collect::<String>().into()
    }
}

/// A typed id without its padding, repeated slashes and `.` segments. A leading `..` stays.
pub fn clean(query: &str) -> String {
    let query = nfc(query.trim());
    let mut segments = Vec::new();
    for segment in query.split('/') {
        match segment {
            "" | "." => {}
            ".." if segments.last().is_some_and(|last| *last != "..") => drop(segments.pop()),
            _ => segments.push(segment),
        }
    }
    segments.join("/")
}

/// Whether a walk would pass over `id`, as it does any name that starts with a dot.
pub(crate) fn is_hidden(id: &str) -> bool {
    id.split('/').any(|segment| segment.starts_with('.'))
}

/// Whether `name` can be the odd one of two names that differ only in case.
pub(crate) fn may_clash(name: &[u8]) -> bool {
    name.iter().fold(false, |found, byte| {
        found | byte.is_ascii_uppercase() | !byte.is_ascii()
    })
}

/// The groups of names that a file system which ignores case would take for one, each sorted.
pub(crate) fn case_clashes(
    names: impl Iterator<Item = String>,
) -> impl Iterator<Item = Vec<String>> {
    let mut groups: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for name in names {
        let name = nfc(&name).into_owned();
        groups.entry(name.to_lowercase()).or_default().insert(name);
    }
    groups
        .into_values()
        .filter(|group| group.len() > 1)
        .map(Vec::from_iter)
}

/// Turns a phrase into a directory name of `a-z`, `0-9` and `-`, which may come out empty.
///
/// ```
/// assert_eq!(fiber::id::slug("[bug] Crème brûlée, v2!"), "creme-brulee-v2");
/// ```
pub fn slug(text: &str) -> String {
    let mut bare = String::new();
    let mut rest = text;
    while let Some((before, group)) = rest.split_once('[')
        && let Some((_, after)) = group.split_once(']')
    {
        bare.push_str(before);
        rest = after;
    }
    bare.push_str(rest);

    let mut spaced = String::new();
    for letter in bare.to_lowercase().nfd() {
        match letter {
            'a'..='z' | '0'..='9' => spaced.push(letter),
            '\u{300}'..='\u{36f}' => {}
            _ => spaced.push_str(match letter {
                'ø' => "o",
                'ł' => "l",
                'ß' => "ss",
                'æ' => "ae",
                'œ' => "oe",
                'þ' => "th",
                'ð' | 'đ' => "d",
                'ħ' => "h",
                'ı' => "i",
                _ => " ",
            }),
        }
    }
    spaced.split_whitespace().collect::<Vec<_>>().join("-")
}
