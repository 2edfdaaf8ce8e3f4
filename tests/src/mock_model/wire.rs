//! One reply as server-sent events, in each of the three protocols.

use serde_json::{Value, json};

use super::script::{CODE_TOOL, Message};

const INPUT_TOKENS: u32 = 100;
const OUTPUT_TOKENS: u32 = 10;

/// Renders a message, given the name of the model that was asked.
type Render = fn(&Message, &Value) -> Vec<String>;

pub(super) fn for_route(path: &str) -> Option<Render> {
    match path {
        "/v1/messages" => Some(anthropic_messages),
        "/v1/responses" => Some(openai_responses),
        "/v1/chat/completions" => Some(chat_completions),
        _ => None,
    }
}

fn new_id(prefix: &str) -> String {
    format!("{prefix}_{}", uuid::Uuid::new_v4().simple())
}

fn event(kind: &str, mut fields: Value) -> String {
    fields["type"] = kind.into();
    format!("event: {kind}\ndata: {fields}\n\n")
}

fn anthropic_messages(message: &Message, model: &Value) -> Vec<String> {
    let (block, delta, stop_reason) = match message {
        Message::Text(text) => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": text}),
            "end_turn",
        ),
        Message::Call { tool, input, .. } => (
            json!({"type": "tool_use", "id": new_id("toolu"), "name": tool, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
    };
    let start = json!({"message": {
        "id": new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [],
        "stop_reason": null,
        "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": 0},
    }});
    let end =
        json!({"delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": OUTPUT_TOKENS}});
    vec![
        event("message_start", start),
        event(
            "content_block_start",
            json!({"index": 0, "content_block": block}),
        ),
        event("content_block_delta", json!({"index": 0, "delta": delta})),
        event("content_block_stop", json!({"index": 0})),
        event("message_delta", end),
        event("message_stop", json!({})),
    ]
}

fn openai_responses(message: &Message, model: &Value) -> Vec<String> {
    let mut response = json!({"id": new_id("resp"), "model": model});
    let mut events = vec![event("response.created", json!({"response": response}))];
    let item = match message {
        Message::Text(text) => {
            let id = new_id("msg");
            let mut item = json!({"type": "message", "id": id, "role": "assistant", "content": []});
            events.push(event(
                "response.output_item.added",
                json!({"output_index": 0, "item": item}),
            ));
            events.push(event(
                "response.output_text.delta",
                json!({"item_id": id, "delta": text}),
            ));
            item["content"] = json!([{"type": "output_text", "text": text}]);
            item
        }
        Message::Call {
            tool,
            input,
            namespace,
        } => {
            let mut item = match tool.as_str() {
                CODE_TOOL => json!({"type": "custom_tool_call", "input": input["code"]}),
                _ => json!({"type": "function_call", "arguments": input.to_string()}),
            };
            item["id"] = new_id("fc").into();
            item["call_id"] = new_id("call").into();
            item["name"] = tool.as_str().into();
            if let Some(namespace) = namespace {
                item["namespace"] = namespace.as_str().into();
            }
            item
        }
    };
    events.push(event(
        "response.output_item.done",
        json!({"output_index": 0, "item": item}),
    ));
    response["status"] = "completed".into();
    response["usage"] = usage("input_tokens", "output_tokens");
    events.push(event("response.completed", json!({"response": response})));
    events
}

fn chat_completions(message: &Message, model: &Value) -> Vec<String> {
    let (delta, finish_reason) = match message {
        Message::Text(text) => (json!({"role": "assistant", "content": text}), "stop"),
        Message::Call { tool, input, .. } => {
            let function = json!({"name": tool, "arguments": input.to_string()});
            let call =
                json!({"index": 0, "id": new_id("call"), "type": "function", "function": function});
            (
                json!({"role": "assistant", "content": null, "tool_calls": [call]}),
                "tool_calls",
            )
        }
    };
    let mut chunk =
        json!({"id": new_id("chatcmpl"), "object": "chat.completion.chunk", "model": model});
    chunk["choices"] = json!([{"index": 0, "delta": delta}]);
    let first = format!("data: {chunk}\n\n");
    chunk["choices"] = json!([{"index": 0, "delta": {}, "finish_reason": finish_reason}]);
    chunk["usage"] = usage("prompt_tokens", "completion_tokens");
    vec![
        first,
        format!("data: {chunk}\n\n"),
        "data: [DONE]\n\n".to_owned(),
    ]
}

fn usage(input: &str, output: &str) -> Value {
    json!({input: INPUT_TOKENS, output: OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS})
}
