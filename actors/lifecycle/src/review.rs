//! What a task's reviewer has said, until a worker has answered it.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Review {
    /// Written, and not yet sent.
    pub comments: Vec<Comment>,
    /// In the prompt of every worker, until one closes the task.
    pub feedback: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Comment {
    pub id: u32,
    pub path: String,
    /// Absent for the file as a whole.
    pub line: Option<u32>,
    /// Whether the line is counted in the file as it was.
    pub is_on_old_side: bool,
    /// The line as it read, so that the worker can find it after an edit.
    pub quote: Option<String>,
    pub text: String,
}

impl Review {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Adds to what the next worker is told.
    pub fn tell(&mut self, words: &str) {
        self.feedback = Some(match self.feedback.take() {
            Some(earlier) if earlier.contains(words) => earlier,
            Some(earlier) => format!("{earlier}\n\n{words}"),
            None => words.to_owned(),
        });
    }

    /// Sends the comments, under `message`.
    pub fn request_changes(&mut self, message: Option<&str>) {
        let opening = ["The reviewer asks for changes."]
            .into_iter()
            .chain(message);
        let comments = self.comments.drain(..).map(|comment| comment.to_string());
        let parts: Vec<_> = opening.map(str::to_owned).chain(comments).collect();
        self.tell(&parts.join("\n\n"));
    }
}

impl fmt::Display for Comment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path)?;
        if let Some(line) = self.line {
            let side = if self.is_on_old_side {
                " (before the change)"
            } else {
                ""
            };
            write!(f, ":{line}{side}")?;
        }
        if let Some(quote) = &self.quote {
            write!(f, "\n> {quote}")?;
        }
        write!(f, "\n{}", self.text)
    }
}
