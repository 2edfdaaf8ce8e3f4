//! What identifies a host and a mesh: keys, fingerprints, and the tokens that carriers address.

use std::fmt;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use config::Paths;
use ed25519_dalek::{Signer, SigningKey, VerifyingKey};
use fiber::format::Format;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sha2::{Digest, Sha256};

/// The file is this, the version, a space, and the seed in hexadecimal.
const FILE_PREFIX: &str = "shuttle-host-key/";
const FORMAT: Format = Format(1);

#[derive(Debug, thiserror::Error)]
#[error("expected {0} hexadecimal digits")]
pub struct NotHex(usize);

/// Bytes that are hexadecimal wherever a person may read them.
macro_rules! hex_bytes {
    ($(#[$doc:meta])* $name:ident, $length:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub [u8; $length]);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&hex::encode(self.0))
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl FromStr for $name {
            type Err = NotHex;

            fn from_str(text: &str) -> Result<Self, NotHex> {
                let mut bytes = [0; $length];
                hex::decode_to_slice(text.trim(), &mut bytes).map_err(|_| NotHex(2 * $length))?;
                Ok(Self(bytes))
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                match serializer.is_human_readable() {
                    true => serializer.collect_str(self),
                    false => serializer.serialize_bytes(&self.0),
                }
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                use serde::de::Error;
                if deserializer.is_human_readable() {
                    return String::deserialize(deserializer)?.parse().map_err(D::Error::custom);
                }
                let bytes = <&[u8]>::deserialize(deserializer)?;
                bytes.try_into().map(Self).map_err(D::Error::custom)
            }
        }
    };
}

hex_bytes!(
    /// Names a mesh for life. Only its members know it, which keeps its tokens opaque.
    MeshId, 16
);
hex_bytes!(
    /// A host's Ed25519 key.
    PublicKey, 32
);
hex_bytes!(
    /// A digest of a public key, short enough for a command line.
    Fingerprint, 16
);
hex_bytes!(
    /// What a carrier knows a host or a mesh by. It reveals neither.
    Token, 16
);
hex_bytes!(
    /// Names one stay of a host in a mesh. A host that comes back has a new one.
    Admission, 16
);
hex_bytes!(Signature, 64);

pub(crate) fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system supplies random bytes");
    bytes
}

/// Prefixes what the bytes are for, so that nothing made for one purpose serves another.
fn for_purpose(purpose: &str, bytes: &[u8]) -> Vec<u8> {
    [b"shuttle/", purpose.as_bytes(), b"\0", bytes].concat()
}

fn short_digest(purpose: &str, bytes: &[u8]) -> [u8; 16] {
    let digest = Sha256::digest(for_purpose(purpose, bytes));
    std::array::from_fn(|index| digest[index])
}

impl MeshId {
    pub fn generate() -> Self {
        Self(random())
    }

    /// Names the mesh's own part of a hub or a repository.
    pub fn token(&self) -> Token {
        Token(short_digest("mesh-token/1", &self.0))
    }

    /// Names the mailbox of one of its hosts.
    pub fn mailbox(&self, host: &PublicKey) -> Token {
        Token(short_digest("mailbox/1", &[&self.0[..], &host.0].concat()))
    }
}

impl PublicKey {
    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint(short_digest("fingerprint/1", &self.0))
    }

    /// Whether this key signed `bytes` for `purpose`.
    pub fn signed(&self, purpose: &str, bytes: &[u8], signature: &Signature) -> bool {
        let signature = ed25519_dalek::Signature::from_bytes(&signature.0);
        let message = for_purpose(purpose, bytes);
        self.point()
            .is_some_and(|key| key.verify_strict(&message, &signature).is_ok())
    }

    /// False for bytes that are no key, or one that anybody could sign for.
    pub fn is_sound(&self) -> bool {
        self.point().is_some()
    }

    pub(crate) fn for_sealing(&self) -> Option<crypto_box::PublicKey> {
        Some(self.point()?.to_montgomery().to_bytes().into())
    }

    fn point(&self) -> Option<VerifyingKey> {
        let key = VerifyingKey::from_bytes(&self.0).ok();
        key.filter(|key| !key.is_weak())
    }
}

#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    #[error("cannot use the host key {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("other users can reach the host key; run `chmod 600 {}`", .0.display())]
    Exposed(PathBuf),
    #[error("{0}")]
    Newer(io::Error),
    #[error("{} is damaged; restore it, or remove it and join the mesh again", .0.display())]
    Unreadable(PathBuf),
}

/// This host's secret key.
#[derive(Clone)]
pub struct HostKey(SigningKey);

impl HostKey {
    pub fn generate() -> Self {
        Self::from_seed(random())
    }

    pub fn from_seed(seed: [u8; 32]) -> Self {
        Self(SigningKey::from_bytes(&seed))
    }

    /// Reads the key in the data directory, and makes it on first use.
    pub fn load_or_create(paths: &Paths) -> Result<Self, KeyError> {
        let path = paths.data_dir.join("host.key");
        let read = || {
            if !path.try_exists()? {
                paths.create_data_dir()?;
                Self::generate().save_unless_present(&paths.data_dir, &path)?;
            }
            Ok((path.metadata()?.permissions().mode(), std::fs::read(&path)?))
        };
        let (mode, bytes) = match read() {
            Ok(found) => found,
            Err(cause) => return Err(KeyError::Io { path, cause }),
        };
        if mode & 0o077 != 0 {
            return Err(KeyError::Exposed(path));
        }
        let text = String::from_utf8_lossy(&bytes);
        let mut words = text.split_whitespace();
        let version = (words.next()).and_then(|word| word.strip_prefix(FILE_PREFIX)?.parse().ok());
        if let Some(Err(newer)) = version.map(|version| FORMAT.check(version)) {
            return Err(KeyError::Newer(newer.at(&path)));
        }
        let mut seed = [0; 32];
        match version.and(words.next()) {
            Some(digits) if hex::decode_to_slice(digits, &mut seed).is_ok() => {
                Ok(Self::from_seed(seed))
            }
            _ => Err(KeyError::Unreadable(path)),
        }
    }

    /// Of two processes that race, both end up with the winner's key.
    fn save_unless_present(&self, dir: &Path, path: &Path) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(dir)?;
        writeln!(
            file,
            "{FILE_PREFIX}{} {}",
            FORMAT.0,
            hex::encode(self.0.as_bytes())
        )?;
        file.as_file().sync_all()?;
        match file.persist_noclobber(path) {
            Err(failed) if failed.error.kind() != io::ErrorKind::AlreadyExists => Err(failed.error),
            _ => std::fs::File::open(dir)?.sync_all(),
        }
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.verifying_key().to_bytes())
    }

    /// `purpose` names the kind of thing signed and its version, as in `roster/1`.
    pub fn sign(&self, purpose: &str, bytes: &[u8]) -> Signature {
        Signature(self.0.sign(&for_purpose(purpose, bytes)).to_bytes())
    }

    pub(crate) fn for_unsealing(&self) -> crypto_box::SecretKey {
        self.0.to_scalar_bytes().into()
    }
}

impl fmt::Debug for HostKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HostKey({})", self.public().fingerprint())
    }
}
