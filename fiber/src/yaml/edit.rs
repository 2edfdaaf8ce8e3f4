//! Changes to frontmatter by path. Each is read back, and kept only if it changed nothing else.

use serde_json::{Map, Value};

use super::layout::{self, Spot};
use super::splice::{self, Place, Splice};
use super::{Frontmatter, Kind, Node, lenient, read};
use crate::Time;

/// A value to write.
#[derive(Clone, Debug)]
pub(crate) enum New {
    Value(Value),
    /// A scalar to write exactly so, and what it reads as.
    Verbatim(String, Value),
}

impl New {
    pub(crate) fn time(time: Time) -> Self {
        Self::Verbatim(time.to_string(), time.to_string().into())
    }

    /// A scalar as a person typed it, or `None` for a list or mapping.
    pub(crate) fn typed(text: &str) -> Option<Self> {
        let trimmed = text.trim();
        if read::value(trimmed).is_ok_and(|node| node.text().is_none()) {
            return None;
        }
        let literally = Self::Value(text.into());
        let node = match read::value(&format!("k: {trimmed}")) {
            _ if trimmed.contains(['\n', '\r']) => return Some(literally),
            Ok(Node::Map(mut entries)) => entries.pop()?.1,
            _ => return Some(literally),
        };
        let Node::Scalar(read, kind) = &node else {
            return None;
        };
        let as_typed = match kind {
            Kind::Quoted => trimmed.starts_with(['"', '\'']) && trimmed.ends_with(&trimmed[..1]),
            _ => read == trimmed,
        };
        Some(if as_typed {
            Self::Verbatim(trimmed.to_owned(), node.to_json())
        } else {
            literally
        })
    }

    pub(crate) fn value(&self) -> &Value {
        match self {
            Self::Value(value) | Self::Verbatim(_, value) => value,
        }
    }
}

/// Frontmatter under edit. A path's steps are keys, or indices where the value is a list.
#[derive(Clone, Debug)]
pub(crate) struct Edit {
    pub text: String,
    pub parsed: Frontmatter,
    pub newline: &'static str,
}

/// Why an edit was not made.
type Refusal = &'static str;

/// Each item that is added or removed costs a parse, so a list that changes by more is written afresh.
const MAX_ITEM_EDITS: usize = 100;

const SIDE_EFFECT: Refusal =
    "that would change another key too, as happens with an anchor, an alias or a merge";

impl Edit {
    /// Sets a value. A mapping or list that is already there is changed member by member.
    pub(crate) fn set(&mut self, path: &[&str], new: &New, place: Place) -> Result<(), Refusal> {
        let Some((name, parents)) = path.split_last() else {
            return Err("no key was named");
        };
        let mut expected = self.parsed.to_json();
        let old = get(&expected, path).cloned();
        let root = self.layout()?;
        match (
            &old,
            new,
            root.at(path).map_or(0, |spot| spot.members().len()),
        ) {
            (Some(old), New::Value(new), _) if old == new => return Ok(()),
            (Some(Value::Object(old)), New::Value(Value::Object(new)), 1..) if !new.is_empty() => {
                return self.update_map(path, old, new);
            }
            (Some(Value::Array(old)), New::Value(Value::Array(new)), 1..)
                if !new.is_empty() && old.len().abs_diff(new.len()) <= MAX_ITEM_EDITS =>
            {
                return self.update_list(path, old, new);
            }
            _ => put(&mut expected, path, new.value().clone())?,
        }
        let takes_it = |spot: &&Spot| {
            spot.position(name).is_some()
                || spot.is_map() && (parents.is_empty() || !spot.members().is_empty())
        };
        let Some(parent) = root.at(parents).filter(takes_it) else {
            // The parent is missing, empty or borrowed through an alias, so write all of it.
            let whole = get(&expected, parents).cloned().unwrap_or_default();
            return self.set(parents, &New::Value(whole), place);
        };
        self.attempt(&root, &expected, |splice| match parent.position(name) {
            Some(index) => splice.replace(parent, &parent.members()[index], new),
            None => splice.insert(parent, Some(name), new, place),
        })
    }

