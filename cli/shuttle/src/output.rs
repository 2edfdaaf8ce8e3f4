//! Printing. Fibers and workers write what they like, so no control character leaves here raw.

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;

use crate::Exit;

pub(crate) fn say(line: impl Display) -> Result<()> {
    raw(&format!("{}\n", plain(&line.to_string())))
}

pub(crate) fn json(value: &impl Serialize) -> Result<()> {
    say(serde_json::to_string_pretty(value)?)
}

/// A line on stderr.
pub(crate) fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{}", plain(&line.to_string()));
}

/// Prints text of our own making, escape sequences included. A closed pipe ends the command quietly.
pub(crate) fn raw(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(Exit(0).into()),
        written => Ok(written?),
    }
}

fn plain(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c.is_control() && !matches!(c, '\n' | '\t') {
            true => shown.push_str(&format!("\\u{:04x}", u32::from(c))),
            false => shown.push(c),
        }
    }
    shown
}

/// Rows as aligned columns, one line each.
pub(crate) fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let one_line = |cell: String| plain(&cell).replace(['\n', '\t'], " ");
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(one_line)).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: [usize; N] = std::array::from_fn(|column| width(column).unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:0$}  ", width.min(200)));
        cells.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// A JSON object as a table of names and values.
pub(crate) fn fields(object: &serde_json::Value) -> String {
    let entries = object.as_object().into_iter().flatten();
    table(entries.map(|(name, value)| {
        [
            format!("{name}:"),
            value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned),
        ]
    }))
}
