//! Values to text, quoted only where some reader would otherwise take them for something else.

use std::fmt::Write;

use super::{Kind, Node, read};
use crate::Time;

/// A value as it follows `key:`: the rest of that line, and whole lines below it.
#[derive(Default)]
pub(super) struct Written {
    pub inline: String,
    /// Each line is preceded, not followed, by its `\n`.
    pub lines: String,
}

impl Written {
    pub(super) fn inline(text: impl Into<String>) -> Self {
        Self {
            inline: text.into(),
            lines: String::new(),
        }
    }

    /// The value after a `key:` or a `-`.
    pub(super) fn after(&self, lead: &str) -> String {
        let space = if self.inline.is_empty() { "" } else { " " };
        [lead, space, &self.inline, &self.lines].concat()
    }
}

/// Block style, for a key at `column` in a file that indents by `step`.
pub(super) fn block(node: &Node, column: usize, step: usize) -> Written {
    let inner = column + step;
    let line = |text: String| format!("\n{:inner$}{text}", "");
    let lines = match node {
        Node::Map(entries) if !entries.is_empty() => entries
            .iter()
            .map(|(name, node)| line(block(node, inner, step).after(&key(name))))
            .collect(),
        Node::List(items) if !items.is_empty() => items
            .iter()
            .map(|node| line(item(node, inner, step)))
            .collect(),
        Node::Scalar(text, Kind::Quoted) if suits_literal(text) => {
            let indent = |text: &str| {
                if text.is_empty() {
                    "\n".to_owned()
                } else {
                    line(text.to_owned())
                }
            };
            let inline = if text.ends_with('\n') { "|" } else { "|-" }.to_owned();
            return Written {
                inline,
                lines: text.lines().map(indent).collect(),
            };
        }
        Node::Scalar(text, Kind::Quoted) => return Written::inline(string(text, false)),
        _ => return Written::inline(flow(node)),
    };
    Written {
        inline: String::new(),
        lines,
    }
}

/// An item of a block list, from its dash, which is at `column`.
pub(super) fn item(node: &Node, column: usize, step: usize) -> String {
    let written = block(node, column, if node.text().is_some() { step } else { 2 });
    match written.inline.as_str() {
        "" => format!("- {}", written.lines.trim_start()),
        _ => written.after("-"),
    }
}

/// Any value on one line, fit to stand inside brackets.
pub(super) fn flow(node: &Node) -> String {
    match node {
        Node::Scalar(text, Kind::Quoted) => string(text, true),
        Node::Scalar(_, Kind::Null) => "null".to_owned(),
        Node::Scalar(text, _) => text.clone(),
        Node::List(items) => format!(
            "[{}]",
            items.iter().map(flow).collect::<Vec<_>>().join(", ")
        ),
        Node::Map(entries) => {
            let entries = entries
                .iter()
                .map(|(name, node)| format!("{} {}", key(name), flow(node)));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
        }
    }
}

/// A value as a document of its own, for people to read.
pub(crate) fn document(node: &Node) -> String {
    const STEP: usize = 4;
    match node {
        Node::Map(entries) if !entries.is_empty() => entries
            .iter()
            .map(|(name, node)| block(node, 0, STEP).after(&key(name)) + "\n")
            .collect(),
        Node::List(items) if !items.is_empty() => items
            .iter()
            .map(|node| item(node, 0, STEP) + "\n")
            .collect(),
        _ => flow(node) + "\n",
    }
}

/// A key with its colon.
pub(super) fn key(name: &str) -> String {
    string(name, true) + ":"
}

pub(super) fn string(text: &str, in_flow: bool) -> String {
    if text.is_empty() || !text.chars().all(is_printable) || resembles_another_type(text) {
        return double_quoted(text);
    }
    if is_plain_word(text) {
        return text.to_owned();
    }
    let breaks_flow =
        in_flow && (text.contains([',', '[', ']', '{', '}', '?']) || text.starts_with(':'));
    match &read::value(&format!("k: {text}")) {
        Ok(Node::Map(entries))
            if let [(_, Node::Scalar(read, kind))] = &entries[..]
                && read == text =>
        {
            match kind {
                Kind::Plain if !breaks_flow => return text.to_owned(),
                Kind::Plain => {}
                _ => return double_quoted(text),
            }
        }
        _ => {}
    }
    format!("'{}'", text.replace('\'', "''"))
}

/// The common case, for which there is no need to ask the parser.
fn is_plain_word(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
        && !["true", "false", "null"]
            .iter()
            .any(|word| word.eq_ignore_ascii_case(text))
}

/// Covers YAML 1.1 too, which many of the other tools that read these files follow.
fn resembles_another_type(text: &str) -> bool {
    let is_word = ["yes", "no", "on", "off", "<<", "="]
        .iter()
        .any(|word| word.eq_ignore_ascii_case(text));
    let digits = text.trim_start_matches(['-', '+']);
    let is_number = digits.starts_with(|first: char| first.is_ascii_digit())
        && digits
            .bytes()
            .all(|byte| byte.is_ascii_digit() || b"_:.".contains(&byte))
        && digits.matches('.').count() <= 1;
    is_word || is_number || Time::parse_yaml(text).is_some()
}

fn is_printable(letter: char) -> bool {
    !letter.is_control()
        && !matches!(
            letter,
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

fn suits_literal(text: &str) -> bool {
    text.trim_end_matches('\n').contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !text.ends_with("\n\n")
        && !text.lines().any(|line| line.ends_with([' ', '\t']))
        && text
            .chars()
            .all(|letter| is_printable(letter) || matches!(letter, '\n' | '\t'))
}

fn double_quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for letter in text.chars() {
        match letter {
            '"' | '\\' | '\n' | '\t' | '\r' => quoted.extend(letter.escape_default()),
            _ if is_printable(letter) => quoted.push(letter),
            _ => drop(write!(quoted, "\\u{:04X}", u32::from(letter))),
        }
    }
    quoted + "\""
}
