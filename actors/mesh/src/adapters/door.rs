//! The ways into an agent.

use std::fmt::Display;
use std::path::Path;
use std::time::Duration;

use dispatch::{AppError, Error, Keyboard, Site};
use harness::Harness;
use harness::inbox::{Obstacle, Screen, Slot, typeable};
use lifecycle::{Pane, Phase};

use super::agent::{Agent, Started};
use super::codex_queue;
use super::herdr::Herdr;
use crate::Via;

/// A terminal that reads whole lines drops what is past about this many bytes.
const LINE_LIMIT: usize = 1000;
/// A program needs a moment to take a paste, and another to react to Enter.
const KEY_PAUSE: Duration = Duration::from_millis(200);
const REACTION_LOOKS: u32 = 25;

#[derive(Clone, Copy)]
pub(super) enum Door<'a> {
    Slot(&'a Path),
    /// The App Server if the thread is loaded there, and otherwise Codex's queue.
    Codex,
    Tmux(&'a Started, &'a Pane),
    Herdr(&'a Herdr, &'a str),
}

/// Why a message did not go in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Shut {
    /// The agent or its user is in the middle of something, which is no fault.
    Busy,
    /// Nothing was sent.
    Unavailable(String),
    /// It may have gone in all the same.
    Unsure(String),
}

impl Shut {
    fn unavailable(cause: impl Display) -> Self {
        Self::Unavailable(cause.to_string())
    }

    fn unsure(cause: impl Display) -> Self {
        Self::Unsure(cause.to_string())
    }
}

impl<'a> Door<'a> {
    pub(super) fn of(agent: &'a Agent, via: Via) -> Option<Self> {
        let herdr = (agent.herdr_pane.as_ref()).map(|(herdr, pane)| Self::Herdr(herdr, pane));
        let tmux = agent
            .tmux_pane()
            .map(|(started, pane)| Self::Tmux(started, pane));
        match via {
            Via::Native if agent.harness() == Harness::Codex => Some(Self::Codex),
            Via::Native => agent.slot.as_deref().map(Self::Slot),
            Via::Terminal => tmux.or(herdr),
        }
    }

    pub(super) fn is_terminal(self) -> bool {
        matches!(self, Self::Tmux(..) | Self::Herdr(..))
    }

    /// Whether a terminal could be typed into now. The other doors take a message at any time.
    pub(super) fn check(self, site: &Site, agent: &Agent) -> Result<(), Shut> {
        let (phase, screen) = match self {
            Self::Slot(_) | Self::Codex => return Ok(()),
            Self::Tmux(..) if !agent.is_at_rest() => return Err(Shut::Busy),
            Self::Tmux(_, pane) => (agent.activity.phase, screen_of(&keyboard(site, pane)?)?),
            Self::Herdr(herdr, pane) => match herdr.agent(pane).map_err(Shut::unavailable)?.phase()
            {
                Phase::Waiting => (
                    Phase::Waiting,
                    herdr.screen(pane).map_err(Shut::unavailable)?,
                ),
                _ => return Err(Shut::Busy),
            },
        };
        match screen.obstacle(agent.harness(), phase == Phase::Waiting) {
            Some(Obstacle::Dialog | Obstacle::Draft) => Err(Shut::Busy),
            None => Ok(()),
        }
    }

    /// Hands over `text`, whose first envelope is `id`. For a terminal, success means that the
    /// agent was seen to react.
    pub(super) fn send(self, site: &Site, agent: &Agent, text: &str, id: &str) -> Result<(), Shut> {
        match self {
            Self::Slot(socket) => {
                let slot = Slot::open(socket).map_err(Shut::unavailable)?;
                slot.post(&agent.session, text).map_err(Shut::unsure)
            }
            Self::Codex => tell_codex(site, agent, text, id),
            Self::Tmux(started, pane) => type_in_pane(site, started, pane, text, id),
            Self::Herdr(herdr, pane) => herdr.prompt(pane, &typeable(text)).map_err(|error| {
                match error.has_typed_nothing() {
                    true => Shut::unavailable(error),
                    false => Shut::unsure(error),
                }
            }),
        }
    }
}

fn tell_codex(site: &Site, agent: &Agent, text: &str, id: &str) -> Result<(), Shut> {
    let of_server = |error: AppError| match error {
        AppError::Transport(_) => Shut::unsure(error),
        _ => Shut::unavailable(error),
    };
    if let Some(Started { key, run, .. }) = agent.worker().filter(|it| it.run.thread().is_some()) {
        return site
            .reply_to_run(key, run, text, id)
            .map_err(|error| match error {
                Error::App(error) => of_server(error),
                other => Shut::unavailable(other),
            });
    }
    if (site.tell_loaded_thread(&agent.session, text, id)).map_err(of_server)? {
        return Ok(());
    }
    let env = &site.settings().env;
    let transcript = Harness::Codex.transcript(&env.paths(), &agent.session);
    let transcript =
        transcript.ok_or_else(|| Shut::unavailable("its transcript is not on this host"))?;
    codex_queue::add(env, &transcript, &agent.session, text, id).map_err(Shut::unsure)
}

fn keyboard<'a>(site: &'a Site, pane: &'a Pane) -> Result<Keyboard<'a>, Shut> {
    Keyboard::of(site, pane).ok_or(Shut::Busy)
}

fn screen_of(keyboard: &Keyboard<'_>) -> Result<Screen, Shut> {
    keyboard
        .screen()
        .map_err(Shut::unavailable)?
        .ok_or(Shut::Busy)
}

fn type_in_pane(
    site: &Site,
    started: &Started,
    pane: &Pane,
    text: &str,
    id: &str,
) -> Result<(), Shut> {
    let keyboard = keyboard(site, pane)?;
    let file = |name: &str| site.run_file(&started.key, &started.run, name);
    let write = |file: &Path, text: &str| {
        let made = file.parent().map_or(Ok(()), fiber::fs::create_private_dir);
        made.and_then(|()| std::fs::write(file, text))
            .map_err(Shut::unavailable)
    };
    let mut line = typeable(text);
    if line.len() > LINE_LIMIT {
        let whole = file(&format!("message-{id}"));
        write(&whole, text)?;
        let tag = text.split_inclusive('>').next().unwrap_or_default();
        line = typeable(&format!(
            "{tag} Read the message in {} </transit>",
            whole.display()
        ));
    }
    let typed = file("typed");
    write(&typed, &line)?;
    let pasted = keyboard.paste(&typed);
    std::fs::remove_file(typed).ok();
    pasted.map_err(Shut::unsure)?;

    let look = || {
        std::thread::sleep(KEY_PAUSE);
        keyboard.screen().map_err(Shut::unsure)
    };
    // Enter would answer a dialog that has opened meanwhile.
    let before = look()?.filter(|screen| !screen.has_dialog());
    let before = before.ok_or_else(|| Shut::unsure("a dialog opened as it was typed"))?;
    keyboard.press_enter().map_err(Shut::unsure)?;
    for _ in 0..REACTION_LOOKS {
        if look()?.is_some_and(|screen| screen.text() != before.text()) {
            return Ok(());
        }
    }
    Err(Shut::unsure("its screen did not change"))
}
