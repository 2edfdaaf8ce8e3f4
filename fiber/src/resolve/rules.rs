//! The rules that turn what someone typed into an id. They do no I/O of their own.

use std::path::PathBuf;

use super::Ids;
use crate::id;

/// The ids of one store. An exact id can be confirmed without listing them all.
pub(crate) trait Names: Sync {
    fn contains(&self, id: &str) -> bool;
    fn stray_at(&self, id: &str) -> Option<PathBuf>;
    fn all(&self) -> &Ids;
}

impl Names for Ids {
    fn contains(&self, id: &str) -> bool {
        self.contains(id)
    }

    fn stray_at(&self, _: &str) -> Option<PathBuf> {
        None
    }

    fn all(&self) -> &Ids {
        self
    }
}

/// The rule that answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rule {
    /// The id itself, from some scope of the chain.
    Exact,
    /// The only id that starts so.
    Completion,
    /// The only id that ends so.
    Tail,
    /// A search of the enclosing store, which is exact if it went by the chain.
    Enclosing { exact: bool },
    /// The only fiber with the same last segment.
    Rescue,
}

impl Rule {
    pub(crate) fn is_guess(self) -> bool {
        !matches!(
            self,
            Self::Exact | Self::Tail | Self::Enclosing { exact: true }
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Hit {
    pub id: String,
    /// Whether the fiber is outside the view, so that `id` is the enclosing store's.
    pub outside: bool,
    pub rule: Rule,
}

#[derive(Debug)]
pub(crate) enum Miss<'a> {
    Nothing,
    Ambiguous(&'a [String]),
    Stray(PathBuf),
}

type Answer<'a> = Result<Option<Hit>, Miss<'a>>;

#[derive(Clone, Copy)]
pub(crate) struct Resolver<'a> {
    pub local: &'a dyn Names,
    /// A view's prefix, and its enclosing store.
    pub enclosing: Option<(&'a str, &'a dyn Names)>,
    /// A link tries the query as a full id first, even without a `/`.
    pub for_links: bool,
}

/// The id that a view with this prefix has for an id of its enclosing store.
pub(crate) fn in_view<'a>(outer_id: &'a str, prefix: &str) -> Option<&'a str> {
    if outer_id == prefix {
        Some(id::basename(outer_id))
    } else {
        id::below(outer_id, prefix)
    }
}

fn local(id: &str, rule: Rule) -> Hit {
    Hit {
        id: id.to_owned(),
        outside: false,
        rule,
    }
}

impl<'a> Resolver<'a> {
    /// Resolves a [clean](id::clean) query from `scope`.
    pub(crate) fn resolve(&self, query: &str, scope: &str) -> Result<Hit, Miss<'a>> {
        if query.is_empty() {
            return Err(Miss::Nothing);
        }
        let steps = [
            Self::exact,
            Self::in_enclosing_exactly,
            Self::inferred,
            Self::in_enclosing,
        ];
        for step in steps {
            if let Some(hit) = step(self, query, scope)? {
                return Ok(hit);
            }
        }
        self.rescue(query).ok_or(Miss::Nothing)
    }

    /// The query without the view's prefix, if it has that.
    fn unprefixed<'q>(&self, query: &'q str) -> Option<&'q str> {
        in_view(query, self.enclosing?.0)
    }

    /// The query below each scope of the chain, and then the same without the view's prefix.
    pub(crate) fn exact(&self, query: &str, scope: &str) -> Answer<'a> {
        for query in std::iter::once(query).chain(self.unprefixed(query)) {
            let full_first = (self.for_links || query.contains('/')).then_some("");
            for scope in full_first.into_iter().chain(id::chain(scope)) {
                let mut candidate = id::join(scope, query);
                if query.starts_with("..") {
                    candidate = id::clean(&candidate);
                }
                if self.local.contains(&candidate) {
                    return Ok(Some(Hit {
                        id: candidate,
                        outside: false,
                        rule: Rule::Exact,
                    }));
                }
                if let Some(path) = self.local.stray_at(&candidate) {
                    return Err(Miss::Stray(path));
                }
            }
        }
        Ok(None)
    }

    fn in_enclosing_exactly(&self, query: &str, _scope: &str) -> Answer<'a> {
        match self.enclosing.filter(|_| self.unprefixed(query).is_none()) {
            Some((_, outer)) if outer.contains(query) => Ok(Some(Hit {
                outside: true,
                ..local(query, Rule::Exact)
            })),
            Some((_, outer)) if let Some(path) = outer.stray_at(query) => Err(Miss::Stray(path)),
            _ => Ok(None),
        }
    }

    /// A unique completion along the chain, or else a unique tail.
    fn inferred(&self, query: &str, scope: &str) -> Answer<'a> {
        let ids = self.local.all();
        for query in std::iter::once(query).chain(self.unprefixed(query)) {
            for scope in id::chain(scope) {
                let start = id::join(scope, query);
                match if query.contains('/') {
                    ids.starting_with(&start)
                } else {
                    ids.siblings_starting_with(&start)
                } {
                    [] => {}
                    [only] => return Ok(Some(local(only, Rule::Completion))),
                    several => return Err(Miss::Ambiguous(several)),
                }
            }
            if let [only] = ids.with_tail(query) {
                return Ok(Some(local(only, Rule::Tail)));
            }
        }
        Ok(None)
    }

    fn in_enclosing(&self, query: &str, scope: &str) -> Answer<'a> {
        let Some((prefix, outer)) = self.enclosing else {
            return Ok(None);
        };
        let resolver = Self {
            local: outer,
            enclosing: None,
            ..*self
        };
        let scope = id::join(prefix, scope);
        let hit = match resolver.exact(query, &scope)? {
            None => resolver.inferred(query, &scope).unwrap_or_default(),
            exact => exact,
        };
        let outside = hit.filter(|hit| in_view(&hit.id, prefix).is_none());
        Ok(outside.map(|hit| Hit {
            outside: true,
            rule: Rule::Enclosing {
                exact: hit.rule == Rule::Exact,
            },
            ..hit
        }))
    }

    pub(crate) fn rescue(&self, query: &str) -> Option<Hit> {
        let (ids, name) = (self.local.all(), id::basename(query));
        match (ids.contains(name), ids.with_tail(name)) {
            (true, []) => Some(local(name, Rule::Rescue)),
            (false, [only]) => Some(local(only, Rule::Rescue)),
            _ => None,
        }
    }
}
