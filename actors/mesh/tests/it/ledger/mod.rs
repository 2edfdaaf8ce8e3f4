//! The ledger alone, on a clock that the test moves.

mod actors;
mod channels;
mod copies;
mod crossing;
mod hosts;
mod messages;
mod network;
mod parting;
mod revocation;
mod rooms;
mod simulation;

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};
use mesh::{
    Caller, Content, DeliveryState, Draft, Ledger, MessageId, Operation, ProcessId, Proposal,
    Receipt, Result, Sending, Session, Waiting,
};

struct Rig {
    ledger: Ledger,
    now: Timestamp,
}

impl Rig {
    /// Has the agents ann, bob and cy.
    fn new(host: &str) -> Self {
        let mut rig = Self {
            ledger: Ledger::in_memory(host).unwrap(),
            now: "2030-01-01T00:00:00Z".parse().unwrap(),
        };
        for name in ["ann", "bob", "cy"] {
            let process = ProcessId {
                pid: 1,
                started: name.to_owned(),
            };
            let session = Session {
                harness: "pi".to_owned(),
                id: name.to_owned(),
                process,
                is_thread: false,
                project: "default".to_owned(),
                run: None,
                has_left: false,
            };
            let mut identity = rig.ledger.enrol(session, None, |_| true).unwrap();
            identity.name = name.to_owned();
            rig.ledger.record_identity(&identity).unwrap();
        }
        rig
    }

    fn run<T>(&mut self, work: impl FnOnce(&mut Ledger, Timestamp) -> Result<T>) -> Result<T> {
        let now = self.now;
        self.ledger.atomically(|ledger| work(ledger, now))
    }

    /// Lets time pass, sweeping only when the ledger asks for it.
    fn pass_minutes(&mut self, minutes: i64) {
        let end = self.now + SignedDuration::from_mins(minutes);
        while let Some(due) = self.ledger.next_sweep().filter(|due| *due <= end) {
            self.now = self.now.max(due);
            self.run(Ledger::sweep).unwrap();
        }
        self.now = end;
    }

    fn send_draft(&mut self, from: &str, draft: Draft) -> Result<Receipt> {
        self.run(|ledger, now| ledger.send(&Caller::named(from), draft, Sending::Live, now))
    }

    fn send(&mut self, from: &str, to: &str, body: &str) -> Result<Receipt> {
        self.send_draft(from, Draft::new(to.parse().unwrap(), Content::text(body)))
    }

    fn propose(&mut self, by: &str, operation: Operation) -> Result<mesh::Decision> {
        let by = if by.contains('@') {
            by.to_owned()
        } else {
            self.ledger.address(by)
        };
        let proposal = Proposal {
            id: MessageId::generate(),
            by,
            project: "default".to_owned(),
            operation,
        };
        self.run(|ledger, now| ledger.propose(proposal, now))
    }

    fn waiting(&self, name: &str) -> Vec<Waiting> {
        self.ledger
            .waiting(&[self.ledger.address(name)], &HashSet::new(), 10_000)
            .unwrap()
    }

    /// Acknowledges all that waits for an agent, and returns the bodies.
    fn deliver(&mut self, name: &str) -> Vec<String> {
        let (waiting, mailboxes) = (self.waiting(name), [self.ledger.address(name)]);
        waiting.iter().for_each(|waiting| {
            self.run(|ledger, now| ledger.acknowledge(waiting.n, &mailboxes, now))
                .unwrap()
        });
        waiting
            .into_iter()
            .map(|waiting| waiting.envelope.content.body)
            .collect()
    }

    /// `None` once it is forgotten.
    fn state(&self, id: &MessageId) -> Option<DeliveryState> {
        Some(self.ledger.record(id).ok()?.deliveries[0].state)
    }
}

const DAY: i64 = 24 * 60;
