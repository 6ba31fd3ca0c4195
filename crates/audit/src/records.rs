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
    #[serde(deserialize_with = "mitr_ledger::records::deep")]
    pub matrix: Matrix,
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
