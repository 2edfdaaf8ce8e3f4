use std::fs::File;
use std::io::{Read, Write};

use e2e::{Adapter, Ingress, Run, Sandbox, wait_until};
use serde_json::{Value, json};

use super::{assert_says, capped, last_words, open};

const BODY: &str = "262144 bytes at most";
const FILES: &str = "8 files";

fn client(sandbox: &Sandbox) -> Adapter {
    let mut client = Adapter::connect(&sandbox.paths().agent_socket()).unwrap();
    client.send(json!({"t": "hello", "proto": 1}));
    assert_eq!(client.next_frame().unwrap()["t"], "welcome");
    client
}

fn ask(client: &mut Adapter, request: Value) -> String {
    client.send(request);
    client.next_frame().unwrap().to_string()
}

fn sending(text: &str) -> Value {
    json!({"to": "operator", "message": text})
}

fn stored(sandbox: &Sandbox) -> usize {
    sandbox
        .get("/mesh/messages")
        .text
        .matches("\"deliveries\"")
        .count()
}

#[test]
fn a_long_message_is_refused_by_every_way_in() {
    let sandbox = capped();
    let long = "x".repeat(mesh::BODY_LIMIT + 1);
    let mut mcp = sandbox.mcp();
    mcp.fails_with("send_message", sending(&long), BODY);
    assert!(!sandbox.paths().mesh_dir.join("spool").exists());

    let _daemon = sandbox.start_daemon();
    mcp.fails_with("send_message", sending(&long), BODY);
    mcp.fails_with("mesh_send", json!({"payload": long}), BODY);
    let message = || {
        let mut command = sandbox.command("shuttle");
        command.args(["message", "operator", "-"]);
        command
    };
    Run::with_stdin(&mut message(), &long).fails_with(BODY);
    Run::of(message().stdin(File::open("/dev/zero").unwrap())).fails_with("256 KiB at most");
    let posted = sandbox.post("/mesh/messages", json!({"to": "operator", "text": long}));
    assert_eq!(posted.status, 413);
    assert_says(&posted.text, BODY);
    let call = json!({"t": "call", "tool": "send_message", "arguments": sending(&long)});
    assert_says(&ask(&mut client(&sandbox), call), BODY);
    assert_eq!(stored(&sandbox), 0);

    mcp.send("operator", &long[1..]);
    assert_eq!(stored(&sandbox), 1);
}

#[test]
fn an_endless_line_is_refused_on_the_socket_and_by_the_mcp_server() {
    let sandbox = capped();
    let _daemon = sandbox.start_daemon();
    let unopened = Adapter::connect(&sandbox.paths().agent_socket()).unwrap();
    let mut adapter = Adapter::connect(&sandbox.paths().agent_socket()).unwrap();
    assert_eq!(
        adapter.register(json!({"session_id": "s"}))["t"],
        "registered"
    );
    for (mut connection, limit) in [
        (unopened, "up to 1 MiB"),
        (adapter, "1 MiB at most"),
        (client(&sandbox), "32 MiB at most"),
    ] {
        let mebibyte = vec![b'x'; 1 << 20];
        let written = (0..1024).try_for_each(|_| connection.stream.get_mut().write_all(&mebibyte));
        assert!(written.is_err());
        assert_says(&last_words(connection.stream), limit);
    }
    let mut mcp = sandbox.mcp();
    let call = json!({"name": "send_message", "arguments": sending(&"x".repeat(16 << 20))});
    let error = mcp.request("tools/call", call)["error"].take();
    assert_eq!(error["code"], -32600);
    assert_says(&error.to_string(), "16 MiB at most");
    mcp.send("operator", "still here");
}

#[test]
fn too_many_or_too_large_attachments_are_refused_by_every_way_in() {
    let sandbox = capped();
    let _daemon = sandbox.start_daemon();
    let attach = |files: &[&str]| {
        let flags = files.iter().flat_map(|file| ["--attach", file]);
        sandbox.shuttle(["message", "operator", "hi"].into_iter().chain(flags))
    };
    File::create(sandbox.project().join("huge"))
        .unwrap()
        .set_len(8 << 30)
        .unwrap();
    attach(&["huge"]).fails_with("20 MiB");
    attach(&["huge"; 9]).fails_with(FILES);

    let digest = "ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb";
    let nine = Vec::from_iter(
        (0..9).map(|n| json!({"name": n.to_string(), "data": "YQ==", "sha256": digest})),
    );
    let draft = mesh::Draft {
        id: mesh::MessageId::generate(),
        to: "operator".parse().unwrap(),
        content: mesh::Content::text("hi"),
    };
    let request = json!({"t": "send", "draft": draft, "files": nine});
    assert_says(&ask(&mut client(&sandbox), request), FILES);

    let _ann = sandbox.scripted("ann");
    let address = format!("shuttle://{}/pi/ann", e2e::HOST);
    let request = json!({"address": address, "text": "hi", "message_id": "1", "attachments": nine});
    assert_says(&sandbox.post("/messages/files", request).text, FILES);
    let head =
        "POST /api/v1/messages/files HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json";
    let declared = open(
        sandbox.port(),
        &format!("{head}\r\nContent-Length: 32000001\r\n\r\n"),
    );
    assert_says(&last_words(declared), "32 MB at most");
    assert_eq!(stored(&sandbox), 0);
}

