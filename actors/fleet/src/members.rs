//! The fleet as this daemon knows it, and the branch of the tree that keeps that current.

use std::sync::Arc;

use config::Member;
use http::HeaderMap;
use runtime::{Child, Supervisor};
use stores::{LiveSettings, Settings};
use tokio::sync::watch;

use crate::caller::tailnet_address;
use crate::discovery::Scout;
use crate::recovery::Recovery;
use crate::{Dialer, Discovery, Tailnet, TailnetDial};

/// The other hosts: configured ones in file order, then discovered ones by name.
pub type Members = Arc<[Member]>;

#[derive(Clone)]
pub struct Fleet {
    settings: LiveSettings,
    members: watch::Sender<Members>,
    dialer: Dialer,
    recovery: Recovery,
    scout: Scout,
}

impl Fleet {
    pub fn new(settings: LiveSettings) -> Self {
        let dialer = Dialer::new(settings.clone());
        Self {
            recovery: Recovery::default(),
            members: watch::Sender::new(resolve(&settings.current(), &Discovery::default())),
            scout: Scout::new(settings.clone(), dialer.clone()),
            dialer,
            settings,
        }
    }

    pub fn members(&self) -> Members {
        self.members.borrow().clone()
    }

    pub fn member(&self, name: &str) -> Option<Member> {
        let members = self.members.borrow();
        members.iter().find(|member| member.name == name).cloned()
    }

    /// Changes only when a member joins, leaves or is configured differently.
    pub fn subscribe(&self) -> watch::Receiver<Members> {
        self.members.subscribe()
    }

    pub fn dialer(&self) -> &Dialer {
        &self.dialer
    }

    pub fn recovery(&self) -> &Recovery {
        &self.recovery
    }

    pub fn discovery(&self) -> Arc<Discovery> {
        self.scout.report.borrow().clone()
    }

    /// How `https://` peers were reached at the last round.
    pub fn tailnet_dial(&self) -> TailnetDial {
        self.scout.dial.borrow().clone()
    }

    /// The status to judge a request by. One from a node that is no peer yet wakes discovery.
    pub async fn tailnet_for(&self, headers: &HeaderMap) -> Option<Arc<Tailnet>> {
        if let Some(address) = tailnet_address(headers) {
            self.scout.expect(address).await;
        }
        self.scout.tailnet.borrow().clone()
    }

    /// Publishes the members now, for a caller that has just reloaded the settings.
    pub fn refresh(&self) {
        self.members.send_if_modified(|members| {
            let next = resolve(&self.settings.current(), &self.discovery());
            std::mem::replace(members, next) != *members
        });
    }

    /// The `fleet` branch of the tree.
    pub fn branch(&self) -> Supervisor {
        let fleet = self.clone();
        let members = Child::task("members", move |_| {
            let fleet = fleet.clone();
            async move {
                let mut settings = fleet.settings.subscribe();
                let mut discovery = fleet.scout.report.subscribe();
                loop {
                    fleet.refresh();
                    tokio::select! {
                        changed = settings.changed() => changed?,
                        changed = discovery.changed() => changed?,
                    }
                }
            }
        });
        Supervisor::one_for_one("fleet")
            .child(self.scout.child())
            .child(members)
            .never_escalate()
    }
}

/// One `remotes.json` may be copied to every host, so an entry for this one is no fault.
fn resolve(settings: &Settings, discovery: &Discovery) -> Members {
    let peers = discovery.peers.iter();
    let mut members = settings
        .remotes
        .merge(peers.map(|peer| (peer.name.as_str(), &peer.url)));
    members.retain(|member| member.name != settings.host_id);
    members.into()
}
