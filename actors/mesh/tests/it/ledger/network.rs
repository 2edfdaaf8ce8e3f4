//! Several ledgers, and a network between them that does what its seed says.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use mesh::keys::{Admission, HostKey, MeshId};
use mesh::ladder::Rung;
use mesh::{Batch, Files, Frame, Ledger, Member, MessageId, Operation, Proposal, Result, Ways};
use tempfile::TempDir;

use super::Rig;

pub(super) const NAMES: [&str; 4] = ["a", "b", "c", "d"];

const HOUR: SignedDuration = SignedDuration::from_hours(1);

pub(super) struct Node {
    pub(super) rig: Rig,
    pub(super) member: Member,
    pub(super) files: Files,
    /// The bodies that its agent bob has been given, in order.
    pub(super) got: Vec<String>,
    pub(super) skew: SignedDuration,
    /// Hosts on different sides have no link, and only those on side 0 reach the hub.
    pub(super) side: u8,
    _dir: TempDir,
}

#[derive(Clone)]
pub(super) struct Packet {
    pub(super) due: Timestamp,
    pub(super) from: usize,
    pub(super) to: usize,
    pub(super) rung: Rung,
    pub(super) bytes: Vec<u8>,
}

pub(super) struct Net {
    pub(super) nodes: Vec<Node>,
    pub(super) now: Timestamp,
    pub(super) rng: fastrand::Rng,
    pub(super) wire: Vec<Packet>,
    /// The chance that a packet is lost, and also that it is repeated, and that it is late.
    pub(super) faults: f32,
    pub(super) has_hub: bool,
    pub(super) has_links: bool,
    pub(super) packets: usize,
    pub(super) bytes: usize,
    /// Revoked hosts, whose outboxes never empty.
    pub(super) outcasts: Vec<String>,
}

impl Net {
    /// Lone hosts, of which the first has founded a mesh.
    pub(super) fn apart(hosts: usize, seed: u64) -> Self {
        let node = |(index, name): (u8, &&str)| {
            let (mut rig, key, dir) = (
                Rig::new(name),
                HostKey::from_seed([index; 32]),
                TempDir::new().unwrap(),
            );
            let member = Member {
                name: (*name).to_owned(),
                key: key.public(),
                admission: Admission([index; 16]),
                url: None,
            };
            let files = Files::in_dir(dir.path().to_owned());
            rig.ledger.use_key(key);
            rig.ledger.use_files(files.clone());
            (rig.ledger.limits.per_second, rig.ledger.limits.burst) =
                (100_000.try_into().unwrap(), 100_000.try_into().unwrap());
            Node {
                rig,
                member,
                files,
                got: Vec::new(),
                skew: SignedDuration::ZERO,
                side: 0,
                _dir: dir,
            }
        };
        let mut nodes: Vec<_> = (1..).zip(&NAMES[..hosts]).map(node).collect();
        let home = nodes[0].member.clone();
        nodes[0]
            .rig
            .run(|it, _| it.found(MeshId([7; 16]), home))
            .unwrap();
        Self {
            now: nodes[0].rig.now,
            nodes,
            rng: fastrand::Rng::with_seed(seed),
            wire: Vec::new(),
            faults: 0.0,
            has_hub: false,
            has_links: true,
            packets: 0,
            bytes: 0,
            outcasts: Vec::new(),
        }
    }

    pub(super) fn joined(hosts: usize, seed: u64) -> Self {
        let mut net = Self::apart(hosts, seed);
        (1..hosts).for_each(|host| net.join(host, 0));
        net.settle();
        net
    }

    pub(super) fn join(&mut self, host: usize, home: usize) {
        let member = self.nodes[host].member.clone();
        self.on(home, |it, now| it.sponsor(member.clone(), None, now))
            .unwrap();
        let signed = self.ledger(home).membership().unwrap().signed.clone();
        self.on(host, |it, now| it.join(member, signed, now))
            .unwrap();
    }

    /// Puts each host on a side, and lets what can happen then happen.
    pub(super) fn part(&mut self, sides: &[u8]) {
        (self.nodes.iter_mut().zip(sides)).for_each(|(node, side)| node.side = *side);
        (0..30).for_each(|_| self.step(10));
    }

    pub(super) fn ledger(&self, host: usize) -> &Ledger {
        &self.nodes[host].rig.ledger
    }

    pub(super) fn rig(&mut self, host: usize) -> &mut Rig {
        let node = &mut self.nodes[host];
        node.rig.now = self.now + node.skew;
        &mut node.rig
    }

    pub(super) fn on<T>(
        &mut self,
        host: usize,
        work: impl FnOnce(&mut Ledger, Timestamp) -> Result<T>,
    ) -> Result<T> {
        self.rig(host).run(work)
    }

    pub(super) fn submit(
        &mut self,
        host: usize,
        name: &str,
        operation: Operation,
    ) -> Result<MessageId> {
        let proposal = Proposal {
            id: MessageId::from_key(&self.rng.u128(..).to_string()),
            by: self.ledger(host).address(name),
            project: "default".to_owned(),
            operation,
        };
        let id = proposal.id.clone();
        self.on(host, |it, now| it.submit(proposal, now))
            .map(|_| id)
    }

