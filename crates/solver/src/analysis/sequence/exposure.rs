//! The most that agents can do in a day with no person.

use std::fmt;

use mitr_policy::analysis::Sum;
use mitr_policy::matrix::Number;
use mitr_policy::{Policy, Tool, Window, printable};
use serde::Serialize;

use super::bound::{Counted, bound, through};
use super::scene::{Cast, Scene, with_cast};
use crate::analysis::for_each;
use crate::engine::Engine;

const SHADOW: &str = "in shadow mode, the calls that its rules refuse still run";

/// Of one tool that can be R4 or R5. `Display` gives it as lines for people.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Exposure {
    pub tool: String,
    /// Its calls, and then each of its amounts.
    pub totals: Vec<Exposed>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Exposed {
    /// `calls`, or an amount such as `args.amount`.
    pub total: String,
    /// For all agents together. `None` is unbounded.
    pub at_most: Option<Number>,
    /// Why it is unbounded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The lower bounds that hold for each value of a budget's keys.
    pub each: Vec<PerKey>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PerKey {
    pub per: Vec<String>,
    pub at_most: Number,
}

/// `None` if the policy is too large to analyse.
pub fn exposure(policy: &Policy) -> Option<Vec<Exposure>> {
    let outward = policy.tools().iter().filter(|tool| policy.matrix_of(tool).highest_tier().is_outward());
    let mut all = exposure_of(policy, &outward.collect::<Vec<_>>())?;
    if policy.is_shadow() {
        all.push(Exposure {
            tool: "(any other tool)".into(),
            totals: vec![Exposed::unbounded("calls", SHADOW)],
        });
    }
    Some(all)
}

/// One for each of these tools. A tool below R4 has no totals.
pub(in crate::analysis) fn exposure_of(policy: &Policy, tools: &[&Tool]) -> Option<Vec<Exposure>> {
    let of_tool = |engine: &mut Engine, cast: &Cast<'_>, tool: &Tool| {
        let scene = cast.scene(tool)?;
        let totals = scene.side.tool.measures.exposed.iter().map(|sum| Exposed::of(engine, &scene, sum));
        Some(Exposure { tool: scene.side.matrix.name.clone(), totals: totals.collect() })
    };
    let all =
        with_cast(policy, |cast| for_each(tools, tools.len(), |engine, tool| of_tool(engine, cast, tool)));
    all?.into_iter().collect()
}

impl Exposed {
    fn unbounded(total: &str, reason: impl ToString) -> Self {
        Self { total: total.into(), at_most: None, reason: Some(reason.to_string()), each: Vec::new() }
    }

    fn of(engine: &mut Engine, scene: &Scene<'_>, sum: &Sum) -> Self {
        if scene.side.matrix.shadow {
            return Self::unbounded(&sum.name, SHADOW);
        }
        let counted = Counted::new(scene, sum, &[]);
        let whole = bound(engine, &[&counted], Window::Day, 0);
        let at_most = whole.clone().ok().and_then(Number::from_scaled);
        let mut each = Vec::<PerKey>::new();
        let tool = scene.side.tool;
        let budgets = tool.budgets.iter().zip(&tool.measures.budget_keys);
        let is_known = matches!(scene.is_possible(engine, &counted.is_unknown), Ok(false));
        for (budget, keys) in budgets.filter(|_| is_known && whole != Ok(0)) {
            let mut per: Vec<_> = keys.iter().map(|key| key.name.clone()).collect();
            let window = if budget.window == Window::Session { Window::Session } else { Window::Day };
            per.extend((window == Window::Session).then(|| "session".into()));
            let own = (!per.is_empty())
                .then(|| through(engine, &[&Counted::new(scene, sum, keys)], &budget.name, window, 0));
            let own = own.and_then(Result::ok).and_then(Number::from_scaled);
            let Some(own) = own.filter(|own| at_most.is_none_or(|whole| *own < whole)) else { continue };
            match each.iter_mut().find(|other| other.per == per) {
                Some(other) => other.at_most = own.min(other.at_most),
                None => each.push(PerKey { per, at_most: own }),
            }
        }
        Self { total: sum.name.clone(), at_most, reason: whole.err().map(|gap| gap.to_string()), each }
    }

    /// In words, each way in which this is more than `old`.
    fn rises_from(&self, old: Option<&Self>) -> Vec<String> {
        let was = old.map_or(Some(Number::ZERO), |old| old.at_most);
        let under = |it: &Self, per: &[String]| {
            let own = it.each.iter().filter(|own| own.per.iter().all(|key| per.contains(key)));
            own.map(|own| own.at_most).chain(it.at_most).min()
        };
        let keyed = old
            .iter()
            .flat_map(|old| &old.each)
            .map(|it| (for_each_key(&it.per), Some(it.at_most), under(self, &it.per)));
        let rises =
            [(String::new(), was, self.at_most)].into_iter().chain(keyed).filter_map(|(keys, was, is)| {
                let was = was.filter(|was| is.is_none_or(|is| is > *was))?;
                let is = is.map_or("unbounded".into(), |is| is.to_string());
                Some(format!("its exposure in a day rises from {was} to {is}, in {}{keys}", self.total))
            });
        rises.collect()
    }
}

impl Exposure {
    /// `old` is `None` for a tool that is new. A total that the old one did not measure is not compared.
    pub(in crate::analysis) fn rises_from(&self, old: Option<&Self>) -> Vec<String> {
        let rises = self.totals.iter().filter_map(|own| match old {
            Some(old) => Some(own.rises_from(Some(old.totals.iter().find(|it| it.total == own.total)?))),
            None => Some(own.rises_from(None)),
        });
        rises.flatten().collect()
    }
}

fn for_each_key(per: &[String]) -> String {
    format!(" for each {}", per.join(" and "))
}

impl fmt::Display for Exposure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&self.tool))?;
        for Exposed { total, at_most, reason, each } in &self.totals {
            let whole = match at_most {
                Some(most) => format!("at most {most}"),
                None => format!("unbounded, since {}", reason.as_deref().unwrap_or_default()),
            };
            write!(f, "\n  {}", printable(&format!("{total}: {whole}")))?;
            for PerKey { per, at_most } in each {
                write!(f, "\n    at most {at_most}{}", printable(&for_each_key(per)))?;
            }
        }
        Ok(())
    }
}
