//! Messages, set out for a person.

use anyhow::Result;
use mesh::render::without_controls;
use mesh::{DeliveryState, Envelope, Files, MessageType, Record};

use crate::context::Context;
use crate::output::{self, when};

const GIST_LENGTH: usize = 50;

/// A heading, then the body. That is indented, so that no line of it can pass for a heading.
pub(crate) fn letter(envelope: &Envelope, context: &Context) -> String {
    let Envelope {
        id,
        from,
        to,
        content,
        ..
    } = envelope;
    let mut heading = format!("{}  {from}", when(envelope.created_at));
    if let Some(label) = &content.label {
        heading += &format!(" (as {:?}, unverified)", without_controls(label));
    }
    heading += &format!(" to {to}  {id}");
    if content.kind != MessageType::Text {
        heading += &format!("  [{}]", content.kind);
    }
    let files = Files::of(&context.env.paths());
    let attached = (content.attachments.iter())
        .map(|file| format!("Attached: {}", files.path(id, file).display()));
    let body = without_controls(&content.body);
    let lines = body.lines().map(str::to_owned).chain(attached);
    lines.fold(heading, |text, line| text + "\n    " + &line) + "\n"
}

/// One of a series that has no end, so its JSON takes one line.
pub(crate) fn print(envelope: &Envelope, context: &Context) -> Result<()> {
    match context.json {
        true => output::json_line(envelope),
        false => output::say(letter(envelope, context)),
    }
}

/// A row for each recipient that is in this state.
pub(crate) fn table(records: &[Record], state: DeliveryState) -> String {
    let header = ["ID", "SINCE", "FROM", "TO", "WHY", "TEXT"];
    let rows = records.iter().rev().flat_map(
        |Record {
             envelope,
             deliveries,
             ..
         }| {
            let stuck = deliveries
                .iter()
                .filter(move |progress| progress.state == state);
            stuck.map(|progress| {
                [
                    envelope.id.to_string(),
                    when(progress.updated_at),
                    envelope.from.clone(),
                    progress.recipient.clone(),
                    progress.reason.clone().unwrap_or_else(|| "-".to_owned()),
                    without_controls(&envelope.content.body)
                        .chars()
                        .take(GIST_LENGTH)
                        .collect(),
                ]
            })
        },
    );
    output::headed(header, rows)
}
