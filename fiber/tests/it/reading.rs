use std::path::Path;

use fiber::{Draft, Fiber, Flaw, Key, Time};
use serde_json::{Value, json};

const CLEAN: &str =
    "---\nname: Café\nstatus: open\ntags: [a, b]\ndue: 2025-04-05\n---\n\nOne\nTwo\n";

fn parse(bytes: impl AsRef<[u8]>) -> fiber::Result<Fiber> {
    Fiber::parse(bytes.as_ref(), Path::new("x.md"), "x")
}

fn yaml(text: &str) -> Fiber {
    parse(format!("---\n{text}\n---\n")).unwrap()
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(unit)
        .collect()
}

#[test]
fn other_ways_of_saving_a_file_read_alike_and_survive_an_edit() {
    let forms: [fn(&str) -> Vec<u8>; _] = [
        |text| text.replace('\n', "\r\n").into(),
        |text| text.replace('\n', "\r").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| utf16(text, u16::to_le_bytes),
        |text| utf16(&text.replace('\n', "\r\n"), u16::to_be_bytes),
        |text| format!("\n \n{}", text.replace("---", "---\t ")).into(),
        |text| text.trim_end().into(),
        |text| {
            text.replace("name: ", "NAME :\t")
                .replace("status", "\"Status\"")
                .into()
        },
        |text| text.replace("[a, b]", "a,b ,").into(),
        |text| text.replace(" [a, b]", "\n\n- ' a'\n-\n- b").into(),
        |text| text.replace("2025-04-05", "'Apr 5th, 2025' # soon").into(),
        |text| {
            text.replace("\nname", "\n  name")
                .replace("\nstatus", "\n  status")
                .replace("\ntags", "\n  tags")
                .replace("\ndue", "\n  due")
                .into()
        },
    ];
    for form in forms {
        assert_eq!(parse(form(CLEAN)).unwrap(), parse(CLEAN).unwrap());
        let mut draft = Draft::parse(&form(CLEAN), Path::new("x.md"), "x").unwrap();
        draft.set_name("Thé").unwrap();
        assert_eq!(draft.to_bytes(), form(&CLEAN.replace("Café", "Thé")));
    }
}

#[test]
fn a_body_in_another_encoding_keeps_its_bytes() {
    let mut draft = Draft::parse(b"---\nname: a\n---\ncaf\xe9\n", Path::new("x.md"), "x").unwrap();
    draft.set_name("b").unwrap();
    assert_eq!(draft.to_bytes(), b"---\nname: b\n---\ncaf\xe9\n");
}

#[test]
fn dates_are_read_unless_they_could_mean_two_things() {
    let cases = [
        ("2025/4/5", "2025-04-05T00:00:00Z"),
        ("2025.04.05", "2025-04-05T00:00:00Z"),
        ("05-APR-2025", "2025-04-05T00:00:00Z"),
        ("Sept. 5, 2025 at 1:05 pm", "2025-09-05T13:05:00Z"),
        ("Sat, 5 Apr 2025 09:00:00 GMT", "2025-04-05T09:00:00Z"),
        ("2025-04-05t09:00z", "2025-04-05T09:00:00Z"),
        (
            "2025-04-05 9:00:01.500 -03:30",
            "2025-04-05T09:00:01.5-03:30",
        ),
        ("2025-04-05T09:00+01", "2025-04-05T09:00:00+01:00"),
    ];
    for (written, meant) in cases {
        assert_eq!(
            Time::parse(written).map(|time| time.to_string()).as_deref(),
            Some(meant),
            "{written}"
        );
    }
    for written in [
        "04/05/2025",
        "5.4.25",
        "2025-02-30",
        "2025-04-05 25:00",
        "2025-04-05 09:00 EST",
        "Ma 5 2025",
        "soon",
    ] {
        let fiber = yaml(&format!("due: {written}"));
        assert_eq!(
            (fiber.due, fiber.flaws),
            (None, vec![Flaw::UnreadableTime(Key::Due, written.into())])
        );
    }
}

#[test]
fn extras_take_yaml_types_where_json_can_hold_them() {
    let fiber = yaml(
        "a: [yes, 1.5, 0x1f, 012, -.inf, 123456789012345678901234567890, ~, 2025-03-01, '2025-03-01', !x 1]\n\
         base: &b {1: x, k: base}\nmerged: {<<: *b, k: own}\nname: 1.10\ntags: [007, true]",
    );
    let list = json!([
        "yes",
        1.5,
        31,
        "012",
        "-.inf",
        "123456789012345678901234567890",
        null,
        "2025-03-01T00:00:00Z",
        "2025-03-01",
        1
    ]);
    assert_eq!(
        Value::from(fiber.extras),
        json!({"a": list, "base": {"1": "x", "k": "base"}, "merged": {"1": "x", "k": "own"}})
    );
    assert_eq!(
        (fiber.name.as_str(), fiber.tags.join(" ").as_str()),
        ("1.10", "007 true")
    );
}

