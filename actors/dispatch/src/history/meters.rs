//! Each open run's count of tokens. The daemon saves it beside the run, and anyone may read on from there.

use std::io;

use fiber::format::Format;
use fiber::fs::create_private_dir;
use harness::{Harness, Meter, Sessions};
use lifecycle::{Key, Run};
use serde::{Deserialize, Serialize};

use super::History;
use crate::run_dir::RunDir;

const FORMAT: Format = Format(1);
const FILE: &str = "meter.json";

#[derive(Serialize, Deserialize)]
struct Stored<M> {
    meter: M,
}

impl History {
    /// What a run has used so far, in all the sessions that it has been in.
    ///
    /// A saved count only spares reading, so one that cannot be used is counted again.
    pub fn meter(&self, key: &Key, run: &Run) -> Meter {
        let file = RunDir::new(&self.paths, key, &run.token).file(FILE);
        let stored = FORMAT.read::<Stored<Meter>>(&file).ok().flatten();
        let mut meter = stored.map(|stored| stored.meter).unwrap_or_default();
        self.read_on(key, run, &mut meter);
        meter
    }

    pub(crate) fn read_on(&self, key: &Key, run: &Run, meter: &mut Meter) {
        let mut heard = RunDir::new(&self.paths, key, &run.token).heard();
        let unheard = run
            .session_uuid
            .clone()
            .filter(|id| !heard.sessions.contains(id));
        heard.sessions.extend(unheard);
        let sessions = Sessions {
            harness: Harness::from_name(&run.harness),
            ids: &heard.sessions,
            transcript: heard.transcript.as_deref(),
            since: run.dispatched_at,
        };
        meter.catch_up(&self.paths, &sessions);
    }

    /// Not synced, as the transcripts remain.
    pub(crate) fn save_meter(&self, key: &Key, run: &Run, meter: &Meter) -> io::Result<()> {
        let dir = RunDir::new(&self.paths, key, &run.token);
        let staged = dir.file("meter.new");
        staged.parent().map_or(Ok(()), create_private_dir)?;
        std::fs::write(&staged, FORMAT.to_json(Stored { meter })?)?;
        std::fs::rename(staged, dir.file(FILE))
    }
}
