//! Which references a move would lead astray, and what they should say instead.

use std::collections::BTreeMap;

use super::journal::{Rename, Rewrite};

use crate::error::Result;
use crate::resolve::{Ids, Names, Resolver, Rule};
use crate::{Entry, Index, Store, id};

/// The ids before or after a move, as the outermost store and the view each see them.
struct World<'a> {
    store: &'a Store,
    outer: Ids,
    local: Ids,
}

impl<'a> World<'a> {
    fn new(store: &'a Store, outer_ids: impl Iterator<Item = String>) -> Self {
        let outer: Ids = outer_ids.collect();
        let in_view = outer
            .iter()
            .filter(|_| store.enclosing().is_some())
            .filter_map(|id| store.local_id(id));
        Self {
            store,
            local: in_view.map(str::to_owned).collect(),
            outer,
        }
    }

    /// The outer id that a link in the fiber `source` reaches, and by which rule.
    fn follow(&self, query: &str, source: &str) -> Option<(String, Rule)> {
        let from_outside = Resolver {
            local: &self.outer,
            enclosing: None,
            for_links: true,
        };
        let Some(scope) = self.store.enclosing().and(self.store.local_id(source)) else {
            return from_outside
                .resolve(query, source)
                .ok()
                .map(|hit| (hit.id, hit.rule));
        };
        let enclosing = Some((self.store.prefix(), &self.outer as &dyn Names));
        let hit = Resolver {
            local: &self.local,
            enclosing,
            for_links: true,
        }
        .resolve(query, scope)
        .ok()?;
        Some((
            if hit.outside {
                hit.id
            } else {
                self.store.outer_id(&hit.id)
            },
            hit.rule,
        ))
    }
}

impl Rename {
    fn apply(&self, id: &str) -> String {
        match id::below(id, &self.from) {
            Some(rest) => id::join(&self.to, rest),
            None if id == self.from => self.to.clone(),
            None => id.to_owned(),
        }
    }
}

/// The target of each link and input of a fiber.
pub(super) fn targets(entry: &Entry) -> impl Iterator<Item = &str> {
    entry
        .links
        .iter()
        .map(|link| link.target.as_str())
        .chain(entry.fiber.inputs().map(|input| input.source))
}

pub(super) fn after_move(
    local: &Index,
    outer: Option<&Index>,
    rename: &Rename,
) -> Result<Vec<Rewrite>> {
    let store = local.store();
    let outer_ids = outer
        .iter()
        .flat_map(|outer| outer.files())
        .map(|file| file.id.clone());
    let before = World::new(
        store,
        local
            .files()
            .map(|file| store.outer_id(&file.id))
            .chain(outer_ids),
    );
    let after = World::new(store, before.outer.iter().map(|id| rename.apply(id)));

    let mut rewrites = Vec::new();
    let inside = local
        .entries
        .iter()
        .map(|entry| (store.outer_id(entry.id()), entry));
    let outside = outer
        .iter()
        .flat_map(|outer| &outer.entries)
        .filter(|entry| store.local_id(entry.id()).is_none());
    for (source, entry) in inside.chain(outside.map(|entry| (entry.id().to_owned(), entry))) {
        let respell = |target: &str| {
            Some((
                target.to_owned(),
                respell(&id::clean(target), &source, rename, &before, &after)?,
            ))
        };
        let new_targets: BTreeMap<String, String> = targets(entry).filter_map(respell).collect();
        if !new_targets.is_empty() {
            rewrites.push(Rewrite::rehearse(
                entry,
                rename.apply(&source),
                new_targets,
            )?);
        }
    }
    Ok(rewrites)
}

/// What `query` must become in the fiber `source`, if it cannot stay.
fn respell(
    query: &str,
    source: &str,
    rename: &Rename,
    before: &World,
    after: &World,
) -> Option<String> {
    // A link that only a rescue saves was stale already.
    let (old, old_rule) = before
        .follow(query, source)
        .filter(|(_, rule)| *rule != Rule::Rescue)?;
    let (target, new_source) = (rename.apply(&old), rename.apply(source));
    let is_as_sure = |rule| match rule {
        Rule::Rescue => false,
        Rule::Enclosing { .. } => matches!(old_rule, Rule::Enclosing { .. }),
        _ => true,
    };
    if after
        .follow(query, &new_source)
        .is_some_and(|(id, rule)| id == target && is_as_sure(rule))
    {
        return None;
    }
    let ancestor = id::chain(source).find(|ancestor| id::below(&old, ancestor) == Some(query));
    let relative = ancestor.and_then(|ancestor| id::below(&target, &rename.apply(ancestor)));
    let local = after
        .store
        .local_id(&target)
        .filter(|_| after.store.local_id(&new_source).is_some());
    let is_exact = |spelling: &&str| {
        after
            .follow(spelling, &new_source)
            .is_some_and(|(id, rule)| id == target && rule == Rule::Exact)
    };
    let spelling = relative
        .into_iter()
        .chain(local)
        .find(is_exact)
        .unwrap_or(&target);
    (spelling != query).then(|| spelling.to_owned())
}
