//! The part of `mesh status` that is about the other hosts.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::iter::once;

use jiff::Timestamp;
use mesh::carriers::Health;
use mesh::{HostStatus, HostsStatus, RungState};

use crate::output::{headed, table, when};

/// Paragraphs, of which a host that is alone has none.
pub(super) fn describe(status: &HostsStatus) -> Vec<String> {
    if !status.is_in_mesh {
        return Vec::new();
    }
    let header = ["MEMBER", "ROUTE", "OPEN", "OUTBOX", "HELD", "HEARD"];
    let members = headed(header, status.hosts.iter().map(member));
    let members = (!status.hosts.is_empty()).then_some(members);
    once(facts(status)).chain(members).collect()
}

fn facts(status: &HostsStatus) -> String {
    let mut facts = Vec::new();
    let mut add = |name: &str, value: String| facts.push([name.to_owned(), value]);
    let home = match status.is_current {
        true => status.home.clone(),
        false => format!("{}, whose rooms and claims have yet to come", status.home),
    };
    add("Home", home);
    add("Undecided", status.undecided.to_string());
    add("Dropped", counts(&status.dropped));
    if !status.revoked.is_empty() {
        add("Revoked", status.revoked.join(", "));
    }
    for (rung, health) in &status.carriers {
        let health = match health {
            Health::Starting => "starting".to_owned(),
            Health::Healthy => "healthy".to_owned(),
            Health::Unhealthy(reason) => format!("unhealthy: {reason}"),
        };
        add(&format!("Carrier {rung}"), health);
    }
    for host in &status.hosts {
        if let Some(error) = &host.link_error {
            add(&format!("No link to {}", host.name), error.clone());
        }
    }
    if let Some(problem) = &status.problem {
        add("Problem", problem.clone());
    }
    table(facts)
}

fn member(HostStatus { name, queue, .. }: &HostStatus) -> [String; 6] {
    let rung = |state: &RungState| match state.is_doubted {
        true => format!("{} (doubted)", state.rung),
        false => state.rung.to_string(),
    };
    let open = queue.rungs.iter().filter(|state| state.is_open).map(rung);
    let heard = queue
        .heard_at
        .and_then(|at| Timestamp::from_millisecond(at).ok());
    [
        name.clone(),
        (queue.route).map_or("none".to_owned(), |rung| rung.to_string()),
        list(open, "-"),
        counts(&queue.outbox),
        queue.held.to_string(),
        heard.map_or("-".to_owned(), when),
    ]
}

fn counts(by_kind: &BTreeMap<String, impl Display>) -> String {
    let each = by_kind.iter().map(|(kind, n)| format!("{n} {kind}"));
    list(each, "0")
}

fn list(items: impl Iterator<Item = String>, if_none: &str) -> String {
    let all = items.reduce(|all, item| format!("{all}, {item}"));
    all.unwrap_or_else(|| if_none.to_owned())
}