#[test]
fn slips_in_prose_are_read_and_noted() {
    let fiber = yaml("name: Fix #12\noutcome: Verdict: yes # really\nStatus: closed\nstatus: Open");
    assert_eq!(
        (fiber.name.as_str(), fiber.outcome.as_deref()),
        ("Fix", Some("Verdict: yes # really"))
    );
    assert_eq!(
        fiber.flaws,
        [
            Flaw::CutByComment(Key::Name, "#12".into()),
            Flaw::UnquotedColon(Key::Outcome)
        ]
    );
    assert_eq!(fiber.status, Some(fiber::Status::Open));
}

#[test]
fn an_unreadable_file_is_named_with_its_line_and_cause() {
    let bomb: String = (1..30)
        .map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1))
        .collect();
    let cases: [(Vec<u8>, &str); 12] = [
        ("# Title\n".into(), "line 1: no frontmatter"),
        (
            "\n---\nname: a\n".into(),
            "line 2: the frontmatter is never closed",
        ),
        (
            "---\nname: a\nname: b\n---\n".into(),
            "line 3: invalid YAML: the key `name` is repeated",
        ),
        ("---\na:\n\tb: 1\n---\n".into(), "line 3: a tab"),
        (
            "---\na: 1\n<<<<<<< HEAD\nb: 1\n=======\nb: 2\n>>>>>>> x\n---\n".into(),
            "line 3: git conflict",
        ),
        (
            "---\na: 1\nname: [a]\n---\n".into(),
            "line 3: name must be text",
        ),
        ("---\n- a\n---\n".into(), "line 2: the frontmatter is not"),
        (
            b"---\na: 1\nname: caf\xe9\n---\n".into(),
            "line 3: not valid UTF-8",
        ),
        (
            format!("---\na: {}\n---\n", "[".repeat(500_000)).into(),
            "line 2: nested past the limit of 128",
        ),
        (
            format!("---\na0: &a0 x\n{bomb}---\n").into(),
            "aliases expand past the limit",
        ),
        (
            format!("---\na: {}\n---\n", "x".repeat(1 << 20)).into(),
            "limit of 1 MiB",
        ),
        (
            format!("---\n---\n{}", "x".repeat(16 << 20)).into(),
            "limit of 16 MiB",
        ),
    ];
    for (bytes, cause) in cases {
        let message = parse(bytes).unwrap_err().to_string();
        assert!(
            message.starts_with("x.md: line ") && message.contains(cause),
            "{message}"
        );
    }
}

#[test]
fn an_extra_that_only_resembles_a_date_stays_as_written() {
    for text in [
        "2025-03.1",
        "2024-1/2",
        "1234-5 6",
        "2024-may-1",
        "2025--3-1",
    ] {
        assert_eq!(yaml(&format!("release: {text}")).extras["release"], text);
    }
}

#[test]
fn text_that_yaml_drops_is_noted() {
    let cases = [
        (
            "tags:\n  - a\n  - #idea",
            Some(Flaw::CutByComment(Key::Tags, "#idea".into())),
        ),
        (
            "tags: #idea",
            Some(Flaw::CutByComment(Key::Tags, "#idea".into())),
        ),
        (
            "name: !urgent Fix it",
            Some(Flaw::TakenForMarkup(Key::Name, "!urgent".into())),
        ),
        (
            "outcome: &c are done",
            Some(Flaw::TakenForMarkup(Key::Outcome, "&c".into())),
        ),
        ("tags:\n  - # none yet\nother:\n  - #x", None),
        ("name: &n Kiln\ncaption: *n\noutcome: !!str 1", None),
    ];
    for (text, flaw) in cases {
        assert_eq!(yaml(text).flaws, Vec::from_iter(flaw), "{text}");
    }
}

#[test]
fn a_typing_slip_is_placed_on_its_own_line_with_the_remedy() {
    let quote = "if name is meant as text, put all of it in single quotes";
    let cases = [
        ("status:open", "put a space after the colon"),
        ("name: [WIP] Kiln", quote),
        ("name: `ls` is slow", quote),
        ("name: \"Kiln", quote),
        ("name: [a, b", quote),
        ("name: \"C:\\Users\"", quote),
        ("name: a\u{2028}b", "line separator"),
    ];
    for (line, remedy) in cases {
        let message = parse(format!("---\na: 1\n{line}\n\nz: 1\n---\n"))
            .unwrap_err()
            .to_string();
        assert!(
            message.starts_with("x.md: line 3: ") && message.contains(remedy),
            "{message}"
        );
    }
}
