//! The keys of a block whose value is one of a few words.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Fault;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Runs, and is run again, until it is closed.
    #[default]
    Oneshot,
    /// Runs on a schedule, and each run is reviewed.
    Standing,
    /// Runs when asked, and is parked in between.
    Pinned,
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Oneshot => "oneshot",
            Self::Standing => "standing",
            Self::Pinned => "pinned",
        }
    }
}

impl FromStr for Kind {
    type Err = Fault;

    fn from_str(text: &str) -> Result<Self, Fault> {
        let all = [Self::Oneshot, Self::Standing, Self::Pinned];
        choose("kind", text, &all, Self::as_str)
    }
}

/// Where a conversation runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Surface {
    /// A terminal program in tmux.
    #[default]
    Cli,
    /// A thread of the Codex App Server.
    App,
}

impl Surface {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Cli => "cli",
            Self::App => "app",
        }
    }
}

impl FromStr for Surface {
    type Err = Fault;

    fn from_str(text: &str) -> Result<Self, Fault> {
        choose("surface", text, &[Self::Cli, Self::App], Self::as_str)
    }
}

/// What must be true of every fiber in `depends_on` before a task starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WaitFor {
    /// `depends_on` only orders the cards, as it does upstream.
    #[default]
    #[serde(rename = "none")]
    Nothing,
    /// Closed, and not discarded.
    Closed,
    Accepted,
}

impl WaitFor {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Nothing => "none",
            Self::Closed => "closed",
            Self::Accepted => "accepted",
        }
    }
}

impl FromStr for WaitFor {
    type Err = Fault;

    fn from_str(text: &str) -> Result<Self, Fault> {
        let all = [Self::Accepted, Self::Closed, Self::Nothing];
        choose("wait_for", text, &all, Self::as_str)
    }
}

/// The one of `all` that `text` spells, in any case.
fn choose<T: Copy>(
    field: &'static str,
    text: &str,
    all: &[T],
    spell: fn(T) -> &'static str,
) -> Result<T, Fault> {
    let words: Vec<_> = all.iter().copied().map(spell).collect();
    let found = words
        .iter()
        .position(|word| word.eq_ignore_ascii_case(text));
    found.map(|index| all[index]).ok_or_else(|| {
        let (others, last) = words.split_at(words.len() - 1);
        Fault::new(
            field,
            format!("{text:?} is not {} or {}", others.join(", "), last[0]),
        )
    })
}
