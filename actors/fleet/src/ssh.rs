//! Commands on another host, over the user's own ssh.

use std::time::Duration;

use config::{Env, Member, PeerUrl, Remote, program};

/// A slow login profile fits in it.
const TIMEOUT: Duration = Duration::from_secs(60);
/// Runs its arguments as `sh -c` would, after the login profile. Whatever the account's shell is,
/// csh and fish included, it reads this as one word when it stands in single quotes.
const AFTER_LOGIN: &str =
    r#"case $SHELL in */bash|*/zsh|*/ksh) s=$SHELL;; *) s=sh;; esac; exec "$s" -l -c "$@""#;
const FIND_OURS: &str = "PATH=$PATH:$HOME/.local/bin";
/// Few hosts have a description of kitty, and tmux refuses a terminal that has none.
const IN_TERMINAL: &str = r#"infocmp >/dev/null 2>&1 || export TERM=xterm-256color; exec "$@""#;

#[derive(Debug, thiserror::Error)]
pub enum SshError {
    #[error("{0} has no ssh destination; set \"ssh\" for it in remotes.json")]
    NoDestination(String),
    #[error("there is no shared connection to {0}; log in with `ssh {0}`")]
    NotLoggedIn(String),
    #[error("cannot run ssh: {0}")]
    Run(#[from] std::io::Error),
    #[error("ssh {destination} failed: {said}")]
    Failed { destination: String, said: String },
}

/// How to log in to a host.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ssh {
    destination: String,
    /// Only a person may log in, so anything else must share their connection.
    multiplex: bool,
}

impl Ssh {
    pub(crate) fn configured(remote: &Remote) -> Option<Self> {
        Some(Self {
            destination: remote.ssh.clone()?,
            multiplex: remote.tunnel.multiplex,
        })
    }

    /// The command line that runs `words` on `member`, in the terminal of whoever runs it.
    ///
    /// A person asks for this, so a host on the tailnet is tried by its name there.
    pub fn in_terminal(member: &Member, words: &[&str]) -> Result<Vec<String>, SshError> {
        let by_name = match &member.url {
            PeerUrl::Https { authority, .. } => Some(&authority.host),
            _ => None,
        };
        let destination = member.ssh.as_ref().or(by_name);
        let destination = destination.ok_or(SshError::NoDestination(member.name.clone()))?;
        let command = remote_command(IN_TERMINAL, words);
        let line = [
            "ssh",
            "-t",
            "-o",
            "RemoteCommand=none",
            "--",
            destination,
            &command,
        ];
        Ok(line.map(String::from).into())
    }

    /// Runs a script with nobody at the keyboard. An exit status that is not `expected` is an error.
    pub(crate) fn run(
        &self,
        env: &Env,
        script: &str,
        args: &[&str],
        expected: &[i32],
    ) -> Result<i32, SshError> {
        let mut ssh = program::command(env, "ssh")?;
        if self.multiplex {
            // ssh logs in afresh if the shared connection has just gone. With this proxy it cannot.
            let master = self.master(env)?;
            ssh.args(["-F", "/dev/null", "-S", &master, "-o", "ProxyCommand=false"]);
        }
        let options = [
            "BatchMode=yes",
            "ConnectTimeout=8",
            "ControlMaster=no",
            "ClearAllForwardings=yes",
            "RemoteCommand=none",
        ];
        ssh.args(options.into_iter().flat_map(|option| ["-o", option]))
            .args(["-T", "--", &self.destination, &remote_command(script, args)]);
        let output = program::output_within(&mut ssh, TIMEOUT)?;
        let status = output.status.code().filter(|code| expected.contains(code));
        status.ok_or_else(|| {
            let stderr = String::from_utf8_lossy(&output.stderr);
            let said = stderr.trim().lines().last();
            SshError::Failed {
                destination: self.destination.clone(),
                said: said.map_or(output.status.to_string(), |line| {
                    line.chars().filter(|c| !c.is_control()).take(300).collect()
                }),
            }
        })
    }

    /// The socket of the live shared connection, wherever the user's configuration puts it.
    fn master(&self, env: &Env) -> Result<String, SshError> {
        let ask = |args: &[&str]| program::run(env, "ssh", &[args, &[&self.destination]].concat());
        let settings = ask(&["-O", "check"]).and_then(|_| ask(&["-G"]));
        let settings = settings.unwrap_or_default();
        let path = settings
            .lines()
            .find_map(|line| line.strip_prefix("controlpath "));
        path.map(str::to_owned)
            .ok_or_else(|| SshError::NotLoggedIn(self.destination.clone()))
    }
}

/// ssh hands the far shell one line, so every word is quoted into it.
fn remote_command(script: &str, args: &[&str]) -> String {
    let script = format!("{FIND_OURS}; {script}");
    let head = ["sh", "-c", AFTER_LOGIN, "sh", &script, "sh"];
    head.iter()
        .chain(args)
        .map(|word| program::quote(word))
        .collect::<Vec<_>>()
        .join(" ")
}
