//! A fiber's text in memory, and the changes that can be made to it.

mod text;
mod upkeep;

use std::path::Path;

use serde_json::Value;

use crate::document::{self, Document};
use crate::error::{Error, Result, refuse};
use crate::key::TITLE;
use crate::yaml::{Edit, New, Node, Place};
use crate::{Fiber, Key, Status, Time, fiber};

/// A fiber being changed. Each setter touches only the bytes of its own key, or fails and touches none.
///
/// An [`Editor`](crate::Editor) dereferences to one, and writes it back.
#[derive(Clone, Debug)]
pub struct Draft {
    document: Document,
    edit: Edit,
    fiber: Fiber,
}

impl Draft {
    /// Parses the bytes of a fiber file. `path` is only recorded, and named in errors.
    pub fn parse(bytes: &[u8], path: &Path, id: &str) -> Result<Self> {
        Self::from_document(
            Document::split(bytes).map_err(|fault| fault.at(path))?,
            path,
            id,
        )
    }

    /// Reads the file at `path` without its lock, to look at its text or to try out changes.
    pub fn read(path: &Path, id: &str) -> Result<Self> {
        let (bytes, metadata) = document::read(path)?;
        let mut draft = Self::parse(&bytes, path, id)?;
        draft.fiber.modified_at = fiber::modified_at(&metadata);
        Ok(draft)
    }

    /// A fiber that is not in any store yet, with a new ULID and the present as its creation time.
    pub fn new(name: &str) -> Result<Self> {
        let mut draft = Self::from_document(Document::empty(), Path::new("the new fiber"), "")?;
        let now = Some(Time::now());
        draft.ensure_uid()?;
        draft.set_name(name)?;
        draft.set_created_at(now)?;
        draft.set_updated_at(now)?;
        Ok(draft)
    }

    fn from_document(document: Document, path: &Path, id: &str) -> Result<Self> {
        let parsed = document.frontmatter().map_err(|fault| fault.at(path))?;
        let fiber = Fiber::from_frontmatter(&document, &parsed).map_err(|fault| fault.at(path))?;
        Ok(Self {
            edit: Edit {
                text: document.yaml.clone(),
                parsed,
                newline: document.newline(),
            },
            fiber: Fiber {
                id: id.to_owned(),
                path: path.to_owned(),
                body: document.body_text(),
                ..fiber
            },
            document,
        })
    }

    /// The fiber, with the changes so far.
    pub fn fiber(&self) -> &Fiber {
        &self.fiber
    }

    pub(crate) fn fiber_mut(&mut self) -> &mut Fiber {
        &mut self.fiber
    }

