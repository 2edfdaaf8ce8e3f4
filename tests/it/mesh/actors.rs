//! Consumers that take their messages through the ingress, with a token.

use e2e::{Daemon, Ingress, Response, Sandbox};
use serde_json::{Value, json};

use super::each;

struct Consumer<'a> {
    ingress: &'a Ingress,
    token: String,
}

impl<'a> Consumer<'a> {
    fn mint(sandbox: &Sandbox, ingress: &'a Ingress, words: &str) -> Self {
        let line = format!("mesh actor token {words} --json");
        let minted = sandbox.shuttle(line.split(' ')).json();
        let token = minted["token"].as_str().unwrap().to_owned();
        Self { ingress, token }
    }

    fn ask(&self, method: &str, path: &str) -> Response {
        let bearer = format!("Bearer {}", self.token);
        let path = format!("/actor/messages{path}");
        (self.ingress).request(method, &path, &[("Authorization", &bearer)], "")
    }

    fn send(&self, draft: &Value) -> Response {
        let bearer = [("Authorization", &*format!("Bearer {}", self.token))];
        (self.ingress).request("POST", "/actor/messages", &bearer, &draft.to_string())
    }

    /// The ids of what waits, and of what it has claimed.
    fn mail(&self) -> Value {
        let mail = self.ask("GET", "").ok();
        json!([each(&mail["messages"], "id"), each(&mail["claimed"], "id")])
    }

    fn claim(&self, id: &str) -> Response {
        self.ask("POST", &format!("/{id}/claim"))
    }

    fn acknowledge(&self, id: &str) -> Response {
        self.ask("POST", &format!("/{id}/acknowledge"))
    }
}

fn start() -> (Sandbox, Ingress, Daemon) {
    let sandbox = Sandbox::new();
    let ingress = sandbox.open_ingress();
    let daemon = sandbox.start_daemon();
    ingress.wait();
    (sandbox, ingress, daemon)
}

#[test]
fn a_claim_is_granted_once_even_across_a_restart() {
    let (sandbox, ingress, daemon) = start();
    let builder = Consumer::mint(&sandbox, &ingress, "builder");
    let id = sandbox.scripted("ann").send("builder", "build it");
    assert_eq!(builder.mail(), json!([[id], []]));
    assert_eq!(builder.acknowledge(&id).status, 404);
    sandbox.shuttle(["mesh", "pause"]).ok();
    assert_eq!(builder.claim(&id).status, 503);
    sandbox.shuttle(["mesh", "resume"]).ok();
    assert_eq!(builder.claim(&id).ok()["content"]["body"], "build it");

    daemon.kill();
    let _daemon = sandbox.start_daemon();
    ingress.wait();
    assert_eq!(builder.claim(&id).status, 409);
    assert_eq!(builder.mail(), json!([[], [id]]));
    assert_eq!(builder.acknowledge(&id).ok()["is_repeat"], false);
    assert_eq!(builder.acknowledge(&id).ok()["is_repeat"], true);
    assert_eq!(builder.mail(), json!([[], []]));
    assert_eq!(builder.claim(&id).status, 409);
    let trace = sandbox.shuttle(["mesh", "trace", &id]).ok();
    assert!(trace.contains("handled"), "{trace}");
}

#[test]
fn a_roles_message_goes_to_one_of_its_actors_and_other_mail_to_none() {
    let (sandbox, ingress, _daemon) = start();
    let [one, two, other] = ["one --role review", "two --role review", "other"]
        .map(|words| Consumer::mint(&sandbox, &ingress, words));
    let mut ann = sandbox.scripted("ann");
    let (shared, private) = (ann.send("review", "look"), ann.send("operator", "psst"));
    assert_eq!(two.mail(), json!([[shared], []]));
    assert_eq!(other.mail(), json!([[], []]));
    assert_eq!(other.claim(&shared).status, 404);
    assert_eq!(one.claim(&private).status, 404);
    assert_eq!(one.claim("nonsense").status, 400);

    let id = shared.as_str();
    let statuses = std::thread::scope(|scope| {
        [&one, &two, &one, &two]
            .map(|actor| scope.spawn(move || actor.claim(id).status))
            .map(|thread| thread.join().unwrap())
    });
    let mut sorted = statuses;
    sorted.sort_unstable();
    assert_eq!(sorted, [200, 409, 409, 409]);
    let (winner, loser) = match statuses {
        [200, ..] | [_, _, 200, _] => (one, two),
        _ => (two, one),
    };
    assert_eq!(loser.mail(), json!([[], []]));
    assert_eq!(loser.acknowledge(&shared).status, 404);
    winner.acknowledge(&shared).ok();
}

