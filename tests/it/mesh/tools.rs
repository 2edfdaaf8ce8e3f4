use std::fs::File;
use std::process::Stdio;

use e2e::{HOST, Run, Sandbox, wait_until};
use mesh::{Client, Content, DeliveryState, Draft, Receipt, Record, Request, Upload};
use nix::fcntl::{FcntlArg, fcntl};
use serde_json::{Value, json};

use super::{each, none};

#[test]
fn every_listed_tool_is_served() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.start_daemon();
    let mut ann = sandbox.scripted("ann");
    let tools = ann.request("tools/list", none())["result"]["tools"].take();
    assert_eq!(tools.as_array().unwrap().len(), 24);
    for tool in tools.as_array().unwrap() {
        let (name, schema) = (tool["name"].as_str().unwrap(), &tool["inputSchema"]);
        assert!(schema["properties"]["from"].is_null() || name == "mesh_await");
        let result = ann.try_call(name, json!({"timeoutMs": 0}));
        match schema["required"].as_array().unwrap().is_empty() {
            true => assert!(result.is_ok(), "{name}: {result:?}"),
            false => assert!(result.unwrap_err().ends_with(" is required"), "{name}"),
        }
    }
    ann.fails_with(
        "teleport",
        none(),
        "Error: invalid_request: there is no tool",
    );
}

#[test]
fn the_server_leaves_an_inherited_pipe_as_it_found_it() {
    let sandbox = Sandbox::new();
    let (_reader, writer) = std::io::pipe().unwrap();
    let flags = || fcntl(&writer, FcntlArg::F_GETFL).unwrap();
    let before = flags();
    let mut server = sandbox.command("shuttle");
    server.arg("mcp").stdin(Stdio::null());
    server.stdout(writer.try_clone().unwrap());
    assert!(server.status().unwrap().success());
    assert_eq!(flags(), before);
}

#[test]
fn two_agents_and_the_operator_talk() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.start_daemon();
    let (mut ann, mut bob) = (sandbox.scripted("ann"), sandbox.scripted("bob"));
    assert_eq!(
        ann.call("whoami", none()),
        format!("ann@{HOST} (connected: true)")
    );

    let sent = ann.call(
        "send_message",
        json!({"to": "bob", "message": "hello", "from": "operator"}),
    );
    let id = sent.split(' ').nth(1).unwrap();
    assert_eq!(sent, format!("Message {id} to bob@{HOST}: queued"));
    let text = bob.received("hello");
    assert!(
        text.starts_with(&format!("<transit from=\"ann@{HOST}\" id=\"{id}\" ts=\"")),
        "{text}"
    );
    let end = format!(
        "Z\" kind=\"dm\" schema=\"transit/1\">\nhello\n<reply tool=\"send_message\" to=\"ann@{HOST}\" reply_to=\"{id}\"/>\n</transit>"
    );
    assert!(text.ends_with(&end), "{text}");
    wait_until("it counts as delivered", || {
        let record: Record = Client::ask(
            sandbox.env(),
            &Request::Record {
                id: id.parse().unwrap(),
            },
        )
        .unwrap();
        record.deliveries[0].state == DeliveryState::Delivered
    });

    let long = "é".repeat(5000);
    let long_id = bob.send(&format!("shuttle://{HOST}/pi/ann"), &long);
    ann.received("truncated=\"1\"");
    assert_eq!(ann.call("read_message", json!({"id": long_id})), long);
    sandbox
        .scripted("eve")
        .fails_with("read_message", json!({"id": long_id}), "not_owner");

    let mut operator = sandbox.mcp();
    assert_eq!(operator.address(), format!("operator@{HOST}"));
    let question = ann.send("operator", "may I?");
    assert!(operator.call("read_inbox", none()).contains("may I?"));
    operator.call("mark_handled", json!({"delivery_id": question}));
    assert_eq!(
        operator.call("read_inbox", none()),
        "No messages are queued."
    );
}

#[test]
fn a_room_keeps_one_order_and_its_invitations() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.start_daemon();
    let [mut ann, mut bob] = ["ann", "bob"].map(|name| sandbox.scripted(name));
    assert_eq!(
        ann.json("create_room", json!({"name": "#ops", "policy": "invite"}))["members"],
        1
    );
    bob.fails_with("join_room", json!({"room": "ops"}), "invite_only");
    bob.fails_with(
        "send_message",
        json!({"to": "#ops", "message": "hi"}),
        "not_member",
    );
    bob.fails_with("read_room", json!({"room": "ops"}), "not_member");
    bob.fails_with(
        "mesh_get",
        json!({"channel": "ops"}),
        "mesh_get failed: invite_only",
    );
    ann.send("#ops", "before");
    assert_eq!(
        ann.call("join_room", json!({"room": "ops", "agent": "bob"})),
        "join_room ops"
    );
    ann.send("#ops", "second");
    bob.send("#ops", "third");
    assert!(
        bob.received("second")
            .contains(r#"kind="room" room="ops" seq="2""#)
    );
    ann.received("third");
    assert_eq!(
        (ann.bodies(), bob.bodies()),
        (vec!["third".to_owned()], vec!["second".to_owned()])
    );

    let mut posts = |arguments| each(&bob.json("read_room", arguments)["messages"], "body");
    assert_eq!(
        posts(json!({"room": "ops", "limit": "2"})),
        json!(["second", "third"])
    );
    assert_eq!(
        posts(json!({"room": "ops", "after": 0, "limit": 2})),
        json!(["before", "second"])
    );
    assert_eq!(
        bob.call("leave_room", json!({"room": "#ops"})),
        "leave_room #ops"
    );
    assert_eq!(each(&bob.json("list_rooms", none()), "members"), json!([1]));
}

