//! A revoked host stays out, whatever it does before everyone has heard.

use jiff::SignedDuration;
use mesh::keys::{Admission, HostKey, PublicKey};
use mesh::ladder::Rung;
use mesh::{Amendment, Code, Frame, Ledger, Member, MessageId, SignedRoster, Term};
use serde_json::json;

use super::hosts::{claim, with_hall};
use super::network::{NAMES, Net};

impl Net {
    pub(super) fn revoke(&mut self, by: usize, host: usize) {
        let member = self.nodes[host].member.clone();
        self.outcasts.push(member.name.clone());
        self.on(by, |it, now| it.amend(Amendment::Revoke(member), now))
            .unwrap();
    }

    fn under_new_admission(&self, host: usize, seed: u8) -> Member {
        Member {
            admission: Admission([seed; 16]),
            ..self.nodes[host].member.clone()
        }
    }

    /// Has d hand b a roster whose home is `key`. No ledger would, so the frame is written here.
    fn forge_term(&mut self, key: &HostKey, epoch: i64) {
        const ITEMS: u8 = 0;
        const ROSTER: u8 = 4;
        let (mut roster, home) = (
            self.ledger(3).membership().unwrap().roster.clone(),
            key.public(),
        );
        roster.term = Term { epoch, home };
        if roster.with_key(&home).is_none() {
            roster.members.push(self.newcomer(key));
        }
        let text = json!(roster).to_string();
        let signature = key.sign("roster/1", text.as_bytes());
        let signed = json!({"text": text, "signer": home, "signature": signature});
        let signed: SignedRoster = serde_json::from_value(signed).unwrap();
        let (id, expiry) = (
            MessageId::generate(),
            self.now + SignedDuration::from_hours(1),
        );
        let item = (
            id,
            1_i64,
            "",
            None::<()>,
            expiry,
            (ROSTER, signed, Vec::<PublicKey>::new()),
        );
        let (from, to) = (self.nodes[3].member.clone(), self.nodes[1].member.admission);
        let bytes = postcard::to_allocvec(&(ITEMS, from.admission, to, vec![item])).unwrap();
        let frame = Frame::decode(&bytes).unwrap();
        self.on(1, |it, now| it.receive(&from.key, Rung::Direct, frame, now))
            .unwrap();
        self.part(&[0, 1, 1, 1]);
    }

    fn newcomer(&self, key: &HostKey) -> Member {
        Member {
            name: "e".to_owned(),
            key: key.public(),
            ..self.under_new_admission(3, 9)
        }
    }

    fn home_of(&self, host: usize) -> String {
        let membership = self.ledger(host).membership().unwrap();
        membership.roster.home_name().to_owned()
    }

    /// These hosts, and no others, are one mesh with this home and these claims.
    #[track_caller]
    fn assert_agreed(&self, hosts: &[usize], home: &str, claims: &[&str]) {
        let names = Vec::from_iter(hosts.iter().map(|host| NAMES[*host]));
        for &host in hosts {
            let membership = self.ledger(host).membership().unwrap();
            let members = Vec::from_iter(membership.roster.members.iter().map(|it| &*it.name));
            assert_eq!(
                (membership.roster.home_name(), &members),
                (home, &names),
                "on {host}"
            );
            assert!(membership.is_current() && membership.peers().count() == hosts.len() - 1);
            let held = self.ledger(host).claims().unwrap();
            assert_eq!(
                Vec::from_iter(held.iter().map(|it| &it.target)),
                claims,
                "on {host}"
            );
        }
    }
}

#[test]
fn a_revocation_outlasts_a_new_home_that_had_not_heard_of_it() {
    let mut net = with_hall(3);
    (net.nodes[1].side, net.nodes[2].side) = (1, 2);
    let revoked = net.nodes[2].member.clone();
    net.on(0, |it, now| {
        it.amend(Amendment::Revoke(revoked.clone()), now)
    })
    .unwrap();
    net.on(1, Ledger::seize_home).unwrap();
    net.nodes[1].side = 0;
    (0..20).for_each(|_| net.step(10));
    let roster = net.ledger(1).membership().unwrap().roster.clone();
    assert_eq!(
        (roster.home_name(), &roster.revoked[..]),
        ("b", &[revoked.clone()][..])
    );
    assert_eq!(
        net.ledger(0).room("hall").unwrap().unwrap().members,
        ["ann@a", "bob@a", "bob@b"]
    );
    let again = mesh::Member {
        admission: Admission([9; 16]),
        ..revoked
    };
    assert_eq!(
        net.on(1, |it, now| it.sponsor(again, None, now))
            .unwrap_err()
            .code,
        Code::NotAdmitted
    );
}

