//! A YAML value that remembers how its scalars were spelled.

use serde_json::{Map, Number, Value};

use crate::Time;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Node {
    /// The text as written, without its quotes, and what it stands for.
    Scalar(String, Kind),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    Null,
    Bool(bool),
    Number(Number),
    /// Unquoted text, which may be a time, or a number that JSON cannot hold.
    Plain,
    Quoted,
}

impl Node {
    /// A scalar's text, which for null is empty.
    pub(crate) fn text(&self) -> Option<&str> {
        match self {
            Self::Scalar(_, Kind::Null) => Some(""),
            Self::Scalar(text, _) => Some(text),
            _ => None,
        }
    }

    pub(crate) fn to_json(&self) -> Value {
        match self {
            Self::Scalar(text, kind) => match kind {
                Kind::Null => Value::Null,
                Kind::Bool(value) => (*value).into(),
                Kind::Number(number) if !loses_digits(text, number) => number.clone().into(),
                Kind::Plain if let Some(time) = Time::parse_yaml(text) => time.to_string().into(),
                _ => text.as_str().into(),
            },
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            Self::Map(entries) => object(entries).into(),
        }
    }
}

impl From<&Value> for Node {
    fn from(value: &Value) -> Self {
        match value {
            Value::Null => Self::Scalar(String::new(), Kind::Null),
            Value::Bool(value) => Self::Scalar(value.to_string(), Kind::Bool(*value)),
            Value::Number(number) => Self::Scalar(number.to_string(), Kind::Number(number.clone())),
            Value::String(text) => Self::Scalar(text.clone(), Kind::Quoted),
            Value::Array(items) => Self::List(items.iter().map(Self::from).collect()),
            Value::Object(map) => Self::Map(
                map.iter()
                    .map(|(key, value)| (key.clone(), value.into()))
                    .collect(),
            ),
        }
    }
}

pub(super) fn object(entries: &[(String, Node)]) -> Map<String, Value> {
    entries
        .iter()
        .map(|(key, node)| (key.clone(), node.to_json()))
        .collect()
}

/// Whether `text` has a leading zero, or is an integer so long that it was read as a float.
fn loses_digits(text: &str, number: &Number) -> bool {
    let digits = text.trim_start_matches(['-', '+']).as_bytes();
    matches!(digits, [b'0', b'0'..=b'9', ..])
        || number.is_f64() && digits.iter().all(u8::is_ascii_digit)
}
