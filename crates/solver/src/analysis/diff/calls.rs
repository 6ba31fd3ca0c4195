//! The differences that show on a single call: its verdict, tier, screen and spends.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};

use mitr_format::Tier;
use mitr_policy::analysis::Sketch;
use mitr_policy::matrix::Budget;
use mitr_policy::{Judgement, PersonalData};
use z3::ast::Bool;

use super::{Change, Finding};
use crate::analysis::listed;
use crate::analysis::names::Name;
use crate::analysis::question::{Outcome, doubt};
use crate::analysis::side::Side;
use crate::analysis::space::Space;
use crate::analysis::texts::Constants;
use crate::encode::Encoder;
use crate::engine::{Answer, Engine};
use crate::formula::{all, any, both, not};

/// With more changed rules than this, each is first compared with its namesake alone.
const CHANGED_RULES_AT_ONCE: usize = 16;

/// One policy's tool, with its formulas.
struct Version<'a> {
    side: &'a Side<'a>,
    encoder: RefCell<Encoder<'a>>,
    rules: Vec<Bool>,
}

/// Asks in what `lax` is laxer than `strict`.
struct Contrast<'c, 'a> {
    space: &'c Space<'a>,
    lax: &'c Version<'a>,
    strict: &'c Version<'a>,
    /// What a confirmed answer means.
    change: Change,
}

pub(super) fn compare<'a>(
    engine: &mut Engine,
    name: &'a Name,
    constants: &'a Constants<'a>,
    old: Option<&'a Side<'a>>,
    new: Option<&'a Side<'a>>,
) -> Vec<Finding> {
    let (side, change, reason) = match (old, new) {
        (Some(old), Some(new)) => {
            let (space, [was, is]) = Space::new([old, new], name, constants);
            let (old, new) = (Version::new(old, was), Version::new(new, is));
            let ways = [(&new, &old, Change::Looser), (&old, &new, Change::Stricter)];
            let contrasts = ways.map(|(lax, strict, change)| Contrast { space: &space, lax, strict, change });
            return contrasts.iter().flat_map(|contrast| contrast.findings(engine)).collect();
        }
        (None, Some(new)) => (new, Change::Looser, "the old policy does not name it, and refuses every call"),
        (Some(old), None) => {
            (old, Change::Stricter, "the new policy does not name it, and refuses every call")
        }
        (None, None) => return Vec::new(),
    };
    let (space, [mut encoder]) = Space::new([side], name, constants);
    let outcome =
        space.ask(engine, &Bool::from_bool(true), &encoder.rules(), |call| side.allows(call) == Some(true));
    finding(outcome, change, reason, |_| None).into_iter().collect()
}

impl<'a> Version<'a> {
    fn new(side: &'a Side<'a>, mut encoder: Encoder<'a>) -> Self {
        let rules = encoder.rules();
        Self { side, encoder: RefCell::new(encoder), rules }
    }

    fn tiers(&self) -> BTreeSet<Tier> {
        self.side.matrix.tiers.iter().map(|case| case.is).collect()
    }

    fn has_tier(&self, tier: Tier) -> Bool {
        if self.tiers().len() == 1 {
            Bool::from_bool(true)
        } else {
            self.encoder.borrow_mut().tier().eq(tier.number())
        }
    }

    /// The arguments in which the screen leaves data that the other's would not.
    fn keeps_more_than(&self, other: &Self) -> Vec<&'a String> {
        let keep = self.side.tool.keep.iter();
        let others = |name| other.side.tool.keep.get(name).copied().unwrap_or_default();
        keep.filter(|(name, kinds)| kinds.iter().any(|kind| !others(*name).contains(kind)))
            .map(|(name, _)| name)
            .collect()
    }
}

