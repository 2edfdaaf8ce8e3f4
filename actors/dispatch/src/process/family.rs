//! Ending all that a worker started.
//!
//! Ownership comes from what was recorded at launch, never from a program's name.

use std::collections::BTreeSet;
use std::io;
use std::time::{Duration, Instant};

use config::program::RUN_VARIABLE;
use lifecycle::Process;
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getsid};

use super::{Processes, read_part};

/// How long a process has between TERM and KILL, and to vanish after KILL.
const PATIENCE: Duration = Duration::from_secs(3);

/// How far the end of a worker reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    /// What is still on its terminal. A job that it detached on purpose runs on.
    Terminal,
    /// Everything that it started.
    Everything,
}

impl Processes {
    /// Notes a worker's processes, before hanging up on it cuts the ties between them.
    pub(crate) fn family<'a>(
        self,
        leader: Option<&'a Process>,
        token: &'a str,
        reach: Reach,
    ) -> io::Result<Family<'a>> {
        let leader = match leader {
            Some(leader) if self.is_strangers_session(leader, token)? => None,
            leader => leader,
        };
        let mut family = Family {
            processes: self,
            leader,
            token,
            reach,
            members: BTreeSet::new(),
        };
        family.recount()?;
        Ok(family)
    }

    /// A pid that has been free may since have begun another session, and left that too, as a daemon
    /// does. So a session with no leader has to show the run's token, where that can be read.
    fn is_strangers_session(self, leader: &Process, token: &str) -> io::Result<bool> {
        if self == Self::Ps || self.started(leader.pid)?.is_some() {
            return Ok(false);
        }
        let session = Ok(Pid::from_raw(leader.pid));
        for pid in self.pids()? {
            if getsid(Some(Pid::from_raw(pid))) == session && self.is_marked(pid, token)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// The processes of one worker.
pub(crate) struct Family<'a> {
    processes: Processes,
    /// A thread's commands have no terminal in common.
    leader: Option<&'a Process>,
    token: &'a str,
    reach: Reach,
    members: BTreeSet<(i32, String)>,
}

impl Family<'_> {
    /// Sends TERM, then KILL, and returns once all are gone.
    pub(crate) fn end(mut self) -> io::Result<()> {
        for signal in [Signal::SIGTERM, Signal::SIGKILL] {
            let began = Instant::now();
            let mut signalled = BTreeSet::new();
            while began.elapsed() < PATIENCE {
                self.recount()?;
                if self.members.is_empty() {
                    return Ok(());
                }
                for (pid, _) in self
                    .members
                    .iter()
                    .filter(|member| signalled.insert((*member).clone()))
                {
                    // It may have gone since it was counted. A stopped process must run to act on TERM.
                    kill(Pid::from_raw(*pid), signal)
                        .and_then(|()| kill(Pid::from_raw(*pid), Signal::SIGCONT))
                        .ok();
                }
                std::thread::sleep(
                    Duration::from_micros(500)
                        .max(began.elapsed() / 4)
                        .min(Duration::from_millis(50)),
                );
            }
        }
        let pids: Vec<_> = self
            .members
            .iter()
            .map(|(pid, _)| pid.to_string())
            .collect();
        Err(io::Error::other(format!(
            "process {} outlived SIGKILL, and has to be ended by hand",
            pids.join(", ")
        )))
    }

    fn recount(&mut self) -> io::Result<()> {
        let (processes, leader) = (self.processes, self.leader);
        // A pid is not reused while a session bears it, so a new holder means the session is empty.
        let session = match leader {
            Some(leader) => processes
                .started(leader.pid)?
                .is_none_or(|started| started == leader.started)
                .then_some(Pid::from_raw(leader.pid)),
            None => None,
        };
        let on_terminal =
            |pid: i32| session.is_some() && getsid(Some(Pid::from_raw(pid))).ok() == session;
        let mut members = BTreeSet::new();
        if self.reach == Reach::Terminal {
            for pid in processes
                .pids()?
                .into_iter()
                .filter(|pid| on_terminal(*pid))
            {
                members.extend(processes.started(pid)?.map(|started| (pid, started)));
            }
        } else {
            let mark = format!("{RUN_VARIABLE}={}", self.token);
            // Environments are slow to read, and none older than the worker has its token.
            let ticks = |started: &str| started.parse::<u64>().ok();
            let since = leader.and_then(|leader| ticks(&leader.started));
            let (mut found, mut rest) = (Vec::new(), Vec::new());
            for running in processes.all()? {
                let is_member = on_terminal(running.pid)
                    || (self.members).contains(&(running.pid, running.started.clone()))
                    || processes == Processes::Procfs
                        && ticks(&running.started) >= since
                        && has_variable(running.pid, &mark)?;
                if is_member { &mut found } else { &mut rest }.push(running);
            }
            while let Some(member) = found.pop() {
                found.extend(rest.extract_if(.., |running| running.parent == member.pid));
                members.insert((member.pid, member.started));
            }
        }
        // A worker may stop itself through the CLI. What it ran as another user is beyond us.
        members.retain(|(pid, _)| {
            *pid != Pid::this().as_raw() && kill(Pid::from_raw(*pid), None).is_ok()
        });
        self.members = members;
        Ok(())
    }
}

