//! From a verb and a task to the edits, or to a refusal.

use fiber::Status;
use serde_json::{Map, Value, json};

use crate::{Block, Edit, Fault, Kind, Rest, ScheduleSpec, Surface, Task};

use super::{Axes, Change, Context, Rules, Verb, VerbError};

/// Works out the edits for a verb, or refuses it.
pub fn apply(verb: &Verb, task: &Task, context: &Context<'_>) -> Result<Change, VerbError> {
    let id = &task.id;
    let done = |what: &str, edits| {
        Ok(Change {
            edits,
            summary: format!("{what} {id}"),
        })
    };
    let is_for_any_host = matches!(verb, Verb::Install { .. } | Verb::Assign(_) | Verb::Handoff);
    if let Some(owner) = task
        .host()
        .filter(|owner| *owner != context.host && !is_for_any_host)
    {
        return Err(VerbError::Elsewhere {
            id: id.clone(),
            owner: owner.to_owned(),
            host: context.host.to_owned(),
        });
    }
    match (verb, &task.block) {
        (Verb::Install { .. }, Some(_)) => Err(VerbError::WrongState(format!(
            "{id} already has a shuttle block; change it with `shuttle reshape` or `set-agent`, or arm it with `resume`"
        ))),
        (
            Verb::Install {
                kind,
                host,
                axes,
                rules,
                schedule,
                as_draft,
            },
            None,
        ) => {
            if let Some(host) = host
                .as_deref()
                .filter(|host| *host != context.host && !config::is_valid_host_id(host))
            {
                let message = format!(
                    "{host:?} is not a host id; `shuttle host` on that machine prints its id"
                );
                return Err(Fault::new("host", message).into());
            }
            let block = Block {
                declared_kind: Some(*kind),
                host: Some(host.as_deref().unwrap_or(context.host).to_owned()),
                schedule: schedule.clone(),
                ..Block::default()
            };
            install(
                task,
                &axes.over(&block),
                rules,
                *as_draft || *kind == Kind::Pinned,
                context,
            )
        }
        (&Verb::Stash { is_stashed, due }, Some(_)) => {
            done("Set the horizon of", Rest::edits(is_stashed, due))
        }
        (Verb::DependOn(other), Some(_)) => done(
            "Set the dependency of",
            vec![Edit::put(&["depends_on"], other.as_deref())],
        ),
        (Verb::SetOutcome(text), _) => {
            done("Set the outcome of", vec![Edit::Outcome(text.clone())])
        }
        (Verb::Assign(map), _) => done(
            "Set the collaboration of",
            vec![Edit::put(&["collaboration"], map.clone())],
        ),
        (Verb::Uninstall, None) => done("There is no shuttle block in", Vec::new()),
        (_, None) => Err(VerbError::NoBlock(id.clone())),

        (Verb::Uninstall, Some(_)) => done(
            "Removed the shuttle block from",
            vec![Edit::Remove(vec!["shuttle"])],
        ),
        (Verb::Reshape { kind, expr, tz }, Some(block)) => {
            reshape(task, block, kind.unwrap_or(block.kind()), expr, tz)
        }
        (Verb::Pause { .. }, Some(_)) => done("Paused", Edit::move_to(Status::Open, None)),
        (Verb::Resume { project_dir }, Some(block))
            if task.is_in_review() && block.kind() == Kind::Standing =>
        {
            accept(task, block, project_dir, context)
        }
        (Verb::Resume { .. }, Some(_)) if task.is_closed() => Err(VerbError::WrongState(format!(
            "{id} is closed; `shuttle reopen` arms it again"
        ))),
        (Verb::Resume { project_dir }, Some(block)) => {
            done("Armed", arm(task, block, project_dir, context)?)
        }
        (Verb::Close { verdict, .. }, Some(_)) => {
            let what = verdict.map_or(
                "Closed",
                |accepted| if accepted { "Accepted" } else { "Discarded" },
            );
            done(what, Edit::move_to(Status::Closed, *verdict))
        }
        (Verb::Accept, Some(block)) => accept(task, block, &None, context),
        (
            Verb::Reopen {
                as_draft,
                project_dir,
                conclude,
            },
            Some(block),
        ) => {
            let mut edits = if *as_draft {
                [
                    Axes::in_dir(project_dir).edits(),
                    Edit::move_to(Status::Open, None),
                ]
                .concat()
            } else {
                arm(task, block, project_dir, context)?
            };
            edits.extend(conclude.then(|| Edit::conclude(task.markers(), context.now)));
            done(
                if *as_draft {
                    "Reopened as a draft:"
                } else {
                    "Reopened"
                },
                edits,
            )
        }
        (Verb::Move { host, .. }, Some(_)) if task.host() == Some(host) => Err(
            VerbError::WrongState(format!("{id} already belongs to {host}")),
        ),
        (Verb::Move { host, .. }, Some(_)) if !config::is_valid_host_id(host) => {
            Err(Fault::new("host", "give the id that `shuttle host` prints there").into())
        }
        (Verb::Move { host, project_dir }, Some(_)) => Ok(Change {
            edits: [
                vec![Edit::block("host", Some(host.as_str()))],
                Axes::in_dir(project_dir).edits(),
            ]
            .concat(),
            summary: format!("Moved {id} to {host}"),
        }),
        (Verb::SetAxes(axes), Some(block)) => {
            axes.over(block).resolve_agent(context.agents)?;
            done("Set the next launch of", axes.edits())
        }
        (Verb::SetRules(rules), Some(block)) => {
            let with_budget = Block {
                unreadable: Vec::new(),
                ..rules.over(block)
            };
            let mut faults = with_budget.faults(context.agents);
            faults.retain(|fault| fault.field == "budget" && rules.budget.is_some());
            checked(faults)?;
            done("Set the rules of", rules.edits(task, block)?)
        }
        (Verb::Handoff, Some(_)) => done(
            "Handed off",
            vec![Edit::conclude(task.markers(), context.now)],
        ),
        (Verb::MarkRuntime(marks), Some(_)) => done("Marked the run of", marks.edits()),
    }
}

