use harness::{Dialogue, Harness, Remark};
use serde_json::{Value, json};

/// The file ends in half a line, as one that is being written may.
fn read(harness: Harness, lines: impl IntoIterator<Item = Value>) -> Dialogue {
    let file = tempfile::NamedTempFile::new().unwrap();
    let text: String = lines.into_iter().map(|line| format!("{line}\n")).collect();
    std::fs::write(&file, text + r#"{"type":"user","mess"#).unwrap();
    harness.dialogue(file.path()).unwrap()
}

#[test]
fn a_long_conversation_is_cut_to_its_end() {
    let said = |n: usize| json!({"type": "user", "message": {"content": format!("{n}{}", "é".repeat(n * 34))}});
    assert!(!read(Harness::Claude, (1..=300).map(said)).has_earlier);

    let dialogue = read(Harness::Claude, (1..=301).map(said));
    assert!(dialogue.has_earlier);
    let [
        Remark::User { text: first },
        ..,
        Remark::User { text: last },
    ] = &dialogue.remarks[..]
    else {
        panic!("{dialogue:?}");
    };
    assert!(first.starts_with("2é") && last.starts_with("301é") && last.ends_with("é…"));
}

#[test]
fn results_find_their_calls_in_any_order() {
    let item = |payload| json!({"type": "response_item", "payload": payload});
    let call = |id| {
        let arguments = json!({"cmd": id, "yield_time_ms": 1}).to_string();
        item(
            json!({"type": "function_call", "call_id": id, "name": "exec", "arguments": arguments}),
        )
    };
    let result = |id, code| {
        let output = format!("Process exited with code {code}\nOutput:\n");
        item(json!({"type": "function_call_output", "call_id": id, "output": output}))
    };
    let lines = [
        call("a"),
        call("b"),
        call("c"),
        json!([7]),
        result("b", 0),
        result("a", 2),
    ];
    let remarks = read(Harness::Codex, lines).remarks;
    let calls = remarks.iter().map(|remark| match remark {
        Remark::Tool {
            input,
            output,
            failed,
            ..
        } => (input.as_str(), output.is_some(), *failed),
        other => panic!("{other:?}"),
    });
    assert_eq!(
        calls.collect::<Vec<_>>(),
        [("a", true, true), ("b", true, false), ("c", false, false)]
    );
}