    /// The file's contents, with the changes so far.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.document.to_bytes()
    }

    /// Sets the name, which must not be blank.
    pub fn set_name(&mut self, name: &str) -> Result<()> {
        if name.trim().is_empty() {
            refuse!("a fiber's name cannot be empty");
        }
        self.set_text(Key::Name, name.trim())
    }

    /// Sets or removes the status. Closing stamps `closed-at`, unless the fiber is already closed
    /// and has one; anything else removes it.
    pub fn set_status(&mut self, status: Option<Status>) -> Result<()> {
        let closing = status == Some(Status::Closed);
        let stays_closed = closing && self.fiber.status == status && self.fiber.closed_at.is_some();
        let mut changed = self.clone();
        if status.is_none() || self.fiber.status != status {
            changed.set_text(Key::Status, status.as_ref().map_or("", Status::as_str))?;
        }
        if !stays_closed {
            changed.set_closed_at(closing.then(Time::now))?;
        }
        *self = changed;
        Ok(())
    }

    /// Sets the outcome, or removes it if `outcome` is empty.
    pub fn set_outcome(&mut self, outcome: &str) -> Result<()> {
        self.set_text(Key::Outcome, outcome)
    }

    /// Replaces the body, or removes it if `body` is blank.
    pub fn set_body(&mut self, body: &str) {
        if body.trim_start_matches(['\r', '\n']).trim_end() != self.indented_body() {
            self.document.set_body(body);
            self.fiber.body = self.document.body_text();
        }
    }

    /// Makes these the tags, in the style of the list that is there. No tags removes the key.
    pub fn set_tags(&mut self, tags: &[impl AsRef<str>]) -> Result<()> {
        let tags: Vec<&str> = tags.iter().map(AsRef::as_ref).collect();
        if tags == self.fiber.tags {
            return Ok(());
        }
        let old = self
            .edit
            .parsed
            .find(Key::Tags.yaml())
            .map(|(_, node)| node);
        let value = match old {
            _ if tags.is_empty() => return self.set_native(Key::Tags, None),
            Some(Node::List(items)) => with_tags(items, &tags),
            Some(_) if !self.fiber.tags.is_empty() && !tags.concat().contains(',') => {
                tags.join(", ").into()
            }
            _ => tags.into(),
        };
        self.set_native(Key::Tags, Some(New::Value(value)))
    }

    /// Sets or removes `due`.
    pub fn set_due(&mut self, time: Option<Time>) -> Result<()> {
        self.set_native(Key::Due, time.map(New::time))
    }

    /// Sets or removes `created-at`.
    pub fn set_created_at(&mut self, time: Option<Time>) -> Result<()> {
        self.set_native(Key::CreatedAt, time.map(New::time))
    }

    /// Sets or removes `updated-at`.
    pub fn set_updated_at(&mut self, time: Option<Time>) -> Result<()> {
        self.set_native(Key::UpdatedAt, time.map(New::time))
    }

    /// Sets or removes `closed-at`, which [`set_status`](Self::set_status) otherwise looks after.
    pub fn set_closed_at(&mut self, time: Option<Time>) -> Result<()> {
        self.set_native(Key::ClosedAt, time.map(New::time))
    }

    /// Stamps `updated-at` with the present. Nothing else does.
    pub fn touch(&mut self) -> Result<()> {
        self.set_updated_at(Some(Time::now()))
    }

    /// Gives the fiber a ULID if it has none.
    pub fn ensure_uid(&mut self) -> Result<()> {
        match self.fiber.uid {
            Some(_) => Ok(()),
            None => self.set_uid(&ulid::Ulid::generate().to_string()),
        }
    }

    /// Sets the uid, for a fiber that has lost the one that it had.
    pub fn set_uid(&mut self, uid: &str) -> Result<()> {
        self.set_text(Key::Uid, uid)
    }

    /// Sets an extra, or something inside one, making the mappings that are missing on the way.
    ///
    /// A step into a list is an index. A mapping or list that is already there is changed member by
    /// member, so the rest of it keeps its comments and order. Native keys are refused.
    pub fn set(&mut self, path: &[&str], value: impl Into<Value>) -> Result<()> {
        refuse_native(path)?;
        let new = New::Value(value.into());
        self.change(&path.join("."), |edit| edit.set(path, &new, Place::Last))
    }

    /// Sets a top-level extra to a YAML scalar, spelled as in `text`; `null` removes it.
    ///
    /// Text that YAML would misread is quoted. Lists and mappings are refused, as new values and as old.
    pub fn set_scalar(&mut self, key: &str, text: &str) -> Result<()> {
        refuse_native(&[key])?;
        let Some(new) = New::typed(text) else {
            refuse!(
                "cannot set {key} to a list or mapping; edit the file, or put the value in quotes to make it text"
            );
        };
        if self
            .fiber
            .extras
            .get(key)
            .is_some_and(|old| old.is_array() || old.is_object())
        {
            refuse!("{key} holds a list or mapping; unset it first, or edit the file");
        }
        self.change(key, |edit| match new.value() {
            Value::Null => edit.remove(&[key]),
            _ => edit.set(&[key], &new, Place::Last),
        })
    }

    /// Removes an extra, or something inside one, if it is there. An emptied parent stays, as `{}` or `[]`.
    pub fn remove(&mut self, path: &[&str]) -> Result<()> {
        refuse_native(path)?;
        self.change(&path.join("."), |edit| edit.remove(path))
    }

    fn set_text(&mut self, key: Key, text: &str) -> Result<()> {
        self.set_native(
            key,
            (!text.trim().is_empty()).then(|| New::Value(text.into())),
        )
    }

    fn set_native(&mut self, key: Key, new: Option<New>) -> Result<()> {
        self.change(key.yaml(), |edit| {
            let spelled =
                |edit: &Edit, key| edit.parsed.find(key).map(|(spelled, _)| spelled.clone());
            let Some(new) = new else {
                // A second spelling, such as `Status`, would otherwise take the place of the first.
                while let Some(spelled) = spelled(edit, key.yaml()) {
                    edit.remove(&[&spelled])?;
                }
                return Ok(());
            };
            let earlier = Key::ALL
                .into_iter()
                .filter(|earlier| *earlier < key)
                .rev()
                .find_map(|earlier| {
                    spelled(edit, earlier.yaml())
                        .or_else(|| spelled(edit, TITLE).filter(|_| earlier == Key::Name))
                });
            let name = spelled(edit, key.yaml()).unwrap_or_else(|| key.yaml().to_owned());
            edit.set(
                &[&name],
                &new,
                earlier.as_deref().map_or(Place::First, Place::After),
            )
        })
    }

    /// Applies `change` to the frontmatter, all or nothing.
    fn change(
        &mut self,
        what: &str,
        change: impl FnOnce(&mut Edit) -> Result<(), &'static str>,
    ) -> Result<()> {
        let path = &self.fiber.path;
        let mut edit = self.edit.clone();
        change(&mut edit).map_err(|why| {
            Error::Refused(format!(
                "cannot change {what} in {}: {why}; edit the file by hand",
                path.display()
            ))
        })?;
        let old_yaml = std::mem::replace(&mut self.document.yaml, edit.text.clone());
        let read =
            Fiber::from_frontmatter(&self.document, &edit.parsed).map_err(|fault| fault.at(path));
        let fiber = read.inspect_err(|_| self.document.yaml = old_yaml)?;
        let Fiber {
            id,
            path,
            modified_at,
            body,
            ..
        } = std::mem::take(&mut self.fiber);
        (self.edit, self.fiber) = (
            edit,
            Fiber {
                id,
                path,
                modified_at,
                body,
                ..fiber
            },
        );
        Ok(())
    }
}

/// The list `items`, made to hold `tags`. What stays keeps its value, and so its bytes: `2025` is still
/// a number, and an item that is all comment, such as `- #idea`, is still there.
fn with_tags(items: &[Node], tags: &[&str]) -> Value {
    let mut tags = tags.iter().copied().peekable();
    let stays = |item: &&Node| {
        let text = item.text().unwrap_or_default().trim();
        text.is_empty() || tags.next_if_eq(&text).is_some()
    };
    let mut list: Vec<Value> = items.iter().filter(stays).map(Node::to_json).collect();
    list.extend(tags.map(Value::from));
    list.into()
}

fn refuse_native(path: &[&str]) -> Result<()> {
    match path.first() {
        Some(key) if Key::from_yaml(key).is_some() || key.eq_ignore_ascii_case(TITLE) => {
            refuse!("{key} is one of felt's own keys, and cannot be set or unset as an extra")
        }
        _ => Ok(()),
    }
}
