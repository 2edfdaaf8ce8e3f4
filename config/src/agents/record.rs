//! An agent as it is written in `agents.json`, and as it is launched.

use serde::{Deserialize, Serialize};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Builtin,
    #[default]
    User,
}

/// What a preset fixes on top of its base agent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Axes {
    #[serde(skip_serializing_if = "is_default")]
    pub effort: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub chrome: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub headless: bool,
}

/// One entry of the registry: an agent, or a preset of one when `alias_of` is set.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentRecord {
    pub id: String,
    #[serde(skip_serializing_if = "is_default")]
    pub cli: String,
    #[serde(skip_serializing_if = "is_default")]
    pub wrapper: String,
    #[serde(skip_serializing_if = "is_default")]
    pub provider: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub extra_flags: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub requires_model: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub effort_levels: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub default_effort: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub chrome_capable: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub cost_class: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub alias_of: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub axes: Axes,
    pub aliases: Vec<String>,
    pub default: bool,
    #[serde(skip_deserializing)]
    pub source: Source,
    /// `override` when `default_effort` came from the file's `overrides`.
    #[serde(skip_deserializing, skip_serializing_if = "is_default")]
    pub default_effort_source: Option<String>,
    /// Why the record could not be read. Its names stay taken, so nothing runs in its place.
    #[serde(skip_deserializing, skip_serializing_if = "is_default")]
    pub problem: Option<String>,
}

impl AgentRecord {
    /// The keys of a record, with those that later versions write and we only keep.
    pub(super) const KEYS: [&str; 20] = [
        "id",
        "cli",
        "wrapper",
        "provider",
        "model",
        "extra_flags",
        "requires_model",
        "effort_levels",
        "default_effort",
        "chrome_capable",
        "cost_class",
        "alias_of",
        "axes",
        "aliases",
        "default",
        "source",
        "default_effort_source",
        "env",
        "lead_only",
        "thread_agent",
    ];
}

/// Everything that a launch needs to know about its agent. Serialises as `resolved.agent`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ResolvedAgent {
    /// The base agent's id, whichever alias or preset was named.
    pub id: String,
    /// The harness: `claude`, `codex`, `pi`, `opencode`, or anything else for a plain program.
    #[serde(skip_serializing_if = "is_default")]
    pub cli: String,
    /// The command to run, as shell text. Never empty.
    pub wrapper: String,
    #[serde(skip_serializing_if = "is_default")]
    pub provider: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub model: Option<String>,
    /// Further arguments, as shell text.
    #[serde(skip_serializing_if = "is_default")]
    pub extra_flags: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub requires_model: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub effort: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub chrome: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub headless: bool,
}
