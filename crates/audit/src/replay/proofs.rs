//! Checking that a cached proof comes from a call that Z3 proved on the same facts.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};

use mitr_format::Verdict;
use mitr_format::record::FactValue;
use mitr_policy::matrix::{Source, ToolMatrix};

use super::checked::{Checked, require};
use crate::records::Decision;

/// Release 0.1 could cite a proof of any age. One that is older than so many others is taken on trust.
const PROOFS_KEPT: usize = 100_000;

#[derive(Default)]
pub struct Proofs {
    /// By `seq`: a hash of its policy and tool, and one of its facts unless some are withheld.
    proved: BTreeMap<u64, (u64, Option<u64>)>,
    /// No proof before this `seq` is kept.
    pub forgotten_before: u64,
    /// Keyed at random, so that a forger cannot aim at a collision.
    hasher: RandomState,
}

impl Proofs {
    pub fn check(&mut self, record: &Decision<'_>, tool: &ToolMatrix) -> Checked {
        let is_proved = record.settled.verdict == Verdict::Allow && record.proof.result == Some("unsat");
        if record.proof.by != "cache" && !(is_proved && record.tier.may_cite_a_proof()) {
            return Ok(());
        }
        // A cached proof leaves budgets out.
        // A proof rests only on which texts are equal, and that is all that a detached record tells of them.
        let facts =
            tool.facts.iter().zip(FactValue::without_hashes(record.facts.as_deref().unwrap_or_default()));
        let facts: Vec<_> =
            facts.filter(|(fact, _)| !matches!(fact.source, Source::BudgetUsed(_))).map(|it| it.1).collect();
        let is_shown = !facts.iter().any(|value| matches!(value, FactValue::Withheld(_)));
        let own = (
            self.hasher.hash_one((record.policy, &record.tool)),
            is_shown.then(|| self.hasher.hash_one(facts)),
        );
        if record.proof.by == "cache" {
            let agrees = |(tool, facts): &(u64, Option<u64>)| {
                *tool == own.0 && facts.zip(own.1).is_none_or(|(a, b)| a == b)
            };
            let is_sound = |from| from < self.forgotten_before || self.proved.get(&from).is_some_and(agrees);
            return require(
                record.proof.from.is_some_and(is_sound),
                "the proof that it cites is not one of the same facts",
            );
        }
        self.proved.insert(record.seq, own);
        if self.proved.len() > PROOFS_KEPT {
            self.forgotten_before = self.proved.pop_first().map_or(0, |(seq, _)| seq + 1);
        }
        Ok(())
    }
}
