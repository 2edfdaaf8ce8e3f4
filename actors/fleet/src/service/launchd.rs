//! launchd's user agents.

use std::path::Path;
use std::time::Duration;

use config::Env;
use config::program::{RunError, run};
use quick_xml::escape::partial_escape;

use super::Job;

/// `bootout` returns before the job has gone, and `bootstrap` fails until it has.
const BOOTSTRAP_TRIES: usize = 20;

pub(super) fn plist(job: &Job) -> String {
    let program = job.program.to_string_lossy();
    let words = std::iter::once(&*program).chain(job.args.iter().map(String::as_str));
    let arguments: String = words
        .map(|word| format!("    {}\n", string(word)))
        .collect();
    let variables: String = job
        .env
        .iter()
        .map(|(name, value)| variable(name, value))
        .collect();
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key>{label}
  <key>ProgramArguments</key>
  <array>
{arguments}  </array>
  <key>EnvironmentVariables</key>
  <dict>
{variables}  </dict>
  <key>StandardOutPath</key>{log}
  <key>StandardErrorPath</key>{log}
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><true/>
  <key>AbandonProcessGroup</key><{abandon}/>
</dict>
</plist>
"#,
        abandon = job.leaves_children,
        label = string(&job.label),
        log = string(&job.log.to_string_lossy()),
    )
}

pub(super) fn variable(name: &str, value: &str) -> String {
    format!("    <key>{name}</key>{}\n", string(value))
}

fn string(text: &str) -> String {
    format!("<string>{}</string>", partial_escape(text))
}

fn domain() -> String {
    format!("gui/{}", nix::unistd::getuid())
}

pub(super) fn start(env: &Env, label: &str, file: &Path) -> Result<(), RunError> {
    stop(env, label);
    let bootstrap = || {
        run(
            env,
            "launchctl",
            &["bootstrap", &domain(), &file.to_string_lossy()],
        )
        .map(drop)
    };
    for _ in 1..BOOTSTRAP_TRIES {
        if bootstrap().is_ok() {
            return Ok(());
        }
        std::thread::sleep(Duration::from_millis(250));
    }
    bootstrap()
}

pub(super) fn restart(env: &Env, label: &str) -> Result<(), RunError> {
    let job = format!("{}/{label}", domain());
    run(env, "launchctl", &["kickstart", "-k", &job]).map(drop)
}

/// It fails for a job that is not loaded, which is as good as stopped.
pub(super) fn stop(env: &Env, label: &str) {
    run(
        env,
        "launchctl",
        &["bootout", &format!("{}/{label}", domain())],
    )
    .ok();
}
