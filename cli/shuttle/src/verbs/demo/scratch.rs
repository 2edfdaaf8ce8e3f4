//! The demo's own little machine: a home, a project, a port and a tmux server.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, Result, bail};
use config::{DirList, Env};
use dispatch::{Site, Tmux};
use fiber::Store;
use harness::quote;
use lifecycle::{Axes, Kind, Rules, ScheduleSpec, Verb};
use serde_json::json;
use stores::{Location, Settings};
use tempfile::TempDir;

use super::tasks::{Part, TASKS};
use crate::daemon::lock;

const WORKER: &str = include_str!("worker.sh");

/// Dropping it stops the daemon and the workers, and removes every file.
pub(super) struct Scratch {
    env: Env,
    root: PathBuf,
    _dir: TempDir,
}

impl Scratch {
    pub(super) fn create(user: &Env, pause: u16) -> Result<Self> {
        let shuttle = std::env::current_exe()?.canonicalize()?;
        if !shuttle.with_file_name("felt").is_file() {
            bail!(
                "the demo needs felt beside {}; `make install` installs both",
                shuttle.display()
            );
        }
        // Not under `TMPDIR`, which on macOS is too long for the path of tmux's socket.
        let dir = tempfile::Builder::new()
            .prefix("shuttle-demo-")
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .tempdir_in("/tmp")
            .context("cannot make the demo's directory in /tmp")?;
        let root = dir.path().canonicalize()?;
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?
            .local_addr()?
            .port();
        let is_harmless =
            |(name, _): &(&str, &str)| ["PATH", "TERM", "LANG", "LC_ALL", "TZ"].contains(name);
        let env = user
            .vars()
            .filter(is_harmless)
            .collect::<Env>()
            .with("HOME", &root)
            .with("TMUX_TMPDIR", &root)
            .with("SHUTTLE_TAILSCALE", root.join("no-tailscale"))
            .with("SHUTTLE_HOST", "demo")
            .with("SHUTTLE_PORT", port.to_string())
            .with("DEMO_PAUSE", pause.to_string());
        let scratch = Self {
            env,
            root,
            _dir: dir,
        };
        scratch.write_settings(&shuttle)?;
        scratch.write_tasks()?;
        Ok(scratch)
    }

    pub(super) fn env(&self) -> &Env {
        &self.env
    }

    /// A script that runs `shuttle` inside the demo.
    pub(super) fn shuttle_command(&self) -> PathBuf {
        self.root.join("shuttle")
    }

    pub(super) fn fiber_path(&self, id: &str) -> PathBuf {
        self.project().join(format!(".felt/{id}/{id}.md"))
    }

    /// Gives each task its block. Once the daemon is up, so that its first boot holds nothing.
    pub(super) fn arm(&self) -> Result<()> {
        let site = Site::new(Arc::new(Settings::load(self.env.clone())?));
        for task in TASKS {
            let schedule = match task.part {
                Part::Cycle(..) => continue,
                Part::Scheduled(expr) => Some(ScheduleSpec {
                    expr: expr.to_owned(),
                    tz: "UTC".to_owned(),
                }),
                _ => None,
            };
            let location = Location {
                id: task.id.to_owned(),
                path: self.fiber_path(task.id),
                store: self.project().into(),
            };
            let in_worktree = task.part == Part::InWorktree;
            let dir = match in_worktree.then(|| self.make_repository()) {
                None => self.project(),
                Some(Ok(dir)) => dir,
                Some(Err(error)) => {
                    crate::output::warn(format_args!("leaving out {}: {error:#}", task.id));
                    continue;
                }
            };
            let axes = Axes {
                project_dir: Some(dir.to_string_lossy().into_owned()),
                ..Axes::default()
            };
            let after = match task.part {
                Part::Chained(id) => vec![id.to_owned()],
                _ => Vec::new(),
            };
            site.apply(
                &location,
                Verb::Install {
                    kind: schedule.as_ref().map_or(Kind::Oneshot, |_| Kind::Standing),
                    host: None,
                    axes,
                    rules: Rules {
                        after,
                        worktree: in_worktree.then_some(true),
                        ..Default::default()
                    },
                    as_draft: !matches!(task.part, Part::Armed | Part::Chained(_))
                        && !in_worktree
                        && schedule.is_none(),
                    schedule,
                },
            )?;
        }
        Ok(())
    }

    fn project(&self) -> PathBuf {
        self.root.join("project")
    }

    /// A repository with one script, and a check that runs it.
    fn make_repository(&self) -> Result<PathBuf> {
        let dir = self.project().join("repos/greeter");
        write(
            &self.root.join(".gitconfig"),
            "[user]\nname = Demo\nemail = demo@example.com\n",
            0o644,
        )?;
        write(
            &dir.join("greet.sh"),
            "#!/bin/sh\n# Says hello.\n\necho \"Hello!\"\n",
            0o755,
        )?;
        for words in ["init -q -b main", "add greet.sh", "commit -qm Greet"] {
            let place = dir.to_string_lossy();
            let args: Vec<_> = ["-C", &place].into_iter().chain(words.split(' ')).collect();
            config::program::run(&self.env, "git", &args)?;
        }
        config::WorktreeSettings::update(&self.env, &dir, |project| {
            project.check = Some("sleep $DEMO_PAUSE; ./greet.sh world | grep world".to_owned());
            Ok(())
        })?;
        Ok(dir)
    }

    fn write_settings(&self, shuttle: &Path) -> Result<()> {
        let word = |path: &Path| quote(&path.to_string_lossy());
        let worker = self.root.join("worker.sh");
        write(&worker, WORKER, 0o644)?;
        let agent =
            json!({"id": "script", "cli": "script", "wrapper": format!("bash {}", word(&worker))});
        write(
            &self.env.paths().agents,
            &json!({"builtins": "restrict", "agents": [agent]}).to_string(),
            0o644,
        )?;
        DirList::Stores.add(&self.env, &self.project())?;

        let inside = self.env.vars().filter(|(name, _)| *name != "TERM");
        let vars: String = inside
            .map(|(name, value)| format!("{name}={} ", quote(value)))
            .collect();
        let (project, shuttle) = (word(&self.project()), word(shuttle));
        let script = format!(
            "#!/bin/sh\ncd {project} && exec env -i TERM=\"$TERM\" {vars}{shuttle} \"$@\"\n"
        );
        write(&self.shuttle_command(), &script, 0o755)
    }

    fn write_tasks(&self) -> Result<()> {
        Store::init(&self.project())?;
        for task in TASKS {
            write(
                &self.fiber_path(task.id),
                std::str::from_utf8(&task.draft()?.to_bytes())?,
                0o644,
            )?;
        }
        Ok(())
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = lock::stop(&self.env.paths());
        let tmux = Tmux::new(&self.env);
        // A worker that was only hung up on could still write in the directory as it is removed.
        for pane in tmux
            .worker_panes()
            .unwrap_or_default()
            .iter()
            .filter(|pane| !pane.is_dead)
        {
            let _ = nix::sys::signal::killpg(
                nix::unistd::Pid::from_raw(pane.pid),
                nix::sys::signal::SIGKILL,
            );
        }
        if let Ok(mut command) = tmux.command() {
            let _ = command.arg("kill-server").output();
        }
    }
}

fn write(path: &Path, text: &str, mode: u32) -> Result<()> {
    std::fs::create_dir_all(path.parent().unwrap_or(path))?;
    Ok(fiber::fs::replace(path, text.as_bytes(), mode)?)
}
