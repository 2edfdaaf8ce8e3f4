//! What stands around every route: the checks on a request's head, and the headers on every response.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderName, HeaderValue};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use fleet::{Resource, Trust, Welcome};

use crate::error::ApiError;
use crate::listener::Connections;
use crate::{Api, page};

const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    font-src 'self'; frame-src 'self'; connect-src 'self'; manifest-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

const HEADERS: [(&str, &str); 6] = [
    ("cache-control", "no-cache"),
    ("content-security-policy", CONTENT_SECURITY_POLICY),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

pub(crate) async fn guard(
    State(api): State<Arc<Api>>,
    mut request: Request,
    next: Next,
) -> Response {
    let resource = if page::has(request.uri().path()) {
        Resource::Page
    } else {
        Resource::Api
    };
    let tailnet = api.fleet.tailnet_for(request.headers()).await;
    let trust = Trust {
        host: &api.control.settings().current().host,
        tailnet: tailnet.as_deref(),
    };
    let mut response = match fleet::check_request(&request, resource, trust) {
        Ok(caller) => {
            if let Some(connections) = request.extensions_mut().get_mut::<Connections>() {
                connections.welcome = Some(Welcome {
                    caller: caller.clone(),
                    settings: api.control.settings().clone(),
                    tailnet,
                });
            }
            request.extensions_mut().insert(caller);
            next.run(request).await
        }
        Err(refusal) => ApiError::new(refusal.status(), refusal.code(), refusal).into_response(),
    };
    for (name, value) in HEADERS {
        response
            .headers_mut()
            .entry(HeaderName::from_static(name))
            .or_insert(HeaderValue::from_static(value));
    }
    response
}
