//! OpenTimestamps proofs.

mod bounds;
mod headers;

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
pub use headers::{Block, Headers};
use opentimestamps::attestation::Attestation;
use opentimestamps::op::Op;
use opentimestamps::ser::{Deserializer, DigestType, Serializer};
use opentimestamps::timestamp::{Step, StepData, Timestamp};
use serde::{Deserialize, Serialize};

use crate::Hash;

const FILE_MAX_BYTES: usize = 64 << 10;
/// The magic bytes and version 1.
const FILE_START: &[u8] = b"\0OpenTimestamps\0\0Proof\0\xbf\x89\xe2\xe8\x84\xe8\x92\x94\x01";

#[derive(Debug, thiserror::Error)]
#[error("not a usable OpenTimestamps proof: {0}")]
pub struct BadProof(String);

impl From<&str> for BadProof {
    fn from(why: &str) -> Self {
        Self(why.into())
    }
}

impl From<opentimestamps::error::Error> for BadProof {
    fn from(error: opentimestamps::error::Error) -> Self {
        Self(error.to_string())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Pending,
    /// It names a Bitcoin block. Only [`Headers`] can say whether that is true.
    Attested,
}

/// A detached proof: the paths from a file's digest to its attestations. In JSON it is the `.ots` file in base64.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Stamp {
    digest_type: DigestType,
    digest: Vec<u8>,
    paths: Vec<Path>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Path {
    operations: Vec<Op>,
    /// What the operations make of the digest.
    message: Vec<u8>,
    attestation: Attestation,
}

/// A SHA-256 digest on its way to a calendar, hidden by a nonce.
pub struct Submission {
    pub digest: Hash,
    pub nonce: [u8; 16],
}

impl Submission {
    /// What the calendar is sent.
    pub fn message(&self) -> Vec<u8> {
        self.operations().iter().fold(self.digest.into(), |message, operation| operation.execute(&message))
    }

    /// The proof that a calendar's reply makes.
    pub fn stamp(&self, reply: &[u8]) -> Result<Stamp, BadProof> {
        let paths = read_paths(reply, &self.operations(), self.message())?;
        Stamp { digest_type: DigestType::Sha256, digest: self.digest.into(), paths }.checked()
    }

    fn operations(&self) -> [Op; 2] {
        [Op::Append(self.nonce.into()), Op::Sha256]
    }
}

impl Stamp {
    /// Reads an `.ots` file.
    pub fn from_file(bytes: &[u8]) -> Result<Self, BadProof> {
        if bytes.len() > FILE_MAX_BYTES {
            return Err("it is too long".into());
        }
        let (tag, rest) =
            bytes.strip_prefix(FILE_START).and_then(<[u8]>::split_first).ok_or("its header is unknown")?;
        let digest_type = DigestType::from_tag(*tag)?;
        let (digest, rest) = rest.split_at_checked(digest_type.digest_len()).ok_or("it ends too early")?;
        Ok(Self { digest_type, digest: digest.into(), paths: read_paths(rest, &[], digest.into())? })
    }

    pub fn to_file(&self) -> Vec<u8> {
        let mut bytes = [FILE_START, &[self.digest_type.to_tag()], &self.digest].concat();
        write_paths(&self.paths.iter().collect::<Vec<_>>(), 0, &mut bytes);
        bytes
    }

    pub fn digest(&self) -> &[u8] {
        &self.digest
    }

    /// Whether it stamps a file with these bytes.
    pub fn is_of(&self, bytes: &[u8]) -> bool {
        let hash = match self.digest_type {
            DigestType::Sha1 => Op::Sha1,
            DigestType::Sha256 => Op::Sha256,
            DigestType::Ripemd160 => Op::Ripemd160,
        };
        hash.execute(bytes) == self.digest
    }

    pub fn status(&self) -> Status {
        if self.bitcoin().next().is_some() { Status::Attested } else { Status::Pending }
    }

