//! A run's private directory: its script and prompt, its claim, and what it leaves behind.
//!
//! The claim is what makes a launch happen at most once. The script's first act is to create the
//! claim file exclusively, and it does nothing if it cannot. A daemon that finds an intent with no
//! process creates the same file. Whoever comes second learns what the first one did.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use config::program::{FIBER_PATH_VARIABLE, RUN_VARIABLE};
use config::{Env, Paths};
use fiber::format::Format;
use fiber::fs::create_private_dir;
use harness::{Harness, ThreadSettings};
use lifecycle::{Exit, Key, Run};

use crate::AppError;

/// Leads a worker's hooks to its task's record.
pub(crate) const KEY_VARIABLE: &str = "SHUTTLE_TASK";
/// Of `thread.json`, `heard.json` and `run.json`.
pub(crate) const RUN_FILES: Format = Format(1);
/// How many of a task's runs keep their output.
const RUNS_KEPT: usize = 20;
const TAIL_LINES: usize = 12;
const TAIL_LINE_CHARS: usize = 200;
const THREAD_SETTINGS: &str = "thread.json";
const LOST: &str = "lost";
const VOID: &str = "void\n";
/// A claim that stays empty for this long was made on a full disk, by a script that has ended.
const CLAIM_PATIENCE: Duration = Duration::from_secs(30);
const SECOND_LOOK: Duration = Duration::from_secs(2);

pub(crate) enum Claim {
    /// The script has not run, and now never will.
    Void,
    Taken {
        pid: i32,
        pane_id: String,
    },
    /// The script has made the file and has yet to write in it.
    Unwritten {
        for_long: bool,
    },
}

pub(crate) struct RunDir(PathBuf);

impl RunDir {
    pub(crate) fn new(paths: &Paths, key: &Key, token: &str) -> Self {
        Self(Self::all_of(paths, key).join(token))
    }

