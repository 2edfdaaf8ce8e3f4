//! Putting a card aside, in Resting or on the pinned strip, and taking it out of Resting.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::{Column, Edit, Kind, Target, Task, Verb};

/// A draft that is kept off the desk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rest {
    /// The day on which it is back.
    pub until: Option<Date>,
}

impl Rest {
    /// It holds for any day, so a reader must still compare `until` with its own.
    pub fn of(task: &Task, is_running: bool) -> Option<Self> {
        let is_draft = Column::of(task, is_running) == Column::Drafts;
        (task.is_stashed && is_draft).then_some(Self { until: task.due })
    }

    pub(crate) fn edits(is_stashed: bool, clears_due: bool) -> Vec<Edit> {
        let mut edits = vec![Edit::put(&["horizon"], is_stashed.then_some("stashed"))];
        edits.extend((!is_stashed).then(|| Edit::Remove(vec!["cold"])));
        edits.extend(clears_due.then_some(Edit::RemoveDue));
        edits
    }
}

impl Target {
    /// The verbs that come before the move's [`Action`](crate::Action).
    pub fn preparation(self, task: &Task, is_running: bool, today: Date) -> Vec<Verb> {
        let is_due = task.due.is_some_and(|due| due <= today);
        let mut verbs = Vec::new();
        if self == Self::Resting {
            verbs.push(Verb::Stash {
                is_stashed: true,
                clears_due: is_due,
            });
        } else if task.is_stashed {
            // While it rests, its due date is only the day to come back.
            let is_resting = Rest::of(task, is_running).is_some() && !is_due;
            verbs.push(Verb::Stash {
                is_stashed: false,
                clears_due: is_resting && self == Self::Drafts,
            });
        }
        if self == Self::Pinned && task.kind() != Kind::Pinned {
            verbs.push(Verb::Reshape {
                kind: Some(Kind::Pinned),
                expr: None,
                tz: None,
            });
        }
        verbs
    }
}
