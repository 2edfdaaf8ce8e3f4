use config::{Env, HostConfig};
use fleet::RequestRefused::{self, Forwarded, Funnel, Host, NotJson, Origin, Stranger};
use fleet::{Resource, Tailnet, Trust, check_request};
use serde_json::{Value, json};

const PLAIN: &str = "{}";
const EXPOSED: &str = r#"{"class": "exposed", "proxy_names": ["Board.example"]}"#;

fn tailnet(own_tags: Value) -> Tailnet {
    let tagged = |name: &str, address: &str| json!({"DNSName": name, "UserID": 1, "TailscaleIPs": [address], "Tags": ["tag:ci"]});
    let status = json!({
        "BackendState": "Running",
        "Self": {"DNSName": "Here.one.ts.net.", "UserID": 1, "Tags": own_tags},
        "Peer": {"a": tagged("ci.one.ts.net.", "100.64.0.2"), "b": tagged("ci.two.ts.net.", "100.64.0.3")},
        "User": {"1": {"LoginName": "me@site.example"}},
    });
    Tailnet::parse(status.to_string().as_bytes()).unwrap()
}

fn check(headers: &str, resource: Resource, settings: &str) -> Option<RequestRefused> {
    check_on(Some(&tailnet(Value::Null)), headers, resource, settings)
}

/// Judges a request whose headers are written as `name: value | name: value`.
fn check_on(
    tailnet: Option<&Tailnet>,
    headers: &str,
    resource: Resource,
    settings: &str,
) -> Option<RequestRefused> {
    let home = tempfile::tempdir().unwrap();
    let file = home.path().join("host.json");
    std::fs::write(&file, settings).unwrap();
    let env = Env::with_home("/home/u").with("SHUTTLE_HOST_CONFIG_FILE", file);
    let host = &HostConfig::load(&env).unwrap();
    let headers = headers
        .split(" | ")
        .filter_map(|header| header.split_once(": "));
    let request = headers.fold(http::Request::builder(), |request, (name, value)| {
        request.header(name, value)
    });
    check_request(
        &request.body(()).unwrap(),
        resource,
        Trust { host, tailnet },
    )
    .err()
}

#[test]
fn only_the_board_and_local_programs_reach_the_api() {
    for (headers, expected) in [
        ("host: localhost", None),
        ("host: LocalHost:9999", None),
        ("host: [::1]", None),
        ("host: [::1]:4000", None),
        (
            "host: 127.0.0.1:4000 | origin: http://127.0.0.1:4000 | sec-fetch-site: same-origin",
            None,
        ),
        ("host: localhost | sec-fetch-site: none", None),
        ("", Some(Host)),
        ("host: localhost | host: site.example", Some(Host)),
        (
            "host: site.example:4000 | origin: http://site.example:4000",
            Some(Host),
        ),
        ("host: localhost.site.example", Some(Host)),
        ("host: localhost:4000@site.example", Some(Host)),
        ("host: 0.0.0.0:4000", Some(Host)),
        (
            "host: localhost:4000 | origin: http://site.example",
            Some(Origin),
        ),
        (
            "host: localhost:4000 | origin: http://localhost:5173",
            Some(Origin),
        ),
        ("host: localhost:4000 | origin: null", Some(Origin)),
        ("host: localhost | sec-fetch-site: same-site", Some(Origin)),
        ("host: localhost | sec-fetch-site: cross-site", Some(Origin)),
        (
            "host: site.example | x-forwarded-host: localhost | x-forwarded-proto: https",
            Some(Forwarded),
        ),
        (
            "host: localhost | x-forwarded-for: 100.64.0.7",
            Some(Forwarded),
        ),
        (
            "host: localhost | tailscale-user-login: user@site.example",
            Some(Stranger),
        ),
        (
            "host: localhost | tailscale-funnel-request: ?1",
            Some(Funnel),
        ),
        (
            "host: localhost | content-length: 2 | content-type: application/json; charset=utf-8",
            None,
        ),
        (
            "host: localhost | content-length: 0 | content-type: text/plain",
            None,
        ),
        ("host: localhost | content-length: 2", Some(NotJson)),
        (
            "host: localhost | content-length: 2 | content-type: text/plain; application/json",
            Some(NotJson),
        ),
        (
            "host: localhost | transfer-encoding: chunked | content-type: multipart/form-data",
            Some(NotJson),
        ),
    ] {
        assert_eq!(check(headers, Resource::Api, PLAIN), expected, "{headers}");
    }
}

