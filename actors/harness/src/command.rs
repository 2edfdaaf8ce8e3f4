//! Building a command line as bash text.

use std::path::Path;

use config::ResolvedAgent;
use config::program::quote;

/// Linux refuses a single argument of 128 KiB.
const ARGUMENT_LIMIT: usize = 120 * 1024;

/// One start of an agent.
#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    pub agent: &'a ResolvedAgent,
    pub session: Session<'a>,
    pub prompt: PromptFile<'a>,
    /// The directory that holds [`crate::Harness::hook_files`], for this launch alone to load.
    pub hooks: Option<&'a Path>,
    /// Other accounts can list this host's processes, so the prompt stays out of the arguments.
    pub shared_host: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Session<'a> {
    /// A new conversation, under the id from [`crate::Harness::mint_session_id`] if it gave one.
    Fresh(Option<&'a str>),
    Resume(&'a str),
}

/// The private file that holds the prompt.
#[derive(Clone, Copy, Debug)]
pub struct PromptFile<'a> {
    /// Absolute.
    pub path: &'a Path,
    /// In bytes. With none, the agent opens and waits for its user.
    pub len: usize,
}

impl Launch<'_> {
    pub(crate) fn prompt_fits_argument(&self) -> bool {
        !self.has_prompt() || !self.shared_host && self.prompt.len <= ARGUMENT_LIMIT
    }

    pub(crate) fn has_prompt(&self) -> bool {
        self.prompt.len > 0
    }

    pub(crate) fn hook_path(&self, name: &str) -> Option<String> {
        Some(self.hooks?.join(name).to_string_lossy().into_owned())
    }

    /// The words of the user's wrapper and `extra_flags`, with a flag apart from its value.
    pub(crate) fn user_words(&self) -> impl Iterator<Item = &str> {
        let texts = [Some(&self.agent.wrapper), self.agent.extra_flags.as_ref()];
        (texts.into_iter().flatten()).flat_map(|text| text.split([' ', '\t', '=']))
    }

    pub(crate) fn resumed(&self) -> Option<&str> {
        match self.session {
            Session::Resume(id) => Some(id),
            Session::Fresh(_) => None,
        }
    }
}

/// A command line under construction.
pub(crate) struct Command<'a> {
    launch: &'a Launch<'a>,
    text: String,
}

impl<'a> Command<'a> {
    pub(crate) fn new(launch: &'a Launch<'a>) -> Self {
        let text = launch.agent.wrapper.trim().to_owned();
        Self { launch, text }
    }

    /// Gives the command a variable, unless the user has set it.
    pub(crate) fn default_variable(mut self, name: &str, value: Option<&str>) -> Self {
        if let Some(value) = value {
            self.text = format!("{name}=${{{name}:-{}}} {}", quote(value), self.text);
        }
        self
    }

    /// Appends shell text: a word of ours, or the user's `extra_flags`.
    pub(crate) fn raw(mut self, text: Option<&str>) -> Self {
        if let Some(text) = text {
            self.text = format!("{} {text}", self.text);
        }
        self
    }

    pub(crate) fn flag(self, flag: &str, wanted: bool) -> Self {
        self.raw(wanted.then_some(flag))
    }

    /// Appends `flag` and its quoted value, if there is one.
    pub(crate) fn option(self, flag: &str, value: Option<&str>) -> Self {
        self.raw(
            value
                .map(|value| format!("{flag} {}", quote(value)))
                .as_deref(),
        )
    }

    pub(crate) fn extra_flags(self) -> Self {
        let flags = self.launch.agent.extra_flags.as_deref();
        self.raw(flags)
    }

    pub(crate) fn prompt_on_stdin(self) -> String {
        if !self.launch.has_prompt() {
            return self.text;
        }
        format!("{} <{}", self.text, self.quoted_prompt_path())
    }

    pub(crate) fn last_argument(self, argument: &str) -> String {
        format!("{} {}", self.text, quote(argument))
    }

    /// Ends with the prompt, or where that cannot be an argument, a line that names its file.
    pub(crate) fn prompt_as_argument(self) -> String {
        if !self.launch.has_prompt() {
            return self.text;
        }
        if !self.launch.prompt_fits_argument() {
            let path = self.launch.prompt.path.display();
            return self.last_argument(&format!("Read all of this file and do as it says: {path}"));
        }
        // The dot keeps the trailing newlines that command substitution would drop.
        format!(
            "{{ shuttle_prompt=$(command cat {} && printf .) && {} \"${{shuttle_prompt%.}}\"; }}",
            self.quoted_prompt_path(),
            self.text,
        )
    }

    fn quoted_prompt_path(&self) -> String {
        quote(&self.launch.prompt.path.to_string_lossy())
    }
}
