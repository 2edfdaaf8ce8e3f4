//! A transcript as a conversation. Most lines are bookkeeping, so unknown ones are skipped.

mod claude;
mod codex;
mod opencode;
mod pi;

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::ops::ControlFlow;
use std::path::Path;

use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::transcript::texts;
use crate::{Harness, lines_backwards};

const MOST_REMARKS: usize = 300;
const LONGEST_TEXT: usize = 20_000;

/// The end of a conversation.
#[derive(Debug, Default, Serialize, ToSchema)]
pub struct Dialogue {
    /// The last 300, oldest first. A text is cut at 20,000 bytes.
    pub remarks: Vec<Remark>,
    pub has_earlier: bool,
}

#[derive(Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Remark {
    User {
        text: String,
    },
    Agent {
        text: String,
    },
    Thought {
        text: String,
    },
    Tool {
        name: String,
        /// Its command or path if it has only that to say, and otherwise JSON.
        input: String,
        /// Null until the call has ended.
        output: Option<String>,
        failed: bool,
    },
}

/// What a line holds. A call and its result are usually on different lines.
enum Part<'a> {
    User(&'a Value),
    Agent(&'a Value),
    Thought(&'a Value),
    Call {
        id: &'a Value,
        name: &'a Value,
        input: &'a Value,
    },
    Result {
        id: &'a Value,
        output: &'a Value,
        failed: bool,
    },
}

impl Harness {
    /// Reads a transcript from its end, so a long one costs no more than a short one.
    pub fn dialogue(self, transcript: &Path) -> io::Result<Dialogue> {
        let parts_of = match self {
            Self::Claude => claude::parts,
            Self::Codex => codex::parts,
            Self::Pi => pi::parts,
            Self::OpenCode => opencode::parts,
            Self::Program => return Ok(Dialogue::default()),
        };
        let (mut remarks, mut results) = (Vec::new(), HashMap::new());
        let stopped = lines_backwards(&File::open(transcript)?, |line| {
            let line = serde_json::from_slice(line).unwrap_or_default();
            for part in parts_of(&line).into_iter().rev() {
                match part.into_remark(&mut results) {
                    Some(_) if remarks.len() == MOST_REMARKS => return ControlFlow::Break(()),
                    remark => remarks.extend(remark),
                }
            }
            ControlFlow::Continue(())
        });
        remarks.reverse();
        Ok(Dialogue {
            remarks,
            has_earlier: stopped.is_some(),
        })
    }
}

impl Part<'_> {
    /// `results` holds those whose calls have yet to be reached.
    fn into_remark(self, results: &mut HashMap<String, (String, bool)>) -> Option<Remark> {
        let said = |content| Some(text(content)).filter(|text| !text.trim().is_empty());
        match self {
            Self::User(content) => said(content).map(|text| Remark::User { text }),
            Self::Agent(content) => said(content).map(|text| Remark::Agent { text }),
            Self::Thought(content) => said(content).map(|text| Remark::Thought { text }),
            Self::Result { id, output, failed } => {
                results.insert(id.to_string(), (text(output), failed));
                None
            }
            Self::Call { id, name, input } => {
                let (output, failed) = results.remove(&id.to_string()).unzip();
                Some(Remark::Tool {
                    name: text(name),
                    input: cut(describe(input)),
                    output,
                    failed: failed.unwrap_or_default(),
                })
            }
        }
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(content: &Value) -> String {
    cut(Vec::from_iter(texts(content)).join("\n"))
}

fn describe(input: &Value) -> String {
    if let Some(text) = input.as_str() {
        return match serde_json::from_str(text) {
            Ok(arguments @ Value::Object(_)) => describe(&arguments),
            _ => text.to_owned(),
        };
    }
    let only = input.as_object().filter(|arguments| arguments.len() == 1);
    let only = only.and_then(|arguments| arguments.values().next());
    let gist = input.get("command").or(input.get("cmd")).or(only);
    gist.and_then(Value::as_str)
        .map_or_else(|| format!("{input:#}"), str::to_owned)
}

fn cut(mut text: String) -> String {
    if text.len() > LONGEST_TEXT {
        text.truncate(text.floor_char_boundary(LONGEST_TEXT));
        text.push('…');
    }
    text
}
