//! The carrier's own checkout. It is only a copy, so whenever it is in doubt it is made again.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use config::mesh::GitRemote;

use super::program::output;
use crate::carriers::Trouble;
use crate::carriers::configured::Host;

const DEADLINE: Duration = Duration::from_secs(45);
const BRANCHES: &str = "refs/heads/shuttle/";
/// The branch starts afresh at this many commits, so that the server can drop what was delivered.
const MAX_HISTORY: usize = 100;
/// The user's own configuration supplies logins. These keep it from running or changing anything.
const OVERRIDES: [&str; 9] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.symlinks=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "push.gpgSign=false",
    "log.showSignature=false",
    "submodule.recurse=false",
    "http.followRedirects=false",
];
/// Other `GIT_` variables may point at the repository that the daemon was started in.
const KEPT_VARIABLES: [&str; 7] = [
    "GIT_SSH",
    "GIT_SSL",
    "GIT_ASKPASS",
    "GIT_EXEC_PATH",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_SYSTEM",
    "GIT_CONFIG_NOSYSTEM",
];

pub(super) struct Checkout<'a> {
    pub(super) dir: PathBuf,
    host: &'a Host,
    remote: &'a GitRemote,
    branch: String,
    /// The remote's commit when last seen.
    head: Option<String>,
    /// The commit that its history starts from.
    root: Option<String>,
    depth: usize,
    writers: usize,
    /// Whether the files are exactly those of `head`.
    is_clean: bool,
}

impl<'a> Checkout<'a> {
    pub(super) fn new(host: &'a Host, remote: &'a GitRemote) -> Self {
        Self {
            dir: host.env.paths().data_dir.join("carriers/git"),
            branch: format!("{BRANCHES}{}", host.mesh),
            host,
            remote,
            head: None,
            root: None,
            depth: 0,
            writers: 1,
            is_clean: false,
        }
    }

    /// How many hosts have pushed in the last five minutes, counting this one.
    pub(super) fn writers(&self) -> u32 {
        self.writers as u32
    }

    pub(super) fn begin_changes(&mut self) {
        self.is_clean = false;
    }

    /// Matches the remote, and says whether that had moved. If it had not, nothing is written.
    pub(super) async fn update(&mut self) -> Result<bool, Trouble> {
        let before = self.head.clone();
        if !self.is_clean {
            self.create().await?;
        }
        let latest = self.remote_head().await?;
        if latest != self.head {
            self.is_clean = false;
            match latest {
                Some(_) => self.fetch().await?,
                None => self.create().await?,
            }
        }
        Ok(latest != before)
    }

    async fn create(&mut self) -> Result<(), Trouble> {
        let failed = || Trouble::from(format!("cannot make the checkout {}", self.dir.display()));
        self.host.env.paths().create_data_dir().map_err(failed())?;
        match tokio::fs::remove_dir_all(&self.dir).await {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => tokio::fs::create_dir_all(self.dir.join(".git/info")).await,
        }
        .map_err(failed())?;
        let as_is = "* -text -filter -ident -working-tree-encoding -delta\n";
        let written = tokio::fs::write(self.dir.join(".git/info/attributes"), as_is).await;
        written.map_err(failed())?;
        (self.head, self.root, self.depth) = (None, None, 0);
        self.git(&["init", "--quiet", "--template="]).await?;
        let url = self.remote.as_str();
        self.git(&["config", "remote.origin.url", url]).await?;
        self.check_origin().await?;
        self.is_clean = true;
        Ok(())
    }

    /// Git's configuration can rewrite an address, and then the wrong repository was checked.
    async fn check_origin(&self) -> Result<(), Trouble> {
        let fetch = self.git(&["remote", "get-url", "--all", "origin"]).await?;
        let push = ["remote", "get-url", "--all", "--push", "origin"];
        let push = self.git(&push).await?;
        let is_registered = |url: &str| {
            let used = GitRemote::try_from(url.to_owned()).ok();
            let repository = used.and_then(|used| used.repository());
            url == self.remote.as_str()
                || repository.is_some() && repository == self.remote.repository()
        };
        match fetch.lines().chain(push.lines()).all(is_registered) {
            true => Ok(()),
            false => Err(Trouble(
                "git's configuration sends the registered remote to another repository; see its `insteadOf` rules".into(),
            )),
        }
    }

