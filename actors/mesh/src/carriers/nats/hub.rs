//! Writes what `nats-server` needs to be a hub: TLS from an authority of its own, and a login for
//! each host. Writing again keeps the authority and the logins, so it is how a hub is changed.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::io;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use serde::Serialize;
use serde_json::{Value, json};

const CLIENT_PORT: u16 = 4222;
const CLUSTER_OFFSET: u16 = 2000;
const WEBSOCKET_OFFSET: u16 = 4000;

#[derive(Debug, thiserror::Error)]
pub enum HubError {
    #[error("{0}")]
    Invalid(String),
    #[error("cannot use {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("cannot make a certificate: {0}")]
    Certificate(#[from] rcgen::Error),
}

/// Where the hosts reach one server: `host` or `host:port`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    host: String,
    port: u16,
}

impl FromStr for Node {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if !host.contains(':') || host.ends_with(']') => {
                (host, port.parse().unwrap_or(0))
            }
            _ => (text, CLIENT_PORT),
        };
        let host = host.trim_matches(['[', ']']).to_lowercase();
        let last_port = u16::MAX - WEBSOCKET_OFFSET;
        match (is_name(&host) || host.parse::<IpAddr>().is_ok()) && (1..=last_port).contains(&port)
        {
            true => Ok(Self { host, port }),
            false => Err(format!(
                "expected a host name or address, with any port up to {last_port}, as in hub.example.com:4222"
            )),
        }
    }
}

impl Node {
    fn address(&self, offset: u16) -> String {
        match self.host.contains(':') {
            true => format!("[{}]:{}", self.host, self.port + offset),
            false => format!("{}:{}", self.host, self.port + offset),
        }
    }

    /// A node that is named by loopback stays on it. Another's name may be a router's address.
    fn listen(&self, offset: u16) -> String {
        match self.host == "localhost" || self.host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        {
            true => self.address(offset),
            false => format!("0.0.0.0:{}", self.port + offset),
        }
    }
}

fn is_name(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    text.starts_with(|c: char| c.is_ascii_alphanumeric()) && text.chars().all(is_allowed)
}

pub struct Hub {
    pub dir: PathBuf,
    pub nodes: Vec<Node>,
    /// Logins in one account see nothing of another's. Give each mesh its own.
    pub account: String,
    /// Logins to add to the account.
    pub logins: Vec<String>,
    pub websocket: bool,
}

#[derive(Debug, Serialize)]
pub struct Written {
    pub nodes: Vec<WrittenNode>,
    pub ca_file: PathBuf,
    /// The seed of each login that was asked for.
    pub login_files: BTreeMap<String, PathBuf>,
    /// What each host adds to its `mesh.json`.
    pub settings: Value,
    pub websocket_servers: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct WrittenNode {
    pub host: String,
    /// All that the node needs. `nats-server -c nats.conf` is run from here.
    pub dir: PathBuf,
    pub ports: Vec<u16>,
}

impl Hub {
    pub fn write(&self) -> Result<Written, HubError> {
        self.check()?;
        let (authority, ca) = self.authority()?;
        let logins = self.logins.iter();
        let login_files = logins.map(|name| Ok((name.clone(), self.login(name)?)));
        let login_files = login_files.collect::<Result<_, HubError>>()?;
        let accounts = self.accounts()?;
        let mut nodes = Vec::new();
        for (number, node) in (1..).zip(&self.nodes) {
            let (dir, key) = (self.dir.join(format!("node{number}")), KeyPair::generate()?);
            let certificate = CertificateParams::new([node.host.clone()])?;
            let certificate = certificate.signed_by(&key, &authority)?;
            save(&dir.join("ca.pem"), &ca)?;
            save(&dir.join("node.pem"), &certificate.pem())?;
            save(&dir.join("node.key"), &key.serialize_pem())?;
            save(&dir.join("nats.conf"), &self.conf(number, node, &accounts))?;
            let (host, ports) = (node.host.clone(), self.ports(node));
            nodes.push(WrittenNode { host, dir, ports });
        }
        let urls = |scheme: &str, offset| -> Vec<_> {
            let url = |node: &Node| format!("{scheme}://{}", node.address(offset));
            self.nodes.iter().map(url).collect()
        };
        Ok(Written {
            nodes,
            ca_file: self.dir.join("ca.pem"),
            login_files,
            settings: json!({"nats": {
                "servers": urls("tls", 0), "login_file": "hub.nk", "ca_file": "hub-ca.pem",
            }}),
            websocket_servers: match self.websocket {
                true => urls("wss", WEBSOCKET_OFFSET),
                false => Vec::new(),
            },
        })
    }

    fn ports(&self, node: &Node) -> Vec<u16> {
        let cluster = (self.nodes.len() > 1).then_some(CLUSTER_OFFSET);
        let offsets = [Some(0), cluster, self.websocket.then_some(WEBSOCKET_OFFSET)];
        let offsets = offsets.into_iter().flatten();
        offsets.map(|offset| node.port + offset).collect()
    }

