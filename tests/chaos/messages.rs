//! An agent on each host, which writes to the other two, to a room, and to the tasks' workers.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use e2e::{ScriptedAgent, wait_until};
use fastrand::Rng;
use runtime::lock;
use serde_json::json;

use crate::host::Host;
use crate::inbox::{Inbox, Word};
use crate::soak::Soak;
use crate::tasks::{Stage, Task};

pub(crate) struct Mail {
    agents: [Mutex<ScriptedAgent>; 3],
    pub(crate) histories: [PathBuf; 3],
    inboxes: Mutex<BTreeMap<PathBuf, Inbox>>,
    serial: AtomicU64,
}

impl Mail {
    pub(crate) fn new(hosts: &[Host; 3]) -> Self {
        let mut agents = hosts.each_ref().map(|host| host.scripted("agent"));
        agents[0].call("create_room", json!({"name": "all"}));
        for agent in &mut agents[1..] {
            wait_until("an agent is in the room", || {
                let answer = agent.try_call("join_room", json!({"room": "all"}));
                answer.is_ok_and(|text| !text.contains("undecided"))
            });
        }
        Self {
            histories: agents.each_ref().map(|it| it.history_file().to_owned()),
            agents: agents.map(Mutex::new),
            inboxes: Mutex::default(),
            serial: AtomicU64::new(1),
        }
    }

    /// Once the send is acknowledged, the message is due in each of `histories`.
    pub(crate) fn send(&self, soak: &Soak, from: usize, to: &str, histories: &[PathBuf]) {
        let word = Word {
            stream: format!("{}/{to}", soak.hosts[from].name),
            number: self.serial.fetch_add(1, SeqCst),
        };
        let message = json!({"to": to, "message": word.to_string()});
        let Ok(answer) = lock(&self.agents[from]).try_call("send_message", message) else {
            return soak.report.count("messages refused or unanswered");
        };
        soak.report.count(match answer.starts_with("spooled") {
            true => "messages acknowledged as spooled",
            false => "messages acknowledged as stored",
        });
        let mut inboxes = lock(&self.inboxes);
        for history in histories {
            let due = &mut inboxes.entry(history.clone()).or_default().due;
            due.insert(word.clone(), (Instant::now(), answer.clone()));
        }
    }

    pub(crate) fn is_due(&self, soak: &Soak, history: &Path) -> bool {
        lock(&self.inboxes).get_mut(history).is_some_and(|inbox| {
            inbox.catch_up(history, &soak.report);
            !inbox.due.is_empty()
        })
    }

    pub(crate) fn forget(&self, history: &Path) {
        lock(&self.inboxes).remove(history);
    }

    /// What was acknowledged by then, and has yet to arrive.
    pub(crate) fn missing(&self, soak: &Soak, then: Instant) -> Vec<String> {
        let mut missing = Vec::new();
        for (history, inbox) in lock(&self.inboxes).iter_mut() {
            inbox.catch_up(history, &soak.report);
            for (word, (_, answer)) in inbox.due.iter().filter(|(_, (at, _))| *at <= then) {
                missing.push(format!(
                    "{word} has not come, though the answer was: {answer}"
                ));
            }
        }
        missing
    }

    pub(crate) fn save(&self, out: &Path) {
        for (n, history) in self.histories.iter().enumerate() {
            std::fs::copy(history, out.join(format!("evidence/agent-{n}.history"))).ok();
        }
    }
}

pub(crate) fn send(soak: &Soak, from: usize, rng: &mut Rng) {
    if soak.is_resting() {
        return;
    }
    let (mail, others) = (&soak.mail, [(from + 1) % 3, (from + 2) % 3]);
    match rng.usize(..5) {
        turn @ (0 | 1) => {
            let to = format!("agent@{}", soak.hosts[others[turn]].name);
            mail.send(soak, from, &to, &[mail.histories[others[turn]].clone()]);
        }
        2 => mail.send(
            soak,
            from,
            "#all",
            &others.map(|n| mail.histories[n].clone()),
        ),
        _ => {
            let is_reader = |task: &Task| task.stage == Stage::Armed && !task.is_thread;
            soak.tasks.with_one(rng, is_reader, |task| {
                let to = format!("fiber:{}@{}", task.id, soak.hosts[task.host].name);
                mail.send(soak, from, &to, &[task.evidence.history()]);
            });
        }
    }
}
