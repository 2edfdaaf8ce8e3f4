//! Checks the reading of `remotes.json`, discovery and their merge against directories of cases.
//!
//! `cargo run --example check_fleet_cases -- DIR` reads `DIR/remotes/expected.json`, which gives the
//! reading of each file beside it, and `DIR/tailnet_peers/`, with one round of discovery in each file.

use std::error::Error;
use std::path::{Path, PathBuf};

use config::{Admission, Env, FileError, HttpsRoute, Remote, Remotes};
use fleet::{Answers, Round, Tailnet};
use serde_json::{Value, json};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

fn main() -> Outcome {
    let dir = std::env::args_os().nth(1);
    let dir = PathBuf::from(dir.ok_or("name a directory of cases")?);
    let mut outcomes = Vec::new();
    let expected = read(&dir.join("remotes/expected.json"))?;
    for (name, reading) in cases(&expected) {
        let file = dir.join("remotes").join(name);
        outcomes.push((name.clone(), check_reading(&file, reading)));
    }
    for (name, fault) in cases(&expected["_rejected"]) {
        let file = dir.join("remotes").join(name);
        outcomes.push((name.clone(), check_refusal(&file, fault)));
    }
    for entry in dir.join("tailnet_peers").read_dir()? {
        let file = entry?.path();
        outcomes.push((file.display().to_string(), check_round(&read(&file)?)));
    }

    let total = outcomes.len();
    let failures = outcomes.iter().filter_map(|(name, outcome)| {
        let error = outcome.as_ref().err()?;
        Some(format!("{name}: {error}"))
    });
    let failed = failures.inspect(|failure| println!("{failure}")).count();
    println!(
        "{} of {total} remotes and discovery cases pass",
        total - failed
    );
    match failed {
        0 => Ok(()),
        _ => Err("some cases failed".into()),
    }
}

fn read(path: &Path) -> Outcome<Value> {
    Ok(serde_json::from_slice(&std::fs::read(path)?)?)
}

fn cases(set: &Value) -> impl Iterator<Item = (&String, &Value)> {
    let keys = set.as_object().into_iter().flatten();
    keys.filter(|(name, _)| !name.starts_with('_'))
}

fn env_for(file: &Path) -> Env {
    Env::default().with("SHUTTLE_REMOTES_FILE", file)
}

/// Whether `actual` has all that `expected` lists. The cases write an absent value as 0 or "".
fn agrees(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (_, Value::Object(keys)) => keys.iter().all(|(key, it)| agrees(&actual[key], it)),
        (Value::Array(actual), Value::Array(expected)) => {
            actual.len() == expected.len() && actual.iter().zip(expected).all(|(a, b)| agrees(a, b))
        }
        (Value::Null, _) => expected == 0 || expected == "",
        _ => actual == expected,
    }
}

fn compare(actual: Value, expected: &Value) -> Outcome {
    match agrees(&actual, expected) {
        true => Ok(()),
        false => Err(format!("expected {expected}, got {actual}").into()),
    }
}

fn check_reading(file: &Path, expected: &Value) -> Outcome {
    let remotes = Remotes::load(&env_for(file))?;
    let row = |remote: &Remote| {
        let mut row = json!(remote);
        row["label"] = json!(remotes.launchd_label(remote));
        row["manager"] = json!(remote.tunnel.manager);
        row
    };
    let mut actual = json!({
        "launchd_label_prefix": remotes.launchd_label_prefix,
        "remotes": Vec::from_iter(remotes.entries.iter().map(row)),
    });
    match &remotes.https_route {
        HttpsRoute::Proxy(proxy) => actual["https_proxy"] = json!(proxy),
        HttpsRoute::Tailscale(socket) => actual["tailscale_socket"] = json!(socket),
        _ => {}
    }
    compare(actual, expected)
}

fn check_refusal(file: &Path, expected: &Value) -> Outcome {
    let Err(FileError::Invalid { cause, .. }) = Remotes::load(&env_for(file)) else {
        return Err("it was not refused as invalid".into());
    };
    let is_named = |key| expected[key].as_str().is_some_and(|it| cause.contains(it));
    if !is_named("remote") || !is_named("field") {
        return Err(format!("{cause:?} does not name {expected}").into());
    }
    let (usable, _) = Remotes::load_leniently(&env_for(file))?;
    match usable
        .merge([])
        .iter()
        .find(|it| expected["remote"] == it.name)
    {
        Some(member) => Err(format!("the daemon would use {}", member.name).into()),
        None => Ok(()),
    }
}

fn check_round(case: &Value) -> Outcome {
    let round = Round {
        tailnet: &Tailnet::parse(case["status"].to_string().as_bytes())?,
        admission: &Admission::default(),
        own_host: case["own_host"].as_str().ok_or("it has no own_host")?,
        previous: &[],
    };
    let probe = |url: config::PeerUrl| {
        let probe = &case["probes"][url.to_string()];
        let body = probe.get("body").cloned();
        (url, body.ok_or_else(|| probe["error"].to_string()))
    };
    let answers: Answers = round.to_probe().into_iter().map(probe).collect();
    let (peers, rejected) = round.conclude(&answers, jiff::Timestamp::now());

    let scratch = tempfile::tempdir()?;
    let file = scratch.path().join("remotes.json");
    if !case["remotes"].is_null() {
        std::fs::write(&file, case["remotes"].to_string())?;
    }
    let found = peers.iter().map(|peer| (peer.name.as_str(), &peer.url));
    let resolved = Remotes::load(&env_for(&file))?.merge(found);
    let rejected = Vec::from_iter(rejected.iter().map(|node| &node.dns_name));
    compare(json!(peers), &case["discovered"])?;
    compare(json!(rejected), &case["rejected"])?;
    compare(json!(resolved), &case["resolved"])
}
