//! The list of cases, and what the programs offer that it lacks.

use std::collections::BTreeSet;

use e2e::Sandbox;
use serde_json::json;

/// What a case's cost may grow with.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    Nothing,
    Tasks,
    Fibers,
    History,
}

pub(super) struct Case {
    pub(super) scope: Scope,
    pub(super) preparations: Vec<String>,
    pub(super) step: String,
}

pub(super) struct Cases {
    pub(super) timed: Vec<Case>,
    /// A reason, a colon and the names.
    pub(super) left_out: Vec<String>,
}

impl Cases {
    pub(super) fn read() -> Self {
        let path = e2e::workspace_root().join("tests/bench/survey/cases.txt");
        let text = std::fs::read_to_string(path).expect("read the cases");
        let (mut timed, mut left_out, mut scope) = (Vec::new(), Vec::new(), None);
        for line in text.lines() {
            match (line, scope) {
                _ if line.is_empty() || line.starts_with('#') => {}
                ("[nothing]", _) => scope = Some(Scope::Nothing),
                ("[tasks]", _) => scope = Some(Scope::Tasks),
                ("[fibers]", _) => scope = Some(Scope::Fibers),
                ("[history]", _) => scope = Some(Scope::History),
                ("[left out]", _) => scope = None,
                (_, None) => left_out.push(line.to_owned()),
                (_, Some(scope)) => {
                    let mut preparations: Vec<_> = line.split(" ; ").map(str::to_owned).collect();
                    timed.push(Case {
                        scope,
                        step: preparations.pop().expect("a step"),
                        preparations,
                    });
                }
            }
        }
        Self { timed, left_out }
    }

    /// The verbs, routes and tools that are neither timed nor left out. It needs a daemon.
    pub(super) fn forgotten(&self, sandbox: &Sandbox) -> BTreeSet<String> {
        let offered = offered(sandbox);
        let excused = (self.left_out.iter())
            .filter_map(|line| Some(line.split_once(": ")?.1.split(", ")))
            .flatten();
        let mut forgotten = offered.clone();
        for step in self.timed.iter().map(|case| &*case.step).chain(excused) {
            let step = step.trim_start_matches('!').replacen("WS ", "GET ", 1);
            let names = offered.iter().filter(|name| calls(&step, name));
            if let Some(name) =
                names.max_by_key(|name| (name.split([' ', '/']).count(), !name.contains('{')))
            {
                forgotten.remove(name);
            }
        }
        forgotten
    }
}

/// Whether a step begins with a name, in which a route's `{parameter}` stands for anything.
fn calls(step: &str, name: &str) -> bool {
    let mut words = step.split([' ', '/', '?']);
    (name.split([' ', '/'])).all(|wanted| {
        words
            .next()
            .is_some_and(|word| word == wanted || wanted.starts_with('{'))
    })
}

fn offered(sandbox: &Sandbox) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for program in ["felt", "shuttle"] {
        add_verbs(sandbox, &[program], &mut names);
    }
    let description = sandbox.get("/openapi.json").ok();
    for (path, methods) in description["paths"].as_object().expect("the routes") {
        let methods = methods.as_object().expect("a route's methods").keys();
        names.extend(methods.map(|method| format!("{} {path}", method.to_uppercase())));
    }
    let tools = sandbox.mcp().request("tools/list", json!({}));
    let tools = tools["result"]["tools"].as_array().expect("the tools");
    names.extend(
        (tools.iter()).map(|tool| format!("MCP {}", tool["name"].as_str().expect("a name"))),
    );
    names
}

fn add_verbs(sandbox: &Sandbox, words: &[&str], names: &mut BTreeSet<String>) {
    let help = (sandbox.run(words[0], [&words[1..], &["--help"]].concat())).ok();
    let Some((_, listed)) = help.split_once("\nCommands:\n") else {
        return names.extend([words.join(" ")]);
    };
    let lines = listed.lines().take_while(|line| !line.is_empty());
    let verbs = lines.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    for verb in verbs.filter(|verb| !["", "help"].contains(verb)) {
        add_verbs(sandbox, &[words, &[verb]].concat(), names);
    }
}
