//! `felt update`, on a copy of the program, from releases that the test makes.

use std::env::consts::{ARCH, OS};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use e2e::{Run, Sandbox, binary};
use flate2::{Compression, write::GzEncoder};
use serde_json::json;
use sha2::{Digest, Sha256};
use tar::EntryType;

use super::{COPY, without_harnesses};

const NEWER: &str = "999.10.0";
const OLD_SHUTTLE: &str = "#!/bin/sh\necho 6\n";

type Entry = (&'static str, EntryType, String);

/// A program that claims a version, and is otherwise the real one.
fn program(name: &'static str, version: &str) -> Entry {
    let real = harness::quote(&binary(name).to_string_lossy());
    let script = format!(
        "#!/bin/sh\n[ \"$1\" = --version ] && echo {name} {version} || exec {real} \"$@\"\n"
    );
    (name, EntryType::Regular, script)
}

fn both(version: &str) -> Vec<Entry> {
    vec![program("felt", version), program("shuttle", version)]
}

struct Install {
    sandbox: Sandbox,
    felt: PathBuf,
    inode: u64,
}

impl Install {
    fn new() -> Self {
        let sandbox = without_harnesses();
        let shuttle = sandbox.write("prefix/bin/shuttle", OLD_SHUTTLE);
        std::fs::set_permissions(&shuttle, binary("felt").metadata().unwrap().permissions())
            .unwrap();
        let felt = shuttle.with_file_name("felt");
        sandbox.run("cp", [binary("felt"), felt.clone()]).ok();
        let inode = felt.metadata().unwrap().ino();
        Self {
            sandbox,
            felt,
            inode,
        }
    }

    /// Adds an archive to `project/releases`, and returns its path.
    fn publish(&self, version: &str, entries: &[Entry]) -> PathBuf {
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        for (path, kind, text) in entries {
            let mut header = tar::Header::new_gnu();
            // `set_path` would refuse the odd ones.
            header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
            header.set_entry_type(*kind);
            header.set_size(text.len() as u64);
            header.set_cksum();
            archive.append(&header, text.as_bytes()).unwrap();
        }
        let bytes = archive.into_inner().unwrap().finish().unwrap();
        let (name, sums) = (
            format!("felt-{version}-{OS}-{ARCH}.tar.gz"),
            "project/releases/SHA256SUMS",
        );
        let line = format!("{:x}  {name}\n", Sha256::digest(&bytes));
        let path = self
            .sandbox
            .write(sums, &(self.sandbox.read(sums) + &line))
            .with_file_name(name);
        std::fs::write(&path, bytes).unwrap();
        path
    }

    /// Serves `project/releases` on loopback until the test ends.
    fn serve(&self) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (url, dir) = (
            format!("http://{}", listener.local_addr().unwrap()),
            self.sandbox.project(),
        );
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let path = &head[0].split(' ').nth(1).unwrap()[1..];
                let (status, body) = match std::fs::read(dir.join(path)) {
                    Ok(body) => ("200 OK".to_owned(), body),
                    Err(_) if path.starts_with("moved/") => (
                        "302 Found\r\nLocation: /releases/SHA256SUMS".to_owned(),
                        Vec::new(),
                    ),
                    Err(_) => ("404 Not Found".to_owned(), Vec::new()),
                };
                let head = format!(
                    "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
                    body.len()
                );
                let _ = stream.write_all(&[head.as_bytes(), &body].concat());
            }
        });
        url
    }

    fn felt(&self, line: &str) -> Run {
        self.sandbox
            .run(self.felt.to_str().unwrap(), line.split(' '))
    }

    #[track_caller]
    fn assert_untouched(&self) {
        assert_eq!(self.felt.metadata().unwrap().ino(), self.inode);
        assert_eq!(self.sandbox.read("prefix/bin/shuttle"), OLD_SHUTTLE);
        assert_eq!(self.felt.parent().unwrap().read_dir().unwrap().count(), 2);
    }
}

