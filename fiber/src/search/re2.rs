//! RE2's syntax, where the regex crate would refuse it or take it for something else.

/// `pattern` with `\Q...\E` spelled out, and with an escape for what only RE2 takes literally: `\<` and
/// `\>`, a brace that repeats nothing, and `[`, `&` and `~` in a class.
pub(super) fn translate(pattern: &str) -> String {
    let (mut translated, mut rest, mut in_class) = (String::new(), pattern, false);
    while let Some(first) = rest.chars().next() {
        if let Some(quoted) = rest.strip_prefix(r"\Q") {
            let (text, after) = quoted.split_once(r"\E").unwrap_or((quoted, ""));
            translated.push_str(&regex::escape(text));
            rest = after;
            continue;
        }
        let through = |end: &str| rest.find(end).map(|at| at + end.len());
        let length = match first {
            '\\' if rest[1..].starts_with(['<', '>']) => {
                rest = &rest[1..];
                Some(1)
            }
            '\\' if [r"\p{", r"\P{", r"\x{"]
                .iter()
                .any(|start| rest.starts_with(start)) =>
            {
                through("}").or(Some(rest.len()))
            }
            '\\' => Some(rest.chars().take(2).map(char::len_utf8).sum()),
            '[' if in_class => through(":]").filter(|_| rest.starts_with("[:")),
            '&' | '~' if in_class => None,
            '[' => {
                in_class = true;
                // A `]` that comes first is a member.
                ["[^]", "[]", "["]
                    .into_iter()
                    .find(|start| rest.starts_with(start))
                    .map(str::len)
            }
            '{' => through("}").filter(|end| is_count(&rest[1..end - 1])),
            _ => {
                in_class &= first != ']';
                Some(first.len_utf8())
            }
        };
        if length.is_none() {
            translated.push('\\');
        }
        let (piece, after) = rest.split_at(length.unwrap_or(1));
        translated.push_str(piece);
        rest = after;
    }
    translated
}

/// Whether `text` is the `2`, `2,` or `2,5` of a repetition.
fn is_count(text: &str) -> bool {
    let (least, most) = text.split_once(',').unwrap_or((text, ""));
    !least.is_empty()
        && least
            .bytes()
            .chain(most.bytes())
            .all(|byte| byte.is_ascii_digit())
}
