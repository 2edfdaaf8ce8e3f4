//! One piece of slow work on a worktree, and the programs that it runs.
//!
//! A job keeps nothing in memory that matters. It notes each step in the task's record, and one that
//! is cut off is simply run again.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use config::WorktreeSettings;
use fiber::fs::FileLock;
use fiber::fs::create_private_dir;
use lifecycle::{Checkout, Key, Stage, Worktree};
use tokio_util::sync::CancellationToken;

use super::git::{Git, command_in};
use crate::records::LockedRecord;
use crate::{Error, Site};

/// Runs its arguments beside a watcher that ends them all when its input closes, which it does however
/// the daemon ends. The watcher's stderr is the job's lock, so the next job waits for that.
const KEEPER: &str = r#"exec 3<&0 </dev/null
{ trap '' TERM; read -r _ <&3; kill -TERM 0; sleep 3; kill -KILL 0; } >/dev/null &
"$@" 2>&1 3<&-"#;
/// A login profile may reset `PATH`, and may change directory.
const IN_LOGIN_SHELL: &str =
    r#"export PATH="$1:$PATH:$2"; builtin cd -- "$3" && exec bash -c "$4""#;
const LOCK_PATIENCE: Duration = Duration::from_secs(5);
const CHECKOUT_PATIENCE: Duration = Duration::from_secs(3600);
const TAIL_BYTES: u64 = 6000;

pub(super) struct Job<'a> {
    pub(super) site: &'a Site,
    pub(super) key: &'a Key,
    /// As it was when the job began.
    pub(super) tree: Worktree,
    pub(super) stop: &'a CancellationToken,
    lock: FileLock,
}

impl Site {
    pub(super) fn worktrees_dir(&self) -> Result<PathBuf, Error> {
        let dir = self.paths.data_dir.join("worktrees");
        let made = create_private_dir(&dir.join(".jobs")).and_then(|()| dir.canonicalize());
        made.map_err(Error::io("make", &dir))
    }

    fn job_file(&self, key: &Key, extension: &str) -> PathBuf {
        self.paths
            .data_dir
            .join(format!("worktrees/.jobs/{key}.{extension}"))
    }

    /// The end of what the last setup or check printed.
    pub(crate) fn job_output(&self, key: &Key) -> String {
        let read = || {
            let (mut file, mut bytes) = (File::open(self.job_file(key, "log"))?, Vec::new());
            file.seek(SeekFrom::Start(
                file.metadata()?.len().saturating_sub(TAIL_BYTES),
            ))?;
            file.take(TAIL_BYTES).read_to_end(&mut bytes)?;
            io::Result::Ok(
                String::from_utf8_lossy(&bytes)
                    .replace('\0', "")
                    .trim()
                    .to_owned(),
            )
        };
        read().unwrap_or_default()
    }
}

impl<'a> Job<'a> {
    pub(super) fn begin(
        site: &'a Site,
        key: &'a Key,
        stop: &'a CancellationToken,
    ) -> Result<Self, Error> {
        site.worktrees_dir()?;
        let path = site.job_file(key, "lock");
        let lock = FileLock::acquire(&path, LOCK_PATIENCE).map_err(Error::io("lock", &path))?;
        let tree = site.records.read(key)?.worktree.ok_or(Error::Stale)?;
        Ok(Self {
            site,
            key,
            tree,
            stop,
            lock,
        })
    }

    pub(super) fn git<'b>(&'b self, dir: &'b Path) -> Git<'b> {
        Git::new(self.site.env(), dir)
    }

    /// The task's record, provided that it still asks for this job.
    pub(super) fn record(&self) -> Result<LockedRecord, Error> {
        let locked = self.site.records.lock(self.key)?;
        let kind = |stage: &Stage| {
            (
                stage.is_preparing(),
                stage.is_accepting(),
                *stage == Stage::Removing,
            )
        };
        let is_wanted = |tree: &Worktree| {
            tree.since == self.tree.since && kind(&tree.stage) == kind(&self.tree.stage)
        };
        let is_wanted = locked.record.worktree.as_ref().is_some_and(is_wanted);
        is_wanted.then_some(locked).ok_or(Error::Stale)
    }

    pub(super) fn note(&self, stage: Stage, checkout: Option<&Checkout>) -> Result<(), Error> {
        self.record()?.note_stage(stage, checkout)
    }

