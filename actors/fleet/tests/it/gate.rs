use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use config::{Env, HostConfig};
use fleet::{GatePolicy, OwnerError, Peer, PeerGate, PeerRefused, PolicyError, check_owner};
use runtime::{Supervisor, Tree};

fn me() -> u32 {
    nix::unistd::geteuid().as_raw()
}

fn host(settings: &str) -> HostConfig {
    let home = tempfile::tempdir().unwrap();
    let file = home.path().join("host.json");
    std::fs::write(&file, settings).unwrap();
    HostConfig::load(&Env::with_home("/home/u").with("SHUTTLE_HOST_CONFIG_FILE", file)).unwrap()
}

fn policy(settings: &str, peer_uid: &str) -> Result<GatePolicy, PolicyError> {
    GatePolicy::for_host(
        &host(settings),
        &Env::default().with("SHUTTLE_PEER_UID", peer_uid),
    )
}

const SHARED_ON_TCP: &str = r#"{"class": "shared-multi-user", "listen": "tcp://127.0.0.1:4000"}"#;

#[test]
fn the_class_says_who_is_admitted() {
    let owner_root_stranger =
        |settings| [1000, 0, 1001].map(|uid| policy(settings, "1000").unwrap().admits(uid));
    assert_eq!(owner_root_stranger("{}"), [true, true, false]);
    assert_eq!(owner_root_stranger(SHARED_ON_TCP), [true, false, false]);
    assert_eq!(
        owner_root_stranger(r#"{"class": "single-user"}"#),
        [true, true, true]
    );
    assert_eq!(
        policy("{}", "").unwrap(),
        GatePolicy::Uid {
            uid: me(),
            is_overridden: false,
            admits_root: true
        }
    );
    assert_eq!(
        policy(r#"{"class": "exposed"}"#, "").unwrap(),
        GatePolicy::Open
    );
}

#[test]
fn unsafe_settings_stop_the_boot() {
    let exposed = r#"{"class": "exposed", "listen": "tcp://127.0.0.1:4000"}"#;
    assert!(matches!(
        policy(exposed, ""),
        Err(PolicyError::ExposedOnTcp(_))
    ));
    assert!(matches!(
        policy(SHARED_ON_TCP, "me"),
        Err(PolicyError::BadUid(_))
    ));
}

async fn gate_for(uid: u32) -> (PeerGate, Tree) {
    let gate = PeerGate::default();
    let child = gate.child(policy(SHARED_ON_TCP, &uid.to_string()).unwrap());
    (
        gate,
        Tree::start(Supervisor::one_for_one("root").child(child))
            .await
            .unwrap(),
    )
}

#[tokio::test]
async fn the_gate_admits_its_own_user_alone() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = listener.local_addr().unwrap();
    let stream = TcpStream::connect(server).unwrap();
    let (_accepted, client) = listener.accept().unwrap();
    let peer = Peer::Tcp { client, server };

    let (mine, _tree) = gate_for(me()).await;
    let (theirs, _other_tree) = gate_for(me() + 1).await;
    assert_eq!(
        mine.admit(peer).await,
        Ok(fleet::PeerFacts::Tcp { uid: Some(me()) })
    );
    assert_eq!(theirs.admit(peer).await, Err(PeerRefused::Stranger(me())));
    drop(stream);
    assert_eq!(mine.admit(peer).await, Err(PeerRefused::NoOwner));
}

#[tokio::test(start_paused = true)]
async fn nobody_gets_in_while_the_gate_is_down() {
    let (gate, tree) = gate_for(me()).await;
    assert_eq!(gate.admit(Peer::Unix).await, Ok(fleet::PeerFacts::Unix));
    tree.shutdown().await;
    assert_eq!(gate.admit(Peer::Unix).await, Err(PeerRefused::GateDown));
}

#[test]
fn a_client_trusts_a_port_only_once_its_own_user_has_accepted() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let stream = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let check = |settings| check_owner(&stream, &host(settings), Duration::ZERO);
    assert!(matches!(check("{}"), Err(OwnerError::Unaccepted { .. })));
    check(r#"{"class": "single-user"}"#).unwrap();
    let _accepted = listener.accept().unwrap();
    check("{}").unwrap();
    check(SHARED_ON_TCP).unwrap();
}
