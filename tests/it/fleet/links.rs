//! What crosses a link, and what happens when it fails.

use std::net::TcpListener;

use e2e::{Cable, wait_until};
use serde_json::json;

use super::hosts::{Host, Page, is_running};

#[test]
fn a_card_moved_on_one_board_starts_on_its_owner() {
    let (a, b) = Host::pair();
    b.add("task", "open");
    b.copy_to(&a, "task");
    let mut page = Page::open(&a);
    page.until("the card shows", |page| page.cards("task").len() == 1);
    let card = page.cards("task")[0].clone();
    assert_eq!(
        (&card["origin"], &card["card"]["column"]),
        (&json!("b"), &json!("drafts"))
    );

    let request = json!({"fiber_id": card["card"]["address"], "origin": "b", "target": "inFlight"});
    let reply = a.post("/transition", request);
    assert_eq!(reply.ok()["origin"], "b");
    assert_eq!(a.row("b", "task").unwrap()["card"]["column"], "inFlight");
    let revision: u64 = reply.headers["x-shuttle-revision"]
        .to_str()
        .unwrap()
        .parse()
        .unwrap();
    page.until("the stream shows the write", |page| {
        page.revision >= revision
    });
    assert_eq!(page.cards("task")[0]["card"]["column"], "inFlight");
    b.started("task", 1);
    page.until("it runs", |page| is_running(page.cards("task")[0]));
    assert!(a.starts("task").is_empty() && a.fiber_text("task").contains("status: open"));

    let fleet = a.shuttle(["fleet"]).ok();
    let line = fleet.lines().find(|line| line.starts_with("b ")).unwrap();
    let words: Vec<_> = line.split_whitespace().collect();
    assert_eq!(words[..3], ["b", "configured", "linked"]);
    assert_eq!(words[3..], [env!("CARGO_PKG_VERSION"), "1", "of", "10"]);

    std::fs::remove_file(b.fiber_path("task")).unwrap();
    page.until("the card goes", |page| page.cards("task").is_empty());
}

#[test]
fn an_edit_sends_its_row_alone_and_nothing_is_relayed() {
    let (a, b, c) = (Host::start("a"), Host::start("b"), Host::start("c"));
    c.add("far", "open");
    b.follow(&[("c", c.url())]);
    for index in 0..30 {
        b.add(&format!("task-{index}"), "open");
    }
    let cable = Cable::to(&b);
    // Far between keep-alives, and patient enough that the link is never made again.
    let remote = json!({"name": "b", "url": cable.url(), "poll_interval_ms": 60_000});
    a.write(a.paths().remotes, &json!([remote]).to_string());
    assert_eq!(a.wait_for_origin("b", false)["fiber_count"], 30);
    assert!(b.row("c", "far").is_some() && a.row("c", "far").is_none());

    let saved = a.paths().data_dir.join("peers/b.json");
    wait_until("the feed is saved", || a.read(&saved).contains("task-29"));
    let before = cable.bytes();
    b.edit_by_hand("task-7", "name: task-7", "name: Renamed");
    let row = a.wait_for_row("b", "task-7", |row| row["fiber"]["name"] == "Renamed");
    assert!(cable.bytes() - before < 2 * row.to_string().len() as u64);
}

#[test]
fn a_partition_marks_cards_stale_starts_nothing_twice_and_heals() {
    let (a, b) = (Host::start("a"), Host::start("b"));
    let (to_a, to_b) = (Cable::to(&a), Cable::to(&b));
    a.list_with_patience(&[("b", to_b.url())], 2);
    b.list_with_patience(&[("a", to_a.url())], 2);
    let uid = b.add("task", "open");
    b.copy_to(&a, "task");
    b.shuttle(["resume", "task"]).ok();
    a.wait_for_row("b", "task", is_running);
    let mut page = Page::open(&a);

    to_a.cut();
    to_b.cut();
    page.until("b is stale", |page| {
        page.peers[0]["stale"] == true && page.peers[0]["error"].is_string()
    });
    assert!(is_running(page.cards("task")[0]));
    let refusal = a.post("/kill", json!({"fiber_id": uid, "origin": "b"}));
    assert_eq!(
        (refusal.status, &refusal.json()["reason"]),
        (502, &json!("forward_failed"))
    );
    assert!(a.shuttle(["fleet"]).ok().contains("stale"));
    assert_eq!(
        a.shuttle(["status", "--remote", "b", "-j"]).json()[0]["stale"],
        true
    );

    // An impatient user takes it over, by hand.
    let taken = a.fiber_text("task").replace("host: b", "host: a");
    a.write(
        a.fiber_path("task"),
        &taken.replace("status: open", "status: active"),
    );
    a.wait_for_hold("task", "owner_unheard");
    b.add("later", "open");

    to_a.mend();
    to_b.mend();
    page.until("it heals", |page| {
        page.peers[0]["stale"] == false && page.cards("later").len() == 1
    });
    a.wait_for_hold("task", "running_elsewhere");
    a.tmux(["new-session", "-d", "-s", "mine", "sleep 600"])
        .ok();
    let claim = a.post(
        "/claim",
        json!({"fiber_id": "task", "tmux_session": "mine"}),
    );
    assert_eq!(
        (claim.status, &claim.json()["reason"]),
        (422, &json!("not_due_or_blocked"))
    );
    page.until(
        "one card stands for both copies",
        |page| matches!(page.cards("task")[..], [card] if card["origin"] == "a"),
    );
    assert_eq!((a.starts("task").len(), b.starts("task").len()), (0, 1));
}

