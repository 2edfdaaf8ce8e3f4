use jiff::SignedDuration;
use lifecycle::{Schedule, ScheduleSpec};

use crate::model::at;

fn schedule(expr: &str, tz: &str) -> Result<Schedule, String> {
    Schedule::new(&ScheduleSpec {
        expr: expr.to_owned(),
        tz: tz.to_owned(),
    })
    .map_err(|fault| fault.to_string())
}

fn check(expr: &str, tz: &str, from: &str, expected: &[&str]) {
    let schedule = schedule(expr, tz).unwrap();
    let ticks = std::iter::successors(schedule.next_after(at(from)), |tick| {
        schedule.next_after(*tick)
    });
    assert_eq!(
        ticks
            .take(expected.len().max(1))
            .map(|tick| schedule.display(tick))
            .collect::<Vec<_>>(),
        expected,
        "{expr}"
    );
}

#[test]
fn the_grammar() {
    let thursday = "2026-01-01T00:00:00Z";
    check(
        "5/25 0 * * ?",
        "UTC",
        thursday,
        &[
            "2026-01-01T00:05:00Z",
            "2026-01-01T00:30:00Z",
            "2026-01-01T00:55:00Z",
        ],
    );
    check(
        "0 9 * Jan MON-tue",
        "UTC",
        thursday,
        &["2026-01-05T09:00:00Z", "2026-01-06T09:00:00Z"],
    );
    check(
        "0 0 * * 5/2",
        "UTC",
        thursday,
        &["2026-01-02T00:00:00Z", "2026-01-09T00:00:00Z"],
    );
    check(
        "0 0 3 * mon",
        "UTC",
        thursday,
        &["2026-01-03T00:00:00Z", "2026-01-05T00:00:00Z"],
    );
    check(
        "0 0 */2 * fri",
        "UTC",
        thursday,
        &["2026-01-02T00:00:00Z", "2026-01-03T00:00:00Z"],
    );
    check(
        "0 0 */1 * fri",
        "UTC",
        thursday,
        &["2026-01-02T00:00:00Z", "2026-01-09T00:00:00Z"],
    );
    check(
        "TZ=Asia/Tokyo 0 10 * * *",
        "UTC",
        thursday,
        &["2026-01-01T10:00:00+09:00"],
    );
    check(
        "0 0 29 2 *",
        "Europe/Paris",
        thursday,
        &["2028-02-29T00:00:00+01:00"],
    );
    check("0 0 30 2 *", "UTC", thursday, &[]);
}

#[test]
fn what_is_refused_names_its_field() {
    for expr in [
        "",
        "@daily",
        "0 0 * * 7",
        "0 0 L * *",
        "0 0 0 * * *",
        "0 9-5 * * *",
        "*/0 * * * *",
        "60 * * * *",
        "0 0 * * mon#2",
    ] {
        assert!(
            schedule(expr, "UTC")
                .unwrap_err()
                .starts_with("schedule.expr: "),
            "{expr}"
        );
    }
    for tz in ["", "Mars/Olympus", "Etc/Unknown", "../../etc/passwd"] {
        assert!(
            schedule("0 9 * * *", tz)
                .unwrap_err()
                .starts_with("schedule.tz: "),
            "{tz}"
        );
    }
}

#[test]
fn a_skipped_wall_time_does_not_fire_and_a_repeated_one_fires_twice() {
    check(
        "30 2 * * *",
        "Europe/Paris",
        "2026-03-28T12:00:00Z",
        &["2026-03-30T02:30:00+02:00"],
    );
    let twice = [
        "2026-10-25T02:30:00+02:00",
        "2026-10-25T02:30:00+01:00",
        "2026-10-26T02:30:00+01:00",
    ];
    check("30 2 * * *", "Europe/Paris", "2026-10-24T12:00:00Z", &twice);
}

#[test]
fn the_last_tick_and_the_next_have_none_between_them() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let expr = format!(
            "{} {} * * {}",
            rng.choice(["*", "*/7", "30"]).unwrap(),
            rng.choice(["*", "1-3", "2"]).unwrap(),
            rng.choice(["*", "0"]).unwrap()
        );
        let schedule = schedule(
            &expr,
            rng.choice(["America/New_York", "Australia/Lord_Howe", "UTC"])
                .unwrap(),
        )
        .unwrap();
        let now =
            at("2026-01-01T00:00:00Z") + SignedDuration::from_millis(rng.i64(0..365 * 86_400_000));
        let (last, next) = (
            schedule.last_by(now).unwrap(),
            schedule.next_after(now).unwrap(),
        );
        assert!(last <= now && now < next, "{expr} at {now}");
        assert_eq!(schedule.next_after(last), Some(next), "{expr} at {now}");
    }
}
