use std::collections::BTreeSet;
use std::time::Duration;

use e2e::services::{Answer, Fake, Mattermost, Mishap};
use e2e::{wait_for, wait_until};
use serde_json::json;

use super::rig::Rig;

pub(super) const POLL: &str = "/users/me/channels";

pub(super) fn connect(rig: &Rig, fake: &Fake<Mattermost>, more: &[&str]) {
    rig.add(
        "mattermost",
        &[&["--url", fake.url(), "--allow", "@Ada"], more].concat(),
    );
}

#[test]
fn a_mention_begins_a_thread_that_is_followed_and_answered() {
    let (mut rig, fake) = (Rig::new(), Fake::<Mattermost>::start());
    let root = fake.with(|it| {
        it.clock = Some(it.now() - 3_600_000);
        it.say("ada", "town", "", "@bot from before the connector");
        it.clock = None;
        let chatter = it.say("ada", "town", "", "not for the bot");
        it.say("ada", "town", &chatter, "nor is this");
        it.say("eve", "town", "", "@bot from a stranger");
        let hooked = it.say("ada", "town", "", "@bot from her incoming webhook");
        it.post(&hooked)["props"]["from_webhook"] = "true".into();
        let deleted = it.say("ada", "town", "", "@bot never mind");
        it.post(&deleted)["delete_at"] = it.now().into();
        it.say("ada", "town", "", "@bot is it green?")
    });
    connect(&rig, &fake, &["--allow", "bot"]);
    let heard = rig.hear("is it green?");
    rig.reply(&heard, "it is, says @bot");
    rig.wait_for_reply(&heard, "posted");
    assert_eq!(fake.with(|it| it.bot_posts())[0]["root_id"], root);

    rig.restart();
    fake.with(|it| {
        it.say("eve", "town", &root, "a stranger in the thread");
        it.say("ada", "town", &root, "and now?");
    });
    let next = rig.hear("and now?");
    assert_eq!(next.conversation, heard.conversation);
    rig.reply_at_root(&next, &"long ".repeat(1000));
    rig.wait_for_reply(&next, "posted");
    let posts = fake.with(|it| it.bot_posts());
    assert_eq!(
        Vec::from_iter(posts.iter().map(|it| &it["root_id"])),
        [&root, "", ""]
    );
    assert_eq!(rig.deliveries().len(), 2);
}

#[test]
fn a_stranger_can_neither_take_a_listed_id_as_a_name_nor_stall_the_poll() {
    let (mut rig, fake) = (Rig::new(), Fake::<Mattermost>::start());
    let listed_id = "x7".repeat(13);
    fake.with(|it| {
        it.say(&listed_id, "town", "", "@bot under another's id");
        let deep = it.say("eve", "town", "", "with deep props");
        it.post(&deep)["props"]["deep"] = (0..150).fold(json!(0), |inner, _| json!([inner]));
        it.say("ada", "town", "", "@bot is it green?");
    });
    connect(&rig, &fake, &["--allow", &listed_id]);
    rig.hear("is it green?");
    assert_eq!(rig.deliveries().len(), 1);
}

#[test]
fn a_listed_name_proves_only_whoever_has_it_now() {
    let (mut rig, fake) = (Rig::new(), Fake::<Mattermost>::start());
    fake.with(|it| {
        it.say("eve", "town", "", "@bot while a stranger");
        it.say("ada", "town", "", "@bot while listed");
    });
    connect(&rig, &fake, &[]);
    rig.hear("while listed");

    fake.with(|it| {
        let names = [("ada", "gone"), ("eve", "ada")];
        it.renamed = (names.map(|(old, new)| (old.into(), new.into()))).into();
        it.say("ada", "town", "", "@bot after giving up the name");
        it.say("eve", "town", "", "@bot after taking it");
    });
    rig.hear("after taking it");
    assert_eq!(rig.deliveries().len(), 2);
}

#[test]
fn a_renamed_bot_answers_to_its_new_name_and_keeps_its_place() {
    let (mut rig, fake) = (Rig::new(), Fake::<Mattermost>::start());
    fake.with(|it| it.say("ada", "town", "", "@bot before"));
    connect(&rig, &fake, &[]);
    rig.hear("before");
    fake.with(|it| {
        it.renamed.insert("bot".into(), "robot".into());
        it.say("ada", "town", "", "@robot after");
    });
    rig.hear("after");

    rig.kill();
    fake.with(|it| it.say("ada", "town", "", "@robot meanwhile"));
    rig.save_an_hour_later();
    rig.start();
    rig.hear("meanwhile");
}

