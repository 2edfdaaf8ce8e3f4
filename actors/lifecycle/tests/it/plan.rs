//! What `plan` answers, case by case.

use std::path::Path;
use std::sync::Arc;

use fiber::Status;
use jiff::{SignedDuration, Timestamp};
use lifecycle::*;

use crate::model::{Doc, HOST, agents, at};

/// One task and its record, on a host whose clock the test moves.
struct Case {
    doc: Doc,
    record: Record,
    world: World,
    now: Timestamp,
}

impl Case {
    fn new(kind: Kind) -> Self {
        let world = World::new(HOST.to_owned(), 10, agents());
        Self {
            doc: Doc::new("docs", kind, Status::Active),
            record: Record::default(),
            world,
            now: at("2026-01-01T12:00:00Z"),
        }
    }

    fn running(kind: Kind) -> Self {
        let mut case = Self::new(kind);
        case.doc.launch(&mut case.record, case.now);
        case.see(Liveness::Alive, Phase::Unknown);
        case
    }

    fn see(&mut self, liveness: Liveness, phase: Phase) {
        self.world.workers.insert(
            self.doc.key(),
            Worker {
                liveness,
                activity: Activity {
                    phase,
                    ..Activity::default()
                },
            },
        );
    }

    fn wait(&mut self, seconds: i64) {
        self.now += SignedDuration::from_secs(seconds);
    }

    fn verb(&mut self, verb: Verb) {
        self.wait(1);
        self.doc
            .apply(&verb, &mut self.record, false, self.now)
            .unwrap();
    }

    fn worker_closes(&mut self) {
        self.doc
            .apply(
                &Verb::Close {
                    verdict: None,
                    kill: false,
                },
                &mut self.record,
                true,
                self.now,
            )
            .unwrap();
    }

    fn end(&mut self) {
        self.doc.end(&mut self.record, self.now);
        self.world.workers.clear();
    }

    fn crash_after(&mut self, seconds: i64) {
        self.doc.launch(&mut self.record, self.now);
        self.wait(seconds);
        self.end();
    }

    /// The reason's code and the step, after any amendment to the record has been made.
    fn answer(&mut self) -> String {
        let mut world = self.world.clone();
        world.tasks.insert(0, Arc::new(self.doc.task()));
        world
            .records
            .insert(self.doc.key(), Arc::new(self.record.clone()));
        let plan = plan(&world, self.now);
        let reason = plan.reasons[0].code();
        match plan
            .steps
            .iter()
            .find(|step| step.key == self.doc.key())
            .map(|step| &step.todo)
        {
            None => reason.to_owned(),
            Some(Todo::Amend(record)) => {
                self.record = (**record).clone();
                self.answer()
            }
            Some(todo) => format!("{reason}: {todo:?}"),
        }
    }
}

const LAUNCH: &str = "starting: Launch";
const RESUME: Verb = Verb::Resume { project_dir: None };

#[test]
fn only_an_armed_task_of_this_host_starts() {
    let answer = |change: fn(Doc) -> Doc| {
        let mut case = Case::new(Kind::Oneshot);
        case.doc = change(case.doc);
        case.answer()
    };
    assert_eq!(answer(|doc| doc), LAUNCH);
    assert_eq!(
        answer(|doc| Doc {
            status: Some(Status::Open),
            ..doc
        }),
        "draft"
    );
    assert_eq!(
        answer(|doc| Doc {
            status: Some(Status::Closed),
            ..doc
        }),
        "closed"
    );
    assert_eq!(
        answer(|doc| Doc {
            status: None,
            ..doc
        }),
        "no_status"
    );
    assert_eq!(
        answer(|doc| doc.with(&["shuttle", "host"], "Here")),
        "homed_elsewhere"
    );
    assert_eq!(answer(|doc| doc.with(&["shuttle", "host"], "")), "no_host");
    assert_eq!(
        answer(|doc| doc.with(&["shuttle", "agent"], "nobody")),
        "invalid"
    );
    assert_eq!(
        answer(|doc| doc.with(&["shuttle", "runtime", "dispatched_at"], "noon")),
        "invalid"
    );
    assert_eq!(
        answer(|doc| doc.with(&["shuttle"], true)),
        "no_shuttle_block"
    );
}

#[test]
fn a_worker_that_cannot_be_seen_is_never_replaced() {
    let mut case = Case::running(Kind::Oneshot);
    case.see(
        Liveness::Unknown("on another node".to_owned()),
        Phase::Unknown,
    );
    case.wait(1_000_000);
    case.verb(RESUME);
    assert_eq!(case.answer(), "liveness_unknown");
    case.see(Liveness::Dead, Phase::Unknown);
    assert_eq!(case.answer(), "running: End");
}

#[test]
fn a_record_that_cannot_be_read_may_hide_a_worker() {
    let mut case = Case::new(Kind::Oneshot);
    case.world
        .damaged_records
        .insert(case.doc.key(), "damaged".to_owned());
    assert_eq!(case.answer(), "liveness_unknown");
}

