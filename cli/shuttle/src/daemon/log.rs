//! The daemon's log. It goes to stderr, which whoever starts the daemon points at the log file.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context as _, Result};
use config::Env;
use tracing::level_filters::LevelFilter;

const ROTATE_AT: u64 = 64 << 20;

pub(super) fn init(env: &Env) -> Result<()> {
    let level = env.get("SHUTTLE_LOG_LEVEL").unwrap_or("info");
    let level: LevelFilter = level
        .replace("warning", "warn")
        .parse()
        .ok()
        .with_context(|| {
            format!("SHUTTLE_LOG_LEVEL is {level:?}; use error, warn, info, debug or trace")
        })?;
    let path = env.paths().log;
    let stderr = File::from(io::stderr().as_fd().try_clone_to_owned()?);
    let rotating = std::sync::Mutex::new(());
    let writer = move || {
        if let Ok(_alone) = rotating.try_lock() {
            let _ = rotate_if_full(&stderr, &path);
        }
        io::stderr()
    };
    // Reporting a failure to write the log would panic, as when the terminal has gone.
    let format = tracing_subscriber::fmt()
        .with_max_level(level)
        .with_target(false);
    format.log_internal_errors(false).with_writer(writer).init();
    Ok(())
}

/// Copies and truncates, since a service manager holds the file open.
fn rotate_if_full(stderr: &File, path: &Path) -> io::Result<()> {
    let written = stderr.metadata()?;
    let is_ours = |log: std::fs::Metadata| (log.dev(), log.ino()) == (written.dev(), written.ino());
    if written.len() > ROTATE_AT && is_ours(path.metadata()?) {
        std::fs::copy(path, path.with_added_extension("1"))?;
        stderr.set_len(0)?;
    }
    Ok(())
}
