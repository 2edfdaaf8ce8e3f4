//! Real daemons on a fake tailnet: finding each other, dialling, and keeping strangers out.

mod dialling;
mod finding;
mod forwarding;
mod inbound;

use e2e::{Sandbox, wait_for};
use serde_json::{Value, json};

fn set_defaults(sandbox: &Sandbox, defaults: Value) {
    let document = json!({"defaults": defaults});
    sandbox.write(sandbox.paths().remotes, &document.to_string());
}

/// The daemon's report of discovery, once it is in that state.
#[track_caller]
fn report_when(sandbox: &Sandbox, state: &str) -> Value {
    wait_for(&format!("discovery is {state}"), || {
        let report = sandbox.get("/version").ok()["discovery"].take();
        (report["state"] == state).then_some(report)
    })
}

/// What `doctor` says of the tailnet, as JSON text.
fn doctor(sandbox: &Sandbox) -> String {
    let report: Value = serde_json::from_str(&sandbox.shuttle(["doctor", "-j"]).stdout).unwrap();
    let findings = report["findings"].as_array().unwrap().iter();
    let findings = findings.filter(|finding| finding["check"] == "tailnet");
    findings.map(Value::to_string).collect()
}
