use std::path::PathBuf;

use anyhow::{Result, bail};
use config::{DirList, Env, HostConfig, program};
use fiber::fs::is_foreign;
use fleet::service::{DAEMON_LABEL, Job, Manager};
use serde_json::json;

use crate::context::Context;
use crate::daemon::background;
use crate::output;

/// What else the job keeps from the installing shell, beside shuttle's own settings.
const KEPT: [&str; 12] = [
    "PATH",
    "TMUX_TMPDIR",
    "SSH_AUTH_SOCK",
    "LANG",
    "SHUTTLE_LOG_LEVEL",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "PI_CODING_AGENT_DIR",
    "XDG_DATA_HOME",
    "XDG_CACHE_HOME",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
];

#[derive(clap::Args)]
pub(super) struct Args {
    /// Stores to serve, comma-separated, in place of those in stores.json
    #[arg(long, value_name = "DIRS")]
    stores: Option<String>,
    /// The daemon's PATH [default: your login shell's]
    #[arg(long)]
    path: Option<String>,
    /// Where tmux keeps its socket [default: as in your login shell]
    #[arg(long, value_name = "DIR")]
    tmux_tmpdir: Option<String>,
    /// The daemon's log
    #[arg(long, value_name = "FILE")]
    log: Option<String>,
    /// The ssh agent that workers push with [default: $SSH_AUTH_SOCK]
    #[arg(long, value_name = "SOCKET")]
    ssh_auth_sock: Option<String>,
    /// The job's name
    #[arg(long, default_value = DAEMON_LABEL)]
    label: String,
    /// The daemon's port; commands then need SHUTTLE_PORT too
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
    port: Option<u16>,
    /// Print the job's file, and change nothing
    #[arg(long, visible_alias = "dry-run")]
    print: bool,
    /// Print it as it would be on this system
    #[arg(long, requires = "print", ignore_case = true)]
    os: Option<System>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
#[value(rename_all = "verbatim")]
enum System {
    Darwin,
    Linux,
}

pub(super) fn install(args: Args, context: &Context) -> Result<()> {
    let env = job_env(&args, &context.env);
    HostConfig::load(&env)?;
    if DirList::Stores.load(&env)?.is_empty() {
        bail!("there is no store to serve; run `shuttle up` in a project first, or pass --stores");
    }
    let log = env.paths().log;
    let env = env.with("SHUTTLE_LOG", &log);
    let settings = env
        .worker_settings()
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)));
    let kept = KEPT
        .into_iter()
        .filter_map(|name| Some((name, env.get(name)?.to_owned())));
    let job = Job {
        label: args.label,
        description: "shuttle daemon".into(),
        program: std::env::current_exe()?,
        args: ["daemon", "start", "--force"].map(String::from).into(),
        leaves_children: true,
        env: kept.chain(settings).collect(),
        log,
    };
    let manager = match args.os {
        Some(System::Darwin) => Manager::Launchd,
        Some(System::Linux) => Manager::Systemd,
        None => Manager::of_this_system(&context.env)?,
    };
    if args.print {
        return output::say(manager.describe(&job)?.trim_end());
    }
    dispatch::Tmux::require(&env)?;
    background::open_log(&env.paths())?;
    let file = own_file(manager, &context.env, &job.label)?;
    if !manager.is_running(&context.env) {
        bail!(
            "you have no systemd user session here; use `shuttle daemon start --keep-alive`, with `@reboot` in your crontab if there is one"
        );
    }
    manager.write(&job, &file)?;
    manager.start(&context.env, &file)?;
    let text = format!(
        "Installed {}\nThe daemon starts at login, and logs to {}",
        file.display(),
        job.log.display()
    );
    context.show(
        &json!({"file": file.to_string_lossy(), "log": job.log.to_string_lossy()}),
        text,
    )?;
    manager
        .advice(&context.env)
        .into_iter()
        .for_each(output::note);
    Ok(())
}

pub(crate) fn uninstall(label: &str, context: &Context) -> Result<()> {
    let manager = Manager::of_this_system(&context.env)?;
    let file = Some(own_file(manager, &context.env, label)?).filter(|file| file.exists());
    if let Some(file) = &file {
        manager.uninstall(&context.env, file)?;
    }
    let text = file.as_ref().map_or(
        "The daemon is not installed as a service".to_owned(),
        |file| {
            format!(
                "Removed {} and stopped the daemon; its workers run on",
                file.display()
            )
        },
    );
    context.show(
        &json!({"removed": file.map(|file| file.to_string_lossy().into_owned())}),
        text,
    )
}

/// The job's file, unless the label is that of some other job.
fn own_file(manager: Manager, env: &Env, label: &str) -> Result<PathBuf> {
    let file = manager.file(env, label)?;
    if label != DAEMON_LABEL && is_foreign(&file, |text| text.contains("SHUTTLE_LOG")) {
        bail!(
            "{} is not the daemon's job, so it is left alone; choose another --label",
            file.display()
        );
    }
    Ok(file)
}

/// A service gets no login profile, so what the profile sets is fixed now.
fn job_env(args: &Args, env: &Env) -> Env {
    let from_login = |name: &str| {
        let answer = program::run(
            env,
            env.get("SHELL").unwrap_or("/bin/sh"),
            &["-lc", &format!("echo; printenv {name}")],
        );
        answer.ok()?.lines().last().map(str::to_owned)
    };
    let absolute = |dirs: &String| {
        let dirs = DirList::Stores
            .load(&env.clone().with("SHUTTLE_STORES", dirs))
            .unwrap_or_default();
        dirs.iter()
            .map(|dir| dir.to_string_lossy())
            .collect::<Vec<_>>()
            .join(",")
    };
    let chosen = [
        ("SHUTTLE_STORES", args.stores.as_ref().map(absolute)),
        ("SHUTTLE_PORT", args.port.map(|port| port.to_string())),
        ("SHUTTLE_LOG", args.log.clone()),
        ("SSH_AUTH_SOCK", args.ssh_auth_sock.clone()),
        ("PATH", args.path.clone().or_else(|| from_login("PATH"))),
        (
            "TMUX_TMPDIR",
            args.tmux_tmpdir
                .clone()
                .or_else(|| from_login("TMUX_TMPDIR")),
        ),
    ];
    chosen
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)))
        .fold(env.clone(), |env, (name, value)| env.with(name, value))
}
