//! Adding, checking and removing connectors. It needs no daemon, which follows the settings file.

use config::{ConnectorSecrets, ConnectorSettings, ConnectorsFile, Env};
use jiff::Timestamp;
use mesh::{Address, SYSTEM};
use stores::{Index, Settings};

use crate::connector::{Connector, Setup};
use crate::http::{Http, is_loopback, parse_url};
use crate::{ConnectorState, ConnectorStatus, Error, Intake, Kind};

pub fn open_the_ingress(host: &str) -> String {
    format!(
        "Run `shuttle connector ingress tcp://127.0.0.1:4001` on {host}, or with another address."
    )
}

pub struct Checked {
    /// Who the connector is to its service.
    pub account: String,
    pub intake: Intake,
}

/// Checks what can be checked before any credential is asked for.
pub fn validate(name: &str, settings: &ConnectorSettings) -> Result<&'static Kind, Error> {
    ConnectorsFile::check_name(name).map_err(Error::Invalid)?;
    let kind = Kind::named(&settings.kind).map_err(Error::Invalid)?;
    let (to, service) = (settings.to.parse::<Address>()?, kind.name);
    for (flag, is_given) in [
        ("--notify", settings.notify.is_some()),
        ("--public-url", settings.public_url.is_some()),
        ("--reply-prefix", !settings.reply_prefixes.is_empty()),
    ] {
        if is_given && !kind.flags.contains(&flag) {
            return Err(Error::Invalid(format!("{service} takes no {flag}")));
        }
    }
    let fault = match kind.senders {
        Some(senders) if settings.allow.is_empty() => format!(
            "a message can steer an agent that has a shell, so list who may send one with --allow: {senders}"
        ),
        None if !settings.allow.is_empty() => {
            format!("{service} takes no --allow; whoever holds its secret may send")
        }
        _ if settings.start && !to.is_on(&settings.host) => cannot_start(&to),
        _ if kind.has_credential() && !settings.allow_http && is_in_clear(settings) => format!(
            "a plain http:// --url would send {service}'s token in clear; use https://, or give --allow-http if the network itself is private, as a tailnet is"
        ),
        _ if matches!(&to, Address::Agent { name, .. } if name == SYSTEM) => {
            format!("{SYSTEM} takes no messages; name an agent, a room or a fiber with --to")
        }
        _ if settings.start && matches!(to, Address::Room(_) | Address::Session { .. }) => {
            "--start needs a fiber; write --to fiber:ID".to_owned()
        }
        _ => return Ok(kind),
    };
    Err(Error::Invalid(fault))
}

/// A member of a mesh can write to another's agents, and cannot start its workers.
fn cannot_start(to: &Address) -> String {
    format!("{to} is on another host, where --start can start nothing; add the connector there")
}

fn is_in_clear(settings: &ConnectorSettings) -> bool {
    let url = settings.url.as_deref().map(|url| parse_url(url, "--url"));
    url.is_some_and(|url| url.is_ok_and(|url| url.scheme() == "http" && !is_loopback(&url)))
}

/// An agent or a room may come later, but no event can be stored for a fiber that is not here.
fn check_fiber(env: &Env, settings: &ConnectorSettings) -> Result<(), Error> {
    let fiber = match settings.to.parse()? {
        ref to @ Address::Fiber { ref fiber, .. } if to.is_on(&settings.host) => fiber.clone(),
        _ => return Ok(()),
    };
    let missing = |cause: String| {
        Error::Invalid(format!(
            "--to must name a fiber in the daemon's stores: {cause}"
        ))
    };
    let host = Settings::load(env.clone()).map_err(|it| Error::Invalid(it.to_string()))?;
    let found = Index::read(&host.stores).locate(&fiber);
    let task = found.map_err(|it| missing(it.to_string()))?.read();
    let task = task.map_err(|it| missing(it.to_string()))?;
    let to = Address::fiber(&fiber, task.host().unwrap_or(&settings.host));
    match settings.start && !to.is_on(&settings.host) {
        true => Err(Error::Invalid(cannot_start(&to))),
        false => Ok(()),
    }
}

pub(crate) fn build(
    env: &Env,
    name: &str,
    settings: &ConnectorSettings,
    secrets: &ConnectorSecrets,
) -> Result<Box<dyn Connector>, Error> {
    let setup = Setup {
        name: name.to_owned(),
        settings: settings.clone(),
        secrets: secrets.clone(),
        http: Http::new(env),
    };
    (validate(name, settings)?.build)(setup).map_err(Error::Invalid)
}

/// Asks the service whether the credentials are good. It changes nothing there.
pub async fn check(
    env: &Env,
    name: &str,
    settings: &ConnectorSettings,
    secrets: &ConnectorSecrets,
) -> Result<Checked, Error> {
    let connector = build(env, name, settings, secrets)?;
    check_fiber(env, settings)?;
    let explain = |fault| Error::Service(secrets.scrub(&format!("{name} does not work: {fault}")));
    Ok(Checked {
        account: connector.check().await.map_err(explain)?,
        intake: connector.intake(),
    })
}

pub fn load(env: &Env, name: &str) -> Result<(ConnectorSettings, ConnectorSecrets), Error> {
    let settings = ConnectorsFile::load(env)?.connectors.remove(name);
    let settings = settings.ok_or_else(|| Error::Unknown(name.to_owned()))?;
    Ok((settings, ConnectorSecrets::load(env, name)?))
}

/// Adds a connector or replaces one, which then goes on from where it was.
pub fn save(
    env: &Env,
    name: &str,
    mut settings: ConnectorSettings,
    secrets: &ConnectorSecrets,
) -> Result<(), Error> {
    ConnectorsFile::edit(env, |connectors| {
        settings.saved_at = Timestamp::now().as_millisecond();
        let old = (connectors.get(name))
            .filter(|old| old.kind == settings.kind && old.host == settings.host);
        settings.added_at = old.map_or(settings.saved_at, |old| old.added_at);
        secrets.save(env, name)?;
        connectors.insert(name.to_owned(), settings);
        Ok(())
    })
}

pub fn pause(env: &Env, name: &str, is_paused: bool) -> Result<(), Error> {
    ConnectorsFile::edit(env, |connectors| {
        let settings = connectors.get_mut(name);
        let settings = settings.ok_or_else(|| Error::Unknown(name.to_owned()))?;
        settings.paused = is_paused;
        settings.saved_at = Timestamp::now().as_millisecond();
        Ok(())
    })
}

pub fn remove(env: &Env, name: &str) -> Result<(), Error> {
    ConnectorsFile::edit(env, |connectors| match connectors.remove(name) {
        Some(_) => Ok(ConnectorSecrets::remove(env, name)?),
        None => Err(Error::Unknown(name.to_owned())),
    })
}

pub fn statuses_without_daemon(env: &Env) -> Result<Vec<ConnectorStatus>, Error> {
    let (file, host) = (ConnectorsFile::load(env)?, config::host_id(env)?);
    let status = |(name, settings): (&String, &ConnectorSettings)| {
        let state = ConnectorState::by_choice(settings, &host);
        ConnectorStatus::new(name, settings, state.unwrap_or(ConnectorState::Down))
    };
    Ok(file.connectors.iter().map(status).collect())
}
