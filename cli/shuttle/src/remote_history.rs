//! The history of the whole fleet: this host's ledgers, and the others' through its daemon.

use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};
use dispatch::history::{Availability, History, Receipt, measure};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::client::route;
use crate::context::Context;
use crate::remote::items;

impl Context {
    /// The other hosts' records in a composite feed, each with whether its host is stale.
    pub(crate) fn remote_records<T: DeserializeOwned>(&self, route: &str) -> Vec<(T, bool)> {
        // This host's own history needs no daemon.
        let feed = self.ask_if_up(route).unwrap_or_default();
        let read = |record: &Value| {
            let origin = &feed["origins"][record["host"].as_str()?];
            let record = T::deserialize(record).ok();
            record
                .zip(origin["stale"].as_bool())
                .filter(|_| origin["kind"] == "remote")
        };
        items(&feed["records"]).filter_map(read).collect()
    }

    /// Where a session's transcript is, on any host. `host` is the one that ran it, if that is known.
    pub(crate) fn receipt(&self, session: &str, host: Option<&str>) -> Result<Receipt> {
        let history = History::new(self.env.clone());
        let mut own = history.transcript(session, None)?;
        if own.source_path.is_some() || host == Some(&history.host()) {
            return Ok(own);
        }
        let query = [("session", session), ("host", host.unwrap_or_default())];
        let said = self
            .ask_if_up(&route("/transcript", &query))
            .unwrap_or_default();
        let text = |key: &str| said[key].as_str().map(str::to_owned);
        own.availability = match said["availability"].as_str() {
            Some("available_remote") => Availability::AvailableRemote,
            Some("host_unreachable") => Availability::HostUnreachable,
            Some(_) => Availability::TranscriptMissing,
            None => return Ok(own),
        };
        Ok(Receipt {
            host: text("host").unwrap_or(own.host),
            harness: text("harness").map(|name| harness::Harness::from_name(&name).name()),
            source_path: text("source_path"),
            byte_count: said["byte_count"].as_u64(),
            sha256: text("sha256"),
            ..own
        })
    }

    /// A transcript's path on this host. One from another host is fetched, checked and kept.
    pub(crate) fn local_transcript(&self, receipt: &mut Receipt) -> Result<Option<PathBuf>> {
        let (session, host) = (&receipt.session, &receipt.host);
        match receipt.availability {
            Availability::AvailableLocal => {
                return Ok(receipt.source_path.as_ref().map(PathBuf::from));
            }
            Availability::AvailableRemote => {}
            // A path that another host gave means nothing here.
            _ => return Ok(None),
        }
        if !harness::is_session_id(session) || !config::is_valid_host_id(host) {
            bail!("{session:?} on {host:?} is no session's id");
        }
        let dir = self.env.paths().transcript_cache.join(host);
        let file = dir.join(format!("{session}.jsonl"));
        let is_described_by = |bytes: &[u8], receipt: &Receipt| {
            measure(bytes).ok() == receipt.byte_count.zip(receipt.sha256.clone())
        };
        if std::fs::read(&file).is_ok_and(|kept| is_described_by(&kept, receipt)) {
            return Ok(Some(file));
        }
        let query = [("session", session.as_str()), ("host", host)];
        let reply = self.client()?.get(&route("/transcript/raw", &query))?;
        if reply.status != 200 {
            bail!(
                "{host} did not send the transcript of {session}; `shuttle fleet` shows its health"
            );
        }
        // A live session has grown since the receipt was written.
        receipt.byte_count =
            (reply.header("x-transcript-byte-count")).and_then(|count| count.parse().ok());
        receipt.sha256 = reply.header("x-transcript-sha256").map(str::to_owned);
        if !is_described_by(&reply.bytes, receipt) {
            bail!(
                "the transcript arrived from {} damaged; try again",
                receipt.host
            );
        }
        fiber::fs::create_private_dir(&dir)
            .and_then(|()| fiber::fs::replace(&file, &reply.bytes, 0o600))
            .with_context(|| format!("cannot write {}", file.display()))?;
        Ok(Some(file))
    }
}
