//! The tasks of other hosts, as this host's daemon last heard of them.

use anyhow::{Result, bail};
use lifecycle::{Block, Phase};
use serde::Deserialize;
use serde_json::Value;

use super::row::Row;
use crate::context::Context;
use crate::remote::remote_rows;

/// The rows of every other host, or of `only`, and a warning for each host that is stale.
pub(super) fn rows(context: &Context, only: Option<&str>) -> Result<(Vec<Row>, Vec<String>)> {
    let board = context.ask_if_up("/fibers/composite")?;
    let is_down = board.is_null();
    if let Some(name) = only.filter(|name| board["origins"][name].is_null()) {
        bail!(
            "this host knows no host {name:?}; `shuttle fleet` lists them, while the daemon runs"
        );
    }
    let is_wanted = |host: &str| only.is_none_or(|only| only == host);
    let rows = remote_rows(&board).filter_map(|row| {
        let host = row["origin"].as_str().filter(|host| is_wanted(host))?;
        read(row, host, board["origins"][host]["stale"] == true)
    });
    let origins = board["origins"].as_object().into_iter().flatten();
    let warnings = origins
        .filter(|(host, origin)| {
            is_wanted(host) && origin["kind"] == "remote" && origin["stale"] == true
        })
        .map(|(host, _)| {
            format!(
                "{host} is out of reach, so its tasks are as last heard; `shuttle fleet` says why"
            )
        });
    let down = is_down.then(|| "no daemon is running, so the other hosts are left out".to_owned());
    Ok((rows.collect(), warnings.chain(down).collect()))
}

fn read(row: &Value, host: &str, is_stale: bool) -> Option<Row> {
    let (fiber, runtime, why) = (&row["fiber"], &row["runtime"], &row["card"]["reason"]);
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let block = Block::read(fiber["shuttle"].as_object()?);
    let state = match fiber["status"].as_str() {
        _ if runtime.is_object() => "running",
        Some("closed") => "closed",
        Some("open") => "paused",
        Some("active") if row["card"]["column"] == "scheduled" => "scheduled",
        Some("active") => "idle",
        _ => "unknown",
    };
    let schedule = block.resolve_schedule().ok().flatten();
    Some(Row {
        fiber_id: text(&fiber["slug"]).or_else(|| text(&fiber["id"]))?,
        uid: text(&fiber["id"]),
        origin: Some(host.to_owned()),
        stale: Some(is_stale),
        kind: block.kind().as_str(),
        agent: text(&row["card"]["agent"]),
        state,
        running: state == "running",
        session: text(&runtime["tmux_session"]),
        thread_id: text(&runtime["thread_id"]),
        next_due_at: (schedule.filter(|_| fiber["status"] == "active")).and_then(|schedule| {
            Some(schedule.display(schedule.next_after(jiff::Timestamp::now())?))
        }),
        last_run_at: block.runtime.markers.dispatched_at,
        phase: Phase::deserialize(&runtime["phase"]).ok(),
        phase_reason: text(&runtime["phase_reason"]),
        reason_code: text(&why["code"])?,
        reason: text(&why["text"])?,
        is_notable: why["is_hold"] == true,
    })
}
