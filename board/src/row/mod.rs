//! One fiber as the feeds and the stream give it. Numeric times are epoch milliseconds.

mod file;
mod runtime;

use std::borrow::Cow;

use dispatch::report::{Amounts, PrerequisiteRow};
use dispatch::{Card, WorktreeFacts};
use jiff::Timestamp;
use lifecycle::{Column, Ending, PastRun, Reason, Rest, Spot, Target};
use serde::Serialize;
use serde_json::Value;
use stores::Settings;
use utoipa::ToSchema;

pub(crate) use self::file::{FileRow, feed_id};
pub(crate) use self::runtime::{Runtime, ThreadFacts};

#[derive(Serialize, ToSchema)]
pub(crate) struct Row<'a> {
    #[serde(flatten)]
    file: FileRow<'a>,
    /// The host whose daemon gave this row.
    origin: &'a str,
    /// Present while a worker is live.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    runtime: Option<Runtime<'a>>,
    /// Present while the boot quarantine holds it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    held: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    held_since: Option<i64>,
    card: CardFacts<'a>,
}

/// Where the fiber stands on the board.
#[derive(Serialize, ToSchema)]
struct CardFacts<'a> {
    /// The file's real path. It names the row in the stream.
    key: Cow<'a, str>,
    /// What to send as `fiber_id` to reach this very file.
    address: &'a str,
    #[schema(value_type = ColumnSchema)]
    column: Column,
    /// The targets that `/transition` takes for it now.
    #[schema(value_type = Vec<TargetSchema>)]
    moves: Vec<Target>,
    /// What else it can be dropped on.
    #[schema(value_type = Vec<SpotSchema>)]
    spots: Vec<Spot>,
    /// The ids in its `depends_on`.
    after: &'a [String],
    reason: Why,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    agent: Option<String>,
    /// When it was closed, else when its last run began, else when it was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    since: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    last_run: Option<LastRun<'a>>,
    /// Present on a draft that is drawn in Resting, before the day `until` if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<std::collections::HashMap<String, Option<String>>>, nullable = false)]
    rest: Option<Rest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    worktree: Option<WorktreeFacts>,
    /// How many review comments wait to be sent, if any do.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    comments: Option<usize>,
    /// Its `depends_on`, if it waits for them. Across the rows, these are the graph's edges.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    prerequisites: Vec<PrerequisiteRow>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    budget: Option<Amounts>,
    /// What counts against a budget, once it has run. A live run's time is as of its last activity.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    used: Option<Amounts>,
}

/// Why it is, or is not, running.
#[derive(Serialize, ToSchema)]
struct Why {
    code: &'static str,
    text: String,
    /// Whether it should be running, and is not known to be.
    is_hold: bool,
    /// Whether that passes with time, or as other work ends.
    is_in_line: bool,
    /// When the reason runs out by itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    until: Option<i64>,
}

#[derive(Serialize, ToSchema)]
struct LastRun<'a> {
    /// `handed_off`, `closed`, `stopped`, `over_budget`, `limited` or `crashed`.
    #[schema(value_type = String)]
    ending: Ending,
    ended_at: i64,
    /// Absent if the worker was killed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    exit_status: Option<i32>,
    /// The last lines on its screen if it crashed, and otherwise empty.
    output: &'a str,
}

impl<'a> Row<'a> {
    /// Without an `address`, no request can name the fiber, so the card offers no moves.
    pub(crate) fn new(
        card: &'a Card,
        address: Option<&'a str>,
        settings: &'a Settings,
        now: Timestamp,
    ) -> Self {
        let (entry, task) = (&*card.entry, card.task());
        let mut file = FileRow::new(
            &entry.fiber,
            &task.store,
            &entry.root,
            entry.report_path().as_deref(),
        );
        let resolved = task
            .block
            .as_ref()
            .and_then(|block| block.resolved(&settings.agents, now));
        let resolved_agent = resolved
            .as_ref()
            .and_then(|facet| facet["agent"]["id"].as_str());
        let agent = card
            .worker
            .as_ref()
            .map(|worker| &*worker.run.agent)
            .or(resolved_agent)
            .map(str::to_owned);
        if let (Some(Value::Object(block)), Some(resolved)) =
            (file.fiber.others.get_mut("shuttle"), resolved)
        {
            block.insert("resolved".to_owned(), resolved);
        }
        let held_since = match card.reason {
            Reason::Quarantined { since, .. } => Some(since.as_millisecond()),
            _ => None,
        };
        let closed_at = entry
            .fiber
            .closed_at
            .filter(|_| task.is_closed())
            .map(|time| time.timestamp);
        let started_at = card.worker.as_ref().map(|worker| worker.run.dispatched_at);
        let budget = task.block.as_ref().map(|block| block.budget);
        let active_at = card.worker.as_ref().and_then(|worker| worker.activity.at);
        let used = card.spend(active_at.unwrap_or_default());
        Self {
            file,
            origin: &settings.host_id,
            runtime: card.worker.as_deref().map(Runtime::new),
            held: held_since.map(|_| true),
            held_since,
            card: CardFacts {
                key: task.path.to_string_lossy(),
                address: address.unwrap_or_default(),
                column: card.column(),
                moves: address.map(|_| card.targets()).unwrap_or_default(),
                spots: address.map(|_| Spot::open_to(task)).unwrap_or_default(),
                after: task.leaders(),
                reason: Why {
                    code: card.reason.code(),
                    text: card.reason.to_string(),
                    is_hold: card.reason.is_hold(),
                    is_in_line: card.reason.is_in_line(),
                    until: card.reason.until().map(Timestamp::as_millisecond),
                },
                agent,
                since: closed_at
                    .or(started_at)
                    .or(task.markers().dispatched_at)
                    .or(task.created_at)
                    .map(Timestamp::as_millisecond),
                last_run: card.last_run().map(LastRun::new),
                rest: Rest::of(task, card.worker.is_some()),
                worktree: card.worktree().map(WorktreeFacts::of),
                comments: Some(card.comments()).filter(|count| *count > 0),
                prerequisites: card.prerequisites(),
                budget: budget
                    .filter(|budget| !budget.is_unlimited())
                    .map(Amounts::from),
                used: (used != Default::default()).then(|| used.into()),
            },
        }
    }
}

impl<'a> LastRun<'a> {
    fn new(run: &'a PastRun) -> Self {
        Self {
            ending: run.ending,
            ended_at: run.ended_at.as_millisecond(),
            exit_status: run.exit.status,
            output: if run.ending == Ending::Crashed {
                &run.exit.output
            } else {
                ""
            },
        }
    }
}

/// Describes one of `lifecycle`'s enums, by the names that its values are written as.
macro_rules! enum_schema {
    ($schema:ident, $name:literal, $values:expr) => {
        pub(crate) struct $schema;

        impl utoipa::PartialSchema for $schema {
            fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
                let names = $values.map(|value| serde_json::json!(value));
                let text = utoipa::openapi::ObjectBuilder::new()
                    .schema_type(utoipa::openapi::Type::String);
                text.enum_values(Some(names)).into()
            }
        }

        impl ToSchema for $schema {
            fn name() -> Cow<'static, str> {
                $name.into()
            }
        }
    };
}

const COLUMNS: [Column; 8] = {
    use Column::*;
    [
        Cycles,
        Drafts,
        Pinned,
        Scheduled,
        InFlight,
        AwaitingReview,
        Tempered,
        Composted,
    ]
};

enum_schema!(ColumnSchema, "Column", COLUMNS);
enum_schema!(TargetSchema, "Target", Target::ALL);
enum_schema!(SpotSchema, "Spot", Spot::ALL);
