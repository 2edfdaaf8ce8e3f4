//! tmux, which holds the workers' terminals. It is never asked whether a recorded worker lives.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use config::Env;
use config::program;
use lifecycle::{Pane, Process, Run, SESSION_SUFFIX};

const TIMEOUT: Duration = Duration::from_secs(5);
/// The free text comes last, and only after a tab, which tmux escapes in a session's name.
/// tmux-resurrect starts a pane with no command, or with one that prints its `pane_contents`.
const PANE_FORMAT: &str = "#{pane_pid} #{pane_id} #{pane_dead} \
    #{?@shuttle-worker,0,#{&&:#{==:#{pane_current_command},#{b:default-shell}},\
    #{||:#{==:#{pane_start_command},},#{m:*pane_contents*,#{pane_start_command}}}}} \
    #{session_name}\t#{socket_path}";
/// How many lines above the screen are kept of a worker's output.
const HISTORY: &str = "-2000";

#[derive(Debug, thiserror::Error)]
pub enum TmuxError {
    #[error(
        "tmux is not on PATH; install it, for example with `apt install tmux` or `brew install tmux`"
    )]
    Missing,
    #[error("tmux did not answer within {} s; see whether `tmux ls` hangs too", TIMEOUT.as_secs())]
    TimedOut,
    #[error("tmux: {0}; set TMUX_TMPDIR to a shorter path")]
    LongSocket(String),
    /// There is no such server, session or pane. That alone does not prove a worker dead.
    #[error("tmux: {0}")]
    Absent(String),
    #[error("tmux: {0}")]
    Duplicate(String),
    #[error("tmux: {0}")]
    Failed(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SeenPane {
    pub session: String,
    pub pid: i32,
    pub pane_id: String,
    /// Its process has ended, and tmux has kept the screen.
    pub is_dead: bool,
    /// It is a shell at its prompt, as in a session that a plugin has restored after a reboot.
    pub is_bare_shell: bool,
    pub socket: PathBuf,
}

/// One tmux server.
pub struct Tmux<'a> {
    env: &'a Env,
    socket: Option<&'a Path>,
}

impl<'a> Tmux<'a> {
    /// The server that the environment leads to, where new workers go.
    pub fn new(env: &'a Env) -> Self {
        Self { env, socket: None }
    }

    /// The server that a worker was started in, whatever the environment says now.
    pub fn holding(env: &'a Env, pane: &'a Pane) -> Self {
        Self {
            env,
            socket: Some(&pane.socket),
        }
    }

    pub fn require(env: &Env) -> Result<(), TmuxError> {
        program::find(env, "tmux")
            .map(drop)
            .ok_or(TmuxError::Missing)
    }

    /// Where tmux will look for the server.
    pub(crate) fn expected_socket(&self) -> PathBuf {
        let inherited = self
            .env
            .get("TMUX")
            .and_then(|value| value.split(',').next())
            .map(PathBuf::from);
        let dir = Path::new(self.env.get("TMUX_TMPDIR").unwrap_or("/tmp"));
        inherited.unwrap_or_else(|| dir.join(format!("tmux-{}/default", nix::unistd::getuid())))
    }

    /// `tmux`, aimed at this server.
    pub fn command(&self) -> Result<Command, TmuxError> {
        let mut command = program::command(self.env, "tmux").map_err(|_| TmuxError::Missing)?;
        if let Some(socket) = self.socket {
            command.arg("-S").arg(socket);
        }
        Ok(command)
    }

    /// Runs `script` in a login shell. The pane outlives it, so that its last output can be read.
    pub(crate) fn new_session(
        &self,
        name: &str,
        cwd: &Path,
        script: &Path,
    ) -> Result<SeenPane, TmuxError> {
        self.start(name, cwd, script, "on")
    }

    /// The same, in a session that ends with the script.
    pub(crate) fn new_passing_session(
        &self,
        name: &str,
        cwd: &Path,
        script: &Path,
    ) -> Result<SeenPane, TmuxError> {
        self.start(name, cwd, script, "off")
    }

