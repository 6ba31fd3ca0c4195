//! Rules that change no verdict, and tools that allow no call. Each warning rests on an UNSAT.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use mitr_policy::matrix::{Rule, RuleKind};
use mitr_policy::{Diagnostic, Warning};
use z3::ast::Bool;

use crate::analysis::listed;
use crate::analysis::side::Side;
use crate::analysis::space::Space;
use crate::engine::{Answer, Engine};
use crate::formula::{all, both, not};

/// A rule is compared with this many that read one of its facts, the nearest first, which keeps the work linear.
const NEIGHBOURS_MAX: usize = 32;
/// In a tool with more rules than this, it is a quarter as many.
const LARGE_TOOL_RULES: usize = 200;

struct Entry<'a> {
    index: usize,
    rule: &'a Rule,
    holds: &'a Bool,
    facts: BTreeSet<usize>,
}

struct Rules<'r, 'a> {
    engine: &'r mut Engine,
    space: &'r Space<'a>,
    side: &'r Side<'a>,
    entries: &'r [Entry<'r>],
    /// For each fact, the rules that read it, in order.
    readers: HashMap<usize, Vec<usize>>,
    /// The first rule with each formula.
    firsts: HashMap<&'r Bool, usize>,
}

/// Looks at the rules in `part`. The part that starts a tool also speaks of the whole.
pub(super) fn find<'a>(
    engine: &mut Engine,
    space: &Space<'a>,
    side: &Side<'a>,
    formulas: &[Bool],
    part: Range<usize>,
) -> Vec<Diagnostic> {
    let rules = side.matrix.rules.iter().zip(formulas).enumerate();
    let entries: Vec<_> = rules
        .map(|(index, (rule, holds))| Entry { index, rule, holds, facts: side.matrix.facts_of(&rule.term) })
        .collect();
    let mut rules =
        Rules { engine, space, side, entries: &entries, readers: HashMap::new(), firsts: HashMap::new() };
    for entry in entries.iter().filter(|entry| is_written(entry.rule) || entry.rule.kind == RuleKind::Budget)
    {
        entry.facts.iter().for_each(|fact| rules.readers.entry(*fact).or_default().push(entry.index));
        rules.firsts.entry(entry.holds).or_insert(entry.index);
    }
    if let Some(warning) = rules.conflict() {
        return Some(warning).filter(|_| part.start == 0).into_iter().collect();
    }
    let written = entries.iter().filter(|entry| part.contains(&entry.index) && is_written(entry.rule));
    written.filter_map(|entry| rules.idle(entry)).collect()
}

fn is_written(rule: &Rule) -> bool {
    matches!(rule.kind, RuleKind::Own | RuleKind::Shared)
}

