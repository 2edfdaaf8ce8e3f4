//! Running the git program.

use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use rustix::process::{Pid, Signal};

use crate::error::{Error, Result, refuse};

pub(super) const PATIENCE: Duration = Duration::from_secs(120);

/// git, in one directory.
pub(crate) struct Git<'a>(pub &'a Path);

impl Git<'_> {
    /// Runs git to its end, whatever its exit code, or stops it after two minutes.
    pub(super) fn run(&self, args: &[&str]) -> Result<Output> {
        self.run_with_stderr(args, Stdio::piped())
    }

    /// Like [`run`](Self::run), for a fetch or a push, whose progress git shows itself.
    pub(super) fn transfer(&self, verb: &str, args: &[&str]) -> Result<Output> {
        match crate::progress::is_shown() {
            true => self.run_with_stderr(
                &[&[verb, "--quiet", "--progress"], args].concat(),
                Stdio::inherit(),
            ),
            false => self.run(&[&[verb], args].concat()),
        }
    }

    fn run_with_stderr(&self, args: &[&str], stderr: Stdio) -> Result<Output> {
        let mut command = Command::new("git");
        command
            .args(args)
            .current_dir(self.0)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(stderr);
        // A git hook that runs felt sets these for its own repository, which need not be the store's.
        for variable in [
            "GIT_DIR",
            "GIT_WORK_TREE",
            "GIT_INDEX_FILE",
            "GIT_COMMON_DIR",
        ] {
            command.env_remove(variable);
        }
        let cannot_run =
            |cause| Error::Refused(format!("cannot run git: {cause}; is it installed?"));
        let child = command.spawn().map_err(cannot_run)?;
        let pid = Pid::from_child(&child);
        let (sender, finished) = mpsc::channel();
        std::thread::spawn(move || sender.send(child.wait_with_output()));
        let Ok(output) = finished.recv_timeout(PATIENCE) else {
            // Unlike KILL, this lets git remove its lock files.
            let _ = rustix::process::kill_process(pid, Signal::TERM);
            refuse!(
                "`git {}` took over two minutes, and was stopped; check the network and try again",
                args.join(" ")
            );
        };
        output.map_err(cannot_run)
    }

    /// What git prints, or `None` if it answers no. Any other failure is an error.
    pub(super) fn ask(&self, args: &[&str]) -> Result<Option<String>> {
        let output = self.run(args)?;
        match output.status.code() {
            Some(1) => Ok(None),
            _ => printed(args, &output).map(Some),
        }
    }

    /// What git prints.
    pub(crate) fn read(&self, args: &[&str]) -> Result<String> {
        printed(args, &self.run(args)?)
    }
}

fn printed(args: &[&str], output: &Output) -> Result<String> {
    let [out, errors] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    if !output.status.success() {
        refuse!(
            "git {} failed; mend what it names, and try again\n{}",
            args[0],
            errors.trim_end()
        );
    }
    Ok(out.trim_end_matches('\n').to_owned())
}
