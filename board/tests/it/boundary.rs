//! Who gets in, and what becomes of bad requests.

use config::{HostConfig, Listen};
use serde_json::{Value, json};

use crate::rig::Home;

#[tokio::test]
async fn a_foreign_page_or_a_rebound_name_is_refused_before_any_effect() {
    let home = Home::new();
    home.add_task("task", "status: open");
    let before = home.read("task");
    let daemon = home.start().await;
    let body = json!({"fiber_id": "task", "target": "composted"}).to_string();
    let length = format!("content-length: {}", body.len());
    let json = "content-type: application/json";
    for (headers, status, error) in [
        (
            ["host: localhost:4000", "origin: http://site.example", json],
            403,
            "origin_refused",
        ),
        (
            [
                "host: localhost:4000",
                "origin: http://localhost:5173",
                json,
            ],
            403,
            "origin_refused",
        ),
        (
            ["host: localhost:4000", "sec-fetch-site: cross-site", json],
            403,
            "origin_refused",
        ),
        (
            [
                "host: site.example:4000",
                "origin: http://site.example:4000",
                json,
            ],
            403,
            "host_refused",
        ),
        (
            ["host: localhost", "tailscale-funnel-request: ?1", json],
            403,
            "funnel_refused",
        ),
        (
            ["host: localhost", "x-forwarded-host: laptop.example", json],
            403,
            "forwarded_refused",
        ),
        (
            ["host: localhost", "accept: */*", "content-type: text/plain"],
            415,
            "unsupported_media_type",
        ),
    ] {
        let reply = daemon
            .raw(
                "POST /api/v1/transition",
                &[&headers[..], &[&length]].concat(),
                &body,
            )
            .await;
        reply.expect(status, json!({"error": error}));
        assert_eq!(reply.header("access-control-allow-origin"), None);
    }
    assert_eq!(daemon.home.read("task"), before);

    for path in ["/", "/api/v1/fibers", "/api/v1/openapi.json", "/nothing"] {
        assert_eq!(
            daemon
                .raw(&format!("GET {path}"), &["host: site.example"], "")
                .await
                .status,
            403,
            "{path}"
        );
    }
    assert_eq!(
        daemon
            .open_stream("localhost", "http://site.example")
            .await
            .err(),
        Some(403)
    );
    assert_eq!(
        daemon
            .open_stream("site.example", "http://site.example")
            .await
            .err(),
        Some(403)
    );
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn another_user_gets_neither_the_page_nor_the_api() {
    let mut home = Home::new();
    home.write(
        ".config/shuttle/host.json",
        r#"{"class": "shared-multi-user", "listen": "tcp://127.0.0.1:1"}"#,
    );
    home.env = home.env.clone().with("SHUTTLE_PEER_UID", "4000000000");
    let daemon = home.start().await;
    let refused = json!({"error": "peer_refused"});
    daemon
        .raw("GET /", &["host: localhost"], "")
        .await
        .expect(403, refused.clone());
    daemon
        .post("/quarantine/release", "{}")
        .await
        .expect(403, refused);
    assert_eq!(
        daemon
            .open_stream("localhost", "http://localhost")
            .await
            .err(),
        Some(403)
    );
}

#[tokio::test]
async fn a_shared_host_serves_on_a_unix_socket() {
    let home = Home::new();
    home.write(
        ".config/shuttle/host.json",
        r#"{"class": "shared-multi-user"}"#,
    );
    let daemon = home.start().await;
    let listen = format!(
        "unix://{}/.shuttle/sock/daemon.sock",
        daemon.home.root.display()
    );
    daemon
        .get("/version")
        .await
        .expect(200, json!({"listen": listen, "peer_gate": "none"}));
    assert_eq!(daemon.stream().await.next().await["type"], "snapshot");
}

#[tokio::test]
async fn connections_die_with_the_gate_and_the_port_stays_ours() {
    let daemon = Home::new().start().await;
    for victim in ["api/gate", "api/listener", "api"] {
        let mut stream = daemon.stream().await;
        stream.next().await;
        daemon.tree.kill(victim).unwrap();
        assert_eq!(stream.next().await, Value::Null, "{victim}");
        daemon
            .get("/version")
            .await
            .expect(200, json!({"ready": true}));
    }

    let Listen::Tcp(port) = daemon.address else {
        panic!("not on TCP")
    };
    let env = daemon
        .home
        .env
        .clone()
        .with("SHUTTLE_PORT", port.to_string());
    let refusal = board::bind(&HostConfig::load(&env).unwrap(), &env)
        .unwrap_err()
        .to_string();
    assert!(
        refusal.starts_with(&format!("port {port} is in use; stop the program")),
        "{refusal}"
    );
}

#[tokio::test]
async fn a_booting_daemon_says_so_and_serves_its_page() {
    let daemon = Home::new().boot(false).await;
    daemon.get("/version").await.expect(
        200,
        json!({"ready": false, "contract": {"ok": null, "reason": "booting"}}),
    );
    let booting = json!({"error": "booting", "ready": false});
    for route in ["/state", "/fibers?shuttle=true", "/fibers/composite"] {
        daemon.get(route).await.expect(503, booting.clone());
    }
    for route in [
        "/transition",
        "/dispatch",
        "/kill",
        "/lifecycle",
        "/quarantine/release",
    ] {
        daemon.post(route, "{}").await.expect(503, booting.clone());
    }
    assert_eq!(
        daemon.raw("GET /", &["host: localhost"], "").await.status,
        200
    );
}

#[tokio::test]
async fn a_bad_request_is_told_what_is_wrong() {
    let daemon = Home::new().start().await;
    let reason = |reply: Value| reply["reason"].as_str().unwrap().to_owned();
    let bad = json!({"error": "bad_request"});
    assert!(
        reason(daemon.post("/kill", "{}").await.expect(400, bad.clone()))
            .contains("missing field `fiber_id`")
    );
    assert!(
        reason(
            daemon
                .post("/kill", json!({"fiber_id": 7}))
                .await
                .expect(400, bad.clone())
        )
        .contains("fiber_id: invalid type")
    );
    daemon.post("/dispatch", "{").await.expect(400, bad.clone());
    daemon
        .post("/lifecycle", "[".repeat(100_000))
        .await
        .expect(400, bad);
    daemon
        .get("/nothing")
        .await
        .expect(404, json!({"error": "unknown_route"}));
    daemon
        .get("/kill")
        .await
        .expect(404, json!({"error": "unknown_route"}));

    let headers = [
        "host: localhost",
        "content-type: application/json",
        "content-length: 8000001",
    ];
    let too_large = daemon.raw("POST /api/v1/dispatch", &headers, "").await;
    assert!(reason(too_large.expect(413, json!({"error": "body_too_large"}))).contains("8 MB"));
    let large = json!({"fiber_id": "nothing", "user_message": "x".repeat(7_000_000)});
    daemon
        .post("/dispatch", large)
        .await
        .expect(404, json!({"reason": "not_found"}));
}

#[tokio::test]
async fn the_page_is_small_compressed_and_locked_down() {
    let daemon = Home::new().boot(false).await;
    let page = daemon
        .raw(
            "GET /",
            &["host: localhost", "sec-fetch-site: cross-site"],
            "",
        )
        .await;
    let policy = page.header("content-security-policy").unwrap();
    assert!(
        policy.starts_with("default-src 'none'")
            && policy.contains("frame-ancestors 'none'")
            && !policy.contains("unsafe")
    );
    assert_eq!(page.header("cache-control"), Some("no-cache"));

    let script = page
        .text()
        .split('"')
        .find(|part| part.ends_with(".js"))
        .unwrap();
    for (offer, encoding) in [("gzip, br", "br"), ("br;q=0, gzip;q=0.5", "gzip")] {
        let reply = daemon
            .raw(
                &format!("GET {script}"),
                &["host: localhost", &format!("accept-encoding: {offer}")],
                "",
            )
            .await;
        assert_eq!(reply.header("content-encoding"), Some(encoding));
        assert!(reply.header("cache-control").unwrap().contains("immutable"));
        assert!(reply.body.len() < 80_000, "{} bytes", reply.body.len());
    }
}