fn checked(faults: Vec<Fault>) -> Result<(), VerbError> {
    if faults.is_empty() {
        Ok(())
    } else {
        Err(VerbError::Invalid(faults))
    }
}

fn install(
    task: &Task,
    block: &Block,
    rules: &Rules,
    as_draft: bool,
    context: &Context<'_>,
) -> Result<Change, VerbError> {
    let id = &task.id;
    if !as_draft && task.is_closed() {
        return Err(VerbError::WrongState(format!(
            "{id} is closed, so it was not armed; open it first with `felt edit {id} -s open`"
        )));
    }
    if block.project_dir.is_none() && (!as_draft || block.kind() != Kind::Oneshot) {
        return Err(VerbError::NeedsProjectDir(id.clone()));
    }
    checked(rules.over(block).validate(context.agents))?;
    let keys = [
        ("kind", json!(block.kind())),
        ("host", json!(block.host)),
        ("project_dir", json!(block.project_dir)),
        ("agent", json!(block.agent)),
        ("effort", json!(block.effort)),
        ("chrome", json!(block.chrome.then_some(true))),
        (
            "surface",
            json!((block.surface != Surface::Cli).then_some(block.surface)),
        ),
        ("schedule", json!(block.schedule)),
    ];
    let map: Map<_, _> = keys
        .into_iter()
        .filter(|(_, value)| !value.is_null())
        .map(|(key, value)| (key.to_owned(), value))
        .collect();
    let mut edits = Edit::move_to(
        if as_draft {
            Status::Open
        } else {
            Status::Active
        },
        None,
    );
    edits.push(Edit::Set(vec!["shuttle"], map.into()));
    edits.extend(rules.edits(task, block)?);
    let host = block.host.as_deref().unwrap_or_default();
    let state = if as_draft { "not armed" } else { "armed" };
    let mut summary = format!(
        "Installed {id} on {host}: {}, {state}",
        block.kind().as_str()
    );
    if let Ok(Some(schedule)) = block.resolve_schedule() {
        let next = schedule
            .next_after(context.now)
            .map_or("never".to_owned(), |tick| schedule.display(tick));
        summary = format!("{summary}, next due {next}");
    }
    Ok(Change { edits, summary })
}