#[test]
fn a_revocation_holds_though_the_host_enrols_again_before_the_home_hears() {
    let mut net = with_hall(3);
    net.nodes[1].side = 1;
    net.revoke(1, 2);
    net.on(2, Ledger::go_alone).unwrap();
    net.nodes[2].member = net.under_new_admission(2, 9);
    net.join(2, 0);
    net.part(&[0, 1, 0]);
    net.submit(2, "cy", claim("parser")).unwrap();
    net.part(&[0, 1, 0]);
    assert_eq!(net.ledger(0).claims().unwrap().len(), 1);
    net.settle();
    net.assert_agreed(&[0, 1], "a", &[]);
}

#[test]
fn only_an_invite_from_after_the_revocation_undoes_it_and_for_good() {
    let mut net = with_hall(4);
    let [old, new] = [8, 9].map(|seed| HostKey::from_seed([seed; 32]).public());
    net.on(0, |it, now| it.add_invite(&old, now)).unwrap();
    net.part(&[0, 1, 0, 0]);
    net.revoke(0, 3);
    net.revoke(1, 3);
    net.on(3, Ledger::go_alone).unwrap();
    let back = net.under_new_admission(3, 9);
    let refusal = net.on(0, |it, now| it.sponsor(back.clone(), Some(&old), now));
    assert!(refusal.unwrap_err().message.contains("was revoked"));

    net.on(0, |it, now| it.add_invite(&new, now)).unwrap();
    net.on(0, |it, now| it.sponsor(back.clone(), Some(&new), now))
        .unwrap();
    let signed = net.ledger(0).membership().unwrap().signed.clone();
    net.on(3, |it, now| it.join(back, signed, now)).unwrap();
    net.outcasts.clear();
    net.settle();
    net.assert_agreed(&[0, 1, 2, 3], "a", &[]);
}

#[test]
fn a_term_that_a_revoked_host_began_is_void_once_its_followers_hear() {
    for (hands_on, seed) in (0..6).map(|seed| (seed % 2 == 1, seed)) {
        let mut net = with_hall(4);
        net.rng.seed(seed);
        net.submit(0, "ann", claim("kept")).unwrap();
        net.settle();
        net.part(&[0, 1, 1, 1]);
        net.revoke(0, 3);
        net.on(3, Ledger::seize_home).unwrap();
        net.part(&[0, 1, 1, 1]);
        net.submit(1, "bob", claim("usurped")).unwrap();
        net.part(&[0, 1, 1, 1]);
        assert_eq!(net.ledger(2).claims().unwrap().len(), 2);
        let heir = net.nodes[1].member.admission;
        let last = match hands_on {
            true => Amendment::MoveHome(heir),
            false => Amendment::Revoke(net.nodes[2].member.clone()),
        };
        net.on(3, |it, now| it.amend(last, now)).unwrap();
        net.part(&[0, 1, 1, 1]);

        net.faults = 0.3;
        net.nodes.iter_mut().for_each(|node| node.side = 0);
        (0..20).for_each(|_| net.step(2000));
        net.settle();
        net.assert_agreed(&[0, 1, 2], "a", &["kept"]);
        let is_notice = |text: &String| text.contains("\"usurped\" is void");
        assert!(net.nodes[1].got.iter().any(is_notice), "seed {seed}");
    }
}

