//! Segments: runs of the journal that end at a signed checkpoint, kept as objects that are written once.
//!
//! `docs/journal-format.md` defines the objects.

mod archive;
mod catalogue;
mod cut;
mod gzip;
mod stored;

use std::io;
use std::ops::Range;

pub use archive::{Archive, Source};
pub use catalogue::{Catalogue, Link, Place, Retired};
pub use cut::{Cut, Written, past_retirement};
use serde::{Deserialize, Serialize};
pub(crate) use stored::Stored;

use crate::Hash;
use crate::checkpoint::Note;

/// The endings of a segment's objects, in the order in which they are written and deleted.
pub const LINES: &str = ".jsonl.gz";
pub(crate) const PREFACE: &str = ".preface.gz";
pub(crate) const INDEX: &str = ".index";
pub const ENDINGS: [&str; 3] = [LINES, PREFACE, INDEX];
/// How the name of a restored cluster's folder starts, before its first segment's number. It lies in the folder of
/// the segments that it goes on from.
pub(crate) const RESTORED: &str = "restored-";
pub(crate) const FORMAT: u32 = 1;

/// A folder or a bucket. Its methods block.
pub trait Objects: Send + Sync {
    /// Does nothing if the name is taken.
    fn create(&self, name: &str, bytes: Vec<u8>) -> io::Result<()>;
    /// The whole object, unless a range is given.
    fn get(&self, name: &str, range: Option<Range<u64>>) -> io::Result<Vec<u8>>;
    /// Does nothing if there is no such object.
    fn delete(&self, name: &str) -> io::Result<()>;
}

/// The first line of a segment's preface object.
#[derive(Serialize, Deserialize)]
pub(crate) struct Label {
    pub(crate) segment: u32,
    pub(crate) name: String,
    /// The `seq` of its first record.
    pub(crate) first: u64,
    /// Of its lines.
    #[serde(with = "hex")]
    pub(crate) sha256: Hash,
    /// The checkpoint at its end.
    pub(crate) closing: Note,
}
