//! Asking git about a repository, and making commits that no checkout has to see.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::Duration;

use config::Env;
use config::program;

use crate::Error;

const PATIENCE: Duration = Duration::from_secs(600);
/// Set by a git hook for its own repository.
const INHERITED: [&str; 4] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
];

#[derive(Clone, Copy)]
pub(crate) struct Git<'a> {
    env: &'a Env,
    dir: &'a Path,
    index: Option<&'a Path>,
    signs: bool,
}

/// A command in `dir` that acts on the repository there, whoever started this process.
pub(super) fn command_in(env: &Env, name: &str, dir: &Path) -> std::io::Result<Command> {
    let mut command = program::command(env, name)?;
    for variable in INHERITED {
        command.env_remove(variable);
    }
    command.current_dir(dir).env("GIT_TERMINAL_PROMPT", "0");
    Ok(command)
}

pub(super) fn head_of(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

/// A pathspec for exactly this file or directory.
pub(crate) fn literal(path: impl AsRef<Path>) -> String {
    format!(":(top,literal){}", path.as_ref().display())
}

pub(crate) fn fields(text: &str) -> impl Iterator<Item = &str> {
    text.split('\0').filter(|field| !field.is_empty())
}

pub(super) fn is_commit_id(text: &str) -> bool {
    [40, 64].contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl<'a> Git<'a> {
    pub(crate) fn new(env: &'a Env, dir: &'a Path) -> Self {
        Self {
            env,
            dir,
            index: None,
            signs: false,
        }
    }

    /// With another index than the repository's. One that does not exist is empty.
    pub(crate) fn on_index(self, index: &'a Path) -> Self {
        let index = Some(index);
        Self { index, ..self }
    }

    /// For commits that go on a branch. `commit-tree` does not heed `commit.gpgSign` by itself.
    pub(super) fn signing_as_configured(self) -> Result<Self, Error> {
        let setting = self.ask(&["config", "--type=bool", "commit.gpgSign"])?;
        let signs = setting.as_deref() == Some("true");
        Ok(Self { signs, ..self })
    }

    /// Runs git to its end, whatever its exit status.
    pub(super) fn output(self, args: &[&str]) -> Result<Output, Error> {
        let run = || {
            let mut git = command_in(self.env, "git", self.dir)?;
            // A status must not take the index's lock from under a worker.
            git.env("GIT_OPTIONAL_LOCKS", "0");
            git.envs(self.index.map(|index| ("GIT_INDEX_FILE", index)));
            program::output_within(git.args(args), PATIENCE)
        };
        run().map_err(Error::io("run git in", self.dir))
    }

    /// What git prints, without its last line end.
    pub(crate) fn run(self, args: &[&str]) -> Result<String, Error> {
        let output = self.output(args)?;
        match output.status.success() {
            true => Ok(printed(&output.stdout)),
            false => Err(self.failure(&output)),
        }
    }

    pub(super) fn failure(self, output: &Output) -> Error {
        let said = printed(&output.stderr);
        Error::Worktree(format!("git failed in {}: {said}", self.dir.display()))
    }

    /// What git prints, or `None` if it answers no.
    pub(crate) fn ask(self, args: &[&str]) -> Result<Option<String>, Error> {
        let output = self.output(args)?;
        match output.status.code() {
            Some(0) => Ok(Some(printed(&output.stdout))),
            Some(1) => Ok(None),
            _ => Err(self.failure(&output)),
        }
    }

    /// Told without running git, so that a failure of git is not taken for a no.
    pub(crate) fn has_repository(self) -> Result<bool, Error> {
        let exists = |path: &Path| path.try_exists().map_err(Error::io("reach", path));
        if !exists(self.dir)? {
            return Ok(false);
        }
        let dir = self
            .dir
            .canonicalize()
            .map_err(Error::io("resolve", self.dir))?;
        for tree in dir.ancestors() {
            if exists(&tree.join(".git"))? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The real top directory of the work tree.
    pub(crate) fn top(self) -> Result<PathBuf, Error> {
        if !self.has_repository()? {
            return Err(Error::Worktree(format!(
                "{} is not in a git repository; run `git init` there and commit, or do without a worktree",
                self.dir.display()
            )));
        }
        let top = PathBuf::from(self.run(&["rev-parse", "--show-toplevel"])?);
        top.canonicalize().map_err(Error::io("resolve", &top))
    }

    /// The commit that `name` stands for, if the repository has it.
    pub(crate) fn commit(self, name: &str) -> Result<Option<String>, Error> {
        let name = format!("{name}^{{commit}}");
        self.ask(&[
            "rev-parse",
            "--quiet",
            "--verify",
            "--end-of-options",
            &name,
        ])
    }

    pub(crate) fn tip(self, branch: &str) -> Result<String, Error> {
        self.commit(&head_of(branch))?.ok_or_else(|| {
            Error::Worktree(format!(
                "{} has no commit on a branch named {branch}; make one",
                self.dir.display()
            ))
        })
    }

    /// The branch that is checked out.
    pub(super) fn branch(self) -> Result<Option<String>, Error> {
        let head = self.ask(&["symbolic-ref", "--quiet", "HEAD"])?;
        Ok(head.and_then(|head| Some(head.strip_prefix("refs/heads/")?.to_owned())))
    }

    pub(super) fn contains(self, commit: &str, ancestor: &str) -> Result<bool, Error> {
        Ok(self
            .ask(&["merge-base", "--is-ancestor", ancestor, commit])?
            .is_some())
    }

    pub(super) fn changed(self, from: &str, to: &str) -> Result<Vec<String>, Error> {
        let names = self.run(&[
            "diff-tree",
            "-r",
            "-z",
            "--name-only",
            "--no-renames",
            from,
            to,
        ])?;
        Ok(fields(&names).map(str::to_owned).collect())
    }

    /// Lets `work` use an index of its own, which starts as `commit`.
    pub(super) fn with_index<T>(
        self,
        commit: &str,
        work: impl FnOnce(Git<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let scratch = tempfile::tempdir().map_err(Error::io("write in", &std::env::temp_dir()))?;
        let index = scratch.path().join("index");
        let git = self.on_index(&index);
        git.run(&["read-tree", commit])?;
        work(git)
    }

    pub(super) fn commit_tree(
        self,
        tree: &str,
        parents: &[&str],
        message: &str,
    ) -> Result<String, Error> {
        let mut args = Vec::new();
        if !self
            .output(&["var", "GIT_COMMITTER_IDENT"])?
            .status
            .success()
        {
            args.extend([
                "-c",
                "user.name=shuttle",
                "-c",
                "user.email=shuttle@localhost",
            ]);
        }
        args.extend(["commit-tree", "-m", message, tree]);
        args.extend(self.signs.then_some("-S"));
        args.extend(parents.iter().flat_map(|parent| ["-p", parent]));
        self.run(&args)
    }

    /// Deletes a worktree of ours, in whatever state it was left. `prune` would reach the user's too.
    pub(super) fn drop_worktree(self, path: &Path) -> Result<(), Error> {
        match std::fs::remove_dir_all(path) {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                Err(Error::io("remove", path)(error))
            }
            // It fails if git has not heard of it.
            _ => self
                .output(&[
                    "worktree",
                    "remove",
                    "--force",
                    "--force",
                    &path.to_string_lossy(),
                ])
                .map(drop),
        }
    }
}

pub(super) fn printed(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.strip_suffix(b"\n").unwrap_or(bytes)).into_owned()
}
