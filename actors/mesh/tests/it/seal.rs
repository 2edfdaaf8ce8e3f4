use std::os::unix::fs::PermissionsExt;

use config::Env;
use jiff::{SignedDuration, Timestamp};
use mesh::keys::{HostKey, KeyError, MeshId, PublicKey};
use mesh::seal::{CAPACITY, FRAME_OVERHEAD, MAX_SEALED, Parcel, Refusal, SealError, Standing};

const MESH: MeshId = MeshId([7; 16]);
const NOW: Timestamp = Timestamp::constant(1_800_000_000, 5);

fn key(seed: u8) -> HostKey {
    HostKey::from_seed([seed; 32])
}

fn parcel(change: impl FnOnce(&mut Parcel)) -> Parcel {
    let mut parcel = Parcel {
        mesh: MESH,
        sender: key(1).public(),
        recipient: key(2).public(),
        expires: NOW,
        frames: vec![b"the plan for tonight".to_vec(), Vec::new()],
    };
    change(&mut parcel);
    parcel
}

fn open(sealed: &[u8]) -> Result<Parcel, Refusal> {
    let standing = |sender: &PublicKey| match sender {
        it if *it == key(1).public() => Standing::Member,
        it if *it == key(3).public() => Standing::Revoked,
        _ => Standing::Unknown,
    };
    Parcel::open(sealed, &key(2), MESH, standing, NOW)
}

#[test]
fn a_parcel_opens_for_its_recipient_and_shows_nothing_on_the_way() {
    let parcel = parcel(|_| {});
    let sealed = parcel.seal(&key(1)).unwrap();
    let (sender, recipient) = (parcel.sender.0, parcel.recipient.0);
    for secret in [&parcel.frames[0][..], &MESH.0, &sender, &recipient] {
        assert!(!sealed.windows(secret.len()).any(|part| part == secret));
    }
    assert_eq!(open(&sealed), Ok(parcel));
}

#[test]
fn each_kind_of_bad_parcel_is_told_apart() {
    let check = |signer, change: fn(&mut Parcel), expected| {
        let sealed = parcel(change).seal(&key(signer)).unwrap();
        assert_eq!(open(&sealed).err(), expected);
    };
    use Refusal::*;
    check(4, |_| {}, Some(Forged));
    check(4, |it| it.sender = key(3).public(), Some(Forged));
    check(4, |it| it.sender = key(4).public(), Some(UnknownSender));
    check(3, |it| it.sender = key(3).public(), Some(RevokedSender));
    check(1, |it| it.recipient = key(3).public(), Some(Altered));
    check(1, |it| it.mesh = MeshId([8; 16]), Some(OtherMesh));
    check(1, |it| it.expires = Timestamp::MIN, Some(Expired));
    check(
        1,
        |it| it.expires -= SignedDuration::from_mins(61),
        Some(Expired),
    );
    check(1, |it| it.expires -= SignedDuration::from_mins(59), None);
    check(1, |it| it.expires = Timestamp::MAX, None);

    let mut sealed = parcel(|_| {}).seal(&key(1)).unwrap();
    sealed[3] += 1;
    assert_eq!(open(&sealed), Err(Newer));
    assert_eq!(open(b""), Err(Malformed));
    assert_eq!(open(b"{\"hello\": 1}"), Err(Malformed));
}

#[test]
fn no_damaged_parcel_opens() {
    let sealed = parcel(|_| {}).seal(&key(1)).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..30 {
        let (mut flipped, at) = (sealed.clone(), random.usize(4..sealed.len()));
        flipped[at] ^= 1 << random.u8(..8);
        assert_eq!(open(&flipped), Err(Refusal::Altered), "byte {at}");
        assert_eq!(open(&sealed[..at]), Err(Refusal::Altered), "cut at {at}");
    }
}

#[test]
fn a_full_parcel_fits_a_carrier_and_a_fuller_one_is_refused() {
    let mut full = parcel(|it| it.frames = vec![vec![0xff; CAPACITY - FRAME_OVERHEAD]]);
    let sealed = full.seal(&key(1)).unwrap();
    assert!(sealed.len() < MAX_SEALED);
    assert!(open(&sealed).unwrap() == full);
    full.frames[0].push(0);
    assert_eq!(full.seal(&key(1)), Err(SealError::TooLarge(CAPACITY + 1)));
}

#[test]
fn nothing_is_sealed_to_a_key_that_anyone_could_open_with() {
    let weak = parcel(|it| it.recipient = PublicKey([0; 32]));
    assert_eq!(weak.seal(&key(1)), Err(SealError::BadRecipient));
}

#[test]
fn a_signature_serves_one_purpose_and_a_token_one_mesh() {
    let (host, signature) = (key(1).public(), key(1).sign("roster/1", b"x"));
    assert!(host.signed("roster/1", b"x", &signature));
    assert!(!host.signed("parcel/1", b"x", &signature));
    assert_ne!(MESH.mailbox(&host), MeshId([8; 16]).mailbox(&host));
    assert_ne!(MESH.mailbox(&host), MESH.mailbox(&key(2).public()));
    let json = serde_json::to_value(host).unwrap();
    assert_eq!(json, host.to_string());
    assert_eq!(serde_json::from_value::<PublicKey>(json).unwrap(), host);
}

#[test]
fn the_host_key_is_made_once_kept_private_and_never_replaced() {
    let home = tempfile::tempdir().unwrap();
    let paths = Env::with_home(home.path()).paths();
    let load = || HostKey::load_or_create(&paths).map(|key| key.public());
    let keys = std::thread::scope(|scope| {
        [(); 4]
            .map(|()| scope.spawn(load))
            .map(|racer| racer.join().unwrap().unwrap())
    });
    assert_eq!(keys, [load().unwrap(); 4]);

    let file = paths.data_dir.join("host.key");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    std::fs::write(&file, "shuttle-host-key/2 abc").unwrap();
    assert!(matches!(load(), Err(KeyError::Newer(_))));
    assert_eq!(std::fs::read(&file).unwrap(), b"shuttle-host-key/2 abc");
    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o644)).unwrap();
    assert!(matches!(load(), Err(KeyError::Exposed(_))));
}