    /// Checks `commit` out at `path`, and makes it a place to work in.
    pub(super) fn check_out(
        &self,
        checkout: &Checkout,
        project: &WorktreeSettings,
        path: &Path,
        how: &[&str],
    ) -> Result<(), Error> {
        let (repository, place) = (&checkout.repository, path.to_string_lossy());
        self.git(repository).drop_worktree(path)?;
        // Locked, it survives a `git worktree prune` while the data directory is not mounted.
        let add = [
            &["git", "worktree", "add", "--quiet", "--lock", &place],
            how,
        ]
        .concat();
        if let Some(failure) = self.run(repository, &add, CHECKOUT_PATIENCE)? {
            return Err(Error::Worktree(format!("`git worktree add` {failure}")));
        }
        fiber::redirect_stores(path, checkout.stand_ins.clone())?;
        project.copy.iter().try_for_each(|name| {
            let from = repository.join(name);
            match from.symlink_metadata() {
                Ok(_) => copy_missing(&from, &path.join(name)).map_err(Error::io("copy", &from)),
                Err(_) => Ok(()),
            }
        })
    }

    /// Runs one of the project's commands in `dir`. Returns how it failed, if it did.
    pub(super) fn run_command(
        &self,
        project: &WorktreeSettings,
        command: Option<&str>,
        dir: &Path,
    ) -> Result<Option<String>, Error> {
        let Some(command) = command else {
            return Ok(None);
        };
        let exe = std::env::current_exe().unwrap_or_default();
        let (ours, place) = (
            exe.parent().unwrap_or(&exe).to_string_lossy(),
            dir.to_string_lossy(),
        );
        let path = self.site.env().get("PATH").unwrap_or("/usr/bin");
        let shell = [
            "bash",
            "-lc",
            IN_LOGIN_SHELL,
            "bash",
            &ours,
            path,
            &place,
            command,
        ];
        let failure = self.run(dir, &shell, project.timeout())?;
        Ok(failure.map(|failure| format!("`{command}` {failure}")))
    }

    fn run(&self, dir: &Path, words: &[&str], limit: Duration) -> Result<Option<String>, Error> {
        let run = || {
            let log = self.site.job_file(self.key, "log");
            std::fs::remove_file(&log).ok();
            let mut keeper = command_in(self.site.env(), "bash", dir)?
                .args(["-c", KEEPER, "bash"])
                .args(words)
                .stdin(Stdio::piped())
                .stdout(OpenOptions::new().create(true).append(true).open(log)?)
                .stderr(self.lock.file().try_clone()?)
                .process_group(0)
                .spawn()?;
            let began = Instant::now();
            while keeper.try_wait()?.is_none()
                && began.elapsed() < limit
                && !self.stop.is_cancelled()
            {
                std::thread::sleep(
                    (began.elapsed() / 8)
                        .clamp(Duration::from_millis(2), Duration::from_millis(200)),
                );
            }
            let status = keeper.try_wait()?;
            // This closes its input.
            keeper.wait().map(|_| status)
        };
        let how = match run().map_err(Error::io("run bash in", dir))? {
            Some(status) if status.success() => return Ok(None),
            _ if self.stop.is_cancelled() => return Err(Error::Stale),
            Some(status) => format!("failed ({status})"),
            None => format!("was stopped after {} seconds", limit.as_secs()),
        };
        Ok(Some(match self.site.job_output(self.key) {
            output if output.is_empty() => format!("{how}."),
            output => format!("{how}. Its output ends:\n{output}"),
        }))
    }
}

impl LockedRecord {
    pub(super) fn note_stage(
        &mut self,
        stage: Stage,
        checkout: Option<&Checkout>,
    ) -> Result<(), Error> {
        if let Some(tree) = &mut self.record.worktree {
            tree.stage = stage;
            tree.checkout = checkout.cloned().or(tree.checkout.take());
        }
        self.save()
    }
}

/// Copies a file, a link or a directory, and leaves alone whatever the checkout has put there.
fn copy_missing(from: &Path, to: &Path) -> io::Result<()> {
    let kind = from.symlink_metadata()?.file_type();
    if kind.is_dir() && !to.is_symlink() {
        std::fs::create_dir_all(to)?;
        return from.read_dir()?.try_for_each(|entry| {
            let name = entry?.file_name();
            copy_missing(&from.join(&name), &to.join(&name))
        });
    }
    if to.symlink_metadata().is_ok() {
        return Ok(());
    }
    std::fs::create_dir_all(to.parent().unwrap_or(to))?;
    match kind {
        _ if kind.is_symlink() => std::os::unix::fs::symlink(from.read_link()?, to),
        _ if kind.is_file() => std::fs::copy(from, to).map(drop),
        _ => Ok(()),
    }
}