#[test]
fn the_newest_release_on_a_server_replaces_both_programs_and_the_plugin() {
    let mut install = Install::new();
    for version in ["999.9.0", NEWER, "1000.0.0-rc.1"] {
        install.publish(version, &both(version));
    }
    let url = install.serve();
    install
        .felt(&format!("update --source {url}/nothing"))
        .fails_with("404");
    install
        .felt(&format!("update --source {url}/moved"))
        .fails_with("http");
    install
        .sandbox
        .set_env("FELT_RELEASE_SOURCE", format!("{url}/releases/"));
    assert!(install.felt("update --check").ok().contains(NEWER));
    install.assert_untouched();

    super::copy_source(&install.sandbox);
    install.sandbox.write("project/mine/older", "older");
    install.felt("setup skills --source mine").ok();
    install.felt("update").ok();
    assert_eq!(install.felt("--version").ok(), format!("felt {NEWER}\n"));
    assert_eq!(
        install.sandbox.read("prefix/bin/shuttle"),
        program("shuttle", NEWER).2
    );
    assert!(!install.sandbox.root().join(COPY).join("older").exists());
    assert_eq!(
        install.felt.parent().unwrap().read_dir().unwrap().count(),
        2
    );
}

#[test]
fn a_directory_will_do_and_another_projects_shuttle_is_left_alone() {
    let install = Install::new();
    let stranger = "#!/bin/sh\nexit 2\n";
    install.sandbox.write("prefix/bin/shuttle", stranger);
    let (_, kind, script) = program("felt", NEWER);
    install.publish(
        NEWER,
        &[
            ("./", EntryType::Directory, String::new()),
            ("./felt", kind, script),
        ],
    );
    let sums = "project/releases/SHA256SUMS";
    let from_windows = install
        .sandbox
        .read(sums)
        .replace("  ", " *")
        .replace('\n', "\r\n");
    install
        .sandbox
        .write(sums, &format!("\u{feff}{from_windows}"));
    assert!(
        install
            .felt("update --source releases")
            .exits(0)
            .stderr
            .contains("left alone")
    );
    assert!(install.felt("--version").ok().contains(NEWER));
    assert_eq!(install.sandbox.read("prefix/bin/shuttle"), stranger);
}

#[test]
fn a_bad_archive_replaces_nothing() {
    let install = Install::new();
    let with = |path, kind| [both(NEWER), vec![(path, kind, String::new())]].concat();
    let broken = ("felt", EntryType::Regular, "#!/bin/sh\nexit 1\n".to_owned());
    for (entries, words) in [
        (with("../escaped", EntryType::Regular), "points outside"),
        (with("/escaped", EntryType::Regular), "points outside"),
        (with("link", EntryType::Symlink), "not a plain file"),
        (with("./felt", EntryType::Regular), "comes twice"),
        (vec![program("felt", NEWER)], "holds no shuttle"),
        (vec![program("shuttle", NEWER), broken], "does not run here"),
        (both("0.0.1"), "another version"),
    ] {
        install.sandbox.write("project/releases/SHA256SUMS", "");
        install.publish(NEWER, &entries);
        install.felt("update --source releases").fails_with(words);
        install.assert_untouched();
    }
    install.sandbox.write("project/releases/SHA256SUMS", "");
    std::fs::write(install.publish(NEWER, &both(NEWER)), "damaged").unwrap();
    install
        .felt("update --source releases")
        .fails_with("does not match its checksum");
    install.assert_untouched();
}

#[test]
fn no_source_an_older_release_or_the_same_one_replaces_nothing() {
    let install = Install::new();
    install.felt("update").fails_with("FELT_RELEASE_SOURCE");
    install.sandbox.write(
        "project/releases/SHA256SUMS",
        "00  felt-999.0.0-other-machine.tar.gz\n",
    );
    install
        .felt("update --source releases")
        .fails_with("lists no felt-VERSION-");
    install.publish("0.0.1", &both("0.0.1"));
    install
        .felt("update --source releases")
        .fails_with("older than this felt");
    install.publish(env!("CARGO_PKG_VERSION"), &[]);
    assert!(
        install
            .felt("update --source releases")
            .ok()
            .contains("is the newest")
    );
    install.assert_untouched();
}

#[test]
fn a_cargo_install_is_told_the_command() {
    let install = Install::new();
    install.publish(NEWER, &both(NEWER));
    let record = json!({"installs": {
        "felt-cli 0.1.0 (path+file:///my%20src/cli/felt)": {"bins": ["felt"]},
        "shuttle-cli 0.1.0 (git+https://code.invalid/felt#abc)": {"bins": ["shuttle"]},
    }});
    install
        .sandbox
        .write("prefix/.crates2.json", &record.to_string());
    let advice = install.felt("update --source releases").ok();
    for words in [
        "cargo install --locked --root",
        "--path '/my src/cli/felt'",
        "--git https://code.invalid/felt shuttle-cli",
    ] {
        assert!(advice.contains(words), "{advice}");
    }
    assert!(install.felt("uninstall").ok().contains("cargo uninstall"));
    install.assert_untouched();
}
