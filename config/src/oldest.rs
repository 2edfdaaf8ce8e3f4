//! The oldest version of each other program that does what is asked of it.

/// What one use of a program needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Oldest {
    /// Its command.
    pub program: &'static str,
    pub version: &'static str,
    /// What fails with an older one.
    pub purpose: &'static str,
    /// False if workers run without it.
    pub is_essential: bool,
}

/// `capture-pane -N` and `copy-mode -q`.
const TMUX: Oldest = essential("tmux", "3.1", "running workers");
/// `rev-parse --end-of-options`.
const GIT: Oldest = essential("git", "2.30", "syncing and diffs");
/// `merge-tree --write-tree`.
pub const GIT_MERGES: Oldest = optional("git", "2.38", "merging worktrees");
/// `--no-daemon`.
const CODEX: Oldest = essential("codex", "0.156.0", "starting a worker");
/// The inbox socket.
const CLAUDE: Oldest = optional("claude", "2.1.224", "taking messages");
/// Tools that are registered after a session's start.
const PI: Oldest = optional("pi", "0.55.4", "sending messages");
/// Its database is no stable interface, so this is the oldest whose tables are known.
const OPENCODE: Oldest = optional("opencode", "1.19", "resuming and counting tokens");
/// `proto` in `whois`.
const TAILSCALE: Oldest = optional("tailscale", "1.70", "telling who calls");
/// The subject on which the client creates a consumer.
const NATS: Oldest = optional("nats-server", "2.9", "carrying messages");
/// `/rest/config`.
const SYNCTHING: Oldest = optional("syncthing", "1.12", "carrying messages");

/// A program's older need comes first.
pub const ALL: [Oldest; 10] = [
    TMUX, GIT, GIT_MERGES, CLAUDE, CODEX, PI, OPENCODE, TAILSCALE, NATS, SYNCTHING,
];

const fn essential(program: &'static str, version: &'static str, purpose: &'static str) -> Oldest {
    Oldest {
        program,
        version,
        purpose,
        is_essential: true,
    }
}

const fn optional(program: &'static str, version: &'static str, purpose: &'static str) -> Oldest {
    Oldest {
        is_essential: false,
        ..essential(program, version, purpose)
    }
}

impl Oldest {
    /// The first need that this version of `program` does not meet.
    pub fn unmet_by(program: &str, version: &str) -> Option<Self> {
        let is_unmet = |it: &Self| it.program == program && numbers(version) < numbers(it.version);
        ALL.into_iter().find(is_unmet)
    }

    pub fn remedy(&self) -> String {
        let (program, version) = (self.program, self.version);
        format!(
            "{} needs {program} {version} or later; upgrade it",
            self.purpose
        )
    }
}

/// The version among what a program prints about itself. A build from source may have none.
pub fn version_in(text: &str) -> Option<&str> {
    let words = text.split_whitespace();
    let mut from_digit = words.map(|word| word.trim_start_matches(|c: char| !c.is_ascii_digit()));
    from_digit.find(|word| word.contains('.'))
}

fn numbers(version: &str) -> [u32; 3] {
    let mut parts = version.split('.').map(|part| {
        let mut digits = part.split(|c: char| !c.is_ascii_digit());
        digits.next()?.parse().ok()
    });
    std::array::from_fn(|_| parts.next().flatten().unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_program_is_judged_by_what_it_prints() {
        for (program, printed, needed) in [
            ("tmux", "tmux 3.0a", Some("3.1")),
            ("tmux", "tmux 3.1", None),
            ("tmux", "tmux next-3.10", None),
            ("tmux", "tmux master", None),
            ("git", "git version 2.9.5", Some("2.30")),
            ("git", "git version 2.37.1 (Apple Git-137.1)", Some("2.38")),
            ("git", "git version 2.38.0", None),
            ("claude", "2.1.30 (Claude Code)", Some("2.1.224")),
            ("codex", "codex-cli 0.156.0-alpha.4", None),
            ("tailscale", "1.68.2-t1a2b3c-g4d5e6f", Some("1.70")),
            ("nats-server", "nats-server: v2.10.1", None),
            ("syncthing", "syncthing v1.9.0-ds1 (go1.19.8)", Some("1.12")),
        ] {
            let unmet = version_in(printed).and_then(|it| Oldest::unmet_by(program, it));
            assert_eq!(unmet.map(|it| it.version), needed, "{printed}");
        }
    }

    #[test]
    fn the_manual_has_the_same_table() {
        let page = include_str!("../../docs/programs.md");
        for it in ALL {
            let row = format!("| `{}` | {} | {} |", it.program, it.version, it.purpose);
            assert!(page.contains(&row), "docs/programs.md lacks {row}");
        }
    }
}
