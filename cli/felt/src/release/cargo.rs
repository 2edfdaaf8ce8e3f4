//! Programs that `cargo install` keeps track of are cargo's to replace or remove.

use std::collections::BTreeMap;
use std::path::Path;

use fiber::shell_word;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde::de::IgnoredAny;

pub(crate) struct CargoInstall {
    /// Empty for cargo's usual root.
    root_flag: String,
    /// Each of our packages there, and where it came from.
    packages: Vec<(String, String)>,
}

#[derive(Deserialize)]
struct Record {
    /// By `name version (source)`.
    installs: BTreeMap<String, IgnoredAny>,
}

impl CargoInstall {
    pub(crate) fn of(felt: &Path) -> Option<Self> {
        let root = felt.parent().filter(|dir| dir.ends_with("bin"))?.parent()?;
        let record: Record =
            serde_json::from_slice(&std::fs::read(root.join(".crates2.json")).ok()?).ok()?;
        let package = |key: &String| {
            let (name, source) = (
                key.split(' ').next()?,
                key.split_once('(')?.1.strip_suffix(')')?,
            );
            matches!(name, "felt-cli" | "shuttle-cli").then(|| (name.to_owned(), source.to_owned()))
        };
        let packages: Vec<_> = record.installs.keys().filter_map(package).collect();
        let root_flag = match root.ends_with(".cargo") {
            true => String::new(),
            false => format!(" --root {}", shell_word(&root.to_string_lossy())),
        };
        packages
            .iter()
            .any(|(name, _)| name == "felt-cli")
            .then_some(Self {
                root_flag,
                packages,
            })
    }

    pub(crate) fn updates(&self) -> impl Iterator<Item = String> {
        self.packages.iter().map(|(name, source)| {
            let origin = if let Some(path) = source.strip_prefix("path+file://") {
                format!(
                    "--path {}",
                    shell_word(&percent_decode_str(path).decode_utf8_lossy())
                )
            } else if let Some(url) = source.strip_prefix("git+") {
                format!(
                    "--git {} {name}",
                    shell_word(url.split(['?', '#']).next().unwrap_or(url))
                )
            } else {
                name.clone()
            };
            format!("cargo install --locked{} {origin}", self.root_flag)
        })
    }

    /// Of felt alone, or of all our packages.
    pub(crate) fn removal(&self, is_of_all: bool) -> String {
        let names = self.packages.iter().map(|(name, _)| name.as_str());
        let names = Vec::from_iter(names.filter(|name| is_of_all || *name == "felt-cli"));
        format!("cargo uninstall{} {}", self.root_flag, names.join(" "))
    }
}
