//! Whether the other programs are new enough.

use std::time::Duration;

use config::oldest::{Oldest, version_in};
use config::{Env, MeshConfig, program};

use super::{Findings, Status};

/// Asks the program on `PATH`. One that is absent, or does not say, gets no finding.
pub(super) fn check(env: &Env, name: &'static str, findings: &mut Findings) {
    let flag = if name == "tmux" { "-V" } else { "--version" };
    let asked = program::command(env, name)
        .and_then(|mut it| program::output_within(it.arg(flag), Duration::from_secs(30)));
    let Some(output) = asked.ok().filter(|output| output.status.success()) else {
        return;
    };
    // pi answers on stderr.
    let said = [output.stdout, output.stderr].join(&b'\n');
    if let Some(version) = version_in(&String::from_utf8_lossy(&said)) {
        judge(name, version, findings);
    }
}

pub(super) fn judge(name: &'static str, version: &str, findings: &mut Findings) {
    let Some(need) = Oldest::unmet_by(name, version) else {
        return findings.well(name, version);
    };
    let message = format!("{version} is too old for {}", need.purpose);
    let remedy = format!("Upgrade {name} to {} or later.", need.version);
    match need.is_essential {
        true => findings.fault(name, Status::Partial, message, &remedy),
        false => findings.advise(name, message, &remedy),
    }
}

pub(super) fn check_carriers(env: &Env, findings: &mut Findings) {
    let mesh = MeshConfig::load(env).unwrap_or_default();
    if mesh.nats.is_some() {
        check(env, "nats-server", findings);
    }
    if mesh.syncthing.is_some() {
        check(env, "syncthing", findings);
    }
}
