//! A worker's terminal, through a tmux client in control mode.
//!
//! Such a client has no size until it gives one, so watching never resizes the pane. Its keys go
//! to the pane and not to tmux, so no prefix key leads from it to another session.

use std::fmt::Write as _;
use std::io::{self, PipeWriter};
use std::process::Stdio;

use config::{Env, program};
use lifecycle::{Process, Run, Task};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Split};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use crate::{Error, Site, Tmux};

const SCROLLBACK: u32 = 1000;
const KEYS_PER_COMMAND: usize = 256;
const GEOMETRY: &str = "#{pane_pid} #{pane_width} #{pane_height} #{cursor_x} #{cursor_y} \
    #{scroll_region_upper} #{scroll_region_lower}";
/// tmux's name for each private mode that a new viewer must be put in.
const MODES: [(&str, u32); 8] = [
    ("alternate_on", 1049),
    ("keypad_cursor_flag", 1),
    ("wrap_flag", 7),
    ("cursor_flag", 25),
    ("mouse_standard_flag", 1000),
    ("mouse_button_flag", 1002),
    ("mouse_all_flag", 1003),
    ("mouse_sgr_flag", 1006),
];
/// Runs the client until its stderr, a pipe from us, closes. tmux would wait for ever to hand its last
/// output to a daemon that was killed, and hold the worker back meanwhile.
const ON_LIFELINE: &str = r#"(read -r _ <&2; kill -9 0) >/dev/null & exec "$0" "$@" 2>/dev/null"#;

/// What a terminal emulator is to be given.
#[derive(Debug, PartialEq, Eq)]
pub enum Shown {
    /// Everything, from a reset. It comes first, and again when the pane's size changes.
    Screen {
        columns: u32,
        rows: u32,
        bytes: Vec<u8>,
    },
    Output(Vec<u8>),
    /// Nothing, but tmux has taken all input so far.
    Ready,
}

/// Dropping it detaches. Keep reading it: tmux holds back a worker whose only client is behind.
pub struct Terminal {
    _client: Child,
    _lifeline: PipeWriter,
    commands: ChildStdin,
    lines: Split<BufReader<ChildStdout>>,
    mode: ControlMode,
}

/// One pane's side of tmux's control mode, with no I/O.
pub struct ControlMode {
    process: Process,
    /// The reply being read: the words that will end it, and its lines so far.
    reply: Option<(Vec<u8>, Vec<Vec<u8>>)>,
    /// The numbers that go with the screen which the next reply holds.
    numbers: Option<Vec<u32>>,
    is_painted: bool,
    /// tmux has told of the attach, which it may do before or after the first screen.
    is_attached: bool,
    /// Commands yet to be written, so that reading may be cancelled at any point.
    unsent: Vec<u8>,
}

impl Site {
    /// Attaches to the task's live worker, or gives `None` if it has none in tmux.
    pub fn terminal(&self, task: &Task) -> Result<Option<Terminal>, Error> {
        let run = self.live_run(task)?;
        let Some(pane) = run.as_ref().and_then(Run::pane) else {
            return Ok(None);
        };
        let Some(process) = pane.process.clone() else {
            return Ok(None);
        };
        let mut client = Tmux::holding(self.env(), pane).command()?;
        let session = format!("={}", pane.session);
        client.args(["-u", "-C", "attach-session", "-E", "-t", &session]);
        let terminal = Terminal::spawn(self.env(), &client, process);
        terminal
            .map(Some)
            .map_err(|error| crate::TmuxError::Failed(error.to_string()).into())
    }
}

