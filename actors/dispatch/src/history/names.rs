//! Finding a ledger's lines by the names in them, without reading the rest.
//!
//! An index file is a heading and then sorted pairs: a name's digest, and where a line with that
//! name starts. It covers the ledger up to some line's end, and what any program has appended since
//! is read each time. Any failure here only costs time.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use stores::digest;

/// Raised when the layout changes, or which names a line has.
const VERSION: u32 = 1;
/// The index is written anew once this many bytes of the ledger lie beyond it.
const WORTH_SAVING: u64 = 32 << 10;
/// How much of the ledger, up to where the index ends, must be as it was.
const WITNESS: u64 = 4096;
const PAIR: u64 = size_of::<Pair>() as u64;

/// The heading is one too: a seal, and where the index ends in the ledger.
type Pair = [u64; 2];

/// Where at least each line of `ledger` that has one of `names` starts, in order. Case is ignored.
pub(super) fn line_starts(
    ledger: &File,
    index_path: &Path,
    names_in: impl Fn(&[u8]) -> Vec<String>,
    names: &[&str],
) -> Vec<u64> {
    let wanted: HashSet<_> = names.iter().map(|name| digest_of(name)).collect();
    let mut starts = Vec::new();
    let index = Saved::open(index_path, ledger).filter(|index| {
        (wanted.iter()).all(|name| index.add_starts_of(*name, &mut starts).is_ok())
    });
    let covered = index.as_ref().map_or(0, |index| index.end);
    let (mut pairs, end) = read_from(ledger, covered, names_in);
    let fresh = pairs.iter().filter(|[name, _]| wanted.contains(name));
    // The last line may lack its end.
    starts.extend(fresh.map(|[_, start]| *start).chain([end]));
    if end - covered >= WORTH_SAVING
        && let Ok(old) = index.map_or(Ok(Vec::new()), |index| index.pairs(0, index.count))
    {
        pairs.extend(old);
        save(index_path, ledger, pairs, end).ok();
    }
    starts.sort_unstable();
    starts.dedup();
    starts
}

pub(super) fn line_at(mut ledger: &File, start: u64) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    ledger.seek(SeekFrom::Start(start))?;
    BufReader::with_capacity(1024, ledger).read_until(b'\n', &mut line)?;
    Ok(line)
}

fn digest_of(name: &str) -> u64 {
    digest(name.to_ascii_lowercase()).get()
}

/// The pairs of the whole lines from `start` on, and where those end.
fn read_from(
    ledger: &File,
    mut start: u64,
    names_in: impl Fn(&[u8]) -> Vec<String>,
) -> (Vec<Pair>, u64) {
    let mut reader = BufReader::with_capacity(32 << 10, ledger);
    let (mut pairs, mut line) = (Vec::new(), Vec::new());
    if reader.seek(SeekFrom::Start(start)).is_ok() {
        while reader.read_until(b'\n', &mut line).is_ok() && line.ends_with(b"\n") {
            pairs.extend(names_in(&line).iter().map(|name| [digest_of(name), start]));
            start += line.len() as u64;
            line.clear();
        }
    }
    (pairs, start)
}

/// Differs for a ledger that was rotated, cut or rewritten, and for an index that was cut.
fn seal(ledger: &File, end: u64, count: u64) -> io::Result<u64> {
    let mut witness = vec![0; end.min(WITNESS) as usize];
    ledger.read_exact_at(&mut witness, end.saturating_sub(WITNESS))?;
    Ok(digest((VERSION, ledger.metadata()?.ino(), witness, end, count)).get())
}

fn save(path: &Path, ledger: &File, mut pairs: Vec<Pair>, end: u64) -> io::Result<()> {
    pairs.sort_unstable();
    pairs.dedup();
    let heading = [seal(ledger, end, pairs.len() as u64)?, end];
    let numbers = heading.iter().chain(pairs.as_flattened());
    let bytes: Vec<_> = numbers.flat_map(|number| number.to_le_bytes()).collect();
    path.parent()
        .map_or(Ok(()), fiber::fs::create_private_dir)?;
    fiber::fs::replace(path, &bytes, 0o600)
}

/// An index file that is still true of its ledger.
struct Saved {
    file: File,
    count: u64,
    end: u64,
}

