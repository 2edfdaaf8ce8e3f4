use anyhow::Result;
use config::{Member, NewRemote, PeerUrl, Remote, RemoteSource, Remotes};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::context::Context;
use crate::output;

/// List the other hosts, and add those that discovery cannot find
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the entries of remotes.json, and the hosts that the daemon has discovered
    #[command(visible_alias = "ls")]
    List {
        /// Only the entries
        #[arg(long)]
        configured: bool,
    },
    /// Add a host, or change how it is reached
    Add(Box<Add>),
    /// Remove an entry, or hide a discovered host
    #[command(visible_alias = "remove")]
    Rm { name: String },
    /// Print where remotes.json is
    Path,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("way").required(true).multiple(true))]
struct Add {
    /// That host's id, as `shuttle host` prints it there
    name: String,
    /// Its ssh destination. Given alone, it makes a tunnel whose near end is a private socket
    #[arg(long, group = "way", value_name = "DESTINATION")]
    ssh: Option<String>,
    /// Its address, if it needs no tunnel
    #[arg(long, group = "way")]
    url: Option<String>,
    /// The tunnel's near end, as a port, on a host that is declared single-user
    #[arg(long, group = "way", value_parser = clap::value_parser!(u16).range(1..))]
    port: Option<u16>,
    /// The tunnel's near end, as a socket in a directory of mode 700
    #[arg(long, group = "way", value_name = "PATH")]
    local_socket: Option<String>,
    /// The port of the daemon there [default: 4000]
    #[arg(long, value_name = "PORT", value_parser = clap::value_parser!(u16).range(1..))]
    remote_port: Option<u16>,
    /// The socket of the daemon there, in place of a port
    #[arg(long, value_name = "PATH")]
    remote_socket: Option<String>,
    /// What the board calls it
    #[arg(long, value_name = "TEXT")]
    display: Option<String>,
    /// Where shuttle's source is there, for your own scripts
    #[arg(long, value_name = "DIR")]
    checkout: Option<String>,
    /// Share your own ssh connection and never log in, for a host with two-factor login
    #[arg(long)]
    multiplex: bool,
    /// `none` if you keep the tunnel open yourself
    #[arg(long, value_name = "MANAGER", value_parser = ["launchd", "systemd", "none"])]
    tunnel_manager: Option<String>,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let env = &context.env;
    let said = match args.action.unwrap_or(Action::List { configured: false }) {
        Action::List { configured } => return list(context, configured),
        Action::Path => {
            let path = env.paths().remotes;
            return context.show(&json!({"path": path.to_string_lossy()}), path.display());
        }
        Action::Add(add) => fleet::remotes::add(env, (*add).into())?,
        Action::Rm { name } => {
            let member = member(context, &name).ok().flatten();
            let is_discovered = member.is_some_and(|it| it.source == RemoteSource::Discovered);
            fleet::remotes::remove(env, &name, is_discovered)?
        }
    };
    context.show(&json!({"ok": true, "output": said}), &said)
}

/// The host of this name, whether configured or discovered.
pub(super) fn member(context: &Context, name: &str) -> Result<Option<Member>> {
    let (remotes, _) = Remotes::load_leniently(&context.env)?;
    let members = merge(&remotes, &discovery(context).unwrap_or_default());
    Ok(members.into_iter().find(|member| member.name == name))
}

fn discovery(context: &Context) -> Result<Value> {
    Ok(context.client()?.get("/version")?.success()?["discovery"].take())
}

fn merge(remotes: &Remotes, discovery: &Value) -> Vec<Member> {
    #[derive(Deserialize)]
    struct Peer {
        name: String,
        url: PeerUrl,
    }
    let peers = Vec::<Peer>::deserialize(&discovery["peers"]).unwrap_or_default();
    remotes.merge(peers.iter().map(|peer| (peer.name.as_str(), &peer.url)))
}

fn list(context: &Context, configured_only: bool) -> Result<()> {
    let remotes = Remotes::load(&context.env)?;
    let mut document = fleet::remotes::header(&remotes);
    let mut rows = remotes.entries.clone();
    match (!configured_only).then(|| discovery(context)) {
        Some(Ok(discovery)) => {
            let members = merge(&remotes, &discovery).into_iter().map(|it| it.remote);
            rows.extend(members.filter(|remote| remote.source == RemoteSource::Discovered));
            document["discovery"] = discovery;
        }
        Some(Err(error)) => {
            if !context.json {
                output::note(format_args!("Discovered hosts are not shown: {error:#}"));
            }
            document["discovery_error"] = format!("{error:#}").into();
        }
        None => {}
    }
    document["remotes"] = json!(rows);
    let head = ["NAME", "SOURCE", "ADDRESS", "SSH", "TUNNEL"];
    let text = match rows.is_empty() {
        true => "No other hosts; add one with `shuttle remotes add`".to_owned(),
        false => output::headed(head, rows.iter().map(row)),
    };
    context.show(&document, text)
}

fn row(remote: &Remote) -> [String; 5] {
    let source = match (remote.enabled, remote.source) {
        (false, _) => "disabled",
        (true, RemoteSource::Configured) => "configured",
        (true, RemoteSource::Discovered) => "discovered",
    };
    let tunnel = match (
        fleet::tunnels::is_kept_here(remote),
        remote.tunnel.multiplex,
    ) {
        (false, _) => "-",
        (true, false) => "autossh",
        (true, true) => "multiplex",
    };
    [
        remote.name.clone(),
        source.to_owned(),
        remote.url.as_ref().map_or("-".into(), PeerUrl::to_string),
        remote.ssh.clone().unwrap_or("-".into()),
        tunnel.to_owned(),
    ]
}

impl From<Add> for NewRemote {
    fn from(add: Add) -> Self {
        Self {
            name: add.name,
            display: add.display,
            url: add.url,
            port: add.port,
            local_socket: add.local_socket,
            ssh: add.ssh,
            remote_port: add.remote_port,
            remote_socket: add.remote_socket,
            checkout: add.checkout,
            multiplex: add.multiplex,
            tunnel_manager: add.tunnel_manager,
        }
    }
}
