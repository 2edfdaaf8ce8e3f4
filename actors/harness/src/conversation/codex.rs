//! Codex: `response_item` lines, which are what the model saw and said.

use serde_json::Value;

use super::Part;

/// Codex tells the model these in the user's name.
const BRIEFINGS: [&str; 3] = [
    "<environment_context>",
    "<user_instructions>",
    "# AGENTS.md instructions",
];

pub(super) fn parts(line: &Value) -> Vec<Part<'_>> {
    let item = Some(&line["payload"]).filter(|_| line["type"] == "response_item");
    item.and_then(part).into_iter().collect()
}

fn part(item: &Value) -> Option<Part<'_>> {
    let (id, content) = (&item["call_id"], &item["content"]);
    let opening = content[0]["text"].as_str().unwrap_or_default();
    let is_briefing = BRIEFINGS.iter().any(|start| opening.starts_with(start));
    Some(match item["type"].as_str()? {
        "message" if item["role"] == "assistant" => Part::Agent(content),
        "message" if item["role"] == "user" && !is_briefing => Part::User(content),
        "reasoning" => Part::Thought(&item["summary"]),
        "function_call" | "custom_tool_call" => Part::Call {
            id,
            name: &item["name"],
            input: item.get("arguments").unwrap_or(&item["input"]),
        },
        "function_call_output" | "custom_tool_call_output" => Part::Result {
            id,
            output: &item["output"],
            failed: has_failed(item["output"].as_str().unwrap_or_default()),
        },
        _ => return None,
    })
}

/// A command's output follows a few lines about how it ran.
fn has_failed(output: &str) -> bool {
    let mut head = output.lines().take_while(|line| *line != "Output:");
    head.find_map(|line| line.strip_prefix("Process exited with code "))
        .is_some_and(|code| code != "0")
}
