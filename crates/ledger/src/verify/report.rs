use crate::Hash;
use crate::checkpoint::Note;
use crate::stamp::{Block, Headers, Stamp};

/// Why a file does not hold.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("TAMPERED at seq {seq}: {why}")]
    Tampered { seq: u64, why: String },
    #[error("UNREADABLE: {0}")]
    Unreadable(String),
}

impl Fault {
    pub(super) fn at<Why: Into<String>>(seq: u64) -> impl Fn(Why) -> Self {
        move |why| Self::Tampered { seq, why: why.into() }
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}

/// What was found in a file with no fault.
#[derive(Debug, Default)]
pub struct Report {
    /// For a journal, one more than the last `seq`.
    pub records: u64,
    pub genesis: Hash,
    pub genesis_trusted: bool,
    /// The `seq` of a `restore` record that the user trusts, if the genesis's hash was not given with it.
    pub trusted_without_genesis: Option<u64>,
    pub checkpoints: u64,
    /// The size of the last checkpoint.
    pub signed: u64,
    /// The first record past the last checkpoint that is no checkpoint itself.
    pub first_unsigned: Option<u64>,
    /// The `seq` and leaf hash of a `restore` record whose keys nobody vouched for.
    pub unvouched_restore: Option<(u64, Hash)>,
    pub seals: Vec<Sealed>,
    pub signatures: Tally,
    /// For an extract: its `export` record.
    pub export: Option<String>,
    /// For an extract: how many records came with their detached texts.
    pub texts: u64,
    /// For a journal that does not start at its first record.
    pub part: Option<Part>,
    /// For a folder: the names of the first and the last segment that were checked.
    pub segments: Option<[String; 2]>,
}

#[derive(Debug, Default)]
pub struct Part {
    /// The first `seq`.
    pub first: u64,
    /// The times of the record before that, and of the last.
    pub times: [i64; 2],
    /// The record that retired all before it.
    pub retired_by: Option<u64>,
    /// The record that has the hash of its preface.
    pub recorded_by: Option<u64>,
}

impl Report {
    /// Whether trusted keys have signed every record.
    pub fn is_signed(&self) -> bool {
        self.first_unsigned.is_none()
            && self.unvouched_restore.is_none()
            && self.trusted_without_genesis.is_none()
    }
}

/// The signatures on holds.
#[derive(Debug, Default)]
pub struct Tally {
    pub by_keys: u64,
    pub by_tokens: u64,
    /// For an extract: each in words.
    pub told: Vec<String>,
}

/// A seal, and how far its anchors go.
#[derive(Debug)]
pub struct Sealed {
    pub name: String,
    pub ts_micros: i64,
    pub note: Note,
    pub anchored: bool,
    /// The earliest block that a calendar names.
    pub attested_height: Option<u64>,
    /// The earliest trusted block that a proof leads into.
    pub verified: Option<Block>,
}

impl Sealed {
    pub fn new(name: String, ts_micros: i64, note: Note) -> Self {
        Self { name, ts_micros, note, anchored: false, attested_height: None, verified: None }
    }

    pub fn add(&mut self, stamp: &Stamp, headers: &Headers) -> Result<(), String> {
        if stamp.digest() != self.note.digest() {
            return Err("its proof is not for the seal's checkpoint".into());
        }
        self.anchored = true;
        self.attested_height = stamp.bitcoin().map(|(height, _)| height).chain(self.attested_height).min();
        self.verified = headers.verify(stamp)?.into_iter().chain(self.verified).min();
        Ok(())
    }

    pub fn status(&self) -> &'static str {
        match (self.verified, self.attested_height) {
            (Some(_), _) => "verified",
            (_, Some(_)) => "attested",
            _ if self.anchored => "pending",
            _ => "unstamped",
        }
    }
}
