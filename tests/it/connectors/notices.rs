//! Fibers and rooms as targets, and what a connector says unasked.

use e2e::services::{Fake, Mattermost, Mishap};
use e2e::{HOST, Ingress, wait_for, wait_until};
use serde_json::json;

use super::rig::Rig;
use super::{gmail, mattermost, telegram};

#[test]
fn an_event_starts_a_resting_fiber_only_if_the_connector_was_set_up_to() {
    let mut rig = Rig::new();
    rig.sandbox.write_task("triage", "open", "");
    rig.add(
        "webhook",
        &["--to", "fiber:triage", "--instructions", "Be brief."],
    );
    assert_eq!(
        rig.ingress
            .ingest("it", &Ingress::event("a", "waits"))
            .status,
        202
    );
    rig.restart();
    assert!(rig.sandbox.fiber_text("triage").contains("status: open"));

    rig.add("webhook", &["--to", "fiber:triage", "--start"]);
    for key in ["b", "c"] {
        rig.ingress.ingest("it", &Ingress::event(key, "starts"));
    }
    rig.restart();
    let puppet = rig.sandbox.started("triage", 1);
    rig.set_agent(rig.sandbox.scripted_worker(&puppet, "worker"));
    assert!(rig.hear("waits").text.contains("Be brief."));
    rig.hear("starts");
    rig.hear("starts");
    assert_eq!(rig.sandbox.starts("triage").len(), 1);
}

#[test]
fn a_fiber_that_moves_out_of_the_mesh_makes_its_connector_fail_until_it_is_back() {
    let rig = Rig::new();
    let path = rig.sandbox.write_task("triage", "open", "");
    let (here, flags) = (rig.sandbox.fiber_text("triage"), ["--to", "fiber:triage"]);
    let put = |text: &str| rig.sandbox.write(&path, text);
    rig.add("webhook", &flags);
    let send = || rig.ingress.ingest("it", &Ingress::event("a", "hi")).status;

    put(&here.replace(HOST, "far"));
    assert_eq!(send(), 500);
    rig.wait_for_state("failing");
    assert!(rig.connector(&["list"]).ok().contains("not in the mesh"));
    rig.try_add("webhook", "other", &["--to", "fiber:triage", "--start"])
        .fails_with("add the connector there");

    put(&here);
    assert_eq!(send(), 202);
    rig.wait_for_state("running");
}

#[test]
fn a_rooms_first_answer_is_the_only_one() {
    let mut rig = Rig::new();
    rig.agent().call("create_room", json!({"name": "ops"}));
    let mut other = rig.sandbox.scripted("bob");
    other.call("join_room", json!({"room": "ops"}));
    let fake = telegram::connect(&rig, &["--to", "#ops"]);
    fake.with(|it| _ = it.say(telegram::ADA, telegram::ADA, "anyone?"));
    let heard = rig.hear("anyone?");
    other.received("anyone?");
    rig.reply(&heard, "me");
    rig.set_agent(other);
    assert_eq!(rig.reply(&heard, "me too")["duplicate"], true);
    rig.wait_for_reply(&heard, "posted");
    assert_eq!(fake.with(|it| it.sent.len()), 1);
}

/// A worker closes its task and ends.
fn finish_a_task(rig: &Rig) {
    rig.sandbox.write_task("docs", "open", "");
    rig.sandbox.shuttle(["resume", "docs"]).ok();
    let puppet = rig.sandbox.started("docs", 1);
    rig.sandbox.tell(&puppet, "shuttle close docs; exit");
}

