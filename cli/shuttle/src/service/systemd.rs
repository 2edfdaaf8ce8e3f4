//! systemd's user units.

use anyhow::{Result, anyhow, bail};
use config::Env;

use super::{DAEMON_LABEL, Job, run};

pub(super) fn unit_name(label: &str) -> String {
    format!(
        "{}.service",
        if label == DAEMON_LABEL {
            "shuttle-daemon"
        } else {
            label
        }
    )
}

pub(super) fn unit(job: &Job) -> Result<String> {
    let program = job.program.to_string_lossy();
    if program.contains(['"', '\'', '\\', '$', '*', '?', '[']) {
        bail!(
            "systemd refuses the path {program}; install shuttle in a directory with a plainer name"
        );
    }
    let variable = |(name, value): &(&str, String)| {
        format!("Environment={}\n", quote(&format!("{name}={value}")))
    };
    let variables: String = job.env.iter().map(variable).collect();
    Ok(format!(
        "[Unit]\n\
         Description=shuttle daemon\n\
         StartLimitIntervalSec=0\n\
         \n\
         [Service]\n\
         ExecStart={program} {args}\n\
         {variables}\
         StandardOutput=append:{log}\n\
         StandardError=inherit\n\
         Restart=always\n\
         RestartSec=10\n\
         # The tmux server and its workers are in this unit's control group, and must outlive it.\n\
         KillMode=process\n\
         OOMPolicy=continue\n\
         \n\
         [Install]\n\
         WantedBy=default.target\n",
        program = quote(&program),
        args = job.args.join(" "),
        log = job.log.to_string_lossy().replace('%', "%%"),
    ))
}

fn quote(text: &str) -> String {
    format!(
        "\"{}\"",
        text.replace('\\', r"\\")
            .replace('"', "\\\"")
            .replace('%', "%%")
    )
}

fn systemctl(env: &Env, args: &[&str]) -> Result<()> {
    run(env, "systemctl", &[&["--user"], args].concat()).map(drop)
}

pub(super) fn require_session(env: &Env) -> Result<()> {
    let remedy = "you have no systemd user session here; use `shuttle daemon start --keep-alive`, with `@reboot` in your crontab if there is one";
    systemctl(env, &["show-environment"]).map_err(|_| anyhow!(remedy))
}

pub(super) fn reload(env: &Env) -> Result<()> {
    systemctl(env, &["daemon-reload"])
}

pub(super) fn start(env: &Env, label: &str) -> Result<()> {
    reload(env)?;
    ["enable", "restart"]
        .iter()
        .try_for_each(|verb| systemctl(env, &[verb, &unit_name(label)]))
}

/// With no session there is nothing to stop, and the file should go all the same.
pub(super) fn stop(env: &Env, label: &str) {
    systemctl(env, &["disable", "--now", &unit_name(label)]).ok();
}

pub(super) fn lingers(env: &Env) -> bool {
    let user = nix::unistd::getuid().to_string();
    run(env, "loginctl", &["show-user", &user, "--property=Linger"])
        .is_ok_and(|answer| answer.trim() == "Linger=yes")
}
