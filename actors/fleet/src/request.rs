//! Keeps out web pages and proxies, whose connections are made by the user's own processes.

use config::HostClass;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, HOST, ORIGIN, TRANSFER_ENCODING};
use http::{HeaderMap, Request, StatusCode};

const LOOPBACK_NAMES: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

/// What a request asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Api,
    /// The board's own files, which hold no data. Another site may link to them.
    Page,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RequestRefused {
    #[error(
        "the Host header must be localhost, 127.0.0.1 or [::1]; open the board by one of those names"
    )]
    Host,
    #[error("only the board itself may call this API from a browser")]
    Origin,
    #[error("this daemon is never served to the internet; turn Tailscale Funnel off for its port")]
    Funnel,
    #[error(
        "this daemon takes no requests from a tailnet or proxy; reach it through an ssh tunnel"
    )]
    Forwarded,
    #[error("a request body must be JSON, sent with Content-Type: application/json")]
    NotJson,
}

impl RequestRefused {
    /// A name for programs to match on.
    pub fn code(self) -> &'static str {
        match self {
            Self::Host => "host_refused",
            Self::Origin => "origin_refused",
            Self::Funnel => "funnel_refused",
            Self::Forwarded => "forwarded_refused",
            Self::NotJson => "unsupported_media_type",
        }
    }

    pub fn status(self) -> StatusCode {
        match self {
            Self::NotJson => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            _ => StatusCode::FORBIDDEN,
        }
    }
}

/// Judges a request, or a WebSocket upgrade, by its head alone.
pub fn check_request<B>(
    request: &Request<B>,
    resource: Resource,
    class: HostClass,
) -> Result<(), RequestRefused> {
    let headers = request.headers();
    check_forwarding(headers, class)?;

    // A page that points its own name at 127.0.0.1 is its own origin, so only this list stops it.
    let mut hosts = headers.get_all(HOST).iter();
    let host = match (hosts.next().map(|host| host.to_str()), hosts.next()) {
        (Some(Ok(host)), None) if is_loopback(host) => host,
        _ => return Err(RequestRefused::Host),
    };
    if request
        .uri()
        .authority()
        .is_some_and(|authority| authority != host)
    {
        return Err(RequestRefused::Host);
    }

    // The port counts: a dev server on another one is a stranger.
    let is_own_origin = |origin: &[u8]| {
        origin
            .strip_prefix(b"http://")
            .is_some_and(|rest| rest.eq_ignore_ascii_case(host.as_bytes()))
    };
    let is_own_site = |site: &http::HeaderValue| site == "same-origin" || site == "none";
    if !headers
        .get_all(ORIGIN)
        .iter()
        .all(|origin| is_own_origin(origin.as_bytes()))
        || (resource == Resource::Api && !headers.get_all("sec-fetch-site").iter().all(is_own_site))
    {
        return Err(RequestRefused::Origin);
    }
    check_body_type(headers)
}

/// Any port will do, as a tunnel changes it.
fn is_loopback(host: &str) -> bool {
    let name = match host.rsplit_once(':') {
        Some((name, port)) if port.parse::<u16>().is_ok() => name,
        _ => host,
    };
    LOOPBACK_NAMES
        .iter()
        .any(|known| known.eq_ignore_ascii_case(name))
}

fn has_header_from(headers: &HeaderMap, prefix: &str) -> bool {
    headers.keys().any(|name| name.as_str().starts_with(prefix))
}

/// Whether a proxy says that it passed the request on. A plain tunnel says nothing.
pub fn is_relayed(headers: &HeaderMap) -> bool {
    ["x-forwarded-", "forwarded", "tailscale-"]
        .iter()
        .any(|prefix| has_header_from(headers, prefix))
}

/// A proxy lends its clients the uid of whoever runs it, and may rewrite `Host`.
fn check_forwarding(headers: &HeaderMap, class: HostClass) -> Result<(), RequestRefused> {
    let has = |prefix| has_header_from(headers, prefix);
    if has("tailscale-funnel-request") {
        Err(RequestRefused::Funnel)
    } else if has("tailscale-") || (is_relayed(headers) && class != HostClass::Exposed) {
        Err(RequestRefused::Forwarded)
    } else {
        Ok(())
    }
}

/// A browser sends a form anywhere without asking first, but never JSON.
fn check_body_type(headers: &HeaderMap) -> Result<(), RequestRefused> {
    let has_body = headers.contains_key(TRANSFER_ENCODING)
        || headers
            .get(CONTENT_LENGTH)
            .is_some_and(|length| length != "0");
    let media_type = headers
        .get(CONTENT_TYPE)
        .and_then(|value| value.to_str().ok()?.split(';').next());
    let is_json =
        media_type.is_some_and(|name| name.trim().eq_ignore_ascii_case("application/json"));
    if has_body && !is_json {
        Err(RequestRefused::NotJson)
    } else {
        Ok(())
    }
}
