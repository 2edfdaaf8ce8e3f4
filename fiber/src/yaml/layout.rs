//! Where each key and value lies in the text.

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, Span, StructureStyle};

use super::read::MAX_DEPTH;

/// A value's place in the text.
#[derive(Debug)]
pub(super) struct Spot {
    /// Where its own text starts, after any anchor or tag. An omitted value has no text.
    pub start: usize,
    pub end: usize,
    pub form: Form,
}

#[derive(Debug)]
pub(super) enum Form {
    /// A plain or quoted scalar, or an alias.
    Scalar,
    /// A `|` or `>` scalar, which starts at that indicator.
    Literal,
    Collection {
        flow: bool,
        is_map: bool,
        members: Vec<Member>,
    },
}

/// An entry of a mapping, or an item of a list.
#[derive(Debug)]
pub(super) struct Member {
    /// An entry's key, or an item's index.
    pub name: String,
    /// Where its key or dash starts.
    pub start: usize,
    /// Just after its colon or dash.
    pub lead_end: usize,
    pub value: Spot,
}

impl Spot {
    pub(super) fn members(&self) -> &[Member] {
        match &self.form {
            Form::Collection { members, .. } => members,
            _ => &[],
        }
    }

    pub(super) fn is_flow(&self) -> bool {
        matches!(self.form, Form::Collection { flow: true, .. })
    }

    pub(super) fn is_map(&self) -> bool {
        matches!(self.form, Form::Collection { is_map: true, .. })
    }

    /// The last of a repeated key is the one that counts.
    pub(super) fn position(&self, name: &str) -> Option<usize> {
        self.members()
            .iter()
            .rposition(|member| member.name == name)
    }

    pub(super) fn at(&self, path: &[&str]) -> Option<&Self> {
        path.iter().try_fold(self, |spot, name| {
            Some(&spot.members()[spot.position(name)?].value)
        })
    }
}

/// Lays out a mapping. Text with no keys is an empty block mapping.
pub(super) fn mapping(text: &str) -> Option<Spot> {
    let mut layout = Layout {
        text,
        events: Parser::new_from_str(text),
    };
    loop {
        let (event, span) = layout.next()?;
        match event {
            Event::MappingStart { .. } => return layout.value(&event, span, 0),
            Event::StreamEnd { .. } => {
                let form = Form::Collection {
                    flow: false,
                    is_map: true,
                    members: Vec::new(),
                };
                return Some(Spot {
                    start: text.len(),
                    end: text.len(),
                    form,
                });
            }
            _ => {}
        }
    }
}

/// The line, counted from one, on which nesting passes the limit.
pub(super) fn line_too_deep(text: &str) -> Option<usize> {
    let mut depth = 0;
    for event in Parser::new_from_str(text) {
        match event {
            Ok((Event::MappingStart { .. } | Event::SequenceStart { .. }, span)) => {
                depth += 1;
                if depth > MAX_DEPTH {
                    return Some(span.start.line());
                }
            }
            Ok((Event::MappingEnd { .. } | Event::SequenceEnd { .. }, _)) => depth -= 1,
            Ok(_) => {}
            Err(error) => {
                return matches!(error.kind(), ErrorKind::RecursionLimitExceeded)
                    .then(|| error.marker().line());
            }
        }
    }
    None
}

struct Layout<'a> {
    text: &'a str,
    events: Parser<'a, granit_parser::StrInput<'a>>,
}

impl<'a> Layout<'a> {
    fn next(&mut self) -> Option<(Event<'a>, Span)> {
        self.events.next_event()?.ok()
    }

    /// The first byte from `at` that is neither white space nor in a comment.
    fn skip_blank(&self, mut at: usize) -> usize {
        loop {
            let rest = self.text[at..].trim_ascii_start();
            at = self.text.len() - rest.len();
            if !rest.starts_with('#') {
                return at;
            }
            at += rest.find('\n').unwrap_or(rest.len());
        }
    }

    /// Just after `mark`, if that comes next from `at`.
    fn after(&self, at: usize, mark: char) -> Option<usize> {
        let at = self.skip_blank(at);
        self.text[at..].starts_with(mark).then_some(at + 1)
    }

