//! Which files are served, and how.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::rig::{Daemon, Home, Reply};

/// One task works in `work`, one in the home directory, and one of another host's in `theirs`.
async fn start() -> Daemon {
    let home = Home::new();
    home.add_task("homely", "status: open");
    for (id, host) in [("work", "here"), ("theirs", "there")] {
        let text =
            format!("---\nname: A task\nshuttle: {{host: {host}, project_dir: ~/{id}}}\n---\n");
        home.write(&format!("project/.felt/{id}/{id}.md"), &text);
    }
    for file in [
        "work/plot.svg",
        "work/.env",
        "work/.git/config",
        "work-too/a",
        "theirs/a",
        "keys/id",
        "out/sent.txt",
    ] {
        home.write(file, "hello");
    }
    home.write("project/.felt/work/report.html", "<script></script>");
    home.start().await
}

async fn get(daemon: &Daemon, route: &str, path: &str) -> Reply {
    let reply = daemon
        .get(&format!(
            "{route}?path={}/{path}",
            daemon.home.root.display()
        ))
        .await;
    assert_eq!(
        reply.header("content-security-policy"),
        Some(
            "sandbox allow-scripts; default-src data: blob: 'unsafe-inline' 'unsafe-eval'; base-uri 'none'; form-action 'none'"
        )
    );
    assert_eq!(reply.header("x-content-type-options"), Some("nosniff"));
    assert_eq!(
        reply.header("cross-origin-resource-policy"),
        Some("same-origin")
    );
    reply
}

#[tokio::test]
async fn a_file_is_served_sandboxed_with_its_type_and_validators() {
    let daemon = start().await;
    let report = get(&daemon, "/file", "project/.felt/work/report.html").await;
    assert_eq!(report.text(), "<script></script>");
    assert_eq!(
        report.header("content-type"),
        Some("text/html; charset=utf-8")
    );

    let plot = get(&daemon, "/file", "work/plot.svg").await;
    let tag = "W/\"sha256-2cf24dba5fb0a30e26e83b2ac5b9e29e1b161e5c1fa7425e73043362938b9824\"";
    assert_eq!((plot.text(), plot.header("etag")), ("hello", Some(tag)));
    assert_eq!(plot.header("content-type"), Some("image/svg+xml"));
    assert!(plot.header("last-modified").unwrap().ends_with(" GMT"));
    let line = format!(
        "GET /api/v1/file?path={}/work/plot.svg",
        daemon.home.root.display()
    );
    let again = daemon
        .raw(
            &line,
            &["host: localhost", &format!("if-none-match: {tag}")],
            "",
        )
        .await;
    assert_eq!(again.status, 304);

    get(&daemon, "/file-info", "work/plot.svg")
        .await
        .expect(200, json!({"exists": true, "size": 5}));
    get(&daemon, "/file-info", "work/no/such")
        .await
        .expect(200, json!({"exists": false}));
    assert_eq!(daemon.get("/file?path=work/plot.svg").await.status, 400);
    let made = std::process::Command::new("mkfifo")
        .arg(daemon.home.root.join("work/pipe"))
        .status();
    assert!(made.unwrap().success());
    for path in ["work/missing", "work", "work/pipe"] {
        assert_eq!(get(&daemon, "/file", path).await.status, 404, "{path}");
    }
}

#[tokio::test]
async fn no_other_file_is_served_or_told_of() {
    let daemon = start().await;
    let root = &daemon.home.root;
    symlink(root.join("keys/id"), root.join("work/link")).unwrap();
    symlink(root.join("keys"), root.join("work/door")).unwrap();
    symlink(root.join("work/.env"), root.join("work/env")).unwrap();
    let refused = [
        "keys/id",
        "keys/missing",
        "work/../keys/id",
        "work/no/../../keys/id",
        "work/link",
        "work/door/id",
        "work/door/missing",
        "work/env",
        "work/.env",
        "work/.git/config",
        "work-too/a",
        "theirs/a",
        ".config/shuttle/agents.json",
        "out/sent.txt",
    ];
    for path in refused {
        for route in ["/file", "/file-info"] {
            assert_eq!(
                get(&daemon, route, path).await.status,
                403,
                "{route} {path}"
            );
        }
    }

    let sent = root.join("out/sent.txt");
    let history = dispatch::history::History::new(daemon.home.env.clone());
    history
        .send_files(Some("a-session"), std::slice::from_ref(&sent))
        .unwrap();
    assert_eq!(get(&daemon, "/file", "out/sent.txt").await.text(), "hello");
    std::fs::remove_file(&sent).unwrap();
    symlink(root.join("keys/id"), &sent).unwrap();
    assert_eq!(get(&daemon, "/file", "out/sent.txt").await.status, 403);
}
