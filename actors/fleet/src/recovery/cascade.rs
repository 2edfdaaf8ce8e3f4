//! What to try next for a host that has gone quiet. It reads no clock and runs nothing.

use std::time::{Duration, Instant};

use serde::Serialize;

const FAILURES_TO_ACT: u32 = 3;
const AFTER_BOUNCE: Duration = Duration::from_secs(5);
const AFTER_RESTART: Duration = Duration::from_secs(10);
/// The rests between passes. The pass after the last of them trips the breaker.
const RESTS: [Duration; 2] = [Duration::from_secs(30), Duration::from_secs(120)];
const WHILE_TRIPPED: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Healthy,
    /// The tunnel is being restarted, or the host looked at.
    Degraded,
    /// The daemon is being started.
    Reviving,
    /// A pass has failed, and another will follow.
    Unreachable,
    /// Nothing more is tried until the host answers, or a person resets this.
    Tripped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// Ask the daemon, by the usual way.
    Probe,
    /// Restart the tunnel.
    Bounce,
    /// Ask over ssh whether the daemon answers on its own host.
    Check,
    /// Start the daemon over ssh.
    Restart,
}

/// How an action came out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done,
    /// A check got in, and found no daemon.
    DaemonIsDown,
    Failed(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    Watch { failures: u32 },
    Bounce { has_checked: bool },
    AfterBounce { has_checked: bool },
    Check,
    Restart,
    AfterRestart,
    Rest,
    Tripped,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cascade {
    poll_interval: Duration,
    has_tunnel: bool,
    step: Step,
    due: Instant,
    /// Passes begun since the host last answered.
    pub attempt: u32,
    pub last_action: Option<Action>,
    pub last_error: Option<String>,
}

impl Cascade {
    /// `has_tunnel` says that this host keeps a tunnel which it can restart.
    pub fn new(poll_interval: Duration, has_tunnel: bool, now: Instant) -> Self {
        Self {
            poll_interval,
            has_tunnel,
            step: Step::Watch { failures: 0 },
            due: now + poll_interval,
            attempt: 0,
            last_action: None,
            last_error: None,
        }
    }

    pub fn state(&self) -> State {
        match self.step {
            Step::Watch { .. } => State::Healthy,
            Step::Bounce { .. } | Step::AfterBounce { .. } | Step::Check => State::Degraded,
            Step::Restart | Step::AfterRestart => State::Reviving,
            Step::Rest => State::Unreachable,
            Step::Tripped => State::Tripped,
        }
    }

    /// What to do next, and when.
    pub fn next(&self) -> (Action, Instant) {
        let action = match self.step {
            Step::Bounce { .. } => Action::Bounce,
            Step::Check => Action::Check,
            Step::Restart => Action::Restart,
            _ => Action::Probe,
        };
        (action, self.due)
    }

    /// Takes the outcome of what [`Self::next`] asked for.
    pub fn advance(&mut self, outcome: Outcome, now: Instant) {
        let action = self.next().0;
        if action != Action::Probe {
            self.last_action = Some(action);
        }
        match (action, &outcome) {
            (Action::Probe, Outcome::Done) => return self.answered(now),
            // That a probe still fails says less than why the remedy did.
            (Action::Probe, Outcome::Failed(_)) if self.last_error.is_some() => {}
            (_, Outcome::Failed(cause)) => self.last_error = Some(cause.clone()),
            (Action::Check, Outcome::Done) => {
                self.last_error = Some("the daemon runs, but cannot be reached from here".into());
            }
            (_, Outcome::DaemonIsDown) => self.last_error = Some("the daemon is down".into()),
            (_, Outcome::Done) => {}
        }
        let at_once = Duration::ZERO;
        let (step, wait) = match (self.step, outcome) {
            (Step::Watch { failures }, _) if failures + 1 < FAILURES_TO_ACT => {
                let failures = failures + 1;
                (Step::Watch { failures }, self.poll_interval)
            }
            (Step::Watch { .. } | Step::Rest, _) => (self.begin_pass(), at_once),
            (Step::Bounce { has_checked }, Outcome::Done) => {
                (Step::AfterBounce { has_checked }, AFTER_BOUNCE)
            }
            (Step::Bounce { has_checked: false } | Step::AfterBounce { has_checked: false }, _) => {
                (Step::Check, at_once)
            }
            (Step::Check, Outcome::Done) if self.has_tunnel => {
                (Step::Bounce { has_checked: true }, at_once)
            }
            (Step::Check, Outcome::DaemonIsDown) => (Step::Restart, at_once),
            (Step::Restart, Outcome::Done) => (Step::AfterRestart, AFTER_RESTART),
            _ => match RESTS.get(self.attempt as usize - 1) {
                Some(&rest) => (Step::Rest, rest),
                None => (Step::Tripped, WHILE_TRIPPED),
            },
        };
        (self.step, self.due) = (step, now + wait);
    }

    /// The daemon has answered, to a probe or to anything else.
    pub fn answered(&mut self, now: Instant) {
        *self = Self {
            last_action: self.last_action,
            ..Self::new(self.poll_interval, self.has_tunnel, now)
        };
    }

    /// Buys one more pass. False if the breaker has not tripped.
    pub fn reset(&mut self, now: Instant) -> bool {
        let is_tripped = self.step == Step::Tripped;
        if is_tripped {
            (self.step, self.due) = (self.begin_pass(), now);
        }
        is_tripped
    }

    fn begin_pass(&mut self) -> Step {
        self.attempt += 1;
        match self.has_tunnel {
            true => Step::Bounce { has_checked: false },
            false => Step::Check,
        }
    }
}
