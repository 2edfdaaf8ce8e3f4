//! The sessions that the fleet's workers are in now.

use anyhow::Result;
use harness::Harness;
use lifecycle::Phase;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stores::Index;

use super::{Args, address};
use crate::context::Context;
use crate::remote::remote_rows;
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
    let board = context.ask_if_up("/fibers/composite").unwrap_or_default();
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
        .chain(remote_rows(&board).filter_map(|row| on_other_host(row, &board, args)))
        .collect();
    let origins = board["origins"].as_object().into_iter().flatten();
    let gaps: Vec<_> = origins
        .filter(|(_, origin)| origin["kind"] == "remote" && origin["stale"] == true)
        .map(|(host, origin)| {
            output::warn(format_args!(
                "{host} is out of reach, so its sessions are left out"
            ));
            json!({"host": host, "error": origin["last_error"]})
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
        &json!({"host": host, "sessions": sessions, "gaps": gaps}),
        text,
    )
}

fn on_other_host<'a>(row: &'a Value, board: &Value, args: &Args) -> Option<Live<'a>> {
    let (host, fiber, runtime) = (row["origin"].as_str()?, &row["fiber"], &row["runtime"]);
    let harness = Harness::from_name(fiber["shuttle"]["resolved"]["agent"]["cli"].as_str()?);
    let id = runtime["session_uuid"].as_str()?;
    let (slug, uid) = (fiber["slug"].as_str(), fiber["id"].as_str()?);
    (args.admits(host, harness) && board["origins"][host]["stale"] == false).then(|| Live {
        address: address(host, harness, id),
        host,
        harness: harness.cli(),
        id,
        title: slug.unwrap_or(uid),
        cwd: fiber["shuttle"]["project_dir"]
            .as_str()
            .unwrap_or_default()
            .to_owned(),
        state: Phase::deserialize(&runtime["phase"]).unwrap_or_default(),
        capabilities: [],
        fiber: slug.unwrap_or(uid),
        fiber_uid: slug.map(|_| uid),
        transcript_id: id,
        last_seen: runtime["last_activity_at"].as_i64().unwrap_or_default(),
    })
}
