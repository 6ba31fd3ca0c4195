//! Guarantees over any sequence of calls, by any agents, in any sessions.

mod bound;
mod case;
mod exposure;
mod order;
mod run;
mod scene;
mod splitting;
mod windows;

use std::fmt;

pub(super) use exposure::exposure_of;
pub use exposure::{Exposed, Exposure, PerKey, exposure};
use mitr_policy::analysis::{Claim, Form};
use mitr_policy::matrix::Number;
use mitr_policy::{Diagnostic, Policy, Span, printable};
pub(super) use scene::{Cast, Scene, with_cast};
use serde::Serialize;

use self::bound::{Counted, bound};
use self::order::Order;
use self::run::{Search, Step};
use self::splitting::{Means, Splitting};
use super::QUESTION_LIMIT;
use crate::engine::Engine;

/// How many sequences the engine may turn down.
const TRIES_MAX: usize = 4;

/// Runs a file of cases through the real engine, and says whether all pass.
pub type Confirm<'a> = &'a dyn Fn(&str) -> bool;

/// How one guarantee over sequences fares.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Sequential {
    pub name: String,
    /// Its tools, with commas between them.
    pub tool: String,
    /// False if one of them is in shadow mode.
    pub enforced: bool,
    #[serde(flatten)]
    pub outcome: Standing,
    #[serde(skip)]
    span: Span,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub enum Standing {
    Proved,
    /// The rules would keep it, but in shadow mode a refused call runs too.
    NotEnforced,
    Refuted {
        reason: String,
        mend: String,
        /// How many calls run in it.
        calls: usize,
        /// A file of cases, which the engine has run.
        case: String,
    },
    Undecided {
        reason: String,
        mend: String,
    },
}

/// Refutations are looked for only if there is an engine to `confirm` them.
pub fn sequences(policy: &Policy, confirm: Option<Confirm<'_>>) -> Vec<Sequential> {
    let named = policy.sequence_guarantees();
    let each = |cast: &Cast<'_>| {
        let mut engine = Engine::new(QUESTION_LIMIT);
        named.iter().map(|(name, span)| judge(&mut engine, cast, name, *span, confirm)).collect()
    };
    let too_large = |(name, span): &(String, Span)| Sequential {
        name: name.clone(),
        tool: String::new(),
        enforced: true,
        outcome: Standing::Undecided { reason: "the policy is too large".into(), mend: "shorten it".into() },
        span: *span,
    };
    let judged = (!named.is_empty()).then(|| with_cast(policy, each)).flatten();
    judged.unwrap_or_else(|| named.iter().map(too_large).collect())
}

fn judge<'a>(
    engine: &mut Engine,
    cast: &'a Cast<'a>,
    name: &str,
    span: Span,
    confirm: Option<Confirm<'_>>,
) -> Sequential {
    let claims = cast.policy.tools().iter().filter_map(|tool| {
        Some((tool.measures.claims.iter().find(|claim| claim.name == name)?, cast.scene(tool)?))
    });
    let claims: Vec<(&Claim, Scene<'_>)> = claims.collect();
    let search = Search::new(cast);
    let refute = |sequences: Vec<Vec<Step>>| {
        let written = |steps: &[Step], pins_args| case::write(cast.policy, name, steps, pins_args);
        let runs = |steps: &Vec<Step>| confirm.is_some_and(|confirm| confirm(&written(steps, true)));
        sequences.into_iter().take(TRIES_MAX).find(runs).map(|steps| (steps.len(), written(&steps, false)))
    };
    let (mut totals, mut afters) = (Vec::new(), Vec::new());
    for (claim, scene) in &claims {
        match &claim.form {
            Form::Total(total) => totals.push((total, Counted::new(scene, &total.sum, &total.per))),
            Form::After(after) => afters.push((after, scene)),
        }
    }
    let failure = if let Some((total, _)) = totals.iter().min_by_key(|(total, _)| total.at_most) {
        let (window, at_most) = (total.window, total.at_most.scaled());
        let reason =
            match bound(engine, &totals.iter().map(|(_, tool)| tool).collect::<Vec<_>>(), window, at_most) {
                Ok(most) if most <= at_most => None,
                Ok(most) => Some(format!("the budgets hold it only to {}", shown(most))),
                Err(gap) => Some(gap.to_string()),
            };
        reason.map(|reason| {
            let mut means =
                [Means::Signatures, Means::Nothing, Means::Taint].into_iter().filter(|_| confirm.is_some());
            let refuted = means.find_map(|means| {
                refute(
                    Splitting { search: &search, tools: &totals, window, at_most, means }.sequences(engine),
                )
            });
            let mut budgets = cast.policy.tools().iter().flat_map(|tool| &tool.budgets);
            let suffix = if budgets.any(|budget| budget.name == name) { "_in_all" } else { "" };
            ([reason, format!("add this under `budgets`: {name}{suffix}: {}", total.budget)], refuted)
        })
    } else {
        let order = Order { name, policy: cast.policy, tools: afters };
        let lack = order.prove(engine).err();
        lack.map(|lack| (lack.words(), confirm.and_then(|_| refute(order.sequences(engine, &search)))))
    };
    let enforced = claims.iter().all(|(_, scene)| !scene.side.matrix.shadow);
    let outcome = match failure {
        None if enforced => Standing::Proved,
        None => Standing::NotEnforced,
        Some(([reason, mend], Some((calls, case)))) => Standing::Refuted { reason, mend, calls, case },
        Some(([reason, mend], None)) => {
            let searched = match confirm {
                Some(_) => "no sequence was found that breaks it",
                None => "`mitr policy check` looks for a sequence that breaks it",
            };
            Standing::Undecided { reason: format!("{reason}; {searched}"), mend }
        }
    };
    let tools: Vec<_> = claims.iter().map(|(_, scene)| scene.side.matrix.name.as_str()).collect();
    Sequential { name: name.into(), tool: tools.join(", "), enforced, outcome, span }
}

fn shown(scaled: i128) -> String {
    Number::from_scaled(scaled).map_or_else(|| "a sum out of range".into(), |number| number.to_string())
}

impl Sequential {
    /// What every proof over sequences rests on.
    pub const ASSUMPTIONS: &'static str = "A guarantee over many calls holds under this one policy, for exact key values. \
        It trusts reports: a call that was reported as failed does not count.";

    /// Why the policy does not load, if this is a reason.
    pub fn error(&self) -> Option<Diagnostic> {
        let (verdict, reason, mend) = match &self.outcome {
            Standing::Proved | Standing::NotEnforced => return None,
            Standing::Refuted { reason, mend, calls: 1, .. } => ("refuted by 1 call".into(), reason, mend),
            Standing::Refuted { reason, mend, calls, .. } => {
                (format!("refuted by {calls} calls"), reason, mend)
            }
            Standing::Undecided { reason, mend } => ("undecided".into(), reason, mend),
        };
        Some(Diagnostic::error(self.span, format!("guarantee `{}` is {verdict}: {reason}", self.name), mend))
    }
}

impl fmt::Display for Sequential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outcome = match &self.outcome {
            Standing::Proved => "proved for any sequence of calls",
            Standing::NotEnforced => {
                "not enforced: in shadow mode, the calls that its rules refuse still run"
            }
            Standing::Refuted { .. } => "refuted",
            Standing::Undecided { .. } => "undecided",
        };
        f.write_str(&printable(&format!("guarantee {} on {}: {outcome}", self.name, self.tool)))
    }
}
