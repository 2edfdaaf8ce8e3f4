//! Nothing here edits a settings file: each harness does that by its own command, or loads a file of ours.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use config::{Env, program};
use serde_json::{Value, json};

use crate::context::Context;
use crate::output;

const SERVER: &str = "shuttle";
const EXTENSION: &str = "shuttle-inbox.js";
const HERDR_MANIFEST: &str = include_str!("herdr-plugin.toml");
const HERDR_PLUGIN: &str = "shuttle.mesh";

/// Let the agents that you start yourself send and receive messages
///
/// Workers need none of this. It is safe to repeat, and applies to sessions that start afterwards.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Which programs to set up [default: each that is installed]
    programs: Vec<Program>,
    /// Remove what it has added
    #[arg(long, alias = "uninstall")]
    undo: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Program {
    Claude,
    Codex,
    Pi,
    Omp,
    Opencode,
    Herdr,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let setup = Setup::new(&context.env, args.undo)?;
    let mut programs = args.programs;
    if programs.is_empty() {
        programs.extend(<Program as clap::ValueEnum>::value_variants());
        programs.retain(|it| {
            setup.is_installed(*it)
                || args.undo && setup.file(*it).is_some_and(|file| file.exists())
        });
    }
    if programs.is_empty() && !args.undo {
        bail!("none of claude, codex, pi, omp, opencode and herdr is on PATH; install one first");
    }
    let outcomes = Vec::from_iter(programs.into_iter().map(|it| (it.name(), setup.apply(it))));
    let done = if args.undo { "removed" } else { "ready" };
    let rows = outcomes.iter().map(|(name, outcome)| match outcome {
        Ok(()) => [(*name).to_owned(), done.to_owned()],
        Err(error) => [(*name).to_owned(), format!("{error:#}")],
    });
    let by_name = Value::from_iter(rows.clone().map(|[name, outcome]| (name, outcome)));
    context.show(&by_name, output::table(rows))?;
    if outcomes.iter().any(|(_, outcome)| outcome.is_err()) {
        bail!("not every program was dealt with; mend the cause and run this again");
    }
    Ok(())
}

pub(crate) fn undo_setup(context: &Context) -> Result<()> {
    let (programs, undo) = (Vec::new(), true);
    run(Args { programs, undo }, context)
}

impl Program {
    fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Pi => "pi",
            Self::Omp => "omp",
            Self::Opencode => "opencode",
            Self::Herdr => "herdr",
        }
    }
}

struct Setup<'a> {
    env: &'a Env,
    is_undoing: bool,
    /// This program, by the path that is likeliest to outlast an update.
    shuttle: String,
    is_on_path: bool,
}

impl<'a> Setup<'a> {
    fn new(env: &'a Env, is_undoing: bool) -> Result<Self> {
        let exe = std::env::current_exe()?;
        let is_this = |path: &PathBuf| path.canonicalize().ok() == exe.canonicalize().ok();
        let on_path = program::find(env, "shuttle").filter(is_this);
        Ok(Self {
            env,
            is_undoing,
            is_on_path: on_path.is_some(),
            shuttle: on_path.unwrap_or(exe).to_string_lossy().into_owned(),
        })
    }

    fn is_installed(&self, program: Program) -> bool {
        program::find(self.env, program.name()).is_some()
    }

    /// The file of ours that the program loads.
    fn file(&self, program: Program) -> Option<PathBuf> {
        let dir = |name, default| self.env.path(name).unwrap_or(self.env.home().join(default));
        Some(match program {
            Program::Claude | Program::Codex => return None,
            Program::Pi => dir("PI_CODING_AGENT_DIR", ".pi/agent")
                .join("extensions")
                .join(EXTENSION),
            Program::Omp => self
                .env
                .home()
                .join(".omp/agent/extensions")
                .join(EXTENSION),
            Program::Opencode => dir("XDG_CONFIG_HOME", ".config")
                .join("opencode/plugins")
                .join(EXTENSION),
            Program::Herdr => self.env.paths().data_dir.join("herdr/herdr-plugin.toml"),
        })
    }

