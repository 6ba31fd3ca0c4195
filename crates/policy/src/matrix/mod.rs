//! A compiled policy as plain data, and its evaluator. `docs/matrix.md` defines the JSON form.

mod evaluate;
mod fact;
mod number;
mod term;

use std::collections::{BTreeMap, BTreeSet};

use mitr_format::Tier;
use serde::{Deserialize, Serialize};

pub use evaluate::Evaluator;
pub use fact::{Fact, Path, Root, Source};
pub(crate) use number::Digits;
pub use number::{Number, Rounding};
pub use term::{Sort, Term, Value};

/// The versions of the language, and so of the JSON form, that this release reads. Each has all of the one before.
pub const VERSIONS: std::ops::RangeInclusive<u32> = 1..=2;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Matrix {
    /// The lowest that has all that the policy uses.
    pub version: u32,
    /// The text constants, all distinct.
    pub texts: Vec<String>,
    pub tables: Vec<Table>,
    pub tools: Vec<ToolMatrix>,
}

/// A function with a finite domain. A list is a table whose values are all `true`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub name: String,
    pub keys: Vec<Sort>,
    pub sort: Sort,
    #[serde(with = "pairs")]
    pub rows: BTreeMap<Vec<Value>, Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolMatrix {
    /// A name, or a glob with `*` and `?`.
    pub name: String,
    pub shadow: bool,
    /// Its refusals count no round.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub never_halts: bool,
    /// The first case that is true gives the tier; an unknown one before it gives the highest listed.
    /// The last case is the constant `true`.
    pub tiers: Vec<TierCase>,
    pub facts: Vec<Fact>,
    /// How many of the facts, from the first, a decision computes. Only guarantees read the others.
    pub inputs: usize,
    /// Boolean terms. Every comparison and table look-up is inside one. Each refers only to earlier ones.
    pub predicates: Vec<Term>,
    /// In the order in which a refusal names them. A call passes if all are true.
    pub rules: Vec<Rule>,
    pub budgets: Vec<Budget>,
    pub guarantees: Vec<Guarantee>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TierCase {
    pub when: Term,
    #[serde(with = "tier_number")]
    pub is: Tier,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    pub name: String,
    pub kind: RuleKind,
    pub term: Term,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub secret: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RuleKind {
    /// `schema`.
    Schema,
    /// `tool.no_rules`: the tier is below R5. Only on a tool that can be R5 and has no rule of its own.
    NoRules,
    /// From the policy's top-level `rules`.
    Shared,
    /// From the tool's `rules`.
    Own,
    /// `injection.tainted`: `when_tainted`, on a tool that can be R4 or R5.
    Taint,
    /// `budget.NAME`: `!applies || spend >= 0 && used + spend <= limit`.
    Budget,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    pub name: String,
    /// The constant `true`, unless the tool is a glob that the budget covers only in part.
    pub applies: Term,
    /// The key's expressions, in the canonical text of opaque facts.
    pub per: Vec<String>,
    /// `minute`, `hour`, `day`, `week`, `month`, `year`, `session`, `forever`, or a rolling span in seconds, such as `86400s`.
    pub window: String,
    pub refund_failures: bool,
    /// The canonical text of `refund_failures`, if only some failures give the spend back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refund_when: Option<String>,
    /// The index of its [`Source::BudgetUsed`] fact.
    pub used: usize,
    pub spend: Term,
    pub limit: Term,
}

/// `never` must be false on every call that passes the rules.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Guarantee {
    pub name: String,
    pub never: Term,
}

impl Matrix {
    pub fn reads_confirmation(&self) -> bool {
        self.tools.iter().flat_map(|tool| &tool.facts).any(|fact| match &fact.source {
            Source::Opaque { reads, .. } => reads.iter().any(|read| read == "confirmed()"),
            source => *source == Source::Confirmed,
        })
    }
}

impl ToolMatrix {
    /// The facts that a term reads, through predicates and the tier too.
    pub fn facts_of(&self, term: &Term) -> BTreeSet<usize> {
        let mut facts = BTreeSet::new();
        let mut visited = BTreeSet::new();
        let mut pending = vec![term];
        while let Some(term) = pending.pop() {
            match term {
                Term::Fact(index) => drop(facts.insert(*index)),
                Term::Predicate(index) if visited.insert(Some(*index)) => {
                    pending.extend(self.predicates.get(*index))
                }
                Term::Tier if visited.insert(None) => {
                    pending.extend(self.tiers.iter().map(|case| &case.when))
                }
                _ => pending.extend(term.operands()),
            }
        }
        facts
    }

    pub fn highest_tier(&self) -> Tier {
        self.tiers.iter().map(|case| case.is).max().unwrap_or(Tier::R5)
    }
}

/// JSON has only text keys, so rows are written as a list of `[keys, value]`.
mod pairs {
    use std::collections::BTreeMap;

    use serde::{Deserialize, Deserializer, Serializer};

    use super::Value;

    type Rows = BTreeMap<Vec<Value>, Value>;

    pub(super) fn serialize<S: Serializer>(rows: &Rows, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(rows)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Rows, D::Error> {
        Ok(Vec::<(Vec<Value>, Value)>::deserialize(deserializer)?.into_iter().collect())
    }
}

mod tier_number {
    use mitr_format::Tier;
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub(super) fn serialize<S: Serializer>(tier: &Tier, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u8(tier.number())
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Tier, D::Error> {
        Tier::numbered(u8::deserialize(deserializer)?)
            .ok_or_else(|| D::Error::custom("a tier is from 0 to 5"))
    }
}
