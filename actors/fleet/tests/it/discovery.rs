use config::Admission;
use fleet::{Found, Round, Tailnet};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

fn with(mut node: Value, keys: Value) -> Value {
    let keys = keys.as_object().unwrap().clone();
    node.as_object_mut().unwrap().extend(keys);
    node
}

/// A tailnet of this node and one other, which are alike but for the keys given.
fn tailnet(own: Value, peer: Value) -> Tailnet {
    let node = |name| json!({"DNSName": name, "UserID": 1, "Online": true, "Tags": null});
    let status = json!({
        "BackendState": "Running",
        "Self": with(node("here.one.ts.net."), own),
        "Peer": {"nodekey:1": with(node("there.one.ts.net."), peer)},
        "User": {"1": {"LoginName": "me@site.example"}},
    });
    Tailnet::parse(status.to_string().as_bytes()).unwrap()
}

fn round<'a>(tailnet: &'a Tailnet, admission: &'a Admission, previous: &'a [Found]) -> Round<'a> {
    Round {
        tailnet,
        admission,
        own_host: "here",
        previous,
    }
}

/// The peers of a round at that minute, in which every probe gives `answer`.
fn peers(
    peer: Value,
    answer: Result<Value, String>,
    previous: &[Found],
    minute: i64,
) -> Vec<Found> {
    let (tailnet, admission) = (tailnet(json!({}), peer), Admission::default());
    let round = round(&tailnet, &admission, previous);
    let answers = round
        .to_probe()
        .into_iter()
        .map(|url| (url, answer.clone()));
    let now = Timestamp::UNIX_EPOCH + SignedDuration::from_mins(minute);
    round.conclude(&answers.collect(), now).0
}

fn found() -> Vec<Found> {
    let found = peers(json!({}), Ok(json!({"host": "lab", "ready": true})), &[], 0);
    assert_eq!(found[0].name, "lab");
    found
}

#[test]
fn only_the_users_own_nodes_and_listed_tags_are_probed() {
    let listed = Admission {
        tailnet_users: vec!["me@site.example".to_owned()],
        tailnet_tags: vec!["tag:ci".to_owned()],
        ..Admission::default()
    };
    let none = json!({});
    for (own, peer, by_default, when_listed) in [
        (&none, json!({}), true, true),
        (&none, json!({"Online": false}), false, false),
        (&none, json!({"UserID": 2}), false, false),
        (&none, json!({"ShareeNode": true}), false, false),
        (&none, json!({"Expired": true}), false, false),
        (&none, json!({"Tags": ["tag:ci"]}), false, true),
        (&none, json!({"Tags": ["tag:ci"], "UserID": 2}), false, true),
        (&none, json!({"Tags": ["tag:web"]}), false, false),
        (
            &none,
            json!({"Tags": ["tag:ci"], "DNSName": "ci.two.ts.net."}),
            false,
            false,
        ),
        (&json!({"Tags": ["tag:ci"]}), json!({}), false, true),
        (&none, json!({"DNSName": ""}), false, false),
        (
            &none,
            json!({"DNSName": "there.one.ts.net:22"}),
            false,
            false,
        ),
        (
            &none,
            json!({"DNSName": "there.one.ts.net/path"}),
            false,
            false,
        ),
    ] {
        let tailnet = tailnet(own.clone(), peer.clone());
        let is_probed = |admission| !round(&tailnet, admission, &[]).to_probe().is_empty();
        let probed = (is_probed(&Admission::default()), is_probed(&listed));
        assert_eq!(probed, (by_default, when_listed), "{own} {peer}");
    }
}

#[test]
fn a_silent_peer_stays_for_ten_minutes_from_its_last_answer() {
    for (node, answer) in [
        (json!({}), Err("refused".to_owned())),
        (json!({}), Ok(json!({"host": "lab", "ready": false}))),
        (json!({"Online": false}), Ok(Value::Null)),
    ] {
        let kept = peers(node.clone(), answer.clone(), &found(), 10);
        assert_eq!(kept, found());
        assert_eq!(peers(node, answer, &kept, 11), []);
    }
}

#[test]
fn a_peer_that_turns_out_wrong_gets_no_grace() {
    for answer in [
        json!([]),
        json!({"ready": true}),
        json!({"host": "here", "ready": true}),
        json!({"host": "../lab", "ready": true}),
    ] {
        assert_eq!(peers(json!({}), Ok(answer), &found(), 1), []);
    }
    let silence = Err("refused".to_owned());
    assert_eq!(peers(json!({"UserID": 2}), silence, &found(), 1), []);
}

#[test]
fn a_status_that_is_not_a_running_nodes_says_why() {
    for (status, says) in [
        ("", "cannot be read"),
        (
            r#"{"BackendState": "NeedsLogin", "Self": null, "Peer": null, "User": null}"#,
            "NeedsLogin",
        ),
        (r#"{"BackendState": "Running", "Self": null}"#, "this node"),
    ] {
        let error = Tailnet::parse(status.as_bytes()).unwrap_err();
        assert!(error.contains(says), "{error}");
    }
}
