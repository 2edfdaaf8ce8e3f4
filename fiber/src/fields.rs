//! From parsed frontmatter to a fiber's own fields, and the extras that are left.

use crate::document::Document;
use crate::error::{Fault, Result};
use crate::key::TITLE;
use crate::yaml::{self, Frontmatter, Node};
use crate::{Fiber, Flaw, Key, Status, Time};

impl Fiber {
    /// The fields that come from frontmatter.
    pub(crate) fn from_frontmatter(
        document: &Document,
        frontmatter: &Frontmatter,
    ) -> Result<Self, Fault> {
        let mut natives = Natives {
            document,
            frontmatter,
            flaws: Vec::new(),
        };
        let mut name = natives.trimmed(Key::Name)?;
        if frontmatter.find(TITLE).is_some() {
            natives.flaws.push(Flaw::LegacyTitle);
            if name.is_none() {
                name = natives
                    .text(Key::Name, TITLE)?
                    .map(|title| title.trim().to_owned());
            }
        }
        Ok(Self {
            uid: natives.trimmed(Key::Uid)?,
            name: name.unwrap_or_default(),
            status: natives.trimmed(Key::Status)?.as_deref().map(Status::read),
            tags: natives.tags()?,
            created_at: natives.time(Key::CreatedAt),
            updated_at: natives.time(Key::UpdatedAt),
            closed_at: natives.time(Key::ClosedAt),
            outcome: natives
                .text(Key::Outcome, Key::Outcome.yaml())?
                .map(str::to_owned),
            due: natives.time(Key::Due),
            description: natives
                .text(Key::Description, Key::Description.yaml())?
                .map(str::to_owned),
            extras: extras(frontmatter)
                .map(|(key, node)| (key.clone(), node.to_json()))
                .collect(),

            flaws: natives.flaws,
            ..Self::default()
        })
    }
}

/// The entries that are neither native nor `title`.
fn extras(frontmatter: &Frontmatter) -> impl Iterator<Item = &(String, Node)> {
    frontmatter.entries.iter().filter(|(key, _)| {
        let native = Key::from_yaml(key)
            .map(Key::yaml)
            .or(key.eq_ignore_ascii_case(TITLE).then_some(TITLE));
        native
            .and_then(|native| frontmatter.find(native))
            .is_none_or(|(winner, _)| winner != key)
    })
}

/// The extras as YAML, sorted by key, with each scalar spelled as in the file.
pub(crate) fn extras_yaml(frontmatter: &Frontmatter) -> String {
    let mut entries: Vec<_> = extras(frontmatter).cloned().collect();
    entries.sort_by(|a, b| a.0.cmp(&b.0));
    if entries.is_empty() {
        String::new()
    } else {
        yaml::document(&Node::Map(entries))
    }
}

/// Reads native values, noting their flaws.
struct Natives<'a> {
    document: &'a Document,
    frontmatter: &'a Frontmatter,
    flaws: Vec<Flaw>,
}

impl<'a> Natives<'a> {
    fn wrong_shape(&self, spelled: &str, wanted: &str) -> Fault {
        let line = self
            .document
            .line_of(yaml::offset_of_key(&self.document.yaml, spelled));
        Fault::new(
            line,
            format!("{spelled} must be {wanted}; put text that starts with a bracket in quotes"),
        )
    }

    fn note_slips(&mut self, key: Key, spelled: &String) {
        if self.frontmatter.unquoted.contains(spelled) {
            self.flaws.push(Flaw::UnquotedColon(key));
        } else if matches!(key, Key::Name | Key::Outcome)
            && self.document.yaml.contains('#')
            && let Some(lost) = yaml::lost_to_comment(&self.document.yaml, spelled)
        {
            self.flaws.push(Flaw::CutByComment(key, lost));
        } else if matches!(key, Key::Name | Key::Outcome)
            && memchr::memchr2(b'!', b'&', self.document.yaml.as_bytes()).is_some()
            && let Some(lost) = yaml::lost_to_markup(&self.document.yaml, spelled)
        {
            self.flaws.push(Flaw::TakenForMarkup(key, lost));
        }
    }

    fn text(&mut self, key: Key, name: &str) -> Result<Option<&'a str>, Fault> {
        let Some((spelled, node)) = self.frontmatter.find(name) else {
            return Ok(None);
        };
        self.note_slips(key, spelled);
        let text = node
            .text()
            .ok_or_else(|| self.wrong_shape(spelled, "text, not a list or mapping"))?;
        Ok(Some(text).filter(|text| !text.trim().is_empty()))
    }

    fn trimmed(&mut self, key: Key) -> Result<Option<String>, Fault> {
        Ok(self
            .text(key, key.yaml())?
            .map(|text| text.trim().to_owned()))
    }

    fn tags(&mut self) -> Result<Vec<String>, Fault> {
        let Some((spelled, node)) = self.frontmatter.find(Key::Tags.yaml()) else {
            return Ok(Vec::new());
        };
        let tags: Option<Vec<&str>> = match node {
            Node::List(items) => items.iter().map(Node::text).collect(),
            _ => node.text().map(|text| text.split(',').collect()),
        };
        let tags = tags.ok_or_else(|| self.wrong_shape(spelled, "a list of words"))?;
        let text = &self.document.yaml;
        let lost = || match node {
            Node::List(_) => yaml::item_lost_to_comment(text, spelled),
            _ => yaml::lost_to_comment(text, spelled),
        };
        if tags.contains(&"")
            && let Some(lost) = lost()
        {
            self.flaws.push(Flaw::CutByComment(Key::Tags, lost));
        }
        Ok(tags
            .into_iter()
            .map(str::trim)
            .filter(|tag| !tag.is_empty())
            .map(str::to_owned)
            .collect())
    }

    fn time(&mut self, key: Key) -> Option<Time> {
        let (_, node) = self.frontmatter.find(key.yaml())?;
        let time = match node.text() {
            Some(text) if text.trim().is_empty() => return None,
            text => text.and_then(Time::parse),
        };
        if time.is_none() {
            let text = node
                .text()
                .map_or_else(|| node.to_json().to_string(), str::to_owned);
            self.flaws.push(Flaw::UnreadableTime(key, text));
        }
        // The original wrote the first instant of year 1 for a time that it did not have.
        time.filter(|time| time.timestamp.as_second() != -62_135_596_800)
    }
}
