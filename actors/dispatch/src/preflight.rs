//! Checks before a launch. tmux reports success for a missing program or directory, so we look first.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use config::program;
use config::{Env, ResolvedAgent};
use lifecycle::{Block, Refusal, RefusalCode, Task};

use crate::{Error, unless_silent};

const LOGIN_SHELL_TIMEOUT: Duration = Duration::from_secs(15);

/// Expands `~` and `$VARS` in a directory that a user typed, and checks that it exists.
pub fn resolve_project_dir(env: &Env, typed: &str) -> Result<PathBuf, Error> {
    let expanded = shellexpand::env_with_context(typed.trim(), |name| {
        env.get(name).map(Some).ok_or("it is not set")
    });
    let dir = match expanded {
        // A `$` may simply be part of the name.
        _ if Path::new(typed).is_dir() => PathBuf::from(typed),
        Ok(text) => env.expand_home(&text),
        Err(error) => {
            return Err(Error::ProjectDir(format!(
                "{typed} uses ${}, which is not set",
                error.var_name
            )));
        }
    };
    let has_parent_step = dir
        .components()
        .any(|part| part == std::path::Component::ParentDir);
    let absolute = if has_parent_step {
        dir.canonicalize()
    } else {
        std::path::absolute(&dir)
    };
    let dir = absolute
        .ok()
        .filter(|dir| dir.is_dir())
        .map(|dir| dir.components().collect());
    dir.ok_or_else(|| {
        Error::ProjectDir(format!(
            "{typed:?} is not a directory; create it, or name another"
        ))
    })
}

/// The worker's directory. A stored `project_dir` is taken as written, but for a leading `~`.
pub fn working_dir(env: &Env, task: &Task, block: &Block) -> Result<PathBuf, Refusal> {
    match look_for_dir(env, task, block)? {
        (dir, true) => Ok(dir),
        (dir, false) => Err(unusable(&dir, "is not a directory; create it")),
    }
}

/// The worker's directory, and whether it is there. One that does not answer is not known to be missing.
pub(crate) fn look_for_dir(
    env: &Env,
    task: &Task,
    block: &Block,
) -> Result<(PathBuf, bool), Refusal> {
    let dir = block.project_dir.as_ref().map_or_else(
        || task.store.to_path_buf(),
        |dir| task.store.join(env.expand_home(dir)),
    );
    let is_dir = unless_silent(&dir, |dir| {
        // This asks a mount's server, where the rest may be answered from a cache.
        rustix::fs::statvfs(dir).ok();
        dir.try_exists().map(|_| dir.is_dir())
    });
    match is_dir {
        Some(Ok(is_dir)) => Ok((dir, is_dir)),
        Some(Err(cause)) => Err(unusable(
            &dir,
            &format!("cannot be reached ({cause}); mend that"),
        )),
        None => Err(unusable(&dir, "does not answer; check its mount")),
    }
}

fn unusable(dir: &Path, problem: &str) -> Refusal {
    Refusal::new(
        RefusalCode::ProjectDirMissing,
        format_args!(
            "Its project_dir {} {problem}, or name another with `shuttle resume --project-dir`.",
            dir.display()
        ),
    )
}

/// The `PATH` that a pane's script arrives at: our binaries, the login profile's, the daemon's.
pub(crate) fn worker_path(env: &Env, cwd: &Path) -> String {
    let asked = program::command(env, "bash").and_then(|mut bash| {
        bash.args(["-lc", r#"printf '\n%s' "$PATH""#])
            .current_dir(cwd);
        program::output_within(&mut bash, LOGIN_SHELL_TIMEOUT)
    });
    let printed = asked.map(|output| output.stdout).unwrap_or_default();
    let printed = String::from_utf8_lossy(&printed);
    let exe = std::env::current_exe().unwrap_or_default();
    let parts = [
        exe.parent().and_then(Path::to_str),
        printed.lines().last(),
        env.get("PATH"),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(":")
}

/// Checks that a login shell could run the agent's command.
pub fn check_wrapper(env: &Env, agent: &ResolvedAgent, cwd: &Path) -> Result<(), Refusal> {
    let word = agent.wrapper.split_whitespace().next().unwrap_or_default();
    // Only the shell can say what an assignment, a quotation or an expansion comes to.
    if !word
        .chars()
        .all(|c| c.is_alphanumeric() || "/._-+~@".contains(c))
    {
        return Ok(());
    }
    let name = if word.contains('/') {
        cwd.join(env.expand_home(word))
            .to_string_lossy()
            .into_owned()
    } else {
        word.to_owned()
    };
    // The daemon's PATH is also the worker's, so this spares most launches a login shell.
    if program::find(env, &name).is_some() {
        return Ok(());
    }
    let asked = program::command(env, "bash").and_then(|mut bash| {
        program::output_within(
            bash.args(["-lc", r#"type -t -- "$1""#, "bash", &name])
                .current_dir(cwd),
            LOGIN_SHELL_TIMEOUT,
        )
    });
    let problem = match asked {
        Ok(output) if output.stdout.trim_ascii_end().ends_with(b"alias") => {
            "is a shell alias, which scripts cannot use; make it a function or a script".to_owned()
        }
        Ok(output) if output.status.success() => return Ok(()),
        Ok(_) => "was not found; install it, or mend the agent's wrapper in agents.json".to_owned(),
        Err(error) if error.kind() == io::ErrorKind::TimedOut => return Ok(()),
        Err(error) => format!("cannot be looked for, as bash does not run ({error})"),
    };
    Err(Refusal::new(
        RefusalCode::WrapperUnresolved,
        format_args!("The command `{word}` of agent {} {problem}.", agent.id),
    ))
}