    /// Just after any anchor and tag that come next from `at`, short of `limit`.
    fn skip_properties(&self, mut at: usize, limit: usize) -> usize {
        loop {
            let next = self.skip_blank(at);
            let rest = &self.text[next..];
            if next >= limit || !rest.starts_with(['&', '!']) {
                return at;
            }
            at = next
                + rest
                    .find([' ', '\t', '\r', '\n', ',', ']', '}'])
                    .unwrap_or(rest.len());
        }
    }

    /// The value that `event` opens. Its properties, if any, come next from `from`.
    fn value(&mut self, event: &Event<'a>, span: Span, from: usize) -> Option<Spot> {
        let range = span.byte_range()?;
        let (style, is_map) = match event {
            Event::MappingStart { style, .. } => (style, true),
            Event::SequenceStart { style, .. } => (style, false),
            Event::Scalar {
                style: ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. },
                value,
                ..
            } => {
                let start = self.skip_blank(self.skip_properties(from, usize::MAX));
                let written = self.text.get(start..range.end.max(start + 1))?;
                let header = written.split_ascii_whitespace().next()?;
                // With `+`, the blank lines after the text are part of it.
                let last = match header.contains('+') && value.ends_with('\n') {
                    true => written
                        .rfind('\n')
                        .map(|end| written[..end].trim_end_matches('\r'))?,
                    false => written.trim_ascii_end(),
                };
                return Some(Spot {
                    start,
                    end: start + last.len(),
                    form: Form::Literal,
                });
            }
            Event::Scalar {
                style: ScalarStyle::Plain { .. },
                ..
            } if self.is_omitted(event, &range) => {
                // On a later line, an anchor or tag would be the next key's.
                let end = self.skip_properties(from, line_end(self.text, from));
                return Some(Spot {
                    start: end,
                    end,
                    form: Form::Scalar,
                });
            }
            _ => {
                return Some(Spot {
                    start: range.start,
                    end: range.end,
                    form: Form::Scalar,
                });
            }
        };
        let flow = *style == StructureStyle::Flow;
        let inside = self.skip_properties(from, range.start);
        let start = self.skip_blank(inside);
        let mut end = if flow { range.end } else { inside };
        let mut members = Vec::new();
        loop {
            let (event, span) = self.next()?;
            if matches!(event, Event::MappingEnd { .. } | Event::SequenceEnd { .. }) {
                let end = if flow { span.byte_range()?.end } else { end };
                return Some(Spot {
                    start,
                    end,
                    form: Form::Collection {
                        flow,
                        is_map,
                        members,
                    },
                });
            }
            let start = self.skip_blank(self.after(end, ',').filter(|_| flow).unwrap_or(end));
            let member = if is_map {
                let name = event.scalar().map_or("", |(name, _)| name).to_owned();
                let key_end = self.value(&event, span, start)?.end;
                let lead_end = self.after(key_end, ':').unwrap_or(key_end);
                let (event, span) = self.next()?;
                Member {
                    name,
                    start,
                    lead_end,
                    value: self.value(&event, span, lead_end)?,
                }
            } else {
                let lead_end = if flow { start } else { self.after(start, '-')? };
                let value = self.value(&event, span, lead_end)?;
                Member {
                    name: members.len().to_string(),
                    start,
                    lead_end,
                    value,
                }
            };
            end = member.value.end;
            members.push(member);
        }
    }

    /// The parser stands in an empty or `~` scalar for a value that is left out.
    fn is_omitted(&self, event: &Event<'a>, range: &std::ops::Range<usize>) -> bool {
        let text = event.scalar().map_or("", |(text, _)| text);
        text.is_empty() || text == "~" && self.text.get(range.clone()) != Some("~")
    }
}

pub(super) fn line_start(text: &str, at: usize) -> usize {
    text[..at].rfind('\n').map_or(0, |end| end + 1)
}

/// Where the line's own text ends, before any `\r\n` or `\n`.
pub(super) fn line_end(text: &str, at: usize) -> usize {
    memchr::memchr2(b'\r', b'\n', &text.as_bytes()[at..]).map_or(text.len(), |end| at + end)
}

pub(super) fn next_line(text: &str, at: usize) -> usize {
    text[at..].find('\n').map_or(text.len(), |end| at + end + 1)
}
