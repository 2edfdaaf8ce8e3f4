use anyhow::{Context as _, Result, bail};
use dispatch::Applied;
use fiber::Store;
use lifecycle::Verb;
use serde_json::{Map, Value, json};
use stores::{LockedTask, Member, Roster};

use crate::context::Context;

/// Say which roles and collaborators take part in a task
///
/// A role is the fiber `roles/ROLE`, and a collaborator `roles/ROLE/NAME`. They are named in the
/// worker's prompt, and do not choose its agent.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("change").required(true).multiple(true))]
pub(crate) struct Args {
    /// The fiber's id or ULID
    fiber: String,
    /// Add a role; may be repeated
    #[arg(long, group = "change")]
    role: Vec<String>,
    /// Add a collaborator, as NAME or ROLE/NAME; may be repeated
    #[arg(long, group = "change", value_name = "NAME")]
    collaborator: Vec<String>,
    /// Replace everything, as in '{"reviewer": ["quick"], "editor": []}'
    #[arg(long, group = "change", value_name = "MAP", conflicts_with_all = ["role", "collaborator"])]
    json_assignment: Option<String>,
    /// Remove everything
    #[arg(long, group = "change", conflicts_with_all = ["role", "collaborator", "json_assignment"])]
    clear: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let found = context.locate(&args.fiber, true)?;
    let roster = Roster::of(&Store::open(&found.location.store)?);
    let members = args.members(&roster)?;
    let replacement = match &args.json_assignment {
        Some(text) => roster.assignment(
            &serde_json::from_str(text)
                .context("--json-assignment must map each role to a list of names")?,
        )?,
        None => Map::new(),
    };
    let site = context.site()?;

    // The old map is read under the lock, so that two additions at once both stay.
    let locked = LockedTask::open(&found.location)?;
    let old = locked.fiber().extras.get("collaboration");
    let mut map = match old.filter(|_| !args.clear && args.json_assignment.is_none()) {
        None | Some(Value::Null) => replacement,
        Some(Value::Object(map)) => map.clone(),
        Some(_) => bail!("collaboration: not a map of roles; replace it with --json-assignment"),
    };
    for (role, collaborator) in members {
        let listed = &mut map.entry(role).or_insert(json!([]));
        let mut names = match listed.take() {
            Value::Null => Vec::new(),
            Value::Array(names) => names,
            only => vec![only],
        };
        let new = collaborator
            .map(Value::from)
            .filter(|name| !names.contains(name));
        names.extend(new);
        **listed = names.into();
    }
    let settings = site.settings();
    let rules = lifecycle::Context {
        host: &settings.host_id,
        agents: &settings.agents,
        now: jiff::Timestamp::now(),
    };
    let verb = Verb::Assign((!map.is_empty()).then_some(map));
    let change = lifecycle::apply(&verb, locked.task(), &rules)?;
    let task = locked.commit(&change.edits)?;
    context.report(
        &found,
        &Applied {
            task,
            summary: change.summary,
        },
    )
}

impl Args {
    fn members(&self, roster: &Roster) -> Result<Vec<Member>> {
        let roles = self
            .role
            .iter()
            .map(|role| roster.role(role))
            .collect::<fiber::Result<Vec<_>>>()?;
        let mut members = roles.clone();
        for name in &self.collaborator {
            members.push(roster.collaborator(name, &roles)?);
        }
        Ok(members)
    }
}
