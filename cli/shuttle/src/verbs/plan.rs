use anyhow::Result;
use dispatch::report::{Agenda, Stage};

use crate::context::Context;
use crate::output;
use crate::report::{Hosts, local_time};

/// Show what would start, in order, and what holds the rest
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    hosts: Hosts,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    (args.hosts).show(
        context,
        "/plan",
        &[],
        |_, overview| overview.agenda(),
        describe,
    )
}

fn describe(agenda: &Agenda) -> String {
    if agenda.tasks.is_empty() {
        return "Nothing is armed; `shuttle install` arms a fiber.".to_owned();
    }
    let mut places = 1..;
    let rows = agenda.tasks.iter().map(|task| {
        let order = match task.stage {
            Stage::Running => "running".to_owned(),
            Stage::Starting | Stage::InLine => places.next().unwrap_or(0).to_string(),
            Stage::Scheduled => "scheduled".to_owned(),
            Stage::Held => "held".to_owned(),
        };
        let until = task
            .until
            .map(|until| format!(" Until {}.", local_time(until)));
        [
            order,
            task.fiber.clone(),
            format!("{}{}", task.reason, until.unwrap_or_default()),
        ]
    });
    output::headed(["ORDER", "FIBER", "WHY"], rows)
}
