use config::Registry;
use serde_json::{Value, json};

use crate::{read_json, saved_forms, scratch, write};

fn registry(document: Value) -> Registry {
    Registry::from_json(document, "agents.json".as_ref()).unwrap()
}

fn resolved(registry: &Registry, name: Option<&str>) -> Value {
    json!(registry.resolve(name, None, false).unwrap())
}

#[track_caller]
fn assert_says(error: impl ToString, expected: &str) {
    let error = error.to_string();
    assert!(error.contains(expected), "{error}");
}

#[test]
fn the_built_in_agents_resolve() {
    let builtin = Registry::builtin();
    for record in builtin.records() {
        assert_eq!(resolved(&builtin, Some(&record.id))["id"], record.id);
    }
    assert_eq!(resolved(&builtin, Some("Codex"))["id"], "codex-sol");
    let default = json!({
        "id": "claude-opus", "cli": "claude", "wrapper": "claude", "model": "opus",
        "extra_flags": "--permission-mode auto", "effort": "medium",
    });
    assert_eq!(resolved(&builtin, None), default);
}

#[test]
fn names_and_versions_match_however_they_were_typed() {
    for version in [json!(1), json!(1.0), json!("1")] {
        let layered =
            registry(json!({"version": version, "agents": [{"id": "cafe\u{301}", "cli": "x"}]}));
        assert_eq!(resolved(&layered, Some(" CAFÉ"))["cli"], "x");
    }
}

#[test]
fn axes_that_an_agent_lacks_are_refused() {
    let refusal = |name, effort, chrome| {
        Registry::builtin()
            .resolve(Some(name), effort, chrome)
            .unwrap_err()
    };
    assert_says(refusal("claude-opsu", None, false), "claude-opus");
    assert_says(
        refusal("codex-luna", Some("ultra"), false),
        "allowed: low, medium",
    );
    assert_says(refusal("pi", Some("low"), false), "no effort levels");
    assert_says(refusal("codex", None, true), "chrome");
}

#[test]
fn a_user_record_replaces_a_built_in_whole_and_in_place() {
    let layered = registry(json!([
        {"id": "first", "cli": "x", "default": true, "aliases": ["claude-haiku"]},
        {"id": "Claude-Sonnet", "cli": "mine", "default": true, "colour": "red"},
    ]));
    assert_eq!(layered.records()[0].id, "Claude-Sonnet");
    assert_eq!(
        resolved(&layered, None),
        json!({"id": "Claude-Sonnet", "cli": "mine", "wrapper": "mine"})
    );
    assert_eq!(
        resolved(&layered, Some("claude-haiku"))["id"],
        "claude-haiku"
    );
    assert_eq!(layered.warnings().len(), 2);

    let only = registry(json!({"builtins": "restrict", "agents": [{"id": "a", "wrapper": "b c"}]}));
    assert_eq!(only.records().len(), 1);
    assert_eq!(resolved(&only, None), json!({"id": "a", "wrapper": "b c"}));
}

#[test]
fn effort_is_the_fibers_then_the_presets_then_the_override() {
    let layered = registry(json!({
        "agents": [{"id": "batch", "alias_of": "claude-opus", "axes": {"effort": "low", "headless": true}}],
        "overrides": {"batch": {"default_effort": "max"}},
    }));
    let effort = |name, effort| {
        layered
            .resolve(Some(name), effort, false)
            .unwrap()
            .effort
            .unwrap()
    };
    assert_eq!(effort("batch", Some("high")), "high");
    assert_eq!(effort("batch", None), "low");
    assert_eq!(effort("claude-opus", None), "max");
    let batch = resolved(&layered, Some("batch"));
    assert_eq!(
        (&batch["id"], &batch["headless"]),
        (&json!("claude-opus"), &json!(true))
    );
}

#[test]
fn a_broken_record_fails_only_those_who_name_it() {
    let layered = registry(json!([
        {"id": "claude-opus", "cli": "claude", "extra_flags": ["-x"], "default": true},
        {"id": "preset", "alias_of": "claude-opus"},
        {"id": "loop", "alias_of": "loop"},
        {"id": "orphan", "alias_of": "gone"},
        {"id": "empty"},
        {"id": "modelless", "cli": "pi", "requires_model": true},
        {"id": "blind", "alias_of": "codex", "axes": {"headless": true}},
        {"id": "fine", "cli": "x", "aliases": null},
        "not a record",
    ]));
    for (name, said) in [
        (None, "bad \"extra_flags\""),
        (Some("preset"), "bad \"extra_flags\""),
        (Some("loop"), "itself a preset"),
        (Some("orphan"), "unknown agent \"gone\""),
        (Some("empty"), "neither"),
        (Some("modelless"), "requires a model"),
        (Some("blind"), "only Claude Code"),
    ] {
        assert_says(layered.resolve(name, None, false).unwrap_err(), said);
    }
    assert_eq!(resolved(&layered, Some("fine"))["wrapper"], "x");
}

#[test]
fn a_broken_file_names_itself_and_its_fault() {
    let (_home, env) = scratch();
    for (text, said) in [
        ("[\n{\"id\": 'a'}]", "line 2"),
        (r#"{"version": 2}"#, "only version 1"),
        (r#"{"builtins": "none"}"#, "\"merge\" or \"restrict\""),
        (
            r#"{"overrides": {"nobody": {"default_effort": "low"}}}"#,
            "unknown agent",
        ),
        (
            r#"{"overrides": {"codex": {"model": "x"}}}"#,
            "unknown field `model`",
        ),
        (
            r#"{"overrides": {"codex": {"default_effort": "huge"}}}"#,
            "no effort \"huge\"",
        ),
    ] {
        write(&env.paths().agents, text);
        let error = Registry::load(&env).unwrap_err();
        assert_says(&error, said);
        assert_says(&error, "agents.json");
    }
}

#[test]
fn an_override_is_saved_under_its_base_and_can_be_reset() {
    let (_home, env) = scratch();
    let (file, agents) = (
        env.paths().agents,
        json!([{"id": "é", "cli": "x", "later": 1}]),
    );
    for form in saved_forms(&format!("{agents:#}")) {
        write(&file, form);
        Registry::save_default_effort(&env, "codex", Some("huge")).unwrap_err();
        Registry::save_default_effort(&env, "codex", Some("high")).unwrap();
        assert_eq!(
            read_json(&file)["overrides"],
            json!({"codex-sol": {"default_effort": "high"}})
        );
        let record = Registry::save_default_effort(&env, "gpt-5.6-sol", None).unwrap();
        assert_eq!(record.default_effort.unwrap(), "low");
        assert_eq!(read_json(&file), json!({"version": 1, "agents": agents}));
    }
}
