//! `--citations` and `--consumers`.

use std::fmt::Display;

use fiber::Store;
use fiber::links::{Citation, Consumer, Graph};
use serde::Serialize;

use crate::context::{Context, keep};

/// A way in which other fibers refer to one.
pub(super) trait Reference: Sized + Ord + Display + Serialize {
    const NONE: &str;
    fn to(id: &str, graph: &Graph) -> Vec<Self>;
    /// The source's id and name, and the target's id.
    fn ends(&mut self) -> (&str, &str, &mut String);
}

impl Reference for Citation {
    const NONE: &str = "No fiber links to";

    fn to(id: &str, graph: &Graph) -> Vec<Self> {
        graph.citations(id)
    }

    fn ends(&mut self) -> (&str, &str, &mut String) {
        (&self.source, &self.source_name, &mut self.target)
    }
}

impl Reference for Consumer {
    const NONE: &str = "No fiber takes an input from";

    fn to(id: &str, graph: &Graph) -> Vec<Self> {
        graph.consumers(id)
    }

    fn ends(&mut self) -> (&str, &str, &mut String) {
        (&self.source, &self.source_name, &mut self.target)
    }
}

/// The references from the view, under local ids, and from the rest of the enclosing store.
pub(super) fn print_references<R: Reference>(context: &mut Context, store: &Store, id: &str) {
    let mut references = R::to(id, &Graph::new(context.index(store)));
    if let Some(enclosing) = store.enclosing() {
        for mut reference in R::to(&store.outer_id(id), &Graph::new(keep(enclosing.index()))) {
            let (source, _, target) = reference.ends();
            if store.local_id(source).is_none() {
                id.clone_into(target);
                references.push(reference);
            }
        }
        references.sort();
    }
    if context.globals.json {
        return context.out.json(&references);
    }
    if references.is_empty() {
        context.out.line(format!("{} {id}.", R::NONE));
    }
    for mut reference in references {
        context
            .out
            .plain(&reference.to_string())
            .plain("  ")
            .line(reference.ends().1);
    }
}
