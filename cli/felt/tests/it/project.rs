use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub(crate) const FELT: &str = env!("CARGO_BIN_EXE_felt");

/// A directory with a home of its own, in which programs run with a cleared environment.
pub(crate) struct Project {
    pub root: PathBuf,
    /// Where commands run.
    pub cwd: PathBuf,
    _dir: TempDir,
}

/// What a command printed, with the project's directory as `ROOT`.
#[derive(Debug)]
pub(crate) struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Project {
    pub(crate) fn without_store() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap();
        for name in ["home", "tmp"] {
            std::fs::create_dir(root.join(name)).unwrap();
        }
        Self {
            cwd: root.clone(),
            root,
            _dir: dir,
        }
    }

    pub(crate) fn new() -> Self {
        let project = Self::without_store();
        project.ok(&["init"]);
        project
    }

    /// A small store, whose fibers were made in the order given here.
    pub(crate) fn boatyard() -> Self {
        let project = Self::new();
        let fibers = [
            (
                "hull",
                "name: Hull\ntags: [area]",
                "Start with [[planks#Steaming]].",
            ),
            (
                "hull/planks",
                "name: Oak planks\nstatus: active\ntags: [wood:oak, job]\ndue: 2026-06-01",
                "# Planks\n\n## Steaming\n\nAn hour an inch.\n\nThen clamp.",
            ),
            (
                "hull/planks/rivets",
                "name: Copper rivets\nstatus: closed\ntags: [job]\nclosed-at: 2026-02-01\noutcome: Bought two hundred",
                "",
            ),
            (
                "rig",
                "name: Gaff rig\nstatus: open\ninputs:\n  - {id: weight, from: hull}\nmaker: Tern Sails",
                "Needs the [[hull]] and copper wire.",
            ),
        ];
        for (day, (id, yaml, body)) in (1..).zip(fibers) {
            project.fiber(
                id,
                &format!("{yaml}\ncreated-at: 2026-01-0{day}T08:00:00Z"),
                body,
            );
        }
        project
    }

    pub(crate) fn write(&self, path: &str, text: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    pub(crate) fn fiber(&self, id: &str, yaml: &str, body: &str) {
        self.write(
            &format!(".felt/{id}/{}.md", fiber::id::basename(id)),
            format!("---\n{yaml}\n---\n\n{body}\n"),
        );
    }

    pub(crate) fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.root.join(path)).unwrap()
    }

    pub(crate) fn has(&self, path: &str) -> bool {
        self.root.join(path).exists()
    }

    pub(crate) fn command(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(&self.cwd).env_clear();
        command
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("TZ", "UTC")
            .env("GIT_CONFIG_NOSYSTEM", "1");
        command
            .env("HOME", self.root.join("home"))
            .env("TMPDIR", self.root.join("tmp"));
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub(crate) fn finish(&self, command: &mut Command, stdin: &str) -> Ran {
        let mut child = command.spawn().unwrap();
        child
            .stdin
            .take()
            .unwrap()
            .write_all(stdin.as_bytes())
            .unwrap();
        let output = child.wait_with_output().unwrap();
        let text = |bytes| {
            String::from_utf8(bytes)
                .unwrap()
                .replace(self.root.to_str().unwrap(), "ROOT")
        };
        Ran {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    pub(crate) fn run(&self, args: &[&str]) -> Ran {
        self.finish(&mut self.command(FELT, args), "")
    }

    /// The output of a command that must succeed.
    #[track_caller]
    pub(crate) fn ok(&self, args: &[&str]) -> String {
        let ran = self.run(args);
        assert_eq!(ran.code, Some(0), "{args:?}: {ran:?}");
        ran.stdout
    }

    /// Runs a command that must fail, and say `why`.
    #[track_caller]
    pub(crate) fn refuses(&self, args: &[&str], why: &str) {
        let ran = self.run(args);
        assert!(
            ran.code == Some(1) && ran.stderr.contains(why),
            "{args:?}: {ran:?}"
        );
    }

    #[track_caller]
    pub(crate) fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.ok(&[args, &["-j"]].concat())).unwrap()
    }

    /// The ids in a listing, joined by spaces.
    #[track_caller]
    pub(crate) fn ids(&self, args: &[&str]) -> String {
        let listing = self.json(args);
        listing
            .as_array()
            .unwrap()
            .iter()
            .map(|fiber| fiber["id"].as_str().unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[track_caller]
    pub(crate) fn git(&self, args: &str) -> String {
        self.write(
            "home/.gitconfig",
            "[user]\nname = Test\nemail = test@example.org\n[init]\ndefaultBranch = main\n",
        );
        let ran = self.finish(
            &mut self.command("git", &args.split(' ').collect::<Vec<_>>()),
            "",
        );
        assert_eq!(ran.code, Some(0), "git {args}: {ran:?}");
        ran.stdout
    }
}
