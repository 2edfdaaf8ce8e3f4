//! A sandbox's stored data as text that names no machine, and back.

use std::fmt::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use e2e::{Sandbox, binary};
use rusqlite::Connection;

const ROOT: &str = "/sandbox";
const LEDGER: &str = "ledger.db";
const LEDGER_DUMP: &str = "ledger.sql";

/// Each folder of a snapshot, and what it stands for.
fn places(sandbox: &Sandbox) -> [(&'static str, PathBuf); 3] {
    [
        ("data", sandbox.paths().data_dir),
        ("settings", sandbox.paths().config_dir),
        ("store", sandbox.project().join(".felt")),
    ]
}

/// The regular files below `dir`, by their paths from it.
fn files(dir: &Path) -> Vec<PathBuf> {
    let below = |entry: std::fs::DirEntry| {
        let name = PathBuf::from(entry.file_name());
        match entry.file_type().unwrap() {
            kind if kind.is_dir() => files(&entry.path())
                .iter()
                .map(|file| name.join(file))
                .collect(),
            kind => Vec::from_iter(kind.is_file().then_some(name)),
        }
    };
    dir.read_dir().unwrap().flatten().flat_map(below).collect()
}

fn write(path: PathBuf, text: &str) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, text).unwrap();
    std::fs::set_permissions(path, PermissionsExt::from_mode(0o600)).unwrap();
}

/// Call it with the daemon stopped. `others` are the sandboxes that it has heard from.
pub(super) fn take(sandbox: &Sandbox, others: &[&Sandbox], into: &Path) {
    let node = dispatch::this_node();
    let mut stand_ins = vec![
        (sandbox.root().display().to_string(), ROOT.to_owned()),
        (
            binary("")
                .display()
                .to_string()
                .trim_end_matches('/')
                .to_owned(),
            "/programs".to_owned(),
        ),
        (format!("{:?}", node.name), r#""another-node""#.to_owned()),
        (node.boot.clone(), "another-boot".to_owned()),
    ];
    stand_ins.extend(
        (others.iter()).map(|other| (other.root().display().to_string(), "/elsewhere".to_owned())),
    );
    stand_ins.retain(|(real, _)| !real.is_empty());
    // The sandbox that opens it has its own of these.
    let left_out = [
        ".lock",
        ".log",
        "-wal",
        ".gitignore",
        "agents.json",
        "stores.json",
        "remotes.json",
    ];
    for (name, dir) in places(sandbox) {
        for mut file in files(&dir) {
            if left_out
                .iter()
                .any(|end| file.to_str().unwrap().ends_with(end))
                || file.starts_with("cache")
            {
                continue;
            }
            let mut text = std::fs::read_to_string(dir.join(&file)).unwrap_or_default();
            if file.ends_with(LEDGER) {
                text = dump(&Connection::open(dir.join(&file)).unwrap()).unwrap();
                file.set_file_name(LEDGER_DUMP);
            }
            for (real, stand_in) in &stand_ins {
                text = text.replace(real, stand_in);
                assert!(
                    !text.contains(&hex::encode_upper(real)),
                    "a blob holds {real}"
                );
            }
            write(into.join(name).join(file), &text);
        }
    }
}

pub(super) fn restore(snapshot: &Path, sandbox: &Sandbox) {
    for (name, dir) in places(sandbox) {
        for file in files(&snapshot.join(name)) {
            let text = std::fs::read_to_string(snapshot.join(name).join(&file)).unwrap();
            let (path, text) = (
                dir.join(file),
                text.replace(ROOT, sandbox.root().to_str().unwrap()),
            );
            if path.ends_with(LEDGER_DUMP) {
                std::fs::create_dir_all(path.parent().unwrap()).unwrap();
                Connection::open(path.with_file_name(LEDGER))
                    .unwrap()
                    .execute_batch(&text)
                    .unwrap();
            } else {
                write(path, &text);
            }
        }
    }
}

/// The statements that make the same database. Triggers come after the rows, so that none fires.
fn dump(db: &Connection) -> rusqlite::Result<String> {
    let texts = |sql: &str| -> rusqlite::Result<Vec<String>> {
        db.prepare(sql)?.query_map((), |row| row.get(0))?.collect()
    };
    let schema = |test| {
        texts(&format!(
            "SELECT sql FROM sqlite_schema WHERE {test} AND sql NOT NULL AND name NOT LIKE 'sqlite%'"
        ))
    };
    let mut statements = schema("type = 'table'")?;
    for table in
        texts("SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name LIKE 'sqlite%'")?
    {
        statements.extend(
            table
                .starts_with("sqlite")
                .then(|| format!("DELETE FROM {table}")),
        );
        let values = texts(&format!(
            r#"SELECT 'quote("' || name || '")' FROM pragma_table_info('{table}')"#
        ))?;
        let values = values.join(" || ', ' || ");
        statements.extend(texts(&format!(
            "SELECT 'INSERT INTO {table} VALUES (' || {values} || ')' FROM {table}"
        ))?);
    }
    statements.extend(schema("type != 'table'")?);
    let version: u32 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let mut text =
        format!("PRAGMA foreign_keys = OFF;\nPRAGMA user_version = {version};\nBEGIN;\n");
    statements
        .iter()
        .for_each(|statement| writeln!(text, "{statement};").unwrap());
    Ok(text + "COMMIT;\n")
}
