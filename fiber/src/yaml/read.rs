//! Text to [`Node`]s, through serde_yaml.
//!
//! serde hands over a scalar either as its type or as its text. Both matter (`version: 1.10`), so
//! text that holds anything but strings is read a second time, by the shape that the first found.

use std::cell::Cell;

use std::fmt;

use foldhash::HashSet;
use serde::de::{
    self, Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, VariantAccess, Visitor,
};

use super::explain::{explain, too_deep};
use super::{Kind, Node, layout};
use crate::error::Fault;

pub(super) const MAX_DEPTH: usize = 128;
/// What the values may come to, in bytes, once aliases are expanded.
const MAX_EXPANDED: usize = 16 << 20;
const NODE_COST: usize = 8;

type Entries = Vec<(String, Node)>;

/// Reads a mapping, or nothing at all.
pub(super) fn mapping(text: &str, first_line: usize) -> Result<Entries, Fault> {
    // libyaml takes quadratic time over deep brackets, before serde_yaml's own limit applies.
    if memchr::memchr2_iter(b'[', b'{', text.as_bytes()).count() > MAX_DEPTH
        && let Some(line) = layout::line_too_deep(text)
    {
        return Err(too_deep(first_line + line - 1));
    }
    // With the lines above it left blank, serde_yaml counts as the file does.
    let text = "\n".repeat(first_line - 1) + text;
    let mut node = value(&text).map_err(|error| explain(&error, &text, first_line))?;
    merge(&mut node);
    match node {
        Node::Map(entries) => Ok(entries),
        Node::Scalar(_, Kind::Null) => Ok(Vec::new()),
        _ => Err(Fault::new(
            first_line,
            "the frontmatter is not a set of `key: value` lines",
        )),
    }
}

/// Reads any one value.
pub(super) fn value(text: &str) -> Result<Node, serde_yaml::Error> {
    let reading = Reading {
        text,
        budget: Cell::new(MAX_EXPANDED),
        typed: Cell::new(false),
    };
    let mut node = Shape {
        reading: &reading,
        top: true,
    }
    .deserialize(serde_yaml::Deserializer::from_str(text))?;
    if reading.typed.get() && !matches!(node, Node::Scalar(_, Kind::Null)) {
        Spelling(&mut node).deserialize(serde_yaml::Deserializer::from_str(text))?;
    }
    Ok(node)
}

/// Expands `<<` keys. A mapping's own keys win, then earlier sources.
fn merge(node: &mut Node) {
    match node {
        Node::Scalar(..) => {}
        Node::List(items) => items.iter_mut().for_each(merge),
        Node::Map(entries) => {
            entries.iter_mut().for_each(|(_, node)| merge(node));
            let is_map = |node: &Node| matches!(node, Node::Map(_));
            let Some(at) = entries.iter().position(|(key, node)| {
                key == "<<"
                    && (is_map(node)
                        || matches!(node, Node::List(items) if items.iter().all(is_map)))
            }) else {
                return;
            };
            let sources = match entries.remove(at).1 {
                Node::List(sources) => sources,
                source => vec![source],
            };
            let mut seen: HashSet<String> = entries.iter().map(|(key, _)| key.clone()).collect();
            let inherited = sources.into_iter().flat_map(|source| match source {
                Node::Map(entries) => entries,
                _ => Vec::new(),
            });
            entries.splice(
                at..at,
                inherited.filter(|(key, _)| seen.insert(key.clone())),
            );
        }
    }
}

struct Reading<'a> {
    text: &'a str,
    budget: Cell<usize>,
    /// Whether some scalar's text is still to be fetched.
    typed: Cell<bool>,
}

/// The first pass: structure, types, and the text of strings.
#[derive(Clone, Copy)]
struct Shape<'a> {
    reading: &'a Reading<'a>,
    top: bool,
}