#[test]
fn a_review_is_told_once_and_the_answer_starts_the_fiber_again() {
    let mut rig = Rig::new();
    rig.sandbox.write_task("closed-by-hand", "closed", "");
    let fake = telegram::connect(&rig, &["--notify", "11", "--start"]);
    finish_a_task(&rig);
    let notice = wait_for("the notice", || fake.with(|it| it.sent.first().cloned()));
    let text = notice["text"].as_str().unwrap();
    assert!(
        text.starts_with(&format!("docs on {HOST} awaits your review")),
        "{text}"
    );
    wait_until("it is on record", || {
        !rig.status()["last_post_at"].is_null()
    });
    rig.restart();

    fake.with(|it| {
        it.say(telegram::ADA, telegram::ADA, "add an example")["reply_to_message"] = notice
    });
    let puppet = rig.sandbox.started("docs", 2);
    rig.set_agent(rig.sandbox.scripted_worker(&puppet, "worker"));
    let heard = rig.hear("add an example");
    rig.reply(&heard, "added");
    rig.wait_for_reply(&heard, "posted");
    let [_, reply] = fake.with(|it| it.sent.clone()).try_into().unwrap();
    fake.with(|it| it.say(telegram::ADA, telegram::ADA, "thanks")["reply_to_message"] = reply);
    rig.hear("thanks");
}

#[test]
fn a_notice_by_mail_is_sent_once_though_its_answer_is_lost() {
    let rig = Rig::new();
    let fake = gmail::connect(&rig, &["--notify", gmail::ADA]);
    fake.plan("messages/send", Mishap::LosesAnswer);
    finish_a_task(&rig);
    wait_until("it is on record", || {
        !rig.status()["last_post_at"].is_null()
    });
    fake.with(|it| {
        let [thread] = Vec::from_iter(it.sent().iter().map(|mail| mail.thread.clone()))
            .try_into()
            .unwrap();
        it.receive(gmail::ADA, "", "add an example").thread = thread;
    });
    let delivery = wait_for("the answer is stored", || rig.deliveries().pop());
    assert!(
        delivery["to"].as_str().unwrap().starts_with("fiber:"),
        "{delivery}"
    );
}

#[test]
fn a_worker_that_needs_the_user_hears_the_answer_in_that_thread() {
    let (mut rig, fake) = (Rig::new(), Fake::<Mattermost>::start());
    mattermost::connect(&rig, &fake, &["--notify", "town"]);
    rig.sandbox.write_task("docs", "open", "");
    rig.sandbox.shuttle(["resume", "docs"]).ok();
    let puppet = rig.sandbox.started("docs", 1);
    rig.set_agent(rig.sandbox.scripted_worker(&puppet, "worker"));
    rig.sandbox.tell(
        &puppet,
        r#"echo '{"phase": "attention", "reason": "which branch?"}' | shuttle hook event"#,
    );
    let notice = wait_for("the notice", || fake.with(|it| it.bot_posts().pop()));
    assert!(
        notice["message"]
            .as_str()
            .unwrap()
            .contains("needs you: which branch?"),
        "{notice}"
    );
    wait_until("it is on record", || {
        !rig.status()["last_post_at"].is_null()
    });
    fake.with(|it| it.say("ada", "town", notice["id"].as_str().unwrap(), "go ahead"));
    rig.hear("go ahead");
}

#[test]
fn an_answer_to_a_notice_that_a_crash_left_unrecorded_finds_its_fiber() {
    let (mut rig, fake) = (Rig::new(), Fake::<Mattermost>::start());
    mattermost::connect(&rig, &fake, &["--notify", "town"]);
    fake.plan("POST /api/v4/posts", Mishap::HangsAfter);
    finish_a_task(&rig);
    fake.wait_for_mishaps();
    rig.kill();
    let notice = fake.with(|it| it.bot_posts().remove(0));
    fake.with(|it| it.say("ada", "town", notice["id"].as_str().unwrap(), "go ahead"));
    rig.start();
    let delivery = wait_for("the answer is stored", || rig.deliveries().pop());
    assert!(delivery["to"].as_str().unwrap().starts_with("fiber:"));
    assert_eq!(fake.with(|it| it.bot_posts().len()), 1);
}
