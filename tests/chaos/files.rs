//! Reading every file on the hosts' disks, as its format requires.

use std::path::Path;

use fiber::Fiber;
use runtime::lock;
use serde::de::IgnoredAny;

use crate::report::Check;
use crate::soak::Soak;

/// While the daemons run, and so without their ledgers.
pub(crate) fn check(soak: &Soak) {
    for host in &soak.hosts {
        check_under(soak, &host.disk());
    }
}

/// Stops the daemons first.
pub(crate) fn check_at_rest(soak: &Soak) {
    for host in &soak.hosts {
        let status = lock(&host.daemon).take().map(e2e::Daemon::terminate);
        let fault = format!("the daemon of {} stopped with {status:?}", host.name);
        let is_clean = status.is_some_and(|status| status.success());
        (soak.report).judge(Check::DaemonKept, (!is_clean).then_some(fault));
        let ledger = host.paths().data_dir.join("mesh/ledger.db");
        judge(soak, &ledger, ledger_damage(&ledger));
    }
    check(soak);
}

fn check_under(soak: &Soak, dir: &Path) {
    for entry in std::fs::read_dir(dir).into_iter().flatten().flatten() {
        let path = entry.path();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            check_under(soak, &path);
        // A hook's files are written in place, for a run that may never begin.
        } else if let Some(kind @ ("md" | "json")) = path.extension().and_then(|it| it.to_str())
            && !dir.iter().any(|part| part == "hooks")
            && let Ok(bytes) = std::fs::read(&path)
        {
            let damage = match kind {
                "md" => fiber_damage(&bytes, &path),
                _ => (serde_json::from_slice::<IgnoredAny>(&bytes).err()).map(|it| it.to_string()),
            };
            judge(soak, &path, damage);
        }
    }
}

fn judge(soak: &Soak, path: &Path, damage: Option<String>) {
    let fault = damage.map(|how| format!("{} is damaged: {how}", path.display()));
    soak.report.judge(Check::FileWhole, fault);
}

fn fiber_damage(bytes: &[u8], path: &Path) -> Option<String> {
    match Fiber::parse(bytes, path, "task") {
        Ok(fiber) if fiber.extras.contains_key("shuttle") => None,
        Ok(_) => Some("it has no block".to_owned()),
        Err(error) => Some(error.to_string()),
    }
}

fn ledger_damage(path: &Path) -> Option<String> {
    let flags = rusqlite::OpenFlags::SQLITE_OPEN_READ_WRITE;
    let verdict = rusqlite::Connection::open_with_flags(path, flags)
        .and_then(|ledger| ledger.query_row("PRAGMA integrity_check", [], |row| row.get(0)));
    Some(verdict.unwrap_or_else(|error| error.to_string())).filter(|verdict| verdict != "ok")
}