    /// Each block height that it names, with what that block's Merkle root must be.
    pub fn bitcoin(&self) -> impl Iterator<Item = (u64, &[u8])> {
        self.paths.iter().filter_map(|path| match path.attestation {
            Attestation::Bitcoin { height } => Some((height as u64, path.message.as_slice())),
            _ => None,
        })
    }

    /// Each calendar that promised an attestation, with the message to ask it for.
    pub fn pending(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.paths.iter().filter_map(|path| match &path.attestation {
            Attestation::Pending { uri } => Some((uri.as_str(), path.message.as_slice())),
            _ => None,
        })
    }

    /// The proof with a calendar's reply for one of its pending messages added.
    pub fn upgraded(&self, message: &[u8], reply: &[u8]) -> Result<Self, BadProof> {
        let path = self.paths.iter().find(|path| path.message == message).ok_or("it lacks that message")?;
        let mut upgraded = self.clone();
        upgraded.paths.extend(read_paths(reply, &path.operations, message.into())?);
        upgraded.checked()
    }

    /// Adds the paths of another proof of the same digest. Different paths to one block are all kept.
    pub fn merge(&mut self, other: Self) -> Result<(), BadProof> {
        if other.digest != self.digest {
            return Err("it is for another digest".into());
        }
        for path in other.paths {
            if !self.paths.contains(&path) {
                self.paths.push(path);
            }
        }
        Ok(())
    }

    /// Joined paths can pass a limit that neither part did.
    fn checked(self) -> Result<Self, BadProof> {
        Self::from_file(&self.to_file())
    }
}

/// The paths of a bare timestamp of `message`, each led by the operations that made the message.
fn read_paths(bytes: &[u8], lead: &[Op], message: Vec<u8>) -> Result<Vec<Path>, BadProof> {
    fn collect(step: Step, operations: &mut Vec<Op>, paths: &mut Vec<Path>) {
        let depth = operations.len();
        match step.data {
            StepData::Attestation(attestation) => {
                paths.push(Path { operations: operations.clone(), message: step.output, attestation });
            }
            StepData::Op(operation) => operations.push(operation),
            StepData::Fork => {}
        }
        step.next.into_iter().for_each(|next| collect(next, operations, paths));
        operations.truncate(depth);
    }
    let checked = bounds::check(bytes, message.len())?;
    let timestamp = Timestamp::deserialize(&mut Deserializer::new(checked.as_slice()), message)?;
    let mut paths = Vec::new();
    collect(timestamp.first_step, &mut lead.to_vec(), &mut paths);
    let no_root =
        |path: &Path| matches!(path.attestation, Attestation::Bitcoin { .. }) && path.message.len() != 32;
    if paths.iter().any(no_root) {
        Err("what it gives as a block's Merkle root is not 32 bytes".into())
    } else {
        Ok(paths)
    }
}

/// Writes paths that share their first `depth` operations. Equal branches must be joined, as readers keep only one.
fn write_paths(paths: &[&Path], depth: usize, out: &mut Vec<u8>) {
    let mut branches: BTreeMap<Vec<u8>, Vec<&Path>> = BTreeMap::new();
    for path in paths {
        let mut step = Serializer::new(Vec::new());
        let operation = path.operations.get(depth);
        // Writing to a vector cannot fail.
        let _ = match operation {
            Some(operation) => operation.serialize(&mut step),
            None => step.write_byte(0).and_then(|()| path.attestation.serialize(&mut step)),
        };
        branches.entry(step.into_inner()).or_default().extend(operation.map(|_| path));
    }
    while let Some((step, onward)) = branches.pop_first() {
        out.extend((!branches.is_empty()).then_some(0xff));
        out.extend(step);
        write_paths(&onward, depth + 1, out);
    }
}

impl From<Stamp> for String {
    fn from(stamp: Stamp) -> Self {
        BASE64_STANDARD.encode(stamp.to_file())
    }
}

impl TryFrom<String> for Stamp {
    type Error = BadProof;

    fn try_from(text: String) -> Result<Self, BadProof> {
        Self::from_file(&BASE64_STANDARD.decode(text).map_err(|_| "it is not base64")?)
    }
}
