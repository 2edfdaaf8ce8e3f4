//! The board's own files, embedded and compressed at build time.

use axum::http::header::{ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE, VARY};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{AppendHeaders, IntoResponse, Response};

use crate::error::ApiError;

static FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/page_files.rs"));

/// Best first, with the suffix that the build gave each.
const ENCODINGS: [(&str, &str); 2] = [("br", ".br"), ("gzip", ".gz")];

fn file_name(path: &str) -> &str {
    if path == "/" { "/index.html" } else { path }
}

fn find(name: &str, suffix: &str) -> Option<&'static [u8]> {
    FILES
        .iter()
        .find(|(file, _)| file.strip_suffix(suffix) == Some(name))
        .map(|(_, bytes)| *bytes)
}

pub(crate) fn has(path: &str) -> bool {
    find(file_name(path), "").is_some()
}

pub(crate) async fn serve(
    method: Method,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Response, ApiError> {
    let name = file_name(uri.path());
    let plain = find(name, "")
        .filter(|_| method == Method::GET || method == Method::HEAD)
        .ok_or_else(|| {
            let reason = format!(
                "there is no {method} {}; /api/v1/openapi.json lists the routes",
                uri.path()
            );
            ApiError::new(StatusCode::NOT_FOUND, "unknown_route", reason)
        })?;
    let mut wanted = ENCODINGS
        .into_iter()
        .filter(|(encoding, _)| accepts(&headers, encoding));
    let compressed = wanted.find_map(|(encoding, suffix)| Some((encoding, find(name, suffix)?)));
    // The name of a file under /assets holds a hash of its content.
    let caching = if name.starts_with("/assets/") {
        "max-age=31536000, immutable"
    } else {
        "no-cache"
    };
    Ok((
        [
            (CONTENT_TYPE, media_type(name)),
            (CACHE_CONTROL, caching),
            (VARY, "accept-encoding"),
        ],
        AppendHeaders(compressed.map(|(encoding, _)| (CONTENT_ENCODING, encoding))),
        compressed.map_or(plain, |(_, bytes)| bytes),
    )
        .into_response())
}

fn accepts(headers: &HeaderMap, encoding: &str) -> bool {
    let offers = headers
        .get(ACCEPT_ENCODING)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default();
    offers.split(',').any(|offer| {
        let (name, weight) = offer.split_once(';').unwrap_or((offer, ""));
        name.trim() == encoding && weight.trim().trim_start_matches("q=").parse() != Ok(0.0)
    })
}

fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("woff2") => "font/woff2",
        Some("png") => "image/png",
        Some("webmanifest") => "application/manifest+json",
        Some("svg") => "image/svg+xml",
        _ => "application/octet-stream",
    }
}
