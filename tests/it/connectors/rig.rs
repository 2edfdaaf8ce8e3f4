//! A daemon with an open ingress, a connector named `it`, and the agent `ann` for its events.

use std::collections::BTreeSet;

use e2e::services::{SECRET, TOKEN};
use e2e::{Daemon, Ingress, Run, Sandbox};
use e2e::{ScriptedAgent, wait_for, wait_until};
use serde_json::{Value, json};

pub(super) struct Rig {
    agent: Option<ScriptedAgent>,
    heard: BTreeSet<String>,
    daemon: Option<Daemon>,
    pub(super) ingress: Ingress,
    pub(super) sandbox: Sandbox,
}

impl Rig {
    pub(super) fn new() -> Self {
        let sandbox = Sandbox::with_puppet();
        sandbox.write("secret", SECRET);
        sandbox.write("token", TOKEN);
        let mut rig = Self {
            agent: None,
            heard: BTreeSet::new(),
            daemon: None,
            ingress: sandbox.open_ingress(),
            sandbox,
        };
        rig.start();
        rig
    }

    pub(super) fn start(&mut self) {
        self.daemon = Some(self.sandbox.start_daemon());
        self.ingress.wait();
        self.agent = self.agent.take().map(ScriptedAgent::joined);
    }

    pub(super) fn connector(&self, args: &[&str]) -> Run {
        self.sandbox.shuttle([&["connector"], args].concat())
    }

    pub(super) fn try_add(&self, kind: &str, name: &str, flags: &[&str]) -> Run {
        let mut args = [&["add", kind, name], flags].concat();
        if !flags.contains(&"--to") {
            args.extend(["--to", "ann"]);
        }
        if ["webhook", "kaneo"].contains(&kind) {
            args.extend(["--secret-file", "../secret"]);
        }
        if kind != "webhook" {
            args.extend(["--token-file", "../token"]);
        }
        self.connector(&args)
    }

    #[track_caller]
    pub(super) fn add(&self, kind: &str, flags: &[&str]) {
        self.try_add(kind, "it", flags).ok();
    }

    /// As if `login` or `resume` were run then.
    pub(super) fn save_an_hour_later(&self) {
        let edit = config::ConnectorsFile::edit(self.sandbox.env(), |connectors| {
            connectors.get_mut("it").unwrap().saved_at += 3_600_000;
            Ok::<_, config::FileError>(())
        });
        edit.unwrap();
    }

    /// SIGKILL.
    pub(super) fn kill(&mut self) {
        self.daemon = None;
    }

    pub(super) fn restart(&mut self) {
        self.kill();
        self.start();
    }

    pub(super) fn status(&self) -> Value {
        self.sandbox.get("/connectors").ok()["connectors"][0].take()
    }

    #[track_caller]
    pub(super) fn wait_for_state(&self, state: &str) {
        wait_until(&format!("the connector is {state}"), || {
            self.status()["state"] == state
        });
    }

    /// Newest first.
    pub(super) fn deliveries(&self) -> Vec<Value> {
        let listing = self.sandbox.get("/connectors/deliveries?name=it&limit=500");
        serde_json::from_value(listing.ok()).unwrap()
    }

    #[track_caller]
    pub(super) fn wait_for_reply(&self, heard: &Heard, state: &str) {
        let reply = wait_for("the reply is posted or given up on", || {
            let delivery = self
                .deliveries()
                .into_iter()
                .find(|it| it["id"] == heard.id)?;
            Some(delivery["reply"].clone()).filter(|reply| reply["state"] != "pending")
        });
        assert_eq!(reply["state"], state, "{reply}");
    }

    /// Until this or `hear` is called, no agent is running.
    pub(super) fn agent(&mut self) -> &mut ScriptedAgent {
        self.agent
            .get_or_insert_with(|| self.sandbox.scripted("ann"))
    }

    pub(super) fn set_agent(&mut self, agent: ScriptedAgent) {
        self.agent = Some(agent);
    }

    /// The agent reads its next event, which must contain `words`.
    #[track_caller]
    pub(super) fn hear(&mut self, words: &str) -> Heard {
        let attribute = |envelope: &str, name: &str| {
            let (_, rest) = envelope.split_once(&format!(" {name}=\"")).unwrap();
            rest.split('"').next().unwrap().to_owned()
        };
        let envelope = wait_for(&format!("an event with {words:?} arrives"), || {
            let mut history = self.agent().history().into_iter();
            history.find(|envelope| self.heard.insert(attribute(envelope, "id")))
        });
        let id = attribute(&envelope, "id");
        let text = self.agent().call("read_message", json!({"id": id}));
        assert!(text.contains(words), "{text}");
        let conversation = attribute(&envelope, "conversation_id");
        Heard {
            id,
            conversation,
            text,
        }
    }

    fn reply_in(&mut self, mode: &str, heard: &Heard, message: &str) -> Value {
        let arguments = json!({
            "delivery_id": heard.id, "conversation_id": heard.conversation,
            "message": message, "reply_mode": mode,
        });
        self.agent().json("chat_reply", arguments)
    }

    pub(super) fn reply(&mut self, heard: &Heard, message: &str) -> Value {
        self.reply_in("thread", heard, message)
    }

    pub(super) fn reply_at_root(&mut self, heard: &Heard, message: &str) {
        self.reply_in("root", heard, message);
    }

    pub(super) fn mark_handled(&mut self, heard: &Heard) {
        self.agent()
            .call("mark_handled", json!({"delivery_id": heard.id}));
    }
}

pub(super) struct Heard {
    pub(super) id: String,
    pub(super) conversation: String,
    /// What `read_message` gave.
    pub(super) text: String,
}
