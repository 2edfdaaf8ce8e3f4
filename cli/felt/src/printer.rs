//! Standard output. Whatever a fiber holds comes out as text, never as a command to the terminal.

use std::borrow::Cow;
use std::fmt::Write as _;
use std::io::{self, IsTerminal, Write};

use anstream::{AutoStream, ColorChoice};
use clap::builder::styling::Style;
use rayon::prelude::*;
use serde::Serialize;

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();

const FLUSH_AT: usize = 64 << 10;

/// Buffered output, in colour only on a terminal that wants it.
pub struct Printer {
    buffer: Vec<u8>,
    colour: bool,
    /// The first failed write, after which the rest is dropped and the verb still finishes its work.
    failure: Option<io::Error>,
}

/// `text` with its control characters, other than newline and tab, spelled out as `\x1b` is.
pub fn inert(text: &str) -> Cow<'_, str> {
    let is_active = |letter: char| letter.is_control() && !matches!(letter, '\n' | '\t');
    if !text.contains(is_active) {
        return text.into();
    }
    let mut spelled = String::new();
    for letter in text.chars() {
        match is_active(letter) {
            true => drop(write!(spelled, "\\x{:02x}", u32::from(letter))),
            false => spelled.push(letter),
        }
    }
    spelled.into()
}

impl Printer {
    /// A printer for standard output.
    pub fn stdout() -> Self {
        let colour = AutoStream::choice(&io::stdout()) != ColorChoice::Never;
        Self {
            buffer: Vec::new(),
            colour,
            failure: None,
        }
    }

    /// Part of a line. A newline in it becomes a space.
    pub fn span(&mut self, style: Style, text: &str) -> &mut Self {
        let style = if self.colour { style } else { PLAIN };
        if style != PLAIN {
            let _ = style.write_to(&mut self.buffer);
        }
        // No other byte can start a control character.
        if text.bytes().fold(false, |found, byte| {
            found | (byte < 0x20) | (byte == 0x7f) | (byte == 0xc2)
        }) {
            self.buffer
                .extend(inert(text).replace('\n', " ").as_bytes());
        } else {
            self.buffer.extend(text.as_bytes());
        }
        if style != PLAIN {
            let _ = style.write_reset_to(&mut self.buffer);
        }
        self
    }

    /// Part of a line, in no style.
    pub fn plain(&mut self, text: &str) -> &mut Self {
        self.span(PLAIN, text)
    }

    /// Ends the line.
    pub fn end(&mut self) -> &mut Self {
        self.buffer.push(b'\n');
        if self.buffer.len() >= FLUSH_AT {
            self.drain();
        }
        self
    }

    /// One whole line.
    pub fn line(&mut self, text: impl AsRef<str>) -> &mut Self {
        self.plain(text.as_ref()).end()
    }

    /// Any number of lines, the last of which is ended.
    pub fn lines(&mut self, text: &str) -> &mut Self {
        text.split_terminator('\n').fold(self, Self::line)
    }

    /// Lines that a script has asked for, which are left exactly as they are unless a terminal shows them.
    pub(crate) fn data(&mut self, text: &str) {
        let text = if io::stdout().is_terminal() {
            inert(text)
        } else {
            text.into()
        };
        self.buffer.extend(text.as_bytes());
    }

    /// A value as indented JSON.
    pub fn json(&mut self, value: &impl Serialize) {
        match to_json(value) {
            Ok(json) => self.buffer.extend(json),
            Err(error) => self.failure = Some(error.into()),
        }
        self.end();
    }

    /// A JSON array with one value for each item, made in parallel.
    pub(crate) fn json_array<'a, T: Sync, V: Serialize>(
        &mut self,
        items: &'a [T],
        value: impl Fn(&'a T) -> V + Sync,
    ) {
        const CHUNK: usize = 64;
        if items.len() <= CHUNK {
            return self.json(&items.iter().map(value).collect::<Vec<_>>());
        }
        let mut before = "[";
        // A batch at a time, so that the memory is used again.
        for batch in items.chunks(CHUNK * 32) {
            let chunks = batch
                .par_chunks(CHUNK)
                .map(|chunk| to_json(&chunk.iter().map(&value).collect::<Vec<_>>()));
            for chunk in chunks.collect::<Vec<_>>() {
                match chunk {
                    Ok(array) => {
                        self.buffer
                            .extend(std::mem::replace(&mut before, ",").as_bytes());
                        self.buffer
                            .extend(&array["[".len()..array.len() - "\n]".len()]);
                    }
                    Err(error) => self.failure = Some(error.into()),
                }
            }
            self.drain();
        }
        self.end().line("]");
    }

    fn drain(&mut self) {
        if self.failure.is_none() {
            let mut stdout = io::stdout().lock();
            self.failure = stdout
                .write_all(&self.buffer)
                .and_then(|()| stdout.flush())
                .err();
        }
        self.buffer.clear();
    }

    /// Writes out what is buffered, and reports the first write that failed.
    pub fn flush(&mut self) -> io::Result<()> {
        self.drain();
        self.failure.as_ref().map_or(Ok(()), |error| {
            Err(io::Error::new(error.kind(), error.to_string()))
        })
    }
}

/// JSON escapes the first 32 control characters. This escapes the others too.
fn to_json(value: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    let json = serde_json::to_string_pretty(value)?;
    if memchr::memchr2(0x7f, 0xc2, json.as_bytes()).is_none() {
        return Ok(json.into_bytes());
    }
    let mut escaped = String::with_capacity(json.len());
    for letter in json.chars() {
        match letter {
            '\u{7f}'..='\u{9f}' => drop(write!(escaped, "\\u{:04x}", u32::from(letter))),
            _ => escaped.push(letter),
        }
    }
    Ok(escaped.into_bytes())
}
