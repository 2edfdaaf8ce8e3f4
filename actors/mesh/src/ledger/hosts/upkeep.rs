//! What happens between hosts by the clock: expiry in transit, gaps that will never be filled, and forgetting.

use jiff::{SignedDuration, Timestamp};

use super::TRANSIT;
use crate::ledger::sql::Millis;
use crate::{Class, Code, Ledger, MessageId, Result};

const BATCH: u32 = 2000;
/// Forgetting is this much late at most, so that it is not done a row at a time.
const SLACK: SignedDuration = SignedDuration::from_hours(1);

impl Ledger {
    pub(in crate::ledger) fn sweep_hosts(&mut self, now: Timestamp) -> Result<()> {
        let stale = Millis(now - TRANSIT);
        self.bury_lapsed_events(now)?;
        // A message's own row expires with its item, and that tells its sender.
        self.run("DELETE FROM outbox WHERE expires_at <= ?", [Millis(now)])?;
        self.end_lapsed_feeds(now)?;
        self.run("DELETE FROM pieces WHERE stored_at <= ?", [stale])?;
        let sql = "SELECT id FROM proposals WHERE made_at <= ? AND refusal IS NULL ORDER BY n";
        for id in self.values::<MessageId>(sql, [stale])? {
            let refusal = Code::Unavailable.because("the mesh's home was out of reach for 30 days");
            self.conclude(&id, Some(refusal), now)?;
        }
        self.run("DELETE FROM proposals WHERE made_at <= ?", [stale])?;
        let lanes = self.rows::<(String, String)>("SELECT DISTINCT host, lane FROM held", ())?;
        for (host, lane) in lanes {
            if let Some(member) = self.membership().as_ref().and_then(|it| it.peer(&host)) {
                self.release_lane(member, &lane, now)?;
            }
        }
        let sql = "DELETE FROM seen WHERE (host, id) IN (SELECT host, id FROM seen WHERE forget_at <= ? LIMIT ?)";
        let is_cut_short = self.run(sql, (Millis(now), BATCH))? == BATCH as usize;
        self.sweep_by(is_cut_short.then_some(now));
        for (sql, wait) in [
            ("SELECT min(expires_at) FROM outbox", SignedDuration::ZERO),
            ("SELECT min(made_at) FROM proposals", TRANSIT),
            ("SELECT min(stored_at) FROM pieces", TRANSIT),
            ("SELECT min(forget_at) FROM seen", SLACK),
        ] {
            let oldest = self.value::<Option<Millis>>(sql, ())?.flatten();
            self.sweep_by(oldest.and_then(|Millis(at)| at.checked_add(wait).ok()));
        }
        self.forget_attempts(now)
    }

    /// A message's way is kept as long as a message is, and for as long as it is still on it.
    fn forget_attempts(&mut self, now: Timestamp) -> Result<()> {
        let Ok(cutoff) = now.checked_sub(self.retention(Class::Direct)) else {
            return Ok(());
        };
        let sql = "DELETE FROM attempts WHERE n < coalesce((SELECT n FROM attempts WHERE at > ?1 ORDER BY n LIMIT 1), 1 << 62)
            AND subject NOT IN (SELECT subject FROM outbox WHERE subject IS NOT NULL)";
        self.run(sql, [Millis(cutoff)])?;
        let oldest = self.value("SELECT at FROM attempts ORDER BY n LIMIT 1", ())?;
        let next = |Millis(at)| self.end_of_retention(Class::Direct, cutoff.max(at));
        self.sweep_by(oldest.and_then(next));
        Ok(())
    }
}