#[test]
fn a_body_with_no_length_is_cut_off_at_the_limit_by_the_api_and_the_ingress() {
    let sandbox = capped();
    let ingress = sandbox.open_ingress();
    let _daemon = sandbox.start_daemon();
    ingress.wait();
    for (port, path, limit) in [
        (sandbox.port(), "/api/v1/dispatch", "8 MB at most"),
        (ingress.port(), "/ingest/it", "256 KiB at most"),
        (ingress.port(), "/mesh/enrol", "256 KiB at most"),
    ] {
        let headers =
            "Host: localhost\r\nContent-Type: application/json\r\nTransfer-Encoding: chunked";
        let mut stream = open(port, &format!("POST {path} HTTP/1.1\r\n{headers}\r\n\r\n"));
        let chunk = format!("100000\r\n{}\r\n", " ".repeat(1 << 20));
        (0..8)
            .try_for_each(|_| stream.write_all(chunk.as_bytes()))
            .ok();
        assert_says(&last_words(stream), limit);
        let long_head = open(
            port,
            &format!("GET / HTTP/1.1\r\nX: {}\r\n\r\n", "x".repeat(200_000)),
        );
        let said = last_words(long_head);
        assert!(said.starts_with("HTTP/1.1 431"), "{said}");
        let kib = if port == sandbox.port() { 64 } else { 32 };
        assert_says(&said, &format!("may be {kib} KiB"));
        assert_says(&last_words(open(port, "no http\r\n\r\n")), "HTTP/1.1 400");
    }
}

#[test]
fn actors_have_two_large_sends_under_way_at_most_and_small_ones_still_go() {
    let sandbox = capped();
    let ingress = sandbox.open_ingress();
    let _daemon = sandbox.start_daemon();
    ingress.wait();
    let minted = sandbox
        .shuttle("mesh actor token it --send --json".split(' '))
        .json();
    let bearer = format!("Bearer {}", minted["token"].as_str().unwrap());
    let begin = |framing: &str| {
        let head = format!(
            "POST /actor/messages HTTP/1.1\r\nHost: h\r\nAuthorization: {bearer}\r\nExpect: 100-continue"
        );
        let mut stream = open(ingress.port(), &format!("{head}\r\n{framing}\r\n\r\n"));
        let mut status = [0; 12];
        stream.read_exact(&mut status).unwrap();
        (String::from_utf8_lossy(&status[9..]).into_owned(), stream)
    };
    let large = "Content-Length: 32000000";
    let held = [large, "Transfer-Encoding: chunked"].map(begin);
    assert!(held.iter().all(|(status, _)| status == "100"));
    let (status, refused) = begin(large);
    assert_eq!(status, "429");
    assert_says(&last_words(refused), "2 sends under way");
    let small = json!({"to": "operator", "text": "hi"}).to_string();
    (ingress.request(
        "POST",
        "/actor/messages",
        &[("Authorization", &bearer)],
        &small,
    ))
    .ok();
    drop(held);
    wait_until("there is room again", || begin(large).0 == "100");
}

#[test]
fn a_flood_of_messages_is_refused_by_every_way_in() {
    let sandbox = capped();
    sandbox.write(
        sandbox.paths().mesh_config,
        r#"{"limits": {"per_second": 1, "burst": 2}}"#,
    );
    let ingress = sandbox.open_ingress();
    let _daemon = sandbox.start_daemon();
    ingress.wait();
    sandbox.write("secret", e2e::services::SECRET);
    sandbox
        .shuttle("connector add webhook it --to ann --secret-file ../secret".split(' '))
        .ok();
    let (mut mcp, mut client) = (sandbox.mcp(), client(&sandbox));
    let call = json!({"t": "call", "tool": "send_message", "arguments": sending("hi")});
    let ways: [&mut dyn FnMut(u32) -> String; 5] = [
        &mut |_| format!("{:?}", mcp.try_call("send_message", sending("hi"))),
        &mut |_| ask(&mut client, call.clone()),
        &mut |_| {
            sandbox
                .post("/mesh/messages", json!({"to": "operator", "text": "hi"}))
                .text
        },
        &mut |_| sandbox.shuttle(["message", "operator", "hi"]).stderr,
        &mut |n| {
            ingress
                .ingest("it", &Ingress::event(&n.to_string(), "hi"))
                .text
        },
    ];
    for (index, way) in ways.into_iter().enumerate() {
        let refusal = (0..200).map(way).find(|said| said.contains("in mesh.json"));
        assert!(refusal.is_some(), "way {index} took them all");
    }
}

#[test]
fn the_spool_is_bounded_and_a_file_in_it_that_is_past_a_limit_bounces() {
    let sandbox = capped();
    let mut mcp = sandbox.mcp();
    mcp.send("operator", "first");
    let spool = sandbox.paths().mesh_dir.join("spool");
    let first = spool.read_dir().unwrap().next().unwrap().unwrap().path();
    let long = sandbox
        .read(&first)
        .replace("first", &"x".repeat(mesh::BODY_LIMIT + 1));
    sandbox.write(&first, &long);
    File::create(spool.join("2-huge.json"))
        .unwrap()
        .set_len(8 << 30)
        .unwrap();
    (3..=1000).for_each(|n| drop(File::create(spool.join(format!("{n}-empty.json")))));
    mcp.fails_with(
        "send_message",
        sending("one too many"),
        "1000 messages wait",
    );

    let _daemon = sandbox.start_daemon();
    wait_until("the sender is told", || {
        sandbox.get("/mesh/messages").text.contains(BODY)
    });
    wait_until("the rest are set aside", || {
        spool.join("1000-empty.bad").exists()
    });
    assert!(spool.join("2-huge.bad").exists());
    mcp.send("operator", "there is room again");
}