#[test]
fn typed_messages_are_replayed_to_a_latecomer_and_awaited() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.start_daemon();
    let mut ann = sandbox.scripted("ann");
    ann.call(
        "mesh_send",
        json!({"payload": {"tip": 1}, "channel": "#learnings", "type": "learning"}),
    );
    assert_eq!(
        ann.json("mesh_send", json!({"payload": "morning"}))["to"],
        "#general"
    );
    ann.fails_with(
        "mesh_send",
        json!({"payload": 1, "type": "gossip"}),
        "is not one of text",
    );

    let mut bob = sandbox.scripted("bob");
    assert_eq!(
        each(&bob.json("mesh_get", json!({"type": "text"})), "payload"),
        json!(["morning"])
    );
    let rest = bob.json("mesh_get", none());
    assert_eq!(
        (each(&rest, "payload"), each(&rest, "channel")),
        (json!([{"tip": 1}]), json!(["#learnings"]))
    );
    assert_eq!(
        bob.call("mesh_await", json!({"timeoutMs": 1})),
        "mesh_await timed out after 1 ms"
    );

    let awaited = std::thread::scope(|scope| {
        let waiter = scope.spawn(|| {
            bob.json(
                "mesh_await",
                json!({"type": "scope", "from": "ann", "timeoutMs": 90_000}),
            )
        });
        ann.call("mesh_send", json!({"payload": "not this"}));
        ann.call("mesh_send", json!({"payload": "this", "type": "scope"}));
        waiter.join().unwrap()
    });
    assert_eq!(awaited["payload"], "this");

    // A default channel wakes nobody, and one that is made on demand does.
    bob.call("mesh_get", json!({"channel": "#veilo"}));
    ann.call(
        "mesh_send",
        json!({"payload": "pushed", "channel": "#veilo"}),
    );
    bob.received("pushed");
    assert_eq!(bob.bodies(), ["pushed"]);
    assert_eq!(
        bob.json("mesh_channels", none())[5],
        json!({"name": "#veilo", "subscribers": 2, "persisted": true})
    );
}

#[test]
fn an_attachment_is_stored_with_its_message_or_not_at_all() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.start_daemon();
    let ann = sandbox.scripted("ann");
    let bytes: Vec<u8> = (0..2_000_000u32).map(|n| n as u8).collect();
    let send = |to: &str, name: &str| {
        let files = vec![
            Upload {
                name: name.to_owned(),
                bytes: bytes.clone(),
            }
            .into(),
        ];
        Client::ask::<Receipt>(
            sandbox.env(),
            &Request::Send {
                draft: Draft::new(to.parse().unwrap(), Content::default()),
                files,
            },
        )
    };
    assert_eq!(
        send("nobody", "plot.bin").unwrap_err().code,
        mesh::Code::NoRoute
    );
    assert_eq!(
        send("ann", "../plot.bin").unwrap_err().code,
        mesh::Code::InvalidRequest
    );
    send("ann", "plot.bin").unwrap();
    let text = ann.received("<attachment name=\"plot.bin\" size=\"2000000\"");
    let path = text
        .split_once("path=\"")
        .unwrap()
        .1
        .split('"')
        .next()
        .unwrap();
    assert!(std::fs::read(path).unwrap() == bytes);
    assert_eq!(
        std::fs::read_dir(sandbox.paths().mesh_dir.join("files"))
            .unwrap()
            .count(),
        1
    );
}

#[test]
fn the_server_also_reads_from_a_file_and_writes_to_one() {
    let sandbox = Sandbox::new();
    let ping = json!({"jsonrpc": "2.0", "id": 7, "method": "ping"});
    let asked = File::open(sandbox.write("asked", &format!("{ping}\n"))).unwrap();
    let answered = File::create(sandbox.root().join("answered")).unwrap();
    let mut server = sandbox.command("shuttle");
    Run::of(server.arg("mcp").stdin(asked).stdout(answered)).ok();
    let answer: Value = serde_json::from_str(&sandbox.read("answered")).unwrap();
    assert_eq!(answer, json!({"jsonrpc": "2.0", "id": 7, "result": {}}));
}