#[test]
fn a_token_is_not_stored_and_ends_when_it_is_replaced_or_revoked() {
    let (sandbox, ingress, _daemon) = start();
    let stranger = || ingress.request("GET", "/actor/messages", &[], "").status;
    let mesh_dir = sandbox.paths().mesh_dir;
    assert_eq!(stranger(), 401);
    assert!(!mesh_dir.join("ledger.db").exists());

    let old = Consumer::mint(&sandbox, &ingress, "builder --role build");
    let id = sandbox.scripted("ann").send("build", "build it");
    let new = Consumer::mint(&sandbox, &ingress, "builder");
    assert_eq!((stranger(), old.claim(&id).status), (401, 401));
    assert_eq!(new.mail(), json!([[id], []]));
    let stored = ["ledger.db", "ledger.db-wal"].map(|it| std::fs::read(mesh_dir.join(it)).unwrap());
    let stored = String::from_utf8_lossy(&stored.concat()).into_owned();
    assert!(stored.contains("builder") && !stored.contains(&new.token));
    let status = sandbox.shuttle(["mesh", "status"]).ok();
    assert!(status.contains("builder@") && !status.contains(&new.token));

    let revoke = || sandbox.shuttle(["mesh", "actor", "revoke", "builder"]);
    revoke().ok();
    assert_eq!(new.claim(&id).status, 401);
    revoke().fails_with("no actor is named");
    (sandbox.shuttle(["message", "builder", "hi"])).fails_with("no agent is known");
}

#[test]
fn actors_and_agents_cannot_take_each_others_names() {
    let (sandbox, _ingress, _daemon) = start();
    let mut ann = sandbox.scripted("ann");
    let mint = |words: &str| sandbox.shuttle(format!("mesh actor token {words}").split(' '));
    ann.call("claim_name", json!({"name": "anna"}));
    for words in ["anna", "ann", "builder --role anna"] {
        mint(words).fails_with("the name of an agent");
    }
    mint("builder --role operator").fails_with("reserved");
    mint("Builder").fails_with("is not a name");
    assert_eq!(
        sandbox.shuttle(["mesh", "actor", "--json"]).json(),
        json!([])
    );

    mint("builder --role build").ok();
    mint("build").fails_with("the name of a role");
    mint("other --role builder").fails_with("the name of an actor");
    for name in ["builder", "build"] {
        ann.fails_with("claim_name", json!({"name": name}), "name_taken");
    }
}

#[test]
fn an_actor_fetches_attachments_and_answers_and_writes_to_others_only_if_let() {
    let (sandbox, ingress, _daemon) = start();
    let [builder, other] =
        ["builder", "other --send"].map(|it| Consumer::mint(&sandbox, &ingress, it));
    let mut ann = sandbox.scripted("ann");
    sandbox.write("project/plan.txt", "the plan");
    (sandbox.shuttle("message builder see --attach plan.txt".split(' '))).ok();
    let message = builder.ask("GET", "").ok()["messages"][0].take();
    let [id, digest] = ["/id", "/content/attachments/0/sha256"]
        .map(|it| message.pointer(it).unwrap().as_str().unwrap());
    let path = format!("/{id}/attachments/{digest}");
    assert_eq!(builder.ask("GET", &path).text, "the plan");
    assert_eq!(other.ask("GET", &path).status, 404);

    let task = ann.send("builder", "build it");
    let answer = json!({"reply_to": task, "text": "built", "key": "k", "attachments": [{"name": "log", "data": "b2s="}]});
    assert_eq!(builder.send(&answer).status, 400);
    builder.claim(&task).ok();
    assert_eq!(builder.send(&answer).ok()["is_repeat"], false);
    assert_eq!(builder.send(&answer).ok()["is_repeat"], true);
    let heard = ann.received("built");
    assert!(
        heard.contains("from=\"builder@") && heard.contains("name=\"log\""),
        "{heard}"
    );

    let unasked = json!({"to": "ann", "text": "news"});
    assert_eq!(builder.send(&unasked).status, 403);
    other.send(&unasked).ok();
    ann.received("news");
    assert_eq!(
        ingress.request("POST", "/actor/messages", &[], "{}").status,
        401
    );
}