    fn check(&self) -> Result<(), HubError> {
        let invalid = |problem: String| Err(HubError::Invalid(problem));
        if matches!(self.nodes.len(), 0 | 2) {
            return invalid("give one node, or at least three: two stop when either does".into());
        }
        let mut names = self.logins.iter().chain([&self.account]);
        if let Some(name) = names.find(|name| !is_name(name)) {
            return invalid(format!(
                "{name:?} is no name: use letters, digits, -, _ and ."
            ));
        }
        let mut taken = BTreeSet::new();
        for node in &self.nodes {
            let mut ports = self.ports(node).into_iter();
            if let Some(port) = ports.find(|&port| !taken.insert((&node.host, port))) {
                return invalid(format!("two nodes would use port {port} on {}", node.host));
            }
        }
        if !self.dir.join("ca.key").exists() && !entries(&self.dir)?.is_empty() {
            let dir = self.dir.display();
            return invalid(format!("{dir} holds other files; name a new directory"));
        }
        // With no login, a server would let anybody in.
        if self.logins.is_empty() && self.accounts()?.is_empty() {
            return invalid("a hub needs a login; add --login NAME for each host".into());
        }
        Ok(())
    }

    fn authority(&self) -> Result<(Issuer<'static, KeyPair>, String), HubError> {
        let key = || Ok(KeyPair::generate()?.serialize_pem());
        let key = KeyPair::from_pem(&keep_or(&self.dir.join("ca.key"), key)?)?;
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        let name = &mut params.distinguished_name;
        name.push(DnType::CommonName, "shuttle hub");
        let certificate = || Ok(params.self_signed(&key)?.pem());
        let certificate = keep_or(&self.dir.join("ca.pem"), certificate)?;
        Ok((Issuer::new(params, key), certificate))
    }

    /// The public half is the record of a login, so its seed may be moved to its host.
    fn login(&self, name: &str) -> Result<PathBuf, HubError> {
        let dir = self.dir.join("logins").join(&self.account);
        let seed_file = dir.join(format!("{name}.nk"));
        keep_or(&dir.join(format!("{name}.pub")), || {
            let key = nkeys::KeyPair::new_user();
            save(&seed_file, &key.seed().expect("a new key has its seed"))?;
            Ok(key.public_key())
        })?;
        Ok(seed_file)
    }

    /// The lines of the `accounts` block, one for each account that has a login.
    fn accounts(&self) -> Result<String, HubError> {
        let mut text = String::new();
        for account in entries(&self.dir.join("logins"))? {
            let name = account.file_name().and_then(|name| name.to_str());
            let Some(name) = name.filter(|name| is_name(name) && account.is_dir()) else {
                continue;
            };
            let mut users = String::new();
            let is_login = |file: &PathBuf| file.extension().is_some_and(|it| it == "pub");
            for file in entries(&account)?.into_iter().filter(is_login) {
                let key = std::fs::read_to_string(&file).map_err(at(&file))?;
                let key = nkeys::KeyPair::from_public_key(key.trim()).map_err(|_| {
                    HubError::Invalid(format!(
                        "{} holds no public nkey; remove it",
                        file.display()
                    ))
                })?;
                writeln!(users, "    {{nkey: {}}}", key.public_key()).ok();
            }
            if !users.is_empty() {
                writeln!(
                    text,
                    "  {name:?}: {{jetstream: enabled, users: [\n{users}  ]}}"
                )
                .ok();
            }
        }
        Ok(text)
    }

    fn conf(&self, number: usize, node: &Node, accounts: &str) -> String {
        const TLS: &str = r#"cert_file: "node.pem", key_file: "node.key", timeout: 5"#;
        let mut text = format!(
            "# Written by `shuttle mesh hub`, which replaces it. Start it from this directory.\n\
             server_name: node{number}\n\
             listen: {:?}\n\
             pid_file: \"nats.pid\"\n\
             tls {{{TLS}}}\n\
             jetstream {{store_dir: \"store\"}}\n\
             accounts {{\n{accounts}}}\n",
            node.listen(0)
        );
        if self.websocket {
            let listen = node.listen(WEBSOCKET_OFFSET);
            writeln!(text, "websocket {{listen: {listen:?}, tls {{{TLS}}}}}").ok();
        }
        if self.nodes.len() > 1 {
            let others = self.nodes.iter().filter(|other| *other != node);
            let routes = others.map(|other| format!("nats://{}", other.address(CLUSTER_OFFSET)));
            writeln!(
                text,
                "# Only a holder of one of this authority's certificates may join.\n\
                 cluster {{\n  name: shuttle\n  listen: {:?}\n  advertise: {:?}\n  routes: {:?}\n  \
                 tls {{{TLS}, ca_file: \"ca.pem\", verify: true}}\n}}",
                node.listen(CLUSTER_OFFSET),
                node.address(CLUSTER_OFFSET),
                routes.collect::<Vec<_>>(),
            )
            .ok();
        }
        text
    }
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> HubError {
    let path = path.to_owned();
    |cause| HubError::Io { path, cause }
}

fn entries(dir: &Path) -> Result<BTreeSet<PathBuf>, HubError> {
    match std::fs::read_dir(dir) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(BTreeSet::new()),
        listing => listing.and_then(|it| it.map(|entry| Ok(entry?.path())).collect()),
    }
    .map_err(at(dir))
}

fn save(path: &Path, text: &str) -> Result<(), HubError> {
    fiber::fs::create_private_dir(path.parent().unwrap_or(path))
        .and_then(|()| fiber::fs::replace(path, text.as_bytes(), 0o600))
        .map_err(at(path))
}

/// The file's text, which `make` supplies the first time.
fn keep_or(
    path: &Path,
    make: impl FnOnce() -> Result<String, HubError>,
) -> Result<String, HubError> {
    if !path.exists() {
        save(path, &make()?)?;
    }
    std::fs::read_to_string(path).map_err(at(path))
}
