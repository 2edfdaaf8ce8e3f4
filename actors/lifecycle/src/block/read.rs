//! From a block as people type it to a [`Block`].

use config::Budget;
use jiff::Timestamp;
use serde_json::{Map, Value};

use super::{Block, Fault, Markers, Runtime};
use crate::ScheduleSpec;

impl Block {
    pub fn read(map: &Map<String, Value>) -> Self {
        let mut reader = Reader::default();
        let kind = reader.text("kind", map.get("kind"));
        let kind = kind.or_else(|| reader.text("kind", map.get("mode")));
        let surface = reader.text("surface", map.get("surface"));
        let wait_for = reader.text("wait_for", map.get("wait_for"));
        Self {
            declared_kind: kind.and_then(|text| reader.keep(text.parse())),
            host: reader.text("host", map.get("host")),
            project_dir: reader.text("project_dir", map.get("project_dir")),
            agent: reader.text("agent", map.get("agent")),
            effort: reader.text("agent", map.get("effort")),
            chrome: reader.is_on("chrome", map),
            surface: surface
                .and_then(|text| reader.keep(text.parse()))
                .unwrap_or_default(),
            schedule: reader.schedule(map.get("schedule")),
            wait_for: wait_for
                .and_then(|text| reader.keep(text.parse()))
                .unwrap_or_default(),
            budget: reader.budget(map.get("budget")).unwrap_or_default(),
            priority: reader.priority(map.get("priority")).unwrap_or_default(),
            worktree: reader.is_on("worktree", map),
            runtime: reader.runtime(map.get("runtime")),
            unreadable: reader.faults,
        }
    }
}

/// A boolean, as YAML 1.1 tools and people also write it.
pub(crate) fn flag(field: &'static str, value: Option<&Value>) -> Result<Option<bool>, Fault> {
    let word = value
        .and_then(Value::as_str)
        .map(|text| text.trim().to_ascii_lowercase());
    match (value, word.as_deref()) {
        (None | Some(Value::Null), _) | (_, Some("")) => Ok(None),
        (Some(Value::Bool(value)), _) => Ok(Some(*value)),
        (_, Some("true" | "yes" | "on")) => Ok(Some(true)),
        (_, Some("false" | "no" | "off")) => Ok(Some(false)),
        (Some(other), _) => Err(Fault::new(field, format!("{other} is not true or false"))),
    }
}

/// Reads values one by one, collecting faults so that all are reported together.
#[derive(Default)]
struct Reader {
    faults: Vec<Fault>,
}

impl Reader {
    fn keep<T>(&mut self, result: Result<T, Fault>) -> Option<T> {
        result.map_err(|fault| self.faults.push(fault)).ok()
    }

    fn text(&mut self, field: &'static str, value: Option<&Value>) -> Option<String> {
        match value? {
            Value::Null => None,
            Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
            scalar @ (Value::Number(_) | Value::Bool(_)) => Some(scalar.to_string()),
            other => self.keep(Err(Fault::new(
                field,
                format!("{other} should be one line of text"),
            ))),
        }
    }

    fn is_on(&mut self, field: &'static str, map: &Map<String, Value>) -> bool {
        self.keep(flag(field, map.get(field))).flatten() == Some(true)
    }

    fn budget(&mut self, value: Option<&Value>) -> Option<Budget> {
        self.keep(Budget::read(value?).map_err(|problem| Fault::new("budget", problem)))
    }

    fn priority(&mut self, value: Option<&Value>) -> Option<i32> {
        let text = self.text("priority", value)?;
        let fault = |_| Fault::new("priority", format!("{text:?} is not a whole number"));
        self.keep(text.parse().map_err(fault))
    }

    fn time(&mut self, field: &'static str, value: Option<&Value>) -> Option<Timestamp> {
        let text = self.text(field, value)?;
        let fault = |_| {
            Fault::new(
                field,
                format!("{text:?} is not an RFC 3339 time; mend or remove it"),
            )
        };
        self.keep(text.parse().map_err(fault))
    }

    fn mapping<'a>(
        &mut self,
        field: &'static str,
        value: Option<&'a Value>,
    ) -> Option<&'a Map<String, Value>> {
        let value = value.filter(|value| !value.is_null())?;
        let fault = || Fault::new(field, format!("{value} should be a mapping"));
        self.keep(value.as_object().ok_or_else(fault))
    }

    fn schedule(&mut self, value: Option<&Value>) -> Option<ScheduleSpec> {
        if let Some(Value::String(expr)) = value {
            // Kept, so that a standing role's fault asks for the zone and a oneshot has none.
            return Some(ScheduleSpec {
                expr: expr.clone(),
                tz: String::new(),
            });
        }
        let map = self.mapping("schedule", value)?;
        let tz = self.text("schedule.tz", map.get("tz"));
        Some(ScheduleSpec {
            expr: self
                .text("schedule.expr", map.get("expr"))
                .unwrap_or_default(),
            tz: tz
                .or_else(|| self.text("schedule.tz", map.get("timezone")))
                .unwrap_or_default(),
        })
    }

    fn runtime(&mut self, value: Option<&Value>) -> Runtime {
        let Some(map) = self.mapping("runtime", value) else {
            return Runtime::default();
        };
        Runtime {
            markers: Markers {
                dispatched_at: self.time("runtime.dispatched_at", map.get("dispatched_at")),
                handed_off_at: self.time("runtime.handed_off_at", map.get("handed_off_at")),
            },
            session_uuid: self.text("runtime.session_uuid", map.get("session_uuid")),
            run_id: self.text("runtime.run_id", map.get("run_id")),
            host: self.text("runtime.host", map.get("host")),
        }
    }
}
