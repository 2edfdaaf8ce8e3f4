//! Keeping up with one worker. It sleeps until a file changes or, where that matters, the screen does.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use harness::{Harness, Reading};
use jiff::SignedDuration;
use lifecycle::{Activity, Key, Run};
use runtime::Tasks;
use tokio::time::{Instant, sleep, sleep_until};

use super::bells::Bell;
use crate::tally::Counter;
use crate::{Control, Error, LiveWorker, Site, Tmux};

/// A change is usually several writes.
const SETTLE: Duration = Duration::from_millis(15);
/// A screen that keeps moving while the state stays the same, as a spinner does, is read ever less.
const FIRST_SCREEN_PAUSE: Duration = Duration::from_millis(200);
const LAST_SCREEN_PAUSE: Duration = Duration::from_secs(60);
/// A report makes the dispatcher plan, so a busy worker's time is refreshed only this often.
const TIME_STEP: SignedDuration = SignedDuration::from_secs(10);

pub(crate) async fn follow(control: Control, worker: Arc<LiveWorker>, tasks: Tasks<Infallible>) {
    let mut follower = Follower {
        key: worker.key.clone(),
        run: worker.run.clone(),
        files: control.bells().bell(),
        output: control.bells().bell(),
        counter: Counter::default(),
        screen: None,
        screen_pause: FIRST_SCREEN_PAUSE,
        read: Activity::default(),
        reported: None,
    };
    loop {
        let caller = control.clone();
        let look = move || {
            follower.look(&caller);
            (follower, caller.bells().audit_interval())
        };
        let audit;
        (follower, audit) = tasks.blocking(look).await;
        let next_screen = Instant::now() + follower.screen_pause;
        let has_printed = tokio::select! {
            () = follower.files.rung() => false,
            () = follower.output.rung() => true,
            () = sleep(audit) => false,
        };
        if has_printed {
            follower.screen = None;
            tokio::select! {
                () = follower.files.rung() => {}
                () = sleep_until(next_screen) => {}
            }
        }
        sleep(SETTLE).await;
    }
}

struct Follower {
    key: Key,
    run: Run,
    files: Bell,
    /// Rung by tmux at the first output after each reading of the screen.
    output: Bell,
    counter: Counter,
    /// The screen, while nothing has been printed since it was read.
    screen: Option<String>,
    screen_pause: Duration,
    /// What the files alone last showed.
    read: Activity,
    reported: Option<Activity>,
}

impl Follower {
    fn look(&mut self, control: &Control) {
        let site = control.site();
        let reading = self.read_and_aim(control, &site);
        if reading.session.is_some()
            && reading.session != self.run.session_uuid
            && let Err(error) = self.record_session(&site)
        {
            tracing::warn!(key = %self.key, "cannot record a worker's session: {error}");
        }
        if self.read != reading.activity {
            self.read = reading.activity.clone();
            (self.screen, self.screen_pause) = (None, FIRST_SCREEN_PAUSE);
        }
        let harness = Harness::from_name(&self.run.harness);
        let activity = match reading.wants_screen.then(|| self.screen(&site)).flatten() {
            Some(screen) => harness.with_screen(reading.activity, screen),
            None => reading.activity,
        };
        if self
            .reported
            .as_ref()
            .is_some_and(|reported| is_much_the_same(reported, &activity))
        {
            return;
        }
        self.screen_pause = FIRST_SCREEN_PAUSE;
        self.reported = Some(activity.clone());
        control.report(&self.run.token, activity);
    }

    fn read_and_aim(&mut self, control: &Control, site: &Site) -> Reading {
        let heard = site.run_dir(&self.key, &self.run).heard_file();
        loop {
            let mut reading = site.read_state(&self.key, &self.run);
            let run = Run {
                session_uuid: reading.session.clone(),
                ..self.run.clone()
            };
            self.counter.count(control, &self.key, &run);
            reading.sources.extend(self.counter.transcripts());
            reading.sources.push(heard.clone());
            if !self.files.aim(&reading.sources) {
                return reading;
            }
        }
    }

    fn record_session(&mut self, site: &Site) -> Result<(), Error> {
        let mut locked = site.records.lock(&self.key)?;
        if locked
            .record
            .run
            .as_ref()
            .is_some_and(|run| run.token == self.run.token)
        {
            site.note_session(&mut locked)?;
            self.run.session_uuid = locked.record.run.and_then(|run| run.session_uuid);
        }
        Ok(())
    }

    fn screen(&mut self, site: &Site) -> Option<&str> {
        if self.screen.is_none() {
            let (pane, process) = self.run.pane().zip(self.run.process())?;
            let signal = site.run_dir(&self.key, &self.run).file("printed");
            // An adopted worker has no directory yet.
            fiber::fs::create_private_dir(signal.parent()?).ok();
            self.output.aim(std::slice::from_ref(&signal));
            self.screen = Tmux::holding(site.env(), pane)
                .screen(process, Some(&signal))
                .ok();
            self.screen_pause = (self.screen_pause * 5 / 4).min(LAST_SCREEN_PAUSE);
        }
        self.screen.as_deref()
    }
}

fn is_much_the_same(reported: &Activity, new: &Activity) -> bool {
    let is_recent = match reported.at.zip(new.at) {
        Some((reported, new)) => new.duration_since(reported) < TIME_STEP,
        None => reported.at == new.at,
    };
    is_recent
        && (reported.phase, &reported.detail, reported.reset) == (new.phase, &new.detail, new.reset)
}
