//! Claude Code: `user` and `assistant` lines, whose content is a string or blocks.

use serde_json::Value;

use super::{Part, items};

pub(super) fn parts(line: &Value) -> Vec<Part<'_>> {
    let say = match line["type"].as_str() {
        _ if line["isMeta"] == true || line["isSidechain"] == true => return Vec::new(),
        Some("user") => Part::User,
        Some("assistant") => Part::Agent,
        _ => return Vec::new(),
    };
    let content = &line["message"]["content"];
    if content.is_string() {
        return vec![say(content)];
    }
    let blocks = items(content).filter_map(|block| match block["type"].as_str()? {
        "text" => Some(say(&block["text"])),
        "thinking" => Some(Part::Thought(&block["thinking"])),
        "tool_use" => Some(Part::Call {
            id: &block["id"],
            name: &block["name"],
            input: &block["input"],
        }),
        "tool_result" => Some(Part::Result {
            id: &block["tool_use_id"],
            output: &block["content"],
            failed: block["is_error"] == true,
        }),
        _ => None,
    });
    blocks.collect()
}