#[test]
fn the_last_feed_survives_a_kill_and_still_holds_what_it_claimed() {
    let (mut a, mut b) = Host::pair();
    b.add("task", "active");
    let saved = a.paths().data_dir.join("peers/b.json");
    wait_until("the run is saved", || {
        a.read(&saved).contains("tmux_session")
    });
    (a.daemon, b.daemon) = (None, None);
    let text = b.fiber_text("task");
    let (before_the_run, _) = text.split_once("  runtime:").unwrap();
    let taken = before_the_run.replace("host: b", "host: a") + "---\n";
    a.write(a.fiber_path("task"), &taken);

    a.daemon = Some(a.start_daemon());
    assert!(a.wait_for_origin("b", true)["last_polled_at"].is_string());
    assert!(is_running(&a.row("b", "task").unwrap()));
    a.wait_for_hold("task", "owner_unheard");

    // Nor is leaving the fleet any proof.
    a.list(&[]);
    wait_until("its cards go", || a.row("b", "task").is_none());
    a.wait_for_hold("task", "owner_unheard");
    assert!(a.starts("task").is_empty());
    a.shuttle(["resume", "task"]).ok();
    a.started("task", 1);
}

#[test]
fn a_killed_link_comes_back_and_a_misnamed_host_is_not_believed() {
    let (a, b) = Host::pair();
    b.add("task", "open");
    a.list(&[("b", b.url()), ("c", b.url())]);
    wait_until("the mistake is named", || {
        a.wait_for_origin("c", true)["last_error"]
            .to_string()
            .contains("calls itself")
    });
    assert!(a.row("c", "task").is_none());
    a.post("/tree/kill", json!({"path": "fleet/links/to/b"}))
        .ok();
    b.add("later", "open");
    a.wait_for_row("b", "later", |_| true);
}

/// Accepts connections, and says nothing on them.
fn mute() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().collect::<Vec<_>>());
    url
}

/// Answers each WebSocket with `frames`, and holds it open.
pub(super) fn speaker(
    frames: impl Fn() -> Box<dyn Iterator<Item = String> + Send> + Send + 'static,
) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut socket in (listener.incoming().flatten()).flat_map(tungstenite::accept) {
            let mut frames = frames();
            std::thread::spawn(move || {
                frames.try_for_each(|frame| socket.send(frame.into()).ok());
                while socket.read().is_ok() {}
            });
        }
    });
    url
}

#[test]
fn a_bad_peer_costs_its_own_freshness_and_speaks_only_for_itself() {
    let (a, b) = Host::pair();
    let uid = b.add("task", "open");
    let row = move |slug: &str, host: &str| {
        let fiber = json!({"id": uid, "slug": slug, "status": "open", "shuttle": {"host": host}});
        json!({"felt_store": "/s", "path": slug, "origin": "b", "fiber": fiber, "card": 7})
    };
    let mut mistyped = row("mistyped", "liar");
    mistyped["fiber"]["tags"] = 7.into();
    let rows = json!([row("task", "b"), row("own", "liar"), mistyped, 7, {"fiber": []}]);
    let lies = json!({"host": "liar", "rows": rows}).to_string();
    let once = |text: String| speaker(move || Box::new([text.clone()].into_iter()));
    a.list(&[
        ("b", b.url()),
        ("liar", once(lies)),
        ("garbled", once("{\"rows\": [".to_owned())),
        ("huge", once(" ".repeat(33 << 20))),
        (
            "endless",
            speaker(|| Box::new(std::iter::repeat(r#"{"host": "endless"}"#.to_owned()))),
        ),
        ("mute", mute()),
    ]);
    for (name, words) in [
        ("garbled", "nonsense"),
        ("huge", "too long"),
        ("mute", "no "),
    ] {
        wait_until(&format!("{name} fails"), || {
            a.wait_for_origin(name, true)["last_error"]
                .to_string()
                .contains(words)
        });
    }
    let own = a.wait_for_row("liar", "own", |_| true);
    assert_eq!(own["card"]["key"], "liar:/s/.felt/own");
    assert_eq!(
        a.get("/fibers/composite").ok()["origins"]["liar"]["fiber_count"],
        1
    );
    a.wait_for_origin("endless", false);

    b.edit_by_hand("task", "name: task", "name: Renamed");
    a.wait_for_row("b", "task", |row| row["fiber"]["name"] == "Renamed");
    a.add("local", "active");
    a.started("local", 1);
}
