use anyhow::{Result, bail};
use dispatch::history::Availability;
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
    let mut receipt = context.receipt(&args.session, None)?;
    let path = context.local_transcript(&mut receipt)?;
    if context.json {
        let mut value = json!(receipt);
        value["local_path"] = json!(path);
        return output::json(&value);
    }
    let (session, host) = (&receipt.session, &receipt.host);
    match (path, receipt.availability) {
        (Some(path), _) => output::say(path.display()),
        (None, Availability::HostUnreachable) => {
            bail!(
                "session {session} ran on {host}, which is out of reach; ask for its transcript there"
            )
        }
        (None, _) => bail!(
            "no harness on {host} has a transcript of {session:?}; `shuttle sessions <fiber>` lists a fiber's sessions"
        ),
    }
}
