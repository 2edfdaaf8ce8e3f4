//! The checks between a downloaded archive and the programs that it may replace.

use std::fs::OpenOptions;
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path};
use std::process::Command;

use fiber::{Error, Result};
use flate2::read::GzDecoder;
use sha2::{Digest, Sha256};

use super::{CHECKSUMS, Release, Source};
use crate::system::stdout_of;

const PROGRAMS: [&str; 3] = ["felt", "shuttle", "shuttle-launch"];
const MAX_PACKED_BYTES: u64 = 256 << 20;
const MAX_UNPACKED_BYTES: u64 = 1 << 30;

impl Release {
    /// Fetches the archive, checks it, and writes its programs into `dir`.
    pub(crate) fn unpack(&self, source: &Source, dir: &Path) -> Result<()> {
        let bytes = source.fetch(&self.file, MAX_PACKED_BYTES)?;
        if format!("{:x}", Sha256::digest(&bytes)) != self.sha256 {
            return Err(self.refuse(format!("it does not match its checksum in {CHECKSUMS}")));
        }
        extract(&bytes, dir).map_err(|cause| self.refuse(cause))
    }

    /// Checks that an unpacked program runs on this machine, and is the version that was promised.
    pub(crate) fn try_out(&self, program: &Path) -> Result<()> {
        let name = program.file_name().unwrap_or_default().display();
        if !program.exists() {
            return Err(self.refuse(format!("it holds no {name}")));
        }
        let answer = stdout_of(Command::new(program).arg("--version"))
            .map_err(|error| self.refuse(format!("its {name} does not run here: {error}")))?;
        match answer
            .split_whitespace()
            .any(|word| word == self.version.to_string())
        {
            true => Ok(()),
            false => Err(self.refuse(format!("its {name} is another version: {}", answer.trim()))),
        }
    }

    fn refuse(&self, cause: impl std::fmt::Display) -> Error {
        Error::Refused(format!(
            "cannot use {}: {cause}. Nothing was replaced; try again, or tell whoever published it",
            self.file
        ))
    }
}

/// No path in the archive is ever written to: each only says which program an entry is.
fn extract(bytes: &[u8], dir: &Path) -> io::Result<()> {
    let mut archive = tar::Archive::new(GzDecoder::new(bytes).take(MAX_UNPACKED_BYTES));
    for entry in archive.entries()? {
        let mut entry = entry?;
        let (path, kind) = (entry.path()?.into_owned(), entry.header().entry_type());
        let odd = |why| io::Error::other(format!("its entry {} {why}", path.display()));
        if !path
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        {
            return Err(odd("points outside it"));
        }
        if !kind.is_file() && !kind.is_dir() {
            return Err(odd("is not a plain file"));
        }
        if entry.raw_file_position().saturating_add(entry.size()) > MAX_UNPACKED_BYTES {
            return Err(odd("takes it over the limit of 1 GiB"));
        }
        let inner = path.strip_prefix(".").unwrap_or(&path);
        let Some(name) = PROGRAMS
            .into_iter()
            .find(|name| kind.is_file() && inner == Path::new(name))
        else {
            continue;
        };
        if dir.join(name).exists() {
            return Err(odd("comes twice"));
        }
        let mut file = OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(0o755)
            .open(dir.join(name))?;
        if io::copy(&mut entry, &mut file)? != entry.size() {
            return Err(odd("is cut short"));
        }
    }
    Ok(())
}
