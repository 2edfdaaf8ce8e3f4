//! The changes that moves and migrations make.

use std::collections::BTreeMap;

use super::Draft;
use crate::error::Result;
use crate::key::TITLE;
use crate::{Key, document, links};

impl Draft {
    /// Renames the legacy `title` key to `name`, or drops it if there is a name.
    pub(crate) fn retire_title(&mut self) -> Result<()> {
        let Some((title, _)) = self.edit.parsed.find(TITLE).cloned() else {
            return Ok(());
        };
        let name = self.edit.parsed.find(Key::Name.yaml()).cloned();
        self.change(TITLE, |edit| match name {
            Some((_, name)) if name.text().is_some_and(|name| !name.trim().is_empty()) => {
                edit.remove(&[&title])
            }
            Some((blank, _)) => edit
                .remove(&[&blank])
                .and_then(|()| edit.rename(&title, Key::Name.yaml())),
            None => edit.rename(&title, Key::Name.yaml()),
        })
    }

    /// Drops a legacy `(label)=` line from the start of the body, with one blank line after it.
    pub(crate) fn strip_anchor(&mut self) {
        if let Some((_, mut line)) = self.document.anchor() {
            let next = document::lines(&self.document.body[line.end..]).next();
            line.end += next
                .filter(|next| next.trim_ascii().is_empty())
                .map_or(0, <[u8]>::len);
            self.document.body.drain(line);
            self.fiber.body = self.document.body_text();
        }
    }

    /// The target of every link and input, in order.
    pub(crate) fn targets(&self) -> Vec<String> {
        let links = links::occurrences(&self.document.body)
            .into_iter()
            .map(|(link, _)| link.target);
        links
            .chain(self.fiber.inputs().map(|input| input.source.to_owned()))
            .collect()
    }

    /// Replaces the targets of links and inputs, and nothing else about them.
    pub(crate) fn retarget(&mut self, new_targets: &BTreeMap<String, String>) -> Result<()> {
        let inputs = self.fiber.inputs().filter_map(|input| {
            Some((
                input.index,
                input.spelled_with(new_targets.get(input.source)?),
            ))
        });
        for (index, from) in inputs.collect::<Vec<_>>() {
            self.set(&["inputs", &index.to_string(), "from"], from)?;
        }
        let old = &self.document.body;
        let mut links = links::occurrences(old);
        links.sort_by_key(|(_, range)| range.start);
        let (mut body, mut copied) = (Vec::new(), 0);
        for (link, range) in links {
            if let (Some(new), Some(before)) =
                (new_targets.get(&link.target), old.get(copied..range.start))
            {
                body.extend([before, new.as_bytes()].concat());
                copied = range.end;
            }
        }
        body.extend(&old[copied..]);
        self.document.body = body;
        self.fiber.body = self.document.body_text();
        Ok(())
    }
}
