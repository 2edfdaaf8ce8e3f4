//! pi: `message` lines, where a tool's result has a role of its own.

use serde_json::Value;

use super::{Part, items};

pub(super) fn parts(line: &Value) -> Vec<Part<'_>> {
    let message = &line["message"];
    let content = &message["content"];
    match message["role"].as_str() {
        Some("user") => vec![Part::User(content)],
        Some("assistant") => items(content).filter_map(part).collect(),
        Some("toolResult") => vec![Part::Result {
            id: &message["toolCallId"],
            output: content,
            failed: message["isError"] == true,
        }],
        _ => Vec::new(),
    }
}

fn part(block: &Value) -> Option<Part<'_>> {
    Some(match block["type"].as_str()? {
        "text" => Part::Agent(&block["text"]),
        "thinking" => Part::Thought(&block["thinking"]),
        "toolCall" => Part::Call {
            id: &block["id"],
            name: &block["name"],
            input: &block["arguments"],
        },
        _ => return None,
    })
}
