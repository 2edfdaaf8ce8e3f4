//! The release archive, and the script that installs it.

use std::path::{Path, PathBuf};
use std::process::Command;

use e2e::{Run, Sandbox, binary, wait_until, workspace_root};
use harness::quote;

fn script(name: &str) -> PathBuf {
    workspace_root().join("cli/package").join(name)
}

/// Packs the programs in `from`, with the builder's tools, and returns the archive.
fn dist(sandbox: &Sandbox, from: &Path) -> String {
    let mut dist = Command::new(script("dist.sh"));
    dist.arg(from).arg(sandbox.project().join("releases"));
    Run::of(&mut dist).ok().trim_end().to_owned()
}

/// A folder of small programs that claim a later version, and are otherwise the real ones.
fn later_programs(sandbox: &Sandbox) -> PathBuf {
    let folder = sandbox.root().join("later");
    std::fs::create_dir(&folder).unwrap();
    for name in ["felt", "shuttle", "shuttle-launch"] {
        let real = quote(&binary(name).to_string_lossy());
        let text = format!(r#"[ "$1" = --version ] && echo {name} 999.0.0 || exec {real} "$@""#);
        std::fs::rename(sandbox.write_program(name, &text), folder.join(name)).unwrap();
    }
    folder
}

#[track_caller]
fn bash(sandbox: &Sandbox, commands: &str) -> String {
    let commands = format!("PATH=~/.local/bin:$PATH; {commands}");
    sandbox.run("bash", ["-ec", &commands]).ok()
}

/// But for the plugin's copy, which felt keeps while an agent fails, as the sandbox's all do.
fn files(sandbox: &Sandbox) -> String {
    let find = "cd ~/.local; find . -type f ! -path './share/felt/*' | sort";
    bash(sandbox, find)
}

#[test]
fn the_demo_runs_from_the_archive_with_neither_rust_nor_node() {
    let sandbox = Sandbox::bare();
    let archive = dist(&sandbox, &binary("felt").with_file_name(""));
    Run::of(sandbox.command(script("try.sh")).arg(&archive)).ok();

    let listing = sandbox.run("tar", ["-tzf", &archive]).ok();
    for name in [
        "LICENSE",
        "share/man/man1/shuttle-mesh-join.1",
        "share/zsh/site-functions/_felt",
    ] {
        assert!(listing.lines().any(|line| line == name), "{name}");
    }
    let notices = sandbox.run("tar", ["-xzOf", &archive, "THIRD-PARTY-NOTICES"]);
    let notices = notices.ok();
    for part in ["\ntokio 1.", "\npreact ", "\ndevlop ", "Tokio Contributors"] {
        assert!(notices.contains(part), "{part}");
    }
    assert!(!notices.contains("\nproptest ") && !notices.contains("\nvite "));
}

#[test]
fn felt_updates_a_whole_install_from_the_archive() {
    let sandbox = Sandbox::bare();
    let mut install = sandbox.command(script("install.sh"));
    Run::of(install.env("FROM", binary("felt").with_file_name(""))).ok();
    let installed = files(&sandbox);
    let page = sandbox.write("home/.local/share/man/man1/shuttle-up.1", "older");
    dist(&sandbox, &later_programs(&sandbox));

    bash(&sandbox, "felt update --source releases");

    for name in ["felt", "shuttle", "shuttle-launch"] {
        let version = bash(&sandbox, &format!("{name} --version"));
        assert_eq!(version, format!("{name} 999.0.0\n"));
    }
    assert!(sandbox.read(page).contains("SYNOPSIS"));
    assert_eq!(files(&sandbox), installed);
}

#[test]
fn uninstalling_undoes_an_install_and_spares_what_is_not_its_own() {
    let sandbox = Sandbox::new();
    sandbox.write_program("systemctl", "exit 1");
    sandbox.add_fiber("note");
    sandbox.write("home/.local/share/man/man1/shuttle-other.1", "another's");
    let before = files(&sandbox);
    let archive = quote(&dist(&sandbox, &later_programs(&sandbox)));
    bash(
        &sandbox,
        &format!(
            "mkdir felt; tar -xzf {archive} -C felt; felt/install.sh; felt/install.sh ~/'a spare'"
        ),
    );
    let completion = ". ~/.local/share/bash-completion/completions/shuttle; complete -p shuttle";
    assert!(bash(&sandbox, completion).contains("-F"));
    bash(&sandbox, "felt setup skills; shuttle-launch");

    bash(&sandbox, "felt/install.sh --uninstall ~/'a spare'");
    assert_eq!(bash(&sandbox, "find ~/'a spare' -type f"), "");
    assert!(sandbox.daemon_is_ready());

    bash(&sandbox, "felt/install.sh --uninstall");
    wait_until("the daemon is gone", || !sandbox.daemon_is_ready());
    assert_eq!(files(&sandbox), before);
    assert_eq!(bash(&sandbox, "ls ~/.claude/skills"), "");
    assert!(sandbox.fiber_path("note").exists() && sandbox.paths().stores.exists());
}
