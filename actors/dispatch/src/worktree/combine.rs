//! Merging commits without a checkout, so that a branch's copy of the store never comes back.

use std::path::Path;

use lifecycle::Checkout;

use super::git::{Git, fields, literal, printed};
use crate::Error;

/// A merge, as a commit or a tree. Where there are conflicts, its files hold git's markers.
pub(super) struct Joined {
    pub(super) id: String,
    pub(super) conflicts: Option<Vec<String>>,
}

pub(super) fn is_in_store(checkout: &Checkout, path: &str) -> bool {
    checkout
        .stores
        .iter()
        .any(|store| Path::new(path).starts_with(store))
}

impl Git<'_> {
    fn merge_tree(self, ours: &str, theirs: &str) -> Result<Joined, Error> {
        let output = self.output(&[
            "merge-tree",
            "--write-tree",
            "--name-only",
            "--no-messages",
            "-z",
            ours,
            theirs,
        ])?;
        let printed = printed(&output.stdout);
        let mut names = fields(&printed).map(str::to_owned);
        match (output.status.code(), names.next()) {
            (Some(code @ (0 | 1)), Some(id)) => Ok(Joined {
                id,
                conflicts: (code == 1).then(|| names.collect()),
            }),
            (Some(129), _) => Err(Error::Worktree(config::oldest::GIT_MERGES.remedy())),
            _ => Err(self.failure(&output)),
        }
    }

    /// A commit that contains both, which is one of them where that will do.
    pub(super) fn join(self, ours: &str, theirs: &str, message: &str) -> Result<Joined, Error> {
        for (one, other) in [(ours, theirs), (theirs, ours)] {
            if self.contains(one, other)? {
                return Ok(Joined {
                    id: one.to_owned(),
                    conflicts: None,
                });
            }
        }
        let tree = self.merge_tree(ours, theirs)?;
        Ok(Joined {
            id: self.commit_tree(&tree.id, &[ours, theirs], message)?,
            ..tree
        })
    }

    /// `commit`, or a child of it whose stores are those of `source`.
    pub(super) fn with_stores_of(
        self,
        commit: &str,
        source: &str,
        checkout: &Checkout,
    ) -> Result<String, Error> {
        if !self
            .changed(commit, source)?
            .iter()
            .any(|path| is_in_store(checkout, path))
        {
            return Ok(commit.to_owned());
        }
        let stores: Vec<_> = checkout.stores.iter().map(literal).collect();
        let tree = self.with_index(commit, |git| {
            let reset = ["reset", "--quiet", "--no-refresh", source, "--"].into_iter();
            git.run(
                &reset
                    .chain(stores.iter().map(String::as_str))
                    .collect::<Vec<_>>(),
            )?;
            git.run(&["write-tree"])
        })?;
        self.commit_tree(
            &tree,
            &[commit],
            "Drop changes to the worktree's copy of the store",
        )
    }

    /// What `tip` was built on: what it shares with `onto`, and those of `others` that it contains.
    pub(crate) fn foundation(
        self,
        onto: &str,
        tip: &str,
        others: &[String],
    ) -> Result<String, Error> {
        let shared = self
            .ask(&["merge-base", "--all", onto, tip])?
            .unwrap_or_default();
        let mut shared = shared.lines();
        let mut base = (shared.next().map(str::to_owned))
            .ok_or_else(|| Error::Worktree(format!("{tip} shares no history with {onto}")))?;
        for other in shared.chain(others.iter().map(String::as_str)) {
            if self.contains(tip, other)? {
                base = self.join(&base, other, "Join")?.id;
            }
        }
        Ok(base)
    }

    /// The tree that merging `tip` into `onto` comes to.
    ///
    /// The stores are as in `onto`, but for what other clones of the target did to them. Dropping that
    /// too would pass for undoing it, when those clones are next merged.
    pub(super) fn merged_tree(
        self,
        onto: &str,
        tip: &str,
        checkout: &Checkout,
    ) -> Result<Joined, Error> {
        let mut mainline = checkout.needs.clone();
        let upstream = self.run(&[
            "for-each-ref",
            "--format=%(upstream)",
            &super::git::head_of(&checkout.target),
        ])?;
        if let Some(upstream) = self.commit(&upstream)? {
            mainline.extend(self.ask(&["merge-base", &upstream, tip])?);
        }
        let mut stores = onto.to_owned();
        for other in &mainline {
            let joined = self.join(&stores, other, "Join")?;
            if let Some(path) = joined
                .conflicts
                .iter()
                .flatten()
                .find(|path| is_in_store(checkout, path))
            {
                return Err(Error::Worktree(format!(
                    "the work that it builds on has another version of {path}; `felt sync --push` on both hosts, and accept it again"
                )));
            }
            stores = joined.id;
        }
        // With the same stores on both sides, the merge has nothing to decide about them.
        let ours = self.with_stores_of(onto, &stores, checkout)?;
        self.merge_tree(&ours, &self.with_stores_of(tip, &stores, checkout)?)
    }
}