impl Contrast<'_, '_> {
    fn findings(&self, engine: &mut Engine) -> Vec<Finding> {
        let mut findings =
            vec![self.verdict(engine), self.tier(engine), self.screen(engine), self.kept(engine)];
        let strict: HashMap<_, _> =
            self.strict.side.matrix.budgets.iter().map(|budget| (&budget.name, budget)).collect();
        let budgets =
            self.lax.side.matrix.budgets.iter().filter_map(|lax| Some((lax, *strict.get(&lax.name)?)));
        findings.extend(budgets.map(|(lax, strict)| self.spend(engine, lax, strict)));
        findings.into_iter().flatten().collect()
    }

    fn verdict(&self, engine: &mut Engine) -> Option<Finding> {
        let (lax, strict) = (self.lax, self.strict);
        let shared: HashSet<_> = lax.rules.iter().collect();
        let mut changed: Vec<_> = strict.side.matrix.rules.iter().zip(&strict.rules).collect();
        changed.retain(|(_, formula)| !shared.contains(formula));
        let differs =
            |call: &Sketch| lax.side.allows(call) == Some(true) && strict.side.allows(call) == Some(false);
        let mut outcome = Outcome::Proved;
        let mut refusals = Vec::new();
        let is_many = changed.len() > CHANGED_RULES_AT_ONCE;
        let namesakes: HashMap<_, _> =
            lax.side.matrix.rules.iter().map(|rule| &rule.name).zip(&lax.rules).collect();
        for (rule, formula) in changed {
            let namesake = namesakes.get(&rule.name).filter(|_| is_many);
            if namesake
                .is_some_and(|namesake| matches!(engine.check(&both(namesake, &not(formula))), Answer::Unsat))
            {
                continue;
            }
            refusals.push(not(formula));
            // One rule that really differs settles it.
            if is_many && refusals.len() <= CHANGED_RULES_AT_ONCE {
                outcome = self.space.ask(engine, &not(formula), &lax.rules, differs);
                if matches!(outcome, Outcome::Refuted { .. }) {
                    break;
                }
            }
        }
        if !matches!(outcome, Outcome::Refuted { .. }) {
            outcome = self.space.ask(engine, &any(refusals), &lax.rules, differs);
        }
        let [doubted, confirmed] = self.choose(
            ["it may allow a call that the old policy refuses", "it allows a call that was refused by"],
            ["it may refuse a call that the old policy allows", "it refuses a call that was allowed, by"],
        );
        finding(outcome, self.change, doubted, |call| {
            let judged = strict.side.judge(call)?;
            let failed = judged
                .evaluator()
                .failed()
                .filter_map(|index| strict.side.matrix.rules.get(index))
                .map(|rule| &rule.name)
                .collect::<Vec<_>>();
            Some(format!("{confirmed} {}", listed(failed)))
        })
    }

    fn tier(&self, engine: &mut Engine) -> Option<Finding> {
        self.by_tiers(engine, "a call's tier may change", |lax, strict| {
            let (was, is) = self.choose((strict, lax), (lax, strict));
            (lax < strict).then(|| format!("a call's tier goes from {was} to {is}"))
        })
    }

    fn screen(&self, engine: &mut Engine) -> Option<Finding> {
        self.by_tiers(engine, "the screen for personal data may change", |lax, strict| {
            let (lax, strict) =
                (self.lax.side.tool.personal_data_at(lax), self.strict.side.tool.personal_data_at(strict));
            let (was, is) = self.choose((strict, lax), (lax, strict));
            (lax < strict).then(|| format!("`personal_data` goes from {was:?} to {is:?}").to_lowercase())
        })
    }

    fn kept(&self, engine: &mut Engine) -> Option<Finding> {
        let names = Some(self.lax.keeps_more_than(self.strict)).filter(|names| !names.is_empty())?;
        let reason = format!("the screen leaves {} in {}", self.choose("more", "less"), listed(names));
        self.by_tiers(engine, &reason, |_, strict| {
            (self.strict.side.tool.personal_data_at(strict) != PersonalData::Allow).then(|| reason.clone())
        })
    }

