mod page;
mod remote;
mod row;

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::Result;
use dispatch::{Card, LiveWorker, Overview};
use fiber::Fiber;
use lifecycle::{Ending, Reason};
use serde_json::Value;
use stores::Index;

use self::row::{Daemon, REVIEWING, Row};
use crate::context::Context;
use crate::output;

const WATCH_INTERVAL: Duration = Duration::from_secs(1);
const REVIEWS_NAMED: usize = 5;

/// Show where each task stands, and why one is not running
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Show this fiber alone, in full
    fiber: Option<String>,
    /// Include closed tasks, as JSON always does
    #[arg(long)]
    closed: bool,
    /// Include workers' tmux sessions that match no fiber
    #[arg(long)]
    include_orphans: bool,
    /// Include the other hosts of the fleet
    #[arg(long)]
    all: bool,
    /// Show only this host of the fleet
    #[arg(long, value_name = "NAME", conflicts_with = "all")]
    remote: Option<String>,
    /// Keep it current, until Ctrl-C
    #[arg(short, long)]
    watch: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let mut shown = String::new();
    loop {
        let (value, text, problems) = match &args.fiber {
            Some(query) => one(query, context)?,
            None => all(&args, context)?,
        };
        let frame = format!("{value}{text}{problems:?}");
        if frame != shown {
            if args.watch && !context.json && std::io::stdout().is_terminal() {
                output::clear_screen()?;
            }
            context.show(&value, text)?;
            problems.iter().for_each(output::warn);
            shown = frame;
        }
        if !args.watch {
            return Ok(());
        }
        std::thread::sleep(WATCH_INTERVAL);
    }
}

/// The JSON, the text, and what is wrong with the stores or the settings.
type Report = (Value, String, Vec<String>);

fn all(args: &Args, context: &Context) -> Result<Report> {
    let site = context.site()?;
    let overview = site.survey(Index::read(&context.listed_stores(site.settings())?))?;
    let daemon = Daemon::ask(context, site.settings());
    let is_shown = |card: &&Card| match card.reason {
        Reason::Unmanaged => false,
        Reason::Closed | Reason::Elsewhere(_) if card.task().is_closed() => {
            args.closed || context.json
        }
        _ => true,
    };
    let cards = overview.cards.iter().filter(is_shown);
    let mut rows: Vec<_> = cards
        .map(|card| Row::new(card, &overview, &daemon))
        .collect();
    let lost = overview.workers.values().filter(|worker| {
        let in_listed_store =
            context.store_dir.is_none() || overview.index.listing(&worker.run.store).is_some();
        in_listed_store && has_lost_its_task(worker, &overview)
    });
    rows.extend(lost.map(|worker| Row::without_task(worker)));
    rows.sort_by(|a, b| a.fiber_id.cmp(&b.fiber_id));
    if args.include_orphans {
        let sessions = super::ps::sessions(&overview, None).into_iter();
        for found in sessions.filter(|found| found.fiber_id.is_none()) {
            if rows
                .iter()
                .all(|row| row.session.as_ref() != Some(&found.session))
            {
                rows.push(Row::orphan(found.session));
            }
        }
    }
    if args.all || args.remote.is_some() {
        for row in &mut rows {
            row.origin = Some(site.settings().host_id.clone());
        }
    }
    let (here, mut problems) = (&*overview.settings.host_id, problems(&overview));
    let only = args
        .remote
        .as_deref()
        .filter(|host| ![here, "local"].contains(host));
    if args.all || only.is_some() {
        let (theirs, warnings) = remote::rows(context, only)?;
        let is_copy = |row: &Row| {
            row.reason_code == "homed_elsewhere" && theirs.iter().any(|other| other.uid == row.uid)
        };
        rows.retain(|row| args.all && !is_copy(row));
        rows.extend(
            (theirs.into_iter()).filter(|row| row.state != "closed" || args.closed || context.json),
        );
        problems.extend(warnings);
    }
    let header = ["FIBER", "KIND", "STATE", "NEXT_DUE_AT", "AGENT", "NOTE"].map(String::from);
    let text = match (&rows[..], overview.index.dirs()) {
        ([], []) if only.is_none() => {
            "There is no store yet; `shuttle up` in a project makes one.".to_owned()
        }
        ([], _) => {
            "No open tasks; `shuttle install` arms a fiber, and --closed lists finished ones."
                .to_owned()
        }
        _ if args.all => {
            let with_host =
                |host: String, [a, b, c, d, e, f]: [String; 6]| [host, a, b, c, d, e, f];
            let cells = |row: &Row| with_host(row.origin.clone().unwrap_or_default(), row.cells());
            output::table(
                std::iter::once(with_host("HOST".to_owned(), header)).chain(rows.iter().map(cells)),
            )
        }
        _ => output::table(std::iter::once(header).chain(rows.iter().map(Row::cells))),
    };
    let reviews = awaiting_review(&overview).filter(|_| only.is_none() && !args.closed);
    let text = text + &reviews.unwrap_or_default();
    Ok((serde_json::to_value(&rows)?, text, problems))
}

