//! Gets an agent's messages into its history, once each and in order.
//!
//! One batch is on its way at a time, and is written down before it is sent. So after any crash, a
//! message is in the history, or may be waiting inside the harness, or has never been sent. One that
//! may be waiting is sent again only when the harness has sat idle without it.

use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use dispatch::Site;
use harness::Harness;
use harness::inbox::{self, History, Receipts, Slot};

use super::agent::Agent;
use super::door::{Door, Shut};
use super::note::{self, Handed, life_of};
use super::presence;
use crate::{Delivery, Via};

const BATCH_BYTES: usize = 24 << 10;
/// How long a harness must be idle to show that it has dropped a batch.
const GRACE: Duration = Duration::from_secs(15);
/// How long it then has to write down what it has just read.
const LAST_CHANCE: Duration = Duration::from_secs(2);
/// How often to look for the history of a session that has just had its first message.
const HISTORY_SEARCH: Duration = Duration::from_secs(1);
/// Claude Code drops what comes faster than a burst of 30, so batches keep well below that.
const PACE: Duration = Duration::from_millis(2500);
const BURST: u32 = 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Delivered,
    Failed { code: &'static str, may_retry: bool },
}

/// This and the next are tried again at no cost in attempts.
const BUSY: Verdict = Verdict::Failed {
    code: "draft_busy",
    may_retry: true,
};
const UNAVAILABLE: Verdict = Verdict::Failed {
    code: "adapter_unavailable",
    may_retry: true,
};
const DROPPED: Verdict = Verdict::Failed {
    code: "not_in_history",
    may_retry: true,
};
/// With no history to look in, typing it again could say it twice.
const UNCONFIRMED: Verdict = Verdict::Failed {
    code: "delivery_unconfirmed",
    may_retry: false,
};

pub(super) struct Post {
    /// In the order that they came.
    pub(super) letters: Vec<Delivery>,
    verdicts: Vec<(String, Verdict)>,
    handed: Option<Handed>,
    history: Option<History>,
    receipts: Receipts,
    /// Since when the agent has been idle with the batch missing, and whether it has been probed.
    idle_since: Option<(Instant, bool)>,
    /// When the batches so far would have gone at the steady pace.
    paced_until: Instant,
}

/// What a pass has decided, and when the next is due if nothing changes.
pub(super) struct Pass {
    pub(super) verdicts: Vec<(String, Verdict)>,
    pub(super) again_at: Option<Instant>,
    /// A note to remove once the verdicts are committed.
    pub(super) spent_note: Option<PathBuf>,
}

impl Post {
    pub(super) fn new() -> Self {
        Self {
            letters: Vec::new(),
            verdicts: Vec::new(),
            handed: None,
            history: None,
            receipts: Receipts::default(),
            idle_since: None,
            paced_until: Instant::now(),
        }
    }

    /// An agent's two inboxes may both hand over a message.
    pub(super) fn accept(&mut self, letter: Delivery) {
        if self.letters.iter().all(|known| known.id != letter.id) {
            self.letters.push(letter);
        }
    }

    pub(super) fn locate(&mut self, site: &Site, agent: &Agent) -> Option<&History> {
        if self.history.is_none() || agent.transcript.is_some() {
            let (paths, told) = (site.settings().env.paths(), agent.transcript.as_deref());
            self.history = agent.harness().history(&paths, &agent.session, told);
        }
        self.history.as_ref()
    }