    fn apply(&self, program: Program) -> Result<()> {
        if !self.is_undoing && !self.is_installed(program) {
            bail!("it is not on PATH");
        }
        match (program, self.file(program)) {
            (Program::Herdr, Some(file)) => self.link_herdr(&file),
            (_, Some(file)) => self.place(
                &file,
                &harness::inbox::extension(program.name(), &self.shuttle),
            ),
            (_, None) => self.register_server(program),
        }
    }

    fn place(&self, file: &Path, text: &str) -> Result<()> {
        let done = match self.is_undoing {
            true if !file.exists() => Ok(()),
            true => std::fs::remove_file(file),
            false => (file.parent().map_or(Ok(()), std::fs::create_dir_all))
                .and_then(|()| fiber::fs::replace(file, text.as_bytes(), 0o644)),
        };
        done.with_context(|| format!("cannot change {}", file.display()))
    }

    fn link_herdr(&self, manifest: &Path) -> Result<()> {
        let herdr = |args: &[&str]| program::run(self.env, "herdr", args);
        let command = format!("command = [{}", json!(self.shuttle));
        let text = HERDR_MANIFEST.replace(r#"command = ["shuttle""#, &command);
        if self.is_undoing {
            if manifest.exists() && self.is_installed(Program::Herdr) {
                herdr(&["plugin", "unlink", HERDR_PLUGIN])?;
            }
            return self.place(manifest, &text);
        }
        self.env.paths().create_data_dir()?;
        self.place(manifest, &text)?;
        herdr(&[
            "plugin",
            "link",
            &manifest.with_file_name("").to_string_lossy(),
        ])?;
        Ok(())
    }

    /// Adds `shuttle mcp` to the user's MCP servers, or removes it.
    fn register_server(&self, program: Program) -> Result<()> {
        let scope: &[&str] = if program == Program::Claude {
            &["--scope", "user"]
        } else {
            &[]
        };
        let mcp = |verb, rest: &[&str]| {
            program::run(
                self.env,
                program.name(),
                &[&["mcp", verb], scope, &[SERVER], rest].concat(),
            )
        };
        // Claude Code loads a worker's server beside this one, unless their commands are the same.
        let is_bare = program == Program::Claude && self.is_on_path;
        let command = if is_bare { "shuttle" } else { &self.shuttle };
        match self.registered(program)? {
            Some(server) if server["args"] != json!(["mcp"]) => {
                if self.is_undoing {
                    return Ok(());
                }
                bail!("it has another MCP server named {SERVER}; rename that one");
            }
            Some(server) if !self.is_undoing && server["command"] == command => return Ok(()),
            Some(_) => drop(mcp("remove", &[])?),
            None => {}
        }
        if self.is_undoing {
            return Ok(());
        }
        // Codex passes on none of the user's variables, and this one leads to the daemon.
        let data_dir = self
            .env
            .path("SHUTTLE_DATA_DIR")
            .filter(|_| program == Program::Codex);
        let data_dir = data_dir.map(|dir| format!("--env=SHUTTLE_DATA_DIR={}", dir.display()));
        let rest = data_dir
            .as_deref()
            .into_iter()
            .chain(["--", command, "mcp"]);
        mcp("add", &Vec::from_iter(rest))?;
        Ok(())
    }

    /// The user's server of our name, with its `command` and `args`.
    fn registered(&self, program: Program) -> Result<Option<Value>> {
        if program == Program::Codex {
            let listed = program::run(self.env, "codex", &["mcp", "list", "--json"])?;
            let servers: Vec<Value> =
                serde_json::from_str(&listed).context("codex gave no list of servers")?;
            let ours = servers.into_iter().find(|server| server["name"] == SERVER);
            return Ok(ours.map(|mut server| server["transport"].take()));
        }
        // `claude mcp list` would start every server, and has no form for programs.
        let dir = self
            .env
            .path("CLAUDE_CONFIG_DIR")
            .unwrap_or(self.env.home().to_owned());
        let file = dir.join(".claude.json");
        if !file.exists() {
            return Ok(None);
        }
        let read = || -> Result<Value> {
            Ok(serde_json::from_str(&fiber::fs::decode(&std::fs::read(
                &file,
            )?)?)?)
        };
        let state = read().with_context(|| format!("cannot read {}", file.display()))?;
        Ok(state["mcpServers"].get(SERVER).cloned())
    }
}
