//! Finding a session's transcript, and vouching for its bytes.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;

use fiber::fs::create_private_dir;
use harness::Harness;
use serde::Serialize;
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use super::History;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Availability {
    AvailableLocal,
    /// `source_path` is on `host`, which can be reached.
    AvailableRemote,
    TranscriptMissing,
    /// The session ran on another host.
    HostUnreachable,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Receipt {
    pub session: String,
    pub availability: Availability,
    pub host: String,
    pub harness: Option<&'static str>,
    pub source_path: Option<String>,
    /// A transcript may still be growing. The digest is of this many bytes from its start.
    pub byte_count: Option<u64>,
    pub sha256: Option<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Link {
    pub session: String,
    pub availability: Availability,
    pub harness: Option<&'static str>,
    /// The session on claude.ai, if it was bridged there.
    pub url: Option<String>,
}

impl History {
    pub(super) fn find_transcript(&self, session: &str) -> io::Result<Option<(Harness, PathBuf)>> {
        if let Some(found) = Harness::find_transcript(&self.paths, session) {
            return Ok(Some(found));
        }
        let Some((harness, text)) = Harness::export_transcript(&self.paths, session) else {
            return Ok(None);
        };
        let file = self.paths.transcript_cache.join(format!("{session}.jsonl"));
        create_private_dir(&self.paths.transcript_cache)?;
        fiber::fs::replace(&file, text.as_bytes(), 0o600)?;
        Ok(Some((harness, file)))
    }

    /// The host that was asked for, unless that is this one.
    fn other_host(&self, host: Option<&str>) -> Option<String> {
        host.filter(|host| !["", "local", &self.host()].contains(host))
            .map(str::to_owned)
    }

    /// Says where a session's transcript is. `host` defaults to the one that ran it.
    pub fn transcript(&self, session: &str, host: Option<&str>) -> io::Result<Receipt> {
        let missing = |elsewhere: Option<String>| Receipt {
            session: session.to_owned(),
            availability: match elsewhere {
                Some(_) => Availability::HostUnreachable,
                None => Availability::TranscriptMissing,
            },
            host: elsewhere.unwrap_or_else(|| self.host()),
            harness: None,
            source_path: None,
            byte_count: None,
            sha256: None,
        };
        if let Some(other) = self.other_host(host) {
            return Ok(missing(Some(other)));
        }
        let Some((harness, path)) = self.find_transcript(session)? else {
            let ran_on = host
                .is_none()
                .then(|| self.session(session)?.host)
                .flatten();
            return Ok(missing(self.other_host(ran_on.as_deref())));
        };
        let (byte_count, sha256) = measure(File::open(&path)?)?;
        Ok(Receipt {
            availability: Availability::AvailableLocal,
            harness: Some(harness.name()),
            source_path: Some(path.to_string_lossy().into_owned()),
            byte_count: Some(byte_count),
            sha256: Some(sha256),
            ..missing(None)
        })
    }

    pub fn link(&self, session: &str, host: Option<&str>) -> Link {
        let is_elsewhere = self.other_host(host).is_some();
        let found = (!is_elsewhere)
            .then(|| self.find_transcript(session).ok()?)
            .flatten();
        Link {
            session: session.to_owned(),
            availability: match found {
                Some(_) => Availability::AvailableLocal,
                None if is_elsewhere => Availability::HostUnreachable,
                None => Availability::TranscriptMissing,
            },
            harness: found.as_ref().map(|(harness, _)| harness.name()),
            url: found.and_then(|(harness, path)| harness.web_link(&path)),
        }
    }
}

/// The length and the SHA-256 of some bytes.
pub fn measure(file: impl io::Read) -> io::Result<(u64, String)> {
    let (mut reader, mut digest, mut length) =
        (BufReader::with_capacity(1 << 16, file), Sha256::new(), 0);
    loop {
        let bytes = reader.fill_buf()?;
        let count = bytes.len();
        if count == 0 {
            return Ok((
                length,
                digest
                    .finalize()
                    .iter()
                    .map(|byte| format!("{byte:02x}"))
                    .collect(),
            ));
        }
        digest.update(bytes);
        length += count as u64;
        reader.consume(count);
    }
}
