//! The members of the records that carry the journal's own evidence.

use std::collections::BTreeMap;

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::Hash;
use crate::checkpoint::Note;
use crate::segment::{Link, Retired};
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

/// `archive`. Which members it has depends on its event.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Archived {
    /// `start`, `segment` or `retire`.
    pub event: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The `seq` of the segment's first record, or of the first that is not retired.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lines_sha256: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preface_sha256: Option<String>,
    /// How many segments are retired.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub segments: Option<u64>,
}

impl Archived {
    pub fn start(url: &str) -> Self {
        Self { event: "start".into(), to: Some(url.into()), ..Self::default() }
    }

    pub(crate) fn segment(link: &Link, lines: Hash, preface: Hash) -> Self {
        Self {
            event: "segment".into(),
            name: Some(link.name.clone()),
            first: Some(link.start.records),
            count: Some(link.end.records - link.start.records),
            lines_sha256: Some(hex::encode(lines)),
            preface_sha256: Some(hex::encode(preface)),
            ..Self::default()
        }
    }

    pub fn retire(Retired { segments, records }: Retired) -> Self {
        Self { event: "retire".into(), first: Some(records), segments: Some(segments), ..Self::default() }
    }
}

/// A record's members as [`crate::Journal::append`] takes them.
pub fn fields(record: &impl Serialize) -> String {
    mitr_format::record::Fields::of(record).into()
}

pub fn read<'a, T: Deserialize<'a>>(line: &'a [u8]) -> Result<T, String> {
    serde_json::from_slice(line).map_err(|error| format!("it is malformed: {error}"))
}

/// Reads a member that can be nested past serde_json's limit of 128 levels, as a policy's matrix can.
pub fn deep<'de, D: Deserializer<'de>, T: DeserializeOwned>(json: D) -> Result<T, D::Error> {
    const LEVELS_PAST_MAX: usize = 256;
    fn value(json: &RawValue, levels_left: usize) -> serde_json::Result<Value> {
        let text = json.get();
        serde_json::from_str(text).or_else(|error| match levels_left.checked_sub(1) {
            Some(left) if text.starts_with('[') => serde_json::from_str::<Vec<&RawValue>>(text)?
                .into_iter()
                .map(|item| value(item, left))
                .collect(),
            Some(left) if text.starts_with('{') => {
                let members = serde_json::from_str::<BTreeMap<String, &RawValue>>(text)?;
                members.into_iter().map(|(key, item)| Ok((key, value(item, left)?))).collect()
            }
            _ => Err(error),
        })
    }
    value(<&RawValue>::deserialize(json)?, LEVELS_PAST_MAX)
        .and_then(serde_json::from_value)
        .map_err(D::Error::custom)
}
