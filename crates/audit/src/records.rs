//! Records as this crate reads them.

use std::ops::Deref;

use mitr_format::Time;
use mitr_format::record::{Judged, Settled};
use mitr_ledger::line::Start;
use mitr_ledger::records::read;
use mitr_policy::matrix::Matrix;
use serde::Deserialize;

/// Both parts of a decision.
pub(crate) struct Decision<'a> {
    pub seq: u64,
    pub now: Time,
    judged: Judged<'a>,
    pub settled: Settled<'a>,
}

impl<'a> Decision<'a> {
    pub fn read(start: &Start<'_>, line: &'a [u8]) -> Result<Self, String> {
        Ok(Decision { seq: start.seq, now: Time(start.ts_micros), judged: read(line)?, settled: read(line)? })
    }
}

impl<'a> Deref for Decision<'a> {
    type Target = Judged<'a>;

    fn deref(&self) -> &Judged<'a> {
        &self.judged
    }
}

/// A [`mitr_format::record::PolicyChange`] with its matrix parsed, and without its source.
#[derive(Deserialize)]
pub(crate) struct Policy {
    pub seq: u64,
    pub name: String,
    pub hash: String,
    pub shadow: bool,
    #[serde(default)]
    pub held_keys: bool,
    #[serde(deserialize_with = "mitr_ledger::records::deep")]
    pub matrix: Matrix,
}

/// What is read of a `hold`, `key` or `caller` record.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Act {
    pub seq: u64,
    pub ts: String,
    pub kind: String,
    pub by: String,
    pub event: String,
    pub name: String,
    pub key: String,
    pub voids: bool,
    pub role: Option<String>,
    pub reason: Option<String>,
    /// `mitr_ledger::verify` checks it before a replay sees it.
    pub proof: Option<Proof>,
}

#[derive(Deserialize)]
pub(crate) struct Proof {
    pub key: String,
}

impl Act {
    pub fn is_made_with(&self, key: &str) -> bool {
        self.proof.as_ref().is_some_and(|proof| proof.key == key)
    }
}

/// The settings that a replay needs.
#[derive(Default, Deserialize)]
pub(crate) struct Settings {
    pub rounds_max: u32,
    pub halt_s: i64,
    pub facts_s: i64,
    pub taint_s: i64,
    pub ids_s: i64,
}

impl Settings {
    pub fn read(line: &[u8]) -> Result<Settings, String> {
        #[derive(Deserialize)]
        struct Record {
            settings: Settings,
        }
        read::<Record>(line).map(|record| record.settings)
    }
}

pub(crate) fn after(time: Time, seconds: i64) -> Time {
    Time(time.0.saturating_add(seconds.saturating_mul(1_000_000)))
}
