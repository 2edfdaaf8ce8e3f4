//! The groups of a block's keys that verbs set.

use jiff::Timestamp;

use crate::{Block, Edit, Surface};

/// How a task is run. `None` leaves a key as it is; an empty `effort` removes it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Axes {
    pub project_dir: Option<String>,
    pub agent: Option<String>,
    pub effort: Option<String>,
    pub chrome: Option<bool>,
    pub surface: Option<Surface>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RuntimeMarks {
    pub dispatched_at: Option<Timestamp>,
    pub handed_off_at: Option<Timestamp>,
    pub session_uuid: Option<String>,
    pub run_id: Option<String>,
    pub meeting: Option<String>,
}

impl Axes {
    pub(super) fn in_dir(project_dir: &Option<String>) -> Self {
        Self {
            project_dir: project_dir.clone(),
            ..Self::default()
        }
    }

    fn effort(&self) -> Option<Option<String>> {
        self.effort
            .as_ref()
            .map(|effort| Some(effort.clone()).filter(|effort| !effort.is_empty()))
    }

    /// The block as it would be with these set.
    pub fn over(&self, block: &Block) -> Block {
        Block {
            project_dir: self
                .project_dir
                .clone()
                .or_else(|| block.project_dir.clone()),
            agent: self.agent.clone().or_else(|| block.agent.clone()),
            effort: self.effort().unwrap_or_else(|| block.effort.clone()),
            chrome: self.chrome.unwrap_or(block.chrome),
            surface: self.surface.unwrap_or(block.surface),
            ..block.clone()
        }
    }

    pub(super) fn edits(&self) -> Vec<Edit> {
        [
            self.project_dir
                .as_deref()
                .map(|dir| Edit::block("project_dir", Some(dir))),
            self.agent
                .as_deref()
                .map(|agent| Edit::block("agent", Some(agent))),
            self.effort().map(|effort| Edit::block("effort", effort)),
            self.chrome
                .map(|chrome| Edit::block("chrome", chrome.then_some(true))),
            self.surface
                .map(|surface| Edit::block("surface", Some(surface.as_str()))),
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}

impl RuntimeMarks {
    pub(super) fn edits(&self) -> Vec<Edit> {
        let text = |time: Option<Timestamp>| time.map(|time| time.to_string());
        [
            ("dispatched_at", text(self.dispatched_at)),
            ("session_uuid", self.session_uuid.clone()),
            ("run_id", self.run_id.clone()),
            ("handed_off_at", text(self.handed_off_at)),
            ("meeting", self.meeting.clone()),
        ]
        .into_iter()
        .filter(|(_, value)| value.is_some())
        .map(|(key, value)| Edit::runtime(key, value))
        .collect()
    }
}
