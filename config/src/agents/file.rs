//! Reading and editing `agents.json`.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{AgentRecord, Registry, Source, check_effort};
use crate::{Env, FileError, json_file};

const BUILTIN: &str = include_str!("builtin.json");
const FILE_KEYS: [&str; 4] = ["version", "builtins", "agents", "overrides"];

impl Registry {
    /// The agents that need no file.
    pub fn builtin() -> Self {
        let records: Vec<AgentRecord> =
            serde_json::from_str(BUILTIN).expect("the built-in agents are valid");
        let complete = |record: AgentRecord| AgentRecord {
            wrapper: record.cli.clone(),
            source: Source::Builtin,
            ..record
        };
        Self {
            records: records.into_iter().map(complete).collect(),
            warnings: Vec::new(),
            unreadable: None,
        }
    }

    /// The built-in agents with the user's file, if there is one, layered on top.
    pub fn load(env: &Env) -> Result<Self, FileError> {
        let path = env.paths().agents;
        Self::from_json(read_document(&path)?, &path)
    }

    /// As [`Registry::load`], for a document in memory. `path` is only named in messages.
    pub fn from_json(document: Value, path: &Path) -> Result<Self, FileError> {
        json_file::check_version(path, &document)?;
        let layered = as_object(document).and_then(|keys| Self::layer(&keys));
        let mut registry = layered.map_err(|cause| FileError::invalid(path, cause))?;
        for warning in &mut registry.warnings {
            *warning = format!("{}: {warning}", path.display());
        }
        Ok(registry)
    }

    /// Writes a file to start from: the built-in agents, ready to be edited.
    pub fn write_template(path: &Path) -> Result<(), FileError> {
        let agents: Value = serde_json::from_str(BUILTIN).expect("the built-in agents are valid");
        json_file::write(
            path,
            &json!({"version": 1, "builtins": "merge", "agents": agents}),
        )
    }

    /// Overrides an agent's default effort in the file, or with `None` removes the override.
    /// Returns the base agent's record as it then stands.
    pub fn save_default_effort(
        env: &Env,
        name: &str,
        effort: Option<&str>,
    ) -> Result<AgentRecord, FileError> {
        let path = env.paths().agents;
        let invalid = |cause| FileError::invalid(&path, cause);
        let _lock = json_file::lock(&path)?;
        let mut keys = as_object(read_document(&path)?).map_err(invalid)?;
        // Without the overrides, so that a bad one can be reset.
        let mut bare = keys.clone();
        let mut overrides = overrides_of(&bare).map_err(invalid)?;
        bare.remove("overrides");
        let registry = Self::from_json(bare.into(), &path)?;
        let index = registry.base_index(name).map_err(invalid)?;

        overrides.retain(|key, _| registry.base_index(key) != Ok(index));
        if let Some(effort) = effort {
            let id = registry.records[index].id.clone();
            overrides.insert(id, json!({"default_effort": effort}));
        }
        match overrides.is_empty() {
            true => keys.shift_remove("overrides"),
            false => keys.insert("overrides".to_owned(), overrides.into()),
        };
        let document = Value::from(keys);
        let mut registry = Self::from_json(document.clone(), &path)?;
        json_file::write(&path, &document)?;
        Ok(registry.records.swap_remove(index))
    }

    fn layer(keys: &Map<String, Value>) -> Result<Self, String> {
        let mut registry = match keys.get("builtins").unwrap_or(&Value::Null) {
            Value::Null => Self::builtin(),
            mode if mode == "merge" || mode == "" => Self::builtin(),
            mode if mode == "restrict" || mode == "replace" => Self::default(),
            mode => {
                return Err(format!(
                    "\"builtins\" is {mode}; use \"merge\" or \"restrict\""
                ));
            }
        };
        registry.warn_of_unknown_keys(keys, &FILE_KEYS, "");
        match keys.get("agents").unwrap_or(&Value::Null) {
            Value::Null => {}
            Value::Array(entries) => {
                for (index, entry) in entries.iter().enumerate() {
                    registry.add_entry(entry, index + 1);
                }
            }
            _ => return Err("\"agents\" must be a list of records".to_owned()),
        }
        for (name, fields) in &overrides_of(keys)? {
            let applied = registry.apply_override(name, fields);
            applied.map_err(|cause| format!("override for {name:?}: {cause}"))?;
        }
        Ok(registry)
    }

