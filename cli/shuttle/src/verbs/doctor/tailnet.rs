//! How this host finds and reaches the others.

use config::{HttpsRoute, Listen};
use fleet::{Discovery, DiscoveryState, Forwarder, Route};
use serde::Deserialize;
use serde_json::Value;
use stores::Settings;

use super::{Findings, Status};

const CHECK: &str = "tailnet";
const NODES_SHOWN: usize = 10;

pub(super) fn check_route(settings: &Settings, findings: &mut Findings) {
    match Route::of(settings) {
        // The fault in the file is reported with the settings.
        Route::Refused(_) if settings.remotes.https_route == HttpsRoute::Invalid => {}
        Route::Refused(reason) => findings.error(CHECK, Status::Mismatch, reason),
        Route::Direct {
            distrust: Some(reason),
        } => findings.fault(
            CHECK,
            Status::Mismatch,
            format!("your own tailscaled is not used, as {reason}"),
            "Mend that, or name its socket as defaults.tailscale_socket in remotes.json.",
        ),
        _ => {}
    }
}

pub(super) fn check_tunnels(settings: &Settings, findings: &mut Findings) {
    for remote in fleet::tunnels::on_open_ports(settings) {
        let name = &remote.name;
        let message = format!("any user here can control {name} through the port of its tunnel");
        let remedy = match fleet::tunnels::is_kept_here(remote) {
            true => "`shuttle tunnels install` ends the tunnel in a private socket.",
            false => "End your tunnel in a socket, and add the remote again with --local-socket.",
        };
        match settings.host.class.is_shared() {
            true => findings.fault("tunnels", Status::Mismatch, message, remedy),
            false => findings.advise("tunnels", message, remedy),
        }
    }
}

pub(super) fn check_discovery(version: &Value, settings: &Settings, findings: &mut Findings) {
    let Ok(report) = Discovery::deserialize(&version["discovery"]) else {
        return;
    };
    if let Some(version) = &report.tailscale_version {
        super::versions::judge("tailscale", version, findings);
    }
    let cause = report.error.as_deref().unwrap_or_default();
    let is_relied_on = matches!(settings.remotes.https_route, HttpsRoute::Tailscale(_));
    match report.state {
        DiscoveryState::Pending => findings.well(CHECK, "the first look is under way"),
        DiscoveryState::Disabled => findings.well(CHECK, "discovery is off in remotes.json"),
        DiscoveryState::Unavailable if report.via.is_none() => findings.well(CHECK, cause),
        DiscoveryState::Unavailable if is_relied_on => findings.fault(
            CHECK,
            Status::Partial,
            cause,
            "Start tailscaled, or mend defaults.tailscale_socket in remotes.json.",
        ),
        DiscoveryState::Unavailable => findings.advise(
            CHECK,
            cause,
            "Until Tailscale runs, the fleet is what remotes.json lists.",
        ),
        DiscoveryState::Ok => list_nodes(&report, findings),
    }

    if let (true, Listen::Tcp(port)) = (report.userspace, &settings.host.listen) {
        let fact = format!(
            "a tailscaled in userspace mode lets the tailnet reach port {port} without `serve`"
        );
        if Forwarder::socket(settings).exists() {
            findings.well(CHECK, format!("{fact}; the daemon asks it who is calling"));
        } else {
            findings.advise(
                CHECK,
                format!("{fact}, and the daemon cannot ask it who is calling"),
                "Name its socket as defaults.tailscale_socket in remotes.json.",
            );
        }
    }
}

fn list_nodes(report: &Discovery, findings: &mut Findings) {
    let own = report.dns_name.as_deref().unwrap_or("this node");
    let found = match Vec::from_iter(report.peers.iter().map(|peer| peer.name.as_str())) {
        names if names.is_empty() => "no other daemon".to_owned(),
        names => names.join(", "),
    };
    findings.well(CHECK, format!("{own} has found {found}"));
    let tried = report.rejected.iter().filter(|node| node.probed);
    for node in tried.take(NODES_SHOWN) {
        findings.advise(
            CHECK,
            format!("{} is no peer: {}", node.dns_name, node.reason),
            "A peer needs a daemon with a host id of its own, and `tailscale serve --bg PORT`.",
        );
    }
}