#[test]
fn crashes_wait_longer_each_time_until_the_breaker_parks_the_task() {
    let mut case = Case::new(Kind::Oneshot);
    for (wait, code) in [
        (0, ""),
        (1, "backoff"),
        (2, "backoff"),
        (4, "backoff"),
        (600, "resume_loop"),
        (600, "resume_loop"),
    ] {
        case.crash_after(1);
        if wait > 0 {
            case.wait(wait - 1);
            assert_eq!(case.answer(), code);
            case.wait(1);
        }
        assert_eq!(case.answer(), LAUNCH);
    }
    case.crash_after(90);
    assert_eq!(case.answer(), LAUNCH, "a long run resets the count");
}

#[test]
fn quick_handoffs_relaunch_at_once_but_also_trip_the_breaker() {
    let mut case = Case::new(Kind::Oneshot);
    for _ in 0..5 {
        assert_eq!(case.answer(), LAUNCH);
        case.doc.launch(&mut case.record, case.now);
        case.verb(Verb::Handoff);
        case.end();
    }
    assert_eq!(case.answer(), "resume_loop");
    case.verb(RESUME);
    assert_eq!(case.answer(), LAUNCH);
}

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

#[test]
fn a_file_that_vanishes_kills_no_worker_and_one_that_changes_its_uid_starts_no_second() {
    let mut case = Case::running(Kind::Oneshot);
    case.world
        .records
        .insert(case.doc.key(), Arc::new(case.record.clone()));
    assert_eq!(plan(&case.world, case.now).steps, []);

    case.world.tasks = vec![Arc::new(Task {
        key: Key::of_uid("new"),
        ..case.doc.task()
    })];
    let plan = plan(&case.world, case.now);
    assert_eq!((plan.steps, plan.reasons), (vec![], vec![Reason::Running]));
}

#[test]
fn an_old_commit_is_held_until_a_verb() {
    let mut case = Case::new(Kind::Oneshot);
    let before_the_run = case.doc.clone();
    case.doc.launch(&mut case.record, case.now);
    let during_the_run = case.doc.clone();
    case.worker_closes();
    case.end();
    for old in [before_the_run, during_the_run] {
        case.doc = old;
        assert_eq!(case.answer(), "rolled_back");
    }
    case.verb(RESUME);
    assert_eq!(case.answer(), LAUNCH);
}

#[test]
fn a_run_begun_elsewhere_is_held_until_it_ends_or_a_verb() {
    let mut case = Case::new(Kind::Oneshot);
    case.doc = case.doc.with(
        &["shuttle", "runtime"],
        serde_json::json!({"host": "there", "dispatched_at": "2026-01-01T11:00:00Z"}),
    );
    assert_eq!(case.answer(), "foreign_run");
    let unended = case.doc.clone();
    case.verb(Verb::Handoff);
    assert_eq!(case.answer(), LAUNCH);
    case.doc = unended;
    case.verb(RESUME);
    assert_eq!(case.answer(), LAUNCH);
}

#[test]
fn a_run_that_ends_after_its_task_moved_host_is_concluded_for_the_new_owner() {
    let mut case = Case::running(Kind::Oneshot);
    case.doc = case.doc.with(&["shuttle", "host"], "there");
    assert_eq!(case.answer(), "running");
    case.end();
    assert!(case.doc.task().markers().is_clean());
}

#[test]
fn of_two_files_with_one_uid_only_the_one_that_a_verb_then_names_runs() {
    let mut case = Case::new(Kind::Oneshot);
    case.verb(RESUME);
    let copy = Task {
        id: "copy".to_owned(),
        path: "/s/.felt/copy/copy.md".into(),
        ..case.doc.task()
    };
    case.world.duplicates.insert(
        case.doc.key(),
        vec![case.doc.task().path, copy.path.clone()],
    );
    case.world.tasks.push(Arc::new(copy));
    assert_eq!(case.answer(), "duplicate_uid");
    case.verb(RESUME);
    assert_eq!(case.answer(), LAUNCH);
}

#[test]
fn a_busy_repository_holds_new_work_but_not_a_crashed_worker() {
    let mut case = Case::new(Kind::Oneshot);
    case.world
        .busy_stores
        .insert(Path::new("/s").into(), "merge".to_owned());
    assert_eq!(case.answer(), "repository_busy");
    case.world.tasks.push(Arc::new(case.doc.task()));
    assert_eq!(
        plan(&case.world, case.now).wake_at,
        Some(case.now + SignedDuration::from_millis(250))
    );
    case.world.tasks.clear();
    case.crash_after(5);
    assert_eq!(case.answer(), LAUNCH);
}

#[test]
fn a_killed_task_waits_for_a_verb_or_for_being_disarmed() {
    let mut case = Case::new(Kind::Oneshot);
    case.record.killed = true;
    assert_eq!(case.answer(), "killed");
    case.doc.edit(&[Edit::Status(Status::Open)]);
    assert_eq!(case.answer(), "draft");
    case.doc.edit(&[Edit::Status(Status::Active)]);
    assert_eq!(case.answer(), LAUNCH);
}