fn reshape(
    task: &Task,
    block: &Block,
    kind: Kind,
    expr: &Option<String>,
    tz: &Option<String>,
) -> Result<Change, VerbError> {
    let mut edits = vec![Edit::block("kind", Some(kind.as_str()))];
    if kind == Kind::Standing {
        let old = block.schedule.as_ref();
        let old_tz = old.map(|old| old.tz.clone()).filter(|tz| !tz.is_empty());
        let schedule = expr
            .clone()
            .or_else(|| old.map(|old| old.expr.clone()))
            .map(|expr| ScheduleSpec {
                expr,
                tz: tz
                    .clone()
                    .or(old_tz.clone())
                    .unwrap_or_else(|| "UTC".to_owned()),
            });
        let reshaped = Block {
            declared_kind: Some(kind),
            schedule: schedule.clone(),
            ..block.clone()
        };
        reshaped.resolve_schedule()?;
        match schedule {
            // A whole schedule is edited key by key, so that its other keys survive.
            Some(new) if old_tz.is_some() => {
                edits.extend(
                    expr.is_some()
                        .then(|| Edit::put(&["shuttle", "schedule", "expr"], Some(new.expr))),
                );
                edits.extend(
                    tz.is_some()
                        .then(|| Edit::put(&["shuttle", "schedule", "tz"], Some(new.tz))),
                );
            }
            new => edits.push(Edit::block("schedule", Some(json!(new)))),
        }
    } else if expr.is_some() || tz.is_some() {
        return Err(Fault::new("schedule", "only a standing role has one").into());
    } else {
        edits.push(Edit::block("schedule", None::<Value>));
    }
    Ok(Change {
        edits,
        summary: format!("Reshaped {} as {}", task.id, kind.as_str()),
    })
}

/// The arming gate: the block needs a directory and nothing wrong with it.
fn arm(
    task: &Task,
    block: &Block,
    project_dir: &Option<String>,
    context: &Context<'_>,
) -> Result<Vec<Edit>, VerbError> {
    let axes = Axes::in_dir(project_dir);
    let block = axes.over(block);
    if block.project_dir.is_none() {
        return Err(VerbError::NeedsProjectDir(task.id.clone()));
    }
    checked(block.faults(context.agents))?;
    Ok([axes.edits(), Edit::move_to(Status::Active, None)].concat())
}

fn accept(
    task: &Task,
    block: &Block,
    project_dir: &Option<String>,
    context: &Context<'_>,
) -> Result<Change, VerbError> {
    let id = &task.id;
    let edits = match block.kind() {
        Kind::Oneshot => {
            return Err(VerbError::WrongState(format!(
                "{id} is a oneshot that does not await review; `shuttle close {id} --tempered=true` accepts it as it is"
            )));
        }
        _ if task.verdict.is_some() || !(task.is_closed() || task.is_armed()) => {
            return Err(VerbError::WrongState(format!(
                "{id} has no run that awaits review; `shuttle reopen` arms it"
            )));
        }
        Kind::Pinned => Edit::move_to(Status::Open, None),
        Kind::Standing => {
            let mut edits = if task.is_closed() {
                arm(task, block, project_dir, context)?
            } else {
                Vec::new()
            };
            edits.push(Edit::conclude(task.markers(), context.now));
            edits
        }
    };
    Ok(Change {
        edits,
        summary: format!("Accepted the run of {id}"),
    })
}
