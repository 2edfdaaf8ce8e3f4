use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use mesh::{ATTACHMENT_BYTES_LIMIT, ATTACHMENT_COUNT_LIMIT, Content, MessageId, Upload};

use crate::context::Context;
use crate::flags::{read_message, text_or_stdin};
use crate::output;
use crate::sending::{Outgoing, report};

/// Send a message to an agent, a room, or whoever works on a fiber now or next
///
/// It returns once the message is stored, and starts no worker. In an agent's session that agent is
/// the sender; anywhere else it is the operator.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("content").args(["text", "file", "attach"]).required(true).multiple(true))]
pub(crate) struct Args {
    /// A fiber, name[@host], '#room', a session's id, or shuttle://HOST/HARNESS/ID
    #[arg(value_name = "TARGET")]
    target: String,
    /// The message, or `-` to read it from stdin
    #[arg(conflicts_with = "file")]
    text: Option<String>,
    /// Read the message from this file
    #[arg(long, value_name = "PATH")]
    file: Option<PathBuf>,
    /// Send a file with it: up to 8, of 20 MiB in all
    #[arg(long, value_name = "PATH")]
    attach: Vec<PathBuf>,
    /// Start no turn: it waits until the agent is working, or gets another message
    #[arg(long, conflicts_with = "wake")]
    context_only: bool,
    /// `--wake=false` is `--context-only`
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    wake: Option<bool>,
    /// A label to show beside the real sender, marked as unverified
    #[arg(long, value_name = "LABEL")]
    from: Option<String>,
    /// The message that this one answers
    #[arg(long, value_name = "ID")]
    reply_to: Option<MessageId>,
    /// Sending again under the same id sends nothing, and tells how far the message has come
    #[arg(long, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    message_id: Option<String>,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let text = match &args.file {
        Some(file) => read_message(file)?,
        None => text_or_stdin(args.text.unwrap_or_default())?,
    };
    if args.attach.len() > ATTACHMENT_COUNT_LIMIT {
        bail!("a message takes {ATTACHMENT_COUNT_LIMIT} files at most; send these in several");
    }
    let uploads = (args.attach.iter())
        .map(|path| upload(path).with_context(|| format!("cannot attach {}", path.display())))
        .collect::<Result<_>>()?;
    let content = Content {
        label: args.from,
        reply_to: args.reply_to,
        is_quiet: args.context_only || args.wake == Some(false),
        ..Content::text(text)
    };
    let id = (args.message_id).unwrap_or_else(|| MessageId::generate().to_string());
    let outgoing = Outgoing::new(context, id.clone(), content, uploads)?;
    // Said first, so that a send that is cut short can be repeated safely.
    output::note(format_args!("message id: {id}"));
    report(context, &outgoing.send(&args.target)?, &args.target)
}

fn upload(path: &Path) -> Result<Upload> {
    let name = path.file_name().filter(|_| path.is_file());
    let name = name.context("it is missing, or is not a regular file")?;
    let mut bytes = Vec::new();
    File::open(path)?
        .take(ATTACHMENT_BYTES_LIMIT + 1)
        .read_to_end(&mut bytes)?;
    Ok(Upload {
        name: name.to_string_lossy().into_owned(),
        bytes,
    })
}
