//! A command that has finished.

use std::io::{Seek, Write};
use std::process::Command;

use serde_json::Value;

#[derive(Debug)]
#[must_use = "say whether the command should have succeeded"]
pub struct Run {
    pub command: String,
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn of(command: &mut Command) -> Self {
        let words = std::iter::once(command.get_program()).chain(command.get_args());
        let text = words
            .map(|word| word.to_string_lossy())
            .collect::<Vec<_>>()
            .join(" ");
        let output = command
            .output()
            .unwrap_or_else(|error| panic!("cannot run {text}: {error}"));
        Self {
            command: text,
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }

    #[track_caller]
    pub fn with_stdin(command: &mut Command, input: &str) -> Self {
        let mut file = tempfile::tempfile().expect("create a file for stdin");
        file.write_all(input.as_bytes())
            .and_then(|()| file.rewind())
            .expect("write stdin");
        Self::of(command.stdin(file))
    }

    /// Asserts success, and returns stdout.
    #[track_caller]
    pub fn ok(self) -> String {
        self.exits(0).stdout
    }

    /// Asserts success, and parses stdout.
    #[track_caller]
    pub fn json(self) -> Value {
        let text = self.ok();
        serde_json::from_str(&text).unwrap_or_else(|error| panic!("not JSON ({error}): {text}"))
    }

    /// Asserts exit status 1 and a message that contains `expected`.
    #[track_caller]
    pub fn fails_with(self, expected: &str) {
        let Self {
            command, stderr, ..
        } = self.exits(1);
        assert!(
            stderr.contains(expected),
            "`{command}` did not say {expected:?}:\n{stderr}"
        );
    }

    #[track_caller]
    pub fn exits(self, expected: i32) -> Self {
        let Self {
            command,
            code,
            stdout,
            stderr,
        } = &self;
        assert_eq!(
            *code,
            Some(expected),
            "`{command}`\nstdout:\n{stdout}\nstderr:\n{stderr}"
        );
        self
    }
}