impl Terminal {
    fn spawn(env: &Env, client: &std::process::Command, process: Process) -> io::Result<Self> {
        let (watched, lifeline) = io::pipe()?;
        let mut client = Command::from(program::command(env, "bash")?)
            .args(["--norc", "-c", ON_LIFELINE])
            .arg(client.get_program())
            .args(client.get_args())
            .env_remove("TMUX")
            .env_remove("BASH_ENV")
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(watched)
            .kill_on_drop(true)
            .spawn()?;
        let pipes = client.stdin.take().zip(client.stdout.take());
        let (commands, output) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Self {
            _client: client,
            _lifeline: lifeline,
            commands,
            lines: BufReader::new(output).split(b'\n'),
            mode: ControlMode::new(process),
        })
    }

    /// The next thing to show, or `None` once the pane is gone. It is safe to cancel.
    pub async fn next(&mut self) -> Option<Shown> {
        loop {
            let line = tokio::select! {
                written = self.commands.write(&self.mode.unsent), if !self.mode.unsent.is_empty() => {
                    self.mode.unsent.drain(..written.ok()?);
                    if self.mode.unsent.is_empty() {
                        return Some(Shown::Ready);
                    }
                    continue;
                }
                line = self.lines.next_segment() => line.ok()??,
            };
            if let Some(shown) = self.mode.read(line)? {
                return Some(shown);
            }
        }
    }

    /// Whether input should wait: tmux has yet to take the last.
    pub fn is_busy(&self) -> bool {
        !self.mode.is_painted || !self.mode.unsent.is_empty()
    }

    /// A pane that was left scrolled back would give them to its copy mode, which no viewer sees.
    pub fn type_keys(&mut self, bytes: &[u8]) {
        self.mode
            .send(&format!("copy-mode -q -t {}", self.mode.pane()));
        for chunk in bytes.chunks(KEYS_PER_COMMAND) {
            let keys: String = chunk.iter().map(|byte| format!(" {byte:x}")).collect();
            self.mode
                .send(&format!("send-keys -H -t {}{keys}", self.mode.pane()));
        }
    }

    /// Pastes in brackets if the program wants them. A control character could end those early.
    pub fn paste(&mut self, text: &str) {
        let mut quoted = String::new();
        let is_text = |c: &char| !c.is_control() || matches!(c, '\n' | '\t');
        for byte in text.chars().filter(is_text).collect::<String>().bytes() {
            let _ = write!(quoted, "\\{byte:03o}");
        }
        if !quoted.is_empty() {
            let (pane, buffer) = (
                self.mode.pane(),
                format!("shuttle-{}", self.mode.process.pid),
            );
            self.mode.send(&format!(
                "set-buffer -b {buffer} -- \"{quoted}\" ; paste-buffer -p -d -b {buffer} -t {pane}"
            ));
        }
    }

    pub fn resize(&mut self, columns: u16, rows: u16) {
        let (columns, rows) = (columns.clamp(20, 500), rows.clamp(5, 200));
        self.mode
            .send(&format!("refresh-client -C {columns},{rows}"));
    }
}

impl ControlMode {
    pub fn new(process: Process) -> Self {
        let mut mode = Self {
            process,
            reply: None,
            numbers: None,
            is_painted: false,
            is_attached: false,
            unsent: Vec::new(),
        };
        mode.ask_for_screen();
        mode
    }

    fn pane(&self) -> String {
        format!("'{}'", self.process.pane_id)
    }

    fn send(&mut self, command: &str) {
        self.unsent.extend(command.bytes().chain([b'\n']));
    }

    /// On one line, so that the pane prints nothing between the two.
    fn ask_for_screen(&mut self) {
        let modes = MODES.map(|(name, _)| format!(" #{{{name}}}")).concat();
        let pane = self.pane();
        self.send(&format!(
            "display-message -p -t {pane} '{GEOMETRY}{modes}' ; capture-pane -p -e -N -S -{SCROLLBACK} -t {pane}"
        ));
    }

