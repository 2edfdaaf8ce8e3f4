//! What shuttle shares with felt: `ls`, `show`, completions and man pages.

use e2e::{Run, Sandbox};
use serde_json::json;

use super::shuttle;

#[test]
fn ls_and_show_are_felts_with_the_resolved_facet() {
    let sandbox = Sandbox::new();
    sandbox.add_fiber("digest");
    sandbox
        .shuttle([
            "repeat",
            "digest",
            "-s",
            "0 9 * * *",
            "-z",
            "Asia/Tokyo",
            "--project-dir",
            ".",
        ])
        .ok();
    sandbox.write(
        sandbox.fiber_path("stale"),
        "---\nname: Stale\nstatus: open\nshuttle: {agent: retired}\n---\n",
    );
    for line in ["ls", "ls dig", "show digest", "show digest --field status"] {
        assert_eq!(
            shuttle(&sandbox, line).ok(),
            sandbox.felt(line.split(' ')).ok()
        );
    }

    let mut shown = shuttle(&sandbox, "show digest -j").json();
    assert_eq!(
        shuttle(&sandbox, "ls digest -j").json()[0]["shuttle"],
        shown["shuttle"]
    );
    let resolved = shown["shuttle"]
        .as_object_mut()
        .unwrap()
        .remove("resolved")
        .unwrap();
    assert_eq!(
        resolved["agent"],
        shuttle(&sandbox, "agents resolve claude-opus -j").json()
    );
    assert!(
        resolved["prev_due"]
            .as_str()
            .unwrap()
            .ends_with("T09:00:00+09:00")
    );
    assert_eq!(shown, sandbox.felt(["show", "digest", "-j"]).json());

    assert_eq!(
        shuttle(&sandbox, "show stale -j").json()["shuttle"],
        json!({"agent": "retired"})
    );
    shuttle(&sandbox, "show nothing").fails_with("no fiber matches");
}

#[test]
fn bash_completes_verbs_and_fiber_ids() {
    let sandbox = Sandbox::new();
    sandbox.add_fiber("release-notes");
    sandbox.write_program(
        "shuttle",
        &format!("exec {:?} \"$@\"", e2e::binary("shuttle")),
    );
    let complete = |words: &str| {
        let script = format!(
            r#"eval "$(shuttle completion bash)"
            read -r _ _ rest <<<"$(complete -p shuttle | grep -o -- ' -F .*' | sed 's/^/x/')"
            COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); COMP_TYPE=9
            "${{rest%% *}}" shuttle "${{COMP_WORDS[COMP_CWORD]}}" 2>/dev/null; echo "${{COMPREPLY[*]}}""#
        );
        Run::of(sandbox.command("bash").args(["-c", &script])).ok()
    };
    assert_eq!(complete("shuttle pau"), "pause\n");
    assert_eq!(complete("shuttle pause rel"), "release-notes\n");
    assert_eq!(complete("shuttle attach rel"), "release-notes\n");
}

#[test]
fn every_verb_has_help_and_a_man_page_of_its_own() {
    let sandbox = Sandbox::bare();
    shuttle(&sandbox, "man pages").ok();
    let help = shuttle(&sandbox, "--help").ok();
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let verbs = listed
        .filter(|line| !line.starts_with("    "))
        .map_while(|line| line.split_whitespace().next())
        .filter(|verb| *verb != "help");
    let verbs: Vec<_> = verbs.collect();
    assert!(verbs.len() > 30);
    for verb in verbs {
        let help = sandbox.shuttle([verb, "--help"]).ok();
        assert!(
            !help.contains("  felt ls") && !help.contains("felt.1"),
            "{help}"
        );
        assert!(
            sandbox
                .read(format!("project/pages/shuttle-{verb}.1"))
                .contains(".SH SYNOPSIS")
        );
    }
}