fn has_variable(pid: i32, assignment: &str) -> io::Result<bool> {
    let environ = read_part(pid, "environ")?;
    let mut entries = environ.split(|byte| *byte == 0);
    Ok(entries.any(|entry| entry == assignment.as_bytes()))
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::os::unix::process::CommandExt;
    use std::process::{Command, Stdio};

    use lifecycle::Liveness;

    use super::super::tests::{identify, systems};
    use super::*;

    #[cfg(target_os = "linux")]
    #[test]
    fn a_session_whose_leader_has_gone_is_ended_only_if_it_bears_the_runs_token() {
        let processes = Processes::Procfs;
        let token = ulid::Ulid::generate().to_string();
        let output = Command::new("setsid")
            .args(["-w", "sh", "-c", "sleep 600 > /dev/null 2>&1 & echo $$ $!"])
            .env(RUN_VARIABLE, &token)
            .output()
            .unwrap();
        let pids = String::from_utf8(output.stdout).unwrap();
        let (leader, child) = pids.trim().split_once(' ').unwrap();
        let child = identify(processes, child.parse().unwrap());
        let leader = Process {
            pid: leader.parse().unwrap(),
            ..child.clone()
        };
        let after_ending = |token, reach| {
            processes
                .family(Some(&leader), token, reach)
                .and_then(Family::end)
                .unwrap();
            processes.liveness(&child)
        };
        for reach in [Reach::Terminal, Reach::Everything] {
            assert_eq!(after_ending("another-run", reach), Liveness::Alive);
        }
        // The environment cannot be read in the middle of an exec.
        let is_marked = |mark| processes.is_marked(child.pid, mark).unwrap();
        while !(is_marked("sleep\0") && is_marked(&token)) {
            std::thread::yield_now();
        }
        assert_eq!(after_ending(&token, Reach::Terminal), Liveness::Dead);
    }

    #[test]
    fn ending_a_family_takes_its_descendants_and_no_bystander() {
        for processes in systems() {
            let mut bystander = Command::new("sleep").arg("600").spawn().unwrap();
            let mut parent = Command::new("sh")
                .args(["-c", "sleep 600 & echo $!; wait"])
                .process_group(0)
                .stdout(Stdio::piped())
                .spawn()
                .unwrap();
            let mut line = String::new();
            BufReader::new(parent.stdout.take().unwrap())
                .read_line(&mut line)
                .unwrap();
            let (leader, child) = (
                identify(processes, parent.id() as i32),
                identify(processes, line.trim().parse().unwrap()),
            );

            let members = BTreeSet::from([(leader.pid, leader.started.clone())]);
            Family {
                processes,
                leader: Some(&leader),
                token: "none",
                reach: Reach::Everything,
                members,
            }
            .end()
            .unwrap();

            assert_eq!(
                [processes.liveness(&leader), processes.liveness(&child)],
                [Liveness::Dead, Liveness::Dead]
            );
            assert!(bystander.try_wait().unwrap().is_none());
            bystander.kill().unwrap();
            bystander.wait().unwrap();
            parent.wait().unwrap();
        }
    }
}
