//! Commands, outcomes and snapshots as bytes. The first byte of each tells its version.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Head, Image, Limit, Outcome, Proposal, Settings, Version, v1};

const COMMAND_V1: u8 = 0;
const COMMAND_V2: u8 = 1;
/// An outcome of version 1 has no such byte. It starts with its variant, from 0 to 5.
const OUTCOME_V2: u8 = 6;
const SNAPSHOT_V1: u8 = 1;
const SNAPSHOT_V2: u8 = 2;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the cluster's version cannot hold it")]
    TooNew,
    #[error("it needs a later release of mitr")]
    Unknown,
    #[error("release 0.1 restored it from a backup of a later release; restore that again with this one")]
    RestoredByOlder,
    #[error(transparent)]
    Damaged(#[from] postcard::Error),
}

fn after(tag: u8, value: &impl Serialize) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::with_capacity(1024);
    bytes.push(tag);
    Ok(postcard::to_extend(value, bytes)?)
}

fn read<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    Ok(postcard::from_bytes(bytes)?)
}

pub fn encode_command(proposal: Proposal, version: Version) -> Result<Vec<u8>, Error> {
    match version {
        Version::V1 => after(COMMAND_V1, &v1::Proposal::try_from(proposal)?),
        Version::V2 => after(COMMAND_V2, &proposal),
    }
}

pub fn decode_command(bytes: &[u8]) -> Result<Proposal, Error> {
    match bytes {
        [COMMAND_V1, rest @ ..] => read::<v1::Proposal>(rest).map(Into::into),
        [COMMAND_V2, rest @ ..] => read(rest),
        _ => Err(Error::Unknown),
    }
}

pub fn encode_outcome(outcome: Outcome, version: Version) -> Result<Vec<u8>, Error> {
    match version {
        Version::V1 => Ok(postcard::to_stdvec(&v1::Outcome::from(outcome))?),
        Version::V2 => after(OUTCOME_V2, &outcome),
    }
}

pub fn decode_outcome(bytes: &[u8]) -> Result<Outcome, Error> {
    match bytes {
        [OUTCOME_V2, rest @ ..] => read(rest),
        _ => read::<v1::Outcome>(bytes).map(Into::into),
    }
}

/// Writes a state, and the journal's head at the same position, in the state's own version.
pub fn write_snapshot(head: &Head, image: Image, out: &mut dyn Write) -> io::Result<()> {
    match image.live.settings.version() {
        Version::V1 => write(&(SNAPSHOT_V1, head, v1::Image::from(image)), out),
        Version::V2 => write(&(SNAPSHOT_V2, head, image), out),
    }
}

fn write(value: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    // postcard writes a digest byte by byte, and a call through `dyn` for each would double the time.
    let mut out = BufWriter::new(out);
    // It hides why a write failed, but flushing fails for the same cause.
    let encoded = postcard::to_io(value, &mut out).map(drop);
    out.flush().and(encoded.map_err(io::Error::other))
}

pub fn snapshot_head(bytes: &[u8]) -> Result<Head, Error> {
    match bytes {
        [SNAPSHOT_V1 | SNAPSHOT_V2, rest @ ..] => read(rest),
        _ => Err(Error::Unknown),
    }
}

/// Whether a snapshot's version has no detached texts.
pub fn is_first_version(snapshot: &[u8]) -> bool {
    snapshot.first() == Some(&SNAPSHOT_V1)
}

pub fn decode_snapshot(bytes: &[u8]) -> Result<(Head, Image), Error> {
    match bytes {
        [SNAPSHOT_V1, rest @ ..] => {
            let ((head, image), rest) = postcard::take_from_bytes::<(Head, v1::Image)>(rest)?;
            match image.live.settings.version() {
                Version::V1 => Ok((head, image.into())),
                _ if rest.starts_with(&[SNAPSHOT_V2]) => decode_snapshot(rest),
                _ => Err(Error::RestoredByOlder),
            }
        }
        [SNAPSHOT_V2, rest @ ..] => read(rest),
        _ => Err(Error::Unknown),
    }
}

/// A snapshot that release 0.1's `cluster backup` can check against the journal, whatever its version.
///
/// That command reads a snapshot of version 1, and ignores what follows. So a later one comes after an empty state
/// whose `version_min` keeps 0.1 from serving it.
pub fn write_backup(head: &Head, image: Image, out: &mut dyn Write) -> io::Result<()> {
    if image.live.settings.version() > Version::V1 {
        let mut settings = Settings::default();
        settings.set(Limit::VersionMin, Version::V2.number()).map_err(io::Error::other)?;
        let live = v1::Live { settings: Arc::new(settings), ..Default::default() };
        write(&(SNAPSHOT_V1, head, v1::Image { live, ..Default::default() }), out)?;
    }
    write_snapshot(head, image, out)
}
