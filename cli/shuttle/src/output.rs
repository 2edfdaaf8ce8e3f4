//! Printing. Fibers and workers write what they like, so no control character leaves here raw.

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::{Context as _, Result};
use felt_cli::{Printer, inert};
pub(crate) use felt_cli::{note, warn};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::Exit;

pub(crate) fn say(text: impl Display) -> Result<()> {
    written(Printer::stdout().lines(&text.to_string()).flush())
}

pub(crate) fn json(value: &impl Serialize) -> Result<()> {
    let mut printer = Printer::stdout();
    printer.json(value);
    written(printer.flush())
}

/// JSON on one line. The controls that JSON allows raw are escaped too.
pub(crate) fn json_line(value: &impl Serialize) -> Result<()> {
    let mut line = String::new();
    for letter in serde_json::to_string(value)?.chars() {
        match letter.is_control() {
            true => line += &format!("\\u{:04x}", u32::from(letter)),
            false => line.push(letter),
        }
    }
    say(line)
}

pub(crate) fn clear_screen() -> Result<()> {
    written(io::stdout().write_all(b"\x1b[H\x1b[J"))
}

/// A closed pipe ends the command quietly.
pub(crate) fn written(result: io::Result<()>) -> Result<()> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(Exit(0).into()),
        result => result.context("cannot write the output"),
    }
}

/// Rows as aligned columns, one line each.
pub(crate) fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let one_line = |cell: String| inert(&cell).replace(['\n', '\t'], " ");
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(one_line)).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].width()).max();
    let widths: [usize; N] = std::array::from_fn(|column| width(column).unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| cell.clone() + &" ".repeat(width - cell.width() + 2));
        cells.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// The same, under a header.
pub(crate) fn headed<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    table(std::iter::once(header.map(String::from)).chain(rows))
}

/// In local time, to the minute.
pub(crate) fn when(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system())
        .strftime("%F %R")
        .to_string()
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
