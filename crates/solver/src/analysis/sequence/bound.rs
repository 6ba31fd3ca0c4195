//! The most that calls can add up to, by induction over what they spend of a budget.
//!
//! Take one key and one window of a budget. Every counted call spends from it, nothing lowers its use but the refund
//! of a call that no longer counts, and the last counted call left the use within that call's limit. So their spends
//! come to no more than the highest such limit. Z3 shows what a spend says of a call's amount. The total is then that
//! bound, for each key and each window of the budget that one key and window of the total can touch.

use std::collections::BTreeMap;
use std::fmt;

use mitr_policy::Window;
use mitr_policy::analysis::{Key, Sum};
use mitr_policy::matrix::{Budget, Number};
use z3::ast::Bool;

use super::scene::{GaveUp, Scene, at_least};
use super::windows;
use crate::engine::Engine;
use crate::formula::{Scalar, both, gcd, integer, not};

/// No bound goes through more of a budget's keys than this.
const KEYS_MAX: usize = 64;

/// The calls of one tool that add to a total.
pub(super) struct Counted<'s, 'a> {
    pub(super) scene: &'s Scene<'a>,
    /// That the call counts, and that its amount is above zero.
    pub(super) adds: Bool,
    /// That it counts, and that its amount is unknown.
    pub(super) is_unknown: Bool,
    pub(super) amount: Scalar,
    pub(super) per: &'a [Key],
}

/// Why a budget gives no bound, from the least telling reason to the most.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Gap {
    NoBudget,
    Spend(String),
    Limit(String),
    Window(String, String),
    Key(String, String),
    Unknown,
    GaveUp,
}

/// A budget's key, as far as the total's keys fix it: its text unless it is one of them, and which they are.
type Derivation<'a> = (Option<&'a str>, Vec<usize>);

/// Some of one tool's counted calls, and the budget as that tool spends it.
type Share<'c, 's, 'a> = (&'c Counted<'s, 'a>, &'a Budget, Bool);

impl<'s, 'a> Counted<'s, 'a> {
    pub(super) fn new(scene: &'s Scene<'a>, sum: &Sum, per: &'a [Key]) -> Self {
        let (counts, amount) = (scene.may_hold(&sum.when), scene.number(&sum.amount));
        let adds = both(&counts, &both(&amount.known, &at_least(&amount, 1)));
        Self { scene, adds, is_unknown: both(&counts, &not(&amount.known)), amount, per }
    }

    fn budget(&self, name: &str) -> Option<(&'a Budget, Window, &'a [Key])> {
        let (matrix, tool) = (self.scene.side.matrix, self.scene.side.tool);
        let index = matrix.budgets.iter().position(|budget| budget.name == name)?;
        Some((
            matrix.budgets.get(index)?,
            tool.budgets.get(index)?.window,
            tool.measures.budget_keys.get(index)?,
        ))
    }

    fn derivation(&self, key: &'a Key, window: Window) -> Option<Derivation<'a>> {
        let place = |text: &str| self.per.iter().position(|own| own.text == text);
        match place(&key.text) {
            Some(place) => Some((None, vec![place])),
            // A session belongs to one agent.
            None if window == Window::Session && key.text == "agent.id" => {
                Some((Some(&key.text), Vec::new()))
            }
            None => Some((Some(&key.text), key.reads.iter().map(|read| place(read)).collect::<Option<_>>()?)),
        }
    }
}

/// The least bound found, scaled. The search ends at the first that is no more than `enough`.
pub(super) fn bound(
    engine: &mut Engine,
    tools: &[&Counted<'_, '_>],
    window: Window,
    enough: i128,
) -> Result<i128, Gap> {
    let most = of_known(engine, tools, window, enough)?;
    for tool in tools {
        if tool.scene.is_possible(engine, &tool.is_unknown)? {
            return Err(Gap::Unknown);
        }
    }
    Ok(most)
}

fn of_known(
    engine: &mut Engine,
    tools: &[&Counted<'_, '_>],
    window: Window,
    enough: i128,
) -> Result<i128, Gap> {
    let mut adding = Vec::new();
    for tool in tools {
        adding.extend(tool.scene.is_possible(engine, &tool.adds)?.then_some(*tool));
    }
    let Some(first) = adding.first() else { return Ok(0) };
    let mut best = Err(Gap::NoBudget);
    for budget in &first.scene.side.matrix.budgets {
        best = better(best, through(engine, &adding, &budget.name, window, enough));
        if best.as_ref().is_ok_and(|best| *best <= enough) {
            return best;
        }
    }
    if adding.len() > 1 {
        let mut each = adding.iter().map(|tool| of_known(engine, &[tool], window, 0));
        best = better(best, each.try_fold(0_i128, |sum, own| Ok(sum.saturating_add(own?))));
    }
    best
}

fn better(a: Result<i128, Gap>, b: Result<i128, Gap>) -> Result<i128, Gap> {
    match (a, b) {
        (Ok(a), Ok(b)) => Ok(a.min(b)),
        (Err(a), Err(b)) => Err(a.max(b)),
        (a, b) => a.or(b),
    }
}

/// The bound that one budget gives. Each tool must have calls that add.
pub(super) fn through<'a>(
    engine: &mut Engine,
    tools: &[&Counted<'_, 'a>],
    name: &str,
    window: Window,
    enough: i128,
) -> Result<i128, Gap> {
    let budgets: Vec<_> =
        tools.iter().map(|tool| tool.budget(name)).collect::<Option<_>>().ok_or(Gap::NoBudget)?;
    let (first, (_, own_window, first_keys)) = tools.first().zip(budgets.first()).ok_or(Gap::NoBudget)?;
    let windows = windows::touched(window, *own_window, first.scene.side.subject.policy.zone())
        .ok_or_else(|| Gap::Window(name.into(), own_window.to_string()))?;
    let is_fixed = |place: usize| {
        let mut ways =
            tools.iter().zip(&budgets).map(|(tool, (.., keys))| tool.derivation(keys.get(place)?, window));
        ways.next().flatten().is_some_and(|first| ways.all(|way| way.as_ref() == Some(&first)))
    };
    let free: Vec<_> = (0..first_keys.len()).filter(|place| !is_fixed(*place)).collect();
    let mut by_key = BTreeMap::<Vec<String>, Vec<Share<'_, '_, 'a>>>::new();
    for (tool, (budget, _, keys)) in tools.iter().zip(&budgets) {
        if tool.scene.is_possible(engine, &both(&tool.adds, &not(&tool.scene.is_true(&budget.applies))))? {
            return Err(Gap::NoBudget);
        }
        let mut cases = vec![(Vec::new(), tool.adds.clone())];
        for key in free.iter().filter_map(|place| keys.get(*place)) {
            let mut finer = Vec::new();
            for (named, among) in cases {
                let values =
                    tool.scene.values(engine, &among, key)?.filter(|it| finer.len() + it.len() <= KEYS_MAX);
                let values = values.ok_or_else(|| Gap::Key(name.into(), key.name.clone()))?;
                finer.extend(
                    values
                        .into_iter()
                        .map(|(value, is)| ([named.clone(), vec![value]].concat(), both(&among, &is))),
                );
            }
            cases = finer;
        }
        cases.into_iter().for_each(|(key, among)| by_key.entry(key).or_default().push((tool, budget, among)));
    }
    let enough = enough / windows / by_key.len().max(1) as i128;
    let mut sum = 0_i128;
    for shares in by_key.values() {
        sum = sum.saturating_add(under_one_key(engine, shares, name, enough)?);
    }
    sum.checked_mul(windows).filter(|most| *most < Number::BOUND).ok_or_else(|| Gap::Limit(name.into()))
}