impl<'r> Rules<'r, '_> {
    fn conflict(&mut self) -> Option<Diagnostic> {
        let all: Vec<_> = self.entries.iter().collect();
        let axioms = self.space.axioms();
        // The tree of values assumes the schema.
        let (schema, others): (Vec<_>, Vec<_>) =
            all.iter().partition(|entry| entry.rule.kind == RuleKind::Schema);
        let given = both(&axioms, &conjunction(&schema));
        if !self.cannot_hold(&given, &others) {
            return None;
        }
        let core = self.core(&given, &[], &others);
        let help = match core.as_slice() {
            [] => "no call passes its schemas".to_owned(),
            _ if core.iter().any(|entry| entry.rule.kind == RuleKind::NoRules) => {
                "an R5 tool is refused until it has a rule of its own".to_owned()
            }
            _ => format!(
                "no call passes its schemas and {}",
                listed(core.iter().map(|entry| &entry.rule.name))
            ),
        };
        Some(Diagnostic::warning(
            Warning::NeverAllowed,
            self.side.tool.span,
            format!("tool `{}` can never be allowed", self.side.matrix.name),
            help,
        ))
    }

    /// A minimal part of `entries` that cannot hold with `kept`, if the whole cannot. It prefers the first.
    fn core(
        &mut self,
        given: &Bool,
        kept: &[&'r Entry<'r>],
        entries: &[&'r Entry<'r>],
    ) -> Vec<&'r Entry<'r>> {
        if self.cannot_hold(given, kept) {
            return Vec::new();
        }
        if entries.len() < 2 {
            return entries.to_vec();
        }
        let (left, right) = entries.split_at(entries.len() / 2);
        let right = self.core(given, &[kept, left].concat(), right);
        [self.core(given, &[kept, &right].concat(), left), right].concat()
    }

    fn cannot_hold(&mut self, given: &Bool, entries: &[&Entry<'_>]) -> bool {
        let rules: Vec<_> = entries.iter().map(|entry| entry.holds.clone()).collect();
        matches!(self.engine.solve_among(given, &rules, Vec::new), Answer::Unsat)
    }

    fn idle(&mut self, entry: &Entry<'_>) -> Option<Diagnostic> {
        let (name, span) = (&entry.rule.name, self.side.tool.rule_span(entry.index));
        let mut others = self.neighbours(entry);
        let fails = both(&self.assumptions(&[entry]), &not(entry.holds));
        // Most often one call fails this rule alone, which answers every question at once.
        if !self.is_impossible(&all([fails.clone(), self.assumptions(&others), conjunction(&others)])) {
            return None;
        }
        if self.is_impossible(&fails) {
            let help = "every call that passes the schemas passes it; tighten it or remove it";
            return Some(Diagnostic::warning(
                Warning::NeverFails,
                span,
                format!("rule `{name}` can never fail"),
                help,
            ));
        }
        while let Some(other) = (!others.is_empty()).then(|| others.remove(0)) {
            let given = self.assumptions(&[entry, other]);
            match self.engine.solve(&all([given.clone(), not(entry.holds), other.holds.clone()])) {
                Answer::Sat(model) => others.retain(|rest| {
                    model.eval(rest.holds, true).and_then(|holds| holds.as_bool()) != Some(true)
                }),
                // Of two equal rules, the later one is idle.
                Answer::Unsat
                    if other.index < entry.index
                        || !self.is_impossible(&all([given, entry.holds.clone(), not(other.holds)])) =>
                {
                    let other = &other.rule.name;
                    let help = format!("every call that passes `{other}` passes it; tighten it or remove it");
                    return Some(Diagnostic::warning(
                        Warning::Implied,
                        span,
                        format!("rule `{name}` is implied by `{other}`"),
                        help,
                    ));
                }
                Answer::Unsat | Answer::Unknown => {}
            }
        }
        None
    }

    fn neighbours(&self, entry: &Entry<'_>) -> Vec<&'r Entry<'r>> {
        let most = if self.entries.len() > LARGE_TOOL_RULES { NEIGHBOURS_MAX / 4 } else { NEIGHBOURS_MAX };
        let near = entry.facts.iter().filter_map(|fact| self.readers.get(fact)).flat_map(|readers| {
            let at = readers.partition_point(|index| *index < entry.index);
            readers.iter().skip(at.saturating_sub(most)).take(2 * most + 1).copied()
        });
        let twin = self.firsts.get(entry.holds).copied();
        let mut near: Vec<_> = near.chain(twin).filter(|index| *index != entry.index).collect();
        near.sort_by_key(|index| (Some(*index) != twin, index.abs_diff(entry.index), *index));
        near.dedup();
        near.into_iter().take(most).filter_map(|index| self.entries.get(index)).collect()
    }

    fn assumptions(&self, entries: &[&Entry<'_>]) -> Bool {
        let facts: BTreeSet<_> = entries.iter().flat_map(|entry| &entry.facts).collect();
        self.space.assumptions(facts.into_iter().filter_map(|fact| self.side.matrix.facts.get(*fact)))
    }

    fn is_impossible(&mut self, formula: &Bool) -> bool {
        matches!(self.engine.check(formula), Answer::Unsat)
    }
}

fn conjunction(entries: &[&Entry<'_>]) -> Bool {
    all(entries.iter().map(|entry| entry.holds.clone()))
}
