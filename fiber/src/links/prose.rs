//! Telling a body's prose from its code.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use crate::document::lines;

/// What stands in for each byte of code.
pub(super) const BLANKED: u8 = 0;

/// The body with its fences and inline code blanked out, so that every position still holds.
pub(crate) fn without_code(body: &[u8]) -> Cow<'_, [u8]> {
    if memchr::memchr2(b'`', b'~', body).is_none() {
        return body.into();
    }
    let mut prose = body.to_vec();
    let mut open: Option<(u8, usize)> = None;
    let (mut paragraph, mut end) = (0, 0);
    for line in lines(body) {
        let start = end;
        end += line.len();
        let fence = fence(line);
        let is_code = match (open, fence) {
            (Some((mark, length)), Some((closing, count, rest)))
                if closing == mark && count >= length && rest.is_empty() =>
            {
                open = None;
                true
            }
            (None, Some((mark, count, rest))) if mark == b'~' || !rest.contains(&b'`') => {
                open = Some((mark, count));
                true
            }
            _ => open.is_some(),
        };
        // Inline code may wrap onto the next line, but not into the next paragraph, item or row.
        if is_code
            || matches!(
                line.trim_ascii(),
                [] | [b'-' | b'*' | b'+', b' ', ..] | [b'#' | b'|', ..]
            )
        {
            blank_spans(&mut prose[paragraph..start]);
            paragraph = if is_code { end } else { start };
        }
        if is_code {
            prose[start..start + line.trim_ascii_end().len()].fill(BLANKED);
        }
    }
    blank_spans(&mut prose[paragraph..]);
    prose.into()
}

/// A fence's mark, how many of it there are, and what follows. It may lie in a quote or a list.
fn fence(line: &[u8]) -> Option<(u8, usize, &[u8])> {
    let lead = line
        .iter()
        .take_while(|byte| b" \t>".contains(byte))
        .count();
    let line = match &line[lead..] {
        [b'-' | b'*' | b'+', b' ', rest @ ..] | [b'0'..=b'9', b'.', b' ', rest @ ..] => rest,
        rest => rest,
    };
    let mark = *line.first().filter(|mark| b"`~".contains(mark))?;
    let count = line.iter().take_while(|byte| **byte == mark).count();
    (count >= 3).then(|| (mark, count, line[count..].trim_ascii()))
}

/// Blanks from each run of backticks to the next run of the same length.
fn blank_spans(paragraph: &mut [u8]) {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for at in memchr::memchr_iter(b'`', paragraph) {
        match runs.last_mut() {
            Some(run) if run.end == at => run.end += 1,
            _ => runs.push(at..at + 1),
        }
    }
    let last_of_length: HashMap<usize, usize> =
        runs.iter().map(|run| (run.len(), run.start)).collect();
    let mut runs = runs.into_iter();
    while let Some(opening) = runs.next() {
        if last_of_length[&opening.len()] > opening.start
            && let Some(closing) = runs.find(|run| run.len() == opening.len())
        {
            paragraph[opening.start..closing.end].fill(BLANKED);
        }
    }
}
