//! Sockets and directories that really belong to a second user, which takes root.
#![cfg(target_os = "linux")]

use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::{chown, lchown, symlink};
use std::time::Duration;

use config::{Env, HostConfig};
use fleet::{
    GatePolicy, OwnerError, Peer, PeerGate, PeerRefused, SocketError, bind_unix_socket, check_owner,
};
use runtime::{Supervisor, Tree};

const STRANGER: u32 = 54_321;

/// Linux gives a new socket the file system uid of the thread that makes it.
fn as_stranger<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    assert!(
        nix::unistd::geteuid().is_root(),
        "run this with `sudo -E make test-system`"
    );
    let work = || {
        nix::unistd::setfsuid(STRANGER.into());
        work()
    };
    std::thread::scope(|scope| scope.spawn(work).join().unwrap())
}

fn undeclared_host() -> HostConfig {
    HostConfig::load(&Env::with_home(tempfile::tempdir().unwrap().path())).unwrap()
}

#[tokio::test]
async fn the_default_gate_refuses_a_second_user() {
    let gate = PeerGate::default();
    let policy = GatePolicy::for_host(&undeclared_host(), &Env::default()).unwrap();
    let _tree = Tree::start(Supervisor::one_for_one("root").child(gate.child(policy)))
        .await
        .unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = listener.local_addr().unwrap();
    let _stream = as_stranger(|| TcpStream::connect(server).unwrap());
    let (_accepted, client) = listener.accept().unwrap();
    assert_eq!(
        gate.admit(Peer::Tcp { client, server }).await,
        Err(PeerRefused::Stranger(STRANGER))
    );
}

#[test]
fn a_client_refuses_a_port_that_a_second_user_holds() {
    let listener = as_stranger(|| TcpListener::bind("127.0.0.1:0").unwrap());
    let stream = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let check = || check_owner(&stream, &undeclared_host(), Duration::ZERO);
    assert!(matches!(check(), Err(OwnerError::Unaccepted { .. })));
    let _accepted = as_stranger(|| listener.accept().unwrap());
    assert!(matches!(
        check(),
        Err(OwnerError::Stranger { uid: STRANGER, .. })
    ));
}

#[test]
fn no_socket_is_bound_behind_a_second_users_directory_or_link() {
    let scratch = tempfile::tempdir_in("/tmp").unwrap();
    let at = |name| scratch.path().join(name);
    std::fs::create_dir(at("theirs")).unwrap();
    chown(at("theirs"), Some(STRANGER), None).unwrap();
    symlink(".", at("link")).unwrap();
    lchown(at("link"), Some(STRANGER), None).unwrap();
    for path in ["theirs/s", "theirs/sock/s", "link/sock/s"] {
        assert!(
            matches!(
                bind_unix_socket(&at(path)),
                Err(SocketError::ForeignOwner(_))
            ),
            "{path}"
        );
    }
}

#[tokio::test]
async fn a_tunnels_port_is_not_used_once_a_second_user_holds_it() {
    let listener = as_stranger(|| TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("http://{}", listener.local_addr().unwrap());
    let accepted = std::thread::spawn(move || as_stranger(|| listener.accept().unwrap()));
    let home = tempfile::tempdir().unwrap();
    let settings = stores::Settings::load(Env::with_home(&home)).unwrap();
    let dialer = fleet::Dialer::new(stores::LiveSettings::new(settings));
    let refusal = dialer.connect(&url.parse().unwrap()).await.err().unwrap();
    assert!(
        refusal.to_string().contains("nothing was sent"),
        "{refusal}"
    );
    accepted.join().unwrap();
}
