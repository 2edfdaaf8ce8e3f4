//! All that this crate knows of YAML.
//!
//! serde_yaml says what the text means (`read`). It gives no positions, so an edit gets them from
//! granit-parser (`layout`), cuts the text there (`splice`), and has serde_yaml check the result.

mod edit;
mod explain;
mod layout;
mod lenient;
mod node;
mod read;
mod splice;
mod write;

pub(crate) use edit::{Edit, New};
pub(crate) use lenient::{item_lost_to_comment, lost_to_comment, lost_to_markup};
pub(crate) use node::{Kind, Node};
pub(crate) use splice::Place;
pub(crate) use write::document;

use crate::error::Fault;

/// The top-level keys of a fiber, in order, with aliases and merges expanded.
#[derive(Clone, Debug, Default)]
pub(crate) struct Frontmatter {
    pub entries: Vec<(String, Node)>,
    /// The keys whose values are not valid YAML for want of quotes.
    pub unquoted: Vec<String>,
}

impl Frontmatter {
    /// Parses `text`, which starts on line `first_line` of its file.
    pub(crate) fn parse(text: &str, first_line: usize) -> Result<Self, Fault> {
        let fault = match read::mapping(text, first_line) {
            Ok(entries) => {
                return Ok(Self {
                    entries,
                    unquoted: Vec::new(),
                });
            }
            Err(fault) => fault,
        };
        let (masked, values) = lenient::mask_colons(text);
        if values.is_empty() {
            return Err(fault);
        }
        let mut entries = read::mapping(&masked, first_line)?;
        for (key, node) in &mut entries {
            if let Some((_, value)) = values.iter().find(|(masked, _)| masked == key) {
                *node = Node::Scalar((*value).to_owned(), Kind::Quoted);
            }
        }
        let unquoted = values.into_iter().map(|(key, _)| key.to_owned()).collect();
        Ok(Self { entries, unquoted })
    }

    /// The entry for a key that may be written in any case.
    pub(crate) fn find(&self, key: &str) -> Option<&(String, Node)> {
        let keys = self.entries.iter().map(|(key, _)| key.as_str());
        crate::key::position(keys, key).map(|index| &self.entries[index])
    }

    fn to_json(&self) -> serde_json::Value {
        node::object(&self.entries).into()
    }
}

/// The offset of the line that starts a top-level key, for a message about its value.
pub(crate) fn offset_of_key(text: &str, key: &str) -> usize {
    lenient::simple_entries(text)
        .find(|entry| entry.key == key)
        .map_or(0, |entry| entry.value_at)
}
