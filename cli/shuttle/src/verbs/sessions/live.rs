//! The sessions that this host's workers are in now.

use anyhow::Result;
use harness::Harness;
use lifecycle::Phase;
use serde::Serialize;
use serde_json::json;
use stores::Index;

use super::{Args, address};
use crate::context::Context;
use crate::{activity, output};

#[derive(Serialize)]
struct Live<'a> {
    address: String,
    host: &'a str,
    harness: &'static str,
    id: &'a str,
    title: &'a str,
    cwd: String,
    state: Phase,
    capabilities: [&'static str; 0],
    fiber: &'a str,
    fiber_uid: Option<&'a str>,
    transcript_id: &'a str,
    last_seen: i64,
}

pub(super) fn run(args: &Args, context: &Context) -> Result<()> {
    let site = context.site()?;
    let overview = site.survey(Index::read(&context.listed_stores(site.settings())?))?;
    let host = &site.settings().host_id;
    let state = activity::ask_daemon(context, &overview);
    let sessions: Vec<_> = (overview.workers.values())
        .filter_map(|worker| {
            let (run, harness) = (&worker.run, Harness::from_name(&worker.run.harness));
            let id = run
                .session_uuid
                .as_deref()
                .filter(|_| args.admits(host, harness))?;
            let activity = activity::of(worker, state.as_ref());
            Some(Live {
                address: address(host, harness, id),
                host,
                harness: harness.cli(),
                id,
                title: &run.fiber_id,
                cwd: run.cwd.to_string_lossy().into_owned(),
                state: activity.phase,
                capabilities: [],
                fiber: &run.fiber_id,
                fiber_uid: worker.key.ulid(),
                transcript_id: id,
                last_seen: activity.at.unwrap_or(run.dispatched_at).as_millisecond(),
            })
        })
        .collect();
    let header = ["ADDRESS", "STATE", "FIBER"].map(String::from);
    let row = |live: &Live<'_>| {
        [&live.address, activity::words(live.state), live.fiber].map(String::from)
    };
    let text = match sessions.is_empty() {
        true => "No worker is in a session; `shuttle sessions <fiber>` lists past ones.".to_owned(),
        false => output::table(std::iter::once(header).chain(sessions.iter().map(row))),
    };
    context.show(
        &json!({"host": host, "sessions": sessions, "gaps": []}),
        text,
    )
}
