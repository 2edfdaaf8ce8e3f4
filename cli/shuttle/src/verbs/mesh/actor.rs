use anyhow::Result;
use jiff::Timestamp;
use mesh::{Actor, ActorToken, Request};
use serde_json::json;

use crate::context::Context;
use crate::output::{self, when};

/// List the actors: programs elsewhere that take messages through the ingress
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print a token that is good for eight hours, in place of any that the actor had
    Token {
        /// The actor's name, at which it takes messages
        name: String,
        /// A name that it shares with other actors. Without any, it keeps the roles that it has
        #[arg(long = "role", value_name = "ROLE")]
        roles: Vec<String>,
        /// Let this token write to any address. Without it, it only answers what it has claimed
        #[arg(long = "send")]
        may_send: bool,
    },
    /// End an actor's token, and free its name
    Revoke {
        /// The actor's name
        name: String,
    },
}

pub(super) fn run(args: Args, context: &Context) -> Result<()> {
    match args.action {
        Some(Action::Token {
            name,
            roles,
            may_send,
        }) => {
            let minted: ActorToken = context.ask_mesh(&Request::MintActorToken {
                name,
                roles,
                may_send,
            })?;
            let text = format!(
                "This token is shown once. It lets {} take its messages through the ingress until {}:\n\n  {}",
                minted.actor.address,
                when(minted.actor.expires_at),
                minted.token
            );
            context.show(&minted, text)
        }
        Some(Action::Revoke { name }) => {
            context.ask_mesh::<()>(&Request::RevokeActor { name: name.clone() })?;
            context.show(&json!({"revoked": name}), format!("Revoked {name}."))
        }
        None => {
            let actors: Vec<Actor> = context.ask_mesh(&Request::Actors)?;
            let text = match actors.is_empty() {
                true => "There are no actors. `shuttle mesh actor token NAME` makes one.".into(),
                false => table(&actors),
            };
            context.show(&actors, text)
        }
    }
}

pub(super) fn table(actors: &[Actor]) -> String {
    let header = ["ACTOR", "TOKEN", "ROLES"];
    let row = |actor: &Actor| {
        let token = match actor.expires_at > Timestamp::now() {
            true => format!(
                "until {}{}",
                when(actor.expires_at),
                if actor.may_send { ", may send" } else { "" }
            ),
            false => "expired".to_owned(),
        };
        [actor.address.clone(), token, actor.roles.join(", ")]
    };
    output::headed(header, actors.iter().map(row))
}
