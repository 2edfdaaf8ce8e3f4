//! The rules of shuttle, as functions of state and time.
//!
//! Nothing here reads a clock, a disk or tmux. Callers gather a [`World`] and carry out what
//! [`plan`] answers, or hand a [`Verb`] and a [`Task`] to [`apply`] and write the [`Edit`]s back.

mod block;
mod capture;
mod chain;
mod claims;
mod column;
mod edit;
mod ending;
mod key;
mod place;
mod plan;
mod prompt;
mod quarantine;
mod reason;
mod record;
mod refusal;
mod review;
mod schedule;
mod shelf;
mod spend;
mod stack;
mod start;
mod task;
mod undo;
mod verb;
mod worktree;
mod world;

pub use block::{Block, Fault, Kind, Markers, Runtime, Surface, WaitFor};
pub use capture::{CapturePrompt, admit_claim};
pub use chain::{Links, Prerequisite, Progress};
pub use claims::{Claim, Claims, Contest, HostClaims};
pub use column::{Action, Column, Spot, Target};
pub use edit::Edit;
pub use ending::{conclude_for_move, conclude_orphan, settle};
pub use key::{Key, SESSION_SUFFIX};
pub use place::{Pane, Place, Process, Thread};
pub use plan::{Plan, Step, Todo, plan};
pub use prompt::{PreviousSession, Prompt};
pub use quarantine::{Doubt, Heartbeat, Quarantine, QuarantineCause};
pub use reason::Reason;
pub use record::{Closing, Duplicate, Ending, Exit, Pace, PastRun, Record, Run};
pub use refusal::{Refusal, RefusalCode};
pub use review::{Comment, Review};
pub use schedule::{Schedule, ScheduleSpec};
pub use shelf::{Due, Rest};
pub use spend::{Metered, Shortfall, Spend};
pub use start::{Launch, ResumeMode, Start, admit};
pub use task::Task;
pub use undo::Undo;
pub use verb::{Axes, Change, Context, Rules, RuntimeMarks, Verb, VerbError, apply};
pub use worktree::{Checkout, Merged, Stage, Worktree};
pub use world::{Activity, Liveness, Node, Phase, Refused, Reset, Worker, World};
