//! Undoing every `install` and `setup`. What the user made is kept.

use anyhow::{Result, bail, ensure};
use config::program::RUN_VARIABLE;
use dispatch::Site;
use felt_cli::verbs::uninstall;
use fleet::service::DAEMON_LABEL;
use harness::quote;
use stores::Index;

use crate::context::Context;
use crate::daemon::lock;
use crate::output::{say, warn};
use crate::verbs::{daemon, mesh};

pub(super) fn run(force: bool, context: &Context) -> Result<()> {
    let (site, env) = (context.site()?, &context.env);
    ensure!(!context.json, "--everything prints no JSON; leave out -j");
    ensure!(
        env.get(RUN_VARIABLE).is_none(),
        "this would stop the worker that runs it; run it in a terminal of your own"
    );
    let running = site.everything_running()?;
    if !running.is_empty() && !force {
        bail!(
            "these are still running: {}; let them finish, or stop them with `shuttle uninstall --everything --force`",
            running.join(", ")
        );
    }

    // In this order, so that nothing is started again behind it.
    daemon::uninstall(DAEMON_LABEL, context)?;
    if lock::stop(&env.paths())?.is_some() {
        say("Stopped the daemon")?;
    }
    stop_workers(&site)?;
    remove_tunnels(context)?;
    // An agent that no longer runs must not keep its user from finishing.
    let outcomes = [
        mesh::undo_setup(context),
        remove_plugin(context),
        remove_worktrees(&site),
    ];
    for failure in outcomes.into_iter().filter_map(Result::err) {
        warn(format_args!("{failure:#}"));
    }
    say_what_is_left(context)
}

fn stop_workers(site: &Site) -> Result<()> {
    let running = site.everything_running()?;
    site.stop_everything()?;
    (running.iter()).try_for_each(|name| say(format_args!("Stopped {name}")))
}

fn remove_tunnels(context: &Context) -> Result<()> {
    let files = fleet::tunnels::uninstall(&context.env)?;
    (files.iter()).try_for_each(|file| say(format_args!("Removed {}", file.display())))
}

fn remove_plugin(context: &Context) -> Result<()> {
    let mut felt = context.felt();
    uninstall::remove_plugin(&mut felt)?;
    felt.finish(Ok::<_, fiber::Error>(()));
    Ok(())
}

fn remove_worktrees(site: &Site) -> Result<()> {
    let index = Index::read(&site.settings().stores);
    site.worktrees(&index, true)?.iter().try_for_each(|tree| {
        say(match &tree.kept_because {
            Some(why) => format!("Kept the worktree {}, as {why}", tree.path),
            None => format!("Removed the worktree {}", tree.path),
        })
    })
}

fn say_what_is_left(context: &Context) -> Result<()> {
    let (paths, exe) = (context.env.paths(), std::env::current_exe()?);
    let programs = ["felt", "shuttle", "shuttle-launch"].map(|name| exe.with_file_name(name));
    let programs = Vec::from_iter(programs.into_iter().filter(|file| file.exists()));
    let word = |path: &std::path::Path| quote(&path.to_string_lossy());
    say(format_args!(
        "\nYour fibers are where they were. Remove any line that starts shuttle from your crontab.\n\
         To delete the programs:\n  {}\n\
         To delete the settings, history, messages, credentials and any worktree that was kept:\n  rm -r {} {}",
        uninstall::removal(&programs),
        word(&paths.config_dir),
        word(&paths.data_dir),
    ))
}
