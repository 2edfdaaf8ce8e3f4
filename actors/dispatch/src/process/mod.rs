//! The system's table of processes, in which a worker is told from a later holder of its pid.

mod family;

use std::io::{self, Read};
use std::path::Path;
use std::process::Command;

use lifecycle::{Liveness, Node, Process};
use nix::sys::signal::kill;
use nix::unistd::Pid;

pub(crate) use self::family::Reach;

/// Where the system tells of its processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Processes {
    Procfs,
    Ps,
}

/// A process that is not a zombie.
#[derive(Debug)]
pub(crate) struct Running {
    pid: i32,
    pub(crate) parent: i32,
    pub(crate) started: String,
}

impl Processes {
    pub(crate) fn of_this_system() -> Self {
        if Path::new("/proc/self/stat").exists() {
            Self::Procfs
        } else {
            Self::Ps
        }
    }

    pub(crate) fn node(self) -> Node {
        let boot = match self {
            Self::Procfs => std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok(),
            Self::Ps => self.started(1).ok().flatten(),
        };
        Node {
            name: config::node_name(),
            boot: boot.unwrap_or_default().trim().to_owned(),
        }
    }

    /// When the process started, in the system's own terms, or `None` if there is none.
    pub(crate) fn started(self, pid: i32) -> io::Result<Option<String>> {
        Ok(self.find(pid)?.map(|running| running.started))
    }

    pub(crate) fn find(self, pid: i32) -> io::Result<Option<Running>> {
        Ok(match self {
            Self::Procfs => read_stat(pid)?,
            // This saves running ps for the commonest question, whether a process has gone.
            Self::Ps if kill(Pid::from_raw(pid), None) == Err(nix::Error::ESRCH) => None,
            Self::Ps => list_by_ps(&["-p", &pid.to_string()])?.pop(),
        })
    }

    pub(crate) fn liveness(self, process: &Process) -> Liveness {
        match self.started(process.pid) {
            Ok(Some(started)) if started == process.started => Liveness::Alive,
            Ok(_) => Liveness::Dead,
            Err(error) => Liveness::Unknown(format!(
                "process {} cannot be looked up ({error})",
                process.pid
            )),
        }
    }

    /// Whether the run's token is in the process's command line or environment.
    pub(crate) fn is_marked(self, pid: i32, token: &str) -> io::Result<bool> {
        let bytes = match self {
            Self::Procfs => [read_part(pid, "cmdline")?, read_part(pid, "environ")?].concat(),
            Self::Ps => ps(&["-ww", "-o", "command=", "-p", &pid.to_string()])?,
        };
        Ok(memchr::memmem::find(&bytes, token.as_bytes()).is_some())
    }

    fn pids(self) -> io::Result<Vec<i32>> {
        match self {
            Self::Procfs => Ok(std::fs::read_dir("/proc")?
                .flatten()
                .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
                .collect()),
            Self::Ps => Ok(list_by_ps(&["-A"])?
                .iter()
                .map(|running| running.pid)
                .collect()),
        }
    }

    fn all(self) -> io::Result<Vec<Running>> {
        match self {
            Self::Procfs => (self.pids()?.into_iter())
                .filter_map(|pid| unless_short(read_stat(pid)).transpose())
                .collect(),
            Self::Ps => list_by_ps(&["-A"]),
        }
    }
}

/// Nothing, for a process that has gone or is another user's.
fn read_part(pid: i32, name: &str) -> io::Result<Vec<u8>> {
    unless_short(read_whole(pid, name))
}

/// These files have no length, so `fs::read` would begin with a few bytes at a time.
fn read_whole(pid: i32, name: &str) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(4096);
    let file = std::fs::File::open(format!("/proc/{pid}/{name}"))?;
    file.take(u64::MAX).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A want of descriptors must not pass for a process that is not ours.
