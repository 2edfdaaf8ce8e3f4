use fiber::{Changes, Draft, Result, Slug};

use super::split_commas;
use crate::context::{Context, note};

/// Make a fiber, and print its id
///
/// Without a status it is a note, which a plain `felt ls` leaves out. A slug such as
/// starter/feeding goes below the fiber named starter, wherever that is.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  felt add fix-login \"Fix the login page\" -s open -t bug,auth
  felt add fix-login/cookies \"How sessions expire\" -b \"See [[fix-login]].\"")]
pub(crate) struct Args {
    /// Its directory; the last segment is lower-cased and hyphenated, and leading [groups] are tags
    #[arg(add = crate::fiber_ids())]
    slug: String,

    /// Its title
    name: String,

    /// open, active or closed
    #[arg(short, long)]
    status: Option<String>,

    /// A tag (repeatable, comma-separated)
    #[arg(short, long = "tag", value_name = "TAG")]
    tags: Vec<String>,

    /// What came of it
    #[arg(short, long, value_name = "TEXT")]
    outcome: Option<String>,

    /// When it should be done
    #[arg(short = 'D', long, value_name = "YYYY-MM-DD")]
    due: Option<String>,

    /// Its markdown body
    #[arg(short, long, value_name = "TEXT")]
    body: Option<String>,

    /// Take the slug as a path from the top of the store
    #[arg(long)]
    top_level: bool,
}

pub(crate) fn run(args: Args, context: &mut Context) -> Result<()> {
    let store = context.store()?;
    let slug = Slug::parse(&args.slug)?;
    let mut draft = Draft::new(&args.name)?;
    let contents = Changes {
        status: args.status,
        add_tags: [slug.tags, split_commas(&args.tags)].concat(),
        outcome: args.outcome,
        due: args.due,
        body: args.body,
        ..Changes::default()
    };
    contents.apply(&mut draft)?;

    let id = if args.top_level {
        slug.id.clone()
    } else {
        store.place(&slug.id)?
    };
    store.add(&id, &draft)?;
    if id != slug.id {
        note(format_args!(
            "placed at {id}; --top-level would keep it at {}",
            slug.id
        ));
    }
    context.out.line(id);
    Ok(())
}
