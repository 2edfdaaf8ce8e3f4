use anyhow::{Result, bail};
use config::DirList;
use fiber::Store;
use serde_json::json;
use stores::Settings;

use super::doctor;
use crate::context::{Context, Registered, cwd};
use crate::daemon::background;
use crate::{browser, output};

/// Set up this project, start the daemon in the background, and open the board
///
/// It makes and registers the project's store if needed, and lets held tasks run. It is safe to repeat.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print the board's address without opening a browser
    #[arg(long)]
    no_open: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let env = &context.env;
    // Whatever can be refused is, before anything is made.
    dispatch::Tmux::require(env)?;
    let client = context.client()?;
    DirList::Stores.load(env)?;

    let mut lines = Vec::new();
    let (store, is_new) = find_or_make_store(context)?;
    let dir = store.project_dir();
    lines.extend(is_new.then(|| format!("Made a store in {}", store.dir().display())));
    let settings = Settings::load(env.clone())?;
    if !Registered::new(&settings).holds(store.root()) {
        if DirList::Stores.is_overridden(env) {
            bail!(
                "SHUTTLE_STORES does not list {}; add it there, or unset the variable",
                dir.display()
            );
        }
        DirList::Stores.add(env, dir)?;
        lines.push(format!("Registered {} with the daemon", dir.display()));
    }
    // The list only fills a menu on the board.
    let problems = DirList::Projects
        .add(env, dir)
        .err()
        .map(|error| error.to_string());
    for problem in problems.iter().chain(&settings.problems) {
        output::warn(problem);
    }

    let stage = fiber::progress::Stage::begin("Waiting for the daemon to read its stores", 0);
    let started = background::ensure_running(env)?;
    drop(stage);
    lines.extend(started.then(|| {
        format!(
            "Started the daemon, which logs to {}",
            env.paths().log.display()
        )
    }));
    if !started
        && let Some((_, how)) = doctor::difference(&client.get("/version")?.success()?, &settings)
    {
        output::warn(format_args!(
            "the daemon is out of date: {how}. {}",
            doctor::RESTART
        ));
    }
    client.post("/quarantine/release", &json!({}))?.success()?;

    let url = client.board_url();
    lines.push(match &url {
        Some(url) => format!("The board is at {url}"),
        None => format!(
            "The daemon listens on {}. To see the board, forward that socket with `ssh -L`.",
            client.address()
        ),
    });
    if is_new {
        lines.push("\nGive an agent a task:\n  felt add fix-login \"Fix the login page\"\n  shuttle install fix-login".to_owned());
    }
    if let Some(url) = url.as_ref().filter(|_| !args.no_open) {
        browser::open(env, url);
    }
    let facts = json!({"store": dir.to_string_lossy(), "started": started, "url": url});
    context.show(&facts, lines.join("\n"))
}

/// A new store goes at the top of the git repository, where every directory of it will find it.
fn find_or_make_store(context: &Context) -> Result<(Store, bool)> {
    let dir = match &context.store_dir {
        Some(dir) if !dir.is_dir() => bail!("{} is not a directory", dir.display()),
        Some(dir) => dir.canonicalize()?,
        None => {
            if let Some(store) = context.local_store()? {
                return Ok((store, false));
            }
            let cwd = cwd()?;
            // A home that is a repository of dotfiles is not the project.
            let mut above = cwd.ancestors().take_while(|dir| *dir != context.env.home());
            above
                .find(|dir| dir.join(".git").exists())
                .unwrap_or(&cwd)
                .to_owned()
        }
    };
    match Store::open(&dir) {
        Err(fiber::Error::NoStore { .. }) => Ok((Store::init(&dir)?, true)),
        opened => Ok((opened?, false)),
    }
}