    /// A call that both allow, whose two tiers `describe` has words for.
    fn by_tiers(
        &self,
        engine: &mut Engine,
        doubted: &str,
        describe: impl Fn(Tier, Tier) -> Option<String>,
    ) -> Option<Finding> {
        let pairs = self
            .lax
            .tiers()
            .into_iter()
            .flat_map(|lax| self.strict.tiers().into_iter().map(move |strict| (lax, strict)));
        let pairs = pairs.filter(|(lax, strict)| describe(*lax, *strict).is_some());
        let formula =
            any(pairs.map(|(lax, strict)| both(&self.lax.has_tier(lax), &self.strict.has_tier(strict))));
        self.on_both(engine, &formula, doubted, |lax, strict| describe(lax.tier(), strict.tier()))
    }

    fn spend(&self, engine: &mut Engine, lax: &Budget, strict: &Budget) -> Option<Finding> {
        let terms = |version: &Version<'_>, budget: &Budget| {
            let mut encoder = version.encoder.borrow_mut();
            (encoder.truth(&budget.applies).yes, encoder.scalar(&budget.spend))
        };
        let ((lax_applies, less), (applies, more)) = (terms(self.lax, lax), terms(self.strict, strict));
        if lax_applies == applies && less.unit == more.unit && less.count == more.count {
            return None;
        }
        let is_less = any([not(&lax_applies), less.compare(&more, |a, b| a.lt(b)).yes]);
        let formula = all([applies, more.count.gt(0), is_less]);
        self.on_both(
            engine,
            &formula,
            &format!("a call's spend of `{}` may change", lax.name),
            |less, more| {
                let spend = |judged: &Judgement<'_>| {
                    judged
                        .charges()
                        .find(|charge| charge.budget.name == lax.name)
                        .map(|charge| charge.spend)
                        .unwrap_or_default()
                };
                let (less, more) = (spend(less), spend(more));
                let (was, is) = self.choose((more, less), (less, more));
                (less < more).then(|| format!("a call's spend of `{}` goes from {was} to {is}", lax.name))
            },
        )
    }

    fn on_both(
        &self,
        engine: &mut Engine,
        formula: &Bool,
        doubted: &str,
        describe: impl Fn(&Judgement<'_>, &Judgement<'_>) -> Option<String>,
    ) -> Option<Finding> {
        let describe = |call: &Sketch| {
            let (lax, strict) = (self.lax.side.judge(call)?, self.strict.side.judge(call)?);
            describe(&lax, &strict).filter(|_| lax.evaluator().passes() && strict.evaluator().passes())
        };
        let rules =
            [&self.lax.rules, &self.strict.rules].into_iter().filter(|_| formula.as_bool() != Some(false));
        let rules: Vec<_> = rules.flatten().cloned().collect();
        finding(
            self.space.ask(engine, formula, &rules, |call| describe(call).is_some()),
            self.change,
            doubted,
            describe,
        )
    }

    fn choose<T>(&self, if_looser: T, if_stricter: T) -> T {
        if self.change == Change::Looser { if_looser } else { if_stricter }
    }
}

fn finding(
    outcome: Outcome,
    change: Change,
    reason: &str,
    describe: impl Fn(&Sketch) -> Option<String>,
) -> Option<Finding> {
    match outcome {
        Outcome::Proved => None,
        Outcome::Refuted { example } => {
            let reason = describe(&example).unwrap_or_else(|| reason.into());
            Some(Finding { example: Some(example), ..Finding::new(change, reason) })
        }
        Outcome::Undecided { facts } => {
            let change = if change == Change::Looser { Change::Undecided } else { Change::SameOrStricter };
            let reason =
                if facts.is_empty() { format!("{reason}: {}", doubt(&facts)) } else { reason.into() };
            Some(Finding { facts, ..Finding::new(change, reason) })
        }
    }
}
