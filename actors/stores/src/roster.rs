//! The roles and collaborators that a task may name.

use fiber::{Error, Result, Store};
use serde_json::{Map, Value};

/// A role, and one of its collaborators if any.
pub type Member = (String, Option<String>);

/// The ids of the fibers under `roles/`, without that prefix.
pub struct Roster(Vec<String>);

impl Roster {
    pub fn of(store: &Store) -> Self {
        let store = store.enclosing().unwrap_or(store);
        let files = store
            .walk_under(&store.root().join("roles"), fiber::Mounts::Follow)
            .files;
        Self(
            files
                .iter()
                .filter_map(|file| Some(file.id.strip_prefix("roles/")?.to_owned()))
                .collect(),
        )
    }

    pub fn role(&self, name: &str) -> Result<Member> {
        let name = name.trim_start_matches("roles/");
        if name.contains('/') || !self.0.iter().any(|id| id == name) {
            return Err(Error::Refused(format!(
                "there is no role {name:?}; make one with `felt add roles/NAME TITLE`"
            )));
        }
        Ok((name.to_owned(), None))
    }

    /// Checks a map of each role to its collaborators, and spells it as it is stored.
    pub fn assignment(&self, map: &Map<String, Value>) -> Result<Map<String, Value>> {
        let entry = |(role, names): (&String, &Value)| {
            let misshapen =
                || Error::Refused("an assignment must map each role to a list of names".to_owned());
            let mut slugs = Vec::new();
            let (role, _) = self.role(role)?;
            for name in names.as_array().ok_or_else(misshapen)? {
                let name = name.as_str().ok_or_else(misshapen)?;
                let (_, slug) = self.collaborator(&format!("{role}/{name}"), &[])?;
                slugs.extend(slug.filter(|slug| !slugs.contains(slug)));
            }
            Ok((role, slugs.into()))
        };
        map.iter().map(entry).collect()
    }

    /// A name that several roles share is settled by the roles named beside it.
    pub fn collaborator(&self, name: &str, named_roles: &[Member]) -> Result<Member> {
        let name = name.trim_start_matches("roles/");
        let pairs = self.0.iter().filter_map(|id| id.split_once('/'));
        let is_wanted = |(role, slug): &(&str, &str)| {
            *slug == name || name.split_once('/') == Some((role, slug))
        };
        let mut matches: Vec<_> = pairs
            .filter(|(_, slug)| !slug.contains('/'))
            .filter(is_wanted)
            .collect();
        let is_named =
            |(role, _): &(&str, &str)| named_roles.iter().any(|(named, _)| named == role);
        if matches.iter().any(is_named) {
            matches.retain(is_named);
        }
        match matches[..] {
            [(role, slug)] => Ok((role.to_owned(), Some(slug.to_owned()))),
            [] => Err(Error::Refused(format!(
                "there is no collaborator {name:?}; make one with `felt add roles/ROLE/NAME TITLE`"
            ))),
            [(first, _), (second, _), ..] => Err(Error::Refused(format!(
                "{name:?} is ambiguous; write {first}/{name} or {second}/{name}"
            ))),
        }
    }
}
