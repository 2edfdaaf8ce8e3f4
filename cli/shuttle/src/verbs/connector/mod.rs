mod add;
mod consent;
mod credentials;

use anyhow::Result;
use config::MeshConfig;
use config::mesh::IngressListen;
use connectors::{ConnectorDelivery, ConnectorStatus, setup};
use serde::Deserialize;
use serde_json::{from_value, json};

use crate::client::{if_up, route};
use crate::context::Context;
use crate::output;

/// Let chat, mail and webhooks reach agents
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add a connector, or set one up anew
    Add(Box<add::Args>),
    /// List the connectors, with their health
    #[command(visible_alias = "ls")]
    List,
    /// Check a connector's settings and credentials with its service. It posts nothing
    Test { name: String },
    /// Show a connector's newest events, and what became of each
    Log {
        name: String,
        /// How many
        #[arg(short = 'n', long, default_value_t = 20)]
        limit: u32,
    },
    /// Post a reply that was given up on
    Retry {
        /// The event's id, as `log` shows it
        id: String,
    },
    /// Give a connector new credentials
    Login {
        name: String,
        #[command(flatten)]
        credentials: credentials::Args,
    },
    /// Stop taking events and posting replies. Recorded replies wait
    Pause { name: String },
    /// Start a connector that is paused or has stopped
    Resume { name: String },
    /// Remove a connector and its credentials
    #[command(visible_alias = "remove")]
    Rm { name: String },
    /// Say where webhooks arrive
    Ingress {
        /// tcp://IP:PORT, unix:///PATH or off
        address: String,
    },
}

/// What `/connectors` answers.
#[derive(Deserialize)]
pub(super) struct Listing {
    pub(super) ingress: Ingress,
    pub(super) connectors: Vec<ConnectorStatus>,
}

#[derive(Deserialize)]
pub(super) struct Ingress {
    pub(super) listen: Option<String>,
    pub(super) error: Option<String>,
}

impl Listing {
    /// `None` if no daemon is running.
    pub(super) fn ask(context: &Context) -> Result<Option<Self>> {
        let reply = if_up(context.client()?.get("/connectors"))?;
        reply.map(|it| Ok(from_value(it.success()?)?)).transpose()
    }
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let env = &context.env;
    let said = match args.action.unwrap_or(Action::List) {
        Action::List => return list(context),
        Action::Log { name, limit } => return log(context, &name, limit),
        Action::Test { name } => return test(context, &name),
        Action::Retry { id } => {
            let reply = context
                .client()?
                .post("/connectors/retry", &json!({"id": id}));
            let said = format!("The reply to {id} will be posted");
            return context.show(&reply?.success()?, said);
        }
        Action::Add(add) => add::run(*add, context)?,
        Action::Login { name, credentials } => add::login(&name, &credentials, context)?,
        Action::Pause { name } => {
            setup::pause(env, &name, true)?;
            format!("Paused {name}")
        }
        Action::Resume { name } => {
            setup::pause(env, &name, false)?;
            format!("Resumed {name}")
        }
        Action::Ingress { address } if address == "off" => {
            MeshConfig::save_ingress(env, None)?;
            "Removed the ingress from mesh.json".to_owned()
        }
        Action::Ingress { address } => {
            let address = IngressListen::try_from(address).map_err(anyhow::Error::msg)?;
            MeshConfig::save_ingress(env, Some(&address))?;
            format!("Set the ingress to {address}")
        }
        Action::Rm { name } => {
            setup::remove(env, &name)?;
            format!("Removed {name} and its credentials")
        }
    };
    // So that the change holds for the user's next command. Failing this, the daemon sees the file.
    if let Ok(client) = context.client() {
        client.post("/connectors/reload", &json!({})).ok();
    }
    context.show(&json!({"ok": true, "output": said}), &said)
}

fn block_on<T>(work: impl Future<Output = T>) -> Result<T> {
    Ok(crate::small_runtime()?.block_on(work))
}

fn test(context: &Context, name: &str) -> Result<()> {
    let (settings, secrets) = setup::load(&context.env, name)?;
    let checked = block_on(setup::check(&context.env, name, &settings, &secrets))??;
    add::note_a_closed_ingress(&context.env, checked.intake);
    let account = checked.account;
    let said = format!("{name} works, as {account}");
    context.show(&json!({"ok": true, "account": account}), said)
}

fn list(context: &Context) -> Result<()> {
    // A file that cannot be read is an error, even while the daemon runs on its last good reading.
    let unrun = setup::statuses_without_daemon(&context.env)?;
    let statuses = Listing::ask(context)?.map_or(unrun, |listing| listing.connectors);
    let row = |it: &ConnectorStatus| {
        let refused = (it.last_refused.as_ref()).map(|it| format!("turned away {}", it.message));
        let error = it.last_error.as_ref().map(|it| it.message.clone());
        let note = error.filter(|_| it.state.is_faulty()).or(refused);
        let (name, kind, to) = (it.name.clone(), it.kind.clone(), it.to.clone());
        [
            name,
            kind,
            to,
            it.state.to_string(),
            note.unwrap_or_default(),
        ]
    };
    let heading = ["NAME", "KIND", "TO", "STATE", ""];
    let text = match statuses.is_empty() {
        true => "No connectors; add one with `shuttle connector add`".to_owned(),
        false => output::headed(heading, statuses.iter().map(row)),
    };
    context.show(&statuses, text)
}

fn log(context: &Context, name: &str, limit: u32) -> Result<()> {
    let query = [("name", name), ("limit", &limit.to_string())];
    let reply = context
        .client()?
        .get(&route("/connectors/deliveries", &query));
    let deliveries: Vec<ConnectorDelivery> = from_value(reply?.success()?)?;
    let row = |it: &ConnectorDelivery| {
        let reply = it.reply.as_ref().map(|reply| match &reply.error {
            Some(error) => format!("{}: {error}", reply.state),
            None => reply.state.clone(),
        });
        let (user, text) = (it.user.clone(), it.preview.chars().take(40).collect());
        let (id, state) = (it.id.clone(), it.state.clone());
        [
            id,
            user.unwrap_or_default(),
            text,
            state,
            reply.unwrap_or_default(),
        ]
    };
    let heading = ["ID", "FROM", "TEXT", "STATE", "REPLY"];
    context.show(
        &deliveries,
        output::headed(heading, deliveries.iter().map(row)),
    )
}
