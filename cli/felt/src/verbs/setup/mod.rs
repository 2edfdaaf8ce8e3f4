mod receipt;

use std::path::{Path, PathBuf};

use clap::ValueHint;
use fiber::{Error, Result};

use crate::plugin::{self, CodexHooks, Harness, Plugin, skills};
use crate::system::{env_path, is_on_path};
use crate::{Context, warn};

/// Give a coding agent the felt and shuttle skills, and the hooks
///
/// The plugin is built into this program, so nothing is downloaded. It is copied to
/// ~/.local/share/felt/plugin, and the agent is pointed there. All of this is safe to repeat.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  felt setup claude
  felt setup codex --trust-hooks
  felt setup skills --target ~/.agents/skills
  felt setup receipt")]
pub(crate) struct Args {
    #[command(subcommand)]
    step: Step,
}

#[derive(clap::Subcommand)]
enum Step {
    /// Install the plugin in Claude Code
    Claude(Install),
    /// Install the plugin in Codex
    Codex {
        #[command(flatten)]
        install: Install,
        /// Trust the plugin's hooks, so that no session stops to ask about them
        #[arg(long, conflicts_with = "uninstall")]
        trust_hooks: bool,
    },
    /// Install the plugin in pi
    Pi(Install),
    /// Link the skills alone into a directory; a skill of yours by the same name is moved aside
    Skills {
        #[command(flatten)]
        install: Install,
        /// The directory [default: ~/.claude/skills]
        #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
        target: Option<PathBuf>,
    },
    /// Bring the plugin up to date wherever it is installed
    Refresh(Source),
    /// Check a plugin's files, and change nothing
    Validate(Source),
    /// Report whether what is installed matches this program; exit 1 if not
    Receipt(Source),
}

#[derive(clap::Args)]
struct Install {
    #[command(flatten)]
    source: Source,
    /// Remove it instead
    #[arg(long)]
    uninstall: bool,
}

#[derive(clap::Args)]
struct Source {
    /// Use the plugin in DIR, not the built-in one [env: FELT_PLUGIN_DIR]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    source: Option<PathBuf>,
}

impl Source {
    fn dir(&self) -> Option<PathBuf> {
        self.source.clone().or_else(|| env_path("FELT_PLUGIN_DIR"))
    }

    fn load(&self) -> Result<Plugin> {
        Plugin::load(self.dir().as_deref())
    }
}

pub(crate) fn run(args: Args, context: &mut Context) -> Result<()> {
    let dir = plugin::dir()?;
    match args.step {
        Step::Claude(args) => set_up(Harness::Claude, &args, false, &dir, context),
        Step::Codex {
            install,
            trust_hooks,
        } => set_up(Harness::Codex, &install, trust_hooks, &dir, context),
        Step::Pi(args) => set_up(Harness::Pi, &args, false, &dir, context),
        Step::Skills { install, target } => {
            let target = target.map_or_else(skills::default_target, Ok)?;
            link_skills(&install, &target, &dir, context)
        }
        Step::Refresh(source) => refresh(&source, &dir, context),
        Step::Validate(source) => {
            let version = source.load()?.version().unwrap_or_default();
            context.out.line(format!("Plugin OK: {version}"));
            Ok(())
        }
        Step::Receipt(source) => {
            receipt::print(&source.load()?, &dir, context);
            Ok(())
        }
    }
}

fn set_up(
    harness: Harness,
    args: &Install,
    trust_hooks: bool,
    dir: &Path,
    context: &mut Context,
) -> Result<()> {
    let program = harness.program();
    if args.uninstall {
        context.out.line(match harness.uninstall(dir)? {
            true => format!("Removed the plugin from {program}"),
            false => format!("The plugin is not installed in {program}"),
        });
        return Ok(());
    }
    install(harness, &args.source, trust_hooks, dir, context)?;
    if !is_on_path("felt") {
        warn("felt is not on your PATH, so the hooks will do nothing; add its directory");
    }
    Ok(())
}

fn install(
    harness: Harness,
    source: &Source,
    trust_hooks: bool,
    dir: &Path,
    context: &mut Context,
) -> Result<()> {
    let (plugin, program) = (source.load()?, harness.program());
    // This finds a missing harness before anything is written.
    let namesakes = harness.namesakes_with_repair(dir)?;
    let (ours, others): (Vec<_>, Vec<_>) = namesakes.iter().partition(|listed| listed.is_ours());
    // Whoever trusted the hooks trusts felt, which they run. That says nothing of another source.
    let was_trusted = || {
        ours.iter().any(|listed| listed.is_enabled)
            && source.dir().is_none()
            && CodexHooks::are_trusted().unwrap_or(false)
    };
    let will_trust = harness == Harness::Codex && (trust_hooks || was_trusted());

    plugin::unpack(&plugin, dir)?;
    harness.install(dir, !ours.is_empty())?;
    let version = plugin.version().unwrap_or_default();
    let _ = context
        .out
        .line(format!(
            "Installed the plugin in {program}, for new sessions: {version}"
        ))
        .flush();

    if will_trust {
        CodexHooks::trust()?;
    } else if harness == Harness::Codex && !CodexHooks::are_trusted().unwrap_or(false) {
        warn(
            "Codex will hold each session, unattended ones too, until the plugin's hooks are trusted; \
             start codex and review them, or run `felt setup codex --trust-hooks`",
        );
    }
    if harness == Harness::Claude && ours.iter().any(|listed| !listed.is_enabled) {
        warn(
            "the plugin is switched off in Claude Code; run `claude plugin enable felt@felt-builtin`",
        );
    }
    for other in others.iter().filter(|other| other.is_enabled) {
        let (id, verb) = (&other.id, harness.removal_verb());
        warn(format_args!(
            "{id} is installed too, so hooks may run twice; remove it with `{program} plugin {verb} {id}`"
        ));
    }
    Ok(())
}

fn link_skills(args: &Install, target: &Path, dir: &Path, context: &mut Context) -> Result<()> {
    let shown = target.display();
    if args.uninstall {
        context.out.line(match skills::unlink(dir, target)? {
            true => format!("Removed the skills from {shown}"),
            false => format!("The skills are not linked into {shown}"),
        });
        return Ok(());
    }
    let plugin = args.source.load()?;
    plugin::unpack(&plugin, dir)?;
    skills::link(&plugin, dir, target)?;
    let names: Vec<_> = plugin.skills().collect();
    context.out.line(format!(
        "Linked the skills into {shown}: {}",
        names.join(", ")
    ));
    Ok(())
}

fn refresh(source: &Source, dir: &Path, context: &mut Context) -> Result<()> {
    if !dir.exists() {
        context
            .out
            .line("The plugin is not installed anywhere; see `felt setup --help`");
        return Ok(());
    }
    let plugin = source.load()?;
    for harness in Harness::ALL
        .into_iter()
        .filter(|harness| harness.is_present())
    {
        // Installing would switch on a plugin that the user has switched off.
        let refreshed = harness.installed(dir).and_then(|listed| match listed {
            Some(listed) if listed.is_enabled => install(harness, source, false, dir, context),
            _ => Ok(()),
        });
        refreshed.unwrap_or_else(|error: Error| context.report(error));
    }
    plugin::unpack(&plugin, dir)?;
    for target in skills::targets(dir) {
        context
            .out
            .line(format!("Refreshed the skills in {}", target.display()));
    }
    Ok(())
}
