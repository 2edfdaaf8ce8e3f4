//! A file for each service.

mod gmail;
mod kaneo;
mod mattermost;
mod telegram;
mod webhook;

pub use self::webhook::SCHEMA as INGEST_SCHEMA;
use crate::Kind;

pub const KINDS: &[Kind] = &[
    webhook::KIND,
    mattermost::KIND,
    telegram::KIND,
    gmail::KIND,
    kaneo::KIND,
];

impl Kind {
    /// Whether it sends its service a credential, as a signed webhook does not.
    pub fn has_credential(&self) -> bool {
        self.token.is_some() || !self.scopes.is_empty()
    }

    pub fn named(name: &str) -> Result<&'static Self, String> {
        KINDS.iter().find(|kind| kind.name == name).ok_or_else(|| {
            let names = Vec::from_iter(KINDS.iter().map(|kind| kind.name)).join(", ");
            format!("{name:?} is no kind of connector; use one of {names}")
        })
    }
}
