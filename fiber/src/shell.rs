//! Commands that are suggested to a user or an agent.

/// `text` as one word of such a command, quoted only if it must be.
pub fn shell_word(text: &str) -> String {
    shlex::try_quote(text).map_or_else(|_| text.to_owned(), String::from)
}
