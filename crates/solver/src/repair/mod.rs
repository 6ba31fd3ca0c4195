//! The search for the smallest change that lets a refused call pass.
//!
//! The search only proposes. Its caller decides every candidate afresh, so a repair that comes
//! back has passed, whatever Z3 could or could not see.

mod axis;
mod change;
mod probe;
mod search;
mod signatures;

use std::collections::BTreeSet;

pub use change::{Adjustable, Trial};
use mitr_policy::matrix::{Evaluator, Fact, Rule, Term, ToolMatrix};
use z3::ast::Bool;

use crate::Case;
use crate::encode::Encoder;
use crate::formula::{Encoded, all};

/// A call, and the rules that it fails.
struct FailedCase<'a> {
    case: Case<'a>,
    tool: &'a ToolMatrix,
    failed: Vec<(&'a Rule, BTreeSet<usize>)>,
    /// The rules that something else will put right.
    waived: &'a [usize],
}

impl<'a> FailedCase<'a> {
    /// `None` if every rule passes.
    fn of(case: Case<'a>) -> Option<Self> {
        Self::but_for(case, &[])
    }

    fn but_for(case: Case<'a>, waived: &'a [usize]) -> Option<Self> {
        let tool = case.tool_matrix()?;
        let evaluator = Evaluator::new(case.matrix, tool, case.facts);
        let rules = evaluator
            .failed()
            .filter(|index| !waived.contains(index))
            .filter_map(|index| tool.rules.get(index));
        let failed: Vec<_> = rules.map(|rule| (rule, tool.facts_of(&rule.term))).collect();
        (!failed.is_empty()).then_some(Self { case, tool, failed, waived })
    }

    /// The facts for which `moves` holds, if every failed rule reads one of them.
    fn moved_facts(&self, moves: impl Fn(&Fact) -> bool) -> Option<BTreeSet<usize>> {
        let facts = self.tool.facts.iter().take(self.tool.inputs).enumerate();
        let moved: BTreeSet<_> = facts.filter(|(_, fact)| moves(fact)).map(|(index, _)| index).collect();
        self.failed.iter().all(|(_, reads)| !reads.is_disjoint(&moved)).then_some(moved)
    }

    /// That every rule passes, with the moved facts as `open` gives them and the others as they are.
    fn passes(&self, moved: &BTreeSet<usize>, mut open: impl FnMut(usize, &Fact) -> Encoded) -> Bool {
        let facts = self.tool.facts.iter().enumerate().map(|(index, fact)| match moved.contains(&index) {
            true => open(index, fact),
            false => Encoded::constant(self.case.fact(index), fact.sort),
        });
        let mut encoder = Encoder::new(self.case.matrix, self.tool, facts.collect());
        let rules = self.tool.rules.iter().enumerate().filter(|(index, _)| !self.waived.contains(index));
        let touched =
            rules.map(|(_, rule)| rule).filter(|rule| !self.tool.facts_of(&rule.term).is_disjoint(moved));
        all(touched.map(|rule| encoder.truth(&rule.term).yes))
    }

    /// The comparisons in the failed rules that read one of these facts.
    fn comparisons(&self, facts: &BTreeSet<usize>) -> Vec<(&'a Term, &'a Term)> {
        self.comparisons_in(self.failed.iter().map(|(rule, _)| &rule.term).collect(), facts)
    }

    fn comparisons_in(
        &self,
        mut pending: Vec<&'a Term>,
        facts: &BTreeSet<usize>,
    ) -> Vec<(&'a Term, &'a Term)> {
        let mut found = Vec::new();
        let mut visited = BTreeSet::new();
        while let Some(term) = pending.pop() {
            match term {
                Term::Predicate(index) if visited.insert(Some(*index)) => {
                    pending.extend(self.tool.predicates.get(*index));
                }
                Term::Tier if visited.insert(None) => {
                    pending.extend(self.tool.tiers.iter().map(|case| &case.when))
                }
                Term::Eq(a, b) | Term::Lt(a, b) | Term::Le(a, b)
                    if !self.tool.facts_of(term).is_disjoint(facts) =>
                {
                    found.push((&**a, &**b));
                }
                _ => {}
            }
            pending.extend(term.operands());
        }
        found
    }
}
