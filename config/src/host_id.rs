//! The name under which this machine owns fibers.

use crate::{Env, FileError, json_file};

/// This host's id: `SHUTTLE_HOST`, else the saved one, else the short host name.
///
/// A derived id is saved when its directory exists, because a laptop's host name changes with the
/// network and its fibers would lose their owner.
pub fn host_id(env: &Env) -> Result<String, FileError> {
    if let Some(id) = env.get("SHUTTLE_HOST") {
        return Ok(id.to_owned());
    }
    let path = env.paths().host_id;
    let saved = json_file::read_text(&path)?.unwrap_or_default();
    if let Some(id) = saved.lines().map(str::trim).find(|line| !line.is_empty()) {
        return Ok(id.to_owned());
    }
    let id = short_host_name();
    if path.parent().is_some_and(|dir| dir.is_dir()) {
        // A read-only home still has an id; it is derived again next time.
        let _ = save_host_id(env, &id);
    }
    Ok(id)
}

/// Saves `id` as this host's, creating the directory if needed.
pub fn save_host_id(env: &Env, id: &str) -> Result<(), FileError> {
    json_file::write_text(&env.paths().host_id, &format!("{id}\n"))
}

/// The operating system's name for this machine. Nodes that share a home differ in it.
pub fn node_name() -> String {
    let name = nix::unistd::gethostname().unwrap_or_default();
    name.to_string_lossy().into_owned()
}

/// The node name up to its first dot, in lower case.
pub fn short_host_name() -> String {
    match node_name().split('.').next() {
        Some("") | None => "localhost".to_owned(),
        Some(name) => name.to_lowercase(),
    }
}

/// Whether other hosts will accept `id`: up to 64 letters, digits and inner `.`, `_` or `-`.
pub fn is_valid_host_id(id: &str) -> bool {
    id.len() <= 64
        && id.starts_with(|c: char| c.is_ascii_alphanumeric())
        && id
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}