    /// Removes a key or an item, if it is there.
    pub(crate) fn remove(&mut self, path: &[&str]) -> Result<(), Refusal> {
        let Some((name, parents)) = path.split_last() else {
            return Err("no key was named");
        };
        let mut expected = self.parsed.to_json();
        if get(&expected, path).is_none() {
            return Ok(());
        }
        match parents
            .iter()
            .try_fold(&mut expected, |value, step| child_mut(value, step))
        {
            Some(Value::Object(map)) => drop(map.shift_remove(*name)),
            Some(Value::Array(items)) if let Ok(index) = name.parse() => drop(items.remove(index)),
            _ => return Ok(()),
        }
        let root = self.layout()?;
        match root
            .at(parents)
            .and_then(|parent| Some((parent, parent.position(name)?)))
        {
            Some((parent, index)) if parents.is_empty() || parent.members().len() > 1 => {
                self.attempt(&root, &expected, |splice| splice.remove(parent, index))
            }
            None if parents.is_empty() || root.at(parents).is_some_and(Spot::is_map) => {
                Err(SIDE_EFFECT)
            }
            _ => {
                let rest = get(&expected, parents).cloned().unwrap_or_default();
                self.set(parents, &New::Value(rest), Place::Last)
            }
        }
    }

    /// Respells a top-level key where it stands.
    pub(crate) fn rename(&mut self, from: &str, to: &str) -> Result<(), Refusal> {
        let mut expected = self.parsed.to_json();
        let root = self.layout()?;
        let member = &root.members()[root.position(from).ok_or(SIDE_EFFECT)?];
        if let Some(map) = expected.as_object_mut()
            && let Some(value) = map.shift_remove(from)
        {
            map.insert(to.to_owned(), value);
        }
        self.attempt(&root, &expected, |splice| {
            [
                &splice.text[..member.start],
                to,
                ":",
                &splice.text[member.lead_end..],
            ]
            .concat()
        })
    }

    fn update_map(
        &mut self,
        path: &[&str],
        old: &Map<String, Value>,
        new: &Map<String, Value>,
    ) -> Result<(), Refusal> {
        for (key, value) in new {
            self.set(
                &[path, &[key]].concat(),
                &New::Value(value.clone()),
                Place::Last,
            )?;
        }
        let mut dropped = old.keys().filter(|key| !new.contains_key(*key));
        dropped.try_for_each(|key| self.remove(&[path, &[key]].concat()))
    }

    /// Keeps the items that are already in order, appends the rest, and removes the others.
    fn update_list(&mut self, path: &[&str], old: &[Value], new: &[Value]) -> Result<(), Refusal> {
        let mut wanted = new.iter().peekable();
        let dropped: Vec<usize> = (0..old.len())
            .filter(|index| wanted.next_if_eq(&&old[*index]).is_none())
            .collect();
        let mut items = old.to_vec();
        for item in wanted {
            items.push(item.clone());
            let mut expected = self.parsed.to_json();
            put(&mut expected, path, items.clone().into())?;
            let root = self.layout()?;
            let list = root.at(path).ok_or(SIDE_EFFECT)?;
            self.attempt(&root, &expected, |splice| {
                splice.insert(list, None, &New::Value(item.clone()), Place::Last)
            })?;
        }
        dropped
            .into_iter()
            .rev()
            .try_for_each(|index| self.remove(&[path, &[&index.to_string()]].concat()))
    }

    fn layout(&self) -> Result<Spot, Refusal> {
        let root = match self.parsed.unquoted.is_empty() {
            true => layout::mapping(&self.text),
            false => layout::mapping(&lenient::mask_colons(&self.text).0),
        };
        root.ok_or("its frontmatter is laid out in a way that cannot be edited in place")
    }

    /// Makes a cut in block style or, where the lines around would run into a block, on one line.
    fn attempt(
        &mut self,
        root: &Spot,
        expected: &Value,
        cut: impl Fn(&Splice) -> String,
    ) -> Result<(), Refusal> {
        let step = splice::indentation(&self.text, root);
        for one_line in [false, true] {
            let text = cut(&Splice {
                text: &self.text,
                newline: self.newline,
                step,
                one_line,
            });
            if let Ok(parsed) = Frontmatter::parse(&text, 1)
                && parsed.to_json() == *expected
            {
                (self.text, self.parsed) = (text, parsed);
                return Ok(());
            }
        }
        Err(SIDE_EFFECT)
    }
}

fn get<'a>(value: &'a Value, path: &[&str]) -> Option<&'a Value> {
    path.iter().try_fold(value, |value, step| match value {
        Value::Array(items) => items.get(step.parse::<usize>().ok()?),
        _ => value.get(step),
    })
}

fn child_mut<'a>(value: &'a mut Value, step: &str) -> Option<&'a mut Value> {
    match value {
        Value::Array(items) => items.get_mut(step.parse::<usize>().ok()?),
        Value::Object(_) | Value::Null => Some(&mut value[step]),
        _ => None,
    }
}

/// Sets the value at `path`, making the mappings that are missing on the way.
fn put(root: &mut Value, path: &[&str], new: Value) -> Result<(), Refusal> {
    let slot = path
        .iter()
        .try_fold(root, |value, step| child_mut(value, step));
    *slot.ok_or("a key on the way to it holds something other than a mapping")? = new;
    Ok(())
}
