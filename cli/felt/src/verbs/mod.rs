//! A file for each verb, with its `Args` and its `run`. The comment on `Args` is the verb's help.

mod add;
mod backfill_ids;
mod check;
pub mod completion;
mod edit;
mod find;
mod hook;
mod import;
mod init;
pub mod ls;
pub mod man;
mod migrate;
mod nest;
mod rm;
mod session;
mod setup;
pub mod show;
mod sync;
mod tree;
pub mod uninstall;
mod unnest;
mod update;

use fiber::Result;

use crate::Context;

#[derive(clap::Subcommand)]
pub(crate) enum Verb {
    Init(init::Args),
    Add(add::Args),
    Edit(edit::Args),
    Show(show::Args),
    Ls(ls::Args),
    Find(find::Args),
    Tree(tree::Args),
    Rm(rm::Args),
    Nest(nest::Args),
    Unnest(unnest::Args),
    Check(check::Args),
    Sync(sync::Args),
    Import(import::Args),
    Migrate(migrate::Args),
    BackfillIds(backfill_ids::Args),
    Session(session::Args),
    Hook(hook::Args),
    Setup(setup::Args),
    Update(update::Args),
    Uninstall(uninstall::Args),
    Completion(completion::Args),
    Man(man::Args),
}

impl Verb {
    pub(crate) fn run(self, context: &mut Context) -> Result<()> {
        match self {
            Self::Init(args) => init::run(args, context),
            Self::Add(args) => add::run(args, context),
            Self::Edit(args) => edit::run(args, context),
            Self::Show(args) => show::run(args, context),
            Self::Ls(args) => ls::run(args, context),
            Self::Find(args) => find::run(args, context),
            Self::Tree(args) => tree::run(args, context),
            Self::Rm(args) => rm::run(args, context),
            Self::Nest(args) => nest::run(args, context),
            Self::Unnest(args) => unnest::run(args, context),
            Self::Check(args) => check::run(args, context),
            Self::Sync(args) => sync::run(args, context),
            Self::Import(args) => import::run(args, context),
            Self::Migrate(args) => migrate::run(args, context),
            Self::BackfillIds(args) => backfill_ids::run(args, context),
            Self::Session(args) => session::run(args, context),
            Self::Hook(args) => hook::run(args, context),
            Self::Setup(args) => setup::run(args, context),
            Self::Update(args) => update::run(args, context),
            Self::Uninstall(args) => uninstall::run(args, context),
            Self::Completion(args) => completion::run(args, "felt", context),
            Self::Man(args) => man::run(args, crate::command(), context),
        }
    }
}

/// The values of a repeatable, comma-separated flag: trimmed, in order, each once.
pub(crate) fn split_commas(values: &[String]) -> Vec<String> {
    let words = values
        .iter()
        .flat_map(|value| value.split(','))
        .map(str::trim);
    without_repeats(words.filter(|word| !word.is_empty()).map(str::to_owned))
}

fn without_repeats(words: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    words
        .into_iter()
        .filter(|word| seen.insert(word.clone()))
        .collect()
}
