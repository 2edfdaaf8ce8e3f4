mod scratch;
mod tasks;

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use fiber::Fiber;

use self::scratch::Scratch;
use self::tasks::TASKS;
use crate::client::Client;
use crate::context::Context;
use crate::daemon::{background, stop_signal};
use crate::{browser, output};

const NARRATION_INTERVAL: Duration = Duration::from_millis(200);

/// Watch scripted workers on a scratch board, with no API key
///
/// It runs the real daemon with its own store, settings and tmux server, and touches none of yours.
/// Ctrl-C removes it all.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print the board's address without opening a browser
    #[arg(long)]
    no_open: bool,
    /// How long the workers pause after each step
    #[arg(long, value_name = "SECONDS", default_value_t = 2)]
    pause: u16,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    dispatch::Tmux::require(&context.env)?;
    let runtime = crate::small_runtime()?;
    runtime.block_on(async {
        // From here on, Ctrl-C leads to the cleaning up.
        let stop_requested = stop_signal()?;
        let scratch = Scratch::create(&context.env, args.pause)?;
        background::ensure_running(scratch.env())?;
        let url = Client::new(scratch.env())?.address();
        output::say(format_args!(
            "The board is at {url}\n\n\
             One worker hands off to a successor, one crashes and is restarted, and one waits for\n\
             your verdict: accept it, and the next task of its chain starts.\n\
             Another asks a question: open its card, and answer in its terminal.\n\
             Two more talk to each other, which you can follow in Messages.\n\
             Drag a draft to In flight to start it, and see who worked when in Time.\n\
             From another terminal, try\n  \
             {0} status\n  {0} plan\n  {0} attach count-primes\n  {0} diff greet-by-name\n  {0} daemon tree\n\n\
             Press Ctrl-C to stop and clean up.\n",
            scratch.shuttle_command().display()
        ))?;
        if !args.no_open {
            browser::open(&context.env, &url);
        }
        scratch.arm()?;
        tokio::select! {
            () = stop_requested => {}
            failure = narrate(&scratch) => failure?,
        }
        drop(scratch);
        output::say("\nThe demo is cleaned up. For real work, run `shuttle up` in a project.")
    })
}

/// Prints each task's outcome as it changes.
async fn narrate(scratch: &Scratch) -> Result<()> {
    let mut told = HashMap::new();
    loop {
        for task in TASKS {
            let fiber = Fiber::read(&scratch.fiber_path(task.id), task.id);
            if let Some(outcome) = fiber.ok().and_then(|fiber| fiber.outcome)
                && told.insert(task.id, outcome.clone()).as_ref() != Some(&outcome)
            {
                output::say(format_args!("{:16} {outcome}", task.id))?;
            }
        }
        tokio::time::sleep(NARRATION_INTERVAL).await;
    }
}
