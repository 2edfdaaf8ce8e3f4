//! `shuttle-launch`, which a hub runs over ssh. It is a program so that `cargo install` installs it.

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    if std::env::args_os().len() > 1 {
        eprintln!("shuttle-launch takes no arguments: it starts the daemon, and keeps it up");
        return ExitCode::FAILURE;
    }
    let error = match std::env::current_exe() {
        Ok(own_path) => Command::new("/bin/sh")
            .args(["-c", include_str!("launch.sh")])
            .arg(own_path)
            .exec(),
        Err(error) => error,
    };
    eprintln!("error: cannot start the daemon ({error}); run `shuttle daemon start --keep-alive`");
    ExitCode::FAILURE
}
