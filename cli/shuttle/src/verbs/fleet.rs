use anyhow::Result;
use serde_json::Value;

use crate::context::Context;
use crate::output;
use crate::remote::items;

/// Show every host: how it was found, its health, version and workers
#[derive(clap::Args)]
pub(crate) struct Args {}

pub(crate) fn run(_: Args, context: &Context) -> Result<()> {
    let fleet = context.client()?.get("/fleet")?.success()?;
    let header = ["HOST", "FOUND", "HEALTH", "VERSION", "WORKERS", "NOTE"].map(String::from);
    let own = cells(&fleet, &fleet["host"], "this host", "up", String::new());
    let rows = [header, own].into_iter();
    let mut text = output::table(rows.chain(items(&fleet["remotes"]).map(remote)));
    if items(&fleet["remotes"]).next().is_none() {
        text += "\n\nNo other host is known; `shuttle doctor` says how the search went, and `shuttle remotes add` names one.";
    }
    context.show(&fleet, text)?;
    fleet["error"].as_str().into_iter().for_each(output::warn);
    Ok(())
}

fn remote(remote: &Value) -> [String; 6] {
    let health = &remote["health"];
    let error = health["last_error"].as_str();
    let heard_at = health["last_polled_at"]
        .as_str()
        .and_then(|time| time.parse().ok())
        .map(output::when);
    let state = match (health["stale"] == true, error, &heard_at) {
        (false, ..) if health["link"] == "polled" => "polled",
        (false, ..) => "linked",
        (true, None, _) => "connecting",
        (true, _, None) => "unreached",
        (true, ..) => "stale",
    };
    let since = heard_at.filter(|_| health["stale"] == true);
    let since = since.map(|time| format!("last heard {time}"));
    let name = remote["name"].as_str().unwrap_or_default();
    let reset = match health["recovery"]["state"].as_str() {
        None | Some("healthy") => None,
        Some("tripped") => Some(format!("`shuttle daemon reset {name}` tries to revive it")),
        Some(state) => Some(format!("recovery: {state}")),
    };
    // What ssh said tells more than that the tunnel is shut.
    let error = health["recovery"]["last_error"].as_str().or(error);
    let note: Vec<_> = [since.as_deref(), error, reset.as_deref()]
        .into_iter()
        .flatten()
        .collect();
    let source = remote["source"].as_str().unwrap_or_default();
    cells(remote, &remote["name"], source, state, note.join("; "))
}

fn cells(host: &Value, name: &Value, found: &str, health: &str, note: String) -> [String; 6] {
    let workers = match (host["workers"].as_u64(), host["max_workers"].as_u64()) {
        (Some(workers), Some(most @ 1..)) => format!("{workers} of {most}"),
        _ => "-".to_owned(),
    };
    let version = host["build"]["mix_vsn"].as_str().unwrap_or("-");
    let name = name.as_str().unwrap_or_default();
    [name, found, health, version, &workers, &note].map(String::from)
}
