//! What a replay reads of each record. Times are in microseconds since 1970.

use std::borrow::Cow;

use mitr_policy::matrix::{Matrix, Number};
use serde::Deserialize;
use serde_json::value::RawValue;

#[derive(Deserialize)]
pub struct Decision<'a> {
    #[serde(skip)]
    pub now: i64,
    pub seq: u64,
    #[serde(borrow)]
    pub agent: Cow<'a, str>,
    #[serde(borrow)]
    pub session: Cow<'a, str>,
    #[serde(borrow)]
    pub tool: Cow<'a, str>,
    pub tier: &'a str,
    pub policy: &'a str,
    pub fingerprint: &'a str,
    pub matrix: Option<usize>,
    #[serde(default, borrow)]
    pub facts: Vec<&'a RawValue>,
    #[serde(default)]
    pub failed: Vec<String>,
    #[serde(borrow)]
    pub proof: Proof<'a>,
    pub verdict: &'a str,
    pub proceed: bool,
    pub round: Option<u64>,
    pub follows: Option<u64>,
    pub halted_until: Option<i64>,
    pub hold: Option<&'a str>,
    pub expires: Option<i64>,
    #[serde(default)]
    pub budgets: Vec<Entry>,
}

impl Decision<'_> {
    pub fn fails(&self, check: &str) -> bool {
        self.failed.iter().any(|name| name == check)
    }
}

#[derive(Deserialize)]
pub struct Proof<'a> {
    pub by: &'a str,
    pub result: Option<&'a str>,
}

/// A decision's use of one budget.
#[derive(Deserialize)]
pub struct Entry {
    pub name: String,
    pub key: String,
    pub spend: Number,
    pub limit: Number,
    /// Shadow mode can take it past the range of a [`Number`].
    pub used: String,
    pub until: Option<i64>,
}

#[derive(Deserialize)]
pub struct Outcome {
    pub agent: String,
    pub session: String,
    pub ok: Option<bool>,
    pub decision: u64,
    #[serde(default)]
    pub refunds: Vec<Refund>,
}

#[derive(Deserialize, PartialEq)]
pub struct Refund {
    pub key: String,
    pub spend: Number,
    pub until: i64,
}

#[derive(Deserialize)]
pub struct SettingsRecord {
    pub settings: Settings,
}

#[derive(Default, Deserialize)]
pub struct Settings {
    pub rounds_max: u64,
    pub halt_s: i64,
    pub facts_s: i64,
    pub taint_s: i64,
    pub ids_s: i64,
}

pub fn after(time: i64, seconds: i64) -> i64 {
    time.saturating_add(seconds.saturating_mul(1_000_000))
}

#[derive(Deserialize)]
pub struct Policy {
    pub hash: String,
    /// Whether a call of a tool that it does not name proceeds.
    pub shadow: bool,
    #[serde(deserialize_with = "mitr_ledger::records::deep")]
    pub matrix: Matrix,
}

#[derive(Deserialize)]
pub struct Caller {
    pub event: String,
    pub name: String,
    #[serde(default)]
    pub caller_kind: String,
}

#[derive(Deserialize)]
pub struct Freeze {
    pub event: String,
    pub session: Option<String>,
    #[serde(flatten)]
    pub scope: Scope,
}

#[derive(Default, Deserialize, PartialEq, Eq, Hash)]
pub struct Scope {
    #[serde(default)]
    pub all: bool,
    pub agent: Option<String>,
    pub tool: Option<String>,
}

impl Scope {
    pub fn stops(&self, call: &Decision<'_>) -> bool {
        self.all || self.agent.as_deref() == Some(&call.agent) || self.tool.as_deref() == Some(&call.tool)
    }
}

#[derive(Deserialize)]
pub struct HoldEvent {
    pub event: String,
    pub hold: String,
    pub by: String,
    pub role: Option<String>,
}
