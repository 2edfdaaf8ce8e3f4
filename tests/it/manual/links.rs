//! Links among the pages.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use e2e::workspace_root;

fn pages() -> Vec<PathBuf> {
    let files = ["", "docs", "docs/reference"]
        .iter()
        .flat_map(|dir| workspace_root().join(dir).read_dir().unwrap());
    files
        .map(|entry| entry.unwrap().path().canonicalize().unwrap())
        .filter(|path| path.extension().is_some_and(|ending| ending == "md"))
        .collect()
}

/// The lines outside blocks of code.
fn prose(page: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(page).unwrap();
    let outside = text.split("\n```").step_by(2);
    outside.flat_map(str::lines).map(str::to_owned).collect()
}

/// As GitHub makes them.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |line: &String| {
        let title = line.strip_prefix('#')?.trim_start_matches('#').trim();
        let is_dropped = |letter: char| !letter.is_alphanumeric() && !" -_".contains(letter);
        Some(
            title
                .replace(is_dropped, "")
                .replace(' ', "-")
                .to_lowercase(),
        )
    };
    prose(page).iter().filter_map(anchor).collect()
}

/// Each link within the repository, as a path and a heading.
fn links(page: &Path) -> Vec<(PathBuf, String)> {
    let text = prose(page).join("\n");
    let text: String = text.split('`').step_by(2).collect();
    let targets = text.split("](").skip(1);
    targets
        .filter_map(|rest| rest.split(')').next())
        .filter(|target| !target.contains("://"))
        .map(
            |target| match target.split_once('#').unwrap_or((target, "")) {
                ("", heading) => (page.to_owned(), heading.to_owned()),
                (path, heading) => (page.with_file_name(path), heading.to_owned()),
            },
        )
        .collect()
}

#[test]
fn every_link_leads_to_its_file_and_heading() {
    let mut broken = Vec::new();
    for page in pages() {
        for (path, heading) in links(&page) {
            if !path.exists() || !heading.is_empty() && !anchors(&path).contains(&heading) {
                broken.push(format!("{}: {}#{heading}", page.display(), path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_lists_every_page() {
    let readme = workspace_root().join("README.md").canonicalize().unwrap();
    let listed: BTreeSet<_> = links(&readme).into_iter().map(|(path, _)| path).collect();
    let mut unlisted = pages();
    unlisted.retain(|page| *page != readme && !listed.contains(page));
    assert!(unlisted.is_empty(), "{unlisted:#?}");
}
