use anyhow::Result;
use lifecycle::{Reason, Task};
use serde::Serialize;
use stores::{Index, Settings};

use crate::context::Context;
use crate::{Exit, output};

/// Check every shuttle block, and the settings; exit 1 on an error
#[derive(clap::Args)]
pub(crate) struct Args {}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Error,
    Warning,
}

#[derive(Serialize)]
struct Issue {
    level: Level,
    /// Empty, like `path`, for an issue with the settings or a whole store.
    fiber_id: String,
    path: String,
    message: String,
}

pub(crate) fn run(_: Args, context: &Context) -> Result<()> {
    let settings = Settings::load(context.env.clone())?;
    let index = Index::read(&match context.local_store()? {
        Some(store) => vec![store.project_dir().to_owned()],
        None => settings.stores.clone(),
    });
    let of_stores = index
        .listings()
        .iter()
        .filter_map(|listing| listing.problem.as_ref());
    let errors = settings
        .problems
        .iter()
        .chain(of_stores)
        .map(|message| (Level::Error, message));
    let warnings = settings
        .agents
        .warnings()
        .iter()
        .map(|message| (Level::Warning, message));
    let general = |(level, message): (Level, &String)| Issue {
        level,
        fiber_id: String::new(),
        path: String::new(),
        message: message.clone(),
    };
    let mut issues: Vec<_> = errors.chain(warnings).map(general).collect();
    for task in index.entries().iter().map(|entry| &entry.task) {
        let (fiber_id, path) = (&task.id, task.path.to_string_lossy());
        let issue = |(level, message)| Issue {
            level,
            fiber_id: fiber_id.clone(),
            path: path.to_string(),
            message,
        };
        issues.extend(findings(task, &index, &settings).into_iter().map(issue));
    }

    let row = |issue: &Issue| {
        let level = if issue.level == Level::Error {
            "error"
        } else {
            "warning"
        };
        [
            level.to_owned(),
            issue.fiber_id.clone(),
            issue.message.clone(),
        ]
    };
    let text = if issues.is_empty() {
        "Check OK".to_owned()
    } else {
        output::table(issues.iter().map(row))
    };
    context.show(&issues, text)?;
    match issues.iter().any(|issue| issue.level == Level::Error) {
        true => Err(Exit(1).into()),
        false => Ok(()),
    }
}

fn findings(task: &Task, index: &Index, settings: &Settings) -> Vec<(Level, String)> {
    if let Some(problem) = &task.unreadable {
        return vec![(
            Level::Error,
            Reason::Unreadable(problem.clone()).to_string(),
        )];
    }
    let Some(block) = &task.block else {
        return Vec::new();
    };
    let faults = block.validate(&settings.agents).into_iter();
    let mut found: Vec<_> = faults
        .map(|fault| (Level::Error, fault.to_string()))
        .collect();
    if let Some(paths) = index.duplicates().get(&task.key) {
        let others = paths
            .iter()
            .filter(|path| **path != task.path)
            .cloned()
            .collect();
        found.push((Level::Error, Reason::Duplicate(others).to_string()));
    }
    let own = &settings.host_id;
    let short = |host: &str| host.split('.').next().unwrap_or_default().to_lowercase();
    match task.host() {
        _ if task.is_closed() => {}
        None => found.push((Level::Warning, format!("host: {}", Reason::NoHost))),
        Some(host) if host == own => {
            let missing = dispatch::working_dir(&settings.env, task, block).err();
            found.extend(missing.map(|refusal| (Level::Error, refusal.to_string())));
        }
        Some(host) if short(host) == short(own) => found.push((
            Level::Warning,
            format!(
                "host: {host:?} looks like this host, whose id is {own:?}; only an exact match runs"
            ),
        )),
        Some(_) => {}
    }
    found
}
