//! A task's status.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result, refuse};

/// Where a task stands.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Status {
    /// To be done.
    Open,
    /// Being done.
    Active,
    /// Done, or given up.
    Closed,
    /// A value that felt does not know, as written.
    Other(String),
}

impl Status {
    /// The status as a file spells it.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Open => "open",
            Self::Active => "active",
            Self::Closed => "closed",
            Self::Other(text) => text,
        }
    }

    pub(crate) fn read(text: &str) -> Self {
        text.parse()
            .unwrap_or_else(|_| Self::Other(text.to_owned()))
    }
}

impl FromStr for Status {
    type Err = Error;

    /// Accepts the three known values, in any case.
    fn from_str(text: &str) -> Result<Self> {
        let mut known = [Self::Open, Self::Active, Self::Closed].into_iter();
        match known.find(|status| status.as_str().eq_ignore_ascii_case(text.trim())) {
            Some(status) => Ok(status),
            None => refuse!("unknown status \"{text}\"; use open, active or closed"),
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
