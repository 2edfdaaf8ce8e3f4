//! Arguments that several verbs share.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use config::Budget;
use lifecycle::{Axes, Kind, Rules, ScheduleSpec, Surface, Verb, WaitFor};

use crate::arming;
use crate::context::Context;

/// A fiber that only its owning host may change.
#[derive(clap::Args)]
pub(crate) struct Owned {
    /// The fiber's id or ULID
    #[arg(value_name = "FIBER")]
    pub(crate) id: String,
    /// Refuse a fiber that another host owns, instead of asking that host
    #[arg(long)]
    pub(crate) local: bool,
}

/// What `install`, `repeat` and `pin` write in a new block.
#[derive(clap::Args)]
pub(crate) struct NewBlock {
    /// The fiber's id or ULID
    fiber: String,
    /// The directory that the worker runs in [default: the project that you are in]
    #[arg(long, value_name = "DIR")]
    project_dir: Option<String>,
    /// The agent to run; `shuttle agents` lists them
    #[arg(short, long, visible_alias = "agent", value_name = "AGENT")]
    model: Option<String>,
    /// One of the agent's effort levels
    #[arg(long, value_name = "LEVEL")]
    effort: Option<String>,
    /// Let the agent drive Chrome
    #[arg(long)]
    chrome: bool,
    /// Where it runs: cli (in tmux) or app (the Codex App Server)
    #[arg(long)]
    surface: Option<Surface>,
    /// The host that runs it [default: this one]
    #[arg(long)]
    host: Option<String>,
    #[command(flatten)]
    rules: RuleFlags,
}

/// When a task may start, and how far it may go.
#[derive(clap::Args)]
pub(crate) struct RuleFlags {
    /// Start it only once this fiber is accepted (repeatable)
    #[arg(long, value_name = "FIBER")]
    after: Vec<String>,
    /// What the fibers in its depends_on must be first: accepted, closed or none
    #[arg(long, value_name = "STATE")]
    wait_for: Option<WaitFor>,
    /// The most that it may use, such as "500k tokens, 2h, 3 runs", or none
    #[arg(long, value_name = "LIMITS")]
    budget: Option<Budget>,
    /// Its place in the queue: the higher starts first, and 0 is usual
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    priority: Option<i32>,
    /// Give it a branch and a git worktree of its own, or none with --worktree=false
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    worktree: Option<bool>,
}

impl RuleFlags {
    /// The rules for the fiber that `query` names.
    pub(crate) fn read(&self, context: &Context, query: &str) -> Result<Rules> {
        let after = self
            .after
            .iter()
            .map(|name| context.prerequisite(name, query));
        Ok(Rules {
            after: after.collect::<Result<_>>()?,
            not_after: Vec::new(),
            wait_for: self.wait_for,
            budget: self.budget,
            priority: self.priority,
            worktree: self.worktree,
        })
    }
}

impl NewBlock {
    pub(crate) fn install(
        &self,
        context: &Context,
        kind: Kind,
        schedule: Option<ScheduleSpec>,
        as_draft: bool,
    ) -> Result<()> {
        let (found, host) = (context.locate(&self.fiber, false)?, given(&self.host));
        let needs_dir = !as_draft || kind != Kind::Oneshot;
        let usual = || arming::usual_dir(context, &found, host.as_deref()).filter(|_| needs_dir);
        let axes = Axes {
            project_dir: given(&self.project_dir).or_else(usual),
            agent: given(&self.model),
            effort: given(&self.effort),
            chrome: self.chrome.then_some(true),
            surface: self.surface,
        };
        let verb = Verb::Install {
            kind,
            host,
            axes,
            rules: self.rules.read(context, &self.fiber)?,
            schedule,
            as_draft,
        };
        let is_first = !context.env.paths().data_dir.join("runs").exists();
        context.apply_to(&found, verb)?;
        arming::say_what_follows(context, &found, is_first)
    }
}

/// Scripts pass an empty value for a flag that they have nothing to put in.
pub(crate) fn given(value: &Option<String>) -> Option<String> {
    let value = value.as_deref()?.trim();
    (!value.is_empty()).then(|| value.to_owned())
}

#[derive(clap::Args)]
#[group(multiple = false)]
pub(crate) struct Message {
    /// Words for the worker, added to its prompt and not stored in the fiber
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
    /// Read the message from a file, or from stdin for `-`
    #[arg(long, value_name = "FILE")]
    message_file: Option<PathBuf>,
}

impl Message {
    pub(crate) fn is_given(&self) -> bool {
        self.message.is_some() || self.message_file.is_some()
    }

    pub(crate) fn read(self) -> Result<Option<String>> {
        self.message_file
            .map_or(Ok(self.message), |path| read_text(&path).map(Some))
    }
}

/// The text of a file, or of stdin for `-`.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    read_within(path, 16 << 20, "it is over the limit of 16 MiB")
}

/// The same for a message. There is room for UTF-16 and CRLF, and the mesh checks what they come to.
pub(crate) fn read_message(path: &Path) -> Result<String> {
    let limit = mesh::BODY_LIMIT as u64;
    let refusal = format!(
        "a message holds {} KiB at most; attach it as a file",
        limit >> 10
    );
    read_within(path, 4 * limit + 2, &refusal)
}

fn read_within(path: &Path, limit: u64, refusal: &str) -> Result<String> {
    let read = || {
        let source: Box<dyn Read> = match path == Path::new("-") {
            true => Box::new(std::io::stdin()),
            false => Box::new(std::fs::File::open(path)?),
        };
        let mut bytes = Vec::new();
        let length = source.take(limit + 1).read_to_end(&mut bytes)?;
        anyhow::ensure!(length as u64 <= limit, "{refusal}");
        Ok(fiber::fs::decode(&bytes)?.replace("\r\n", "\n"))
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// An argument that is a message itself, or `-` for what is on stdin.
pub(crate) fn text_or_stdin(text: String) -> Result<String> {
    match text.as_str() {
        "-" => read_message(Path::new("-")),
        _ => Ok(text),
    }
}
