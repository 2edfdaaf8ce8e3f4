//! Finding links in a body, which need not be valid UTF-8.

use std::ops::Range;

use memchr::{memchr2, memchr3, memmem, memrchr2};

use super::Link;
use super::prose::{BLANKED, without_code};
use crate::id;

/// Every link to a fiber, markdown ones first, with the bytes that spell its target.
pub(crate) fn occurrences(body: &[u8]) -> Vec<(Link, Range<usize>)> {
    if memchr::memchr(b'[', body).is_none() {
        return Vec::new();
    }
    let prose = without_code(body);
    let markdown = markdown_destinations(&prose).filter_map(|(at, text)| {
        let (at, text) = without_title(at, text);
        link(at, text).filter(|_| !has_scheme(text))
    });
    let wiki = wiki_contents(&prose).filter_map(|(at, text)| {
        // In a table, the bar before a label is escaped.
        link(
            at,
            text.split_once('|')
                .map_or(text, |(text, _)| text.trim_end_matches('\\')),
        )
    });
    markdown.chain(wiki).collect()
}

/// What lies between the parentheses of each `[text](...)`, and where it starts.
fn markdown_destinations(prose: &[u8]) -> impl Iterator<Item = (usize, &str)> {
    let mut searched = 0;
    memmem::find_iter(prose, b"](").filter_map(move |middle| {
        let opening =
            memrchr2(b'[', b']', prose.get(searched..middle)?).map(|at| prose[searched + at]);
        let start = middle + 2;
        searched =
            memchr2(b')', b'\n', &prose[start..]).map_or(prose.len(), |length| start + length);
        let is_link = opening == Some(b'[') && prose.get(searched) == Some(&b')');
        Some((
            start,
            str::from_utf8(&prose[start..searched])
                .ok()
                .filter(|_| is_link)?,
        ))
    })
}

/// What lies inside each `[[...]]`, and where it starts.
fn wiki_contents(prose: &[u8]) -> impl Iterator<Item = (usize, &str)> {
    memmem::find_iter(prose, b"[[").filter_map(|opening| {
        let start = opening + 2 + usize::from(prose.get(opening + 2) == Some(&b'['));
        let end = start + memchr3(b'[', b']', b'\n', &prose[start..])?;
        let contents = prose[start..end]
            .utf8_chunks()
            .next()
            .filter(|_| prose[end..].starts_with(b"]]"))?;
        // Only the label may be in some other encoding.
        (contents.invalid().is_empty() || contents.valid().contains('|'))
            .then_some((start, contents.valid()))
    })
}

/// The destination in `<destination>` or `destination "title"`.
fn without_title(at: usize, text: &str) -> (usize, &str) {
    match text.strip_prefix('<').and_then(|text| text.split_once('>')) {
        Some((inside, _)) => (at + 1, inside),
        None => (
            at,
            text.split_once(" \"")
                .or_else(|| text.split_once(" '"))
                .map_or(text, |(text, _)| text),
        ),
    }
}

fn has_scheme(text: &str) -> bool {
    text.trim_start()
        .split_once(':')
        .is_some_and(|(scheme, _)| {
            scheme.starts_with(|first: char| first.is_ascii_alphabetic())
                && scheme
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"+.-".contains(&byte))
        })
}

fn link(at: usize, text: &str) -> Option<(Link, Range<usize>)> {
    let (padded, fragment) = text.split_once('#').unwrap_or((text, ""));
    let written = padded.trim();
    let start = at + padded.len() - padded.trim_start().len();
    let target = written.strip_prefix("./").unwrap_or(written);
    let target = target
        .strip_prefix("../")
        .unwrap_or(target)
        .trim_matches('/');
    let is_elsewhere = ["http://", "https://", "/"]
        .iter()
        .any(|start| written.starts_with(start));
    if is_elsewhere
        || target.is_empty()
        || id::basename(target).contains('.')
        || text.as_bytes().contains(&BLANKED)
    {
        return None;
    }
    Some((
        Link {
            target: target.to_owned(),
            fragment: fragment.trim().to_owned(),
        },
        start..start + written.len(),
    ))
}
