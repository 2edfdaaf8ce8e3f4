//! The daemon: its boot, its tree, and its end.

pub(crate) mod background;
pub(crate) mod keeper;
pub(crate) mod lock;
mod log;
mod low_budget;
#[cfg(target_env = "gnu")]
mod memory;

use anyhow::Result;
use config::Env;
use connectors::Connectors;
use dispatch::{Control, Tmux};
use fleet::{Fleet, Links};
use mesh::Mesh;
use runtime::{Supervisor, Tree, TreeView};
use stores::{LiveSettings, Pace, Settings, Stores};
use tokio::signal::unix::{SignalKind, signal};

use self::lock::DaemonLock;

/// Slow work runs on blocking threads, so more of these would only cost memory.
const ASYNC_THREADS: usize = 2;

/// Runs until a signal stops it or the tree gives up. Workers outlive it either way.
pub(crate) fn run(env: &Env) -> Result<()> {
    #[cfg(target_env = "gnu")]
    memory::free_eagerly();
    fleet::descriptors::raise_limit();
    log::init(env)?;
    Tmux::require(env)?;
    // Dropped last, so that the next daemon finds the socket free.
    let lock = DaemonLock::acquire(&env.paths())?;
    dispatch::check_heartbeat(&env.paths())?;
    let settings = Settings::load(env.clone())?;
    let bound = board::bind(&settings.host, env)?;
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    let runtime = builder.worker_threads(ASYNC_THREADS).enable_all().build()?;
    runtime.block_on(serve(settings, bound, &lock))
}

async fn serve(settings: Settings, bound: board::Bound, lock: &DaemonLock) -> Result<()> {
    let stop_requested = stop_signal()?;
    let paths = settings.env.paths();
    let warnings = settings.problems.iter().chain(settings.agents.warnings());
    warnings.for_each(|warning| tracing::warn!("{warning}"));
    let (host, listen) = (settings.host_id.clone(), settings.host.listen.clone());

    let settings = LiveSettings::new(settings);
    let stores = Stores::new(settings.clone(), Pace::default());
    let fleet = Fleet::new(settings.clone());
    let links = Links::new(fleet.clone(), &paths.data_dir, &host)?;
    let control = Control::new(settings.clone(), stores.clone(), links.claims());
    let mesh = Mesh::new(control.clone());
    let connectors = Connectors::new(control.clone(), mesh.clone());
    let ingress = board::Ingress::new(settings.clone(), connectors.clone(), mesh.clone());
    let view = TreeView::default();
    let recovery = fleet::recovery::branch(&fleet, &links, &settings);
    let messaging = mesh
        .branch()
        .child(mesh::adapters::branch(&mesh))
        .child(mesh.hosts_branch(&fleet));
    let root = Supervisor::one_for_one("root")
        .child(settings.child())
        .child(stores.branch())
        .child(control.branch())
        .child(control.worktree_branch(board::peers(fleet.clone())))
        .child(fleet.branch().child(links.branch()).child(recovery))
        .child(messaging)
        .child(low_budget::branch(&mesh))
        .child(connectors.branch())
        .child(ingress.branch())
        .child(board::branch(
            bound,
            control.clone(),
            fleet,
            links,
            mesh,
            ingress,
            view.clone(),
        ));
    #[cfg(target_env = "gnu")]
    let root = root.child(memory::trimmer());
    let tree = Tree::start_with_view(root, view).await?;

    let run = async {
        control
            .subscribe()
            .wait_for(|overview| overview.is_ready)
            .await?;
        lock.mark_ready()?;
        tracing::info!(%host, %listen, "ready");
        std::future::pending().await
    };
    let ending = tokio::select! {
        failure = run => failure,
        failure = tree.failed() => return Err(failure.into()),
        () = stop_requested => Ok(()),
    };
    tracing::info!("stopping; workers run on");
    if let Err(error) = dispatch::mark_stopped(&paths) {
        tracing::warn!(%error, "cannot record that this stop was asked for");
    }
    tree.shutdown().await;
    ending
}

/// Starts listening at once, and completes on Ctrl-C, SIGTERM or the loss of the terminal.
pub(crate) fn stop_signal() -> Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    // Under `nohup` the output is no terminal, and a hang-up is to be sat out.
    let has_terminal = std::io::IsTerminal::is_terminal(&std::io::stdout());
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv(), if has_terminal => {}
        }
    })
}
