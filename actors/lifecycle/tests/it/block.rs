use lifecycle::{Block, Key, Kind, Surface};
use serde_json::{Value, json};

use crate::model::{agents, at};

fn read(block: Value) -> Block {
    Block::read(block.as_object().unwrap())
}

#[test]
fn a_block_as_people_type_it_reads_like_a_clean_one() {
    let clean = json!({"kind": "standing", "host": "42", "chrome": true, "surface": "cli", "schedule": {"expr": "0 9 * * *", "tz": "UTC"}});
    let typed = json!({"kind": "", "mode": " Standing", "host": 42, "chrome": "Yes", "surface": "CLI", "agent": null, "runtime": null,
        "enabled": false, "dispatched_at": "ignored", "schedule": {"kind": "cron", "expr": "0 9 * * *", "timezone": "UTC"}});
    assert_eq!(read(typed), read(clean));
    assert_eq!(
        (read(json!({})).kind(), read(json!({})).surface),
        (Kind::Oneshot, Surface::Cli)
    );
}

#[test]
fn every_fault_is_reported_under_its_field() {
    let fields = |block| {
        read(block)
            .validate(&agents())
            .iter()
            .map(|fault| fault.field)
            .collect::<Vec<_>>()
    };
    assert_eq!(fields(json!({"agent": "nobody"})), ["kind", "agent"]);
    assert_eq!(
        fields(json!({"kind": "daily", "effort": "heroic", "host": ["a"]})),
        ["kind", "host", "agent"]
    );
    assert_eq!(fields(json!({"kind": "standing"})), ["schedule"]);
    assert_eq!(
        fields(json!({"kind": "standing", "schedule": "0 9 * * *"})),
        ["schedule.tz"]
    );
    assert_eq!(
        fields(json!({"kind": "pinned", "schedule": {"expr": "0 9 * * *"}})),
        ["schedule"]
    );
    assert_eq!(
        fields(json!({"kind": "oneshot", "surface": "app"})),
        ["surface"]
    );
    assert!(fields(json!({"kind": "oneshot", "schedule": {"expr": "never"}})).is_empty());
}

#[test]
fn markers_are_compared_as_instants() {
    let markers = |handed_off_at| {
        read(json!({"runtime": {"dispatched_at": "2026-01-01T10:00:00.5Z", "handed_off_at": handed_off_at}})).runtime.markers
    };
    assert!(!markers("2026-01-01T10:00:00Z").is_clean());
    assert!(markers("2026-01-01T09:00:00.5-01:00").is_clean());
    let behind = at("2025-01-01T00:00:00Z");
    assert!(markers("2026-01-01T10:00:00Z").next(behind) > at("2026-01-01T10:00:00.5Z"));
}

#[test]
fn the_resolved_facet_gives_times_in_the_schedules_zone() {
    let block =
        read(json!({"kind": "standing", "schedule": {"expr": "0 9 * * *", "tz": "Europe/Paris"}}));
    let facet = block
        .resolved(&agents(), at("2026-10-01T12:00:00Z"))
        .unwrap();
    assert_eq!(facet["agent"]["id"], "claude-opus");
    assert_eq!(
        (&facet["prev_due"], &facet["next_due"]),
        (
            &json!("2026-10-01T09:00:00+02:00"),
            &json!("2026-10-02T09:00:00+02:00")
        )
    );
    assert_eq!(
        read(json!({"agent": "nobody"})).resolved(&agents(), at("2026-10-01T12:00:00Z")),
        None
    );
}

#[test]
fn a_session_name_has_nothing_that_tmux_would_rewrite() {
    let key = Key::of_uid("01k5zq0000000000000000000a");
    assert_eq!(
        key.session_name("-v1.2:#{é};"),
        "v1_2______-01K5ZQ0000000000000000000A-shuttle"
    );
    assert!(
        Key::of_uid("../not a ulid")
            .as_str()
            .bytes()
            .all(|byte| byte.is_ascii_hexdigit())
    );
}
