//! A fiber as labelled lines, in more or less detail.

use std::fmt::Display;

use fiber::links::{self, Graph};
use fiber::{Draft, Fiber, Store, Time};

use super::Detail;
use crate::context::{keep, warn_of_gaps};
use crate::listing::count;
use crate::printer::{DIM, Printer};
use crate::verbs::without_repeats;

pub(super) fn print_card(out: &mut Printer, store: &Store, draft: &Draft, detail: Detail) {
    let fiber = draft.fiber();
    let mut card = Card(out);
    card.field("ID", &fiber.id);
    card.field("Name", &fiber.name);
    card.list("Status", &fiber.status);
    card.list("Tags", &fiber.tags);
    let due = fiber.due.map(|due| due.civil().date());
    let outcome = fiber.outcome.as_deref().unwrap_or_default();

    if detail == Detail::Full {
        card.references(store, fiber);
        card.list("Due", due);
        card.list("Created", fiber.created_at.map(to_the_second));
        card.list("Closed", fiber.closed_at.map(to_the_second));
        card.field("Outcome", outcome);
        if !fiber.extras.is_empty() {
            out.end().span(DIM, "Frontmatter:").end();
            draft.extras_yaml().lines().fold(&mut *out, |out, line| {
                out.plain(if line.is_empty() { "" } else { "  " })
                    .line(line)
            });
        }
        if !fiber.body.is_empty() {
            out.end().lines(&fiber.body);
        }
        return;
    }

    let is_summary = detail == Detail::Summary;
    card.list("Due", due.filter(|_| is_summary));
    card.field("Outcome", outcome);
    if is_summary {
        card.references(store, fiber);
    }
    card.list(
        "Body",
        (!fiber.body.is_empty()).then(|| count(fiber.body.lines().count(), "line")),
    );
    card.list(
        "Frontmatter",
        fiber
            .extras
            .keys()
            .collect::<std::collections::BTreeSet<_>>(),
    );
    if is_summary && !fiber.body.is_empty() {
        let lede = lede(&fiber.body);
        out.end().lines(&lede);
        if fiber.body.len() > lede.len() {
            out.span(
                DIM,
                &format!("[... {} more chars]", fiber.body.len() - lede.len()),
            )
            .end();
        }
    }
}

/// Labelled lines, each left out if it has nothing to say.
struct Card<'a>(&'a mut Printer);

impl Card<'_> {
    fn field(&mut self, label: &str, value: &str) {
        if !value.is_empty() {
            self.0
                .span(DIM, &format!("{:9} ", format!("{label}:")))
                .lines(value);
        }
    }

    fn list(&mut self, label: &str, values: impl IntoIterator<Item = impl Display>) {
        let values: Vec<String> = values.into_iter().map(|value| value.to_string()).collect();
        self.field(label, &values.join(", "));
    }

    fn references(&mut self, store: &Store, fiber: &Fiber) {
        let index = keep(store.index());
        warn_of_gaps(index, |id| id != fiber.id);
        let graph = Graph::new(index);
        let links = links::in_body(&fiber.body);
        self.list(
            "Refs",
            without_repeats(
                links
                    .iter()
                    .map(|link| graph.spelled_out(link, &fiber.id).to_string()),
            ),
        );
        self.list("Cited by", graph.citations(&fiber.id));
        self.list("Consumed by", graph.consumers(&fiber.id));
    }
}

fn to_the_second(time: Time) -> String {
    let whole = jiff::Timestamp::from_second(time.timestamp.as_second()).unwrap_or(time.timestamp);
    whole.display_with_offset(time.offset).to_string()
}

/// The first paragraph, after the subheadings that lead to it and without any title.
fn lede(body: &str) -> String {
    let is_heading = |line: &str| {
        line.starts_with('#')
            && line
                .trim_start_matches('#')
                .chars()
                .next()
                .is_none_or(char::is_whitespace)
    };
    let mut lines = body.lines().peekable();
    let mut lede = Vec::new();
    while let Some(line) = lines.next_if(|line| line.trim().is_empty() || is_heading(line.trim())) {
        lede.extend(Some(line).filter(|line| line.trim().starts_with("##")));
    }
    lede.extend(lines.take_while(|line| !line.trim().is_empty() && !is_heading(line.trim())));
    lede.join("\n")
}