impl Shape<'_> {
    fn spend<E: de::Error>(self, bytes: usize) -> Result<(), E> {
        let left = self.reading.budget.get().checked_sub(bytes + NODE_COST);
        self.reading
            .budget
            .set(left.ok_or_else(|| E::custom("aliases expand past the limit of 16 MiB"))?);
        Ok(())
    }

    fn scalar<E: de::Error>(self, text: &str, kind: Kind) -> Result<Node, E> {
        self.spend(text.len())?;
        Ok(Node::Scalar(text.to_owned(), kind))
    }

    fn typed<E: de::Error>(self, kind: Kind) -> Result<Node, E> {
        self.reading.typed.set(true);
        self.scalar("", kind)
    }
}

impl<'de> DeserializeSeed<'de> for Shape<'_> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Shape<'_> {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_none<E: de::Error>(self) -> Result<Node, E> {
        self.typed(Kind::Null)
    }

    fn visit_unit<E: de::Error>(self) -> Result<Node, E> {
        self.typed(Kind::Null)
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Node, E> {
        self.typed(Kind::Bool(value))
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Node, E> {
        self.typed(Kind::Number(value.into()))
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Node, E> {
        self.typed(Kind::Number(value.into()))
    }

    fn visit_i128<E: de::Error>(self, _: i128) -> Result<Node, E> {
        self.typed(Kind::Plain)
    }

    fn visit_u128<E: de::Error>(self, _: u128) -> Result<Node, E> {
        self.typed(Kind::Plain)
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Node, E> {
        self.typed(serde_json::Number::from_f64(value).map_or(Kind::Plain, Kind::Number))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Node, E> {
        self.scalar(text, Kind::Quoted)
    }

    /// Borrowed text lies in the source, where the byte before it shows whether it was quoted.
    fn visit_borrowed_str<E: de::Error>(self, text: &'de str) -> Result<Node, E> {
        let source = self.reading.text;
        let before = text
            .as_ptr()
            .addr()
            .wrapping_sub(source.as_ptr().addr() + 1);
        let quoted = matches!(source.as_bytes().get(before), Some(b'"' | b'\''));
        self.scalar(text, if quoted { Kind::Quoted } else { Kind::Plain })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        self.spend(0)?;
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(Self { top: false, ..self })? {
            items.push(item);
        }
        Ok(Node::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        self.spend(0)?;
        let (mut entries, mut seen) = (Vec::new(), HashSet::default());
        while let Some(key) = map.next_key_seed(KeyText(self.top.then_some(&mut seen)))? {
            self.spend(key.len())?;
            entries.push((key, map.next_value_seed(Self { top: false, ..self })?));
        }
        Ok(Node::Map(entries))
    }

    /// A value with a `!tag`, which means nothing here.
    fn visit_enum<A: de::EnumAccess<'de>>(self, tagged: A) -> Result<Node, A::Error> {
        tagged
            .variant::<de::IgnoredAny>()?
            .1
            .newtype_variant_seed(self)
    }
}

/// A key as its text. With a set of the keys so far, a repeat is an error on the key's own line.
struct KeyText<'a>(Option<&'a mut HashSet<String>>);

impl<'de> DeserializeSeed<'de> for KeyText<'_> {
    type Value = String;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<String, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for KeyText<'_> {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("text as a key (quote a value that starts with `{{`)")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<String, E> {
        match self.0.map(|seen| seen.insert(key.to_owned())) {
            Some(false) => Err(E::custom(format!("the key `{key}` is repeated"))),
            _ => Ok(key.to_owned()),
        }
    }
}

/// The second pass: fills in the text of every scalar.
struct Spelling<'a>(&'a mut Node);

impl<'de> DeserializeSeed<'de> for Spelling<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        match self.0 {
            Node::Scalar(text, _) => {
                String::deserialize(deserializer).map(|written| *text = written)
            }
            Node::List(_) => deserializer.deserialize_seq(self),
            Node::Map(_) => deserializer.deserialize_map(self),
        }
    }
}

impl<'de> Visitor<'de> for Spelling<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("what the first pass found")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        let Node::List(items) = self.0 else {
            return Ok(());
        };
        items
            .iter_mut()
            .try_for_each(|item| list.next_element_seed(Spelling(item)).map(drop))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let Node::Map(entries) = self.0 else {
            return Ok(());
        };
        entries.iter_mut().try_for_each(|(_, node)| {
            map.next_key::<de::IgnoredAny>()?;
            map.next_value_seed(Spelling(node))
        })
    }
}
