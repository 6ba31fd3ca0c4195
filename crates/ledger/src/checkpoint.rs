//! Checkpoints: c2sp.org/tlog-checkpoint in a c2sp.org/signed-note, with Ed25519.

use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use ed25519_dalek::{Signer, Verifier};
pub use ed25519_dalek::{SigningKey, VerifyingKey};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::Hash;

/// The signature type of Ed25519 in a key's id.
const ED25519: u8 = 1;

/// The size and root of a journal's tree. It displays as the text that is signed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub origin: String,
    pub size: u64,
    pub root: Hash,
}

impl Checkpoint {
    pub fn sign(&self, node: &str, key: &SigningKey) -> Signature {
        let name = self.key_name(node);
        let mut bytes = key_id(&name, &key.verifying_key()).to_vec();
        bytes.extend(key.sign(self.to_string().as_bytes()).to_bytes());
        Signature { name, bytes }
    }

    pub(crate) fn key_name(&self, node: &str) -> String {
        format!("{}/{node}", self.origin)
    }
}

impl fmt::Display for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n{}\n{}", self.origin, self.size, BASE64_STANDARD.encode(self.root))
    }
}

/// One signature line of a note.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signature {
    pub(crate) name: String,
    /// The key's id, then the signature.
    bytes: Vec<u8>,
}

impl Signature {
    pub fn verifies(&self, text: &str, key: &VerifyingKey) -> bool {
        let signature = self.bytes.strip_prefix(&key_id(&self.name, key));
        let signature = signature.and_then(|bytes| ed25519_dalek::Signature::from_slice(bytes).ok());
        signature.is_some_and(|signature| key.verify(text.as_bytes(), &signature).is_ok())
    }
}

impl FromStr for Signature {
    type Err = &'static str;

    fn from_str(line: &str) -> Result<Self, Self::Err> {
        let read = || {
            let (name, encoded) = line.strip_prefix("— ")?.split_once(' ')?;
            Some(Self { name: name.into(), bytes: BASE64_STANDARD.decode(encoded).ok()? })
        };
        read().ok_or("not a signature line")
    }
}

fn key_id(name: &str, key: &VerifyingKey) -> [u8; 4] {
    let hash: Hash =
        Sha256::new().chain_update(name).chain_update([b'\n', ED25519]).chain_update(key).finalize().into();
    let [a, b, c, d, ..] = hash;
    [a, b, c, d]
}

/// A checkpoint with its signatures. It displays as the signed note, and only that spelling parses.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Note {
    pub checkpoint: Checkpoint,
    pub signatures: Vec<Signature>,
}

impl Note {
    /// What a seal's time stamps start from.
    pub fn digest(&self) -> Hash {
        Sha256::digest(self.to_string()).into()
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.checkpoint)?;
        self.signatures
            .iter()
            .try_for_each(|line| writeln!(f, "— {} {}", line.name, BASE64_STANDARD.encode(&line.bytes)))
    }
}

impl FromStr for Note {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let read = || {
            let mut lines = text.split_terminator('\n');
            let (origin, size) = (lines.next()?.into(), lines.next()?.parse().ok()?);
            let root = BASE64_STANDARD.decode(lines.next()?).ok()?.try_into().ok()?;
            let signatures = lines.skip(1).map(|line| line.parse().ok()).collect::<Option<_>>()?;
            Some(Self { checkpoint: Checkpoint { origin, size, root }, signatures })
        };
        read().filter(|note| note.to_string() == text).ok_or("not a signed checkpoint")
    }
}

impl From<Note> for String {
    fn from(note: Note) -> Self {
        note.to_string()
    }
}

impl TryFrom<String> for Note {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}
