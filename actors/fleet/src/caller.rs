//! Who is behind a request that `tailscale serve` or a proxy has passed on.
//!
//! A relay lends its clients the uid of whoever runs it, so the gate says nothing about them.

use std::net::IpAddr;
use std::sync::Arc;

use config::{HostClass, HostConfig};
use http::HeaderMap;
use serde::Serialize;
use stores::{LiveSettings, Settings};

use crate::request::{is_relayed, single};
use crate::tailnet::is_tailnet_address;
use crate::{RequestRefused, Tailnet};

pub(crate) const LOGIN: &str = "tailscale-user-login";

/// On whose word a request was let in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Caller {
    /// A process on this host, which may be the far end of an ssh tunnel.
    Local,
    TailnetUser {
        login: String,
    },
    TailnetTag {
        tag: String,
    },
    /// A client of an exposed host's proxy, which must have done its own checks.
    Proxied,
}

/// What a request is judged against.
#[derive(Clone, Copy, Debug)]
pub struct Trust<'a> {
    pub host: &'a HostConfig,
    /// Absent while Tailscale is.
    pub tailnet: Option<&'a Tailnet>,
}

/// The grounds on which a caller was let in, which a later `host.json` may take away.
#[derive(Clone)]
pub struct Welcome {
    pub caller: Caller,
    pub settings: LiveSettings,
    /// As it was then, so that a status that cannot be read ends nobody's stream.
    pub tailnet: Option<Arc<Tailnet>>,
}

impl Welcome {
    /// Waits until the caller's login or tag is off the lists.
    pub async fn withdrawn(self) {
        let is_withdrawn = |now: &Arc<Settings>| {
            let (host, tailnet) = (&now.host, self.tailnet.as_deref());
            match &self.caller {
                Caller::TailnetUser { login } => !Trust { host, tailnet }.admits(login),
                Caller::TailnetTag { tag } => {
                    !host.admission.tailnet_tags.contains(&tag.to_lowercase())
                }
                Caller::Local | Caller::Proxied => false,
            }
        };
        self.settings.subscribe().wait_for(is_withdrawn).await.ok();
    }
}

/// The tailnet address that a relayed request came from.
pub(crate) fn tailnet_address(headers: &HeaderMap) -> Option<IpAddr> {
    let address = single(headers, "x-forwarded-for")?.parse().ok()?;
    is_tailnet_address(address).then_some(address)
}

impl Trust<'_> {
    pub(crate) fn identify(self, headers: &HeaderMap) -> Result<Caller, RequestRefused> {
        if headers.contains_key("tailscale-funnel-request") {
            return Err(RequestRefused::Funnel);
        }
        if !is_relayed(headers) {
            return Ok(Caller::Local);
        }
        if headers.contains_key(LOGIN) {
            let login = single(headers, LOGIN).filter(|login| self.admits(login));
            let login = login.ok_or(RequestRefused::Stranger)?.to_owned();
            return Ok(Caller::TailnetUser { login });
        }

        // `serve` names no user for a tagged node, but it does give its address.
        let address = tailnet_address(headers);
        if let Some(tag) = address.and_then(|address| self.tag_at(address)) {
            return Ok(Caller::TailnetTag { tag });
        }
        // An exposed host has only a socket, and to a socket `serve` always sends `Host: localhost`.
        let may_be_serve = address.is_some() && single(headers, "host") == Some("localhost");
        match self.host.class {
            HostClass::Exposed if !may_be_serve => Ok(Caller::Proxied),
            _ => Err(RequestRefused::Forwarded),
        }
    }

    fn admits(self, login: &str) -> bool {
        let listed = self.host.admission.tailnet_users.iter().map(String::as_str);
        let own = self.tailnet.and_then(Tailnet::own_login);
        listed.chain(own).any(|it| it.eq_ignore_ascii_case(login))
    }

    fn tag_at(self, address: IpAddr) -> Option<String> {
        let tailnet = self.tailnet?;
        let tag = tailnet.listed_tag(tailnet.node_at(address)?, &self.host.admission);
        tag.map(str::to_owned)
    }
}
