//! What every verb is run with.

use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::builder::styling::{AnsiColor, Style};
use fiber::{Error, Fiber, Flaw, Index, Result, Store};

use crate::printer::{Printer, inert};

/// The flags that go with any verb.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Global options", about = None, long_about = None)]
pub struct Globals {
    /// Print JSON (show, ls, find, tree, check, import)
    #[arg(short, long, global = true)]
    pub json: bool,

    /// Use DIR/.felt, not the nearest store at or above the working directory
    #[arg(short = 'C', long, global = true, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    pub directory: Option<PathBuf>,
}

type Facet = Box<dyn Fn(&mut Fiber) + Sync>;

/// The global flags, the store that they select, and standard output.
pub struct Context {
    /// The flags that go with any verb.
    pub globals: Globals,
    /// Standard output.
    pub out: Printer,
    pub(crate) facet: Option<Facet>,
    failed: bool,
}

impl Context {
    /// A context whose store is found as the flags say.
    pub fn new(globals: Globals) -> Self {
        Self {
            globals,
            out: Printer::stdout(),
            facet: None,
            failed: false,
        }
    }

    /// Lets `facet` add to the extras of each fiber that is about to be printed as JSON.
    #[must_use]
    pub fn with_facet(self, facet: impl Fn(&mut Fiber) + Sync + 'static) -> Self {
        Self {
            facet: Some(Box::new(facet)),
            ..self
        }
    }

    /// The store to act on.
    pub fn store(&self) -> Result<Store> {
        match &self.globals.directory {
            Some(dir) => Store::open(dir),
            None => match shell_working_dir().map(|dir| Store::discover(&dir)) {
                None | Some(Err(Error::NoStore { .. })) => Store::discover(Path::new(".")),
                Some(found) => found,
            },
        }
    }

    /// Reads the whole store, with a warning for each file or date that is left out.
    pub(crate) fn index(&self, store: &Store) -> &'static Index {
        let index = keep(store.index());
        warn_of_gaps(index, |_| true);
        index
    }

    /// Reports a failure that does not stop the verb. The exit code will be 1.
    pub fn report(&mut self, error: impl Display) {
        // So that the two streams stay in order where they share a terminal.
        let _ = self.out.flush();
        say("error", AnsiColor::Red, error);
        self.fail();
    }

    /// Makes the exit code 1, for a failure that the output already explains.
    pub fn fail(&mut self) {
        self.failed = true;
    }

    /// Flushes the output, reports any error, and gives the exit code. A closed pipe is no error.
    pub fn finish(mut self, result: Result<(), impl Display>) -> ExitCode {
        match self.out.flush() {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                self.report(format_args!("cannot write the output: {error}"))
            }
            _ => {}
        }
        if let Err(error) = result {
            self.report(error);
        }
        ExitCode::from(u8::from(self.failed))
    }
}

/// Keeps an index until the process ends, which is sooner than it could be freed.
pub(crate) fn keep(index: Index) -> &'static Index {
    Box::leak(Box::new(index))
}

/// The working directory by the path that the shell took to it, so that a store is still found from
/// inside a symlinked directory.
fn shell_working_dir() -> Option<PathBuf> {
    let (real, logical) = (
        std::env::current_dir().ok()?,
        PathBuf::from(std::env::var_os("PWD")?),
    );
    (logical != real && logical.is_absolute() && logical.canonicalize().ok()? == real)
        .then_some(logical)
}

/// What a confirmation adds for a fiber outside the view.
pub(crate) fn location(enclosing: Option<&Store>) -> String {
    enclosing.map_or_else(String::new, |store| {
        format!(" (in {})", store.root().display())
    })
}

fn say(level: &str, colour: AnsiColor, message: impl Display) {
    let style = Style::new().bold().fg_color(Some(colour.into()));
    let line = format!("{style}{level}:{style:#} {}\n", inert(&message.to_string()));
    let _turn = std::io::stderr().lock();
    crate::progress::clear();
    let _ = anstream::stderr().write_all(line.as_bytes());
}

/// Prints a warning on standard error.
pub fn warn(message: impl Display) {
    say("warning", AnsiColor::Yellow, message);
}

/// Prints a note on standard error.
pub fn note(message: impl Display) {
    say("note", AnsiColor::Cyan, message);
}

pub(crate) fn warn_of_dates(fiber: &Fiber) {
    for flaw in fiber
        .flaws
        .iter()
        .filter(|flaw| matches!(flaw, Flaw::UnreadableTime(..)))
    {
        warn(format_args!("{}: {flaw}", fiber.path.display()));
    }
}

/// Warns of what could not be read, among the ids that `concerns` accepts.
pub(crate) fn warn_of_gaps(index: &Index, concerns: impl Fn(&str) -> bool) {
    let failures = index
        .unreadable
        .iter()
        .filter(|failed| concerns(&failed.file.id))
        .map(|failed| &failed.error);
    let (evicted, others): (Vec<&Error>, Vec<&Error>) = failures
        .chain(&index.walk.errors)
        .partition(|error| error.is_evicted());
    others
        .into_iter()
        .for_each(|error| warn(format_args!("skipped {error}")));
    if !evicted.is_empty() {
        warn(format_args!(
            "skipped {} files that iCloud has evicted; download the store to see them",
            evicted.len()
        ));
    }
    let flawed = index
        .entries
        .iter()
        .filter(|entry| !entry.fiber.flaws.is_empty() && concerns(entry.id()));
    flawed.for_each(|entry| warn_of_dates(&entry.fiber));
}
