use std::collections::HashMap;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use crate::Exit;
use crate::client::{Client, route};
use crate::context::Context;
use crate::remote::items;

/// Check that every fiber the daemons see has one ULID of its own, and every open task a host
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A daemon to ask, as http://HOST:PORT or unix://PATH; may be repeated [default: the fleet's]
    #[arg(long, value_name = "URL")]
    daemon_url: Vec<String>,
}

#[derive(Serialize)]
struct Finding<'a> {
    /// `missing_uid`, `duplicate_uid`, `uid_skew`, `host_skew`, `hostless` or `unreachable`.
    kind: &'static str,
    host: &'a str,
    fiber_id: &'a str,
    message: String,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let at = |url| Client::new(&context.env.clone().with("SHUTTLE_DAEMON_URL", url));
    let ask = |url| at(url)?.get("/fibers")?.success();
    let feeds = match args.daemon_url.is_empty() {
        true => feeds_of_fleet(&context.client()?)?,
        false => args.daemon_url.iter().map(ask).collect::<Result<_>>()?,
    };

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

/// A host that does not answer gives a feed with an `error`.
fn feeds_of_fleet(client: &Client) -> Result<Vec<Value>> {
    let fleet = client.get("/fleet")?.success()?;
    let others = items(&fleet["remotes"]).map(|remote| &remote["name"]);
    let ask = |host: &str| {
        let reply = client.get(&route("/fibers", &[("origin", host)]));
        let feed = reply.and_then(|reply| reply.success());
        feed.unwrap_or_else(|error| json!({"host": host, "error": error.to_string()}))
    };
    let hosts = std::iter::once(&fleet["host"]).chain(others);
    Ok(hosts.filter_map(Value::as_str).map(ask).collect())
}

fn findings(feeds: &[Value]) -> Vec<Finding<'_>> {
    let (mut findings, mut first_seen) = (Vec::new(), HashMap::new());
    let mut owners = HashMap::new();
    for feed in feeds {
        let host = feed["host"].as_str().unwrap_or_default();
        findings.extend(feed["error"].as_str().map(|error| Finding {
            kind: "unreachable",
            host,
            fiber_id: "-",
            message: error.to_owned(),
        }));
        let mut holders = HashMap::new();
        for fiber in items(&feed["fibers"]).map(|row| &row["fiber"]) {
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
            let owner = block["host"].as_str().unwrap_or("no host");
            let (other, known) = *owners.entry(id).or_insert((host, owner));
            if other != host && known != owner {
                note(
                    "host_skew",
                    format!("it belongs to {owner} here and to {known} on {other}; sync the store"),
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
