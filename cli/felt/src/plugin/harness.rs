//! Each coding agent's own commands for plugins. Its settings files are never edited directly.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use fiber::{Error, Result};
use serde_json::Value;

use super::{ID, MARKETPLACE, NAME, Plugin};
use crate::system::{is_on_path, stdout_of};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Harness {
    Claude,
    Codex,
    Pi,
}

/// A plugin called felt, as a harness lists it.
pub(crate) struct Listed {
    pub id: String,
    pub version: Option<String>,
    pub is_enabled: bool,
}

impl Listed {
    pub(crate) fn is_ours(&self) -> bool {
        self.id == ID
    }
}

impl Harness {
    pub(crate) const ALL: [Self; 3] = [Self::Claude, Self::Codex, Self::Pi];

    pub(crate) fn program(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Pi => "pi",
        }
    }

    pub(crate) fn is_present(self) -> bool {
        is_on_path(self.program())
    }

    fn run(self, args: &[&str], dir: Option<&Path>) -> Result<String> {
        let args = args.iter().map(OsStr::new).chain(dir.map(Path::as_os_str));
        stdout_of(Command::new(self.program()).args(args))
    }

    /// The rows of a listing, which Codex puts under `key`.
    fn rows(self, args: &[&str], key: &str) -> Result<Vec<Value>> {
        let listing: Value = serde_json::from_str(&self.run(args, None)?).unwrap_or_default();
        let rows = listing.get(key).unwrap_or(&listing).as_array().cloned();
        let program = self.program();
        rows.ok_or_else(|| {
            Error::Refused(format!(
                "`{program} {}` printed no list; update {program}",
                args.join(" ")
            ))
        })
    }

    /// Our plugin, and any other of its name.
    fn namesakes(self, dir: &Path) -> Result<Vec<Listed>> {
        if self == Self::Pi {
            // It reads a package where it lies, and lists it by its path.
            let listing = self.run(&["list"], None)?;
            let listing = anstream::adapter::strip_str(&listing).to_string();
            let is_listed = listing.lines().any(|line| Path::new(line.trim()) == dir);
            let listed = is_listed.then(|| Listed {
                id: ID.to_owned(),
                version: Plugin::read(dir).ok().and_then(|copy| copy.version()),
                is_enabled: true,
            });
            return Ok(Vec::from_iter(listed));
        }
        let listed = |row: &Value| {
            let id = row.get("pluginId").or(row.get("id"))?.as_str()?;
            (id.split('@').next() == Some(NAME)).then(|| Listed {
                id: id.to_owned(),
                version: row["version"].as_str().map(str::to_owned),
                is_enabled: row["enabled"] != false,
            })
        };
        let rows = self.rows(&["plugin", "list", "--json"], "installed")?;
        Ok(rows.iter().filter_map(listed).collect())
    }

    /// Codex lists nothing while a marketplace's directory is missing, so a deleted copy is put back.
    pub(crate) fn namesakes_with_repair(self, dir: &Path) -> Result<Vec<Listed>> {
        match self.namesakes(dir) {
            Err(error) if !dir.exists() && error.to_string().contains(MARKETPLACE) => {
                super::unpack(&Plugin::load(None)?, dir)?;
                self.namesakes(dir)
            }
            listed => listed,
        }
    }

    pub(crate) fn installed(self, dir: &Path) -> Result<Option<Listed>> {
        Ok(self.namesakes(dir)?.into_iter().find(Listed::is_ours))
    }

    /// Installs the copy in `dir`, or moves on to it from an older one.
    pub(crate) fn install(self, dir: &Path, is_listed: bool) -> Result<()> {
        let verb = match self {
            Self::Pi => return self.run(&["install"], Some(dir)).map(drop),
            Self::Claude if is_listed => "update",
            Self::Claude => "install",
            Self::Codex => "add",
        };
        let add_marketplace = || self.run(&["plugin", "marketplace", "add"], Some(dir));
        match add_marketplace() {
            // It will not follow a marketplace that has moved.
            Err(_) if self == Self::Codex && self.remove_marketplace()? => add_marketplace(),
            added => added,
        }?;
        self.run(&["plugin", verb, ID], None).map(drop)
    }

    pub(crate) fn removal_verb(self) -> &'static str {
        if self == Self::Claude {
            "uninstall"
        } else {
            "remove"
        }
    }

    /// Removes the plugin and its marketplace, and says whether there was either.
    pub(crate) fn uninstall(self, dir: &Path) -> Result<bool> {
        let has_plugin = self.namesakes_with_repair(dir)?.iter().any(Listed::is_ours);
        if self == Self::Pi {
            return Ok(has_plugin && self.run(&["remove"], Some(dir)).map(|_| true)?);
        }
        if has_plugin {
            self.run(&["plugin", self.removal_verb(), ID], None)?;
        }
        Ok(self.remove_marketplace()? || has_plugin)
    }

    /// Says whether there was one.
    fn remove_marketplace(self) -> Result<bool> {
        let marketplaces =
            self.rows(&["plugin", "marketplace", "list", "--json"], "marketplaces")?;
        let is_listed = marketplaces.iter().any(|row| row["name"] == MARKETPLACE);
        if is_listed {
            self.run(&["plugin", "marketplace", "remove", MARKETPLACE], None)?;
        }
        Ok(is_listed)
    }
}
