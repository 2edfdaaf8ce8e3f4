//! Messages, rooms and claims between real daemons.

use e2e::{Cable, Mcp, wait_for, wait_until};
use serde_json::{Value, json};

use super::hosts::Host;

impl Host {
    /// Joins the mesh of a host that it lists as a fleet peer.
    #[track_caller]
    pub(super) fn join(&self, peer: &Self) -> String {
        self.follow(&[(peer.name, peer.url())]);
        self.shuttle(["mesh", "join", peer.name]).ok()
    }

    pub(super) fn mesh(&self) -> Value {
        self.get("/mesh/hosts").ok()
    }

    /// Waits until its route to `host` is this rung, or null.
    #[track_caller]
    pub(super) fn wait_for_route(&self, host: &str, rung: impl Into<Value>) -> Value {
        let rung = rung.into();
        wait_for(&format!("{} reaches {host} by {rung}", self.name), || {
            let hosts = self.mesh()["hosts"].take();
            let mut hosts = hosts.as_array()?.iter();
            (hosts.find(|it| it["name"] == host && it["route"] == rung)).cloned()
        })
    }

    /// Waits for a message's state, and gives each step of its way as "leg rung".
    #[track_caller]
    pub(super) fn wait_for_trace(&self, id: &str, state: &str) -> Vec<String> {
        let trace = wait_for(&format!("{id} is {state}"), || {
            let trace = self.get(&format!("/mesh/trace?id={id}")).ok();
            (trace["state"] == state && trace["awaited"] == json!([])).then_some(trace)
        });
        let step = |it: &Value| format!("{} {}", it["leg"], it["rung"]).replace('"', "");
        trace["steps"]
            .as_array()
            .unwrap()
            .iter()
            .map(step)
            .collect()
    }

    pub(super) fn restart(&mut self) {
        self.daemon = None;
        self.daemon = Some(self.start_daemon());
    }
}

pub(super) fn claim(agent: &mut Mcp, target: &str) -> String {
    agent.call("mesh_claim_target", json!({"target": target}))
}

#[track_caller]
fn wait_for_agent(asker: &mut Mcp, name: &str, host: &str) {
    wait_until(&format!("{name}@{host} is listed"), || {
        let agents = asker.json("list_agents", json!({"host": host}));
        (agents.as_array().unwrap().iter()).any(|agent| agent["name"] == name)
    });
}

#[test]
fn a_fleet_peer_joins_and_messages_cross_both_ways_on_the_one_link() {
    let (a, b) = (Host::start("a"), Host::start("b"));
    assert!(b.join(&a).contains("Its home is a"));
    let (mut ana, mut bo) = (a.scripted("ana"), b.scripted("bo"));

    let id = ana.send("bo@B", "over here");
    assert!(bo.received("over here").contains("ana@a"));
    let way = a.wait_for_trace(&id, "delivered");
    assert_eq!(
        (&way[0][..], way.last().unwrap().as_str()),
        ("sent direct", "stored direct")
    );
    let shown = a.shuttle(["mesh", "trace", &id]).ok();
    assert!(
        shown.starts_with("ana@a to bo@b: delivered\n") && shown.contains("stored on b"),
        "{shown}"
    );

    wait_for_agent(&mut bo, "ana", "a");
    bo.send("ana", "and back, by name alone");
    ana.received("and back");

    let lost = ana.send("nobody@b", "anyone?");
    assert!(
        ana.received(&lost)
            .contains("no agent is known as nobody@b")
    );
    ana.fails_with(
        "send_message",
        json!({"to": "bo@c", "message": "?"}),
        "not in the mesh",
    );
    let secret = json!({"target": "bo@b", "payload": {"db": {"password": "hunter2"}}});
    ana.fails_with("mesh_send", secret, "/db/password");
    ana.call(
        "mesh_send",
        json!({"target": "bo@b", "payload": {"max_tokens": 5}}),
    );
    bo.received("max_tokens");
}

#[cfg(target_os = "linux")]
#[test]
fn mail_for_a_fiber_waits_while_its_host_has_no_descriptors() {
    let (a, b) = (Host::start("a"), Host::start("b"));
    b.join(&a);
    b.add("docs", "active");
    let (mut ana, worker) = (
        a.scripted("ana"),
        b.scripted_worker(&b.started("docs", 1), "bo"),
    );
    a.wait_for_route("b", "direct");
    let daemon = b.daemon.as_ref().unwrap();
    daemon.limit_descriptors(3);
    ana.send("fiber:docs@b", "still wanted");
    a.wait_for_route("b", Value::Null);
    daemon.limit_descriptors(1024);
    worker.received("still wanted");
}