#[test]
fn neither_a_save_before_the_first_poll_nor_a_proxys_refusal_loses_a_post() {
    let (mut rig, fake) = (Rig::new(), Fake::<Mattermost>::start());
    rig.kill();
    connect(&rig, &fake, &[]);
    fake.with(|it| it.say("ada", "dm-ada", "", "only once said"));
    rig.save_an_hour_later();
    for pattern in ["/posts", "/users/id-ada"] {
        fake.plan(
            pattern,
            Mishap::Gets(Answer::Json(404, json!("no upstream"))),
        );
    }
    rig.start();
    rig.hear("only once said");
    fake.wait_for_mishaps();
}

#[test]
fn a_backlog_past_the_cap_has_no_holes() {
    let (mut rig, fake) = (Rig::new(), Fake::<Mattermost>::start());
    connect(&rig, &fake, &[]);
    rig.kill();
    fake.with(|it| {
        let start = it.now();
        for number in 0..1500 {
            // Seven share each millisecond, so pages end in the middle of one.
            it.clock = Some(start + number / 7);
            let mention = if number % 4 == 0 { "@bot" } else { "" };
            it.say("ada", "town", "", &format!("{mention} {number}"));
        }
    });
    rig.start();
    wait_until("the backlog is stored", || !rig.deliveries().is_empty());
    let texts = BTreeSet::from_iter(rig.deliveries().iter().map(|it| it["preview"].to_string()));
    assert_eq!(texts.len(), 375);

    fake.with(|it| it.say("ada", "town", "", "@bot in the same millisecond"));
    wait_until("the last is stored", || rig.deliveries().len() == 376);
}

#[test]
fn a_quiet_connector_makes_one_request_every_five_seconds_and_obeys_a_429() {
    let (mut rig, fake) = (Rig::new(), Fake::<Mattermost>::start());
    connect(&rig, &fake, &[]);
    wait_until("two polls", || fake.requests(POLL).len() >= 2);
    fake.plan(
        POLL,
        Mishap::Gets(Answer::Header(429, "retry-after", "7".into())),
    );
    fake.wait_for_mishaps();
    let throttled = fake.requests(POLL).len() - 1;
    // Besides the polls, the CLI and the daemon have each asked who they are.
    assert_eq!(fake.requests("").len(), throttled + 1 + 2);
    fake.with(|it| it.say("ada", "dm-ada", "", "a new direct channel"));
    rig.hear("a new direct channel");

    let polls = fake.requests(POLL);
    assert!(polls[throttled + 1] - polls[throttled] >= Duration::from_secs(7));
    let asked_who = fake.requests("/users/me ")[1];
    assert!(polls[throttled] - asked_who >= Duration::from_secs(5 * throttled as u64));
    assert!(rig.status()["last_error"].is_null());
}

#[test]
fn a_real_harness_reads_a_mention_and_answers_in_its_thread() {
    let (rig, fake) = (Rig::new(), Fake::<Mattermost>::start());
    let mock = rig.sandbox.install_harnesses(json!({}));
    rig.sandbox.write_task("triage", "open", "agent: mock-pi");
    // The second trigger lies past the preview, so only `read_message` shows it to the model.
    let question = format!(
        "@bot IN-THE-PREVIEW {} IN-THE-WHOLE",
        "and so on ".repeat(20)
    );
    let root = fake.with(|it| it.say("ada", "town", "", &question));
    connect(&rig, &fake, &["--to", "fiber:triage"]);
    let event = wait_for("the event is stored", || rig.deliveries().pop());
    let reply = json!({
        "delivery_id": event["id"], "conversation_id": event["conversation"], "message": "It is green.",
    });
    mock.set_script(json!({"turns": [
        {"when": "IN-THE-PREVIEW", "steps": [{"tool": "read_message", "input": {"id": event["id"]}}]},
        {"when": "IN-THE-WHOLE", "steps": [{"tool": "chat_reply", "input": reply}]},
    ]}));
    rig.sandbox.shuttle(["resume", "triage"]).ok();

    wait_until("the reply is posted", || {
        rig.deliveries()[0]["reply"]["state"] == "posted"
    });
    let [post] = fake.with(|it| it.bot_posts()).try_into().unwrap();
    assert_eq!(
        [&post["root_id"], &post["message"]],
        [&root, "It is green."]
    );
}
