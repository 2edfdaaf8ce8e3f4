use anyhow::Result;
use mesh::{Actor, Agent, Claim, HostsStatus, Request, Summary};
use serde_json::json;

use super::{actor, routes};
use crate::activity;
use crate::context::Context;
use crate::output::{self, when};

/// Show who is on this host's roster, what they have claimed, what is waiting, and how each other host is reached
#[derive(clap::Args)]
pub(super) struct Args {}

pub(super) fn run(_: Args, context: &Context) -> Result<()> {
    let summary: Summary = context.ask_mesh(&Request::Summary)?;
    let agents: Vec<Agent> = context.ask_mesh(&Request::Agents)?;
    let claims: Vec<Claim> = context.ask_mesh(&Request::Claims)?;
    let actors: Vec<Actor> = context.ask_mesh(&Request::Actors)?;
    let hosts: HostsStatus = context.ask_mesh(&Request::HostsStatus)?;
    let mut parts = vec![facts(&summary)];
    parts.extend(routes::describe(&hosts));
    parts.extend((!agents.is_empty()).then(|| roster(&agents)));
    parts.extend((!actors.is_empty()).then(|| actor::table(&actors)));
    parts.extend((!claims.is_empty()).then(|| claim_table(&claims)));
    let all = json!({"summary": summary, "agents": agents, "actors": actors, "claims": claims, "mesh": hosts});
    context.show(&all, parts.join("\n\n"))
}

fn facts(summary: &Summary) -> String {
    let count = |count: u32, verb: &str| match count {
        0 => "0".to_owned(),
        _ => format!("{count}; see `shuttle {verb}`"),
    };
    let delivery = match summary.is_paused {
        true => "paused; `shuttle mesh resume` lets messages through",
        false => "on",
    };
    let facts = [
        ("Host", summary.host.clone()),
        ("Delivery", delivery.to_owned()),
        ("Agents", summary.agents.to_string()),
        ("Rooms", count(summary.counts.rooms, "room")),
        ("Queued", count(summary.counts.queued, "inbox --queued")),
        ("Dead letters", count(summary.counts.dead, "inbox --dead")),
    ];
    output::table(facts.map(|(name, value)| [name.to_owned(), value]))
}

fn roster(agents: &[Agent]) -> String {
    let header = [
        "AGENT", "HARNESS", "STATE", "MODEL", "CONTEXT", "FIBER", "PROJECT",
    ];
    let row = |agent: &Agent| {
        let status = &agent.status;
        let usage = status
            .context_usage
            .map(|part| format!("{:.0}%", part * 100.0));
        [
            Some(agent.address.as_str()),
            Some(&agent.harness),
            status.state.as_deref().map(activity::in_words),
            status.model.as_deref(),
            usage.as_deref(),
            agent.fiber.as_deref(),
            Some(&agent.project),
        ]
        .map(|cell| cell.unwrap_or("-").to_owned())
    };
    output::headed(header, agents.iter().map(row))
}

fn claim_table(claims: &[Claim]) -> String {
    let header = ["CLAIM", "HOLDER", "SINCE", "PROJECT"];
    let row = |claim: &Claim| {
        [
            claim.target.clone(),
            claim.holder.clone(),
            when(claim.claimed_at),
            claim.project.clone(),
        ]
    };
    output::headed(header, claims.iter().map(row))
}
