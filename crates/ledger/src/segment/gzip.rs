//! Objects made of gzip members. Any reader of gzip joins them, and a node can fetch and check one alone.

use std::io::{self, Read, Write};
use std::ops::Range;

use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Objects;
use crate::{Error, Hash, Result};

/// A record is mostly hashes, so higher levels gain little for their time.
const LEVEL: u32 = 3;
const OTHER_BYTES: &str = "it holds other bytes than were written";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Member {
    /// Its place among the joined contents, and in the object.
    pub(super) plain: Range<u64>,
    packed: Range<u64>,
    /// Of its contents.
    #[serde(with = "hex")]
    sha256: Hash,
}

/// An object as it was read.
pub(super) struct Unpacked {
    pub(super) plain: Vec<u8>,
    pub(super) members: Vec<Member>,
}

pub(super) fn failed(name: &str, why: impl std::fmt::Display) -> Error {
    Error::Archive(format!("{name}: {why}"))
}

pub(super) fn differs(name: &str) -> Error {
    failed(name, OTHER_BYTES)
}

/// Writes an object unless its name is taken, and reads back what it holds.
pub(super) fn put<'a>(
    objects: &dyn Objects,
    name: &str,
    pieces: impl IntoIterator<Item = &'a [u8]>,
    bytes_max: u64,
) -> Result<Unpacked> {
    let mut packed = Vec::new();
    for piece in pieces {
        let mut member = GzEncoder::new(&mut packed, Compression::new(LEVEL));
        member.write_all(piece).and_then(|()| member.finish())?;
    }
    objects.create(name, packed).map_err(|why| failed(name, why))?;
    get(objects, name, bytes_max)
}

/// Fails unless the object then holds exactly these pieces.
pub(super) fn put_exactly<const N: usize>(
    objects: &dyn Objects,
    name: &str,
    pieces: [&[u8]; N],
) -> Result<[Member; N]> {
    let wanted = pieces.concat();
    let Unpacked { plain, members } = put(objects, name, pieces, wanted.len() as u64)?;
    let is_same =
        plain == wanted && members.iter().zip(pieces).all(|(it, piece)| it.bytes() == piece.len() as u64);
    members.try_into().ok().filter(|_| is_same).ok_or_else(|| differs(name))
}

pub(super) fn get(objects: &dyn Objects, name: &str, bytes_max: u64) -> Result<Unpacked> {
    let packed = objects.get(name, None).map_err(|why| failed(name, why))?;
    unpack(&packed, bytes_max).map_err(|_| differs(name))
}

fn unpack(packed: &[u8], bytes_max: u64) -> io::Result<Unpacked> {
    let (mut rest, mut plain, mut members) = (packed, Vec::new(), Vec::new());
    while !rest.is_empty() {
        let (start, packed_start) = (plain.len(), packed.len() - rest.len());
        GzDecoder::new(&mut rest).take(bytes_max + 1 - start as u64).read_to_end(&mut plain)?;
        if plain.len() as u64 > bytes_max {
            return Err(io::ErrorKind::InvalidData.into());
        }
        members.push(Member {
            plain: start as u64..plain.len() as u64,
            packed: packed_start as u64..(packed.len() - rest.len()) as u64,
            sha256: Sha256::digest(plain.split_at(start).1).into(),
        });
    }
    Ok(Unpacked { plain, members })
}

impl Member {
    fn bytes(&self) -> u64 {
        self.plain.end - self.plain.start
    }

    pub(super) fn fetch(&self, objects: &dyn Objects, name: &str) -> Result<Vec<u8>> {
        let packed = objects.get(name, Some(self.packed.clone())).map_err(|why| failed(name, why))?;
        match unpack(&packed, self.bytes()) {
            Ok(Unpacked { plain, members }) if matches!(&members[..], [one] if one.sha256 == self.sha256) => {
                Ok(plain)
            }
            _ => Err(differs(name)),
        }
    }
}
