//! The frontmatter keys that felt gives a meaning to.

/// A native key. The variants are in the order that a new file has them.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
#[allow(
    missing_docs,
    reason = "each is the field of `Fiber` with the same name"
)]
pub enum Key {
    Uid,
    Name,
    Status,
    Tags,
    CreatedAt,
    UpdatedAt,
    ClosedAt,
    Outcome,
    Due,
    Description,
}

/// The old spelling of `name`.
pub(crate) const TITLE: &str = "title";

impl Key {
    /// Every native key, in order.
    pub const ALL: [Self; 10] = [
        Self::Uid,
        Self::Name,
        Self::Status,
        Self::Tags,
        Self::CreatedAt,
        Self::UpdatedAt,
        Self::ClosedAt,
        Self::Outcome,
        Self::Due,
        Self::Description,
    ];

    /// The key's spelling in a file.
    pub fn yaml(self) -> &'static str {
        match self {
            Self::Uid => "id",
            Self::Name => "name",
            Self::Status => "status",
            Self::Tags => "tags",
            Self::CreatedAt => "created-at",
            Self::UpdatedAt => "updated-at",
            Self::ClosedAt => "closed-at",
            Self::Outcome => "outcome",
            Self::Due => "due",
            Self::Description => "description",
        }
    }

    /// The native key that a file's `key` stands for, in any case.
    pub fn from_yaml(key: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|native| native.yaml().eq_ignore_ascii_case(key))
    }
}

/// Where `name` is among `keys`: spelled exactly or, failing that, in another case.
pub(crate) fn position<'a>(
    mut keys: impl Iterator<Item = &'a str> + Clone,
    name: &str,
) -> Option<usize> {
    let exact = keys.clone().position(|key| key == name);
    exact.or_else(|| keys.position(|key| key.eq_ignore_ascii_case(name)))
}
