use std::time::Duration;

use anyhow::{Result, bail};
use config::{HostClass, HostConfig};
use serde_json::json;

use crate::client::if_up;
use crate::context::Context;
use crate::output;

/// Show this host's id, class and listener, or set them
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Save the host's id, so that it no longer follows the host name
    Seed {
        /// Another id, as for the second of two machines with one name
        id: Option<String>,
    },
    /// Say who shares this machine: single-user, shared-multi-user or exposed
    Class { class: HostClass },
    /// Exit 1 if another user holds the daemon's port
    CheckOwner,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let (env, paths) = (&context.env, context.env.paths());
    match args.action {
        None => {}
        Some(Action::Seed { id }) => {
            let old = config::host_id(env)?;
            let id = id.unwrap_or_else(|| old.clone());
            if !config::is_valid_host_id(&id) {
                bail!(
                    "{id:?} cannot be a host id; give at most 64 letters, digits, dots and dashes"
                );
            } else if id != old && env.get("SHUTTLE_HOST").is_some() {
                bail!("SHUTTLE_HOST makes this host {old}; unset it first");
            } else if id != old {
                output::note(format_args!(
                    "Tasks that name {old} are no longer this host's. A running daemon keeps that id until `shuttle daemon stop` and `shuttle up`."
                ));
            }
            paths.create_data_dir()?;
            config::save_host_id(env, &id)?;
        }
        Some(Action::Class { class }) => {
            HostConfig::save_class(env, class)?;
            output::note(
                "A running daemon keeps its old class until `shuttle daemon stop` and `shuttle up`.",
            );
        }
        Some(Action::CheckOwner) => {
            return if_up(context.client()?.connect(Duration::from_secs(1))).map(drop);
        }
    }
    let host = HostConfig::load(env)?;
    let facts = json!({
        "id": config::host_id(env)?,
        "class": host.class,
        "class_source": host.class_source,
        "listen": host.listen,
        "listen_source": host.listen_source,
        "file": paths.host_config.to_string_lossy(),
        "data_dir": paths.data_dir.to_string_lossy(),
    });
    context.show(&facts, output::fields(&facts))
}
