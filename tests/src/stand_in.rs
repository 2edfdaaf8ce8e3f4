//! A test's own HTTP server.

use std::io;
use std::net::{Ipv4Addr, TcpListener};

use tokio::runtime::{Builder, Runtime};

/// Serves on loopback, from a thread of its own, until it is dropped.
pub(crate) struct StandIn {
    pub(crate) url: String,
    pub(crate) runtime: Runtime,
}

impl StandIn {
    /// Listens on `port`, or on any if that is 0.
    pub(crate) fn start(port: u16, router: axum::Router) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        listener.set_nonblocking(true)?;
        let url = format!("http://{}", listener.local_addr()?);
        let mut builder = Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).enable_all().build()?;
        runtime.spawn(async {
            axum::serve(tokio::net::TcpListener::from_std(listener)?, router).await
        });
        Ok(Self { url, runtime })
    }
}

/// Serves `router` on a free loopback port until the test ends, and returns its address.
pub fn serve(router: axum::Router) -> String {
    let server = StandIn::start(0, router).expect("start a server");
    Box::leak(Box::new(server)).url.clone()
}