#[test]
fn the_one_member_that_knows_takes_the_home_back() {
    let mut net = with_hall(4);
    net.part(&[0, 1, 0, 0]);
    net.revoke(1, 3);
    net.on(3, Ledger::seize_home).unwrap();
    net.part(&[0, 1, 0, 0]);
    net.submit(0, "ann", claim("usurped")).unwrap();
    net.part(&[0, 1, 0, 0]);
    assert_eq!(net.home_of(0), "d");
    net.settle();
    net.assert_agreed(&[0, 1, 2], "b", &[]);
}

#[test]
fn hosts_that_have_revoked_each_other_part_and_do_not_outbid_each_other() {
    let mut net = with_hall(4);
    net.part(&[0, 0, 1, 1]);
    net.revoke(0, 3);
    net.on(3, Ledger::seize_home).unwrap();
    net.revoke(3, 0);
    net.part(&[0, 0, 1, 1]);
    let epochs = |net: &Net| [0, 3].map(|host| net.ledger(host).membership().unwrap().roster.term);
    (0..3).for_each(|_| net.part(&[0; 4]));
    let before = epochs(&net);
    net.part(&[0; 4]);
    assert_eq!(epochs(&net), before);
    for host in [0, 1] {
        let membership = net.ledger(host).membership().unwrap();
        assert!(membership.roster.home_name() == "a" && membership.peer("d").is_none());
    }
}

#[test]
fn a_revoked_host_cannot_amend_the_roster_through_a_member_that_has_not_heard() {
    let mut net = with_hall(4);
    net.nodes[3].side = 2;
    let heir = net.nodes[1].member.admission;
    net.on(0, |it, now| it.amend(Amendment::MoveHome(heir), now))
        .unwrap();
    net.part(&[0, 0, 0, 2]);
    // To d the home is still a, which passes the request on to b.
    net.nodes[1].side = 1;
    net.revoke(1, 3);
    let accomplice = net.newcomer(&HostKey::from_seed([9; 32]));
    net.on(3, |it, now| it.sponsor(accomplice, None, now))
        .unwrap();
    net.part(&[0, 1, 0, 0]);
    assert_eq!(net.ledger(0).queue_for("b").unwrap().outbox["amendment"], 1);
    net.settle();
    net.assert_agreed(&[0, 1, 2], "b", &[]);
}

/// The home has revoked d, and b and c have not heard.
fn with_unheard_revocation() -> Net {
    let mut net = with_hall(4);
    net.submit(0, "ann", claim("kept")).unwrap();
    net.settle();
    net.part(&[0, 1, 1, 1]);
    net.revoke(0, 3);
    net
}

#[test]
fn a_term_under_a_key_that_a_revoked_host_made_up_is_void() {
    let mut net = with_unheard_revocation();
    net.forge_term(&HostKey::from_seed([9; 32]), 2);
    assert_eq!([1, 2].map(|host| net.home_of(host)), ["e", "e"]);
    net.settle();
    net.assert_agreed(&[0, 1, 2], "a", &["kept"]);
}

#[test]
fn no_epoch_is_too_great_to_answer() {
    let (mut net, key) = (with_unheard_revocation(), HostKey::from_seed([4; 32]));
    net.forge_term(&key, i64::MAX);
    assert_eq!(net.home_of(1), "a");
    net.forge_term(&key, net.now.as_millisecond());
    assert_eq!(net.home_of(1), "d");
    net.settle();
    net.assert_agreed(&[0, 1, 2], "a", &["kept"]);
}

#[test]
fn the_roster_knows_who_came_in_through_a_revoked_host_at_any_remove() {
    let mut net = Net::apart(4, 1);
    for host in 1..4 {
        let member = net.nodes[host].member.clone();
        net.on(host - 1, |it, now| it.sponsor(member.clone(), None, now))
            .unwrap();
        net.part(&[0; 4]);
        let signed = net.ledger(host - 1).membership().unwrap().signed.clone();
        net.on(host, |it, now| it.join(member, signed, now))
            .unwrap();
        net.settle();
    }
    net.revoke(0, 1);
    net.settle();
    let roster = net.ledger(3).membership().unwrap().roster.clone();
    let guests = [1, 2, 3].map(|host| roster.guests_of(net.nodes[host].member.key));
    assert_eq!(guests, [vec!["c", "d"], vec!["d"], vec![]]);
}
