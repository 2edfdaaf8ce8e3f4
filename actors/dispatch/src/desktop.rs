//! The user's own screen: a terminal tab on a session, and a dialog that picks a folder.

use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use config::Env;
use config::program;

use crate::{Error, Site, Tmux};

const KITTY_TIMEOUT: Duration = Duration::from_secs(10);
const DIALOG_TIMEOUT: Duration = Duration::from_mins(5);
/// Each prints the folder, and exits 1 if its user cancels.
const FOLDER_DIALOGS: [(&str, &[&str]); 3] = [
    ("osascript", &["-e", "POSIX path of (choose folder)"]),
    ("zenity", &["--file-selection", "--directory"]),
    ("kdialog", &["--getexistingdirectory"]),
];

impl Site {
    /// Opens a tab of kitty that is attached to a tmux session.
    pub fn attach_in_kitty(&self, session: &str) -> Result<(), Error> {
        let tmux = Tmux::new(self.env());
        let Some(pane) = tmux
            .panes()?
            .into_iter()
            .find(|pane| pane.session == session)
        else {
            let why =
                format!("there is no tmux session {session:?}; `shuttle ps` lists the workers");
            return Err(Error::Desktop(why));
        };
        // kitty's own PATH and TMUX_TMPDIR may not be ours.
        let tmux = tmux.command()?;
        let attach: [&str; 6] = [
            &tmux.get_program().to_string_lossy(),
            "-S",
            &pane.socket.to_string_lossy(),
            "attach-session",
            "-t",
            &format!("={session}"),
        ];
        self.run_in_kitty(session, &attach)
    }

    /// Opens a tab of kitty that runs a command. The error gives the command, to run by hand.
    pub fn run_in_kitty(&self, title: &str, words: &[&str]) -> Result<(), Error> {
        open_tab(self.env(), title, words).map_err(|cause| {
            let words: Vec<_> = words.iter().copied().map(harness::quote).collect();
            Error::Desktop(format!(
                "{cause}; run this in a terminal: {}",
                words.join(" ")
            ))
        })
    }
}

fn open_tab(env: &Env, title: &str, words: &[&str]) -> Result<(), String> {
    let mut kitty = program::command(env, "kitten")
        .or_else(|_| program::command(env, "kitty"))
        .map_err(|_| "kitty is not on the daemon's PATH")?;
    let address = kitty_address(env).ok_or(
        "no kitty is listening (it needs allow_remote_control and listen_on in kitty.conf)",
    )?;
    kitty
        .args(["@", "--to", &address, "launch", "--type=tab"])
        .arg(format!("--tab-title={title}"))
        .arg("--")
        .args(words);
    match program::output_within(&mut kitty, KITTY_TIMEOUT) {
        Ok(output) if output.status.success() => Ok(()),
        Ok(output) => Err(format!(
            "kitty refused ({})",
            String::from_utf8_lossy(&output.stderr).trim()
        )),
        Err(error) => Err(format!("kitty did not answer ({error})")),
    }
}

/// The newest socket of this user's that `listen_on` accounts for, since kitty adds its pid to
/// that name. The variable comes second, as the daemon may outlive the kitty that started it.
fn kitty_address(env: &Env) -> Option<String> {
    let configured = || {
        let settings = env.path("KITTY_CONFIG_DIRECTORY").unwrap_or_else(|| {
            let base = env.path("XDG_CONFIG_HOME");
            base.unwrap_or(env.home().join(".config")).join("kitty")
        });
        let text = std::fs::read_to_string(settings.join("kitty.conf")).ok()?;
        let listen_on = text.lines().rev().find_map(|line| {
            line.trim()
                .strip_prefix("listen_on")?
                .trim()
                .strip_prefix("unix:")
        })?;
        let stem = env.expand_home(listen_on.split("{kitty_pid}").next()?);
        let entries = std::fs::read_dir(stem.parent()?).ok()?.flatten();
        let sockets = entries.filter_map(|entry| {
            let (path, facts) = (entry.path(), entry.metadata().ok()?);
            let is_kittys = path.to_str()?.starts_with(stem.to_str()?)
                && facts.file_type().is_socket()
                && facts.uid() == nix::unistd::getuid().as_raw();
            is_kittys.then_some((facts.mtime(), path))
        });
        Some(format!("unix:{}", sockets.max()?.1.display()))
    };
    configured().or_else(|| env.get("KITTY_LISTEN_ON").map(str::to_owned))
}

/// A dialog that this host can show.
pub struct FolderDialog(&'static str, &'static [&'static str]);

impl FolderDialog {
    pub fn find(env: &Env) -> Option<Self> {
        let has_display = env.get("DISPLAY").or(env.get("WAYLAND_DISPLAY")).is_some();
        let (name, args) = FOLDER_DIALOGS.into_iter().find(|(name, _)| {
            (has_display || cfg!(target_os = "macos")) && program::find(env, name).is_some()
        })?;
        Some(Self(name, args))
    }

    /// Waits for the user's choice, which is `None` if they cancel or leave it unanswered.
    pub fn ask(&self, env: &Env) -> Result<Option<PathBuf>, Error> {
        let Self(name, args) = *self;
        let asked = program::command(env, name)
            .and_then(|mut dialog| program::output_within(dialog.args(args), DIALOG_TIMEOUT));
        match asked {
            Ok(output) if output.status.success() => {
                let printed = String::from_utf8_lossy(&output.stdout);
                let folder = Path::new(printed.trim_end_matches('\n'));
                Ok(Some(folder.components().collect()))
            }
            Ok(output) if output.status.code() == Some(1) => Ok(None),
            Ok(output) => Err(Error::Desktop(format!(
                "{name} failed with {}",
                output.status
            ))),
            Err(error) if error.kind() == io::ErrorKind::TimedOut => Ok(None),
            Err(error) => Err(Error::Desktop(format!("cannot run {name}: {error}"))),
        }
    }
}