impl Saved {
    fn open(path: &Path, ledger: &File) -> Option<Self> {
        let file = File::open(path).ok()?;
        let count = (file.metadata().ok()?.len() / PAIR).checked_sub(1)?;
        let [sealed, end] = read_pairs(&file, 0, 1).ok()?.pop()?;
        (seal(ledger, end, count).ok()? == sealed).then_some(Self { file, count, end })
    }

    fn pairs(&self, from: u64, to: u64) -> io::Result<Vec<Pair>> {
        read_pairs(&self.file, 1 + from, to.saturating_sub(from))
    }

    fn add_starts_of(&self, name: u64, starts: &mut Vec<u64>) -> io::Result<()> {
        let from = self.count_while(|other| other < name)?;
        let to = self.count_while(|other| other <= name)?;
        starts.extend(self.pairs(from, to)?.iter().map(|[_, start]| start));
        Ok(())
    }

    /// A binary search, in the file.
    fn count_while(&self, is_before: impl Fn(u64) -> bool) -> io::Result<u64> {
        let (mut low, mut high) = (0, self.count);
        while low < high {
            let middle = low.midpoint(high);
            match is_before(self.pairs(middle, middle + 1)?[0][0]) {
                true => low = middle + 1,
                false => high = middle,
            }
        }
        Ok(low)
    }
}

fn read_pairs(file: &File, first: u64, count: u64) -> io::Result<Vec<Pair>> {
    let mut numbers = vec![[[0; 8]; 2]; count as usize];
    file.read_exact_at(numbers.as_flattened_mut().as_flattened_mut(), first * PAIR)?;
    let pairs = numbers.into_iter().map(|pair| pair.map(u64::from_le_bytes));
    Ok(pairs.collect())
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    fn words_in(line: &[u8]) -> Vec<String> {
        let line = String::from_utf8_lossy(line);
        line.split_whitespace().map(str::to_owned).collect()
    }

    fn filler() -> String {
        let line = |number| format!("{number:0500} n{}\n", number % 7);
        (0..300).map(line).collect()
    }

    #[test]
    fn an_index_never_changes_what_is_found() {
        let dir = tempfile::tempdir().unwrap();
        let (path, index) = (dir.path().join("ledger"), dir.path().join("cache/index"));
        let filler = filler();
        let check = |text: &str| {
            std::fs::write(&path, text).unwrap();
            let file = File::open(&path).unwrap();
            let has_name = |line: &Vec<u8>| {
                let words = words_in(line);
                words.iter().any(|word| word == "ant" || word == "n3")
            };
            let found = line_starts(&file, &index, words_in, &["ANT", "n3", "none"]);
            let found = found.iter().map(|start| line_at(&file, *start).unwrap());
            let all = text.split_inclusive('\n').map(|line| line.into());
            assert!(found.filter(has_name).eq(all.filter(has_name)));
        };
        for text in [
            format!("an ant\n{filler}half an a"),
            format!("an ant\n{filler}half an ant, ant n3\nlast ant"),
            format!("an ant\n{filler}half an ant, ant n3\nlast ant\n{filler}ant\n"),
            format!("ant first\n{filler}{filler}{filler}"),
            "ant".to_owned(),
            format!("{filler}ant\n"),
        ] {
            check(&text);
            check(&text);
        }
        let whole = std::fs::read(&index).unwrap();
        for length in [0, 7, 16, whole.len() / 2, whole.len() - 1] {
            std::fs::write(&index, &whole[..length]).unwrap();
            check(&format!("{filler}ant\n"));
        }
    }

    #[test]
    fn only_what_was_appended_is_read_again() {
        let dir = tempfile::tempdir().unwrap();
        let (path, index) = (dir.path().join("ledger"), dir.path().join("index"));
        let lines_read = |text: String| {
            std::fs::write(&path, text).unwrap();
            let count = Cell::new(0);
            let names_in = |line: &[u8]| {
                count.set(count.get() + 1);
                words_in(line)
            };
            line_starts(&File::open(&path).unwrap(), &index, names_in, &["ant"]);
            count.get()
        };
        assert_eq!(lines_read(filler()), 300);
        assert_eq!(lines_read(filler() + "ant\n"), 1);
    }
}
