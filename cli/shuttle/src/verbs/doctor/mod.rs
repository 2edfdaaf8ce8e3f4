mod connectors;
mod daemon;
mod machine;
mod tailnet;
mod versions;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};
use stores::Settings;

pub(super) use self::daemon::{RESTART, difference};
use crate::context::Context;
use crate::{Exit, output};

/// Check this machine, its settings and its daemon, and say how to mend what is wrong
///
/// It exits 1 unless all is healthy. A note is advice, and does not count.
#[derive(clap::Args)]
pub(crate) struct Args {}

/// From best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Status {
    Healthy,
    Missing,
    Partial,
    Stale,
    Mismatch,
    Booting,
}

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    status: Status,
    message: String,
    /// Absent where all is well, or where the message holds its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    remedy: Option<String>,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    fn add(
        &mut self,
        check: &'static str,
        status: Status,
        message: impl ToString,
        remedy: Option<&str>,
    ) {
        self.0.push(Finding {
            check,
            status,
            message: message.to_string(),
            remedy: remedy.map(str::to_owned),
        });
    }

    fn well(&mut self, check: &'static str, message: impl ToString) {
        self.add(check, Status::Healthy, message, None);
    }

    fn advise(&mut self, check: &'static str, message: impl ToString, remedy: &str) {
        self.add(check, Status::Healthy, message, Some(remedy));
    }

    fn fault(&mut self, check: &'static str, status: Status, message: impl ToString, remedy: &str) {
        self.add(check, status, message, Some(remedy));
    }

    /// For an error that already names its next step.
    fn error(&mut self, check: &'static str, status: Status, error: impl ToString) {
        self.add(check, status, error, None);
    }

    fn worst(&self, is_counted: impl Fn(&Finding) -> bool) -> Option<&Finding> {
        let faults = self
            .0
            .iter()
            .filter(|finding| finding.status != Status::Healthy && is_counted(finding));
        faults.rev().max_by_key(|finding| finding.status)
    }

    fn text(&self) -> String {
        let rows = self.0.iter().flat_map(|finding| {
            let mark = match (finding.status, &finding.remedy) {
                (Status::Healthy, None) => "ok",
                (Status::Healthy, Some(_)) => "note",
                _ => "FAULT",
            };
            let remedy = finding
                .remedy
                .as_ref()
                .map(|remedy| [String::new(), String::new(), format!("→ {remedy}")]);
            std::iter::once([mark, finding.check, &finding.message].map(String::from)).chain(remedy)
        });
        output::table(rows)
    }
}

pub(crate) fn run(Args {}: Args, context: &Context) -> Result<()> {
    let mut findings = Findings::default();
    let tmux_server = machine::check_programs(&context.env, &mut findings);
    let (mut host, mut daemon) = (Value::Null, json!({}));
    match Settings::load(context.env.clone()) {
        Ok(settings) => {
            machine::check_trust(&settings, &mut findings);
            tailnet::check_route(&settings, &mut findings);
            tailnet::check_tunnels(&settings, &mut findings);
            machine::check_settings(&settings, &mut findings);
            versions::check_carriers(&settings.env, &mut findings);
            daemon = daemon::check(context, &settings, &mut findings);
            connectors::check(context, &mut findings);
            host = json!({"id": settings.host_id, "class": settings.host.class, "listen": settings.host.listen});
        }
        Err(error) => findings.error("host", Status::Mismatch, error),
    }
    let status_of =
        |finding: Option<&Finding>| finding.map_or(Status::Healthy, |finding| finding.status);
    daemon["status"] = json!(status_of(
        findings.worst(|finding| finding.check == "daemon")
    ));
    let worst = findings.worst(|_| true);
    let mut report = json!({
        "schema": 1,
        "status": status_of(worst),
        "daemon": daemon,
        "host": host,
        "shuttle_binary": {"path": std::env::current_exe()?.to_string_lossy(), "version": env!("CARGO_PKG_VERSION")},
        "tmux_server": tmux_server,
        "findings": findings.0,
    });
    if let Some(worst) = worst {
        report["repair"] = json!(worst.remedy.as_ref().unwrap_or(&worst.message));
    }
    context.show(&report, findings.text())?;
    worst.map_or(Ok(()), |_| Err(Exit(1).into()))
}
