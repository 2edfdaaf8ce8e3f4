//! OpenCode, as exported: a line for each message, where a tool's part holds its result too.

use serde_json::Value;

use super::{Part, items};

pub(super) fn parts(line: &Value) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    for part in items(&line["parts"]).filter(|part| part["synthetic"] != true) {
        let (text, id, state) = (&part["text"], &part["callID"], &part["state"]);
        match part["type"].as_str() {
            Some("text") if line["info"]["role"] == "user" => parts.push(Part::User(text)),
            Some("text") => parts.push(Part::Agent(text)),
            Some("reasoning") => parts.push(Part::Thought(text)),
            Some("tool") => {
                let (name, input) = (&part["tool"], &state["input"]);
                parts.push(Part::Call { id, name, input });
                let failed = state["status"] == "error";
                let output = state.get("output").or(state.get("error"));
                parts.extend(output.map(|output| Part::Result { id, output, failed }));
            }
            _ => {}
        }
    }
    parts
}
