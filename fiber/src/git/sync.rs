//! Bringing a store's repository level with the branch that it tracks.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::Path;

use super::Git;
use super::command::PATIENCE;
use crate::error::{At, Result, refuse};
use crate::fs::FileLock;

/// Few enough for any command line.
const PATHS_AT_ONCE: usize = 200;

/// Fetches and merges the tracked branch of the repository that holds `dir` and, with `push`, pushes.
///
/// It never stages, stashes, commits local work or forces. A conflict is an error, and is left in
/// the work tree. `say` is given the progress, and git's own output.
pub fn sync(dir: &Path, push: bool, mut say: impl FnMut(&str)) -> Result<()> {
    let git = Git(dir);
    let asked = git.run(&["rev-parse", "--git-common-dir"])?;
    let [common_dir, objection] =
        [&asked.stdout, &asked.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    match super::git_dir(dir) {
        _ if asked.status.success() => {}
        // Such as another user's repository that is no `safe.directory`, or a broken configuration.
        Some(_) => refuse!("git refuses the repository: {}", objection.trim_end()),
        None => refuse!(
            "{} is not in a git repository; run `git init`, commit, and push to a remote first",
            dir.display()
        ),
    }
    let common_dir = dir.join(common_dir.trim_end_matches('\n'));
    let lock_path = common_dir.join("felt-sync.lock");
    let _lock = match FileLock::acquire_with_mode(&lock_path, PATIENCE, 0o600) {
        Err(error) if error.kind() == ErrorKind::TimedOut => {
            refuse!("another sync has held the lock for two minutes; try again later")
        }
        lock => lock.at(&lock_path)?,
    };
    refuse_unfinished_work(&git)?;
    let (remote, reference) = upstream(&git)?;
    let branch = reference.strip_prefix("refs/heads/").unwrap_or(&reference);

    let step = |say: &mut dyn FnMut(&str), args: &[&str], remedy: &str| {
        let output = match args {
            [verb @ ("fetch" | "push"), args @ ..] => git.transfer(verb, args)?,
            _ => git.run(args)?,
        };
        let [out, errors] =
            [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        say(&out);
        if !output.status.success() {
            refuse!(
                "{}",
                format!("git {} failed; {remedy}\n{errors}", args[0]).trim_end()
            );
        }
        Ok(())
    };
    say(&format!("Fetching {remote}/{branch}\n"));
    step(
        &mut say,
        &["fetch", "--no-tags", &remote, &reference],
        "nothing was changed",
    )?;
    refuse_to_overwrite_ignored(&git)?;
    let merge = [
        "merge",
        "--ff",
        "--no-squash",
        "--commit",
        "--no-autostash",
        "--no-overwrite-ignore",
        "--no-edit",
        "FETCH_HEAD",
    ];
    step(
        &mut say,
        &merge,
        "resolve any conflict, commit, and sync again",
    )?;
    if push {
        step(
            &mut say,
            &["push", &remote, &format!("HEAD:{reference}")],
            "the merge is kept, so sync again to retry",
        )?;
        say(&format!("Pushed to {remote}/{branch}\n"));
    }
    Ok(())
}

fn refuse_unfinished_work(git: &Git) -> Result<()> {
    let has = |args| git.read(args).map(|paths| !paths.is_empty());
    if has(&["ls-files", "--unmerged", "--", ":/"])? {
        refuse!(
            "the repository has unmerged paths; resolve the conflicts and commit, or abort the merge"
        );
    }
    let operation = super::operation_in_progress(git.0)
        .filter(|operation| *operation != super::Operation::Checkout);
    let bisecting = || {
        super::git_dir(git.0)
            .filter(|dir| dir.join("BISECT_LOG").exists())
            .map(|_| "bisect".to_owned())
    };
    if let Some(operation) = operation
        .map(|operation| operation.to_string())
        .or_else(bisecting)
    {
        refuse!("a git {operation} is in progress; finish or abort it first");
    }
    if has(&["diff", "--cached", "--name-only", "--no-relative"])? {
        refuse!("the repository has staged changes; commit or unstage them first");
    }
    Ok(())
}

/// git heeds `--no-overwrite-ignore` only in a fast-forward.
fn refuse_to_overwrite_ignored(git: &Git) -> Result<()> {
    let incoming = incoming_files(git)?;
    let top = git.read(&["rev-parse", "--show-toplevel"])?;
    let mut in_the_way = BTreeSet::new();
    for file in incoming.split_terminator('\0').map(Path::new) {
        let is_taken = |place: &&Path| {
            let found = Path::new(&top).join(place).symlink_metadata();
            found.is_ok_and(|found| *place == file || !found.is_dir())
        };
        let places = file.ancestors().filter(is_taken);
        in_the_way.extend(places.map(|place| format!(":(top,literal){}", place.display())));
    }
    for paths in Vec::from_iter(in_the_way).chunks(PATHS_AT_ONCE) {
        let list = "ls-files --others --ignored --exclude-standard --full-name --".split(' ');
        let args = Vec::from_iter(list.chain(paths.iter().map(String::as_str)));
        let ignored = git.read(&args)?;
        if !ignored.is_empty() {
            refuse!(
                "the merge would overwrite files that git ignores here; move them aside, and sync again\n{ignored}"
            );
        }
    }
    Ok(())
}

/// What a merge of the fetched commit may write, each path ended by a NUL.
fn incoming_files(git: &Git) -> Result<String> {
    let has_commit = git
        .ask(&["rev-parse", "--quiet", "--verify", "HEAD"])?
        .is_some();
    let is_related = has_commit && git.ask(&["merge-base", "HEAD", "FETCH_HEAD"])?.is_some();
    let list = match is_related {
        true => "diff --name-only --no-renames --no-relative --diff-filter=d -z HEAD...FETCH_HEAD",
        false => "ls-tree -r --name-only --full-tree -z FETCH_HEAD",
    };
    git.read(&Vec::from_iter(list.split(' ')))
}

/// The remote, and the reference there, that the current branch tracks.
fn upstream(git: &Git) -> Result<(String, String)> {
    let Some(head) = git.ask(&["symbolic-ref", "--quiet", "HEAD"])? else {
        refuse!("the repository has a detached HEAD; check out a branch first");
    };
    let branch = head.strip_prefix("refs/heads/").unwrap_or(&head);
    let setting = |name| git.ask(&["config", "--get", &format!("branch.{branch}.{name}")]);
    match (setting("remote")?, setting("merge")?) {
        (Some(remote), Some(reference))
            if remote != "." && !remote.starts_with('-') && reference.starts_with("refs/") =>
        {
            Ok((remote, reference))
        }
        _ => refuse!(
            "the branch {branch} tracks no remote branch; set an upstream with `git push -u <remote> {branch}`"
        ),
    }
}
