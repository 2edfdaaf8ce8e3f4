use std::path::Path;

use fiber::{Draft, Fiber};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::Value;

use crate::support::seeded;

/// What may follow `key:`, to the end of the entry.
const VALUES: &[&str] = &[
    " word\n",
    "   spaced out   # why\n",
    " 'it''s'\n",
    " \"two\n  lines\" # c\n",
    " plain text\n  that wraps\n",
    " é焼🔥\n",
    "\n",
    " # nothing\n",
    " ~\n",
    " 007\n",
    " 1.10\n",
    " 2025-03-01\n",
    " !!str 12\n",
    " !custom thing\n",
    " &unused anchored\n",
    "\n  on the next line\n",
    " |\n  one\n\n  # two\n",
    " |+ # c\n  kept\n\n",
    " |2\n     indented\n  less\n",
    " >-\n    folded\n    text\n",
    " []\n",
    " {}\n",
    " [a, 'b, c' ,d,]\n",
    " [\n  a, # first\n  b\n]\n",
    " {a: 1, b: {c: [x]}, d}  # c\n",
    " {\n    a: 1,\n    b: ,\n  }\n",
    "\n- a\n-   b # c\n-\n",
    " # c\n    - a: 1\n      b: 2\n    # between\n    - [x]\n",
    "\n  a: 1\n\n  # about b\n  b:\n     c: |\n       text\n",
    " &block\n  a:\n  - x\n  'b': \"y\"\n",
    "\n  ? a\n  : 1\n  b: 2\n",
];
const GAPS: &[&str] = &["", "", "# a comment\n", "#\n\n# key: value\n"];

fn text() -> impl Strategy<Value = String> {
    let pieces = &[
        "a",
        "b c",
        " ",
        "\n",
        "\t",
        "\r",
        ": ",
        ":",
        " #",
        "#",
        "- ",
        "? ",
        "'",
        "\"",
        "\\",
        ",",
        "[",
        "]",
        "{",
        "}",
        "&",
        "*",
        "!",
        "|",
        ">",
        "%",
        "@",
        "`",
        "---",
        "...",
        "~",
        "null",
        "True",
        "no",
        "0",
        "1",
        ".",
        "e3",
        "0x",
        "_",
        "2025-03-01",
        "é",
        "\u{1b}",
        "\u{85}",
        "\u{a0}",
        "\u{2028}",
        "\u{feff}",
        "<<",
    ][..];
    prop::collection::vec(select(pieces), 0..5).prop_map(|pieces| pieces.concat())
}