    /// Takes one line from tmux. The outer `None` is the end.
    pub fn read(&mut self, line: Vec<u8>) -> Option<Option<Shown>> {
        if let Some((guard, lines)) = &mut self.reply {
            if line.strip_prefix(b"%error ") == Some(guard) {
                return None;
            }
            if line.strip_prefix(b"%end ") != Some(guard) {
                lines.push(line);
                return Some(None);
            }
            let (_, lines) = self.reply.take()?;
            return self.take_reply(&lines);
        }
        let mut words = line.splitn(3, |byte| *byte == b' ');
        match words.next()? {
            b"%begin" => self.reply = Some((line.get(7..)?.to_vec(), Vec::new())),
            b"%output" if self.is_painted && words.next()? == self.process.pane_id.as_bytes() => {
                return Some(Some(Shown::Output(unescape(words.next()?))));
            }
            b"%layout-change" => self.ask_for_screen(),
            // Some settings move a client to another session when its own ends.
            b"%session-changed" if self.is_attached => return None,
            b"%session-changed" => self.is_attached = true,
            b"%exit" => return None,
            _ => {}
        }
        Some(None)
    }

    /// Only the two commands that ask for the screen have anything to say.
    fn take_reply(&mut self, lines: &[Vec<u8>]) -> Option<Option<Shown>> {
        if let Some(numbers) = self.numbers.take() {
            self.is_painted = true;
            return paint(&numbers, lines).map(Some);
        }
        if let Some(line) = lines.first() {
            let words = str::from_utf8(line).ok()?.split(' ');
            let numbers: Vec<u32> = words.map(|word| word.parse().unwrap_or(0)).collect();
            // Names and pane ids are both reused.
            (numbers.first() == Some(&self.process.pid.cast_unsigned())).then_some(())?;
            self.numbers = Some(numbers);
        }
        Some(None)
    }
}

fn paint(numbers: &[u32], lines: &[Vec<u8>]) -> Option<Shown> {
    let (&[_, columns, rows, x, y, top, bottom], flags) = numbers.split_first_chunk()?;
    let modes = MODES.iter().zip(flags).filter(|(_, flag)| **flag == 1);
    let modes: String = modes
        .map(|((_, mode), _)| format!("\x1b[?{mode}h"))
        .collect();
    let mut bytes = format!("\x1bc\x1b[?7l\x1b[?25l{modes}").into_bytes();
    bytes.extend(lines.join(&b"\r\n"[..]));
    let [top, bottom, y, x] = [top, bottom, y, x].map(|place| place + 1);
    bytes.extend(format!("\x1b[m\x1b[{top};{bottom}r\x1b[{y};{x}H").bytes());
    Some(Shown::Screen {
        columns,
        rows,
        bytes,
    })
}

/// tmux writes a backslash, and each control character, as a backslash and three octal digits.
fn unescape(text: &[u8]) -> Vec<u8> {
    let mut pieces = text.split(|byte| *byte == b'\\');
    let mut bytes = pieces.next().unwrap_or_default().to_vec();
    for (digits, rest) in pieces.filter_map(<[u8]>::split_first_chunk::<3>) {
        bytes.push(digits.iter().fold(0, |byte, digit| byte << 3 | digit & 7));
        bytes.extend(rest);
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    /// tmux answers first if the commands are already in its pipe when it attaches.
    #[tokio::test]
    async fn only_a_second_change_of_session_ends_the_view() {
        let said = "%begin 1 1 1\n7 80 24 0 0 0 23\n%end 1 1 1\n%begin 1 2 1\nscreen\n%end 1 2 1\n\
            %session-changed $0 worker\n%output %0 ours\n%session-changed $1 other\n%output %0 theirs\n";
        let mut client = std::process::Command::new("sh");
        client.args(["-c", r#"read -r _; printf %s "$0""#, said]);
        let process =
            serde_json::from_str(r#"{"pid": 7, "started": "", "pane_id": "%0"}"#).unwrap();
        let env =
            Env::with_home(std::path::Path::new("/nonexistent")).with("PATH", "/usr/bin:/bin");
        let mut terminal = Terminal::spawn(&env, &client, process).unwrap();
        assert_eq!(terminal.next().await, Some(Shown::Ready));
        assert!(matches!(terminal.next().await, Some(Shown::Screen { .. })));
        assert_eq!(terminal.next().await, Some(Shown::Output(b"ours".into())));
        assert_eq!(terminal.next().await, None);
    }
}
