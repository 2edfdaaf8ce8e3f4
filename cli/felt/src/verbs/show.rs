//! `felt show`.

use std::fmt::Display;

use fiber::links::{self, Citation, Consumer, Graph};
use fiber::{Draft, Error, Fiber, Result, Store, Time};
use serde::Serialize;

use super::without_repeats;
use crate::context::{Context, keep, warn_of_dates, warn_of_gaps};
use crate::listing::{count, print_name};
use crate::printer::{DIM, Printer};

/// Print a fiber, or one part of it
#[derive(clap::Args, Clone, Debug)]
#[group(id = "show")]
#[command(after_help = "Examples:
  felt show fix-login
  felt show fix-login -d summary
  felt show fix-login --field status
  felt show fix-login --citations")]
pub struct Args {
    /// The fiber: an id, a unique part of one, or a ULID
    #[arg(add = crate::fiber_ids())]
    pub id: String,

    /// How much to print
    #[arg(short, long, value_enum, value_name = "LEVEL", default_value_t = Detail::Full)]
    detail: Detail,

    /// Only the body, and the line of the file that it starts on
    #[arg(short, long, group = "part")]
    body: bool,

    /// Only this frontmatter key, as written
    #[arg(long, value_name = "KEY", group = "part")]
    field: Option<String>,

    /// Only the fibers that link to it
    #[arg(long, group = "part")]
    citations: bool,

    /// Only the fibers that have it among their inputs
    #[arg(long, group = "part")]
    consumers: bool,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq)]
enum Detail {
    /// The name and tags
    Name,
    /// The main fields, and the size of the rest
    Compact,
    /// Those, the links both ways, and the first paragraph
    Summary,
    /// Everything
    Full,
}

/// Prints the fiber that `args` names.
pub fn run(args: Args, context: &mut Context) -> Result<()> {
    let json = context.globals.json;
    if json && args.field.is_some() {
        return Err(Error::Refused(
            "--field prints text, so it cannot go with --json".into(),
        ));
    }
    let store = context.store()?;
    let found = context.resolve(&store, &args.id)?;
    let store = found.enclosing.as_ref().unwrap_or(&store);
    let draft = Draft::read(&found.path, &found.id)?;
    let (fiber, out) = (draft.fiber(), &mut context.out);
    warn_of_dates(fiber);

    if let Some(key) = &args.field {
        out.data(&draft.field(key));
    } else if args.body && json {
        out.json(
            &serde_json::json!({ "body": fiber.body, "body_start_line": draft.body_start_line() }),
        );
    } else if args.body {
        out.line(format!("Body start line: {}", draft.body_start_line()));
        if !fiber.body.is_empty() {
            out.end().data(&format!("{}\n", fiber.body));
        }
    } else if args.citations {
        print_references::<Citation>(context, store, &fiber.id);
    } else if args.consumers {
        print_references::<Consumer>(context, store, &fiber.id);
    } else if json {
        let mut fiber = fiber.clone();
        context.facet.iter().for_each(|facet| facet(&mut fiber));
        out.json(&fiber);
    } else if args.detail == Detail::Name {
        print_name(out, fiber).end();
    } else {
        print_card(out, store, &draft, args.detail);
    }
    Ok(())
}

/// A way in which other fibers refer to one.
trait Reference: Sized + Ord + Display + Serialize {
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
fn print_references<R: Reference>(context: &mut Context, store: &Store, id: &str) {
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

fn print_card(out: &mut Printer, store: &Store, draft: &Draft, detail: Detail) {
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
