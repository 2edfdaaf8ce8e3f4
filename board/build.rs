//! Builds the page in `OUT_DIR`, leaving the source tree alone, and lists its files for embedding.

use std::error::Error;
use std::fmt::Write as _;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

const LOCK: &str = "package-lock.json";
const SOURCES: [&str; 7] = [
    "index.html",
    "package.json",
    LOCK,
    "public",
    "src",
    "tsconfig.json",
    "vite.config.ts",
];
const NEEDS_NODE: &str = "the board is built with Node.js 20.19 or later (22.12 on the 22 line) and npm; get them from https://nodejs.org";

fn main() {
    if let Err(error) = build() {
        for line in error.to_string().lines() {
            println!("cargo::error={line}");
        }
    }
}

fn build() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let work = out.join("web");
    fs::create_dir_all(&work)?;
    for name in SOURCES {
        println!("cargo::rerun-if-changed=web/{name}");
        mirror(&Path::new("web").join(name), &work.join(name))?;
    }

    // Written last, so that an install that was cut short is done again.
    let installed = work.join("node_modules/.installed-from");
    let lock = fs::read(work.join(LOCK))?;
    if fs::read(&installed).ok().as_ref() != Some(&lock) {
        npm(
            &work,
            &[
                "ci",
                "--omit=dev",
                "--ignore-scripts",
                "--prefer-offline",
                "--no-audit",
                "--no-fund",
            ],
        )?;
        fs::write(&installed, lock)?;
    }
    npm(&work, &["run", "build"])?;

    let mut list = String::from("&[\n");
    list_files(&work.join("dist"), "", &mut list)?;
    fs::write(out.join("page_files.rs"), list + "]")?;
    Ok(())
}

/// Makes `to` a copy of `from`, with nothing left over from an earlier build.
fn mirror(from: &Path, to: &Path) -> io::Result<()> {
    if !from.is_dir() {
        return fs::write(to, fs::read(from)?);
    }
    if to.exists() {
        fs::remove_dir_all(to)?;
    }
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name();
        // Editors keep their locks and swap files under hidden names.
        if !name.as_encoded_bytes().starts_with(b".") {
            mirror(&from.join(&name), &to.join(&name))?;
        }
    }
    Ok(())
}

fn npm(directory: &Path, arguments: &[&str]) -> Result<(), String> {
    let output = Command::new("npm")
        .args(arguments)
        .current_dir(directory)
        .output();
    let output = output.map_err(|error| format!("cannot run npm ({error}): {NEEDS_NODE}"))?;
    if output.status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&output.stderr);
    Err(format!(
        "`npm {}` failed; note that {NEEDS_NODE}\n{said}",
        arguments.join(" ")
    ))
}

fn list_files(directory: &Path, prefix: &str, list: &mut String) -> Result<(), Box<dyn Error>> {
    let mut entries = fs::read_dir(directory)?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let (path, address) = (
            entry.path(),
            format!("{prefix}/{}", entry.file_name().display()),
        );
        if path.is_dir() {
            list_files(&path, &address, list)?;
        } else {
            writeln!(list, "({address:?}, include_bytes!({path:?})),")?;
        }
    }
    Ok(())
}
