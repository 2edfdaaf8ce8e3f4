//! Gives each new notice to the user's `notify_command`.
//!
//! What has been told is saved after the telling, so a restart loses nothing and seldom repeats.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use config::program;
use fiber::format::Format;
use jiff::Timestamp;
use runtime::{Child, Failure, Supervisor, Tasks};
use serde::{Deserialize, Serialize};

use super::Notice;
use crate::{Control, Overview, Site};

const FORMAT: Format = Format(1);
const COMMAND_LIMIT: Duration = Duration::from_secs(30);
/// A hold is lifted for each retry, and is not news again if it comes back within this.
const RELAPSE_MS: i64 = 10 * 60 * 1000;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Told {
    /// Each notice's mark, with when it stopped being true if it has.
    marks: BTreeMap<String, Option<i64>>,
}

/// It has no child while no command is set.
pub(crate) fn notifier(control: &Control) -> Supervisor {
    let wanted = |overview: &Arc<Overview>| {
        let is_set = overview.is_ready && overview.settings.host.limits.notify_command.is_some();
        is_set.then_some(()).into_iter().collect()
    };
    let (overviews, control) = (control.subscribe(), control.clone());
    let child = move |(): &()| {
        let control = control.clone();
        Child::task("command", move |tasks| follow(control.clone(), tasks))
    };
    Supervisor::dynamic_from("notifier", overviews, wanted, child).never_escalate()
}

async fn follow(control: Control, tasks: Tasks<Infallible>) -> Result<(), Failure> {
    let mut overviews = control.subscribe();
    let site = control.site();
    let mut told = tasks
        .blocking(move || FORMAT.read(&site.told_file()))
        .await?;
    loop {
        let (site, overview) = (control.site(), overviews.borrow_and_update().clone());
        told = Some(
            tasks
                .blocking(move || site.tell_news(&overview, told))
                .await?,
        );
        overviews.changed().await?;
    }
}

/// A worker's two ways of waiting are one notice, as a restart may see them in either order.
fn mark(notice: &Notice) -> String {
    let code = if notice.code == "attention" {
        "waiting"
    } else {
        &notice.code
    };
    match code {
        // Everything that waits for tomorrow, or for a mount, does so for the one reason.
        "daily_budget" | "store_silent" => code.to_owned(),
        _ => format!("{} {code} {}", notice.id, notice.at.unwrap_or_default()),
    }
}

impl Site {
    fn told_file(&self) -> PathBuf {
        self.paths.data_dir.join("notified.json")
    }

    /// The first time, what is already so is taken as known.
    fn tell_news(&self, overview: &Overview, before: Option<Told>) -> io::Result<Told> {
        let now = Timestamp::now().as_millisecond();
        let lapsing = before.iter().flat_map(|told| &told.marks);
        let lapsing = lapsing.map(|(mark, lapsed)| (mark.clone(), lapsed.or(Some(now))));
        let mut told = Told {
            marks: lapsing
                .filter(|(_, lapsed)| *lapsed > Some(now - RELAPSE_MS))
                .collect(),
        };
        // A verdict is the user's own doing.
        let is_verdict = |notice: &Notice| matches!(&*notice.code, "accepted" | "discarded");
        for notice in overview.notices().filter(|notice| !is_verdict(notice)) {
            let is_new = told.marks.insert(mark(&notice), None).is_none();
            if is_new
                && before.is_some()
                && let Err(error) = self.notify(&notice)
            {
                tracing::warn!(fiber = notice.fiber, "the notify_command failed: {error}");
            }
        }
        if before.as_ref() != Some(&told) {
            fiber::fs::replace(&self.told_file(), &FORMAT.to_json(&told)?, 0o600)?;
        }
        Ok(told)
    }

    fn notify(&self, notice: &Notice) -> io::Result<()> {
        let Some(line) = &self.settings.host.limits.notify_command else {
            return Ok(());
        };
        let (reader, mut writer) = io::pipe()?;
        let json = format!("{}\n", serde_json::to_string(notice)?);
        // The command need not read it, and the pipe may not hold it.
        std::thread::Builder::new().spawn(move || writer.write_all(json.as_bytes()))?;
        let mut command = program::command(self.env(), "bash")?;
        command.args(["-c", line]).current_dir(self.env().home());
        let output = program::output_reading(&mut command, reader.into(), COMMAND_LIMIT)?;
        match output.status.success() {
            true => Ok(()),
            false => Err(io::Error::other(format!(
                "{}: {}",
                output.status,
                String::from_utf8_lossy(&output.stderr).trim()
            ))),
        }
    }
}