    async fn remote_head(&self) -> Result<Option<String>, Trouble> {
        let listing = self.git(&["ls-remote", "--heads", "origin"]).await?;
        let mut head = None;
        for (commit, name) in listing.lines().filter_map(|line| line.split_once('\t')) {
            if name == self.branch {
                head = Some(commit.to_owned());
            } else if !name.starts_with(BRANCHES) {
                return Err(Trouble(format!(
                    "the remote has the branch {name}, so it may be a project's; register an empty repository"
                )));
            }
        }
        Ok(head)
    }

    async fn fetch(&mut self) -> Result<(), Trouble> {
        let fetch = ["fetch", "--quiet", "--no-tags", "origin", &self.branch];
        self.git(&fetch).await?;
        let reset = ["reset", "--quiet", "--hard", "FETCH_HEAD"];
        self.git(&reset).await?;
        self.read_history().await
    }

    async fn read_history(&mut self) -> Result<(), Trouble> {
        let commits = self.git(&["rev-list", "HEAD"]).await?;
        let recent = ["log", "--since=5.minutes", "--format=%cn", "HEAD"];
        let (recent, own) = (self.git(&recent).await?, self.host.mailbox.to_string());
        let writers = recent.lines().chain([own.as_str()]);
        let writers = writers.collect::<BTreeSet<_>>().len();
        self.depth = commits.lines().count();
        // A history that has just begun does not yet show everyone.
        let is_young = self.depth < self.writers;
        self.writers = if is_young { self.writers } else { writers };
        self.head = commits.lines().next().map(str::to_owned);
        let root = commits.lines().last().map(str::to_owned);
        let old_root = std::mem::replace(&mut self.root, root);
        // After a fresh start, making the checkout again is what frees the old history.
        self.is_clean = old_root.is_none() || old_root == self.root;
        Ok(())
    }

    /// Pushes the files as they are, provided that nobody has pushed since [`Self::update`].
    pub(super) async fn push(&mut self) -> Result<(), Trouble> {
        self.git(&["add", "--all", "--force"]).await?;
        let tree = self.git(&["write-tree"]).await?;
        let head = self.head.clone().unwrap_or_default();
        let mut commit = vec!["commit-tree", "--no-gpg-sign", "-m", "Parcels", &tree];
        if (1..MAX_HISTORY).contains(&self.depth) {
            commit.extend(["-p", &head]);
        }
        let commit = self.git(&commit).await?;
        self.check_origin().await?;
        let lease = format!("--force-with-lease={}:{head}", self.branch);
        let target = format!("{commit}:{}", self.branch);
        let push = ["push", "--quiet", &lease, "origin", &target];
        self.git(&push).await?;
        self.git(&["update-ref", "HEAD", &commit]).await?;
        self.read_history().await
    }

    async fn git(&self, args: &[&str]) -> Result<String, Trouble> {
        let doing = format!("`git {}` failed", args[0]);
        let git = config::program::command(&self.host.env, "git");
        let mut git = git.map_err(Trouble::from("cannot find git"))?;
        for (name, _) in self.host.env.vars() {
            if name.starts_with("GIT_") && !KEPT_VARIABLES.iter().any(|it| name.starts_with(it)) {
                git.env_remove(name);
            }
        }
        for role in ["AUTHOR", "COMMITTER"] {
            git.env(format!("GIT_{role}_NAME"), self.host.mailbox.to_string());
            git.env(format!("GIT_{role}_EMAIL"), "shuttle@invalid");
        }
        git.current_dir(&self.dir)
            .env("GIT_DIR", self.dir.join(".git"))
            .env("GIT_WORK_TREE", &self.dir)
            .envs([("GIT_TERMINAL_PROMPT", "0"), ("TZ", "UTC")])
            .args(OVERRIDES.iter().flat_map(|setting| ["-c", setting]))
            .args(args);
        output(git, DEADLINE).await.map_err(Trouble::from(doing))
    }
}