    fn is_open(&self, from: usize, to: usize, rung: Rung) -> bool {
        match rung {
            Rung::Direct => self.has_links && self.nodes[from].side == self.nodes[to].side,
            Rung::Nats => self.has_hub && self.nodes[from].side == 0,
            _ => false,
        }
    }

    /// Moves the clock on, and lets each host take what has come and send what is due.
    pub(super) fn step(&mut self, millis: i64) {
        self.now += SignedDuration::from_millis(millis);
        for host in 0..self.nodes.len() {
            let open = |to| {
                Rung::ALL
                    .into_iter()
                    .filter(|rung| self.is_open(host, to, *rung))
                    .map(|rung| (rung, 0))
                    .collect::<BTreeMap<_, _>>()
            };
            let ways: Ways = (0..self.nodes.len())
                .map(|to| (NAMES[to].to_owned(), open(to)))
                .collect();
            self.on(host, |it, now| it.set_ways(&ways, now)).unwrap();
            self.receive(host);
            let got = self.rig(host).deliver("bob");
            self.nodes[host].got.extend(got);
            self.rig(host).pass_minutes(0);
            self.on(host, Ledger::poll_outbox).unwrap();
            self.rig(host).ledger.take_events();
            for batch in self.rig(host).ledger.take_news().batches {
                self.transmit(host, batch);
            }
        }
    }

    fn receive(&mut self, host: usize) {
        let (now, is_at_hub) = (self.now, self.nodes[host].side == 0);
        let is_due = |it: &mut Packet| {
            it.to == host && it.due <= now && (it.rung == Rung::Direct || is_at_hub)
        };
        let mut packets: Vec<_> = self.wire.extract_if(.., is_due).collect();
        packets.sort_by_key(|packet| packet.due);
        for Packet {
            from, rung, bytes, ..
        } in packets
        {
            if self.ledger(host).membership().is_some()
                && (rung == Rung::Nats || self.is_open(from, host, rung))
            {
                let (sender, frame) = (self.nodes[from].member.key, Frame::decode(&bytes).unwrap());
                self.on(host, |it, now| it.receive(&sender, rung, frame, now))
                    .unwrap();
            }
        }
    }

    fn transmit(&mut self, from: usize, batch: Batch) {
        let (rung, bytes) = (batch.rung, batch.frame.encode());
        assert!(bytes.len() + 4096 < mesh::seal::CAPACITY);
        let to = NAMES
            .iter()
            .position(|name| *name == batch.to.name)
            .unwrap();
        let mut happens = || self.rng.f32() < self.faults;
        let (is_lost, is_repeated, is_refused) =
            (happens(), happens(), happens() && rung.holds_parcels());
        if rung.holds_parcels() {
            let refusal = is_refused.then_some("the hub is full");
            self.on(from, |it, now| {
                it.carried(NAMES[to], rung, &batch.ids(), refusal, now)
            })
            .unwrap();
        }
        self.packets += 1;
        self.bytes += bytes.len();
        for _ in 0..usize::from(!is_lost && !is_refused) + usize::from(is_repeated) {
            let longest = if self.rng.f32() < self.faults {
                40_000
            } else {
                0
            };
            let due = self.now + SignedDuration::from_millis(self.rng.i64(0..=longest));
            self.wire.push(Packet {
                due,
                from,
                to,
                rung,
                bytes: bytes.clone(),
            });
        }
    }

    fn is_quiet(&self) -> bool {
        let is_done = |host| {
            let membership = self.ledger(host).membership();
            let peers = membership.iter().flat_map(|it| it.peers());
            let mut peers = peers.filter(|peer| !self.outcasts.contains(&peer.name));
            let is_busy = self
                .ledger(host)
                .next_poll()
                .is_some_and(|due| due < self.now - HOUR);
            self.outcasts.iter().any(|name| name == NAMES[host])
                || !is_busy
                    && peers.all(|peer| {
                        self.ledger(host)
                            .queue_for(&peer.name)
                            .unwrap()
                            .outbox
                            .is_empty()
                    })
        };
        self.wire.is_empty() && (0..self.nodes.len()).all(is_done)
    }

    /// Mends the network, and runs until every outbox is empty.
    pub(super) fn settle(&mut self) {
        self.faults = 0.0;
        self.nodes.iter_mut().for_each(|node| node.side = 0);
        for round in 0..2000 {
            self.step(if round < 100 { 10 } else { 5000 });
            if self.is_quiet() {
                return;
            }
        }
        for Node { rig, .. } in &self.nodes {
            let (ledger, names) = (&rig.ledger, &NAMES[..self.nodes.len()]);
            let outboxes =
                Vec::from_iter(names.iter().map(|it| ledger.queue_for(it).unwrap().outbox));
            let term = ledger
                .membership()
                .map(|it| (it.roster.term.epoch, it.roster.home_name().to_owned()));
            eprintln!(
                "{}: {term:?} {outboxes:?} {:?}",
                ledger.host(),
                ledger.next_poll()
            );
        }
        panic!("the outboxes never emptied");
    }
}
