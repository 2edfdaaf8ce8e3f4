//! The three cuts that every edit is made of: replace a value, insert a member, remove one.

use std::ops::Range;

use serde_json::Value;

use super::New;
use super::layout::{Form, Member, Spot, line_end, line_start, next_line};
use super::write::{self, Written};

/// Where a new key goes in its mapping.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Place<'a> {
    First,
    After(&'a str),
    Last,
}

pub(super) struct Splice<'a> {
    pub text: &'a str,
    pub newline: &'a str,
    /// How far this file indents a nested block.
    pub step: usize,
    /// Whether new values must stay on one line.
    pub one_line: bool,
}

/// The indentation of the first nested block, or four spaces.
pub(super) fn indentation(text: &str, root: &Spot) -> usize {
    let nested = root
        .members()
        .iter()
        .filter(|member| !member.value.is_flow());
    let mut steps = nested.filter_map(|member| {
        let child = member.value.members().first()?;
        column(text, child.start).checked_sub(column(text, member.start))
    });
    steps.find(|step| *step > 0).unwrap_or(4)
}

fn column(text: &str, at: usize) -> usize {
    at - line_start(text, at)
}

impl Splice<'_> {
    /// The text with each range, in ascending order, replaced.
    fn apply<const N: usize>(&self, cuts: [(Range<usize>, &str); N]) -> String {
        let mut text = self.text.to_owned();
        for (range, new) in cuts.into_iter().rev() {
            text.replace_range(range, &new.replace('\n', self.newline));
        }
        text
    }

    fn write(&self, new: &New, parent: &Spot, column: usize) -> Written {
        match new {
            New::Verbatim(text, _) if !(self.one_line && parent.is_flow()) => Written::inline(text),
            _ if parent.is_flow() || self.one_line => {
                Written::inline(write::flow(&new.value().into()))
            }
            _ => write::block(&new.value().into(), column, self.step),
        }
    }

    fn starts_its_line(&self, at: usize) -> bool {
        self.text[line_start(self.text, at)..at]
            .trim_ascii()
            .is_empty()
    }

    /// Gives a member a new value, keeping its key, its anchor and the comment on its line.
    pub(super) fn replace(&self, parent: &Spot, member: &Member, new: &New) -> String {
        let (text, old) = (self.text, &member.value);
        let written = match old.is_flow() && !(old.is_map() && old.members().is_empty()) {
            true => self.write(new, old, 0),
            false => self.write(new, parent, column(text, member.start)),
        };
        let key_line_end = line_end(text, member.lead_end);
        let properties = &text[member.lead_end..old.start.min(key_line_end)];
        let properties = properties.split(" #").next().unwrap_or_default();
        let on_key_line = old.start <= key_line_end;
        let inline_end = match old.form {
            _ if !on_key_line => member.lead_end + properties.trim_end().len(),
            Form::Literal => old.start + text[old.start..].find(char::is_whitespace).unwrap_or(0),
            _ => old.end,
        };
        let gap = match properties
            .split_whitespace()
            .find(|word| word.starts_with('&'))
        {
            Some(anchor) => format!(" {anchor} "),
            None if member.lead_end == member.start => String::new(),
            None if on_key_line && !properties.is_empty() && properties.trim().is_empty() => {
                properties.to_owned()
            }
            None => " ".to_owned(),
        };
        let colon = if parent.is_map() && !text[..member.lead_end].ends_with(':') {
            ":"
        } else {
            ""
        };
        let inline = [colon, &gap, &written.inline].concat();
        let below = line_end(text, inline_end)..line_end(text, old.end.max(inline_end));
        self.apply([
            (
                member.lead_end..inline_end,
                inline.trim_end_matches([' ', '\t']),
            ),
            (below, &written.lines),
        ])
    }

    /// Adds an entry to a mapping or, with no `key`, an item to a list.
    pub(super) fn insert(
        &self,
        parent: &Spot,
        key: Option<&str>,
        new: &New,
        place: Place,
    ) -> String {
        let (text, members) = (self.text, parent.members());
        let previous = match place {
            Place::First => None,
            Place::After(name) => parent
                .position(name)
                .map(|index| &members[index])
                .or(members.last()),
            Place::Last => members.last(),
        };
        let column = members.first().map_or(0, |first| column(text, first.start));
        let written = self.write(new, parent, column);
        let member = match (key, new) {
            (Some(key), _) => written.after(&write::key(key)),
            (None, _) if parent.is_flow() => written.inline,
            (None, New::Value(value @ (Value::Array(_) | Value::Object(_)))) => {
                write::item(&value.into(), column, self.step)
            }
            (None, _) => written.after("-"),
        };
        if parent.is_flow() {
            return self.insert_in_flow(parent, previous, &member);
        }
        let mut at = match (previous, place) {
            (Some(previous), _) => next_line(text, previous.value.end),
            (None, Place::First) => 0,
            (None, _) => text.len(),
        };
        // Comments that are indented further belong to the value above them.
        while previous.is_some() && is_comment_beyond(&text[at..], column) {
            at = next_line(text, at);
        }
        self.apply([(at..at, &format!("{:column$}{member}\n", ""))])
    }

    fn insert_in_flow(&self, parent: &Spot, previous: Option<&Member>, member: &str) -> String {
        let Some(previous) = previous else {
            let (at, comma) = parent
                .members()
                .first()
                .map_or((parent.start + 1, ""), |first| (first.start, ", "));
            return self.apply([(at..at, &format!("{member}{comma}"))]);
        };
        let end = previous.value.end;
        let Some(has_comma) = self.alone_on_its_lines(previous) else {
            return self.apply([(end..end, &format!(", {member}"))]);
        };
        let indent = &self.text[line_start(self.text, previous.start)..previous.start];
        let (before, after) = if has_comma { ("", ",") } else { (",", "") };
        let below = line_end(self.text, end);
        self.apply([
            (end..end, before),
            (below..below, &format!("\n{indent}{member}{after}")),
        ])
    }

    /// For a member of a flow collection that shares no line with another: whether a comma follows it.
    fn alone_on_its_lines(&self, member: &Member) -> Option<bool> {
        let rest = self.text[member.value.end..line_end(self.text, member.value.end)].trim_ascii();
        let after_comma = rest.strip_prefix(',').map(str::trim_ascii);
        let rest = after_comma.unwrap_or(rest);
        let ends_its_line = rest.is_empty() || rest.starts_with('#');
        (ends_its_line && self.starts_its_line(member.start)).then_some(after_comma.is_some())
    }

    pub(super) fn remove(&self, parent: &Spot, index: usize) -> String {
        let members = parent.members();
        let (member, next) = (&members[index], members.get(index + 1));
        let whole_lines = match parent.is_flow() {
            true => self.alone_on_its_lines(member).is_some(),
            false => self.starts_its_line(member.start),
        };
        let range = match (next, index.checked_sub(1)) {
            _ if whole_lines => {
                line_start(self.text, member.start)..next_line(self.text, member.value.end)
            }
            (Some(next), _) => member.start..next.start,
            (None, Some(previous)) => members[previous].value.end..member.value.end,
            (None, None) => member.start..parent.end - usize::from(parent.is_flow()),
        };
        self.apply([(range, "")])
    }
}

fn is_comment_beyond(rest: &str, column: usize) -> bool {
    let content = rest.trim_start_matches(' ');
    content.starts_with('#') && rest.len() - content.len() > column
}
