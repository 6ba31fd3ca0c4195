//! The fewest signatures that let a call pass.

use std::ops::Range;

use mitr_format::Needs;
use mitr_policy::matrix::{Fact, Number, Source};
use z3::ast::{Bool, Int};

use super::FailedCase;
use super::search::{Objective, Search, excluding};
use crate::formula::{Encoded, Scalar, all, integer};
use crate::{Case, Prover};

/// No repair asks for more signatures than this.
const SIGNATURES_MAX: i128 = 1000;
/// How many of Z3's candidates the caller may turn down.
const CANDIDATES_MAX: usize = 16;

/// The sum of some of the counts.
struct Sum(Range<usize>);

impl Prover {
    /// The fewest further signatures with which `passes` holds. Among as few, it prefers any role to a
    /// named one, and a role that the rules name earlier.
    pub fn signatures(&mut self, case: Case<'_>, passes: impl FnMut(&Needs) -> bool) -> Option<Needs> {
        self.signatures_but_for(case, &[], passes)
    }

    /// The same for all rules but those with these indices.
    pub fn signatures_but_for(
        &mut self,
        case: Case<'_>,
        waived: &[usize],
        mut passes: impl FnMut(&Needs) -> bool,
    ) -> Option<Needs> {
        let refusal = FailedCase::but_for(case, waived)?;
        let moved = refusal.moved_facts(reads_signatures)?;
        let mut roles = vec![Needs::ANY_ROLE];
        roles.extend(moved.iter().filter_map(|index| match &refusal.tool.facts.get(*index)?.source {
            Source::Signed(Some(role)) => Some(role.as_str()),
            _ => None,
        }));
        let mut search = Search::new(&mut self.engine, self.timeout);
        search.in_time().ok()?;
        // One signature is the usual answer, and cannot be beaten.
        if let Some(needs) = roles.iter().map(|role| Needs([((*role).into(), 1)].into())).find(&mut passes) {
            return Some(needs);
        }

        let counts: Vec<_> = roles.iter().map(|_| Int::fresh_const("signatures")).collect();
        let total = Int::add(&counts);
        let rules = refusal.passes(&moved, |index, fact| {
            let Source::Signed(role) = &fact.source else { return Encoded::free(fact.sort) };
            let own = roles.iter().zip(&counts).find(|(name, _)| Some(**name) == role.as_deref());
            let further = Scalar::known(own.map_or(&total, |(_, count)| count).clone(), Number::SCALE);
            let given = Encoded::constant(case.fact(index), fact.sort).scalar();
            Encoded::Scalar(given.combine(&further, |a, b| a + b))
        });
        let bounds = [rules, total.ge(2), total.le(integer(SIGNATURES_MAX))];
        let mut formula = all(counts.iter().map(|count| count.ge(0)).chain(bounds));
        let mut objectives = vec![Sum(0..roles.len()), Sum(1..roles.len())];
        objectives.extend((2..roles.len()).rev().map(|role| Sum(role..role + 1)));
        for _ in 0..CANDIDATES_MAX {
            let point = search.least(&formula, &counts, &objectives, None).ok()??;
            let asked = roles.iter().zip(&point).filter(|(_, count)| **count > 0);
            let needs = Needs(asked.map(|(role, count)| ((*role).into(), *count as u32)).collect());
            if passes(&needs) {
                return Some(needs);
            }
            formula = excluding(&formula, &counts, &point);
        }
        None
    }
}

fn reads_signatures(fact: &Fact) -> bool {
    match &fact.source {
        Source::Signed(_) => true,
        Source::Opaque { reads, .. } => reads.iter().any(|read| read == "signed" || read == "tier"),
        _ => false,
    }
}

impl Objective for Sum {
    fn cost(&self, point: &[i128]) -> i128 {
        point.get(self.0.clone()).unwrap_or_default().iter().sum()
    }

    fn at_most(&self, cost: i128, variables: &[Int]) -> Bool {
        let counts = variables.get(self.0.clone()).unwrap_or_default();
        counts.iter().fold(integer(0), |sum, count| sum + count).le(integer(cost))
    }
}
