//! A node's ways into the tailnet: the LocalAPI, after Tailscale's `ipn/localapi`, and the HTTP proxy.

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpStream, UnixStream};

use super::serve::{carry, serve_http};
use super::{Net, loopback, status};

pub(super) async fn serve(net: Net, name: String, stream: UnixStream) {
    serve_http(stream, |request| answer(&net, &name, request)).await;
}

pub(super) async fn serve_proxy(net: Net, name: String, stream: TcpStream) {
    serve_http(stream, |request| {
        let host = request.uri().host().unwrap_or_default().to_owned();
        let port = request.uri().port_u16().unwrap_or_default().to_string();
        let is_joined = request.method() == Method::CONNECT
            && connect(&net, &name, &host, &port, request).is_ok();
        std::future::ready(match is_joined {
            true => StatusCode::OK.into_response(),
            false => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        })
    })
    .await;
}

fn header(request: &Request<Incoming>, name: &str) -> String {
    let value = request.headers().get(name).and_then(|it| it.to_str().ok());
    value.unwrap_or_default().to_owned()
}

async fn answer(net: &Net, name: &str, request: Request<Incoming>) -> Response {
    let has = |name| !header(&request, name).is_empty();
    let is_own_host = !has("host") || header(&request, "host") == "local-tailscaled.sock";
    if has("origin") || has("referer") || !is_own_host {
        return (StatusCode::FORBIDDEN, "invalid localapi request\n").into_response();
    }
    match request.uri().path() {
        "/localapi/v0/status" => {
            let status = status::of(&net.nodes.borrow(), name).to_string();
            // Go sends all but a short reply in chunks.
            ([("transfer-encoding", "chunked")], Body::from(status)).into_response()
        }
        "/localapi/v0/whois" => {
            net.edit(name, |node| node.lookups += 1);
            let mut query = request.uri().query().unwrap_or_default().split('&');
            let Some(source) = query.find_map(|pair| pair.strip_prefix("addr=")) else {
                return StatusCode::BAD_REQUEST.into_response();
            };
            match loopback::who_is(net, name, source).await {
                Some(caller) => caller.to_string().into_response(),
                None => (StatusCode::NOT_FOUND, "no match for IP:port\n").into_response(),
            }
        }
        "/localapi/v0/serve-config" => loopback::serve_config(&net.node(name))
            .to_string()
            .into_response(),
        "/localapi/v0/dial" => dial(net, name, request),
        _ => StatusCode::NOT_FOUND.into_response(),
    }
}

fn dial(net: &Net, name: &str, request: Request<Incoming>) -> Response {
    let (host, port) = (header(&request, "dial-host"), header(&request, "dial-port"));
    let is_upgrade = header(&request, "connection").contains("upgrade")
        && header(&request, "upgrade") == "ts-dial";
    if request.method() != Method::POST {
        return StatusCode::METHOD_NOT_ALLOWED.into_response();
    }
    if !is_upgrade || host.is_empty() || port.is_empty() {
        return StatusCode::BAD_REQUEST.into_response();
    }
    if host == "localhost" {
        let address = format!("127.0.0.1:{port}");
        return [("dial-self", "true"), ("dial-addr", &address)].into_response();
    }
    match connect(net, name, &host, &port, request) {
        Ok(()) => {
            let headers = [("upgrade", "ts-dial"), ("connection", "upgrade")];
            (StatusCode::SWITCHING_PROTOCOLS, headers).into_response()
        }
        Err(cause) => (StatusCode::BAD_GATEWAY, cause).into_response(),
    }
}

/// Joins the request's connection to a node's `serve`, once the reply has been sent.
fn connect(
    net: &Net,
    from: &str,
    host: &str,
    port: &str,
    request: Request<Incoming>,
) -> Result<(), &'static str> {
    let nodes = net.nodes.borrow().clone();
    let named = nodes.iter().find(|(_, node)| node.dns_name == host);
    let (to, node) = named.ok_or("resolve failure: no such host\n")?;
    net.edit(to, |node| node.dials += 1);
    if !nodes[from].is_reachable || !node.is_reachable {
        return Err("dial failure: no route to host\n");
    }
    if node.serves.is_none() || port != "443" {
        return Err("dial failure: connection refused\n");
    }
    let (net, from, to) = (net.clone(), from.to_owned(), to.clone());
    tokio::spawn(async move {
        if let Ok(stream) = hyper::upgrade::on(request).await {
            carry(net, from, to, TokioIo::new(stream)).await;
        }
    });
    Ok(())
}
