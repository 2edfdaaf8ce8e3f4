use std::path::PathBuf;

use anyhow::{Result, bail};
use config::{AgentRecord, Registry, Source};
use serde_json::json;

use crate::context::Context;
use crate::output;

/// List the agents that a task can name, or change their defaults
#[derive(clap::Args)]
pub(crate) struct Args {
    /// List only the built-in agents, or only those of agents.json
    #[arg(long, value_parser = ["builtin", "user"])]
    source: Option<String>,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show what a name comes to, through aliases, presets and overrides
    Resolve {
        agent: String,
        /// One of the agent's effort levels
        #[arg(long, value_name = "LEVEL")]
        effort: Option<String>,
        /// With Chrome
        #[arg(long)]
        chrome: bool,
    },
    /// Write an agents.json that holds the built-in agents, to edit
    Init {
        /// Where to write it [default: where shuttle reads it]
        #[arg(long, value_name = "FILE")]
        path: Option<PathBuf>,
        /// Replace an existing file
        #[arg(long)]
        force: bool,
    },
    /// Set an agent's default effort
    Effort {
        agent: String,
        /// One of its effort levels
        #[arg(required_unless_present = "reset")]
        level: Option<String>,
        /// Go back to the effort in its record
        #[arg(long, conflicts_with = "level")]
        reset: bool,
    },
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let env = &context.env;
    match args.action {
        None => list(&Registry::load(env)?, args.source.as_deref(), context),
        Some(Action::Resolve {
            agent,
            effort,
            chrome,
        }) => {
            let agent =
                json!(Registry::load(env)?.resolve(Some(&agent), effort.as_deref(), chrome)?);
            context.show(&agent, output::fields(&agent))
        }
        Some(Action::Init { path, force }) => {
            let path = std::path::absolute(path.unwrap_or_else(|| env.paths().agents))?;
            if path.exists() && !force {
                bail!(
                    "{} exists already; pass --force to replace it",
                    path.display()
                );
            }
            Registry::write_template(&path)?;
            context.show(
                &json!({"path": path.to_string_lossy()}),
                format_args!("Wrote {}", path.display()),
            )
        }
        Some(Action::Effort { agent, level, .. }) => {
            let record = Registry::save_default_effort(env, &agent, level.as_deref())?;
            let effort = record
                .default_effort
                .as_deref()
                .unwrap_or("its harness's own");
            context.show(
                &record,
                format_args!("The default effort of {} is {effort}", record.id),
            )
        }
    }
}

fn list(registry: &Registry, source: Option<&str>, context: &Context) -> Result<()> {
    let source_of = |record: &AgentRecord| {
        if record.source == Source::Builtin {
            "builtin"
        } else {
            "user"
        }
    };
    let is_wanted = |record: &&AgentRecord| source.is_none_or(|source| source == source_of(record));
    let records: Vec<_> = registry.records().iter().filter(is_wanted).collect();
    let row = |record: &&AgentRecord| {
        let resolved = registry.resolve(Some(&record.id), None, false);
        let notes = [
            (registry.default_record() == Some(record)).then(|| "the default".to_owned()),
            record
                .alias_of
                .as_ref()
                .map(|base| format!("a preset of {base}")),
            (!record.aliases.is_empty()).then(|| format!("also {}", record.aliases.join(", "))),
            resolved.as_ref().err().map(ToString::to_string),
        ];
        let notes = notes.into_iter().flatten().collect::<Vec<_>>().join("; ");
        let agent = resolved.unwrap_or_default();
        let or_dash = |value: Option<String>| value.unwrap_or("-".to_owned());
        [
            record.id.clone(),
            agent.cli,
            or_dash(agent.model),
            or_dash(agent.effort),
            source_of(record).to_owned(),
            notes,
        ]
    };
    let header = ["ID", "CLI", "MODEL", "EFFORT", "SOURCE", "NOTE"];
    context.show(&records, output::headed(header, records.iter().map(row)))?;
    registry.warnings().iter().for_each(output::warn);
    Ok(())
}
