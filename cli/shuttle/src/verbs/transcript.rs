use anyhow::{Result, bail};
use dispatch::history::{Availability, History};
use serde_json::json;

use crate::context::Context;
use crate::output;

/// Print the path of a session's transcript
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The session's id, as `shuttle sessions` lists it
    session: String,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let receipt = History::new(context.env.clone()).transcript(&args.session, None)?;
    if context.json {
        let mut value = json!(receipt);
        value["local_path"] = json!(receipt.source_path);
        return output::json(&value);
    }
    let (session, host) = (&receipt.session, &receipt.host);
    match (&receipt.source_path, receipt.availability) {
        (Some(path), _) => output::say(path),
        (None, Availability::HostUnreachable) => {
            bail!("session {session} ran on {host}; ask for its transcript there")
        }
        (None, _) => bail!(
            "no harness on this host has a transcript of {session:?}; `shuttle sessions <fiber>` lists a fiber's sessions"
        ),
    }
}
