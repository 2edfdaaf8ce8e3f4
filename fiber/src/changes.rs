//! A set of changes to one fiber, with the values as a person types them.

use std::path::Path;

use crate::error::{Result, refuse};
use crate::{Draft, Editor, Error, Time};

/// `None` leaves a field alone. An empty text removes a status, outcome, due date or body.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Changes {
    /// The title.
    pub name: Option<String>,
    /// `open`, `active` or `closed`.
    pub status: Option<String>,
    /// The whole body.
    pub body: Option<String>,
    /// What came of it.
    pub outcome: Option<String>,
    /// A date or a time.
    pub due: Option<String>,
    /// Tags to add, after those that it has.
    pub add_tags: Vec<String>,
    /// Tags to remove.
    pub remove_tags: Vec<String>,
    /// Extras to remove.
    pub unset: Vec<String>,
    /// Extras to set, each to a YAML scalar.
    pub set: Vec<(String, String)>,
}

impl Changes {
    /// Writes them all or none, and stamps `updated-at`.
    ///
    /// Returns what to add to a report if a body was lost, and otherwise nothing.
    pub fn write(&self, path: &Path, id: &str) -> Result<&'static str> {
        let mut old_body = String::new();
        let fiber = Editor::update(path, id, |draft| {
            old_body.clone_from(&draft.fiber().body);
            self.apply(draft)?;
            draft.touch()
        })?;
        Ok(match fiber.body.as_str() {
            body if old_body.is_empty() || body == old_body => "",
            "" => " (body cleared)",
            _ => " (body overwritten)",
        })
    }

    /// Makes the changes in a draft.
    pub fn apply(&self, draft: &mut Draft) -> Result<()> {
        if let Some(name) = &self.name {
            draft.set_name(name)?;
        }
        if let Some(status) = &self.status {
            draft.set_status(unless_blank(status).map(str::parse).transpose()?)?;
        }
        if let Some(body) = &self.body {
            draft.set_body(body);
        }
        if let Some(outcome) = &self.outcome {
            draft.set_outcome(outcome)?;
        }
        if let Some(due) = &self.due {
            draft.set_due(unless_blank(due).map(parse_due).transpose()?)?;
        }

        let mut tags = draft.fiber().tags.clone();
        for tag in self.add_tags.iter().filter_map(|tag| unless_blank(tag)) {
            if !tags.iter().any(|known| known == tag) {
                tags.push(tag.to_owned());
            }
        }
        tags.retain(|tag| !self.remove_tags.contains(tag));
        draft.set_tags(&tags)?;

        for key in &self.unset {
            draft.remove(&[key_name(key)?])?;
        }
        for (key, value) in &self.set {
            draft.set_scalar(key_name(key)?, value)?;
        }
        Ok(())
    }
}

fn unless_blank(text: &str) -> Option<&str> {
    Some(text.trim()).filter(|text| !text.is_empty())
}

fn key_name(key: &str) -> Result<&str> {
    match unless_blank(key) {
        Some(key) => Ok(key),
        None => refuse!("setting or unsetting needs the name of a key"),
    }
}

fn parse_due(text: &str) -> Result<Time> {
    Time::parse(text).ok_or_else(|| {
        Error::Refused(format!(
            "cannot read \"{text}\" as a date; write it as YYYY-MM-DD"
        ))
    })
}
