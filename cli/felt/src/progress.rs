//! A line on a terminal's standard error that says how far slow work has come.

use std::io::{IsTerminal, Write, stderr};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

/// Quicker work shows nothing.
const DELAY: Duration = Duration::from_millis(300);
const REDRAW: Duration = Duration::from_millis(100);
const CLEAR: &str = "\r\x1b[K";

static IS_DRAWN: AtomicBool = AtomicBool::new(false);

/// Has slow work show its progress, if standard error is a terminal that can take it back.
pub fn show_progress() {
    if stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|term| term != "dumb") {
        fiber::progress::show_with(draw);
    }
}

/// Takes the line away, until it is next drawn. Hold the lock on standard error to write in its place.
pub(crate) fn clear() {
    if IS_DRAWN.swap(false, Relaxed) {
        let _ = stderr().write_all(CLEAR.as_bytes());
    }
}

struct Line {
    end: mpsc::Sender<()>,
    drawing: Option<JoinHandle<()>>,
}

fn draw(what: &'static str, done: Arc<AtomicUsize>, steps: usize) -> Box<dyn Sync> {
    let (end, ended) = mpsc::channel();
    let drawing = std::thread::Builder::new().spawn(move || {
        let mut wait = DELAY;
        while ended.recv_timeout(wait) == Err(mpsc::RecvTimeoutError::Timeout) {
            let line = match steps {
                0 => format!("{CLEAR}{what}"),
                _ => format!("{CLEAR}{what}: {} of {steps}", done.load(Relaxed)),
            };
            let mut stderr = stderr().lock();
            IS_DRAWN.store(stderr.write_all(line.as_bytes()).is_ok(), Relaxed);
            wait = REDRAW;
        }
    });
    Box::new(Line {
        end,
        drawing: drawing.ok(),
    })
}

impl Drop for Line {
    fn drop(&mut self) {
        let _ = self.end.send(());
        self.drawing.take().map(JoinHandle::join);
        clear();
    }
}
