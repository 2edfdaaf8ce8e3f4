//! Which agents each host has, as it last told the others.

use jiff::Timestamp;

use super::frames::Payload;
use crate::ledger::sql::Json;
use crate::{Address, Agent, Code, Ledger, Result};

/// A host tells of no more of its agents than fit in this.
const PRESENCE_BYTES: usize = 256 * 1024;

impl Ledger {
    /// Tells every member of this host's agents, if that is news.
    pub fn publish_presence(&mut self, agents: &[Agent], now: Timestamp) -> Result<()> {
        let (mut room, membership) = (PRESENCE_BYTES, self.in_mesh()?);
        let each = agents.iter().filter_map(|agent| {
            let text = serde_json::to_string(agent).ok()?;
            room = room.checked_sub(text.len() + 1)?;
            Some(text)
        });
        let text = format!("[{}]", each.collect::<Vec<_>>().join(","));
        let sql = "INSERT INTO presence VALUES (?1, 0, ?2) ON CONFLICT DO UPDATE SET agents = ?2 WHERE agents != ?2";
        if self.run(sql, [&self.host, &text])? == 0 {
            return Ok(());
        }
        (membership.peers()).try_for_each(|peer| self.post_presence(&peer.name, now))
    }

    /// It replaces any that is still waiting.
    pub(super) fn post_presence(&mut self, host: &str, now: Timestamp) -> Result<()> {
        let sql = "SELECT agents FROM presence WHERE host = ?";
        let Some(agents) = self.value(sql, [&self.host])? else {
            return Ok(());
        };
        let sql = "DELETE FROM outbox WHERE host = ? AND lane = '' AND kind = 'presence'";
        self.run(sql, [host])?;
        self.post_to(host, Payload::Presence(agents), now)
    }

    pub(super) fn take_presence(&mut self, host: &str, n: i64, agents: &str) -> Result<()> {
        let mut agents: Vec<Agent> = serde_json::from_str(agents)
            .map_err(|error| Code::InvalidRequest.because(error.to_string()))?;
        agents.retain(|agent| {
            agent.host == host && agent.address.parse() == Ok(Address::agent(&agent.name, host))
        });
        let sql = "INSERT INTO presence VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET n = ?2, agents = ?3 WHERE n < ?2";
        self.hosts.news.has_presence |= self.run(sql, (host, n, Json(agents)))? > 0;
        Ok(())
    }

    /// The agents of the other hosts, as each last told of them. They can be written to even while `away`.
    pub fn agents_elsewhere(&self) -> Result<Vec<Agent>> {
        let sql = "SELECT agents FROM presence WHERE host != ? ORDER BY host";
        let mut agents = self.documents::<Vec<Agent>>(sql, [&self.host])?.concat();
        for agent in agents.iter_mut().filter(|it| self.is_away(&it.host)) {
            agent.status.state = Some("away".to_owned());
        }
        Ok(agents)
    }
}
