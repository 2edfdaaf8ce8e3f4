//! When a closed or handed-off task loses its worker.

use super::*;

#[test]
fn a_closed_task_keeps_its_worker_for_thirty_seconds() {
    let mut case = Case::running(Kind::Oneshot);
    case.doc.edit(&[Edit::Status(Status::Closed)]);
    assert_eq!(case.answer(), "finishing");
    case.wait(28);
    case.verb(Verb::Close {
        verdict: Some(true),
        kill: true,
    });
    assert_eq!(
        case.answer(),
        "finishing",
        "a verdict does not cut its push short"
    );
    case.wait(1);
    assert_eq!(case.answer(), "finishing: End");
    case.end();
    assert!(case.doc.task().markers().is_clean());
}

#[test]
fn a_worker_that_closes_its_task_runs_until_its_turn_ends() {
    let mut case = Case::running(Kind::Oneshot);
    case.see(Liveness::Alive, Phase::Working);
    case.worker_closes();
    case.wait(300);
    assert_eq!(case.answer(), "finishing");
    case.see(Liveness::Alive, Phase::Waiting);
    assert_eq!(case.answer(), "finishing: End");
}

#[test]
fn a_worker_whose_task_the_user_closed_does_not_finish_a_long_turn() {
    let mut case = Case::running(Kind::Oneshot);
    case.see(Liveness::Alive, Phase::Working);
    case.verb(Verb::Close {
        verdict: None,
        kill: false,
    });
    case.wait(30);
    assert_eq!(case.answer(), "finishing: End");
}

#[test]
fn deleting_a_closed_task_does_not_spare_its_worker() {
    for phase in [Phase::Unknown, Phase::Working, Phase::Attention] {
        let mut case = Case::running(Kind::Oneshot);
        case.see(Liveness::Alive, phase);
        case.verb(Verb::Close {
            verdict: None,
            kill: false,
        });
        let mut host = Host::of([]).beside(&case);
        host.docs.clear();
        for (seconds, is_ended) in [(29, false), (1, true)] {
            host.now += SignedDuration::from_secs(seconds);
            let mut steps = host.plan().steps.into_iter();
            assert_eq!(steps.any(|step| matches!(step.todo, Todo::End)), is_ended);
        }
    }
}

#[test]
fn a_run_whose_file_is_gone_ends_as_its_task_was_last_seen() {
    for (status, ending) in [
        (Status::Closed, Ending::Closed),
        (Status::Active, Ending::Stopped),
    ] {
        let mut case = Case::running(Kind::Oneshot);
        case.see(Liveness::Alive, Phase::Working);
        case.worker_closes();
        case.doc.edit(&[Edit::Status(status)]);
        case.answer();
        lifecycle::settle(&mut case.record, None, Default::default(), HOST, case.now);
        assert_eq!(case.record.last.unwrap().ending, ending);
    }
}

#[test]
fn a_worker_that_handed_off_and_could_not_hang_up_is_ended_with_its_turn() {
    let mut case = Case::running(Kind::Oneshot);
    let answer_if_turn_ended = |case: &mut Case, at| {
        case.see(Liveness::Alive, Phase::Waiting);
        case.world
            .workers
            .get_mut(&case.doc.key())
            .unwrap()
            .activity
            .at = Some(at);
        case.answer()
    };
    let before = case.now;
    case.verb(Verb::Handoff);
    case.wait(60);
    let after = case.now;
    assert_eq!(answer_if_turn_ended(&mut case, before), "running");
    assert_eq!(answer_if_turn_ended(&mut case, after), "running: End");
}

#[test]
fn reopening_within_the_grace_keeps_the_worker() {
    let mut case = Case::running(Kind::Oneshot);
    case.worker_closes();
    case.verb(Verb::Reopen {
        as_draft: false,
        project_dir: None,
        conclude: false,
    });
    case.wait(60);
    assert_eq!(case.answer(), "running");
}
