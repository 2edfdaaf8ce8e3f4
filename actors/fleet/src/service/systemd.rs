//! systemd's user units.

use std::path::{Path, PathBuf};

use config::Env;
use config::program::{RunError, run};

use super::{DAEMON_LABEL, Job, ServiceError};

const LEAVE_CHILDREN: &str = "\
# The tmux server and its workers are in this unit's control group, and must outlive it.
KillMode=process
OOMPolicy=continue
";

pub(super) fn dir(env: &Env) -> PathBuf {
    let config = env.path("XDG_CONFIG_HOME");
    let config = config.unwrap_or_else(|| env.home().join(".config"));
    config.join("systemd/user")
}

pub(super) fn unit_name(label: &str) -> String {
    match label {
        DAEMON_LABEL => "shuttle-daemon.service".to_owned(),
        _ => format!("{}.service", label.trim_end_matches(".service")),
    }
}

pub(super) fn unit(job: &Job) -> Result<String, ServiceError> {
    let program = job.program.to_string_lossy();
    if program.contains(['"', '\'', '\\', '$', '*', '?', '[']) {
        return Err(ServiceError::OddProgram(job.program.clone()));
    }
    let variables = job.env.iter().map(|(name, value)| variable(name, value));
    let args: Vec<_> = job.args.iter().map(|arg| argument(arg)).collect();
    Ok(format!(
        "[Unit]\n\
         Description={description}\n\
         StartLimitIntervalSec=0\n\
         \n\
         [Service]\n\
         ExecStart={program} {args}\n\
         {variables}\
         StandardOutput=append:{log}\n\
         StandardError=inherit\n\
         Restart=always\n\
         RestartSec=10\n\
         {children}\
         \n\
         [Install]\n\
         WantedBy=default.target\n",
        description = job.description,
        program = quote(&program),
        args = args.join(" "),
        variables = variables.collect::<String>(),
        log = job.log.to_string_lossy().replace('%', "%%"),
        children = if job.leaves_children {
            LEAVE_CHILDREN
        } else {
            ""
        },
    ))
}

pub(super) fn variable(name: &str, value: &str) -> String {
    format!("Environment={}\n", quote(&format!("{name}={value}")))
}

/// Unlike the rest of a unit, an argument has its variables expanded.
fn argument(text: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_=:./@".contains(letter);
    match !text.is_empty() && text.chars().all(is_plain) {
        true => text.to_owned(),
        false => quote(text).replace('$', "$$"),
    }
}

fn quote(text: &str) -> String {
    format!(
        "\"{}\"",
        text.replace('\\', r"\\")
            .replace('"', "\\\"")
            .replace('%', "%%")
    )
}

fn systemctl(env: &Env, args: &[&str]) -> Result<(), RunError> {
    run(env, "systemctl", &[&["--user"], args].concat()).map(drop)
}

pub(super) fn has_session(env: &Env) -> bool {
    systemctl(env, &["show-environment"]).is_ok()
}

pub(super) fn reload(env: &Env) -> Result<(), RunError> {
    systemctl(env, &["daemon-reload"])
}

pub(super) fn start(env: &Env, label: &str, file: &Path) -> Result<(), RunError> {
    reload(env)?;
    // Given a path, systemd links the unit into its own directory.
    match file.parent() == Some(&dir(env)) {
        true => systemctl(env, &["enable", &unit_name(label)]),
        false => systemctl(env, &["enable", &file.to_string_lossy()]),
    }?;
    restart(env, label)
}

pub(super) fn restart(env: &Env, label: &str) -> Result<(), RunError> {
    systemctl(env, &["restart", &unit_name(label)])
}

/// With no session there is nothing to stop, and the file should go all the same.
pub(super) fn stop(env: &Env, label: &str) {
    for verb in ["stop", "disable"] {
        systemctl(env, &[verb, &unit_name(label)]).ok();
    }
}

pub(super) fn lingers(env: &Env) -> bool {
    let user = nix::unistd::getuid().to_string();
    run(env, "loginctl", &["show-user", &user, "--property=Linger"])
        .is_ok_and(|answer| answer.trim() == "Linger=yes")
}
