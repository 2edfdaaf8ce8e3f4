//! Checks `host.json` resolution against a directory of cases.
//!
//! `cargo run -p config --example check_host_cases -- DIR` reads `DIR/expected.json`, in which each
//! case names a host file, an environment and the result to expect.

use std::path::PathBuf;

use config::{Env, HostConfig};
use serde_json::{Value, json};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let dir = PathBuf::from(
        std::env::args_os()
            .nth(1)
            .ok_or("name a directory of cases")?,
    );
    let set: Value = serde_json::from_slice(&std::fs::read(dir.join("expected.json"))?)?;
    let cases = set["cases"]
        .as_array()
        .ok_or("expected.json has no cases")?;
    let mut failed = 0;
    for case in cases {
        let env: Env = [&set["base_env"], &case["env"]]
            .into_iter()
            .filter_map(Value::as_object)
            .flatten()
            .filter_map(|(name, value)| Some((name, value.as_str()?)))
            .collect();
        let file = dir.join(case["file"].as_str().unwrap_or("no-such-file"));
        let actual = match HostConfig::load(&env.with("SHUTTLE_HOST_CONFIG_FILE", file)) {
            Ok(host) => json!({
                "class": host.class,
                "class_source": host.class_source,
                "listen": host.listen,
                "listen_source": host.listen_source,
            }),
            Err(error) => json!({"error": error.kind}),
        };
        if actual != case["expect"] {
            failed += 1;
            println!(
                "{}: expected {}, got {actual}",
                case["name"], case["expect"]
            );
        }
    }
    println!(
        "{} of {} host cases pass",
        cases.len() - failed,
        cases.len()
    );
    match failed {
        0 => Ok(()),
        _ => Err("some host cases failed".into()),
    }
}
