//! Slips that people make by leaving text unquoted: a `: `, a ` #`, or a leading `!` or `&`.

/// A top-level `key: value` line.
pub(super) struct SimpleEntry<'a> {
    pub key: &'a str,
    /// The rest of the line, trimmed.
    value: &'a str,
    pub value_at: usize,
}

pub(super) fn simple_entries(text: &str) -> impl Iterator<Item = SimpleEntry<'_>> {
    let mut end = 0;
    text.split_inclusive('\n').filter_map(move |line| {
        end += line.len();
        let (key, rest) = line.split_once(':')?;
        let value = rest.trim_start_matches([' ', '\t']);
        let entry = SimpleEntry {
            key: key.trim_end(),
            value: value.trim_end(),
            value_at: end - value.len(),
        };
        rest.starts_with([' ', '\t', '\r', '\n']).then_some(entry)
    })
}

impl SimpleEntry<'_> {
    fn is_unquoted(&self) -> bool {
        !self
            .value
            .starts_with(['"', '\'', '[', '{', '|', '>', '&', '*', '!', '%', '@', '`'])
    }

    /// The value before any comment, and the comment.
    fn split_comment(&self) -> (&str, &str) {
        let mut hashes = self
            .value
            .match_indices('#')
            .map(|(at, _)| self.value.split_at(at));
        let found = hashes.find(|(before, _)| before.is_empty() || before.ends_with([' ', '\t']));
        found.unwrap_or((self.value, ""))
    }
}

/// Overwrites each line of prose that holds a `: ` with filler of the same length, so that the text
/// parses and every position in it still holds. Also gives the keys and values that were covered.
pub(super) fn mask_colons(text: &str) -> (String, Vec<(&str, &str)>) {
    let mut masked = text.to_owned();
    let mut values = Vec::new();
    for entry in simple_entries(text) {
        let is_prose = ["name", "title", "outcome", "description"]
            .iter()
            .any(|key| key.eq_ignore_ascii_case(entry.key));
        let (value, _) = entry.split_comment();
        let has_colon = value.contains(": ") || value.contains(":\t") || value.ends_with(':');
        let range = entry.value_at..entry.value_at + entry.value.len();
        let continues = || {
            let mut later = text[range.end..]
                .lines()
                .skip(1)
                .filter(|line| !line.trim().is_empty());
            later
                .next()
                .is_some_and(|line| line.starts_with([' ', '\t']) && !line.trim().starts_with('#'))
        };
        if is_prose && entry.is_unquoted() && has_colon && !continues() {
            masked.replace_range(range, &"x".repeat(entry.value.len()));
            values.push((entry.key, entry.value));
        }
    }
    (masked, values)
}

/// The end of a key's line, if YAML takes it for a comment and it does not look like one.
pub(crate) fn lost_to_comment(text: &str, key: &str) -> Option<String> {
    let entry = simple_entries(text)
        .find(|entry| entry.key == key)
        .filter(SimpleEntry::is_unquoted)?;
    let (_, comment) = entry.split_comment();
    as_lost_text(comment)
}

/// The first item of a key's block list that YAML takes for a comment, as it does in `- #tag`.
pub(crate) fn item_lost_to_comment(text: &str, key: &str) -> Option<String> {
    let entry = simple_entries(text).find(|entry| entry.key == key)?;
    text[entry.value_at..]
        .lines()
        .skip(usize::from(!entry.value.is_empty()))
        .map(str::trim)
        .take_while(|line| line.is_empty() || line.starts_with(['-', '#']))
        .find_map(|line| as_lost_text(line.strip_prefix('-')?.trim_start()))
}

fn as_lost_text(comment: &str) -> Option<String> {
    let first = comment.strip_prefix('#')?.chars().next()?;
    (!first.is_whitespace()).then(|| comment.to_owned())
}

/// The first word of a key's value, if YAML takes it for a tag or an anchor and it serves as neither.
pub(crate) fn lost_to_markup(text: &str, key: &str) -> Option<String> {
    let entry = simple_entries(text).find(|entry| entry.key == key)?;
    let word = entry.value.split_whitespace().next()?;
    let is_lost = match word.strip_prefix('&') {
        Some(anchor) => !text.contains(&format!("*{anchor}")),
        None => word.starts_with('!') && word != "!!str",
    };
    is_lost.then(|| word.to_owned())
}
