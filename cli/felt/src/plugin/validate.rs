//! What a harness would refuse in a plugin, or silently ignore.

use gray_matter::Matter;
use gray_matter::engine::YAML;
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;

use super::files::MANIFEST;
use super::{MARKETPLACE, NAME, Plugin};

const ROOT_VARIABLE: &str = "${CLAUDE_PLUGIN_ROOT}/";
const MAX_DESCRIPTION: usize = 1024;

type Check = Result<(), String>;

#[derive(Deserialize)]
struct Hooks {
    hooks: BTreeMap<String, Vec<HookGroup>>,
}

#[derive(Deserialize)]
struct HookGroup {
    hooks: Vec<Hook>,
}

#[derive(Deserialize)]
struct Hook {
    command: String,
}

#[derive(Deserialize)]
struct Skill {
    name: String,
    description: String,
}

fn ensure(holds: bool, problem: impl Into<String>) -> Check {
    holds.then_some(()).ok_or_else(|| problem.into())
}

impl Plugin {
    /// The first problem of each file, as `path: problem`.
    pub(super) fn problems(&self) -> Vec<String> {
        let mut problems = Vec::new();
        let mut check = |path: &str, check: &dyn Fn(&str) -> Check| {
            problems.extend(
                check(path)
                    .err()
                    .map(|problem| format!("{path}: {problem}")),
            );
        };
        check(MANIFEST, &|path| self.check_manifest(path));
        check(".claude-plugin/marketplace.json", &|path| {
            self.check_marketplace(path)
        });
        check("hooks/hooks.json", &|path| self.check_hooks(path));
        check("package.json", &|path| self.check_package(path));
        let mut skills: Vec<_> = self.skills().chain([NAME]).collect();
        skills.sort_unstable();
        skills.dedup();
        for name in skills {
            check(&format!("skills/{name}/SKILL.md"), &|path| {
                self.check_skill(path, name)
            });
        }
        problems
    }

    fn check_manifest(&self, path: &str) -> Check {
        let manifest = Value::from(self.json(path)?);
        ensure(
            manifest["name"] == NAME,
            format!("the name must be \"{NAME}\""),
        )
    }

    fn check_marketplace(&self, path: &str) -> Check {
        let marketplace = Value::from(self.json(path)?);
        ensure(
            marketplace["name"] == MARKETPLACE,
            format!("the name must be \"{MARKETPLACE}\""),
        )?;
        let mut plugins = marketplace["plugins"].as_array().into_iter().flatten();
        ensure(
            plugins.any(|plugin| plugin["name"] == NAME && plugin["source"] == "./"),
            format!("it must list the plugin \"{NAME}\" with the source \"./\""),
        )
    }

    fn check_hooks(&self, path: &str) -> Check {
        let Hooks { hooks } =
            serde_json::from_str(&self.text(path)?).map_err(|error| error.to_string())?;
        let hooks = hooks.values().flatten().flat_map(|group| &group.hooks);
        hooks
            .flat_map(|hook| hook.command.split(ROOT_VARIABLE).skip(1))
            .filter_map(|rest| rest.split(['"', '\'', ' ']).next())
            .try_for_each(|script| self.check_present(script))
    }

    fn check_package(&self, path: &str) -> Check {
        let package = Value::from(self.json(path)?);
        let lists = package["pi"].as_object().ok_or("it has no \"pi\" key")?;
        let entries = lists.values().filter_map(Value::as_array).flatten();
        entries
            .filter_map(Value::as_str)
            .try_for_each(|entry| self.check_present(entry.trim_start_matches("./")))
    }

    fn check_present(&self, wanted: &str) -> Check {
        let is_present = self
            .paths()
            .any(|path| std::path::Path::new(path).starts_with(wanted));
        ensure(is_present, format!("it names {wanted}, which is missing"))
    }

    fn check_skill(&self, path: &str, name: &str) -> Check {
        let parsed = Matter::<YAML>::new().parse::<Skill>(&self.text(path)?);
        let skill = parsed
            .map_err(|error| error.to_string())?
            .data
            .ok_or("it needs frontmatter with a name and a description")?;
        ensure(
            skill.name == name,
            format!("the name must be \"{name}\", like its directory's"),
        )?;
        ensure(
            (1..=MAX_DESCRIPTION).contains(&skill.description.trim().chars().count()),
            format!("the description must have 1 to {MAX_DESCRIPTION} characters"),
        )
    }
}
