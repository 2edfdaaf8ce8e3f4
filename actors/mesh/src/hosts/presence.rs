//! Telling the other hosts who is here, and finding who is there.

use std::time::Duration;

use jiff::Timestamp;
use runtime::Failure;
use tokio::time::sleep;

use crate::{Address, Agent, Code, Mesh, Result, Status};

/// Gathers a burst of arrivals.
const PAUSE: Duration = Duration::from_millis(200);
/// Each word lists every agent, so a long list is told less often, or it would hold up a slow link's mail.
const PAUSE_FOR_EACH: Duration = Duration::from_millis(40);
/// A busy agent's state changes all the time, and every word of it may cost a push to Git.
const STATUS_DELAY: Duration = Duration::from_secs(15);

/// As much of the agents as decides where a message goes.
fn places(agents: &[Agent]) -> Vec<Agent> {
    let place = |agent: &Agent| Agent {
        status: Status::default(),
        updated_at: Timestamp::UNIX_EPOCH,
        ..agent.clone()
    };
    agents.iter().map(place).collect()
}

impl Mesh {
    pub(super) async fn keep_presence(self) -> Result<(), Failure> {
        let mut roster = self.watch_agents();
        loop {
            let agents = roster.borrow_and_update().clone();
            let told = places(&agents);
            let pause = PAUSE
                .max(PAUSE_FOR_EACH * agents.len() as u32)
                .min(STATUS_DELAY);
            self.write(move |ledger, now| ledger.publish_presence(&agents, now))
                .await?;
            sleep(pause).await;
            roster.changed().await?;
            let has_moved = roster.wait_for(|agents| places(agents) != told);
            tokio::time::timeout(STATUS_DELAY, has_moved)
                .await
                .map(drop)
                .ok();
        }
    }

    /// This host's running agents, then the other hosts' as last heard of.
    pub fn all_agents(&self) -> Vec<Agent> {
        let elsewhere = self.hosts().elsewhere.borrow().clone();
        [&self.agents()[..], &elsewhere[..]].concat()
    }

    /// What an address with no host means on the other hosts: an agent of that name, or the fiber that one works on.
    pub(crate) fn find_elsewhere(&self, address: &Address) -> Result<Option<Address>> {
        let (name, may_be_agent) = match address {
            Address::Agent { name, host: None } => (name, true),
            Address::Fiber { fiber, host: None } => (fiber, false),
            _ => return Ok(None),
        };
        let agents = self.hosts().elsewhere.borrow().clone();
        let meaning = |agent: &Agent| match &agent.fiber_key {
            _ if may_be_agent && agent.name == *name => Some(Address::agent(name, &agent.host)),
            Some(key) if agent.fiber.as_ref() == Some(name) || key.as_str() == name => {
                Some(Address::fiber(key.as_str(), &agent.host))
            }
            _ => None,
        };
        let mut found: Vec<_> = agents.iter().filter_map(meaning).collect();
        found.dedup();
        match &found[..] {
            [first, second, ..] => Err(Code::InvalidAddress.because(format!(
                "{address} could be {first} or {second}; add the host"
            ))),
            _ => Ok(found.pop()),
        }
    }
}