    /// Gives a pane's session a worker's name and options.
    pub(crate) fn make_worker(&self, pane: &SeenPane, name: &str) -> Result<(), TmuxError> {
        let done = self.on_pane(pane.pid, &pane.pane_id, |pane| {
            format!(
                "rename-session -t {pane} '{name}' ; set-option -p -t {pane} remain-on-exit on ; \
                 set-option -p -t {pane} @shuttle-worker 1 ; {} ; display-message -p done",
                outlast_clients(pane)
            )
        });
        match done?.is_empty() {
            true => Err(TmuxError::Absent("the session has just ended".to_owned())),
            false => Ok(()),
        }
    }

    /// The pane that this process was started in.
    pub fn own_pane(&self) -> Result<Option<SeenPane>, TmuxError> {
        let Some(own) = self.env.get("TMUX_PANE") else {
            return Ok(None);
        };
        Ok(self.panes()?.into_iter().find(|pane| pane.pane_id == own))
    }

    pub(crate) fn is_in_pane_of(env: &Env, run: &Run) -> bool {
        run.pane()
            .zip(run.process())
            .is_some_and(|(pane, process)| {
                env.get("TMUX_PANE") == Some(&process.pane_id)
                    && Tmux::new(env).expected_socket() == pane.socket
            })
    }

    fn start(
        &self,
        name: &str,
        cwd: &Path,
        script: &Path,
        remain_on_exit: &str,
    ) -> Result<SeenPane, TmuxError> {
        // tmux expands formats in a directory, and ends a command at an argument that ends in `;`.
        let cwd = format!("{}/", cwd.to_string_lossy().replace('#', "##"));
        let new = ["new-session", "-d", "-P", "-F", PANE_FORMAT, "-x", "120"];
        let rest = ["-y", "40", "-s", name, "-c", &cwd, "bash", "-l"];
        let mut args: Vec<_> = new.into_iter().chain(rest).map(OsString::from).collect();
        args.push(script.into());
        // The first window, as a hook may have opened another. tmux shows the errors of its
        // configuration in a mode of the new pane, which would take the worker's keys.
        let window = format!("={name}:^");
        let options = format!(
            "; set-option -w -t {window} remain-on-exit {remain_on_exit} ; {} ; copy-mode -q -t {window}",
            outlast_clients(&window)
        );
        args.extend(options.split(' ').map(OsString::from));
        let output = self.run(&args)?;
        output
            .lines()
            .find_map(parse_pane)
            .ok_or_else(|| TmuxError::Absent("the server ended as the session began".to_owned()))
    }

    /// The first pane of every session that is named like a worker's, in one query.
    pub fn worker_panes(&self) -> Result<Vec<SeenPane>, TmuxError> {
        let mut panes = self.panes()?;
        panes.retain(|pane| pane.session.ends_with(SESSION_SUFFIX) && !pane.is_bare_shell);
        panes.dedup_by(|later, first| later.session == first.session);
        Ok(panes)
    }

    /// Frees a worker's name from a session that holds only a shell, which its user may be in.
    pub(crate) fn rename_shell(&self, name: &str) -> Result<(), TmuxError> {
        let is_in_the_way = |pane: &SeenPane| pane.session == name && pane.is_bare_shell;
        let Some(shell) = self.panes()?.into_iter().find(is_in_the_way) else {
            return Ok(());
        };
        let rename = |pane: &str| format!("rename-session -t {pane} '{name}-{}'", shell.pid);
        self.on_pane(shell.pid, &shell.pane_id, rename).map(drop)
    }

