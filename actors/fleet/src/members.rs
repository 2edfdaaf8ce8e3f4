//! The fleet as this daemon knows it, and the branch of the tree that keeps that current.

use std::sync::Arc;

use config::Member;
use runtime::{Child, Supervisor};
use stores::{LiveSettings, Settings};
use tokio::sync::watch;

use crate::Dialer;
use crate::recovery::{self, Recovery};

/// The other hosts: configured ones in file order, then discovered ones by name.
pub type Members = Arc<[Member]>;

#[derive(Clone)]
pub struct Fleet {
    settings: LiveSettings,
    members: watch::Sender<Members>,
    dialer: Dialer,
    recovery: Recovery,
}

impl Fleet {
    pub fn new(settings: LiveSettings) -> Self {
        Self {
            members: watch::Sender::new(resolve(&settings.current())),
            dialer: Dialer::new(settings.clone()),
            recovery: Recovery::default(),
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

    /// Publishes the members now, for a caller that has just reloaded the settings.
    pub fn refresh(&self) {
        self.members.send_if_modified(|members| {
            let next = resolve(&self.settings.current());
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
                loop {
                    fleet.refresh();
                    settings.changed().await?;
                }
            }
        });
        Supervisor::one_for_one("fleet")
            .child(members)
            .child(recovery::branch(self, &self.settings))
            .never_escalate()
    }
}

/// One `remotes.json` may be copied to every host, so an entry for this one is no fault.
fn resolve(settings: &Settings) -> Members {
    let mut members = settings.remotes.merge([]);
    members.retain(|member| member.name != settings.host_id);
    members.into()
}
