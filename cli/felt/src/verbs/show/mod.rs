//! `felt show`.

mod card;
mod references;

use std::path::Path;

use fiber::links::{Citation, Consumer};
use fiber::{Draft, Error, Result};

use self::card::print_card;
use self::references::print_references;
use crate::context::{Context, warn_of_dates};
use crate::listing::print_name;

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
    let found = store.resolve(&args.id, Path::new("."))?;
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
