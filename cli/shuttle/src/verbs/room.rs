use anyhow::Result;
use mesh::{Decision, MessageId, Operation, Policy, Request, Room, RoomPage, room_name};

use crate::context::Context;
use crate::flags::text_or_stdin;
use crate::letters::{self, letter};
use crate::sending::{Outgoing, report};
use crate::{mesh_events, output};

/// List, read and manage the rooms in which agents talk
///
/// Name a room with or without its '#'. `general` and the other default channels are those of the
/// project that you are in.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the rooms (the default)
    #[command(alias = "ls")]
    List,
    /// Print a room's newest posts
    Read {
        room: String,
        /// Begin after the post with this number
        #[arg(long, value_name = "SEQ")]
        after: Option<i64>,
        /// How many posts, up to 500
        #[arg(short = 'n', long, default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..=500))]
        limit: u32,
        /// Go on printing them as they come. With --json, each is one line
        #[arg(short, long)]
        watch: bool,
    },
    /// Post in a room
    Post {
        room: String,
        /// The message, or `-` to read it from stdin
        text: String,
    },
    /// Make a room, and join it
    Create {
        room: String,
        /// Let only a member or the operator bring someone in
        #[arg(long)]
        invite_only: bool,
    },
    /// Get a room's posts in your inbox
    Join { room: String },
    /// Stop getting them
    Leave { room: String },
    /// Make an agent a member
    Invite { room: String, agent: String },
    /// Take an agent out of a room
    Remove { room: String, agent: String },
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let (done, room, operation) = match args.action.unwrap_or(Action::List) {
        Action::List => return list(context),
        Action::Read {
            room,
            after,
            limit,
            watch: false,
        } => return read(context, room, after, limit),
        Action::Read {
            room, after, limit, ..
        } => return watch(context, &room, after, limit),
        Action::Post { room, text } => {
            let room = format!("#{}", room_name(&room)?);
            let receipt = Outgoing::text(context, text_or_stdin(text)?)?.send(&room)?;
            return report(context, &receipt, &room);
        }
        Action::Create { room, invite_only } => {
            let policy = if invite_only {
                Policy::Invite
            } else {
                Policy::Open
            };
            (
                "Made".to_owned(),
                room.clone(),
                Operation::Create { room, policy },
            )
        }
        Action::Join { room } => ("Joined".to_owned(), room.clone(), Operation::Join { room }),
        Action::Leave { room } => ("Left".to_owned(), room.clone(), Operation::Leave { room }),
        Action::Invite { room, agent } => (
            format!("Brought {agent} into"),
            room.clone(),
            Operation::Invite {
                room,
                member: agent,
            },
        ),
        Action::Remove { room, agent } => (
            format!("Took {agent} out of"),
            room.clone(),
            Operation::Remove {
                room,
                member: agent,
            },
        ),
    };
    let id = MessageId::generate();
    let decision: Decision = context.ask_mesh(&Request::Propose { id, operation })?;
    context.show(&decision, format_args!("{done} #{}", room_name(&room)?))
}

fn list(context: &Context) -> Result<()> {
    let rooms: Vec<Room> = context.ask_mesh(&Request::Rooms)?;
    if rooms.is_empty() {
        return context.show(
            &rooms,
            "There are no rooms yet; `shuttle room create NAME` makes one.",
        );
    }
    let header = ["ROOM", "POLICY", "POSTS", "MEMBERS"];
    let row = |room: &Room| {
        [
            format!("#{}", room.name),
            room.policy.to_string(),
            room.last_seq.to_string(),
            room.members.join(", "),
        ]
    };
    context.show(&rooms, output::headed(header, rooms.iter().map(row)))
}

fn read(context: &Context, room: String, after: Option<i64>, limit: u32) -> Result<()> {
    let page: RoomPage = context.ask_mesh(&Request::ReadRoom { room, after, limit })?;
    let letters: Vec<_> = page
        .posts
        .iter()
        .map(|post| letter(post, context))
        .collect();
    match letters.is_empty() {
        true => context.show(&page, format_args!("No posts in #{}.", page.room.name)),
        false => context.show(&page, letters.join("\n").trim_end()),
    }
}

fn watch(context: &Context, room: &str, mut after: Option<i64>, limit: u32) -> Result<()> {
    mesh_events::follow(context, |news| {
        let mut may_have_more = news.may_have(|event| event["class"] == "room");
        while may_have_more {
            let room = room.to_owned();
            let page: RoomPage = context.ask_mesh(&Request::ReadRoom { room, after, limit })?;
            page.posts
                .iter()
                .try_for_each(|post| letters::print(post, context))?;
            let last = page
                .posts
                .last()
                .map_or(page.room.last_seq, |post| post.seq);
            (after, may_have_more) = (Some(last), last < page.room.last_seq);
        }
        Ok(())
    })
}
