use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};

use e2e::{Ingress, Sandbox, wait_until};

use super::rig::Rig;

fn read_to_end(mut stream: TcpStream) -> String {
    let mut answer = String::new();
    stream.read_to_string(&mut answer).ok();
    answer
}

#[test]
fn it_is_off_until_mesh_json_gives_it_an_address_and_follows_that_file() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.start_daemon();
    assert!(sandbox.get("/connectors").ok()["ingress"]["listen"].is_null());

    let first = sandbox.open_ingress();
    first.wait();
    let second = sandbox.open_ingress();
    second.wait();
    assert!(first.connect().is_err());
    sandbox.write(sandbox.paths().mesh_config, "{}");
    wait_until("the ingress closes", || second.connect().is_err());
}

#[test]
fn the_variable_beats_the_file_and_a_taken_port_is_tried_until_it_is_free() {
    let mut sandbox = Sandbox::new();
    let (wanted, in_file) = (sandbox.open_ingress(), sandbox.open_ingress());
    sandbox.set_env(
        "SHUTTLE_INGRESS_LISTEN",
        wanted.url().replace("http", "tcp"),
    );
    let squatter = TcpListener::bind((Ipv4Addr::LOCALHOST, wanted.port())).unwrap();
    let _daemon = sandbox.start_daemon();
    wait_until("doctor names the fault", || {
        (sandbox.shuttle(["doctor"]).stdout).contains("the ingress cannot listen on")
    });
    drop(squatter);
    wanted.wait();
    assert!(in_file.connect().is_err());
}

#[test]
fn it_has_none_of_the_apis_routes_and_the_api_has_none_of_its() {
    let rig = Rig::new();
    rig.add("webhook", &[]);
    for (method, path) in [
        ("GET", "/"),
        ("GET", "/metrics"),
        ("GET", "/api/v1/version"),
        ("GET", "/api/v1/connectors"),
        ("POST", "/api/v1/dispatch"),
        ("GET", "/ingest/it/../../api/v1/state"),
    ] {
        assert_eq!(
            rig.ingress.request(method, path, &[], "").status,
            404,
            "{path}"
        );
    }
    let json = [("content-type", "application/json")];
    let on_the_api = rig.sandbox.request("POST", "/ingest/it", &json, "{}");
    assert_eq!(on_the_api.unwrap().status, 404);
}

#[test]
fn slow_clients_are_few_and_are_dropped() {
    let rig = Rig::new();
    rig.add("webhook", &[]);
    let open = |bytes: &str| {
        let mut stream = rig.ingress.connect().unwrap();
        stream.write_all(bytes.as_bytes()).ok();
        stream
    };
    let head = "POST /ingest/it HTTP/1.1\r\nHost: x\r\n";
    let slow_body = open(&format!("{head}Content-Length: 9\r\n\r\n{{"));
    let slow_heads = Vec::from_iter((0..64).map(|_| open(head)));
    let one_too_many = open("GET /ingest/it/health HTTP/1.1\r\nHost: x\r\n\r\n");
    assert!(read_to_end(one_too_many).contains("128 connections, and 64 from one address"));
    rig.sandbox.get("/version").ok();

    assert!(read_to_end(slow_body).starts_with("HTTP/1.1 408"));
    slow_heads.into_iter().map(read_to_end).for_each(drop);
    // A place is held until the daemon has seen its client close too.
    wait_until("there is room again", || {
        rig.ingress.ingest("it", &Ingress::event("a", "hi")).status == 202
    });
    let long_head = format!("{head}X: {}\r\n\r\n", "x".repeat(100_000));
    wait_until("a long head is refused", || {
        read_to_end(open(&long_head)).starts_with("HTTP/1.1 431")
    });
}
