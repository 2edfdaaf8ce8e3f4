//! The sessions that the fleet's agents are in now.

use anyhow::Result;
use harness::Harness;
use mesh::upstream::{LiveSession, Peers};
use serde_json::{Value, from_value};
use stores::Index;

use super::Args;
use crate::context::Context;
use crate::{activity, output};

pub(super) fn run(args: &Args, context: &Context) -> Result<()> {
    let mut peers = match context.ask_if_up("/peers")? {
        Value::Null => without_daemon(context)?,
        peers => from_value(peers)?,
    };
    (peers.sessions).retain(|live| args.admits(&live.host, Harness::from_name(&live.harness)));
    for gap in &peers.gaps {
        output::warn(format_args!(
            "sessions on {} are left out: {}",
            gap.host, gap.error
        ));
    }
    let header = ["NAME", "STATE", "FIBER", "ADDRESS"];
    let row = |live: &LiveSession| {
        let state = live.state.as_deref().map(activity::in_words);
        [
            live.name.as_deref(),
            state,
            live.fiber.as_deref(),
            Some(&live.address),
        ]
        .map(|cell| cell.unwrap_or("-").to_owned())
    };
    let text = match peers.sessions.is_empty() {
        true => "No agent is running; `shuttle sessions <fiber>` lists past sessions.".to_owned(),
        false => output::headed(header, peers.sessions.iter().map(row)),
    };
    context.show(&peers, text)
}

/// This host's workers, from their records.
fn without_daemon(context: &Context) -> Result<Peers> {
    let site = context.site()?;
    let overview = site.survey(Index::read(&context.listed_stores(site.settings())?))?;
    Ok(Peers {
        host: site.settings().host_id.to_lowercase(),
        sessions: LiveSession::here(&overview, &[]),
        gaps: Vec::new(),
    })
}
