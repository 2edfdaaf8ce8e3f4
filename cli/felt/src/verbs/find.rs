use fiber::search::Match;
use fiber::{Error, Listing, Result};

use crate::context::{Context, keep, warn_of_gaps};
use crate::listing::{self, Search};
use crate::printer::DIM;

const DEFAULT_LIMIT: usize = 20;

/// Search the whole store, beyond this project's view of it
///
/// It matches as ls does. Local hits come first, then the others under their full ids, which every
/// verb accepts.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  felt find cookie
  felt find -t decision --limit 0
  felt find -r \"time ?out\" --body")]
pub(crate) struct Args {
    #[command(flatten)]
    search: Search,

    /// Print at most N hits from outside the view, or all of them with 0 [default: 20; all in JSON]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
}

pub(crate) fn run(Args { search, limit }: Args, context: &mut Context) -> Result<()> {
    if !search.is_narrowed() {
        return Err(Error::Refused(
            "find needs a query, --tag or --has-field; to list everything, use `felt ls -s all`"
                .into(),
        ));
    }
    let (filter, store) = (search.filter()?, context.store()?);
    let mut local = context.index(&store).search(&filter);
    let mut outer = store.enclosing().map_or_else(Vec::new, |enclosing| {
        let (index, is_outside) = (keep(enclosing.index()), |id: &str| {
            store.local_id(id).is_none()
        });
        warn_of_gaps(index, is_outside);
        index
            .search(&filter)
            .into_iter()
            .filter(|found| is_outside(found.entry.id()))
            .collect()
    });
    let enclosing = store.enclosing().unwrap_or(&store).root();
    let cap = |default| {
        Some(limit.unwrap_or(default))
            .filter(|limit| *limit > 0)
            .unwrap_or(usize::MAX)
    };

    if context.globals.json {
        let outer = outer
            .into_iter()
            .take(cap(0))
            .map(|found| (found, enclosing));
        let hits: Vec<(Match, _)> = local
            .into_iter()
            .map(|found| (found, store.dir()))
            .chain(outer)
            .collect();
        let (out, listing) = context.for_json(search.body);
        out.json_array(&hits, |(found, store)| Listing {
            store: Some(store),
            ..listing(found.entry)
        });
        return Ok(());
    }

    let out = &mut context.out;
    let closed = match search.has_status() {
        true => 0,
        false => listing::withhold_closed(&mut local) + listing::withhold_closed(&mut outer),
    };
    let [local, outer] = [local, outer].map(|matches| listing::rows(&matches, !search.verbose));
    listing::print_rows(out, &local);
    if !outer.is_empty() {
        if !local.is_empty() {
            out.end();
        }
        let place = if local.is_empty() {
            "in"
        } else {
            "elsewhere in"
        };
        out.span(DIM, &format!("── {place} {} ──", enclosing.display()))
            .end();
        let (shown, rest) = outer.split_at(cap(DEFAULT_LIMIT).min(outer.len()));
        listing::print_rows(out, shown);
        if !rest.is_empty() {
            out.span(
                DIM,
                &format!("… {} more; narrow the search, or add --limit 0", rest.len()),
            )
            .end();
        }
    } else if local.is_empty() {
        search.print_nothing_found(out);
    }
    listing::print_closed_hint(out, closed);
    Ok(())
}