#[test]
fn another_site_may_link_to_the_page_but_not_rebind_it() {
    let page = |headers| check(headers, Resource::Page, PLAIN);
    assert_eq!(page("host: localhost | sec-fetch-site: cross-site"), None);
    assert_eq!(page("host: site.example"), Some(Host));
}

#[test]
fn an_exposed_host_expects_a_proxy_which_widens_nothing() {
    let exposed = |headers| check(headers, Resource::Api, EXPOSED);
    assert_eq!(
        exposed("host: localhost | x-forwarded-for: 192.0.2.1"),
        None
    );
    assert_eq!(
        exposed("host: site.example | x-forwarded-host: localhost"),
        Some(Host)
    );
    assert_eq!(
        exposed("host: localhost | tailscale-funnel-request: ?1"),
        Some(Funnel)
    );
}

#[test]
fn a_proxy_may_use_only_its_configured_names() {
    let proxied = "x-forwarded-proto: https | x-forwarded-for: 100.64.0.9";
    for (headers, expected) in [
        ("host: board.example | origin: https://board.example", None),
        (
            "host: board.example | origin: http://board.example",
            Some(Origin),
        ),
        (
            "host: board.example | x-forwarded-host: site.example",
            Some(Host),
        ),
        // This is how a tagged node would arrive through `serve`.
        (
            "host: localhost | x-forwarded-host: board.example",
            Some(Forwarded),
        ),
    ] {
        let headers = format!("{proxied} | {headers}");
        assert_eq!(
            check(&headers, Resource::Api, EXPOSED),
            expected,
            "{headers}"
        );
    }
    let undeclared = r#"{"proxy_names": ["board.example"]}"#;
    let headers = format!("{proxied} | host: board.example");
    assert_eq!(check(&headers, Resource::Api, undeclared), Some(Forwarded));
}

#[test]
fn the_tailnet_reaches_this_node_by_its_own_name_alone() {
    let served = "tailscale-user-login: Me@site.example | x-forwarded-proto: https";
    for (headers, expected) in [
        (
            "host: here.one.ts.net | origin: https://here.one.ts.net",
            None,
        ),
        (
            "host: localhost | x-forwarded-host: here.one.ts.net | origin: https://here.one.ts.net",
            None,
        ),
        (
            "host: here.one.ts.net | origin: http://here.one.ts.net",
            Some(Origin),
        ),
        (
            "host: here.one.ts.net | origin: https://here.one.ts.net:8443",
            Some(Origin),
        ),
        (
            "host: here.one.ts.net | origin: https://ci.one.ts.net",
            Some(Origin),
        ),
        ("host: ci.one.ts.net", Some(Host)),
        (
            "host: site.example | x-forwarded-host: here.one.ts.net",
            Some(Host),
        ),
        (
            "host: localhost | x-forwarded-host: site.example | origin: https://site.example",
            Some(Host),
        ),
        (
            "host: here.one.ts.net | tailscale-user-login: other@site.example",
            Some(Stranger),
        ),
        (
            "host: here.one.ts.net | tailscale-funnel-request: ?1",
            Some(Funnel),
        ),
    ] {
        let headers = format!("{served} | {headers}");
        assert_eq!(check(&headers, Resource::Api, PLAIN), expected, "{headers}");
    }
    assert_eq!(
        check("host: here.one.ts.net", Resource::Api, PLAIN),
        Some(Host)
    );
}

#[test]
fn a_node_with_no_known_user_admits_only_those_listed() {
    let headers = "host: localhost | tailscale-user-login: me@site.example";
    let listed = r#"{"tailnet_users": ["me@site.example"]}"#;
    for tailnet in [None, Some(&tailnet(json!(["tag:server"])))] {
        assert_eq!(
            check_on(tailnet, headers, Resource::Api, PLAIN),
            Some(Stranger)
        );
        assert_eq!(check_on(tailnet, headers, Resource::Api, listed), None);
    }
}

#[test]
fn a_tag_counts_only_when_listed_and_of_this_tailnet() {
    let from = |address: &str, settings| {
        let headers = format!("host: here.one.ts.net | x-forwarded-for: {address}");
        check(&headers, Resource::Api, settings)
    };
    let listed = r#"{"tailnet_tags": ["tag:ci"]}"#;
    assert_eq!(from("100.64.0.2", listed), None);
    assert_eq!(from("100.64.0.2", PLAIN), Some(Forwarded));
    assert_eq!(from("100.64.0.3", listed), Some(Forwarded));
    assert_eq!(from("100.64.0.2, 100.64.0.3", listed), Some(Forwarded));
}