    /// Ends the session with exactly this name.
    pub(crate) fn kill_session(&self, name: &str) -> Result<(), TmuxError> {
        match self.run(["kill-session", "-t", &format!("={name}")]) {
            Ok(_) | Err(TmuxError::Absent(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    pub(crate) fn panes(&self) -> Result<Vec<SeenPane>, TmuxError> {
        match self.run(["list-panes", "-a", "-F", PANE_FORMAT]) {
            Err(TmuxError::Absent(_)) => Ok(Vec::new()),
            other => Ok(other?.lines().filter_map(parse_pane).collect()),
        }
    }

    /// The pane's screen and recent history, as plain text.
    pub(crate) fn capture(&self, process: &Process) -> Result<String, TmuxError> {
        self.on_pane(process.pid, &process.pane_id, capture_command)
    }

    /// What the pane shows now. tmux writes to `signal`, once, when the pane next prints anything.
    pub(crate) fn screen(
        &self,
        process: &Process,
        signal: Option<&Path>,
    ) -> Result<String, TmuxError> {
        let notifier = signal.map(|file| {
            let file = harness::quote(&file.to_string_lossy());
            let shell = format!(r#"exec bash -c 'read -rn1 && echo >"$0"' {file}"#);
            // tmux expands formats and times in it, and reads quotes as a shell does.
            harness::quote(&shell.replace('#', "##").replace('%', "%%"))
        });
        self.on_pane(process.pid, &process.pane_id, |pane| {
            let capture = format!("capture-pane -p -J -t {pane}");
            match notifier {
                Some(notifier) => format!("{capture} ; pipe-pane -t {pane} {notifier}"),
                None => capture,
            }
        })
    }

    /// Ends the pane's session, and returns what was on it.
    pub(crate) fn capture_and_kill(&self, process: &Process) -> Result<String, TmuxError> {
        self.on_pane(process.pid, &process.pane_id, |pane| {
            format!("{} ; kill-session -t {pane}", capture_command(pane))
        })
    }

    pub(crate) fn kill(&self, pid: i32, pane_id: &str) -> Result<(), TmuxError> {
        self.on_pane(pid, pane_id, |pane| format!("kill-session -t {pane}"))
            .map(drop)
    }

    /// Names and pane ids are both reused, so the server checks the pid before it acts.
    pub(crate) fn on_pane(
        &self,
        pid: i32,
        pane_id: &str,
        commands: impl FnOnce(&str) -> String,
    ) -> Result<String, TmuxError> {
        let is_pane_id = pane_id
            .strip_prefix('%')
            .is_some_and(|number| number.parse::<u32>().is_ok());
        if !is_pane_id {
            return Err(TmuxError::Absent(format!("{pane_id:?} is no pane")));
        }
        let is_same = format!("#{{==:#{{pane_pid}},{pid}}}");
        self.run([
            "if-shell",
            "-F",
            "-t",
            pane_id,
            &is_same,
            &commands(&format!("'{pane_id}'")),
        ])
    }

    fn run(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<String, TmuxError> {
        // Without -u, tmux prints `_` for anything but printable ASCII when the locale is not UTF-8.
        let output = program::output_within(self.command()?.arg("-u").args(args), TIMEOUT)
            .map_err(|error| match error.kind() {
                io::ErrorKind::TimedOut => TmuxError::TimedOut,
                _ => TmuxError::Failed(error.to_string()),
            })?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        let message = String::from_utf8_lossy(&output.stderr).trim().to_owned();
        let absences = [
            "no server running",
            "error connecting to",
            "can't find",
            "no current",
            "server exited",
            "lost server",
        ];
        Err(match message {
            message if message.starts_with("duplicate session") => TmuxError::Duplicate(message),
            message if message.ends_with("(File name too long)") => TmuxError::LongSocket(message),
            message if absences.iter().any(|absence| message.starts_with(absence)) => {
                TmuxError::Absent(message)
            }
            message if message.is_empty() => TmuxError::Failed(output.status.to_string()),
            message => TmuxError::Failed(message),
        })
    }
}

/// Undoes the options that would end a session as soon as nobody is attached.
fn outlast_clients(target: &str) -> String {
    format!("set-option -t {target} destroy-unattached off ; set-option -s exit-unattached off")
}

fn capture_command(pane: &str) -> String {
    format!("capture-pane -p -J -S {HISTORY} -t {pane}")
}

fn parse_pane(line: &str) -> Option<SeenPane> {
    let (fields, socket) = line.split_once('\t')?;
    let mut fields = fields.splitn(5, ' ');
    Some(SeenPane {
        pid: fields.next()?.parse().ok()?,
        pane_id: fields.next()?.to_owned(),
        is_dead: fields.next()? == "1",
        is_bare_shell: fields.next()? == "1",
        session: fields.next()?.to_owned(),
        socket: socket.into(),
    })
}
