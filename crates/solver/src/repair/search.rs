//! Finds the least point that satisfies a formula, by bisection on a loaded solver.

use std::time::{Duration, Instant};

use z3::ast::{Bool, Int};

use crate::engine::{Answer, Engine};
use crate::formula::{all, both, integer};

/// A value for each variable.
pub(super) type Point = Vec<i128>;

/// The time is up, or Z3 reached its limit.
pub(super) struct GaveUp;

pub(super) struct Search<'a> {
    engine: &'a mut Engine,
    started: Instant,
    timeout: Duration,
}

/// Something to make small. Points of one cost are equal in whatever it measures.
pub(super) trait Objective {
    /// Zero or more.
    fn cost(&self, point: &[i128]) -> i128;
    fn at_most(&self, cost: i128, variables: &[Int]) -> Bool;
}

impl<'a> Search<'a> {
    pub(super) fn new(engine: &'a mut Engine, timeout: Duration) -> Self {
        Self { engine, started: Instant::now(), timeout }
    }

    pub(super) fn in_time(&self) -> Result<(), GaveUp> {
        if self.started.elapsed() < self.timeout { Ok(()) } else { Err(GaveUp) }
    }

    /// The point that is least in the first objective, then in the second, and so on. It is the same
    /// on every release of Z3, whichever models come up on the way.
    ///
    /// `guess` must satisfy the formula. A good one leaves Z3 only to show that nothing beats it.
    pub(super) fn least(
        &mut self,
        formula: &Bool,
        variables: &[Int],
        objectives: &[impl Objective],
        guess: Option<Point>,
    ) -> Result<Option<Point>, GaveUp> {
        let Some(mut best) = guess.map_or_else(|| self.find(formula, variables), |guess| Ok(Some(guess)))?
        else {
            return Ok(None);
        };
        let mut formula = formula.clone();
        for objective in objectives {
            let mut lowest = 0;
            for round in 0.. {
                let cost = objective.cost(&best);
                if lowest >= cost {
                    break;
                }
                // Models tend to lie on a threshold, so every other question is whether this one does.
                let bound = match round {
                    1 => lowest,
                    _ if round % 2 == 0 => cost - 1,
                    _ => lowest + (cost - lowest) / 2,
                };
                match self.find(&both(&formula, &objective.at_most(bound, variables)), variables)? {
                    Some(better) => best = better,
                    None => lowest = bound + 1,
                }
            }
            formula = both(&formula, &objective.at_most(lowest, variables));
        }
        Ok(Some(best))
    }

    fn find(&mut self, formula: &Bool, variables: &[Int]) -> Result<Option<Point>, GaveUp> {
        self.in_time()?;
        match self.engine.solve(formula) {
            Answer::Unsat => Ok(None),
            Answer::Unknown => Err(GaveUp),
            Answer::Sat(model) => {
                let values = variables.iter().map(|variable| model.eval(variable, true)?.as_i128());
                values.collect::<Option<Point>>().map(Some).ok_or(GaveUp)
            }
        }
    }
}

/// The formula without one of its points.
pub(super) fn excluding(formula: &Bool, variables: &[Int], point: &[i128]) -> Bool {
    let here = variables.iter().zip(point).map(|(variable, value)| variable.eq(integer(*value)));
    both(formula, &all(here).not())
}
