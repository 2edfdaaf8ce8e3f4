//! What happened while the user was away.

use std::collections::HashMap;

use jiff::Timestamp;
use lifecycle::{Ending, Kind};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Notice, NoticeKind, Used};
use crate::history::{RunRow, Window};
use crate::{Card, Overview, Site};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Digest {
    pub host: String,
    pub since: i64,
    /// Closed since then, oldest first.
    pub finished: Vec<Notice>,
    /// What waits for the user now, however old. Work that was closed earlier and still awaits review is here.
    pub needs_decision: Vec<Notice>,
    /// What cannot run now, and what crashed since then.
    pub failed: Vec<Notice>,
    pub delayed: Vec<Notice>,
    /// How many workers there are now.
    pub running: usize,
    pub used: Used,
}

impl Site {
    pub fn digest(&self, overview: &Overview, since: Timestamp) -> Digest {
        let (host, from) = (&self.settings.host_id, since.as_millisecond());
        let runs = self.history().runs(
            Window {
                since: Some(from),
                until: None,
            },
            None,
        );
        let mut notices: Vec<_> = overview.notices().collect();
        for notice in notices
            .iter_mut()
            .filter(|notice| notice.code == "review" && notice.at < Some(from))
        {
            notice.event = NoticeKind::NeedsDecision;
        }
        notices.retain(|notice| notice.event != NoticeKind::Finished || notice.at >= Some(from));

        let mut crashes: HashMap<&str, (usize, i64)> = HashMap::new();
        for run in runs.iter().filter(|run| run.ending == Ending::Crashed) {
            let (count, last) = crashes.entry(&run.uid).or_default();
            (*count, *last) = (*count + 1, run.ended_at);
        }
        for notice in notices
            .iter()
            .filter(|notice| notice.event == NoticeKind::Failed)
        {
            crashes.remove(notice.id.as_str());
        }
        notices.extend(overview.cards.iter().filter_map(|card| {
            let (count, last) = crashes.get(card.task().key.as_str())?;
            let text = match count {
                1 => "Its worker crashed once.".to_owned(),
                _ => format!("Its worker crashed {count} times."),
            };
            let at = Timestamp::from_millisecond(*last).ok();
            Some(card.notice_of(host, NoticeKind::Failed, "crashed", text, at))
        }));
        let mut by_task: HashMap<&str, Vec<&RunRow>> = HashMap::new();
        for run in &runs {
            by_task.entry(&run.uid).or_default().push(run);
        }
        notices.extend(
            (overview.cards.iter()).filter_map(|card| {
                card.accepted_runs(host, by_task.get(card.task().key.as_str())?)
            }),
        );
        notices.sort_by_key(|notice| notice.at);
        let mut take = |event| {
            notices
                .extract_if(.., |notice| notice.event == event)
                .collect()
        };
        Digest {
            host: host.clone(),
            since: from,
            finished: take(NoticeKind::Finished),
            needs_decision: take(NoticeKind::NeedsDecision),
            failed: take(NoticeKind::Failed),
            delayed: take(NoticeKind::Delayed),
            running: overview.workers.len(),
            used: self.usage_of(overview, since, runs, None).total,
        }
    }
}

impl Card {
    /// Accepting a role's run leaves no verdict in its file. It shows in the role's having gone on.
    fn accepted_runs(&self, host: &str, runs: &[&RunRow]) -> Option<Notice> {
        let task = self.task();
        let endings: &[_] = match task.kind() {
            Kind::Oneshot => return None,
            Kind::Standing => &[Ending::Closed, Ending::HandedOff],
            Kind::Pinned => &[Ending::Closed],
        };
        let has_gone_on = !task.is_closed();
        let began = task.markers().dispatched_at.map(Timestamp::as_millisecond);
        let is_latest = |run: &RunRow| Some(run.started_at) >= began;
        let mut accepted = (runs.iter())
            .filter(|run| endings.contains(&run.ending) && (has_gone_on || !is_latest(run)));
        let (count, last) = (accepted.clone().count(), accepted.next_back()?);
        let outcome = self.entry.fiber.outcome.as_deref();
        let text = match (count, outcome.filter(|_| is_latest(last))) {
            (1, Some(outcome)) => outcome.to_owned(),
            (1, None) => "One run.".to_owned(),
            (_, Some(outcome)) => format!("{count} runs. The last: {outcome}"),
            (_, None) => format!("{count} runs."),
        };
        let at = Timestamp::from_millisecond(last.ended_at).ok();
        Some(self.notice_of(host, NoticeKind::Finished, "accepted", text, at))
    }
}
