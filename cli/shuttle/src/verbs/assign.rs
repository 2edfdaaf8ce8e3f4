use anyhow::{Context as _, Result, bail};
use dispatch::Applied;
use fiber::Store;
use lifecycle::Verb;
use serde_json::{Map, Value, json};
use stores::LockedTask;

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
    let members = args.members(&Roster::of(&Store::open(&found.location.store)?))?;
    let site = context.site()?;

    // The old map is read under the lock, so that two additions at once both stay.
    let locked = LockedTask::open(&found.location)?;
    let old = locked.fiber().extras.get("collaboration");
    let mut map = match old.filter(|_| !args.clear && args.json_assignment.is_none()) {
        None | Some(Value::Null) => Map::new(),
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

/// A role, and one of its collaborators if any.
type Member = (String, Option<String>);

impl Args {
    fn members(&self, roster: &Roster) -> Result<Vec<Member>> {
        let mut members = Vec::new();
        if let Some(text) = &self.json_assignment {
            let shape = "--json-assignment must map each role to a list of names";
            for (role, names) in serde_json::from_str::<Map<String, Value>>(text).context(shape)? {
                members.push(roster.role(&role)?);
                for name in serde_json::from_value::<Vec<String>>(names).context(shape)? {
                    members.push(roster.collaborator(&format!("{role}/{name}"), &[])?);
                }
            }
        }
        let roles = self
            .role
            .iter()
            .map(|role| roster.role(role))
            .collect::<Result<Vec<_>>>()?;
        members.extend(roles.clone());
        for name in &self.collaborator {
            members.push(roster.collaborator(name, &roles)?);
        }
        Ok(members)
    }
}

/// The ids of the fibers under `roles/`, without that prefix.
struct Roster(Vec<String>);

impl Roster {
    fn of(store: &Store) -> Self {
        let store = store.enclosing().unwrap_or(store);
        let files = store
            .walk_under(&store.root().join("roles"), fiber::Mounts::Follow)
            .files;
        Self(
            files
                .iter()
                .filter_map(|file| Some(file.id.strip_prefix("roles/")?.to_owned()))
                .collect(),
        )
    }

    fn role(&self, name: &str) -> Result<Member> {
        let name = name.trim_start_matches("roles/");
        if name.contains('/') || !self.0.iter().any(|id| id == name) {
            bail!("there is no role {name:?}; make one with `felt add roles/NAME TITLE`");
        }
        Ok((name.to_owned(), None))
    }

    /// A name that several roles share is settled by the roles named beside it.
    fn collaborator(&self, name: &str, named_roles: &[Member]) -> Result<Member> {
        let name = name.trim_start_matches("roles/");
        let pairs = self.0.iter().filter_map(|id| id.split_once('/'));
        let is_wanted = |(role, slug): &(&str, &str)| {
            *slug == name || name.split_once('/') == Some((role, slug))
        };
        let mut matches: Vec<_> = pairs
            .filter(|(_, slug)| !slug.contains('/'))
            .filter(is_wanted)
            .collect();
        let is_named =
            |(role, _): &(&str, &str)| named_roles.iter().any(|(named, _)| named == role);
        if matches.iter().any(is_named) {
            matches.retain(is_named);
        }
        match matches[..] {
            [(role, slug)] => Ok((role.to_owned(), Some(slug.to_owned()))),
            [] => bail!(
                "there is no collaborator {name:?}; make one with `felt add roles/ROLE/NAME TITLE`"
            ),
            [(first, _), (second, _), ..] => {
                bail!("{name:?} is ambiguous; write {first}/{name} or {second}/{name}")
            }
        }
    }
}
