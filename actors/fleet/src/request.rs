//! Keeps out web pages and proxies, whose connections are made by the user's own processes.

use http::header::{CONTENT_LENGTH, CONTENT_TYPE, ORIGIN, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderName, HeaderValue, Request, StatusCode};

use crate::{Caller, Tailnet, Trust};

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
        "this daemon does not answer to that name; use localhost or its MagicDNS name, or add the name to \"proxy_names\" in host.json"
    )]
    Host,
    #[error("only the board itself may call this API from a browser")]
    Origin,
    #[error("this daemon is never served to the internet; turn Tailscale Funnel off for its port")]
    Funnel,
    #[error(
        "this request was relayed with no user's name; a tagged node needs its tag in \"tailnet_tags\" in host.json, and a proxy needs the class \"exposed\""
    )]
    Forwarded,
    #[error(
        "this daemon is not known to be your Tailscale user's; its owner can add you to \"tailnet_users\" in host.json"
    )]
    Stranger,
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
            Self::Stranger => "user_refused",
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
    trust: Trust,
) -> Result<Caller, RequestRefused> {
    let headers = request.headers();
    let caller = trust.identify(headers)?;

    // A page that points its own name at 127.0.0.1 is its own origin, so only this list stops it.
    let known = |header| {
        let host = single(headers, header).filter(|host| is_own_name(host, &caller, trust));
        host.ok_or(RequestRefused::Host)
    };
    let host = known("host")?;
    if request.uri().authority().is_some_and(|named| named != host) {
        return Err(RequestRefused::Host);
    }
    // A relay may have replaced the name that the browser used, which must be on the list too.
    let public_host = match headers.contains_key("x-forwarded-host") {
        true => known("x-forwarded-host")?,
        false => host,
    };

    // Scheme and port count: a dev server beside the board is a stranger.
    let scheme = single(headers, "x-forwarded-proto").unwrap_or("http");
    let is_own_origin = |origin: &HeaderValue| {
        let parts = origin.to_str().ok().and_then(|text| text.split_once("://"));
        parts.is_some_and(|(from, name)| from == scheme && name.eq_ignore_ascii_case(public_host))
    };
    let is_own_site = |site: &HeaderValue| site == "same-origin" || site == "none";
    if !headers.get_all(ORIGIN).iter().all(is_own_origin)
        || (resource == Resource::Api && !headers.get_all("sec-fetch-site").iter().all(is_own_site))
    {
        return Err(RequestRefused::Origin);
    }
    check_body_type(headers)?;
    Ok(caller)
}

/// A header's value, if it has exactly one.
pub(crate) fn single<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let mut values = headers.get_all(name).iter();
    let first = values.next()?.to_str().ok();
    first.filter(|_| values.next().is_none())
}

/// Any port will do, as a tunnel changes it.
fn is_own_name(host: &str, caller: &Caller, trust: Trust) -> bool {
    let name = match host.rsplit_once(':') {
        Some((name, port)) if port.parse::<u16>().is_ok() => name,
        _ => host,
    };
    // Under that name with no identity, a request came from the tailnet by some way around `serve`.
    let on_tailnet = trust.tailnet.filter(|_| *caller != Caller::Local);
    let proxies = trust.host.admission.proxy_names.iter().map(String::as_str);
    LOOPBACK_NAMES
        .into_iter()
        .chain(on_tailnet.and_then(Tailnet::own_name))
        .chain(proxies)
        .any(|known| known.eq_ignore_ascii_case(name))
}

/// Whether a proxy says that it passed the request on. A plain tunnel says nothing.
pub fn is_relayed(headers: &HeaderMap) -> bool {
    headers.keys().any(is_relay_header)
}

pub(crate) fn is_relay_header(name: &HeaderName) -> bool {
    let has = |prefix| name.as_str().starts_with(prefix);
    has("x-forwarded-") || has("forwarded") || has("tailscale-")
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
