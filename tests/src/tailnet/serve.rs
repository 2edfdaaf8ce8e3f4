//! `tailscale serve`, after Tailscale's `ipn/ipnlocal/serve.go`: it ends TLS, and names the caller.

use std::convert::Infallible;
use std::error::Error;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use config::Listen;
use fleet::{Duplex, PeerStream};
use hyper::body::Incoming;
use hyper::header::{HOST, HeaderMap};
use hyper::{Request, StatusCode, client, server, upgrade};
use hyper_util::rt::TokioIo;
use tokio::io::copy_bidirectional;
use tokio::net::UnixStream;

use super::{Net, Node, loopback};

/// Headers that a caller cannot supply for itself.
const RESERVED: [&str; 9] = [
    "forwarded",
    "x-forwarded-for",
    "x-forwarded-host",
    "x-forwarded-proto",
    "tailscale-user-login",
    "tailscale-user-name",
    "tailscale-user-profile-pic",
    "tailscale-funnel-request",
    "tailscale-headers-info",
];

pub(super) async fn serve_http<F: Future<Output = Response>>(
    stream: impl Duplex + 'static,
    answer: impl Fn(Request<Incoming>) -> F,
) {
    let service = hyper::service::service_fn(|request| {
        let reply = answer(request);
        async { Ok::<_, Infallible>(reply.await) }
    });
    let connection = server::conn::http1::Builder::new();
    let connection = connection.serve_connection(TokioIo::new(stream), service);
    connection.with_upgrades().await.ok();
}

/// Carries a connection to a node's `serve`, for as long as both ends are reachable.
pub(super) async fn carry(net: Net, from: String, to: String, mut stream: impl Duplex) {
    let (mut near, far) = tokio::io::duplex(64 << 10);
    let mut nodes = net.nodes.subscribe();
    let cut = nodes.wait_for(|nodes| !nodes[&from].is_reachable || !nodes[&to].is_reachable);
    tokio::spawn(accept(net.clone(), from.clone(), to.clone(), far));
    tokio::select! {
        _ = copy_bidirectional(&mut stream, &mut near) => {}
        _ = cut => {}
    }
}

async fn accept(net: Net, from: String, to: String, stream: impl Duplex + 'static) {
    let acceptor = net.authority.acceptor(&net.node(&to).certified_as);
    let Ok(stream) = acceptor.accept(stream).await else {
        return;
    };
    serve_http(stream, move |request| {
        let (caller, node) = (net.node(&from), net.node(&to));
        async move {
            let reply = forward(request, &caller, &node).await;
            reply.unwrap_or_else(|_| StatusCode::BAD_GATEWAY.into_response())
        }
    })
    .await;
}

async fn forward(
    mut request: Request<Incoming>,
    caller: &Node,
    node: &Node,
) -> Result<Response, Box<dyn Error + Send + Sync>> {
    rewrite(request.headers_mut(), caller, node)?;
    let backend: PeerStream = match node.serves.as_ref().ok_or("serve is off")? {
        Listen::Tcp(port) => Box::new(loopback::dial(node, *port).await?.0),
        Listen::Unix(path) => Box::new(UnixStream::connect(path).await?),
    };
    let (mut sender, connection) = client::conn::http1::handshake(TokioIo::new(backend)).await?;
    tokio::spawn(connection.with_upgrades());

    let front = upgrade::on(&mut request);
    let mut reply = sender.send_request(request).await?;
    if reply.status() == StatusCode::SWITCHING_PROTOCOLS {
        let back = upgrade::on(&mut reply);
        tokio::spawn(async move {
            if let Ok((front, back)) = tokio::try_join!(front, back) {
                let (mut front, mut back) = (TokioIo::new(front), TokioIo::new(back));
                copy_bidirectional(&mut front, &mut back).await.ok();
            }
        });
    }
    Ok(reply.map(Body::new))
}

fn rewrite(
    headers: &mut HeaderMap,
    caller: &Node,
    node: &Node,
) -> Result<(), Box<dyn Error + Send + Sync>> {
    for name in RESERVED {
        headers.remove(name);
    }
    let host = headers.get(HOST).ok_or("no Host")?.to_str()?.to_owned();
    let address = caller.address.to_string();
    let mut added = vec![
        ("x-forwarded-host", host.as_str()),
        ("x-forwarded-proto", "https"),
        ("x-forwarded-for", &address),
    ];
    if matches!(node.serves, Some(Listen::Unix(_))) {
        added.push(("host", "localhost"));
    }
    if node.is_funnelled {
        added.push(("tailscale-funnel-request", "?1"));
    } else if caller.tags.is_empty() {
        added.extend([
            ("tailscale-user-login", caller.login.as_str()),
            ("tailscale-user-name", "A User"),
            ("tailscale-user-profile-pic", ""),
            (
                "tailscale-headers-info",
                "https://tailscale.com/s/serve-headers",
            ),
        ]);
    }
    for (name, value) in added {
        headers.insert(name, value.parse()?);
    }
    Ok(())
}
