//! Sends that were accepted while the daemon was down: a numbered file for each.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use config::Paths;
use fiber::format::{Format, Unusable};
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, Notify};

use super::REQUEST_LIMIT;
use crate::files::sync_dir;
use crate::{Caller, Code, Mesh, Origin, Result, Sending, ToolCall};

const FORMAT: Format = Format(1);
const LIMIT: usize = 1000;
const RETRY: Duration = Duration::from_secs(10);

/// What a file of the spool holds.
#[derive(Debug, Serialize, Deserialize)]
pub struct Spooled {
    pub call: ToolCall,
    origin: Origin,
    /// Who the daemon last took the sender for, in case it can no longer tell.
    caller: Option<Caller>,
}

impl Spooled {
    pub(super) fn new(call: ToolCall, origin: Origin, caller: Option<Caller>) -> Self {
        Self {
            call,
            origin,
            caller,
        }
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, Unusable> {
        FORMAT.parse(bytes)
    }

    pub fn to_bytes(&self) -> std::io::Result<Vec<u8>> {
        FORMAT.to_json(self)
    }
}

pub(super) struct Spool(PathBuf);

impl Spool {
    pub(super) fn new(paths: &Paths) -> Self {
        Self(paths.mesh_dir.join("spool"))
    }

    /// Oldest first.
    fn entries(&self) -> Result<Vec<(u64, PathBuf)>> {
        let numbered = |path: PathBuf| {
            let stem = path.file_name()?.to_str()?.strip_suffix(".json")?;
            Some((stem.split_once('-')?.0.parse().ok()?, path))
        };
        let files = match fs::read_dir(&self.0) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Vec::new()),
            files => files?.flatten(),
        };
        let mut entries: Vec<_> = files.filter_map(|file| numbered(file.path())).collect();
        entries.sort();
        Ok(entries)
    }

    /// Numbers follow the last that is there, and not the clock, which can be set back.
    pub(super) fn add(&self, spooled: &Spooled) -> Result<()> {
        let entries = self.entries()?;
        if entries.len() >= LIMIT {
            return Err(Code::RateLimited.because(format!("the daemon is down, and {LIMIT} messages wait for it already; start it with `shuttle up`")));
        }
        let number = entries.last().map_or(1, |(last, _)| last.saturating_add(1));
        let bytes = spooled.to_bytes()?;
        fs::create_dir_all(&self.0)?;
        fiber::fs::replace(
            &self.0.join(format!("{number}-{}.json", spooled.call.id)),
            &bytes,
            0o600,
        )?;
        Ok(self.0.ancestors().take(3).try_for_each(sync_dir)?)
    }
}

/// The daemon's side of the spool.
pub(super) struct Drain {
    mesh: Mesh,
    spool: Mutex<Spool>,
    failed: Notify,
}

impl Drain {
    pub(super) fn new(mesh: Mesh, paths: &Paths) -> Self {
        Self {
            mesh,
            spool: Mutex::new(Spool::new(paths)),
            failed: Notify::new(),
        }
    }

    /// Empties it now, and after any try that fails, as its senders may never call again.
    pub(super) async fn keep_empty(self: Arc<Self>) {
        loop {
            if let Err(error) = self.run().await {
                tracing::warn!("spooled messages have to wait: {error}");
            }
            self.failed.notified().await;
            tokio::time::sleep(RETRY).await;
        }
    }

    pub(super) async fn run(&self) -> Result<()> {
        let sent = self.send_all().await;
        sent.inspect_err(|_| self.failed.notify_one())
    }

    /// A file goes only after the commit. If it outlives that, its id keeps it from being sent twice.
    async fn send_all(&self) -> Result<()> {
        let spool = self.spool.lock().await;
        for (_, path) in spool.entries()? {
            if let Some(spooled) = read(&path)? {
                self.send(spooled).await?;
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }

    /// Fails only where a later try may do better. A refusal goes back to the sender as a message.
    async fn send(
        &self,
        Spooled {
            call,
            origin,
            caller,
        }: Spooled,
    ) -> Result<()> {
        let found = self.mesh.identify(&origin).await?;
        // An agent's words must not pass for the operator's because it can no longer be found.
        let (caller, label) = match caller.filter(|caller| !caller.is_operator()) {
            _ if !found.is_operator() => (found, None),
            Some(remembered) => (remembered, None),
            None => (
                found,
                Some("an unidentified caller, while the daemon was down".to_owned()),
            ),
        };
        let Err(error) = self
            .mesh
            .send_by_tool(&caller, &call, label, Sending::Spooled)
            .await
        else {
            return Ok(());
        };
        if matches!(
            error.code,
            Code::DiskFull | Code::Storage | Code::Unavailable
        ) {
            return Err(error);
        }
        let to = call
            .draft()
            .map_or_else(|_| "its address".to_owned(), |draft| draft.to.to_string());
        self.mesh
            .write(move |ledger, now| {
                ledger.bounce(&caller.name, &call.id, &to, &error.to_string(), now)
            })
            .await
    }
}

/// `None` for a file that is not for this daemon: a newer one stays, and a broken one is set aside.
fn read(path: &Path) -> Result<Option<Spooled>> {
    let mut bytes = Vec::new();
    (fs::File::open(path)?.take(REQUEST_LIMIT as u64)).read_to_end(&mut bytes)?;
    match Spooled::parse(&bytes) {
        Ok(spooled) => return Ok(Some(spooled)),
        Err(Unusable::Newer(newer)) => tracing::warn!("{}", newer.at(path)),
        Err(Unusable::Damaged(_)) => {
            let aside = path.with_extension("bad");
            tracing::warn!(
                "a spooled message cannot be read, and is now {}",
                aside.display()
            );
            fs::rename(path, aside)?;
        }
    }
    Ok(None)
}
