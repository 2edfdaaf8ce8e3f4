//! Slips in frontmatter, and how to mend each.

use std::fmt;

use crate::Key;

/// Something amiss in frontmatter that could still be read.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Flaw {
    /// The key's text is no date, or could be two, so its field is `None`.
    UnreadableTime(Key, String),
    /// The key's value holds a `: ` and lacks the quotes that other tools need.
    UnquotedColon(Key),
    /// YAML took this end of the key's line for a comment.
    CutByComment(Key, String),
    /// YAML took this first word of the key's value for a tag or an anchor.
    TakenForMarkup(Key, String),
    /// The file has the old `title` key.
    LegacyTitle,
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnreadableTime(key, text) => {
                write!(
                    f,
                    "cannot read {} \"{text}\" as a date; write it as YYYY-MM-DD",
                    key.yaml()
                )
            }
            Self::UnquotedColon(key) => {
                write!(
                    f,
                    "{} holds an unquoted \": \", which other YAML tools reject; put it in quotes",
                    key.yaml()
                )
            }
            Self::CutByComment(key, text) => {
                write!(
                    f,
                    "\"{text}\" is read as a comment, not as part of {}; put the value in quotes",
                    key.yaml()
                )
            }
            Self::TakenForMarkup(key, word) => {
                write!(
                    f,
                    "\"{word}\" is read as YAML markup, not as part of {}; put the value in quotes",
                    key.yaml()
                )
            }
            Self::LegacyTitle => {
                f.write_str("legacy key \"title\" should be \"name\"; run `felt migrate`")
            }
        }
    }
}