/// The bound within one key and one window of a budget.
fn under_one_key(
    engine: &mut Engine,
    shares: &[Share<'_, '_, '_>],
    name: &str,
    enough: i128,
) -> Result<i128, Gap> {
    let mut limit = 0;
    for (tool, budget, among) in shares {
        let own = tool.scene.most(engine, among, &tool.scene.number(&budget.limit))?;
        limit = limit.max(own.ok_or_else(|| Gap::Limit(name.into()))?);
    }
    let unit = shares.iter().fold(0, |unit, (tool, ..)| gcd(unit, tool.amount.unit)).max(1);
    // The bound if no amount is above its spend times this fraction.
    let at_rate = |engine: &mut Engine, top: i128, bottom: i128| {
        for (tool, budget, among) in shares {
            let spend = tool.scene.number(&budget.spend);
            let common = gcd(tool.amount.unit, spend.unit);
            let is_above =
                (tool.amount.count_in(common) * integer(bottom)).gt(spend.count_in(common) * integer(top));
            if tool.scene.is_possible(engine, &both(among, &is_above))? {
                return Ok(None);
            }
        }
        Ok::<_, GaveUp>(limit.checked_mul(top).map(|most| most / bottom / unit * unit))
    };
    let plain = at_rate(engine, 1, 1)?;
    if let Some(plain) = plain.filter(|plain| *plain <= enough) {
        return Ok(plain);
    }
    let (mut largest, mut cheapest, mut at_largest) = (Some(0), i128::MAX, None);
    for (tool, budget, among) in shares {
        let (spend, most) = (tool.scene.number(&budget.spend), tool.scene.most(engine, among, &tool.amount)?);
        cheapest = cheapest.min(tool.scene.least(engine, among, &spend)?);
        largest = largest.zip(most).map(|(largest, most)| largest.max(most));
        if let Some(most) = most.filter(|_| at_largest.is_none()) {
            let least = tool.scene.least(engine, &both(among, &at_least(&tool.amount, most)), &spend)?;
            at_largest = Some((most, least)).filter(|_| least > 0);
        }
    }
    let by_count = largest.zip(limit.checked_div(cheapest)).and_then(|(most, calls)| most.checked_mul(calls));
    let by_rate = match at_largest {
        Some((amount, spend)) => at_rate(engine, amount / gcd(amount, spend), spend / gcd(amount, spend))?,
        None => None,
    };
    [plain, by_count, by_rate].into_iter().flatten().min().ok_or_else(|| Gap::Spend(name.into()))
}

impl From<GaveUp> for Gap {
    fn from(_: GaveUp) -> Self {
        Self::GaveUp
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoBudget => f.write_str("no budget covers these calls"),
            Self::Spend(budget) => write!(f, "what calls spend of budget `{budget}` does not bound it"),
            Self::Limit(budget) => write!(f, "the limit of budget `{budget}` has no bound"),
            Self::Window(budget, window) => {
                write!(f, "budget `{budget}` starts again after its window, `{window}`")
            }
            Self::Key(budget, key) => write!(f, "budget `{budget}` starts again for each `{key}`"),
            Self::Unknown => f.write_str("a call may be allowed whose amount is unknown or out of range"),
            Self::GaveUp => f.write_str("Z3 reached its limit"),
        }
    }
}
