//! Finding, checking and unpacking a release. `docs/installing.md` gives the layout.

mod archive;
mod cargo;
mod source;

use std::env::consts::{ARCH, OS};

use fiber::{Error, Result};
use semver::Version;

pub(crate) use cargo::CargoInstall;
pub(crate) use source::Source;

const CHECKSUMS: &str = "SHA256SUMS";
const MAX_CHECKSUMS_BYTES: u64 = 1 << 20;

/// One archive for this kind of machine.
pub(crate) struct Release {
    pub version: Version,
    file: String,
    sha256: String,
}

impl Source {
    /// The highest version that the checksum file lists for this machine, pre-releases aside.
    pub(crate) fn newest(&self) -> Result<Release> {
        let suffix = format!("-{OS}-{ARCH}.tar.gz");
        let listing = self.fetch(CHECKSUMS, MAX_CHECKSUMS_BYTES)?;
        let listing = fiber::fs::decode(&listing)
            .map_err(|cause| Error::Refused(format!("{CHECKSUMS}: {cause}")))?;
        let release = |line: &str| {
            let (sha256, file) = line.trim().split_once(char::is_whitespace)?;
            let file = file
                .trim_start()
                .trim_start_matches('*')
                .trim_start_matches("./");
            let version =
                Version::parse(file.strip_prefix("felt-")?.strip_suffix(&suffix)?).ok()?;
            version.pre.is_empty().then(|| Release {
                version,
                file: file.to_owned(),
                sha256: sha256.to_ascii_lowercase(),
            })
        };
        let releases = listing.split(['\r', '\n']).filter_map(release);
        releases.max_by(|a, b| a.version.cmp(&b.version)).ok_or_else(|| {
            Error::Refused(format!("{CHECKSUMS} lists no felt-VERSION{suffix}; check the source, or build felt with `make install`"))
        })
    }
}
