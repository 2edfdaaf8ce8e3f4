use std::collections::HashMap;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use crate::Exit;
use crate::client::Client;
use crate::context::Context;

/// Check that every fiber the daemons see has one ULID of its own, and every open task a host
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A daemon to ask, as http://HOST:PORT or unix://PATH; may be repeated [default: this host's]
    #[arg(long, value_name = "URL")]
    daemon_url: Vec<String>,
}

#[derive(Serialize)]
struct Finding<'a> {
    /// `missing_uid`, `duplicate_uid`, `uid_skew` or `hostless`.
    kind: &'static str,
    host: &'a str,
    fiber_id: &'a str,
    message: String,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let at = |url| context.env.clone().with("SHUTTLE_DAEMON_URL", url);
    let mut daemons: Vec<_> = args.daemon_url.iter().map(at).collect();
    daemons.extend(args.daemon_url.is_empty().then(|| context.env.clone()));
    let ask = |env| Client::new(env)?.get("/fibers")?.success();
    let feeds = daemons.iter().map(ask).collect::<Result<Vec<_>>>()?;

    let findings = findings(&feeds);
    let line = |found: &Finding| format!("{}: {}: {}", found.host, found.fiber_id, found.message);
    let text = match findings.is_empty() {
        true => "Identity OK".to_owned(),
        false => findings.iter().map(line).collect::<Vec<_>>().join("\n"),
    };
    context.show(
        &json!({"ok": findings.is_empty(), "findings": findings}),
        text,
    )?;
    match findings.is_empty() {
        true => Ok(()),
        false => Err(Exit(1).into()),
    }
}

fn findings(feeds: &[Value]) -> Vec<Finding<'_>> {
    let (mut findings, mut first_seen) = (Vec::new(), HashMap::new());
    for feed in feeds {
        let host = feed["host"].as_str().unwrap_or_default();
        let mut holders = HashMap::new();
        for fiber in feed["fibers"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|row| &row["fiber"])
        {
            let (id, slug) = (
                fiber["id"].as_str().unwrap_or_default(),
                fiber["slug"].as_str(),
            );
            let fiber_id = slug.unwrap_or(id);
            let mut note = |kind, message: String| {
                findings.push(Finding {
                    kind,
                    host,
                    fiber_id,
                    message,
                });
            };
            let block = &fiber["shuttle"];
            let is_hostless = block.is_object() && block["host"].as_str().is_none_or(str::is_empty);
            if is_hostless && fiber["status"] != "closed" {
                note("hostless", "no daemon will run it; set shuttle.host".into());
            }
            // A feed gives the path id in `slug` only when `id` is a ULID.
            if slug.is_none() {
                note(
                    "missing_uid",
                    "it has no ULID; run `felt backfill-ids`".into(),
                );
                continue;
            }
            if let Some(twin) = holders.insert(id, fiber_id) {
                note(
                    "duplicate_uid",
                    format!("{twin} has the same ULID; delete the id line from the copy"),
                );
            }
            let (other, known) = *first_seen.entry(fiber_id).or_insert((host, id));
            if other != host && known != id {
                note(
                    "uid_skew",
                    format!("it is {id} here and {known} on {other}; sync the store"),
                );
            }
        }
    }
    findings
}
