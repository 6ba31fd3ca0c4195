//! The members of the records that carry the journal's own evidence.

use serde::{Deserialize, Serialize};

use crate::Hash;
use crate::checkpoint::Note;
use crate::stamp::{Stamp, Status};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkpoint {
    pub size: u64,
    pub note: Note,
}

impl From<Note> for Checkpoint {
    fn from(note: Note) -> Self {
        Self { size: note.checkpoint.size, note }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Seal {
    pub by: String,
    /// The day, for a daily seal.
    pub name: String,
    pub note: Note,
}

#[derive(Serialize, Deserialize)]
pub struct Anchor {
    /// The seal's name.
    pub seal: String,
    /// The calendar that the seal was handed to.
    pub calendar: String,
    pub status: Status,
    pub ots: Stamp,
}

#[derive(Serialize, Deserialize)]
pub struct Export {
    pub by: String,
    pub filter: serde_json::Map<String, serde_json::Value>,
    /// How many of the journal's records were searched.
    pub size: u64,
    /// How many decisions were chosen.
    pub count: u64,
    /// SHA-256 over the leaf hashes of all records of the extract before this one.
    #[serde(with = "hex")]
    pub list: Hash,
}

/// A record's members as [`crate::Journal::append`] takes them.
pub fn fields(record: &impl Serialize) -> String {
    // These types hold only text keys, so they always serialise.
    let object = serde_json::to_string(record).unwrap_or_default();
    object.get(1..object.len().saturating_sub(1)).unwrap_or_default().into()
}

pub fn read<'a, T: Deserialize<'a>>(line: &'a [u8]) -> Result<T, String> {
    serde_json::from_slice(line).map_err(|error| format!("it is malformed: {error}"))
}
