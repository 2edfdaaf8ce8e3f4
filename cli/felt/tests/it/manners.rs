use crate::project::{FELT, Project};

#[test]
fn control_characters_are_never_printed_raw() {
    let project = Project::new();
    let yaml =
        "name: \"a\\e[2J\\u009b\\nb\"\nstatus: open\ntags: [\"\\a\"]\nx: \"\\e\"\ndue: \"\\e\"";
    project.fiber("odd\x1b", yaml, "\x1b]0;title\x07 [[\x1b]]");
    for args in [
        &["ls"][..],
        &["ls", "-j"],
        &["tree"],
        &["show", "odd"],
        &["check"],
        &["session"],
        &["rm", "odd"],
    ] {
        let ran = project.run(args);
        let printed = ran.stdout + &ran.stderr;
        assert!(
            printed.contains("odd")
                && !printed.contains(|letter: char| letter.is_control() && letter != '\n'),
            "{printed:?}"
        );
    }
    assert_eq!(project.json(&["show", "odd"])["name"], "a\x1b[2J\u{9b}\nb");
}

#[test]
fn colour_is_only_for_those_who_want_it() {
    let project = Project::boatyard();
    let is_coloured = |names: &[&str]| {
        let mut ls = project.command(FELT, &["ls"]);
        project
            .finish(ls.envs(names.iter().map(|name| (name, "1"))), "")
            .stdout
            .contains('\x1b')
    };
    assert_eq!(
        [
            &[][..],
            &["CLICOLOR_FORCE"],
            &["CLICOLOR_FORCE", "NO_COLOR"]
        ]
        .map(is_coloured),
        [false, true, false]
    );
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let project = Project::boatyard();
    for args in [&["ls"][..], &["--help"], &[]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran = project.finish(project.command(FELT, args).stdout(writer), "");
        assert_eq!((ran.code, ran.stderr.as_str()), (Some(0), ""), "{args:?}");
    }
}

#[test]
fn a_mistake_is_met_with_the_next_step() {
    let project = Project::boatyard();
    project.refuses(&["show", "plnaks"], "did you mean hull/planks?");
    project.refuses(&["chekc"], "check");
    project.refuses(&["ls", "-r", "("], "unclosed group");
    project.refuses(&["show"], "Usage:");
    Project::without_store().refuses(&["ls"], "felt init");
}

#[test]
fn every_verb_has_a_man_page_and_examples_that_parse() {
    let project = Project::without_store();
    project.ok(&["man", "pages"]);
    let felt = felt_cli::command();
    for verb in felt.get_subcommands() {
        assert!(
            project
                .read(&format!("pages/felt-{}.1", verb.get_name()))
                .contains("SYNOPSIS")
        );
        let examples = verb
            .get_after_help()
            .unwrap_or_else(|| panic!("{} has no examples", verb.get_name()))
            .to_string();
        for example in examples
            .lines()
            .filter_map(|line| line.strip_prefix("  felt "))
        {
            let words = example.split('"').enumerate().flat_map(|(at, part)| {
                if at % 2 == 1 {
                    vec![part]
                } else {
                    part.split_whitespace().collect()
                }
            });
            felt.clone()
                .try_get_matches_from(["felt"].into_iter().chain(words))
                .unwrap_or_else(|error| panic!("{example}: {error}"));
        }
    }
}

#[test]
fn bash_completes_ids() {
    let project = Project::boatyard();
    let complete = |typed| {
        let script = format!(
            "PATH={}:$PATH; eval \"$(felt completion bash)\"; COMP_WORDS=(felt show '{typed}'); COMP_CWORD=2; COMP_TYPE=9; \
             $(complete -p felt | sed 's/.*-F //; s/ .*//') felt '{typed}' 2>/dev/null; echo \"${{COMPREPLY[@]}}\"",
            std::path::Path::new(FELT).parent().unwrap().display()
        );
        project
            .finish(&mut project.command("bash", &["-c", &script]), "")
            .stdout
    };
    assert_eq!(complete("h"), "hull hull/\n");
    assert_eq!(complete("hull/planks/"), "hull/planks/rivets\n");
    assert_eq!(complete("riv"), "hull/planks/rivets\n");
}

#[test]
fn flags_are_read_as_the_original_reads_them() {
    let project = Project::boatyard();
    let run = |line: &str| project.ok(&line.split(' ').collect::<Vec<_>>());
    for (typed, plain) in [
        ("ls --json=true", "ls -j"),
        ("-j ls -j=0", "ls"),
        ("ls copper --body --body=false", "ls copper"),
        (
            "show rig --body=false --citations=T",
            "show rig --citations",
        ),
        ("-s all ls", "ls -s all"),
        ("-t tree -j ls", "ls -j --tag tree"),
        ("ls -jsall", "ls -j -s all"),
        ("ls -js=open -s closed", "ls -j -s closed"),
        ("-C  ls", "ls"),
        ("ls -j -- --json=false", "ls -j absent"),
    ] {
        assert_eq!(run(typed), run(plain), "{typed}");
    }
    run("edit rig -t -x --name -- -o --json --set -k==1 -b ==");
    let rig = project.json(&["show", "rig"]);
    assert_eq!(
        [
            &rig["tags"][0],
            &rig["name"],
            &rig["outcome"],
            &rig["-k"],
            &rig["body"]
        ],
        ["-x", "--", "--json", "=1", "=="]
    );
    project.refuses(&["ls", "--json=maybe"], "maybe");
    project.refuses(&["edit", "rig", "-o"], "--outcome");
}
