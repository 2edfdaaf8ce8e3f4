//! What can be checked with no daemon.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;

use config::{Env, HostClass, Listen, program};
use dispatch::Tmux;
use fleet::GatePolicy;
use harness::Harness;
use serde_json::{Value, json};
use stores::{Index, Settings};

use super::{Findings, Status, versions};

/// Returns what is known of the tmux server.
pub(super) fn check_programs(env: &Env, findings: &mut Findings) -> Value {
    let panes = Tmux::new(env).worker_panes();
    match &panes {
        Ok(_) => versions::check(env, "tmux", findings),
        Err(error) => findings.error("tmux", Status::Missing, error),
    }
    for (name, purpose) in [
        ("bash", "workers start in it"),
        ("git", "workers commit with it"),
    ] {
        if program::find(env, name).is_none() {
            findings.fault(
                name,
                Status::Missing,
                format!("{name} is not on PATH, and {purpose}"),
                "Install it with your package manager.",
            );
        }
    }
    versions::check(env, "git", findings);
    let beside = std::env::current_exe()
        .ok()
        .map(|exe| exe.with_file_name("felt"))
        .filter(|felt| felt.exists());
    let felt = beside.or_else(|| program::find(env, "felt"));
    match felt.and_then(|felt| program::run(env, &felt.to_string_lossy(), &["--version"]).ok()) {
        Some(version) if version.trim().ends_with(env!("CARGO_PKG_VERSION")) => {
            findings.well("felt", env!("CARGO_PKG_VERSION"))
        }
        found => {
            let (status, message) = found.map_or(
                (Status::Missing, "felt is not installed".to_owned()),
                |version| {
                    (
                        Status::Stale,
                        format!(
                            "workers would get {}, which is another release",
                            version.trim()
                        ),
                    )
                },
            );
            findings.fault(
                "felt",
                status,
                message,
                "Install felt and shuttle together, in one directory.",
            );
        }
    }
    json!({"answers": panes.is_ok(), "workers": panes.map_or(0, |panes| panes.iter().filter(|pane| !pane.is_dead).count())})
}

/// Compares the declared class with the machine.
pub(super) fn check_trust(settings: &Settings, findings: &mut Findings) {
    let (env, host) = (&settings.env, &settings.host);
    let faults = findings.0.len();
    match GatePolicy::for_host(host, env) {
        Err(error) => findings.error("host", Status::Mismatch, error),
        Ok(GatePolicy::Uid {
            uid,
            is_overridden: true,
            ..
        }) => {
            findings.fault(
                "host",
                Status::Mismatch,
                format!("SHUTTLE_PEER_UID gives the daemon to uid {uid}"),
                "Unset it, and restart the daemon.",
            );
        }
        Ok(GatePolicy::Open)
            if host.class == HostClass::SingleUser && matches!(host.listen, Listen::Tcp(_)) =>
        {
            let others = other_users(env);
            if !others.is_empty() {
                let message = format!(
                    "the daemon's port is open to everyone here, and others are logged in: {}",
                    others.join(", ")
                );
                findings.fault(
                    "host",
                    Status::Mismatch,
                    message,
                    "Run `shuttle host class shared-multi-user`, and restart the daemon.",
                );
            }
        }
        Ok(_) => {}
    }
    let socket_dir = match &host.listen {
        Listen::Unix(socket) => socket.parent(),
        Listen::Tcp(_) => None,
    };
    if let Some(dir) =
        socket_dir.filter(|dir| dir.metadata().is_ok_and(|dir| dir.mode() & 0o077 != 0))
    {
        let message = format!(
            "other users can enter {}, which holds the daemon's socket",
            dir.display()
        );
        findings.fault(
            "host",
            Status::Mismatch,
            message,
            "Check what is in it, then run `chmod 700` on it.",
        );
    }
    if findings.0.len() == faults {
        findings.well(
            "host",
            format!(
                "{}, {}, on {}",
                settings.host_id,
                host.class.as_str(),
                host.listen
            ),
        );
    }
}

fn other_users(env: &Env) -> Vec<String> {
    let own = nix::unistd::User::from_uid(nix::unistd::geteuid())
        .ok()
        .flatten()
        .map(|user| user.name);
    let sessions = program::run(env, "who", &[]).unwrap_or_default();
    let names: BTreeSet<_> = sessions
        .lines()
        .filter_map(|line| line.split_whitespace().next())
        .collect();
    names
        .into_iter()
        .filter(|name| *name != "root" && Some(*name) != own.as_deref())
        .map(str::to_owned)
        .collect()
}

pub(super) fn check_settings(settings: &Settings, findings: &mut Findings) {
    for problem in &settings.problems {
        findings.error("settings", Status::Partial, problem);
    }
    for warning in settings.agents.warnings() {
        findings.advise("settings", warning, "Mend it in agents.json.");
    }
    let index = Index::read(&settings.stores);
    if index.dirs().is_empty() {
        findings.fault(
            "stores",
            Status::Missing,
            "no store is registered",
            "Run `shuttle up` in a project.",
        );
    }
    for listing in index.listings() {
        match &listing.problem {
            Some(problem) => findings.fault(
                "stores",
                Status::Partial,
                problem,
                "Make it readable, or remove it from stores.json.",
            ),
            None => findings.well("stores", listing.dir.display()),
        }
    }

    let own = index
        .entries()
        .iter()
        .map(|entry| &entry.task)
        .filter(|task| task.host() == Some(&settings.host_id) && !task.is_closed());
    let mut names: BTreeSet<_> = own
        .filter_map(|task| Some(task.block.as_ref()?.agent.as_deref()))
        .collect();
    let status = if names.is_empty() {
        Status::Healthy
    } else {
        Status::Partial
    };
    if names.is_empty() {
        names.insert(None);
    }
    let (mut seen, mut harnesses) = (BTreeSet::new(), BTreeSet::new());
    // A name that does not resolve is its fiber's fault, and shows as that.
    for agent in names
        .into_iter()
        .filter_map(|name| settings.agents.resolve(name, None, false).ok())
        .filter(|agent| seen.insert(agent.id.clone()))
    {
        // Any other wrapper may run another copy, or take the flag for a prompt.
        let harness = Harness::of(&agent);
        if harness != Harness::Program && agent.wrapper.trim() == harness.cli() {
            harnesses.insert(harness.cli());
        }
        match dispatch::check_wrapper(&settings.env, &agent, settings.env.home()) {
            Ok(()) => findings.well("agents", agent.id),
            Err(refusal) => findings.fault(
                "agents",
                status,
                refusal,
                "`shuttle agents` lists the others.",
            ),
        }
    }
    for name in harnesses {
        versions::check(&settings.env, name, findings);
    }
}
