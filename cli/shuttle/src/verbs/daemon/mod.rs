mod install;

use anyhow::{Result, bail};
use fleet::service::DAEMON_LABEL;
use serde_json::json;

pub(super) use self::install::uninstall;
use crate::client::Down;
use crate::context::Context;
use crate::daemon::{self, background, keeper, lock};
use crate::{Exit, output};

/// Start, stop and inspect the daemon
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Run the daemon, in the foreground unless told otherwise
    Start {
        /// Take over from a daemon that is running
        #[arg(long)]
        force: bool,
        /// Return once it is ready, and leave it running after you log out
        #[arg(short, long)]
        background: bool,
        /// Like --background, and start it again whenever it ends, until `daemon stop`
        #[arg(long)]
        keep_alive: bool,
        /// Leave the terminal's session; this is the process that --background starts
        #[arg(long, hide = true)]
        detached: bool,
    },
    /// Stop the daemon; its workers run on, and the next daemon adopts them
    Stop,
    /// Print the daemon's state as JSON; exit 2 if it is down
    Status,
    /// Let the tasks run that were held when the daemon started
    Release,
    /// Try once more to revive a host that recovery has given up on
    Reset {
        /// That host's id
        remote: String,
    },
    /// Draw the supervision tree, with each actor's restarts and last failure
    Tree,
    /// Have systemd or launchd keep the daemon running, from every login on
    Install(install::Args),
    /// Undo `daemon install`
    Uninstall {
        /// The job's name
        #[arg(long, default_value = DAEMON_LABEL)]
        label: String,
    },
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let paths = context.env.paths();
    match args.action {
        Action::Start {
            force,
            background,
            keep_alive,
            detached,
        } => {
            let env = &context.env;
            // Marking a stop with no daemon there would hide a service's crash loop from the quarantine.
            if force && lock::Holder::current(&paths)?.is_some() {
                lock::stop(&paths)?;
            }
            if detached {
                nix::unistd::setsid()?;
                return if keep_alive {
                    keeper::run(env)
                } else {
                    daemon::run(env)
                };
            }
            if !(background || keep_alive) {
                return daemon::run(env);
            }
            let started = background::ensure_running(env)?;
            if keep_alive {
                background::start_keeper(env)?;
            }
            let text = if started {
                "Started the daemon"
            } else {
                "The daemon is already running"
            };
            context.show(&json!({"started": started}), text)
        }
        Action::Install(args) => install::install(args, context),
        Action::Uninstall { label } => uninstall(&label, context),
        Action::Stop => match lock::stop(&paths)? {
            Some(pid) => context.show(
                &json!({"stopped": true, "pid": pid}),
                "Stopped the daemon; its workers run on",
            ),
            None => context.show(&json!({"stopped": false}), "No daemon is running"),
        },
        Action::Status => status(context),
        Action::Release => {
            let reply = context
                .client()?
                .post("/quarantine/release", &json!({}))?
                .success()?;
            context.show(&reply, "Released; armed tasks may start")
        }
        Action::Reset { remote } => {
            if !config::is_valid_host_id(&remote) {
                bail!("there is no remote {remote:?}; see `shuttle remotes list`");
            }
            let route = format!("/remotes/{remote}/reset");
            let reply = context.client()?.post(&route, &json!({}))?.success()?;
            context.show(&reply, format_args!("Trying {remote} once more"))
        }
        Action::Tree => {
            let tree: runtime::Snapshot =
                serde_json::from_value(context.client()?.get("/tree")?.success()?)?;
            context.show(&tree, tree.to_string().trim_end())
        }
    }
}

fn status(context: &Context) -> Result<()> {
    let client = context.client()?;
    let reply = match client.get("/state") {
        Err(down) if down.is::<Down>() => {
            output::note(down);
            return Err(Exit(2).into());
        }
        Ok(reply) if reply.body["error"] == "booting" => client.get("/version"),
        reply => reply,
    };
    output::json(&reply?.success()?)
}
