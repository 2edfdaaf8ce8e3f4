//! The first message that a worker gets. It points at the fiber and never pastes it.

use std::fmt;
use std::path::{Path, PathBuf};

use fiber::shell_word;

use crate::block::AD_HOC;
use crate::{Checkout, Kind, Surface};

pub struct Prompt<'a> {
    /// The id as `felt` and `shuttle` resolve it in the worker's directory, or else in `store`.
    pub fiber_id: &'a str,
    pub store: &'a Path,
    /// Whether the worker's directory is outside the store, so that commands need `-C`.
    pub needs_store_flag: bool,
    pub kind: Kind,
    pub surface: Surface,
    pub is_headless: bool,
    pub run_id: Option<&'a str>,
    pub is_resumed: bool,
    pub previous: Option<PreviousSession>,
    pub collaboration: Option<String>,
    /// Its worktree, and the real file of its fiber.
    pub worktree: Option<(&'a Checkout, &'a Path)>,
    /// Why its work came back.
    pub feedback: Option<&'a str>,
    pub user_message: Option<&'a str>,
}

pub struct PreviousSession {
    pub id: String,
    pub harness: String,
    /// Given if that session was cut off, so that its notes may be missing.
    pub transcript: Option<PathBuf>,
}

impl Prompt<'_> {
    fn write_facts(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Fiber: {}", self.fiber_id)?;
        if let Some(run_id) = self.run_id {
            let mode = if run_id.starts_with(AD_HOC) {
                "ad-hoc"
            } else {
                "scheduled"
            };
            writeln!(f, "Run: {run_id}\nRun mode: {mode}")?;
        }
        writeln!(f, "Felt store: {}", self.store.display())?;
        writeln!(
            f,
            "Kind: {}\nSurface: {}\nHeadless: {}",
            self.kind.as_str(),
            self.surface.as_str(),
            self.is_headless
        )?;
        if let Some(PreviousSession {
            id,
            harness,
            transcript,
        }) = &self.previous
        {
            writeln!(f, "Previous session: {id} ({harness})")?;
            if let Some(path) = transcript {
                writeln!(
                    f,
                    "It was cut off before it could leave notes. Its transcript: {}",
                    path.display()
                )?;
            }
        }
        if let Some(collaboration) = &self.collaboration {
            writeln!(f, "Collaboration: {collaboration}")?;
        }
        if self.is_resumed {
            writeln!(f, "Mode: resume")?;
            writeln!(
                f,
                "This conversation was interrupted. Sync and read the fiber again before you go on."
            )?;
        }
        Ok(())
    }

    fn write_worktree(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((checkout, file)) = self.worktree else {
            return Ok(());
        };
        write!(
            f,
            "\n\nYou are in a git worktree of your own, on the branch {}. Commit there, and do not push it or change {}: \
             accepting the task merges it. `felt` and `shuttle` reach the real store from here, and the fiber's file is {}. \
             Any .felt in this worktree is an old copy, and changes to it are dropped.",
            checkout.branch,
            checkout.target,
            file.display()
        )?;
        checkout.clashing.iter().try_for_each(|commit| {
            write!(
                f,
                "\nThis task builds on work that could not be merged for you. Begin with `git merge {commit}`, and resolve any conflicts."
            )
        })
    }

    fn write_method(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let id = shell_word(self.fiber_id);
        let flag = if self.needs_store_flag {
            format!(" -C {}", shell_word(&self.store.to_string_lossy()))
        } else {
            String::new()
        };
        writeln!(
            f,
            "1. If the store is in a git repository with a remote, run `felt{flag} sync`.\n\
             2. Read the task with `felt{flag} show {id}`. Its \"## Status\" section has notes from earlier workers.\n\
             3. Do the work. Nobody may be watching, so decide what you can by yourself.\n\
             4. Say where things stand in one sentence: `felt{flag} edit {id} -o \"...\"`. In the fiber's file, \
             rewrite \"## Status\" for whoever comes next.\n\
             5. Commit your work."
        )?;
        let (handoff, close) = (
            format!("`shuttle{flag} handoff {id}`"),
            format!("`shuttle{flag} close {id}`"),
        );
        match self.kind {
            Kind::Standing => writeln!(
                f,
                "6. End this run with {handoff}. It then goes to a person for review."
            )?,
            Kind::Oneshot | Kind::Pinned => writeln!(
                f,
                "6. If work remains, run {handoff}: it ends this session, and a fresh worker takes over. \
                 If the task is finished, or only a person can unblock it (begin the outcome with \"Blocked:\"), run {close}."
            )?,
        }
        write!(f, "Never set `tempered`: the verdict is the user's.")
    }
}

impl fmt::Display for Prompt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "You are a shuttle worker. Load the felt and shuttle skills, if you have them.\n"
        )?;
        self.write_facts(f)?;
        writeln!(f)?;
        self.write_method(f)?;
        self.write_worktree(f)?;
        if let Some(feedback) = self.feedback {
            write!(
                f,
                "\n\nFrom Review (an earlier worker may have seen to part of this):\n{feedback}"
            )?;
        }
        match self.user_message {
            Some(message) => write!(f, "\n\nFrom User:\n{message}"),
            None => Ok(()),
        }
    }
}