fn value() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        4 => text().prop_map(Value::from),
        1 => any::<i64>().prop_map(Value::from),
        1 => any::<f64>().prop_map(Value::from),
        1 => any::<Option<bool>>().prop_map(Value::from),
    ];
    scalar.prop_recursive(3, 8, 3, |inner| {
        let key = prop_oneof![3 => "[a-d]", 1 => text().prop_filter("a merge", |key| key != "<<")];
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((key, inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

/// A file as the text before, of, and after each of its entries `k0`, `k1` and so on.
#[derive(Clone, Debug)]
struct File {
    entries: Vec<(&'static str, &'static str)>,
    newline: &'static str,
    mark: &'static str,
}

fn file() -> impl Strategy<Value = File> {
    let entries = prop::collection::vec((select(GAPS), select(VALUES)), 1..5);
    (
        entries,
        select(&["\n", "\r\n"][..]),
        select(&["", "\u{feff}"][..]),
    )
        .prop_map(|(entries, newline, mark)| File {
            entries,
            newline,
            mark,
        })
}

impl File {
    /// All that comes before entry `at`, the entry, and all that follows it.
    fn around(&self, at: usize) -> [String; 3] {
        let mut parts = [format!("{}---\n", self.mark), String::new(), String::new()];
        for (index, (gap, value)) in self.entries.iter().enumerate() {
            parts[if index <= at { 0 } else { 2 }].push_str(gap);
            parts[(index.cmp(&at) as i8 + 1) as usize].push_str(&format!("k{index}:{value}"));
        }
        parts[2].push_str("last: 1\n---\n\n  Body \n");
        parts.map(|part| part.replace('\n', self.newline))
    }
}

fn read(bytes: &[u8]) -> Fiber {
    Fiber::parse(bytes, Path::new("x.md"), "x").unwrap()
}

/// Every path to a value inside `value`, and to a key that a mapping could gain.
fn paths(value: &Value, path: Vec<String>) -> Vec<Vec<String>> {
    let below = |step: String, value| paths(value, [&path[..], &[step]].concat());
    let inner: Vec<_> = match value {
        Value::Object(map) => map
            .iter()
            .flat_map(|(key, value)| below(key.clone(), value))
            .chain(below("new".into(), &Value::Bool(true)))
            .collect(),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .flat_map(|(index, value)| below(index.to_string(), value))
            .collect(),
        _ => Vec::new(),
    };
    [vec![path], inner].concat()
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn an_edit_leaves_all_other_bytes_and_values_alone(file in file(), entry: Index, spot: Index, new in prop::option::weighted(0.7, value())) {
        let at = entry.index(file.entries.len());
        let [before, own, after] = file.around(at);
        let bytes = [&*before, &own, &after].concat().into_bytes();
        let mut expected = Value::from(read(&bytes).extras);
        let paths = paths(&expected[format!("k{at}")], vec![format!("k{at}")]);
        let path: Vec<&str> = spot.get(&paths).iter().map(String::as_str).collect();
        let (last, parents) = path.split_last().unwrap();

        let mut draft = Draft::parse(&bytes, Path::new("x.md"), "x").unwrap();
        let parent = expected.pointer_mut(&parents.iter().map(|step| format!("/{step}")).collect::<String>()).unwrap();
        match (&new, parent) {
            (Some(new), Value::Array(items)) => items[last.parse::<usize>().unwrap()] = new.clone(),
            (Some(new), parent) => parent[last] = new.clone(),
            (None, Value::Array(items)) => drop(items.remove(last.parse().unwrap())),
            (None, parent) => drop(parent.as_object_mut().unwrap().remove(*last)),
        }
        let result = new.map_or_else(|| Ok(None), |new| draft.set(&path, new).map(Some)).and_then(|set| set.map_or_else(|| draft.remove(&path), Ok));
        prop_assert!(result.is_ok(), "{result:?} for {path:?} in {own:?}");

        let edited = String::from_utf8(draft.to_bytes()).unwrap();
        prop_assert!(edited.starts_with(&before) && edited.ends_with(&after), "{edited}");
        prop_assert_eq!(edited.matches('\n').count(), edited.matches(file.newline).count());
        prop_assert_eq!(Value::from(read(edited.as_bytes()).extras), expected);
    }

    #[test]
    fn a_new_native_key_only_adds_lines(file in file(), outcome in text().prop_filter("blank", |text| !text.trim().is_empty())) {
        let original = file.around(0).concat();
        let mut draft = Draft::parse(original.as_bytes(), Path::new("x.md"), "x").unwrap();
        draft.set_outcome(&outcome).unwrap();
        prop_assert_eq!(read(&draft.to_bytes()).outcome, Some(outcome));
        draft.set_outcome("").unwrap();
        prop_assert_eq!(String::from_utf8(draft.to_bytes()).unwrap(), original);
    }

    #[test]
    fn a_damaged_file_is_refused_or_edited_soundly(file in file(), damage in prop::collection::vec((any::<Index>(), text()), 1..4), new in value()) {
        let mut letters: Vec<String> = file.around(0).concat().chars().map(String::from).collect();
        for (at, text) in damage {
            *at.get_mut(&mut letters) = text;
        }
        let Ok(mut draft) = Draft::parse(letters.concat().as_bytes(), Path::new("x.md"), "x") else { return Ok(()) };
        let mut expected = draft.fiber().clone();
        if draft.set(&["k0"], new.clone()).is_ok() {
            expected.extras.insert("k0".into(), new);
        }
        if draft.remove(&["k1"]).is_ok() {
            expected.extras.remove("k1");
        }
        if draft.set_name("Named").is_ok() {
            expected.name = "Named".into();
        }
        prop_assert_eq!(read(&draft.to_bytes()), expected);
    }

    #[test]
    fn the_split_agrees_with_gray_matter(name in "[A-Z][a-z]{5,9}", lines in prop::collection::vec(select(&["text", "", "---", "a: b", "# title"][..]), 0..6)) {
        let file = format!("---\nname: {name}\nnote: |\n  kept\nlast: x\n---\nStart\n{}\n", lines.join("\n"));
        let theirs = gray_matter::Matter::<gray_matter::engine::YAML>::new().parse::<Value>(&file).unwrap();
        let (ours, data) = (read(file.as_bytes()), theirs.data.unwrap());
        prop_assert_eq!(&ours.body, theirs.content.trim());
        prop_assert_eq!(data["name"].as_str(), Some(&*ours.name));
        prop_assert_eq!(&data["note"], &ours.extras["note"]);
    }
}
