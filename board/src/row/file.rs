//! The part of a row that any fiber has.

use std::borrow::Cow;
use std::path::Path;

use fiber::Fiber;
use lifecycle::Key;
use serde::Serialize;
use serde_json::{Map, Value};
use utoipa::ToSchema;

/// A fiber and where its file is.
#[derive(Serialize, ToSchema)]
pub(crate) struct FileRow<'a> {
    felt_store: Cow<'a, str>,
    /// Relative to the store's `.felt`.
    path: Cow<'a, str>,
    dir: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    report_path: Option<String>,
    pub(super) fiber: FiberFields<'a>,
}

/// The frontmatter, as `felt show -j` gives it but for `id` and `slug`.
#[derive(Serialize, ToSchema)]
pub(super) struct FiberFields<'a> {
    /// The ULID or, without one, the path id.
    id: String,
    /// The path id, when `id` is a ULID.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    slug: Option<&'a str>,
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    outcome: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    tags: Option<&'a [String]>,
    #[serde(flatten)]
    #[schema(value_type = std::collections::HashMap<String, Value>)]
    pub(super) others: Map<String, Value>,
}

/// The id under which the feeds list a fiber.
pub(crate) fn feed_id(fiber: &Fiber) -> String {
    let key = fiber.uid.as_deref().map(Key::of_uid);
    key.as_ref()
        .and_then(Key::ulid)
        .unwrap_or(&fiber.id)
        .to_owned()
}

impl<'a> FileRow<'a> {
    pub(crate) fn new(
        fiber: &'a Fiber,
        store: &'a Path,
        root: &Path,
        report: Option<&Path>,
    ) -> Self {
        let id = feed_id(fiber);
        let mut others = fiber.to_json();
        others.retain(|key, _| !["id", "slug", "name", "outcome", "tags"].contains(&key.as_str()));
        let report_path = report.map(|path| path.to_string_lossy().into_owned());
        others.extend(
            report_path
                .clone()
                .map(|path| ("report_path".to_owned(), path.into())),
        );
        Self {
            felt_store: store.to_string_lossy(),
            path: fiber
                .path
                .strip_prefix(root)
                .unwrap_or(&fiber.path)
                .to_string_lossy(),
            dir: fiber.path.parent().unwrap_or(store).to_string_lossy(),
            report_path,
            fiber: FiberFields {
                slug: (id != fiber.id).then_some(&fiber.id),
                id,
                name: if fiber.name.is_empty() {
                    &fiber.id
                } else {
                    &fiber.name
                },
                outcome: fiber.outcome.as_deref(),
                tags: (!fiber.tags.is_empty()).then_some(&fiber.tags),
                others,
            },
        }
    }
}