    fn add_entry(&mut self, entry: &Value, position: usize) {
        let id = entry["id"].as_str().unwrap_or_default().trim();
        let (Some(keys), false) = (entry.as_object(), id.is_empty()) else {
            self.warnings.push(format!(
                "agent number {position} has no \"id\" and is ignored"
            ));
            return;
        };
        self.warn_of_unknown_keys(keys, &AgentRecord::KEYS, &format!(" in agent {id:?}"));
        let mut record = read_record(keys);
        record.id = id.to_owned();
        if record.wrapper.trim().is_empty() {
            record.wrapper = record.cli.clone();
        }
        if let Some(problem) = &record.problem {
            self.warnings.push(format!("agent {id:?} {problem}"));
        }
        if record.default {
            for earlier in self.records.iter_mut().filter(|earlier| earlier.default) {
                earlier.default = false;
                if earlier.source == Source::User {
                    let first = &earlier.id;
                    self.warnings.push(format!(
                        "{first:?} and {id:?} are both the default; {id:?} wins"
                    ));
                }
            }
        }
        match self
            .records
            .iter_mut()
            .find(|known| known.id.eq_ignore_ascii_case(id))
        {
            Some(known) => *known = record,
            None => self.records.push(record),
        }
    }

    fn apply_override(&mut self, name: &str, fields: &Value) -> Result<(), String> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Override {
            default_effort: String,
        }

        let effort = Override::deserialize(fields)
            .map_err(|error| error.to_string())?
            .default_effort;
        // A broken record has been reported already, and must not take the other agents with it.
        if self
            .find(name)
            .is_some_and(|record| self.base_of(record).is_err())
        {
            return Ok(());
        }
        let index = self.base_index(name)?;
        let base = &mut self.records[index];
        check_effort(base, &effort).map_err(|error| error.to_string())?;
        base.default_effort = Some(effort);
        base.default_effort_source = Some("override".to_owned());
        Ok(())
    }

    fn base_index(&self, name: &str) -> Result<usize, String> {
        let base = self.require(name).and_then(|named| self.base_of(named));
        let base = base.map_err(|error| error.to_string())?;
        let index = self.records.iter().position(|record| record.id == base.id);
        Ok(index.expect("a base is one of the records"))
    }

    fn warn_of_unknown_keys(&mut self, keys: &Map<String, Value>, known: &[&str], place: &str) {
        let is_comment = |key: &str| key.starts_with(['_', '$']);
        let unknown = keys
            .keys()
            .filter(|key| !known.contains(&key.as_str()) && !is_comment(key));
        self.warnings
            .extend(unknown.map(|key| format!("unknown key {key:?}{place}")));
    }
}

/// Reads the keys that are sound, and notes the first that is not as the record's problem.
fn read_record(keys: &Map<String, Value>) -> AgentRecord {
    let mut problem = None;
    let mut sound = keys.clone();
    sound.retain(|key, value| {
        let error = AgentRecord::deserialize(json!({key: value})).err();
        if let (Some(error), false) = (&error, value.is_null()) {
            problem.get_or_insert(format!("has a bad {key:?} ({error})"));
        }
        error.is_none()
    });
    let record = AgentRecord::deserialize(Value::from(sound)).unwrap_or_default();
    AgentRecord { problem, ..record }
}

fn read_document(path: &Path) -> Result<Value, FileError> {
    Ok(json_file::read(path)?.unwrap_or(json!({"version": 1})))
}

fn as_object(document: Value) -> Result<Map<String, Value>, String> {
    match document {
        Value::Object(keys) => Ok(keys),
        Value::Array(_) => as_object(json!({"version": 1, "agents": document})),
        _ => Err(r#"expected {"version": 1, "agents": [...]} or a list of records"#.to_owned()),
    }
}

fn overrides_of(keys: &Map<String, Value>) -> Result<Map<String, Value>, String> {
    match keys.get("overrides") {
        None | Some(Value::Null) => Ok(Map::new()),
        Some(Value::Object(overrides)) => Ok(overrides.clone()),
        Some(_) => {
            Err(r#""overrides" must look like {"<agent>": {"default_effort": "high"}}"#.to_owned())
        }
    }
}
