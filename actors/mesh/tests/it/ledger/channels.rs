use mesh::{
    Caller, ChannelEvent, ChannelFacts, Code, DeliveryState, Files, Ingested, MessageId, Operation,
    Policy, PostState,
};

use super::{DAY, Rig};

impl Rig {
    fn ingest(&mut self, key: &str, to: &str, takes_replies: bool) -> Ingested {
        let facts = ChannelFacts {
            connector: "chat".to_owned(),
            event_key: key.to_owned(),
            conversation: "c1".to_owned(),
            takes_replies,
            ..ChannelFacts::default()
        };
        let event = ChannelEvent {
            to: to.parse().unwrap(),
            content: "<b>Is it</b>\n done?".to_owned(),
            facts,
        };
        self.run(|ledger, now| ledger.ingest(&MessageId::generate(), event, now))
            .unwrap()
    }

    pub(super) fn queued(&mut self, key: &str, to: &str, takes_replies: bool) -> MessageId {
        match self.ingest(key, to, takes_replies) {
            Ingested::Queued(id) => id,
            duplicate => panic!("{duplicate:?}"),
        }
    }

    pub(super) fn reply(
        &mut self,
        by: &str,
        id: &MessageId,
        conversation: &str,
        text: &str,
    ) -> Result<(bool, String), Code> {
        let settled = self.run(|ledger, now| {
            ledger.chat_reply(
                &Caller::named(by),
                id,
                conversation,
                text.to_owned(),
                None,
                now,
            )
        });
        settled
            .map(|settlement| (settlement.is_duplicate, settlement.reply.unwrap().message))
            .map_err(|error| error.code)
    }

    fn minutes_to_reminder(&mut self) -> usize {
        self.deliver("ann");
        let is_back = |_: &usize| {
            self.pass_minutes(1);
            !self.waiting("ann").is_empty()
        };
        (1..60).find(is_back).unwrap()
    }
}

#[test]
fn an_event_comes_again_until_it_is_settled() {
    let (mut rig, files) = (Rig::new("here"), Files::new("/files".into()));
    let id = rig.queued("e1", "ann", false);
    assert_eq!(
        rig.ingest("e1", "bob", false),
        Ingested::Duplicate(id.clone())
    );
    let pointer = format!(
        "<transit from=\"connector:chat@here\" id=\"{id}\" ts=\"2030-01-01T00:00:00.000Z\" kind=\"channel\" conversation_id=\"c1\" \
        connector=\"chat\" user=\"unknown\" redelivery=\"0\" schema=\"transit/1\">\nIs it done?\n\
        <reply read=\"read_message\" settle=\"chat_reply|mark_handled\"/>\n</transit>"
    );
    assert_eq!(rig.waiting("ann")[0].text(&files), pointer);
    assert_eq!(
        [(); 5].map(|()| rig.minutes_to_reminder()),
        [5, 10, 20, 30, 30]
    );
    assert!(
        rig.waiting("ann")[0]
            .text(&files)
            .contains(&format!("<redelivery state=\"unread\" id=\"{id}.5\">"))
    );
    rig.pass_minutes(100 * DAY);
    assert_eq!(rig.reply("ann", &id, "c1", "yes"), Err(Code::OneWay));
    let mut handle = || {
        rig.run(|ledger, now| ledger.mark_handled(&Caller::named("ann"), &id, now))
            .unwrap()
            .is_duplicate
    };
    assert_eq!([handle(), handle()], [false, true]);

    let id = rig.queued("e2", "ann", true);
    let mut read = || {
        rig.run(|ledger, now| ledger.read(&Caller::named("ann"), &id, &files, now))
            .unwrap()
    };
    assert!(
        read()
            .contains("read=\"first\" schema=\"transit/1\">\n<b>Is it</b>\n done?\n<settle tool=")
    );
    assert!(read().contains("read=\"again\""));
    assert_eq!(rig.minutes_to_reminder(), 20);
}

#[test]
fn a_connector_has_120_reminders_an_hour_and_every_event_gets_its_turn() {
    let mut rig = Rig::new("here");
    for key in 0..200 {
        rig.queued(&key.to_string(), "ann", false);
    }
    rig.deliver("ann");
    let mut reminded = std::collections::HashSet::new();
    for _ in 0..2 {
        let mut count = 0;
        for _ in 0..60 {
            rig.pass_minutes(1);
            reminded.extend(rig.waiting("ann").iter().map(|waiting| waiting.n));
            count += rig.deliver("ann").len();
        }
        assert_eq!(count, 120);
    }
    assert_eq!(reminded.len(), 200);
}

#[test]
fn a_room_gives_one_reply_which_is_kept_until_it_is_posted() {
    let mut rig = Rig::new("here");
    rig.propose(
        "ann",
        Operation::Create {
            room: "ops".to_owned(),
            policy: Policy::Open,
        },
    )
    .unwrap();
    rig.propose(
        "bob",
        Operation::Join {
            room: "ops".to_owned(),
        },
    )
    .unwrap();
    let id = rig.queued("e1", "#ops", true);
    assert_eq!(rig.reply("cy", &id, "c1", "mine"), Err(Code::NotOwner));
    assert_eq!(
        rig.reply("ann", &id, "c2", "wrong"),
        Err(Code::InvalidRequest)
    );
    assert_eq!(
        rig.reply("bob", &id, "c1", "first"),
        Ok((false, "first".to_owned()))
    );
    assert_eq!(
        rig.reply("ann", &id, "c1", "second"),
        Ok((true, "first".to_owned()))
    );

    rig.run(|ledger, _| ledger.mark_post(&id, PostState::Pending, Some("503".to_owned())))
        .unwrap();
    rig.pass_minutes(100 * DAY);
    assert_eq!(
        (rig.state(&id), rig.waiting("ann").len()),
        (Some(DeliveryState::Replied), 0)
    );
    assert_eq!(
        rig.ledger.replies_to_post("chat").unwrap()[0]
            .reply
            .as_ref()
            .unwrap()
            .failures,
        1
    );
    rig.run(|ledger, _| ledger.mark_post(&id, PostState::Posted, None))
        .unwrap();
    assert_eq!(rig.ledger.replies_to_post("chat"), Ok(vec![]));
    rig.pass_minutes(31 * DAY);
    assert_eq!(rig.state(&id), None);
}
