//! The connectors, and the ingress that webhooks need.

use connectors::{ConnectorState, ConnectorStatus, setup};

use super::{Findings, Status};
use crate::context::Context;
use crate::verbs::connector::Listing;

const CHECK: &str = "connectors";

pub(super) fn check(context: &Context, findings: &mut Findings) {
    // A daemon that does not answer has its own finding.
    let Ok(Some(Listing {
        ingress,
        connectors,
    })) = Listing::ask(context)
    else {
        return;
    };
    let needs_ingress = |it: &&ConnectorStatus| it.takes_webhooks && it.state.is_wanted();
    match (
        ingress.error,
        ingress.listen,
        connectors.iter().find(needs_ingress),
    ) {
        (Some(error), ..) => findings.error("ingress", Status::Partial, error),
        (_, Some(listen), _) => findings.well("ingress", format!("on {listen}")),
        (_, None, Some(ConnectorStatus { name, host, .. })) => findings.fault(
            "ingress",
            Status::Partial,
            format!("it is off, so no webhook reaches {name}"),
            &setup::open_the_ingress(host),
        ),
        (_, None, None) => {}
    }
    connectors.iter().for_each(|it| check_one(it, findings));
}

fn check_one(status: &ConnectorStatus, findings: &mut Findings) {
    let ConnectorStatus { name, state, .. } = status;
    let cause = status.last_error.as_ref().map_or("", |it| &it.message);
    let (message, remedy) = (format!("{name} is {state}"), status.remedy.as_deref());
    match state {
        ConnectorState::Paused => findings.add(CHECK, Status::Healthy, message, remedy),
        _ if state.is_faulty() => findings.add(
            CHECK,
            Status::Partial,
            format!("{message}: {cause}"),
            remedy,
        ),
        _ => findings.well(CHECK, message),
    }
}