#[test]
fn a_worker_whose_fiber_is_gone_gives_up_its_slot_when_its_turn_ends() {
    let mut case = Case::running(Kind::Oneshot);
    case.world.max_workers = 1;
    case.world
        .records
        .insert(case.doc.key(), Arc::new(case.record.clone()));
    case.world.tasks = vec![Arc::new(
        Doc::new("next", Kind::Oneshot, Status::Active).task(),
    )];
    assert_eq!(plan(&case.world, case.now).steps, []);
    case.see(Liveness::Alive, Phase::Waiting);
    let steps = plan(&case.world, case.now).steps;
    assert_eq!(
        Vec::from_iter(steps.iter().map(|step| &step.todo)),
        [&Todo::Launch]
    );
}

#[test]
fn the_oldest_tasks_get_the_free_slots() {
    let mut world = World::new(HOST.to_owned(), 2, agents());
    let made = |id, day| Doc {
        created_at: at(&format!("2026-01-0{day}T00:00:00Z")),
        ..Doc::new(id, Kind::Oneshot, Status::Active)
    };
    world.tasks = [made("a", 3), made("c", 1), made("b", 1)]
        .iter()
        .map(|doc| Arc::new(doc.task()))
        .collect();
    let plan = plan(&world, at("2026-02-01T00:00:00Z"));
    let started: Vec<_> = plan
        .steps
        .iter()
        .map(|step| step.task.as_ref().unwrap().id.as_str())
        .collect();
    assert_eq!(started, ["b", "c"]);
    assert_eq!(plan.reasons[0], Reason::Queued { max_workers: 2 });
}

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
    assert_eq!(
        cause(1, &[60], true, Some(false)),
        Some(QuarantineCause::Configured)
    );
}

#[test]
fn a_standing_role_that_slept_through_many_ticks_catches_up_once() {
    let mut case = Case::new(Kind::Standing);
    assert_eq!(case.answer(), "scheduled");
    case.wait(5 * 86_400);
    assert_eq!(case.answer(), LAUNCH);
    case.crash_after(60);
    assert_eq!(
        case.doc.task().block.unwrap().runtime.run_id.unwrap(),
        "20260106T090000+0000"
    );
    case.wait(2 * 86_400);
    assert_eq!(case.answer(), "closed", "no tick fires during review");
    case.verb(Verb::Accept);
    assert_eq!(case.answer(), "scheduled");
}

#[test]
fn a_pinned_role_starts_by_itself_only_after_a_handoff() {
    let mut case = Case::new(Kind::Pinned);
    assert_eq!(case.answer(), "awaits_dispatch");
    case.doc.launch(&mut case.record, case.now);
    case.verb(Verb::Handoff);
    case.end();
    assert_eq!(case.answer(), LAUNCH);
}

#[test]
fn a_role_whose_run_died_unrecorded_is_moved_on_unless_it_was_ad_hoc() {
    let answer = |kind, run_id: &str| {
        let mut case = Case::new(kind);
        let runtime = serde_json::json!({"dispatched_at": "2026-01-01T11:00:00Z", "handed_off_at": "2026-01-01T10:30:00Z", "run_id": run_id});
        case.doc = case.doc.with(&["shuttle", "runtime"], runtime);
        case.answer()
    };
    assert_eq!(
        answer(Kind::Standing, "20260101T090000+0000"),
        "closed: ConcludeOrphan"
    );
    assert_eq!(answer(Kind::Standing, "adhoc-1"), "scheduled");
    assert_eq!(answer(Kind::Pinned, ""), "awaits_dispatch: ConcludeOrphan");
}

#[test]
fn only_a_warm_cut_off_oneshot_resumes_by_itself() {
    let start = |kind, resume_mode, hands_off, written_after: Option<i64>, now_after: i64| {
        let mut case = Case::running(kind);
        let began = case.now;
        if hands_off {
            case.verb(Verb::Handoff);
        }
        let minutes = |minutes| began + SignedDuration::from_mins(minutes);
        let launch = Launch {
            resume_mode,
            ..Launch::default()
        };
        launch
            .start(
                &case.doc.task().block.unwrap(),
                |_| written_after.map(minutes),
                minutes(now_after),
            )
            .unwrap()
            != Start::Fresh
    };
    assert!(start(Kind::Oneshot, ResumeMode::Auto, false, Some(1), 45));
    assert!(!start(Kind::Oneshot, ResumeMode::Auto, false, Some(1), 47));
    assert!(!start(Kind::Oneshot, ResumeMode::Auto, false, Some(-1), 2));
    assert!(!start(Kind::Oneshot, ResumeMode::Auto, false, None, 2));
    assert!(!start(Kind::Oneshot, ResumeMode::Auto, true, Some(1), 2));
    assert!(!start(Kind::Pinned, ResumeMode::Auto, false, Some(1), 2));
    assert!(start(Kind::Pinned, ResumeMode::Continue, false, Some(1), 2));
    assert!(start(Kind::Oneshot, ResumeMode::Previous, true, None, 500));
    assert!(!start(Kind::Oneshot, ResumeMode::Fresh, false, Some(1), 2));
}
