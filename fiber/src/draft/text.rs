//! A fiber's parts as its file spells them.

use super::Draft;
use crate::key::TITLE;
use crate::yaml::{self, Node};
use crate::{Key, Status, fields};

impl Draft {
    /// The line of the file, counted from one, on which the body starts.
    pub fn body_start_line(&self) -> usize {
        self.document.body_start_line()
    }

    /// The body for editing. Unlike the fiber's, it keeps the indentation of its first line.
    pub fn indented_body(&self) -> String {
        match self.fiber.body.as_str() {
            "" => String::new(),
            body => [self.document.body_indent(), body].concat(),
        }
    }

    /// A top-level key as lines of text: a scalar as written but unquoted, a list of scalars one to
    /// a line, and anything else as YAML. A key that is missing or null gives no lines.
    pub fn field(&self, key: &str) -> String {
        let parsed = &self.edit.parsed;
        let exact = parsed.entries.iter().find(|(spelled, _)| spelled == key);
        let native = || parsed.find(Key::from_yaml(key)?.yaml());
        let title = || parsed.find(TITLE).filter(|_| key == Key::Name.yaml());
        let Some((_, node)) = exact.or_else(native).or_else(title) else {
            return String::new();
        };
        let lines = match node {
            _ if key == Key::Tags.yaml() => {
                Some(self.fiber.tags.iter().map(String::as_str).collect())
            }
            Node::Scalar(_, yaml::Kind::Null) => Some(Vec::new()),
            Node::Scalar(..) if key == Key::Status.yaml() => {
                Some(self.fiber.status.iter().map(Status::as_str).collect())
            }
            Node::Scalar(text, _) => Some(vec![text.strip_suffix('\n').unwrap_or(text)]),
            Node::List(items) => items.iter().map(Node::text).collect(),
            Node::Map(_) => None,
        };
        lines.map_or_else(
            || yaml::document(node),
            |lines| lines.into_iter().flat_map(|line| [line, "\n"]).collect(),
        )
    }

    /// The extras as YAML, sorted by key.
    pub fn extras_yaml(&self) -> String {
        fields::extras_yaml(&self.edit.parsed)
    }
}
