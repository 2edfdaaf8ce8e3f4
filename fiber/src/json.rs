//! A fiber as the JSON object that felt prints.

use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::{Fiber, Status, Time};

/// What `created_at` says for a fiber that has none.
const NO_TIME: &str = "0001-01-01T00:00:00Z";

impl Serialize for Fiber {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = Object {
            map: serializer.serialize_map(None)?,
            written: Vec::with_capacity(16),
        };
        object.put("id", Some(&self.id))?;
        object.put("uid", self.uid.as_ref())?;
        object.put("name", Some(&self.name))?;
        object.put("status", self.status.as_ref().map(Status::as_str))?;
        object.put("tags", Some(&self.tags).filter(|tags| !tags.is_empty()))?;
        match self.created_at {
            Some(time) => object.put("created_at", Some(time))?,
            None => object.put("created_at", Some(NO_TIME))?,
        }
        object.put("updated_at", self.updated_at)?;
        object.put("closed_at", self.closed_at)?;
        object.put("outcome", self.outcome.as_ref())?;
        object.put("due", self.due)?;
        object.put("description", self.description.as_ref())?;
        object.put("body", Some(&self.body).filter(|body| !body.is_empty()))?;
        object.put("modified_at", Some(Time::local(self.modified_at)))?;
        object.put("path", Some(self.path.to_string_lossy()))?;
        for (key, value) in &self.extras {
            if !object.written.contains(&key.as_str()) {
                object.map.serialize_entry(key, value)?;
            }
        }
        object.map.end()
    }
}

struct Object<M> {
    map: M,
    written: Vec<&'static str>,
}

impl<M: SerializeMap> Object<M> {
    fn put(&mut self, key: &'static str, value: Option<impl Serialize>) -> Result<(), M::Error> {
        let Some(value) = value else { return Ok(()) };
        self.written.push(key);
        self.map.serialize_entry(key, &value)
    }
}
