//! Coming into a mesh and going out of it, and moving its home.

use e2e::{Run, wait_until};
use serde_json::{Value, json};

use super::hosts::Host;
use super::mesh::claim;
use crate::metrics::metric;

fn accept(host: &Host, invite: &Value) -> Run {
    let [url, code, fingerprint] =
        ["url", "code", "fingerprint"].map(|key| invite[key].as_str().unwrap());
    host.shuttle([
        "mesh",
        "join",
        url,
        "--code",
        code,
        "--fingerprint",
        fingerprint,
    ])
}

fn with(invite: &Value, key: &str, value: &str) -> Value {
    let mut invite = invite.clone();
    invite[key] = value.into();
    invite
}

#[test]
fn an_invite_lets_one_host_in_through_the_ingress_of_any_member() {
    let [a, b, c, d] = ["a", "b", "c", "d"].map(Host::start);
    b.join(&a);
    b.shuttle(["mesh", "invite"]).fails_with("ingress");
    c.shuttle(["mesh", "join", "b"])
        .fails_with("shuttle mesh invite");
    let ingress = b.open_ingress();
    ingress.wait();
    let invite = b.shuttle(["mesh", "invite", "--json"]).json();
    assert_eq!(invite["fingerprint"], a.mesh()["fingerprint"]);

    accept(&c, &with(&invite, "code", "0123")).fails_with("wrong, used or expired");
    accept(&c, &with(&invite, "fingerprint", &"0".repeat(32))).fails_with("another fingerprint");
    assert_eq!(c.mesh()["is_in_mesh"], false);
    accept(&d, &with(&invite, "fingerprint", &"0".repeat(32))).fails_with("the code is unused");
    assert_eq!(a.mesh()["hosts"].as_array().unwrap().len(), 1);
    assert!(accept(&c, &invite).ok().contains("Its home is a"));
    accept(&d, &invite).fails_with("wrong, used or expired");
    accept(&c, &invite).fails_with("mesh leave");

    c.wait_for_route("b", "direct");
    let (mut ana, mut cy) = (a.scripted("ana"), c.scripted("cy"));
    assert!(claim(&mut cy, "parser").starts_with("claimed"));
    ana.send("cy@c", "welcome");
    cy.received("welcome");
    let revoked = a.shuttle(["mesh", "revoke", "b"]).ok();
    assert!(revoked.contains("are still members: c;"), "{revoked}");
}

#[test]
fn a_revoked_host_is_cut_off_until_it_is_invited_again() {
    let (mut a, b) = Host::pair();
    b.join(&a);
    let (mut ana, mut bo) = (a.scripted("ana"), b.scripted("bo"));
    claim(&mut bo, "parser");
    a.shuttle(["mesh", "revoke", "z"])
        .fails_with("which has a, b");
    b.shuttle(["mesh", "revoke", "a"]).fails_with("is the home");
    assert!(
        a.shuttle(["mesh", "revoke", "b"])
            .ok()
            .contains("still in this host's fleet")
    );
    assert!(claim(&mut ana, "parser").starts_with("claimed"));

    let unheard = bo.send("ana@a", "let me in");
    wait_until("b is turned away", || {
        let error = b.mesh()["hosts"][0]["link_error"].to_string();
        error.contains("revoked") && a.mesh()["dropped"]["revoked_sender"].as_u64() > Some(0)
    });
    wait_until("the metrics count what waits for a", || {
        let outbox = b.mesh()["hosts"][0]["outbox"].take();
        let items = outbox
            .as_object()
            .unwrap()
            .values()
            .filter_map(Value::as_f64);
        let gauge = metric(&b, r#"shuttle_outbox_items{host="a"}"#);
        outbox["message"] == 1 && gauge == Some(items.sum())
    });
    b.shuttle(["mesh", "leave"]).fails_with("--force");
    b.shuttle(["mesh", "leave", "--force"]).ok();
    bo.received(&unheard);
    b.shuttle(["mesh", "join", "a"]).fails_with("was revoked");

    a.open_ingress().wait();
    accept(&b, &a.shuttle(["mesh", "invite", "--json"]).json()).ok();
    bo.send("ana@a", "back again");
    ana.received("back again");
    assert_eq!(ana.bodies(), ["back again"]);
    a.restart();
    assert!(a.mesh()["dropped"]["revoked_sender"].as_u64() > Some(0));
}

#[test]
fn the_home_is_handed_over_and_the_old_one_leaves() {
    let (a, b) = (Host::start("a"), Host::start("b"));
    b.join(&a);
    let (mut ana, mut bo) = (a.scripted("ana"), b.scripted("bo"));
    claim(&mut ana, "parser");
    a.shuttle(["mesh", "leave", "--force"])
        .fails_with("is the home");
    assert_eq!(
        b.shuttle(["mesh", "home", "b"]).ok().trim(),
        "The home is b."
    );
    assert!(claim(&mut bo, "parser").contains("LOST"));
    assert!(claim(&mut ana, "lexer").starts_with("claimed"));

    wait_until("the old home has left", || {
        a.post("/mesh/leave", json!({})).status == 200
    });
    assert_eq!(
        (&a.mesh()["is_in_mesh"], &b.mesh()["hosts"]),
        (&json!(false), &json!([]))
    );
    assert!(claim(&mut bo, "parser").starts_with("claimed"));
    assert!(claim(&mut ana, "parser").starts_with("claimed"));
}

#[test]
fn a_forced_move_voids_what_the_old_home_decided_since_and_tells_its_holders() {
    let (mut a, mut b) = (Host::start("a"), Host::start("b"));
    b.join(&a);
    let (mut ana, mut bo) = (a.scripted("ana"), b.scripted("bo"));
    claim(&mut ana, "kept");
    assert!(claim(&mut bo, "kept").contains("LOST"));
    b.daemon = None;
    claim(&mut ana, "parser");
    a.daemon = None;
    b.restart();

    b.shuttle(["mesh", "home", "b"]).fails_with("--force");
    b.shuttle(["mesh", "home", "b", "--force"]).ok();
    assert!(claim(&mut bo, "parser").starts_with("claimed"));
    a.restart();
    ana.received("claim on \"parser\" is void");
    assert!(claim(&mut ana, "parser").contains("LOST"));
    assert!(claim(&mut bo, "kept").contains("LOST"));
    assert_eq!(
        (&a.mesh()["home"], &a.mesh()["epoch"]),
        (&json!("b"), &json!(2))
    );
}
