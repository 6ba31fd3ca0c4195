//! A `decision` is a [`Judged`] and a [`Settled`]. An `outcome` is a [`Reported`] and a [`Refunded`].

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use super::fields::is_default;
use crate::{Amount, Confirmation, Digest, HoldId, Proof, Tier, Time, Verdict};

type Text<'a> = Cow<'a, str>;

/// What the deciding node knows. A name that holds personal data is masked.
#[derive(Serialize, Deserialize)]
pub struct Judged<'a> {
    #[serde(borrow)]
    pub id: Text<'a>,
    #[serde(borrow)]
    pub node: Text<'a>,
    #[serde(borrow)]
    pub agent: Text<'a>,
    #[serde(borrow)]
    pub session: Text<'a>,
    #[serde(borrow)]
    pub tool: Text<'a>,
    /// [`Tier::HELD`] for a hold, whose tool's tier is then `tool_tier`.
    pub tier: Tier,
    pub policy: &'a str,
    pub fingerprint: Digest,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tool_tier: Option<Tier>,
    /// The tool's index in the matrix, and its inputs, if the policy names it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub matrix: Option<usize>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub facts: Option<Vec<FactValue>>,
    /// Weak signs of injection.
    #[serde(default, borrow, skip_serializing_if = "is_default")]
    pub flags: Vec<Text<'a>>,
    /// The kinds of personal data that were masked in the call that the rules judged.
    #[serde(default, borrow, skip_serializing_if = "is_default")]
    pub masked: Vec<Text<'a>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub confirmation: Option<Confirmation>,
    /// The matrix's rules in order, then the checks outside it.
    #[serde(default, borrow, skip_serializing_if = "is_default")]
    pub failed: Vec<Text<'a>>,
    #[serde(borrow)]
    pub proof: ProofNote<'a>,
    /// For people: an object, or a string with the start of its text.
    #[serde(borrow)]
    pub args: &'a RawValue,
}

impl Judged<'_> {
    pub fn fails(&self, check: &str) -> bool {
        self.failed.iter().any(|name| name == check)
    }
}

/// What only the replicas know of a decision.
#[derive(Serialize, Deserialize)]
pub struct Settled<'a> {
    /// The `seq` of the last of the refusals in a row that came just before.
    #[serde(default, skip_serializing_if = "is_default")]
    pub follows: Option<u64>,
    /// For a refusal that counts, from 1.
    #[serde(default, skip_serializing_if = "is_default")]
    pub round: Option<u32>,
    /// The end of a halt that it starts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub halted_until: Option<Time>,
    /// The end of a hold that it opens.
    #[serde(default, skip_serializing_if = "is_default")]
    pub expires: Option<Time>,
    pub verdict: Verdict,
    /// With `deny`, this marks a refusal in shadow mode.
    pub proceed: bool,
    /// The hold that it opens, awaits, uses or was judged with.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hold: Option<HoldId>,
    #[serde(default, borrow, skip_serializing_if = "is_default")]
    pub budgets: Vec<Spent<'a>>,
}

/// A decision's use of one budget.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Spent<'a> {
    #[serde(borrow)]
    pub name: Text<'a>,
    #[serde(borrow)]
    pub window: Text<'a>,
    pub key: Digest,
    pub spend: Amount,
    pub limit: Amount,
    /// Before this call.
    pub used: Amount,
    /// When the spend stops counting. Absent if nothing was spent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub until: Option<Time>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct ProofNote<'a> {
    pub by: &'a str,
    #[serde(default, borrow, skip_serializing_if = "is_default")]
    pub result: Option<&'a str>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub from: Option<u64>,
}

impl From<Proof> for ProofNote<'static> {
    fn from(proof: Proof) -> Self {
        let (by, result, from) = match proof {
            Proof::Matrix => ("matrix", None, None),
            Proof::Unsat => ("z3", Some("unsat"), None),
            Proof::Sat => ("z3", Some("sat"), None),
            Proof::Unknown => ("z3", Some("unknown"), None),
            Proof::Cache(seq) => ("cache", None, Some(seq)),
        };
        ProofNote { by, result, from }
    }
}

/// One of a decision's `facts`. `docs/matrix.md` defines them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum FactValue {
    Unknown,
    Bool(bool),
    Number(Amount),
    /// An index into the matrix's texts.
    Text(u32),
    /// A keyed hash of any other text. In a detached record, only the place of the first fact with that text.
    OtherText(u64),
    /// In place of a number that may not be shown: the result of each predicate that reads it.
    Withheld(BTreeMap<usize, Option<bool>>),
}

impl FactValue {
    /// The facts with each text's hash replaced by a place. A replay needs only to know which texts are equal.
    pub fn without_hashes(facts: &[FactValue]) -> Vec<FactValue> {
        let place = |fact| facts.iter().position(|other| other == fact).unwrap_or_default() as u64;
        let plain = |fact| {
            if let &FactValue::OtherText(_) = fact { FactValue::OtherText(place(fact)) } else { fact.clone() }
        };
        facts.iter().map(plain).collect()
    }
}

impl Serialize for FactValue {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            FactValue::Unknown => out.serialize_none(),
            FactValue::Bool(value) => value.serialize(out),
            FactValue::Number(number) => number.serialize(out),
            FactValue::Text(index) => index.serialize(out),
            FactValue::OtherText(hash) => out.collect_str(&format_args!("#{hash:016x}")),
            FactValue::Withheld(results) => results.serialize(out),
        }
    }
}

impl<'de> Deserialize<'de> for FactValue {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let json = <&RawValue>::deserialize(input)?.get();
        let value = match (json, json.strip_prefix('"').map(|text| text.trim_end_matches('"'))) {
            ("null", _) => Some(FactValue::Unknown),
            ("true" | "false", _) => Some(FactValue::Bool(json == "true")),
            (_, Some(text)) => match text.strip_prefix('#') {
                Some(hash) => u64::from_str_radix(hash, 16).ok().map(FactValue::OtherText),
                None => text.parse().ok().map(FactValue::Number),
            },
            _ if json.starts_with('{') => serde_json::from_str(json).ok().map(FactValue::Withheld),
            _ => json.parse().ok().map(FactValue::Text),
        };
        value.ok_or_else(|| D::Error::custom("a fact is of no known sort"))
    }
}

/// What the reporting node knows.
#[derive(Serialize, Deserialize)]
pub struct Reported<'a> {
    #[serde(borrow)]
    pub id: Text<'a>,
    #[serde(borrow)]
    pub agent: Text<'a>,
    #[serde(borrow)]
    pub session: Text<'a>,
    #[serde(borrow)]
    pub tool: Text<'a>,
    pub ok: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub result_too_large: bool,
}

/// What only the replicas know of a report.
#[derive(Serialize, Deserialize)]
pub struct Refunded {
    /// The call's `seq`.
    pub decision: u64,
    /// The spends that a failure gave back to windows that were still open.
    #[serde(default, skip_serializing_if = "is_default")]
    pub refunds: Vec<GivenBack>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct GivenBack {
    pub key: Digest,
    pub spend: Amount,
    pub until: Time,
}

/// `recheck`: a call that is under way was judged again.
#[derive(Serialize, Deserialize)]
pub struct Rechecked {
    pub agent: String,
    /// The call's `seq`.
    pub decision: u64,
    pub policy: String,
    pub proceed: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub failed: Vec<String>,
}
