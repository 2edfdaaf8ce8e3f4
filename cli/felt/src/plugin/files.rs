//! A plugin in memory, from this program or from a directory.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use fiber::{Error, Result};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use crate::system::at;

pub(super) const MANIFEST: &str = ".claude-plugin/plugin.json";
const NOT_CONTENT: [&str; 3] = [".git", ".DS_Store", "node_modules"];
const MAX_BYTES: u64 = 16 << 20;
const MAX_ENTRIES: usize = 1000;

macro_rules! embed {
    ($($path:literal),* $(,)?) => {
        [$(($path, include_str!(concat!("../../../plugin/", $path)))),*]
    };
}

const BUILT_IN: [(&str, &str); 7] = embed![
    ".claude-plugin/marketplace.json",
    ".claude-plugin/plugin.json",
    "hooks/hooks.json",
    "package.json",
    "pi/felt.js",
    "skills/felt/SKILL.md",
    "skills/shuttle/SKILL.md",
];

#[derive(Default, PartialEq)]
pub(crate) struct Plugin {
    files: BTreeMap<String, File>,
}

#[derive(PartialEq)]
struct File {
    bytes: Vec<u8>,
    is_executable: bool,
}

impl Plugin {
    /// The plugin to install, validated and stamped: the one in `source`, else the built-in one.
    pub(crate) fn load(source: Option<&Path>) -> Result<Self> {
        let mut plugin = source.map_or_else(|| Ok(Self::built_in()), Self::read)?;
        let problems = plugin.problems();
        if !problems.is_empty() {
            return Err(Error::Refused(format!(
                "the plugin is not valid:\n  {}",
                problems.join("\n  ")
            )));
        }
        plugin.stamp();
        Ok(plugin)
    }

    fn built_in() -> Self {
        let file = |text: &str| File {
            bytes: text.into(),
            is_executable: false,
        };
        let files = BUILT_IN.map(|(path, text)| (path.to_owned(), file(text)));
        Self {
            files: files.into(),
        }
    }

    pub(crate) fn read(dir: &Path) -> Result<Self> {
        if !dir.join(MANIFEST).is_file() {
            return Err(Error::Refused(format!(
                "{} has no {MANIFEST}; name a directory that is laid out like cli/plugin in felt's source",
                dir.display()
            )));
        }
        let mut plugin = Self::default();
        let (mut pending, mut entries, mut room) = (vec![String::new()], 0, MAX_BYTES);
        while let Some(prefix) = pending.pop() {
            let folder = dir.join(&prefix);
            for entry in fs::read_dir(&folder).map_err(at(&folder))? {
                let name = entry.map_err(at(&folder))?.file_name();
                if NOT_CONTENT.iter().any(|ignored| name == *ignored) {
                    continue;
                }
                let (key, path) = (format!("{prefix}{}", name.display()), folder.join(&name));
                let metadata = path.metadata().map_err(at(&path))?;
                entries += 1;
                if entries > MAX_ENTRIES || metadata.len() > room {
                    return Err(Error::Refused(format!(
                        "{} is over a plugin's limit of {MAX_ENTRIES} files and {} MiB",
                        dir.display(),
                        MAX_BYTES >> 20
                    )));
                }
                if metadata.is_dir() {
                    pending.push(key + "/");
                } else if metadata.is_file() {
                    let mut bytes = Vec::new();
                    fs::File::open(&path)
                        .and_then(|file| file.take(room).read_to_end(&mut bytes))
                        .map_err(at(&path))?;
                    room -= bytes.len() as u64;
                    let is_executable = metadata.permissions().mode() & 0o100 != 0;
                    plugin.files.insert(
                        key,
                        File {
                            bytes,
                            is_executable,
                        },
                    );
                }
            }
        }
        Ok(plugin)
    }

    pub(super) fn write(&self, dir: &Path) -> Result<()> {
        self.files.iter().try_for_each(|(key, file)| {
            let path = dir.join(key);
            let mode = if file.is_executable { 0o755 } else { 0o644 };
            fs::create_dir_all(path.parent().unwrap_or(dir))
                .and_then(|()| fiber::fs::replace(&path, &file.bytes, mode))
                .map_err(at(&path))
        })
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str)
    }

    pub(crate) fn skills(&self) -> impl Iterator<Item = &str> {
        self.paths()
            .filter_map(|path| path.strip_prefix("skills/")?.strip_suffix("/SKILL.md"))
            .filter(|name| !name.contains('/'))
    }

    /// A file's text, or what is wrong with it.
    pub(super) fn text(&self, path: &str) -> Result<String, String> {
        let file = self.files.get(path).ok_or("is missing")?;
        let text = fiber::fs::decode(&file.bytes).map_err(|error| error.to_string())?;
        // The harnesses get these bytes as they are.
        match text.as_bytes() == file.bytes {
            true => Ok(text.into_owned()),
            false => Err("has a byte order mark; save it as plain UTF-8".to_owned()),
        }
    }

    pub(super) fn json(&self, path: &str) -> Result<Map<String, Value>, String> {
        serde_json::from_str(&self.text(path)?).map_err(|error| error.to_string())
    }

    pub(crate) fn version(&self) -> Option<String> {
        Some(
            self.json(MANIFEST)
                .ok()?
                .get("version")?
                .as_str()?
                .to_owned(),
        )
    }

    /// Harnesses cache a plugin by its version, so the version must change whenever a file does.
    fn stamp(&mut self) {
        let version = format!("{}+{}", env!("CARGO_PKG_VERSION"), self.digest());
        if let (Ok(mut manifest), Some(file)) = (self.json(MANIFEST), self.files.get_mut(MANIFEST))
        {
            manifest.insert("version".to_owned(), version.into());
            file.bytes = format!("{:#}\n", Value::from(manifest)).into();
        }
    }

    pub(super) fn is_as_stamped(&self) -> bool {
        self.version()
            .is_some_and(|version| version.ends_with(&self.digest()))
    }

    /// Covers everything but the version itself.
    fn digest(&self) -> String {
        let mut manifest = self.json(MANIFEST).unwrap_or_default();
        manifest.shift_remove("version");
        let mut hasher = Sha256::new_with_prefix(Value::from(manifest).to_string());
        for (path, file) in self.files.iter().filter(|(path, _)| *path != MANIFEST) {
            hasher.update(format!(
                "\0{path}\0{}\0{}\0",
                file.is_executable,
                file.bytes.len()
            ));
            hasher.update(&file.bytes);
        }
        format!("{:.12x}", hasher.finalize())
    }
}
