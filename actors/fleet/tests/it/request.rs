use config::HostClass;
use fleet::RequestRefused::{self, Forwarded, Funnel, Host, NotJson, Origin};
use fleet::{Resource, check_request};

/// Judges a request whose headers are written as `name: value | name: value`.
fn check(headers: &str, resource: Resource, class: HostClass) -> Option<RequestRefused> {
    let headers = headers
        .split(" | ")
        .filter_map(|header| header.split_once(": "));
    let request = headers.fold(http::Request::builder(), |request, (name, value)| {
        request.header(name, value)
    });
    check_request(&request.body(()).unwrap(), resource, class).err()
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
            Some(Forwarded),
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
        assert_eq!(
            check(headers, Resource::Api, HostClass::SingleUser),
            expected,
            "{headers}"
        );
    }
}

#[test]
fn another_site_may_link_to_the_page_but_not_rebind_it() {
    let page = |headers| check(headers, Resource::Page, HostClass::SingleUser);
    assert_eq!(page("host: localhost | sec-fetch-site: cross-site"), None);
    assert_eq!(page("host: site.example"), Some(Host));
}

#[test]
fn an_exposed_host_expects_a_proxy_which_widens_nothing() {
    let exposed = |headers| check(headers, Resource::Api, HostClass::Exposed);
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
