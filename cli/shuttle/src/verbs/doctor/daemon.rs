//! What only the running daemon can tell.

use fleet::service::{DAEMON_LABEL, Manager};
use serde_json::{Value, json};
use stores::Settings;

use super::{Findings, Status};
use crate::client::Down;
use crate::context::Context;
use crate::remote::items;

pub(crate) const RESTART: &str = "Run `shuttle daemon start --force --background`; workers run on.";

/// Returns the report's `daemon` object.
pub(super) fn check(context: &Context, settings: &Settings, findings: &mut Findings) -> Value {
    let ask = |route| context.client()?.get(route)?.success();
    let url = context.client().ok().map(|client| client.address());
    let version = ask("/version").unwrap_or_else(|error| {
        let status = if error.is::<Down>() {
            Status::Missing
        } else {
            Status::Mismatch
        };
        findings.error("daemon", status, format!("{error:#}"));
        Value::Null
    });
    if !version.is_null() {
        compare(&version, settings, findings);
        super::tailnet::check_discovery(&version, settings, findings);
        ask("/state")
            .iter()
            .for_each(|state| check_state(state, findings));
        check_peers(&ask("/fleet").unwrap_or_default(), findings);
    }
    check_service(context, findings);
    let contract = &version["contract"]["expected"];
    json!({
        "url": url,
        "expected": board::CONTRACT,
        "observed": contract,
        "contract_ok": *contract == board::CONTRACT,
        "ready": version["ready"] == true,
        "listen": version["listen"],
        "host_class": version["host_class"],
        "peer_gate": version["peer_gate"],
        "tailnet_dial": version["tailnet_dial"],
        "discovery": version["discovery"],
    })
}

fn compare(version: &Value, settings: &Settings, findings: &mut Findings) {
    if version["ready"] != true {
        return findings.fault(
            "daemon",
            Status::Booting,
            "it is still reading its stores",
            "Try again in a moment.",
        );
    }
    match difference(version, settings) {
        Some((status, message)) => findings.fault("daemon", status, message, RESTART),
        None => findings.well("daemon", format!("running, as process {}", version["pid"])),
    }
}

/// How the running daemon differs from one that this command would start.
pub(crate) fn difference(version: &Value, settings: &Settings) -> Option<(Status, String)> {
    let facts = [
        (
            "contract",
            Status::Mismatch,
            &version["contract"]["expected"],
            json!(board::CONTRACT),
        ),
        (
            "host id",
            Status::Mismatch,
            &version["host"],
            json!(settings.host_id),
        ),
        (
            "class",
            Status::Mismatch,
            &version["host_class"],
            json!(settings.host.class),
        ),
        (
            "version",
            Status::Stale,
            &version["mix_vsn"],
            json!(env!("CARGO_PKG_VERSION")),
        ),
    ];
    let mut facts = facts.into_iter();
    let (what, status, running, wanted) = facts.find(|(.., running, wanted)| *running != wanted)?;
    let message = format!("it runs with {what} {running}, and this command has {wanted}");
    Some((status, message))
}

fn check_peers(fleet: &Value, findings: &mut Findings) {
    let away = items(&fleet["remotes"]).filter(|remote| remote["health"]["stale"] == true);
    let names: Vec<_> = away.filter_map(|remote| remote["name"].as_str()).collect();
    if !names.is_empty() {
        let message = format!("out of reach: {}", names.join(", "));
        findings.advise("fleet", message, "`shuttle fleet` says why.");
    }
}

fn check_state(state: &Value, findings: &mut Findings) {
    for cause in items(&state["poll_health"]["degraded"]).filter_map(Value::as_str) {
        findings.error(
            "watcher",
            Status::Partial,
            format!("changes are found up to 15 s late: {cause}"),
        );
    }
    let is_stuck = |row: &&Value| row["phase"] == "attention" || row["phase"] == "limited";
    match items(&state["eligible"]).filter(is_stuck).count() {
        0 => {}
        stuck => findings.advise(
            "workers",
            format!("{stuck} waiting for you, or at a usage limit"),
            "`shuttle ps` says which, and why.",
        ),
    }
    match items(&state["pending_launch"]).count() {
        0 => {}
        held => findings.advise(
            "tasks",
            format!("the boot quarantine holds {held}"),
            "Run `shuttle daemon release`.",
        ),
    }
    match items(&state["blocked"]).count() {
        0 => {}
        blocked => findings.advise(
            "tasks",
            format!("{blocked} armed but not running"),
            "`shuttle status` says why.",
        ),
    }
}

fn check_service(context: &Context, findings: &mut Findings) {
    let env = &context.env;
    let Ok(manager) = Manager::of_this_system(env) else {
        return;
    };
    match manager
        .file(env, DAEMON_LABEL)
        .ok()
        .filter(|file| file.exists())
    {
        None => findings.advise(
            "service",
            "nothing starts the daemon after a reboot",
            match manager.is_running(env) {
                true => "Run `shuttle daemon install`.",
                false => "With no systemd user session, `shuttle daemon install` cannot help; put `shuttle daemon start --keep-alive` in your crontab, under `@reboot`.",
            },
        ),
        Some(file) => match manager.advice(env) {
            Some(advice) => findings.advise("service", file.display(), advice),
            None => findings.well("service", file.display()),
        },
    }
}
