//! Arguments that several verbs share.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use lifecycle::{Axes, Kind, ScheduleSpec, Surface, Verb};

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
    pub(crate) fiber: String,
    /// The directory that the worker runs in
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
}

impl NewBlock {
    pub(crate) fn verb(&self, kind: Kind, schedule: Option<ScheduleSpec>, as_draft: bool) -> Verb {
        let axes = Axes {
            project_dir: given(&self.project_dir),
            agent: given(&self.model),
            effort: given(&self.effort),
            chrome: self.chrome.then_some(true),
            surface: self.surface,
        };
        Verb::Install {
            kind,
            host: given(&self.host),
            axes,
            schedule,
            as_draft,
        }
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
    let read = || {
        let mut bytes = Vec::new();
        match path == Path::new("-") {
            true => std::io::stdin().read_to_end(&mut bytes)?,
            false => std::fs::File::open(path)?.read_to_end(&mut bytes)?,
        };
        Ok::<_, std::io::Error>(fiber::fs::decode(&bytes)?.replace("\r\n", "\n"))
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}