fn unless_short<T: Default>(read: io::Result<T>) -> io::Result<T> {
    match read {
        Err(error) if !fiber::fs::is_shortage(&error) => Ok(T::default()),
        read => read,
    }
}

fn read_stat(pid: i32) -> io::Result<Option<Running>> {
    let stat = match read_whole(pid, "stat") {
        Err(error)
            if error.kind() == io::ErrorKind::NotFound
                || error.raw_os_error() == Some(nix::Error::ESRCH as i32) =>
        {
            return Ok(None);
        }
        other => other?,
    };
    // The name, in parentheses, may hold anything. The start time is in ticks since boot, so unlike
    // a wall time it holds still when the clock is set.
    let stat = String::from_utf8_lossy(&stat);
    let fields: Vec<_> = stat
        .rsplit_once(')')
        .unwrap_or_default()
        .1
        .split_whitespace()
        .collect();
    match (
        fields.first(),
        fields.get(1).and_then(|parent| parent.parse().ok()),
        fields.get(19),
    ) {
        (Some(&"Z" | &"X"), ..) => Ok(None),
        (_, Some(parent), Some(started)) => Ok(Some(Running {
            pid,
            parent,
            started: (*started).to_owned(),
        })),
        _ => Err(io::Error::other(format!(
            "/proc/{pid}/stat has an unknown form"
        ))),
    }
}

fn list_by_ps(selection: &[&str]) -> io::Result<Vec<Running>> {
    let table = ps(&[
        &["-o", "pid=", "-o", "ppid=", "-o", "stat=", "-o", "lstart="],
        selection,
    ]
    .concat())?;
    let parse = |line: &str| match line.split_whitespace().collect::<Vec<_>>().as_slice() {
        [pid, parent, state, started @ ..] if !state.starts_with('Z') => Some(Running {
            pid: pid.parse().ok()?,
            parent: parent.parse().ok()?,
            started: started.join(" "),
        }),
        _ => None,
    };
    Ok(String::from_utf8_lossy(&table)
        .lines()
        .filter_map(parse)
        .collect())
}

/// A fixed zone and locale keep start times the same from one daemon to the next.
fn ps(args: &[&str]) -> io::Result<Vec<u8>> {
    let output = Command::new("/bin/ps")
        .args(args)
        .env_clear()
        .envs([("TZ", "UTC"), ("LC_ALL", "C")])
        .output()?;
    // ps exits 1 in silence when it selects nothing.
    if output.status.success() || (output.status.code() == Some(1) && output.stderr.is_empty()) {
        Ok(output.stdout)
    } else {
        Err(io::Error::other(format!(
            "ps failed: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        )))
    }
}

#[cfg(test)]
mod tests {
    use std::process::Stdio;
    use std::time::{Duration, Instant};

    use super::*;

    pub(super) fn systems() -> [Processes; 2] {
        [Processes::of_this_system(), Processes::Ps]
    }

    pub(super) fn identify(processes: Processes, pid: i32) -> Process {
        Process {
            pid,
            started: processes.started(pid).unwrap().unwrap(),
            pane_id: String::new(),
        }
    }

    #[test]
    fn a_process_is_dead_as_a_zombie_and_under_another_start_time() {
        for processes in systems() {
            let mut child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
            let process = identify(processes, child.id() as i32);
            assert_eq!(processes.liveness(&process), Liveness::Alive);
            let earlier_holder = Process {
                started: "1".to_owned(),
                ..process.clone()
            };
            assert_eq!(processes.liveness(&earlier_holder), Liveness::Dead);

            child.kill().unwrap();
            let began = Instant::now();
            while processes.liveness(&process) != Liveness::Dead {
                assert!(
                    began.elapsed() < Duration::from_secs(30),
                    "a zombie passed for alive"
                );
                std::thread::yield_now();
            }
            child.wait().unwrap();
            assert_eq!(processes.liveness(&process), Liveness::Dead);
        }
    }
}
