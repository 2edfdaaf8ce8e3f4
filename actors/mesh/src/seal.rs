//! Parcels: batches of frames, signed by one host and sealed to another.
//!
//! On the wire a parcel is a mark, a version, and libsodium's sealed box around the signature and
//! the contents. Opening one does not detect a replay: the ledger does, by the ids in its frames.

use crypto_box::aead::OsRng;
use fiber::format::Format;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::keys::{HostKey, MeshId, PublicKey, Signature};

const MARK: &[u8] = b"\0SP";
const VERSION: u8 = 1;
const PURPOSE: &str = "parcel/1";

/// What a parcel's frames may add up to, each counted with [`FRAME_OVERHEAD`].
pub const CAPACITY: usize = 512 * 1024;
/// The most that a frame's length takes to write.
pub const FRAME_OVERHEAD: usize = 3;
/// The most that a carrier moves at once: a full parcel, with room to be wrapped for a relay.
pub const MAX_SEALED: usize = CAPACITY + 4096;
/// How long past its expiry a parcel still opens, since clocks differ.
pub const CLOCK_SLACK: SignedDuration = SignedDuration::from_hours(1);

/// All of it is signed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parcel {
    pub mesh: MeshId,
    pub sender: PublicKey,
    pub recipient: PublicKey,
    #[serde(with = "jiff::fmt::serde::timestamp::nanosecond::required")]
    pub expires: Timestamp,
    pub frames: Vec<Vec<u8>>,
}

/// What the roster says of a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Member,
    Revoked,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SealError {
    #[error("a parcel holds {CAPACITY} bytes, and these frames take {0}")]
    TooLarge(usize),
    #[error("the recipient's key is not a sound Ed25519 key")]
    BadRecipient,
}

/// Why a parcel was not opened.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, thiserror::Error,
)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    #[error("it is not a parcel")]
    Malformed,
    #[error("it is from a newer shuttle; upgrade this host")]
    Newer,
    #[error("it was altered on the way, or sealed for another host")]
    Altered,
    #[error("its sender did not sign it for this host")]
    Forged,
    #[error("it belongs to another mesh")]
    OtherMesh,
    #[error("its sender is not in the roster")]
    UnknownSender,
    #[error("its sender has been revoked")]
    RevokedSender,
    #[error("it has expired")]
    Expired,
}

impl Parcel {
    /// `key` must be the sender's, or the recipient finds the parcel forged.
    pub fn seal(&self, key: &HostKey) -> Result<Vec<u8>, SealError> {
        let sizes = self.frames.iter().map(|frame| frame.len() + FRAME_OVERHEAD);
        let size = sizes.sum();
        if size > CAPACITY {
            return Err(SealError::TooLarge(size));
        }
        let contents = postcard::to_allocvec(self).expect("a parcel is plain data");
        let signed = [&key.sign(PURPOSE, &contents).0[..], &contents].concat();
        seal_to(&self.recipient, &signed)
    }

    /// Opens a parcel sent to `key` within `mesh`. Nothing in it is believed before its signature is.
    pub fn open(
        sealed: &[u8],
        key: &HostKey,
        mesh: MeshId,
        standing: impl FnOnce(&PublicKey) -> Standing,
        now: Timestamp,
    ) -> Result<Self, Refusal> {
        let signed = unseal(sealed, key)?;
        let (signature, contents) = signed.split_first_chunk().ok_or(Refusal::Malformed)?;
        let parcel: Self = postcard::from_bytes(contents).map_err(|_| Refusal::Malformed)?;
        let signature = Signature(*signature);
        if parcel.recipient != key.public() || !parcel.sender.signed(PURPOSE, contents, &signature)
        {
            return Err(Refusal::Forged);
        }
        if parcel.mesh != mesh {
            return Err(Refusal::OtherMesh);
        }
        match standing(&parcel.sender) {
            Standing::Unknown => Err(Refusal::UnknownSender),
            Standing::Revoked => Err(Refusal::RevokedSender),
            _ if now.duration_since(parcel.expires) > CLOCK_SLACK => Err(Refusal::Expired),
            Standing::Member => Ok(parcel),
        }
    }
}

pub(crate) fn seal_to(recipient: &PublicKey, signed: &[u8]) -> Result<Vec<u8>, SealError> {
    let recipient = recipient.for_sealing().ok_or(SealError::BadRecipient)?;
    let sealed = recipient.seal(&mut OsRng, signed);
    let sealed = sealed.map_err(|_| SealError::TooLarge(signed.len()))?;
    Ok([MARK, &[VERSION], &sealed].concat())
}

pub(crate) fn unseal(sealed: &[u8], key: &HostKey) -> Result<Vec<u8>, Refusal> {
    match sealed.strip_prefix(MARK).and_then(<[u8]>::split_first) {
        Some((&version, _)) if Format(VERSION.into()).check(version.into()).is_err() => {
            Err(Refusal::Newer)
        }
        Some((&VERSION, boxed)) if sealed.len() <= MAX_SEALED => {
            let opened = key.for_unsealing().unseal(boxed);
            opened.map_err(|_| Refusal::Altered)
        }
        _ => Err(Refusal::Malformed),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recipient_cannot_pass_a_parcel_on_as_if_sent_to_another() {
        let [ana, bo, cy] = [1, 2, 3].map(|seed| HostKey::from_seed([seed; 32]));
        let (mesh, now) = (MeshId([7; 16]), Timestamp::UNIX_EPOCH);
        let parcel = Parcel {
            mesh,
            sender: ana.public(),
            recipient: bo.public(),
            expires: now,
            frames: vec![b"yes".to_vec()],
        };
        let signed = unseal(&parcel.seal(&ana).unwrap(), &bo).unwrap();
        let passed_on = seal_to(&cy.public(), &signed).unwrap();
        let opened = Parcel::open(&passed_on, &cy, mesh, |_| Standing::Member, now);
        assert_eq!(opened, Err(Refusal::Forged));
    }
}
