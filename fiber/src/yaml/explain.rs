//! Why some text is not YAML, in words for the person who typed it.

use super::lenient;
use super::read::{self, MAX_DEPTH};
use crate::error::Fault;

pub(super) fn too_deep(line: usize) -> Fault {
    Fault::new(line, format!("nested past the limit of {MAX_DEPTH} levels"))
}

/// Rewords the errors for which there is something plainer to say.
pub(super) fn explain(error: &serde_yaml::Error, text: &str, first_line: usize) -> Fault {
    let cause = error.to_string();
    // A missing colon, or a bracket or quote left open, is only noticed further down.
    let lacks_colon = cause.starts_with("could not find expected ':'");
    let begun = cause
        .rsplit_once(" at line ")
        .and_then(|(_, place)| place.split(' ').next()?.parse().ok());
    let line = begun
        .filter(|_| lacks_colon || cause.contains("a flow ") || cause.contains("a quoted scalar"))
        .or_else(|| Some(error.location()?.line()))
        .unwrap_or(first_line)
        .min(text.trim_end().lines().count())
        .max(first_line);
    let source = text.lines().nth(line - 1).unwrap_or_default();
    let is_forbidden = |letter: char| letter.is_control() && !"\t\r\u{85}".contains(letter);
    if cause.starts_with("recursion limit") {
        too_deep(line)
    } else if cause.starts_with("repetition limit") {
        Fault::new(line, "aliases expand past the limit")
    } else if let Some(index) = text.lines().position(|line| line.contains(is_forbidden)) {
        Fault::new(
            index + 1,
            "a control character, which YAML does not allow; remove it",
        )
    } else if source.trim_start_matches(' ').starts_with('\t') {
        Fault::new(line, "a tab in the indentation; YAML needs spaces")
    } else if let Some(index) = text
        .lines()
        .position(|line| line.contains(":\u{a0}") || line.starts_with('\u{a0}'))
    {
        Fault::new(
            index + 1,
            "a no-break space where YAML needs a plain one; retype it",
        )
    } else if let Some(index) = text
        .lines()
        .position(|line| line.contains(['\u{85}', '\u{2028}', '\u{2029}']))
    {
        Fault::new(
            index + 1,
            "an invisible line separator, as pasted text can have; retype the line",
        )
    } else if lacks_colon {
        Fault::new(
            line,
            "not a `key: value` line; put a space after the colon, or indent it to continue the line above",
        )
    } else if cause.starts_with("mapping values are not allowed") {
        Fault::new(
            line,
            "an unexpected `: `; put the value in quotes, or mend the indentation",
        )
    } else if let Some(entry) = lenient::simple_entries(source).next()
        && read::value(source).is_err()
    {
        let key = entry.key.trim_start_matches([' ', '-']);
        Fault::new(
            line,
            format!(
                "invalid YAML: {cause}; if {key} is meant as text, put all of it in single quotes"
            ),
        )
    } else {
        Fault::new(line, format!("invalid YAML: {cause}"))
    }
}
