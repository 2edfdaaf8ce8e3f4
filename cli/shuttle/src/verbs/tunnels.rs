use std::path::PathBuf;

use anyhow::Result;
use fleet::tunnels::{Install, Mode};

use crate::context::Context;
use crate::output;

/// Keep ssh tunnels open to the hosts that are off your tailnet
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Start a systemd or launchd job for each tunnel in remotes.json, and remove those that left it
    Install {
        /// Only these remotes
        #[arg(value_name = "NAME")]
        names: Vec<String>,
        /// Where the jobs' files go [default: where the service manager looks]
        #[arg(long, value_name = "DIR")]
        unit_dir: Option<String>,
        /// Where the jobs log [default: ~/.local/state/shuttle]
        #[arg(long, value_name = "DIR")]
        log_dir: Option<String>,
        /// The autossh to run [default: the one on PATH]
        #[arg(long, value_name = "FILE")]
        autossh_path: Option<String>,
        /// Write and remove the files, but start and stop nothing
        #[arg(long)]
        write_only: bool,
        /// Print the files, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let Action::Install {
        names,
        unit_dir,
        log_dir,
        autossh_path,
        write_only,
        dry_run,
    } = args.action;
    let absolute = |path: Option<String>| -> std::io::Result<Option<PathBuf>> {
        let path = path.map(|path| context.env.expand_home(&path));
        path.map(std::path::absolute).transpose()
    };
    let install = Install {
        names,
        mode: match (dry_run, write_only) {
            (true, _) => Mode::DryRun,
            (false, true) => Mode::WriteOnly,
            (false, false) => Mode::Start,
        },
        unit_dir: absolute(unit_dir)?,
        log_dir: absolute(log_dir)?,
        autossh: absolute(autossh_path)?,
    };
    let installed = install.run(&context.env)?;
    context.show(&installed, &installed.output)?;
    installed.warnings.iter().for_each(output::warn);
    Ok(())
}
