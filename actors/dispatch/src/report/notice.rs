//! What about a task is worth its user's attention.

use jiff::Timestamp;
use lifecycle::{Phase, Reason};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::feed_id;
use crate::{Card, Overview};

/// A line of the digest, and what the `notify_command` is given.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Notice {
    pub event: NoticeKind,
    /// Which case of it: a reason's code, or `review`, `blocked`, `accepted`, `discarded`,
    /// `attention`, `waiting` or `crashed`.
    pub code: String,
    pub host: String,
    /// As a row's `fiber.id`.
    pub id: String,
    /// The path id.
    pub fiber: String,
    pub name: String,
    /// For people. The words may be the agent's own.
    pub text: String,
    /// When it came about, if that is known.
    pub at: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum NoticeKind {
    Finished,
    NeedsDecision,
    Failed,
    /// Work waits for a budget or a usage limit, and goes on by itself.
    Delayed,
}

impl Overview {
    /// What is true of this host's tasks now.
    pub(super) fn notices(&self) -> impl Iterator<Item = Notice> {
        let host = &self.settings.host_id;
        let own = (self.cards.iter())
            .filter(move |card| card.task().host().is_none_or(|owner| owner == host));
        own.filter_map(|card| card.notice(host))
    }
}

impl Card {
    pub(super) fn notice_of(
        &self,
        host: &str,
        event: NoticeKind,
        code: &str,
        text: String,
        at: Option<Timestamp>,
    ) -> Notice {
        Notice {
            event,
            code: code.to_owned(),
            host: host.to_owned(),
            id: feed_id(self.task()),
            fiber: self.task().id.clone(),
            name: self.entry.fiber.name.clone(),
            text,
            at: at.map(Timestamp::as_millisecond),
        }
    }

    fn notice(&self, host: &str) -> Option<Notice> {
        use NoticeKind::{Delayed, Failed, NeedsDecision};
        let event = match &self.reason {
            Reason::Closed | Reason::Finishing => return Some(self.closing_notice(host)),
            Reason::Running => return self.workers_notice(host),
            Reason::Limited(_) | Reason::DailyBudget { .. } => Delayed,
            Reason::Breaker { .. }
            | Reason::Refused(_)
            | Reason::Invalid(_)
            | Reason::Unreadable(_)
            | Reason::LimitsUnreadable(_)
            | Reason::NoHost => Failed,
            Reason::Stalled(_) => NeedsDecision,
            // The first two pass by themselves as a rule, and the user knows of the last.
            Reason::Unknown(_) | Reason::Contested(..) | Reason::Killed => return None,
            reason if reason.is_hold() && !reason.is_in_line() => NeedsDecision,
            _ => return None,
        };
        Some(self.notice_of(
            host,
            event,
            self.reason.code(),
            self.reason.to_string(),
            None,
        ))
    }

    fn closing_notice(&self, host: &str) -> Notice {
        let fiber = &self.entry.fiber;
        let outcome = fiber.outcome.as_deref();
        let is_blocked =
            outcome.is_some_and(|outcome| outcome.trim_start().starts_with("Blocked:"));
        let (event, code) = match self.task().verdict {
            None if is_blocked => (NoticeKind::NeedsDecision, "blocked"),
            None => (NoticeKind::Finished, "review"),
            Some(true) => (NoticeKind::Finished, "accepted"),
            Some(false) => (NoticeKind::Finished, "discarded"),
        };
        let text = outcome.unwrap_or("It gives no outcome.").to_owned();
        // The file's own time would be that of the last clone or checkout.
        let closed_at = fiber.closed_at.map(|time| time.timestamp);
        let at = closed_at.or(self.task().markers().dispatched_at);
        self.notice_of(host, event, code, text, at)
    }

    /// It goes by the record's idleness, so that a worker who is answered soon troubles nobody.
    fn workers_notice(&self, host: &str) -> Option<Notice> {
        let worker = self.worker.as_ref()?;
        let since = worker.run.pace.idle_since?;
        let (code, text) = match (worker.activity.phase, &worker.activity.detail) {
            (Phase::Working, _) => return None,
            (Phase::Attention, Some(why)) => ("attention", format!("It needs you ({why}).")),
            _ => (
                "waiting",
                "It waits for you, having neither handed off nor closed.".to_owned(),
            ),
        };
        Some(self.notice_of(host, NoticeKind::NeedsDecision, code, text, Some(since)))
    }
}
