//! What a daemon finds when it starts.

use super::*;

#[test]
fn a_session_that_no_record_knows_is_adopted_under_either_form_of_name() {
    for session in [
        "docs-shuttle".to_owned(),
        format!("old-name-{}-shuttle", Key::of_uid("docs")),
    ] {
        let mut case = Case::new(Kind::Oneshot);
        case.world.stray_sessions = vec!["other-shuttle".to_owned(), session.clone()];
        assert_eq!(case.answer(), format!("running: Adopt({session:?})"));
    }
}

#[test]
fn a_session_that_only_shares_the_name_of_a_task_at_rest_is_left_alone() {
    for (status, reason) in [(Status::Closed, "closed"), (Status::Open, "draft")] {
        let mut case = Case::new(Kind::Oneshot);
        case.doc.status = Some(status);
        case.world.stray_sessions = vec!["docs-shuttle".to_owned()];
        assert_eq!(case.answer(), reason);
        case.doc.launch(&mut Record::default(), case.now);
        assert_eq!(case.answer(), r#"running: Adopt("docs-shuttle")"#);
    }
}

#[test]
fn the_quarantine_holds_only_what_was_armed_and_idle_at_boot() {
    let mut case = Case::new(Kind::Oneshot);
    let tasks = [
        case.doc.clone(),
        Doc::new("draft", Kind::Oneshot, Status::Open),
        Doc::new("role", Kind::Standing, Status::Active),
    ];
    let at_boot = World {
        tasks: tasks.iter().map(|doc| Arc::new(doc.task())).collect(),
        ..case.world.clone()
    };
    let quarantine = Quarantine::begin(QuarantineCause::FirstBoot, &at_boot, case.now).unwrap();
    assert_eq!(Vec::from_iter(quarantine.held.clone()), [case.doc.key()]);
    case.world.quarantine = Some(quarantine);
    assert_eq!(case.answer(), "boot_quarantine");
    case.verb(RESUME);
    assert_eq!(case.answer(), LAUNCH);
}

#[test]
fn a_boot_is_doubted_when_first_late_looping_or_configured() {
    let now = at("2026-01-03T00:00:00Z");
    let minutes_ago = |minutes: i64| now.as_millisecond() - minutes * 60_000;
    let cause = |last_beat, boots: &[i64], was_stopped, auto_release| {
        let previous = Heartbeat {
            at: minutes_ago(last_beat),
            boots: boots.iter().copied().map(minutes_ago).collect(),
            ..Heartbeat::default()
        };
        QuarantineCause::at_boot(
            Some(&previous),
            &Heartbeat::boots_after(Some(&previous), was_stopped, now),
            auto_release,
            now,
        )
    };
    assert_eq!(
        QuarantineCause::at_boot(None, &[], Some(true), now),
        Some(QuarantineCause::FirstBoot)
    );
    assert_eq!(cause(23 * 60, &[2000], false, None), None);
    assert_eq!(
        cause(25 * 60, &[2000], true, None),
        Some(QuarantineCause::LongDown)
    );
    assert_eq!(cause(1, &[11, 5, 2], false, None), None);
    assert_eq!(
        cause(1, &[9, 5, 2], false, None),
        Some(QuarantineCause::CrashLoop)
    );
    assert_eq!(cause(1, &[9, 5, 2], true, None), None);
    assert_eq!(cause(-420, &[-60, -240, -400], false, None), None);
    assert_eq!(
        cause(-3, &[1, -1, -2], false, None),
        Some(QuarantineCause::CrashLoop)
    );
    assert_eq!(
        cause(1, &[60], true, Some(false)),
        Some(QuarantineCause::Configured)
    );
}
