//! When a worker runs, and what its terminal shows.

use dispatch::{ControlMode, Shown};
use jiff::Timestamp;
use lifecycle::{Schedule, ScheduleSpec};

/// A schedule's runs come in order, on the minute, and looking back finds each.
pub(super) fn schedules(input: &[u8]) {
    let spec = ScheduleSpec {
        expr: String::from_utf8_lossy(input).into_owned(),
        tz: "Europe/Paris".to_owned(),
    };
    let Ok(schedule) = Schedule::new(&spec) else {
        return;
    };
    assert!(!schedule.words().is_empty());
    // Two minutes before the clocks there go forward.
    let mut last: Timestamp = "2030-03-31T00:58:00Z".parse().unwrap();
    for run in schedule.runs_after(last).take(3) {
        assert!(run > last && run.as_second() % 60 == 0);
        assert_eq!(schedule.last_by(run), Some(run));
        last = run;
    }
}

/// Nothing is shown before the pane is known to be the worker's, and its output arrives whole.
pub(super) fn control_mode(input: &[u8]) {
    let shown = |said: &[u8]| -> Vec<Shown> {
        let process = r#"{"pid": 7, "started": "", "pane_id": "%0"}"#;
        let mut mode = ControlMode::new(serde_json::from_str(process).unwrap());
        let lines = said.split(|byte| *byte == b'\n');
        lines
            .map_while(|line| mode.read(line.to_vec()))
            .flatten()
            .collect()
    };
    assert!(matches!(shown(input)[..], [] | [Shown::Screen { .. }, ..]));

    let mut said = b"%begin 1\n7 80 24 0 0 0 23\n%end 1\n%begin 2\n%end 2\n%output %0 ".to_vec();
    for &byte in input {
        match byte {
            ..b' ' | b'\\' => said.extend(format!("\\{byte:03o}").bytes()),
            _ => said.push(byte),
        }
    }
    assert_eq!(shown(&said)[1..], [Shown::Output(input.to_vec())]);
}