    /// Does what can be done now. It goes by the history that was last located.
    pub(super) fn pass(&mut self, site: &Site, agent: &Agent, via: Option<Via>) -> Pass {
        let file = note::file_of(&site.settings().env.paths(), agent);
        let life = life_of(agent);
        let stored = match self.handed.take() {
            None => presence::FORMAT.read(&file),
            known => Ok(known),
        };
        let (known, newer) = match stored {
            Ok(known) => (known, None),
            Err(newer) => (None, Some(newer)),
        };
        let is_readable = newer.is_none();
        let known = known.filter(|handed| handed.outlasts(&life));
        // Codex's queue outlasts a power cut, which the note may not.
        let mut handed = known.unwrap_or_else(|| Handed {
            batch: self.in_codex_queue(agent).unwrap_or_default(),
            ..Handed::default()
        });
        handed.life = life;
        let mut attempt = Attempt {
            post: self,
            site,
            agent,
            file,
            handed,
            is_note_spent: false,
        };
        let outcome = newer.map_or_else(|| attempt.run(via), Err);
        let again_at = outcome.unwrap_or_else(|error| {
            tracing::warn!(session = agent.session, "cannot deliver: {error}");
            attempt.decide(UNAVAILABLE, |_, _| true);
            None
        });
        let spent_note = attempt.is_note_spent.then_some(attempt.file);
        self.handed = is_readable.then_some(attempt.handed);
        Pass {
            verdicts: std::mem::take(&mut self.verdicts),
            again_at,
            spent_note,
        }
    }

    fn in_codex_queue(&self, agent: &Agent) -> Option<Vec<String>> {
        match &self.history {
            Some(History::Transcript(Harness::Codex, file)) => {
                Some(inbox::queued_marks(file, &agent.session))
            }
            _ => None,
        }
    }
}

struct Attempt<'a> {
    post: &'a mut Post,
    site: &'a Site,
    agent: &'a Agent,
    file: PathBuf,
    handed: Handed,
    is_note_spent: bool,
}