    /// The folder that holds a task's runs.
    pub(crate) fn all_of(paths: &Paths, key: &Key) -> PathBuf {
        paths.data_dir.join("runs").join(key.as_str())
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub(crate) fn hooks(&self) -> PathBuf {
        self.0.join("hooks")
    }

    pub(crate) fn script(&self) -> PathBuf {
        self.0.join("launch.sh")
    }

    pub(crate) fn prompt(&self) -> PathBuf {
        self.0.join("prompt")
    }

    pub(crate) fn prepare(
        &self,
        env: &Env,
        run: &Run,
        prompt: &str,
        command_line: &str,
    ) -> io::Result<()> {
        create_private_dir(&self.0)?;
        for (name, text) in Harness::from_name(&run.harness).hook_files() {
            let file = self.hooks().join(name);
            create_private_dir(file.parent().unwrap_or(&self.0))?;
            create_private(&file)?.write_all(text.as_bytes())?;
        }
        create_private(&self.prompt())?.write_all(prompt.as_bytes())?;
        create_private(&self.script())?
            .write_all(self.script_text(env, run, command_line)?.as_bytes())
    }

    pub(crate) fn prepare_thread(&self, prompt: &str, settings: &ThreadSettings) -> io::Result<()> {
        create_private_dir(&self.0)?;
        create_private(&self.prompt())?.write_all(prompt.as_bytes())?;
        let json = RUN_FILES.to_json(settings)?;
        fiber::fs::replace(&self.0.join(THREAD_SETTINGS), &json, 0o600)
    }

    /// A thread that someone else started has none.
    pub(crate) fn thread_settings(&self) -> Result<ThreadSettings, AppError> {
        let settings = RUN_FILES.read(&self.0.join(THREAD_SETTINGS));
        let settings = settings.map_err(|newer| AppError::Newer(newer.to_string()))?;
        Ok(settings.unwrap_or_default())
    }

    /// Notes that the server has lost the run's thread, or the turn that was running in it.
    pub(crate) fn mark_lost(&self, output: &str) -> io::Result<()> {
        self.save_output(output);
        create_private_dir(&self.0).and_then(|()| std::fs::write(self.0.join(LOST), ""))
    }

    pub(crate) fn is_lost(&self) -> bool {
        self.0.join(LOST).exists()
    }

    /// Removes the directory of a run that never began.
    pub(crate) fn discard(&self) {
        std::fs::remove_dir_all(&self.0).ok();
    }

    fn script_text(&self, env: &Env, run: &Run, command_line: &str) -> io::Result<String> {
        let file = |name: &str| quote(self.0.join(name));
        let line = |(name, value): (&str, Option<String>)| match value {
            Some(value) => format!("export {name}={}\n", quote(value)),
            None => format!("unset {name}\n"),
        };
        let key = self
            .0
            .parent()
            .and_then(Path::file_name)
            .map(|key| key.to_string_lossy().into_owned());
        let variables: String = worker_variables(env, run)
            .chain([(KEY_VARIABLE, key)])
            .map(line)
            .collect();
        let exe = std::env::current_exe()?;
        // A login profile may reset PATH, so it is set here: our binaries, the profile's, the daemon's.
        Ok(format!(
            "set +eu -C\n\
             {{ echo \"$$ $TMUX_PANE\" > {claim}; }} 2> /dev/null || exit 0\n\
             set +C\n\
             {variables}\
             export PATH={binaries}:\"$PATH\":{daemon_path}\n\
             printf 'shuttle: %q, run by %q\\n' {fiber} {agent}\n\
             builtin cd -- {cwd} && {{\n\
             {command_line}\n\
             }}\n\
             echo $? > {exit}\n",
            claim = file("claim"),
            exit = file("exit"),
            binaries = quote(exe.parent().unwrap_or(&exe)),
            daemon_path = quote(env.get("PATH").unwrap_or("/usr/bin")),
            fiber = quote(&run.fiber_id),
            agent = quote(&run.agent),
            cwd = quote(&run.cwd),
        ))
    }

    /// Voids the launch unless the script has already claimed it.
    pub(crate) fn contest(&self) -> io::Result<Claim> {
        let path = self.0.join("claim");
        match create_private(&path) {
            Ok(mut file) => {
                // The file's existence is what counts, and a full disk may refuse the word.
                file.write_all(VOID.as_bytes()).ok();
                return Ok(Claim::Void);
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Claim::Void),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            Err(error) => return Err(error),
        }
        let age = match path.metadata()?.modified()?.elapsed() {
            Ok(age) => age,
            Err(ahead) => ahead.duration(),
        };
        // The age is no proof where the clock has jumped, or is not the file server's.
        let for_long = age >= CLAIM_PATIENCE;
        if for_long && path.metadata()?.len() == 0 {
            std::thread::sleep(SECOND_LOOK);
        }
        let text = std::fs::read_to_string(&path)?;
        Ok(match parse_claim(&text) {
            Some((pid, pane_id)) => Claim::Taken {
                pid,
                pane_id: pane_id.to_owned(),
            },
            None if text == VOID => Claim::Void,
            None => Claim::Unwritten { for_long },
        })
    }

    /// The agent's exit status, once its script has seen it end.
    pub(crate) fn exit_status(&self) -> Option<i32> {
        std::fs::read_to_string(self.0.join("exit"))
            .ok()?
            .trim()
            .parse()
            .ok()
    }

    pub(crate) fn output(&self) -> Option<String> {
        std::fs::read_to_string(self.0.join("output")).ok()
    }

    /// Keeps a capture of the pane. Losing it is no reason to stop.
    pub(crate) fn save_output(&self, screen: &str) {
        let text = tidy(screen);
        if !text.is_empty()
            && let Err(error) = create_private_dir(&self.0)
                .and_then(|()| std::fs::write(self.0.join("output"), text))
        {
            tracing::warn!(
                "cannot keep a worker's output in {}: {error}",
                self.0.display()
            );
        }
    }

    pub(crate) fn exit(&self) -> Exit {
        let output = self.output().unwrap_or_default();
        let lines = output
            .lines()
            .rev()
            .filter(|line| !line.is_empty())
            .take(TAIL_LINES);
        let mut tail: Vec<String> = lines
            .map(|line| line.chars().take(TAIL_LINE_CHARS).collect())
            .collect();
        tail.reverse();
        Exit {
            status: self.exit_status(),
            output: tail.join("\n"),
        }
    }

    /// Drops the prompt, which may hold a user's message, and the task's oldest runs.
    pub(crate) fn retire(&self) {
        for file in [self.prompt(), self.script()] {
            std::fs::remove_file(file).ok();
        }
        std::fs::remove_dir_all(self.hooks()).ok();
        let siblings = self
            .0
            .parent()
            .and_then(|parent| std::fs::read_dir(parent).ok());
        let mut runs: Vec<_> = siblings
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .collect();
        runs.sort();
        for old in runs
            .iter()
            .rev()
            .skip(RUNS_KEPT)
            .filter(|dir| **dir != self.0)
        {
            std::fs::remove_dir_all(old).ok();
        }
    }
}

/// The pid and pane id that a script has written in its claim.
pub(crate) fn parse_claim(text: &str) -> Option<(i32, &str)> {
    let (pid, pane_id) = text.strip_suffix('\n')?.split_once(' ')?;
    Some((pid.parse().ok()?, pane_id))
}

/// The variables that a worker's commands get. `None` is one that they must not inherit.
pub(crate) fn worker_variables(
    env: &Env,
    run: &Run,
) -> impl Iterator<Item = (&'static str, Option<String>)> {
    let ours = [
        (RUN_VARIABLE, run.token.clone()),
        (FIBER_PATH_VARIABLE, run.path.to_string_lossy().into_owned()),
    ];
    let ours = ours.map(|(name, value)| (name, Some(value)));
    env.worker_settings().into_iter().chain(ours)
}

/// A capture without its blank rows at the end, or tmux's own notice on a dead pane.
pub(crate) fn tidy(screen: &str) -> String {
    let screen = screen.trim_end();
    let (above, last) = screen.rsplit_once('\n').unwrap_or(("", screen));
    let kept = if last.starts_with("Pane is dead") {
        above.trim_end()
    } else {
        screen
    };
    kept.lines()
        .flat_map(|line| [line.trim_end(), "\n"])
        .collect()
}

fn quote(text: impl AsRef<Path>) -> String {
    harness::quote(&text.as_ref().to_string_lossy())
}

fn create_private(path: &Path) -> io::Result<File> {
    OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path)
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn an_empty_claim_is_given_up_though_the_clock_has_gone_back() {
        let dir = tempfile::tempdir().unwrap();
        let run = RunDir(dir.path().to_owned());
        let claim = File::create(run.file("claim")).unwrap();
        let later = SystemTime::now() + Duration::from_secs(3600);
        claim.set_modified(later).unwrap();
        let found = run.contest().unwrap();
        assert!(matches!(found, Claim::Unwritten { for_long: true }));
    }

    #[test]
    fn a_thread_is_not_joined_on_settings_of_a_newer_release() {
        let scratch = tempfile::tempdir().unwrap();
        let dir = RunDir(scratch.path().to_owned());
        assert!(dir.thread_settings().is_ok());
        std::fs::write(dir.file(THREAD_SETTINGS), r#"{"version": 2}"#).unwrap();
        assert!(matches!(dir.thread_settings(), Err(AppError::Newer(_))));
    }
}
