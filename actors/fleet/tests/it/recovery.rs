use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, Instant};

use config::Env;
use fleet::recovery::{Action, Cascade, Outcome, State};
use fleet::{Fleet, Links};
use proptest::prelude::*;
use runtime::Tree;
use stores::{LiveSettings, Settings};

const POLL: Duration = Duration::from_secs(5);

fn failed() -> Outcome {
    Outcome::Failed("no".into())
}

/// The remedies tried in an hour in which `outcome` decides each action, with their seconds.
fn story(has_tunnel: bool, mut outcome: impl FnMut(Action) -> Outcome) -> (String, Cascade) {
    let start = Instant::now();
    let (mut cascade, mut told) = (Cascade::new(POLL, has_tunnel, start), Vec::new());
    while let (action, due) = cascade.next()
        && due - start < Duration::from_secs(3600)
    {
        if action != Action::Probe {
            told.push(format!("{action:?} {}", (due - start).as_secs()));
        }
        cascade.advance(outcome(action), due);
    }
    (told.join(", "), cascade)
}

fn silent_with_check(check: Outcome) -> impl FnMut(Action) -> Outcome {
    move |action| match action {
        Action::Probe => failed(),
        Action::Check => check.clone(),
        Action::Bounce | Action::Restart => Outcome::Done,
    }
}

#[test]
fn two_failures_in_a_row_start_nothing() {
    let mut outcomes = [failed(), failed(), Outcome::Done].into_iter().cycle();
    assert_eq!(story(true, |_| outcomes.next().unwrap()).0, "");
}

#[test]
fn a_daemon_that_stays_down_is_started_three_times() {
    let (told, cascade) = story(true, silent_with_check(Outcome::DaemonIsDown));
    assert_eq!(
        told,
        "Bounce 15, Check 20, Restart 20, Bounce 60, Check 65, Restart 65, Bounce 195, Check 200, Restart 200"
    );
    assert_eq!((cascade.state(), cascade.attempt), (State::Tripped, 3));
}

#[test]
fn a_daemon_that_answers_on_its_own_host_has_only_its_tunnel_restarted() {
    let (told, _) = story(true, silent_with_check(Outcome::Done));
    assert!(
        told.starts_with("Bounce 15, Check 20, Bounce 20, Bounce 55"),
        "{told}"
    );
    let (told, _) = story(false, silent_with_check(Outcome::Done));
    assert_eq!(told, "Check 15, Check 45, Check 165");
}

#[test]
fn a_host_that_ssh_cannot_reach_keeps_that_as_its_error() {
    let refused = Outcome::Failed("Permission denied".into());
    let (told, cascade) = story(false, silent_with_check(refused));
    assert_eq!(told, "Check 15, Check 45, Check 165");
    assert_eq!(cascade.last_error.as_deref(), Some("Permission denied"));
}

#[test]
fn a_reset_buys_one_pass_and_an_answer_ends_it_all() {
    let (_, mut cascade) = story(false, |_| failed());
    let now = cascade.next().1;
    assert!(cascade.reset(now) && !cascade.reset(now));
    assert_eq!(cascade.next(), (Action::Check, now));
    cascade.advance(failed(), now);
    assert_eq!(cascade.state(), State::Tripped);
    assert_eq!(
        cascade.next(),
        (Action::Probe, now + Duration::from_secs(60))
    );
    cascade.advance(Outcome::Done, now);
    assert_eq!((cascade.state(), cascade.attempt), (State::Healthy, 0));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_restart_only_follows_a_check_that_found_no_daemon(
        has_tunnel: bool,
        choices in prop::collection::vec(0..3, 1..40),
    ) {
        let (mut choices, mut last) = (choices.into_iter().cycle(), Outcome::Done);
        let (told, cascade) = story(has_tunnel, |action| {
            assert_eq!(action == Action::Restart, last == Outcome::DaemonIsDown);
            last = match (action, choices.next()) {
                (Action::Probe, _) | (_, Some(0)) => failed(),
                (Action::Check, Some(1)) => Outcome::DaemonIsDown,
                _ => Outcome::Done,
            };
            last.clone()
        });
        prop_assert_eq!((told.matches("Check").count(), cascade.state()), (3, State::Tripped));
    }
}

#[tokio::test(start_paused = true)]
async fn the_actor_trips_stays_tripped_through_a_crash_and_takes_a_reset() {
    let home = tempfile::tempdir().unwrap();
    let (ssh, calls) = (home.path().join("ssh"), home.path().join("calls"));
    let script = "#!/bin/sh\necho >> \"$HOME/calls\"; echo 'No route' >&2; exit 255\n";
    std::fs::write(&ssh, script).unwrap();
    std::fs::set_permissions(&ssh, PermissionsExt::from_mode(0o755)).unwrap();
    let env = Env::with_home(&home)
        .with("PATH", &home)
        .with("SHUTTLE_HOST", "hub");
    let far = config::NewRemote {
        name: "far".into(),
        url: Some(format!("unix://{}/none.sock", home.path().display())),
        ssh: Some("far".into()),
        ..Default::default()
    };
    config::Remotes::add(&env, &far).unwrap();
    let settings = LiveSettings::new(Settings::load(env).unwrap());
    let fleet = Fleet::new(settings.clone());
    let links = Links::new(fleet.clone(), home.path(), "hub").unwrap();
    let branch = fleet::recovery::branch(&fleet, &links, &settings);
    let tree = Tree::start(branch).await.unwrap();
    let after_an_hour = async || {
        tokio::time::sleep(Duration::from_secs(3600)).await;
        let calls = std::fs::read_to_string(&calls).unwrap();
        (calls.len(), fleet.recovery().report("far").state)
    };

    assert_eq!(after_an_hour().await, (3, State::Tripped));
    let error = fleet.recovery().report("far").last_error;
    assert_eq!(error.as_deref(), Some("ssh far failed: No route"));
    tree.kill("far").unwrap();
    assert_eq!(after_an_hour().await, (3, State::Tripped));
    assert!(fleet.recovery().reset("far"));
    assert_eq!(after_an_hour().await, (4, State::Tripped));
    tree.shutdown().await;
}
