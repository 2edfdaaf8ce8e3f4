//! What people do to a mesh that exists: revoke a host, leave, and move the home.

use std::sync::Arc;
use std::time::Duration;

use fleet::Fleet;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Amendment, Code, Ledger, Member, Membership, Mesh, Result};

const HOME_WAIT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Revocation {
    pub host: String,
    /// Whether the home has it in the roster. Until then it holds on this host alone.
    pub is_confirmed: bool,
    /// The access that the host keeps: through the members that it let in, and outside the mesh.
    pub remaining: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Departure {
    pub home: String,
    /// Whether the home has heard. If not, this host stays in its roster until it is revoked.
    pub is_confirmed: bool,
}

impl Mesh {
    pub(super) fn in_mesh(&self) -> Result<Arc<Membership>> {
        self.membership().ok_or_else(Membership::missing)
    }

    fn member_named(&self, host: &str) -> Result<Member> {
        let membership = self.in_mesh()?;
        let members = membership.roster.members.iter();
        let names: Vec<_> = members.map(|it| it.name.as_str()).collect();
        membership.roster.named(host).cloned().ok_or_else(|| {
            Code::NotFound.because(format!(
                "{host:?} is not in this mesh, which has {}",
                names.join(", ")
            ))
        })
    }

    /// Asks the home for a change, and says whether `is_done` came to hold in time.
    async fn amend(
        &self,
        amendment: Amendment,
        is_done: impl Fn(&Ledger) -> Result<bool> + Clone + Send + 'static,
    ) -> Result<bool> {
        let patience = HOME_WAIT * self.has_way_to(self.in_mesh()?.roster.home_name()).into();
        self.write(|ledger, now| ledger.amend(amendment, now))
            .await?;
        let done = self.settled(patience, move |it| Ok(is_done(it)?.then_some(())));
        Ok(done.await?.is_some())
    }

    pub async fn revoke(&self, fleet: &Fleet, host: &str) -> Result<Revocation> {
        let member = self.member_named(host)?;
        let (name, revocation) = (member.name.clone(), Amendment::Revoke(member.clone()));
        if member.admission == self.in_mesh()?.own.admission {
            return Err(Code::InvalidRequest.because("that is this host; use `shuttle mesh leave`"));
        }
        let key = member.key;
        let is_out = move |it: &Ledger| Ok(it.in_mesh()?.roster.knows(&member));
        let (is_confirmed, config) = (self.amend(revocation, is_out).await?, self.config());
        let membership = self.in_mesh()?;
        let mut guests = membership.roster.guests_of(key);
        guests.retain(|guest| membership.peer(guest).is_some());
        let let_in = format!(
            "the hosts that came in through it are still members: {}; revoke any that you do not trust",
            guests.join(", ")
        );
        let remaining = [
            (!guests.is_empty(), let_in.as_str()),
            (
                fleet.member(&name).is_some(),
                "it is still in this host's fleet, and whoever reaches a daemon's API controls that host; take it out of remotes.json and off the tailnet",
            ),
            (
                config.nats.is_some(),
                "it keeps its login on the NATS hub, where it can read nothing but could delete parcels; withdraw that",
            ),
            (
                config.syncthing.is_some(),
                "it can still write in the Syncthing folder; stop sharing that with it",
            ),
            (
                config.git.is_some(),
                "it may still push to the Git remote; withdraw its access",
            ),
        ];
        let remaining = remaining.into_iter().filter(|(holds, _)| *holds);
        Ok(Revocation {
            host: name,
            is_confirmed,
            remaining: remaining.map(|(_, text)| text.to_owned()).collect(),
        })
    }

    /// With `is_forced`, what the outbox holds is given up, and its senders are told.
    pub async fn leave(&self, is_forced: bool) -> Result<Departure> {
        let membership = self.in_mesh()?;
        if !is_forced {
            self.read(Ledger::check_outbox_is_empty).await?;
        }
        let home = membership.roster.home_name().to_owned();
        let sought = home.clone();
        let is_heard =
            move |it: &Ledger| Ok(!it.queue_for(&sought)?.outbox.contains_key("amendment"));
        let is_confirmed = membership.peers().next().is_none()
            || self
                .amend(Amendment::Leave(membership.own.admission), is_heard)
                .await?;
        self.write(Ledger::go_alone).await?;
        Ok(Departure { home, is_confirmed })
    }

    /// Hands the home to `host`. By force it needs no word from the old home, and is run on the new.
    pub async fn move_home(&self, host: &str, is_forced: bool) -> Result<()> {
        let (heir, membership) = (self.member_named(host)?, self.in_mesh()?);
        let (name, home) = (heir.name, membership.roster.home_name());
        let (own, hosts) = (membership.own.name.clone(), [name.clone(), home.to_owned()]);
        let away = self.read(move |it| Ok(hosts.map(|host| host != own && it.is_away(&host))));
        let [is_heir_away, is_home_away] = away.await?;
        let refusal = match is_forced {
            _ if heir.key == membership.roster.term.home => return Ok(()),
            true if heir.key == membership.own.key => return self.write(Ledger::seize_home).await,
            true => Code::InvalidRequest
                .because(format!("the home is taken by force on the host that takes it; run this on {name}")),
            false if is_heir_away => Code::Unavailable
                .because(format!("{name} is away; try again when it is back")),
            false if is_home_away => Code::Unavailable.because(format!(
                "the home, {home}, is out of reach; if it is gone for good, run `shuttle mesh home {name} --force` on {name}"
            )),
            false => {
                let has_moved = move |it: &Ledger| Ok(it.in_mesh()?.roster.term.home == heir.key);
                if self.amend(Amendment::MoveHome(heir.admission), has_moved).await? {
                    return Ok(());
                }
                Code::Undecided.because(format!(
                    "the home is still {home}, and will move once it and {name} have heard from each other; if {home} is gone for good, run `shuttle mesh home {name} --force` on {name}"
                ))
            }
        };
        Err(refusal)
    }

    /// Tries all that is in the outbox again, at once. Returns how many items that is.
    pub async fn reconcile(&self) -> Result<usize> {
        self.in_mesh()?;
        self.hosts().redial.notify_waiters();
        self.write(|ledger, _| ledger.reconcile()).await
    }
}
