//! Setting a connector up. Nothing is saved that its service has not accepted.

use anyhow::{Context as _, Result, ensure};
use clap::builder::PossibleValuesParser;
use config::mesh::IngressListen;
use config::{ConnectorSecrets, ConnectorSettings, Env, MeshConfig};
use connectors::{Intake, KINDS, Kind, setup};
use mesh::{Address, HostsStatus, Request};

use super::{block_on, credentials};
use crate::context::Context;
use crate::output;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The service
    #[arg(value_parser = PossibleValuesParser::new(KINDS.iter().map(|kind| kind.name)))]
    kind: String,
    /// What to call it. Its webhooks go to /ingest/NAME
    name: String,
    /// Who gets its events: name@host, #room or fiber:ID
    #[arg(long, value_name = "ADDRESS")]
    to: String,
    /// A sender to accept: a user's id or name, or a mail address. Repeat it, or use commas
    #[arg(long, value_name = "SENDER", value_delimiter = ',')]
    allow: Vec<String>,
    /// The Mattermost or Kaneo server. For a webhook, where replies go if an event names no place
    #[arg(long)]
    url: Option<String>,
    /// Send the token to a plain http:// --url on another machine, unencrypted
    #[arg(long)]
    allow_http: bool,
    /// What a webhook's reply_url may start with, ending in /. It can be repeated
    #[arg(long, value_name = "URL")]
    reply_prefix: Vec<String>,
    /// Where Telegram reaches this host's ingress, to take webhooks in place of polling
    #[arg(long, value_name = "URL")]
    public_url: Option<String>,
    /// The chat, channel or mail address to tell when a worker needs you or work awaits review
    #[arg(long, value_name = "WHERE", allow_hyphen_values = true)]
    notify: Option<String>,
    /// Let an event for a fiber start a worker, if it has none
    #[arg(long)]
    start: bool,
    /// Words for the agent, shown with each event
    #[arg(long, value_name = "TEXT")]
    instructions: Option<String>,
    #[command(flatten)]
    credentials: credentials::Args,
}

pub(super) fn run(args: Args, context: &Context) -> Result<String> {
    let (env, name) = (&context.env, &args.name);
    let listed = args.allow.iter().map(|sender| sender.trim().to_owned());
    let settings = ConnectorSettings {
        kind: args.kind,
        host: config::host_id(env)?,
        to: args.to,
        allow: listed.filter(|sender| !sender.is_empty()).collect(),
        url: args.url,
        allow_http: args.allow_http,
        public_url: args.public_url,
        reply_prefixes: args.reply_prefix,
        notify: args.notify,
        instructions: args.instructions,
        start: args.start,
        ..ConnectorSettings::default()
    };
    let kind = setup::validate(name, &settings)?;
    check_reach(context, &settings)?;
    // A credential goes only to the server that it was given for.
    let is_same = |old: &ConnectorSettings| {
        old.kind == settings.kind && (old.url == settings.url || !kind.has_credential())
    };
    let kept = setup::load(env, name).ok().filter(|(old, _)| is_same(old));
    let kept = kept.map(|(_, secrets)| secrets).unwrap_or_default();
    let account = save(env, name, kind, settings, &args.credentials, kept)?;
    Ok(format!("Added {name}, as {account}"))
}

/// Only the daemon knows the members of the mesh.
fn check_reach(context: &Context, settings: &ConnectorSettings) -> Result<()> {
    let to: Address = settings.to.parse()?;
    let Some(host) = to.host().filter(|_| !to.is_on(&settings.host)) else {
        return Ok(());
    };
    let status = context.ask_mesh::<HostsStatus>(&Request::HostsStatus);
    let status =
        status.with_context(|| format!("cannot tell whether {host} is in this host's mesh"))?;
    ensure!(
        (status.hosts.iter()).any(|it| it.name.eq_ignore_ascii_case(host)),
        "{host} is not in this host's mesh; see `shuttle mesh join`"
    );
    Ok(())
}

pub(super) fn login(name: &str, given: &credentials::Args, context: &Context) -> Result<String> {
    let env = &context.env;
    let (settings, mut kept) = setup::load(env, name)?;
    let kind = setup::validate(name, &settings)?;
    given.forget_what_is_renewed(kind, &mut kept);
    let account = save(env, name, kind, settings, given, kept)?;
    Ok(format!("{name} has new credentials, as {account}"))
}

fn save(
    env: &Env,
    name: &str,
    kind: &Kind,
    settings: ConnectorSettings,
    given: &credentials::Args,
    kept: ConnectorSecrets,
) -> Result<String> {
    let secrets = given.gather(env, kind, kept)?;
    let checked = block_on(setup::check(env, name, &settings, &secrets))??;
    setup::save(env, name, settings, &secrets)?;
    note_a_closed_ingress(env, checked.intake);
    Ok(checked.account)
}

pub(super) fn note_a_closed_ingress(env: &Env, intake: Intake) {
    let in_file = MeshConfig::load(env).unwrap_or_default().ingress;
    if intake == Intake::Webhook && IngressListen::in_force(env, in_file.as_ref()) == Ok(None) {
        output::note(format_args!(
            "No webhook can arrive while the ingress is off. {}",
            setup::open_the_ingress("this host")
        ));
    }
}
