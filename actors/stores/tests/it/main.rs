//! The index following real files.

mod revision;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use config::{DirList, Env};
use runtime::{Supervisor, Tree};
use stores::{Index, LiveSettings, Pace, Settings, Stores};

const NEVER: Duration = Duration::from_secs(3600);

struct Rig {
    stores: Stores,
    env: Env,
    _tree: Tree,
    _home: tempfile::TempDir,
}

impl Rig {
    async fn start(audit: Duration) -> Self {
        let home = tempfile::tempdir().unwrap();
        let env = Env::with_home(home.path().canonicalize().unwrap()).with("SHUTTLE_HOST", "here");
        std::fs::create_dir_all(env.home().join("main/.felt")).unwrap();
        DirList::Stores.add(&env, &env.home().join("main")).unwrap();
        let settings = LiveSettings::new(Settings::load(env.clone()).unwrap());
        let stores = Stores::new(
            settings.clone(),
            Pace {
                relaxed: audit,
                wary: audit,
            },
        );
        let root = Supervisor::one_for_one("root")
            .child(settings.child())
            .child(stores.branch());
        let rig = Self {
            _tree: Tree::start(root).await.unwrap(),
            stores,
            env,
            _home: home,
        };
        rig.until(Index::is_ready).await;
        rig
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.env.home().join(relative)
    }

    fn write(&self, relative: &str, frontmatter: &str) {
        let path = self.path(relative);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, format!("---\n{frontmatter}\n---\n")).unwrap();
    }

    async fn until(&self, holds: impl Fn(&Index) -> bool) -> Arc<Index> {
        let mut index = self.stores.subscribe();
        let found = tokio::time::timeout(
            Duration::from_secs(60),
            index.wait_for(|index| holds(index)),
        )
        .await;
        found
            .unwrap_or_else(|_| panic!("the index stayed at {:?}", ids(&self.stores.index())))
            .unwrap()
            .clone()
    }

    async fn lists(&self, expected: &[&str]) -> Arc<Index> {
        self.until(|index| ids(index) == expected).await
    }
}

fn ids(index: &Index) -> Vec<&str> {
    index
        .entries()
        .iter()
        .map(|entry| entry.task.id.as_str())
        .collect()
}

const TASK: &str = "name: Task\nshuttle: {host: here}";

