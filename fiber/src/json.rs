//! A fiber as the JSON object that felt prints.

use std::borrow::Cow;
use std::path::Path;

use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::{Entry, Fiber, FiberFile, Status, Time};

/// What `created_at` says for a fiber that has none.
const NO_TIME: &str = "0001-01-01T00:00:00Z";

/// The JSON key that a field's name stands for: `closed-at` is `closed_at`, and `ulid` is `uid`.
pub fn json_key(name: &str) -> &str {
    const UNDERSCORED: [&str; 6] = [
        "created_at",
        "updated_at",
        "closed_at",
        "modified_at",
        "report_path",
        "entry_point",
    ];
    match name {
        "ulid" | "frontmatter_id" | "frontmatter-id" => "uid",
        _ if name.contains('-') => UNDERSCORED
            .into_iter()
            .find(|key| *key == name.replace('-', "_"))
            .unwrap_or(name),
        _ => name,
    }
}

/// A fiber as a listing serializes it, with what is known of its place in the store.
#[derive(Clone, Debug)]
pub struct Listing<'a> {
    /// The fiber. Its body is included unless it is empty.
    pub fiber: Cow<'a, Fiber>,
    /// The source of `report_path` and `entry_point`.
    pub file: &'a FiberFile,
    /// The store that holds it, where a listing spans two.
    pub store: Option<&'a Path>,
    /// The fibers directly below it, in a tree.
    pub children: Vec<Listing<'a>>,
}

impl<'a> From<&'a Entry> for Listing<'a> {
    fn from(entry: &'a Entry) -> Self {
        Self {
            fiber: Cow::Borrowed(&entry.fiber),
            file: &entry.file,
            store: None,
            children: Vec::new(),
        }
    }
}

impl Serialize for Fiber {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Object::of_natives(self, serializer)?.end_with_extras(self)
    }
}

impl Serialize for Listing<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = Object::of_natives(&self.fiber, serializer)?;
        object.put(
            "report_path",
            self.file
                .report_path()
                .as_deref()
                .map(Path::to_string_lossy),
        )?;
        object.put("entry_point", self.file.is_entry_point().then_some(true))?;
        object.put("store", self.store.map(Path::to_string_lossy))?;
        object.put(
            "children",
            Some(&self.children).filter(|children| !children.is_empty()),
        )?;
        object.end_with_extras(&self.fiber)
    }
}

/// An object being written, which remembers its keys so that no extra repeats one.
struct Object<M> {
    map: M,
    written: Vec<&'static str>,
}

impl<M: SerializeMap> Object<M> {
    fn of_natives<S>(fiber: &Fiber, serializer: S) -> Result<Self, M::Error>
    where
        S: Serializer<SerializeMap = M, Error = M::Error>,
    {
        let mut object = Self {
            map: serializer.serialize_map(None)?,
            written: Vec::with_capacity(16),
        };
        object.put("id", Some(&fiber.id))?;
        object.put("uid", fiber.uid.as_ref())?;
        object.put("name", Some(&fiber.name))?;
        object.put("status", fiber.status.as_ref().map(Status::as_str))?;
        object.put("tags", Some(&fiber.tags).filter(|tags| !tags.is_empty()))?;
        match fiber.created_at {
            Some(time) => object.put("created_at", Some(time))?,
            None => object.put("created_at", Some(NO_TIME))?,
        }
        object.put("updated_at", fiber.updated_at)?;
        object.put("closed_at", fiber.closed_at)?;
        object.put("outcome", fiber.outcome.as_ref())?;
        object.put("due", fiber.due)?;
        object.put("description", fiber.description.as_ref())?;
        object.put("body", Some(&fiber.body).filter(|body| !body.is_empty()))?;
        object.put("modified_at", Some(Time::local(fiber.modified_at)))?;
        object.put("path", Some(fiber.path.to_string_lossy()))?;
        Ok(object)
    }

    fn put(&mut self, key: &'static str, value: Option<impl Serialize>) -> Result<(), M::Error> {
        let Some(value) = value else { return Ok(()) };
        self.written.push(key);
        self.map.serialize_entry(key, &value)
    }

    fn end_with_extras(mut self, fiber: &Fiber) -> Result<M::Ok, M::Error> {
        for (key, value) in &fiber.extras {
            if !self.written.contains(&key.as_str()) {
                self.map.serialize_entry(key, value)?;
            }
        }
        self.map.end()
    }
}
