//! Z3 itself: a solver with its limits, and the library's version.

use std::collections::HashSet;
use std::fmt;
use std::time::Duration;

use z3::ast::Bool;
use z3::{Model, Params, SatResult, Solver};

use crate::formula::all;

/// Z3's memory grows a little with every check, so a solver is replaced after this many.
const CHECKS_PER_SOLVER: u32 = 20_000;
/// About how many of Z3's resource units one core gets through in a millisecond.
const UNITS_PER_MS: u128 = 4_000;
const RULES_AT_ONCE: usize = 16;
/// After this many batches that the broken rules did not fill, unbroken ones are taken in too.
const SHORT_BATCHES_MAX: usize = 4;
/// How many conflicts among wishes are settled before any model will do.
const WISH_ROUNDS_MAX: usize = 64;
/// The oldest release that the `z3` crate supports.
const FLOOR: [u32; 3] = [4, 13, 3];

/// A solver that answers one question after another.
///
/// Its limit is in counted work. Z3's own `timeout` hands over to a timer thread on every check,
/// which costs more than a proof, and a count gives a busy node the same answers as an idle one.
pub(crate) struct Engine {
    solver: Solver,
    limit: Duration,
    checks: u32,
}

pub(crate) enum Answer<T> {
    Sat(T),
    Unsat,
    Unknown,
}

impl Engine {
    pub(crate) fn new(limit: Duration) -> Self {
        let solver = Solver::new_for_logic("QF_UFLIA").unwrap_or_default();
        let mut params = Params::new();
        let units = (limit.as_micros() * UNITS_PER_MS / 1000).clamp(1, u32::MAX.into());
        params.set_u32("rlimit", units as u32);
        // Z3 would otherwise take over the process's SIGINT handler during each check.
        params.set_bool("ctrl_c", false);
        // The simplex solver starts faster than the default one, and these problems are small.
        params.set_u32("arith.solver", 2);
        params.set_u32("relevancy", 0);
        solver.set_params(&params);
        Self { solver, limit, checks: 0 }
    }

    pub(crate) fn check(&mut self, formula: &Bool) -> Answer<()> {
        self.ask(formula, |_| Some(()))
    }

    pub(crate) fn solve(&mut self, formula: &Bool) -> Answer<Model> {
        self.ask(formula, Solver::get_model)
    }

    /// A model of the formula and all the rules. Of many rules it takes in only those that its models break,
    /// since Z3's time grows faster than their number, and few of them matter to one question.
    pub(crate) fn solve_among(
        &mut self,
        formula: &Bool,
        rules: &[Bool],
        wishes: impl Fn() -> Vec<Bool>,
    ) -> Answer<Model> {
        let (mut formula, mut left, mut batch) = (formula.clone(), rules.to_vec(), RULES_AT_ONCE);
        if left.len() <= 2 * batch {
            return self.solve_wishing(&all(left.into_iter().chain([formula])), wishes);
        }
        let mut short_batches = 0;
        loop {
            let model = match self.solve_wishing(&formula, &wishes) {
                Answer::Sat(model) => model,
                other => return other,
            };
            let is_broken =
                |rule: &mut Bool| model.eval(rule, true).and_then(|holds| holds.as_bool()) != Some(true);
            let mut taken: Vec<_> = left.extract_if(.., is_broken).take(batch).collect();
            if taken.is_empty() {
                return Answer::Sat(model);
            }
            // Each model may break just one more, which would take as many rounds as there are rules.
            short_batches += usize::from(taken.len() < batch);
            if short_batches > SHORT_BATCHES_MAX {
                taken.extend(left.drain(..left.len().min(batch)));
            }
            formula = all(taken.into_iter().chain([formula]));
            batch *= 2;
        }
    }

    /// A model in which as many of the wishes hold as a few tries allow, the earlier ones first.
    fn solve_wishing(&mut self, formula: &Bool, wishes: impl FnOnce() -> Vec<Bool>) -> Answer<Model> {
        self.ask(formula, |solver| {
            let mut wishes = wishes();
            wishes.retain(|wish| wish.as_bool().is_none());
            if wishes.is_empty() {
                return solver.get_model();
            }
            for round in 0..WISH_ROUNDS_MAX {
                match solver.check_assumptions(&wishes) {
                    SatResult::Sat => return solver.get_model(),
                    SatResult::Unknown => break,
                    SatResult::Unsat => {}
                }
                let core: HashSet<_> = solver.get_unsat_core().into_iter().collect();
                match wishes.iter().rposition(|wish| core.contains(wish)) {
                    Some(last) if round < WISH_ROUNDS_MAX / 2 => drop(wishes.remove(last)),
                    _ => wishes.retain(|wish| !core.contains(wish)),
                }
            }
            (solver.check() == SatResult::Sat).then(|| solver.get_model())?
        })
    }

    fn ask<T>(&mut self, formula: &Bool, read: impl FnOnce(&Solver) -> Option<T>) -> Answer<T> {
        if self.limit.is_zero() {
            return Answer::Unknown;
        }
        self.solver.push();
        self.solver.assert(formula);
        let answer = match self.solver.check() {
            SatResult::Sat => read(&self.solver).map_or(Answer::Unknown, Answer::Sat),
            SatResult::Unsat => Answer::Unsat,
            SatResult::Unknown => Answer::Unknown,
        };
        self.solver.pop(1);
        self.checks += 1;
        // A solver that was stopped half-way is not trusted again.
        if self.checks >= CHECKS_PER_SOLVER || matches!(answer, Answer::Unknown) {
            *self = Self::new(self.limit);
        }
        answer
    }
}

/// The release of the Z3 library that this process has loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Z3Version([u32; 3]);

pub fn z3_version() -> Z3Version {
    let text = z3::full_version().trim_start_matches("Z3 ");
    let mut parts = text.split(['.', ' ']).map(|part| part.parse().unwrap_or(0));
    Z3Version(std::array::from_fn(|_| parts.next().unwrap_or(0)))
}

impl Z3Version {
    /// The oldest release that the bindings promise to work with.
    pub const FLOOR: Self = Self(FLOOR);

    pub fn is_below_floor(self) -> bool {
        self.0 < FLOOR
    }
}

impl fmt::Display for Z3Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.0;
        write!(f, "{major}.{minor}.{patch}")
    }
}