#[tokio::test(flavor = "multi_thread")]
async fn events_alone_follow_new_trees_moves_and_removals() {
    let rig = Rig::start(NEVER).await;
    rig.write("main/.felt/a/b/c/c.md", TASK);
    rig.write("main/.felt/note/note.md", "name: No block");
    rig.write("main/.felt/dated/dated.md", "due: 2026-01-01");
    rig.lists(&["a/b/c", "dated"]).await;

    std::fs::rename(rig.path("main/.felt/a"), rig.path("main/.felt/z")).unwrap();
    rig.lists(&["dated", "z/b/c"]).await;
    std::fs::write(rig.path("main/.felt/z/b/c/report.html"), "").unwrap();
    rig.until(|index| index.entries()[1].has_report).await;

    rig.write("main/.felt/dated/dated.md", "name: No date");
    std::fs::remove_dir_all(rig.path("main/.felt/z")).unwrap();
    rig.lists(&[]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_tree_that_leaves_the_store_and_comes_back_is_watched_again() {
    let rig = Rig::start(NEVER).await;
    rig.write("main/.felt/a/b/b.md", TASK);
    rig.lists(&["a/b"]).await;
    for _ in 0..20 {
        std::fs::rename(rig.path("main/.felt/a"), rig.path("away")).unwrap();
        std::fs::rename(rig.path("away"), rig.path("main/.felt/a")).unwrap();
    }
    rig.write("main/.felt/last/last.md", TASK);
    rig.lists(&["a/b", "last"]).await;

    rig.write("main/.felt/a/b/b.md", "name: No block");
    rig.lists(&["last"]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn random_changes_leave_the_index_as_a_fresh_read_has_it() {
    let rig = Rig::start(NEVER).await;
    let mut rng = fastrand::Rng::with_seed(3);
    let mut place = || {
        (0..rng.usize(1..4))
            .map(|_| rng.choice(["a", "b", "c"]).unwrap())
            .collect::<Vec<_>>()
            .join("/")
    };
    for step in 0..400 {
        let (dir, other) = (
            format!("main/.felt/{}", place()),
            format!("main/.felt/{}", place()),
        );
        match step % 8 {
            0 => drop(std::fs::remove_dir_all(rig.path(&dir))),
            1 | 2 => drop(std::fs::rename(rig.path(&dir), rig.path(&other))),
            _ => rig.write(
                &format!("{dir}/{}.md", dir.rsplit('/').next().unwrap()),
                &format!("{TASK}\noutcome: step {step}"),
            ),
        }
        if step % 40 == 39 {
            let open =
                |dir: &Path| Ok(fiber::Store::open(dir)?.with_cache_dir(Some(&rig.path("cache"))));
            let fresh = Index::read_with(&[rig.path("main")], open);
            rig.until(|index| {
                index
                    .entries()
                    .iter()
                    .map(|entry| &entry.fiber)
                    .eq(fresh.entries().iter().map(|entry| &entry.fiber))
            })
            .await;
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_audit_finds_a_change_that_raised_no_event() {
    let rig = Rig::start(Duration::from_millis(50)).await;
    rig.write("outside.md", TASK);
    std::fs::hard_link(rig.path("outside.md"), rig.path("main/.felt/task.md")).unwrap();
    rig.lists(&["task"]).await;
    rig.write("outside.md", "name: Same\nshuttle: {host: away}");
    rig.until(|index| index.entries()[0].task.host() == Some("away"))
        .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_that_breaks_or_a_store_that_goes_away_keeps_its_last_rows() {
    let rig = Rig::start(Duration::from_millis(50)).await;
    rig.write("main/.felt/task/task.md", TASK);
    rig.lists(&["task"]).await;
    rig.write("main/.felt/task/task.md", "name: [");
    let index = rig
        .until(|index| index.entries()[0].task.unreadable.is_some())
        .await;
    assert_eq!(index.entries()[0].fiber.name, "Task");

    std::fs::rename(rig.path("main"), rig.path("unmounted")).unwrap();
    let index = rig
        .until(|index| index.listings()[0].problem.is_some())
        .await;
    assert_eq!(ids(&index), ["task"]);
    rig.write("unmounted/.felt/new/new.md", TASK);
    std::fs::rename(rig.path("unmounted"), rig.path("main")).unwrap();
    rig.until(|index| ids(index) == ["new", "task"] && index.listings()[0].problem.is_none())
        .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_linked_store_is_added_and_a_file_seen_twice_counts_once() {
    let rig = Rig::start(NEVER).await;
    let link = |target: &str, at: &str| {
        std::os::unix::fs::symlink(rig.path(target), rig.path(at)).unwrap()
    };
    let task = |n: u8| format!("id: 01K5ZQ000000000000000000{n:02}\n{TASK}");
    rig.write("main/.felt/part/one/one.md", &task(1));
    rig.write("other/.felt/two/two.md", &task(2));
    rig.write("plain/three/three.md", &task(3));
    link("other/.felt", "main/.felt/other");
    link("main/.felt", "other/.felt/back");
    link("plain", "main/.felt/plain");
    rig.lists(&["part/one", "two"]).await;

    std::fs::create_dir(rig.path("view")).unwrap();
    link("main/.felt/part", "view/.felt");
    DirList::Stores.add(&rig.env, &rig.path("view")).unwrap();
    let index = rig.until(|index| index.listings().len() == 3).await;
    assert_eq!(
        (ids(&index), index.duplicates().len()),
        (vec!["part/one", "two"], 0)
    );

    rig.write("main/.felt/copy/copy.md", &task(2));
    let index = rig.until(|index| !index.duplicates().is_empty()).await;
    assert!(index.locate("01k5zq00000000000000000002").is_err());
    assert_eq!(
        index.locate("two").unwrap().store.as_ref(),
        Path::new(&rig.path("other"))
    );
    assert!(index.locate("tw").is_err(), "a request never guesses");
}

#[tokio::test(flavor = "multi_thread")]
async fn links_and_uids_stay_current_once_they_are_known() {
    const UID: &str = "01K5ZQ00000000000000000001";
    let rig = Rig::start(NEVER).await;
    let store = fiber::Store::open(&rig.path("main")).unwrap();
    let store = store.with_cache_dir(None);
    let cite = |path: &str| {
        rig.write(path, "name: Citer");
        std::fs::write(rig.path(path), "---\nname: Citer\n---\n[[kiln]]").unwrap();
    };
    // Events come in order, so a new card shows that the earlier ones have been followed.
    let mut marks = 0..;
    let mut citers = async || {
        let mark = format!("zz-{}", marks.next().unwrap());
        rig.write(&format!("main/.felt/{mark}/{mark}.md"), TASK);
        let index = rig.until(|index| ids(index).contains(&&*mark)).await;
        let citers = index.with_web(&store, |web| web.citers("shed/kiln"));
        Vec::from_iter(citers.into_iter().map(|fiber| fiber.id))
    };
    rig.write("main/.felt/shed/kiln/kiln.md", "name: Kiln");
    cite("main/.felt/a/a.md");
    assert_eq!(citers().await, ["a"]);

    cite("main/.felt/b/b.md");
    rig.write("main/.felt/a/a.md", &format!("id: {UID}\nname: No link"));
    assert_eq!(citers().await, ["b"]);
    assert_eq!(rig.stores.index().locate(UID).unwrap().id, "a");

    std::fs::rename(rig.path("main/.felt/b"), rig.path("main/.felt/a/b")).unwrap();
    rig.write("main/.felt/c/c.md", &format!("id: {UID}\nname: A copy"));
    assert_eq!(citers().await, ["a/b"]);
    assert!(rig.stores.index().locate(UID).is_err());

    std::fs::create_dir(rig.path("plain")).unwrap();
    std::os::unix::fs::symlink(rig.path("plain"), rig.path("main/.felt/plain")).unwrap();
    assert_eq!(citers().await, ["a/b"]);
    cite("plain/d/d.md");
    assert_eq!(citers().await, ["a/b", "plain/d"]);
}
