use std::io::Read;

use anyhow::Result;
use dispatch::history::History;
use harness::Payload;

use crate::context::Context;

/// A payload holds a tool's whole input and output.
const PAYLOAD_LIMIT: u64 = 64 << 20;

/// Record what an agent's hook reports, from JSON on stdin
///
/// It prints nothing and always succeeds, so that it cannot disturb the agent. Inside a worker, any
/// program can say what it is doing:
///
///   echo '{"phase": "attention", "reason": "which branch?"}' | shuttle hook event
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub(crate) struct Args {
    /// `event` for the agent's activity, or `commit` for a shell call that may have committed
    name: String,
    /// The caller is the hook that the launch set up
    #[arg(long, hide = true)]
    launched: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let mut bytes = Vec::new();
    let _ = std::io::stdin().take(PAYLOAD_LIMIT).read_to_end(&mut bytes);
    let text = fiber::fs::decode(&bytes).unwrap_or_default();
    if let Ok(payload) = serde_json::from_str::<Payload>(&text) {
        let history = History::new(context.env.clone());
        let _ = match args.name.as_str() {
            "event" => history.hear(&payload, args.launched),
            "commit" => history.hear_commit(&payload),
            _ => Ok(()),
        };
    }
    Ok(())
}
