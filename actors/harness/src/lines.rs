//! Reading a growing file from its end, or on from where it was left, so that its size costs nothing.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::ops::ControlFlow;
use std::os::unix::fs::FileExt;
use std::path::Path;

use memchr::memmem;
use serde::de::DeserializeOwned;

const FIRST_BLOCK: usize = 16 << 10;
const LARGEST_BLOCK: usize = 256 << 10;

/// Visits the lines from `offset`, and moves that past each. One that is still being written is left.
pub(crate) fn lines_onwards(
    mut file: File,
    offset: &mut u64,
    mut visit: impl FnMut(&[u8]),
) -> io::Result<()> {
    file.seek(SeekFrom::Start(*offset))?;
    let (mut reader, mut line) = (BufReader::new(file), Vec::new());
    while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        *offset += line.len() as u64;
        visit(&line);
        line.clear();
    }
    Ok(())
}

/// Visits a file's lines, last first, until `visit` breaks. A read that fails ends the visit.
pub fn lines_backwards<T>(
    file: &File,
    mut visit: impl FnMut(&[u8]) -> ControlFlow<T>,
) -> Option<T> {
    let mut unread = file.metadata().ok()?.len();
    let (mut block, mut partial) = (FIRST_BLOCK, Vec::new());
    while unread > 0 {
        // Growing with an unfinished line keeps a very long one from being copied again and again.
        let size = unread.min(block.max(partial.len()) as u64);
        unread -= size;
        block = (block * 2).min(LARGEST_BLOCK);
        let mut bytes = vec![0; size as usize];
        file.read_exact_at(&mut bytes, unread).ok()?;
        bytes.append(&mut partial);
        let mut end = bytes.len();
        let starts = memchr::memrchr_iter(b'\n', &bytes).map(|newline| newline + 1);
        for start in starts.chain((unread == 0).then_some(0)) {
            if start < end
                && let ControlFlow::Break(found) = visit(&bytes[start..end])
            {
                return Some(found);
            }
            end = start.saturating_sub(1);
        }
        bytes.truncate(end);
        partial = bytes;
    }
    None
}

/// Visits, last first, the JSON lines that contain `word` and can be read as an `L`.
pub(crate) fn entries_backwards<L: DeserializeOwned, T>(
    path: &Path,
    word: &str,
    mut visit: impl FnMut(L) -> ControlFlow<T>,
) -> Option<T> {
    let finder = memmem::Finder::new(word);
    lines_backwards(&File::open(path).ok()?, |line| {
        let entry = finder.find(line).map(|_| serde_json::from_slice(line));
        match entry {
            Some(Ok(entry)) => visit(entry),
            _ => ControlFlow::Continue(()),
        }
    })
}