/// The table leaves these out with the other closed tasks, though they wait for the user.
fn awaiting_review(overview: &Overview) -> Option<String> {
    let waiting = (overview.cards.iter())
        .filter(|card| card.reason == Reason::Closed && card.task().is_in_review());
    let mut names: Vec<_> = waiting.map(|card| card.task().id.as_str()).collect();
    let more = match names.len() {
        0 => return None,
        1..=REVIEWS_NAMED => String::new(),
        count => format!(" and {} more", count - REVIEWS_NAMED),
    };
    names.truncate(REVIEWS_NAMED);
    let names = names.join(", ");
    Some(format!("\n\nAwaiting review: {names}{more}\n{REVIEWING}"))
}

/// A worker with no card may only be in a store that is not listed, so its file is asked too.
fn has_lost_its_task(LiveWorker { key, run, .. }: &LiveWorker, overview: &Overview) -> bool {
    let is_its = |card: &Card| {
        card.reason != Reason::Unmanaged
            && card
                .worker
                .as_ref()
                .is_some_and(|worker| worker.key == *key)
    };
    let is_task = |fiber: Fiber| fiber.extras.contains_key("shuttle");
    !overview.cards.iter().any(is_its) && !Fiber::read(&run.path, &run.fiber_id).is_ok_and(is_task)
}

fn one(query: &str, context: &Context) -> Result<Report> {
    let site = context.site()?;
    let location = context.locate_anywhere(query, true)?;
    let mut dirs = context.listed_stores(site.settings())?;
    if !dirs.iter().any(|dir| **dir == *location.store) {
        dirs.push(location.store.to_path_buf());
    }
    let overview = site.survey_one(&dirs, &location.path)?;
    let card = overview
        .card_at(&location.path)
        .filter(|card| card.reason != Reason::Unmanaged);
    let Some(card) = card else {
        return Err(lifecycle::VerbError::NoBlock(location.read()?.id).into());
    };
    let row = Row::new(card, &overview, &Daemon::ask(context, site.settings()));
    let mut text = page::page(&row, card);
    let mut detail = row.detail(card);
    if let Some(crash) = card
        .last_run()
        .filter(|run| run.ending == Ending::Crashed && !run.exit.output.is_empty())
    {
        text = format!(
            "{}\n\nIts last worker's output ended:\n{}",
            text.trim_end(),
            crash.exit.output
        );
        detail["last_output"] = crash.exit.output.as_str().into();
    }
    Ok((detail, text, problems(&overview)))
}

fn problems(overview: &Overview) -> Vec<String> {
    let of_stores = overview
        .index
        .listings()
        .iter()
        .filter_map(|listing| listing.problem.clone());
    overview
        .settings
        .problems
        .iter()
        .cloned()
        .chain(of_stores)
        .collect()
}