impl Attempt<'_> {
    fn run(&mut self, via: Option<Via>) -> io::Result<Option<Instant>> {
        if self.agent.harness() == Harness::Program {
            self.settle_typed();
            // The note is the only record, so the next must not replace it before these are committed.
            if !self.post.verdicts.is_empty() {
                return Ok(Some(Instant::now()));
            }
        } else {
            let is_readable = self.collect_receipts()?;
            if !self.handed.batch.is_empty() {
                return self.await_batch(is_readable);
            }
        }
        self.send_batch(via)
    }

    /// Settles the letters that `picks`, going by their ids.
    fn decide(&mut self, verdict: Verdict, picks: impl Fn(&Handed, &String) -> bool) {
        let Post {
            letters, verdicts, ..
        } = self.post;
        let picked = letters.extract_if(.., |letter| picks(&self.handed, &letter.id));
        verdicts.extend(picked.map(|letter| (letter.id, verdict.clone())));
    }

    /// Says whether there is a history yet. A new session has none until its first turn.
    fn collect_receipts(&mut self) -> io::Result<bool> {
        let post = &mut *self.post;
        match post
            .history
            .as_ref()
            .map(|history| post.receipts.catch_up(history))
        {
            Some(Ok(())) => {}
            Some(Err(error)) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => return Ok(false),
        }
        let receipts = std::mem::take(&mut post.receipts);
        self.decide(Verdict::Delivered, |_, id| receipts.has(id));
        let Handed {
            batch, held, holds, ..
        } = &mut self.handed;
        let before = (batch.len(), held.len());
        if receipts.holds() > *holds {
            held.append(batch);
        }
        batch.retain(|id| !receipts.has(id));
        held.retain(|id| !receipts.has(id));
        let has_changed = before != (batch.len(), held.len());
        self.post.receipts = receipts;
        if has_changed {
            self.save()?;
        }
        Ok(true)
    }

    fn await_batch(&mut self, is_readable: bool) -> io::Result<Option<Instant>> {
        let now = Instant::now();
        if !is_readable {
            return Ok(Some(now + HISTORY_SEARCH));
        }
        if !self.agent.is_at_rest() {
            self.post.idle_since = None;
            return Ok(None);
        }
        let (since, is_probed) = *self.post.idle_since.get_or_insert((now, false));
        let deadline = since + if is_probed { LAST_CHANCE } else { GRACE };
        if now < deadline {
            return Ok(Some(deadline));
        }
        let may_have_it = self.may_have_batch();
        if may_have_it || !is_probed {
            self.post.idle_since = Some((Instant::now(), !may_have_it));
            return self.await_batch(true);
        }
        self.abandon_batch(DROPPED)?;
        Ok(Some(now))
    }

    /// Whether an idle harness might still take the batch.
    fn may_have_batch(&self) -> bool {
        match (self.post.in_codex_queue(self.agent), &self.agent.slot) {
            (Some(queued), _) => self.handed.batch.iter().any(|id| queued.contains(id)),
            (_, Some(socket)) => Slot::open(socket).is_ok_and(|slot| !slot.is_attended()),
            _ => false,
        }
    }

    /// A taken batch stays on record, in case its acknowledgement is lost.
    fn settle_typed(&mut self) {
        let is_typed = |handed: &Handed, id: &String| handed.batch.contains(id);
        if self.handed.is_taken {
            self.decide(Verdict::Delivered, is_typed);
        } else if self
            .post
            .letters
            .iter()
            .any(|letter| is_typed(&self.handed, &letter.id))
        {
            self.decide(UNCONFIRMED, is_typed);
            self.handed.batch.clear();
            self.is_note_spent = true;
        }
    }

    fn abandon_batch(&mut self, verdict: Verdict) -> io::Result<()> {
        self.decide(verdict, |handed, id| handed.batch.contains(id));
        // No later letter may overtake them.
        self.decide(BUSY, |handed, id| !handed.held.contains(id));
        self.handed.batch.clear();
        self.save()
    }

    fn send_batch(&mut self, via: Option<Via>) -> io::Result<Option<Instant>> {
        let is_unsent = |handed: &Handed, id: &String| !handed.held.contains(id);
        let letters = self.post.letters.iter();
        let unsent: Vec<_> = letters
            .filter(|it| is_unsent(&self.handed, &it.id))
            .collect();
        let Some(first) = unsent.first().filter(|_| !self.agent.is_closed) else {
            return Ok(None);
        };
        let Some(door) = via.and_then(|via| Door::of(self.agent, via)) else {
            self.decide(UNAVAILABLE, is_unsent);
            return Ok(None);
        };
        let now = Instant::now();
        if self.post.paced_until > now + PACE * BURST {
            return Ok(Some(self.post.paced_until - PACE * BURST));
        }
        let mut room = if door.is_terminal() { 0 } else { BATCH_BYTES };
        let fits = |letter: &&&Delivery| {
            room = room.saturating_sub(letter.text.len());
            room > 0
        };
        let batch = &unsent[..unsent.iter().take_while(fits).count().max(1)];
        let text = Vec::from_iter(batch.iter().map(|letter| letter.text.as_str())).join("\n\n");
        let (id, ids) = (
            first.id.clone(),
            batch.iter().map(|it| it.id.clone()).collect(),
        );

        let mut sent = door.check(self.site, self.agent);
        if sent.is_ok() {
            (self.handed.batch, self.handed.is_taken) = (ids, false);
            (self.handed.holds, self.post.idle_since) = (self.post.receipts.holds(), None);
            self.save().inspect_err(|_| self.handed.batch.clear())?;
            if self.agent.harness() == Harness::Claude {
                self.post.paced_until = self.post.paced_until.max(now) + PACE;
            }
            sent = door.send(self.site, self.agent, &text, &id);
        }
        match sent {
            Ok(()) if self.agent.harness() == Harness::Program => {
                self.handed.is_taken = true;
                self.save()?;
            }
            Ok(()) => {}
            Err(Shut::Busy) => self.decide(BUSY, is_unsent),
            Err(Shut::Unsure(why)) => {
                tracing::warn!(
                    session = self.agent.session,
                    "a message may not have gone in: {why}"
                );
            }
            Err(Shut::Unavailable(why)) => {
                tracing::warn!(
                    session = self.agent.session,
                    "a message did not go in: {why}"
                );
                self.abandon_batch(UNAVAILABLE)?;
            }
        }
        Ok(Some(now))
    }

    fn save(&self) -> io::Result<()> {
        if self.handed.batch.is_empty() && self.handed.held.is_empty() {
            std::fs::remove_file(&self.file).ok();
            return Ok(());
        }
        presence::write(&self.file, &self.handed)
    }
}
