use std::path::PathBuf;

use fiber::Store;
use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

/// A store in a temporary directory.
pub(crate) struct Scratch {
    pub store: Store,
    _dir: TempDir,
}

impl Scratch {
    pub(crate) fn with(ids: &[&str]) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let scratch = Self {
            store: Store::init(dir.path()).unwrap().with_cache_dir(None),
            _dir: dir,
        };
        for id in ids {
            scratch.fiber(id, "");
        }
        scratch
    }

    pub(crate) fn path(&self, relative: &str) -> PathBuf {
        self.store.root().join(relative)
    }

    pub(crate) fn write(&self, relative: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, bytes).unwrap();
        path
    }

    /// Writes a fiber that is named for its id.
    pub(crate) fn fiber(&self, id: &str, body: &str) -> PathBuf {
        self.write(
            &format!("{id}/{}.md", fiber::id::basename(id)),
            format!("---\nname: {id}\n---\n{body}"),
        )
    }
}

/// The same cases on every run, unless `PROPTEST_RNG_SEED` and `PROPTEST_CASES` ask for others.
pub(crate) fn seeded(cases: u32) -> Config {
    let mut config = Config {
        failure_persistence: None,
        ..Config::default()
    };
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = cases;
    }
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    config
}
