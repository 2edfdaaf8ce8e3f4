//! What is installed where, beside what this program would install.

use std::path::Path;

use fiber::{Result, shell_word};
use serde::Serialize;
use serde_json::json;

use crate::Context;
use crate::plugin::{CodexHooks, Harness, Plugin, skills};

#[derive(Serialize)]
struct Row {
    place: String,
    status: &'static str,
    /// Present exactly when something is wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    repair: Option<String>,
}

pub(super) fn print(plugin: &Plugin, dir: &Path, context: &mut Context) {
    let is_copy_current = Plugin::read(dir).is_ok_and(|copy| copy == *plugin);
    let harnesses = Harness::ALL.into_iter().map(|harness| {
        let (status, repair) = inspect(harness, plugin, dir, is_copy_current)
            .unwrap_or_else(|error| ("unknown", Some(error.to_string())));
        Row {
            place: harness.program().to_owned(),
            status,
            repair,
        }
    });
    let links = skills::targets(dir).into_iter().map(|target| {
        let place = target.display().to_string();
        let is_current = is_copy_current && plugin.skills().all(|name| target.join(name).exists());
        Row {
            status: if is_current { "current" } else { "stale" },
            repair: (!is_current)
                .then(|| format!("felt setup skills --target {}", shell_word(&place))),
            place,
        }
    });
    let rows: Vec<_> = harnesses.chain(links).collect();
    let is_ok = rows.iter().all(|row| row.repair.is_none());
    if !is_ok {
        context.fail();
    }
    let version = plugin.version().unwrap_or_default();
    if context.globals.json {
        return context.out.json(&json!({"ok": is_ok, "version": version, "dir": dir.to_string_lossy(), "installs": rows}));
    }
    context
        .out
        .line(format!("Plugin {version}, in {}", dir.display()));
    for Row {
        place,
        status,
        repair,
    } in rows
    {
        let repair = repair
            .map(|repair| format!(" ({repair})"))
            .unwrap_or_default();
        context.out.line(format!("{place}: {status}{repair}"));
    }
}

fn inspect(
    harness: Harness,
    plugin: &Plugin,
    dir: &Path,
    is_copy_current: bool,
) -> Result<(&'static str, Option<String>)> {
    if !harness.is_present() {
        return Ok(("absent", None));
    }
    let setup = format!("felt setup {}", harness.program());
    Ok(match harness.installed(dir)? {
        None => ("not-installed", None),
        Some(listed) if !listed.is_enabled => ("disabled", None),
        Some(listed) if !is_copy_current || listed.version != plugin.version() => {
            ("stale", Some(setup))
        }
        Some(_) if harness == Harness::Codex && !CodexHooks::are_trusted()? => {
            ("untrusted", Some(setup + " --trust-hooks"))
        }
        Some(_) => ("current", None),
    })
}
