//! The daemon's HTTP and WebSocket API, and the board that it serves.
//!
//! [`bind`] takes the socket at boot, and [`branch`] gives the `api` branch of the tree. Routes read
//! the dispatcher's overview or hand a request to its `Control`. They decide nothing themselves,
//! and know nothing of the command line or of how a worker is started.

mod composite;
mod connection;
mod error;
mod feed;
mod guard;
mod ingress;
mod listener;
mod metrics;
mod origin;
mod page;
mod peer_work;
mod relay;
mod request;
mod routes;
mod row;
mod socket;
mod summary;
mod view;
mod whereabouts;

use std::sync::{Arc, OnceLock};

use dispatch::Control;
use fleet::{Fleet, Forwarder, Links, PeerGate};
use jiff::Timestamp;
use mesh::Mesh;
use runtime::{Child, Supervisor, TreeView};

pub use ingress::Ingress;
pub use peer_work::peers;
pub use routes::openapi;
pub use socket::{BindError, Bound, bind};

use crate::feed::Feeds;
use crate::view::{View, Views};

/// The level of upstream's agreement between a daemon and its command line that this one keeps.
pub const CONTRACT: u32 = 6;

/// What every route can reach.
struct Api {
    bound: Bound,
    control: Control,
    fleet: Fleet,
    links: Links,
    mesh: Mesh,
    ingress: Ingress,
    tree: TreeView,
    feeds: Feeds,
    views: Views,
    ready_at: OnceLock<Timestamp>,
}

type Shared = axum::extract::State<Arc<Api>>;

impl Api {
    fn view(&self) -> Arc<View> {
        self.views.current(&self.feeds, &self.links)
    }
}

/// The `api` branch: the gate, then the listener, which goes down with it.
///
/// Start the tree with `Tree::start_with_view` and the same `tree`, so that `/tree` can show it.
pub fn branch(
    bound: Bound,
    control: Control,
    fleet: Fleet,
    links: Links,
    mesh: Mesh,
    ingress: Ingress,
    tree: TreeView,
) -> Supervisor {
    let gate = PeerGate::default();
    let gatekeeper = gate.child(bound.policy);
    let forwarder = Forwarder::new(control.settings().clone(), fleet.clone());
    let api = Arc::new(Api {
        feeds: Feeds::new(control.clone()),
        bound,
        control,
        fleet,
        links,
        mesh,
        ingress,
        views: Views::default(),
        tree,
        ready_at: OnceLock::new(),
    });
    let listener = Child::task("listener", move |tasks| {
        tasks.spawn(note_readiness(api.clone()));
        let (api, gate, forwarder) = (api.clone(), gate.clone(), forwarder.clone());
        async move {
            let acceptor = api.bound.acceptor()?;
            listener::run(acceptor, gate, forwarder, routes::router(api), tasks).await
        }
    });
    Supervisor::rest_for_one("api")
        .child(gatekeeper)
        .child(listener)
}

async fn note_readiness(api: Arc<Api>) {
    if api
        .control
        .subscribe()
        .wait_for(|overview| overview.is_ready)
        .await
        .is_ok()
    {
        api.ready_at.get_or_init(Timestamp::now);
    }
}