#[test]
fn a_long_list_of_agents_is_not_sent_again_for_each_that_joins() {
    let (a, b) = (Host::start("a"), Host::start("b"));
    let cable = Cable::to(&a);
    b.follow(&[("a", cable.url())]);
    b.shuttle(["mesh", "join", "a"]).ok();
    let join = |n: usize| {
        let mut adapter = e2e::Adapter::connect(&b.paths().agent_socket()).unwrap();
        let name = format!("agent-{n}");
        adapter.register(json!({"session_id": name, "name": name}));
        adapter
    };
    let mut adapters: Vec<_> = (0..60).map(join).collect();
    let mut asker = a.mcp();
    wait_for_agent(&mut asker, "agent-59", "b");
    let list = b.get("/mesh/agents").text.len() as f64;

    let (began, before) = (std::time::Instant::now(), cable.bytes());
    for n in 60..80 {
        adapters.push(join(n));
        // Not a wait for anything: it spreads the arrivals.
        std::thread::sleep(std::time::Duration::from_millis(250));
    }
    wait_for_agent(&mut asker, "agent-79", "b");
    let lists = (cable.bytes() - before) as f64 / list;
    assert!(lists < 3.0 + began.elapsed().as_secs_f64(), "{lists}");
}

#[test]
fn mail_waits_for_a_host_that_is_away_through_restarts_of_both() {
    let (mut a, mut b) = (Host::start("a"), Host::start("b"));
    b.join(&a);
    let (mut ana, bo) = (a.scripted("ana"), b.scripted("bo"));
    wait_for_agent(&mut ana, "bo", "b");
    b.daemon = None;
    a.wait_for_route("b", Value::Null);

    let words: Vec<_> = (0..20).map(|n| format!("word {n}")).collect();
    let ids: Vec<_> = words.iter().map(|word| ana.send("bo", word)).collect();
    a.restart();
    assert_eq!(a.wait_for_route("b", Value::Null)["outbox"]["message"], 20);
    assert!(
        a.shuttle(["mesh", "reconcile"])
            .ok()
            .starts_with("Trying 2")
    );
    b.restart();
    a.wait_for_trace(&ids[19], "delivered");
    assert_eq!(bo.bodies(), words);
}

#[test]
fn a_message_to_a_fiber_on_another_host_waits_for_its_worker() {
    let (a, b) = (Host::start("a"), Host::start("b"));
    b.join(&a);
    let uid = b.add("docs", "open");
    let mut ana = a.scripted("ana");
    let id = ana.send("fiber:docs@b", "mind the index");
    a.wait_for_trace(&id, "queued");
    let there = b.get(&format!("/mesh/trace?id={id}")).ok();
    assert_eq!(there["to"], format!("fiber:{uid}@b"));
    let astray = ana.send("fiber:no/such@b", "hello");
    ana.received(&astray);
}

#[test]
fn rooms_and_claims_are_the_homes_and_wait_while_it_is_away() {
    let (mut a, b) = (Host::start("a"), Host::start("b"));
    let (mut ana, mut bo) = (a.scripted("ana"), b.scripted("bo"));
    ana.call("create_room", json!({"name": "plans"}));
    ana.send("#plans", "from before");
    claim(&mut ana, "parser");
    claim(&mut bo, "parser");
    claim(&mut bo, "lexer");
    let own = bo.send("bo", "a note of my own");

    let joined = b.join(&a);
    assert!(
        joined.contains("bo@b has lost its claim on \"parser\""),
        "{joined}"
    );
    bo.received("ana@a holds it");
    bo.received("claim on \"lexer\" was granted");
    assert!(claim(&mut ana, "lexer").contains("LOST"));
    b.wait_for_trace(&own, "delivered");

    bo.call("join_room", json!({"room": "plans"}));
    bo.send("#plans", "from b");
    ana.received("from b");
    a.daemon = None;
    b.wait_for_route("a", Value::Null);
    assert!(claim(&mut bo, "printer").contains("UNDECIDED"));
    let post = bo.send("#plans", "while it was away");
    assert_eq!(
        b.get(&format!("/mesh/trace?id={post}")).ok()["state"],
        "undecided"
    );
    a.restart();
    bo.received("claim on \"printer\" was granted");
    ana.received("while it was away");
    let read = |agent: &mut Mcp| agent.json("read_room", json!({"room": "plans"}));
    let page = read(&mut ana);
    assert_eq!(page["messages"].as_array().unwrap().len(), 3);
    wait_until("both hosts read one room", || read(&mut bo) == page);

    drop(bo);
    wait_until("its claims are free", || {
        !claim(&mut ana, "lexer").contains("LOST")
    });
}

#[test]
fn hosts_with_no_link_are_relayed_and_a_silent_link_is_passed_over() {
    let [a, b, c] = ["a", "b", "c"].map(Host::start);
    b.join(&a);
    c.join(&a);
    let (mut bo, cy) = (b.scripted("bo"), c.scripted("cy"));
    let send = |bo: &mut Mcp, words: &str| b.wait_for_trace(&bo.send("cy@c", words), "delivered");
    b.wait_for_route("c", "relay");
    assert_eq!(send(&mut bo, "one").last().unwrap(), "stored relay");

    let cable = Cable::to(&c);
    b.follow(&[("a", a.url()), ("c", cable.url())]);
    b.wait_for_route("c", "direct");
    assert_eq!(send(&mut bo, "two")[0], "sent direct");
    cable.cut();
    let way = send(&mut bo, "three");
    assert_eq!(
        (&way[0][..], way.last().unwrap().as_str()),
        ("sent direct", "stored relay")
    );
    assert_eq!(
        b.wait_for_route("c", "relay")["rungs"][0]["is_doubted"],
        true
    );
    assert_eq!(cy.bodies(), ["one", "two", "three"]);
}
