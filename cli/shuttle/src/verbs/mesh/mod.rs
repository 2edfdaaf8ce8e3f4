mod actor;
mod announce;
mod board;
mod events;
mod herdr;
mod hub;
mod membership;
mod pause;
mod reconcile;
mod requeue;
mod routes;
mod setup;
mod status;
mod trace;

use anyhow::Result;

pub(super) use self::setup::undo_setup;
use crate::context::Context;

/// Look after messaging among agents and hosts
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    Status(status::Args),
    Pause(pause::Args),
    /// Let messages through again, after a pause
    Resume,
    Requeue(requeue::Args),
    Events(events::Args),
    Board(board::Args),
    Setup(setup::Args),
    Join(membership::JoinArgs),
    Invite(membership::InviteArgs),
    Revoke(membership::RevokeArgs),
    Leave(membership::LeaveArgs),
    Home(membership::HomeArgs),
    Trace(trace::Args),
    Reconcile(reconcile::Args),
    Actor(actor::Args),
    Hub(hub::Args),
    Announce(announce::Args),
    Herdr(herdr::Args),
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    match args.action {
        Action::Status(args) => status::run(args, context),
        Action::Pause(args) => pause::run(args, context),
        Action::Resume => pause::set(context, false),
        Action::Requeue(args) => requeue::run(args, context),
        Action::Events(args) => events::run(args, context),
        Action::Board(args) => board::run(args, context),
        Action::Setup(args) => setup::run(args, context),
        Action::Join(args) => membership::join(args, context),
        Action::Invite(args) => membership::invite(args, context),
        Action::Revoke(args) => membership::revoke(args, context),
        Action::Leave(args) => membership::leave(args, context),
        Action::Home(args) => membership::home(args, context),
        Action::Trace(args) => trace::run(args, context),
        Action::Reconcile(args) => reconcile::run(args, context),
        Action::Actor(args) => actor::run(args, context),
        Action::Hub(args) => hub::run(args, context),
        Action::Herdr(args) => herdr::run(args, context),
        Action::Announce(args) => announce::run(args, context),
    }
}
