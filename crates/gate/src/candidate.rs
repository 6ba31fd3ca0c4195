//! What a candidate policy makes of a call that the active one has decided.
//!
//! It sees the real state, with what it alone would have spent and tainted on top. Its views are thrown away, so it adds
//! no guard, and Z3 has no part in it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mitr_format::record::{CandidateVerdict, Differed};
use mitr_format::{Amount, Caller, Comparison, Decision, Difference, Ruling, Spend, Stance, Window};
use mitr_policy::Policy;
use mitr_policy::matrix::Value;
use mitr_state::View;

use crate::judge::{Judged, Stage};
use crate::repairs::Repairs;
use crate::screens::is_suspect_link;
use crate::{Gate, Loaded, ToolCall};

/// A call's difference names no more rules than this.
const RULES_MAX: usize = 8;
/// Stands for a tool that neither policy names, since its name is the agent's own text.
const OTHER_TOOL: &str = "(any other tool)";

/// The active policy, and the candidate beside it.
pub struct Pair {
    pub active: Arc<Loaded>,
    pub candidate: Arc<Loaded>,
    /// [`mitr_format::Candidate::since`].
    since: u64,
    /// The collections that the candidate would fill in another way. It keeps no facts, so they are unknown to it.
    unlike: Arc<BTreeSet<String>>,
}

/// What the comparison needs of the real decision.
pub struct Actual {
    is_allowed: bool,
    proceeds: bool,
    taints: bool,
    spends: Vec<Spend>,
}

pub struct Compared {
    comparison: Comparison,
    verdict: Option<CandidateVerdict>,
}

impl Pair {
    pub fn new(active: Arc<Loaded>, candidate: Arc<Loaded>, since: u64) -> Pair {
        let (was, is) = (writers(active.policy()), writers(candidate.policy()));
        let unlike = was.keys().chain(is.keys()).filter(|name| was.get(*name) != is.get(*name));
        Pair { unlike: Arc::new(unlike.cloned().collect()), active, candidate, since }
    }
}

/// For each collection, all that teaches it or makes it forget.
fn writers(policy: &Policy) -> BTreeMap<String, BTreeMap<&str, Vec<String>>> {
    let mut all = BTreeMap::<String, BTreeMap<_, Vec<_>>>::new();
    for tool in policy.tools() {
        let (name, expressions) = (policy.matrix_of(tool).name.as_str(), policy.expressions(tool));
        let taught =
            expressions.remember.iter().map(|it| (it.into, format!("{:?}", (&it.what, &it.when, it.ttl))));
        for (collection, how) in taught.chain(expressions.forget.iter().cloned()) {
            all.entry(collection.to_owned()).or_default().entry(name).or_default().push(how);
        }
    }
    all
}

impl From<&Decision> for Actual {
    fn from(decision: &Decision) -> Actual {
        Actual {
            is_allowed: matches!(decision.ruling, Ruling::Allow),
            proceeds: decision.ruling.proceeds(),
            taints: decision.taints,
            spends: decision.spends.clone(),
        }
    }
}

impl Compared {
    pub fn add_to(self, decision: &mut Decision) {
        if let Some(candidate) = self.verdict {
            decision.receipt = std::mem::take(&mut decision.receipt).and(&Differed { candidate });
        }
        decision.comparison = Some(Box::new(self.comparison));
    }
}

impl Gate {
    /// `None` if the call can no longer be judged, as when its hold has just closed.
    pub fn compare(
        self: &Arc<Gate>,
        pair: &Pair,
        view: impl Fn() -> View,
        (agent, call): (&Arc<Caller>, &Arc<ToolCall>),
        actual: &Actual,
    ) -> Option<Compared> {
        let judge = |loaded, unlike| match self.judge_as(loaded, view(), agent, call, unlike) {
            Ok(Stage::Judged(judged)) => Some(judged),
            _ => None,
        };
        let tried = judge(&pair.candidate, Some(pair.unlike.clone()))?;
        let stance = tried.stance();
        let both_run = actual.proceeds && matches!(stance, Stance::Allow | Stance::Shadow);
        let spends = if both_run { tried.further_spends(actual) } else { Vec::new() };
        let comparison = Comparison { since: pair.since, difference: None, spends };
        // The active policy is measured in the same way, so that the way itself makes no difference.
        let active = match actual.is_allowed && stance == Stance::Allow {
            true => None,
            false => Some(judge(&pair.active, None)?).map(|it| (it.stance(), it)).filter(|it| it.0 != stance),
        };
        let Some((active_stance, active)) = active else {
            return Some(Compared { comparison, verdict: None });
        };
        let (was, failed) = (active.failed(), tried.failed());
        let mut rules: Vec<_> = was.symmetric_difference(&failed).take(RULES_MAX).cloned().collect();
        if rules.is_empty() {
            rules.extend(failed.iter().take(RULES_MAX).cloned());
        }
        let tool = tried.entry().or(active.entry()).unwrap_or(OTHER_TOOL).to_owned();
        let difference = Some(Difference { tool, active: active_stance, candidate: stance, rules });
        let (policy, failed) = (pair.candidate.policy().hash().to_owned(), failed.into_iter().collect());
        let verdict = Some(CandidateVerdict { policy, verdict: stance, failed });
        Some(Compared { comparison: Comparison { difference, ..comparison }, verdict })
    }
}

impl Judged {
    fn entry(&self) -> Option<&str> {
        Some(&self.subject.loaded.policy().matrix().tools.get(self.findings.as_ref()?.tool)?.name)
    }

    /// The failed checks outside the matrix. A freeze and a halt are no policy's.
    fn own_checks(&self) -> impl Iterator<Item = &mitr_policy::Violation> {
        self.outside.iter().filter(|it| !["frozen", "halted"].contains(&it.rule.as_str()))
    }

    fn failed(&self) -> BTreeSet<String> {
        let tools = &self.subject.loaded.policy().matrix().tools;
        let rules = self.findings.iter().flat_map(|found| {
            found.failed.iter().filter_map(|index| Some(&tools.get(found.tool)?.rules.get(*index)?.name))
        });
        rules.chain(self.own_checks().map(|it| &it.rule)).cloned().collect()
    }

    fn stance(&self) -> Stance {
        let (policy, request) = (self.subject.loaded.policy(), &self.subject.request);
        let refused = if self.standing.shadow { Stance::Shadow } else { Stance::Deny };
        let Some((tool, found)) =
            self.findings.as_ref().and_then(|it| Some((policy.tools().get(it.tool)?, it)))
        else {
            return refused;
        };
        if found.failed.is_empty() && self.own_checks().next().is_none() {
            return Stance::Allow;
        }
        if !self.own_checks().all(is_suspect_link) {
            return refused;
        }
        let repairs = Repairs { subject: &self.subject, tool, found, outside: &self.outside };
        if self.subject.world.has_read_unlike.get() && !self.breaks_a_rule_surely(tool, &found.facts) {
            return Stance::Unknown;
        }
        let may_queue = request.hold.is_some() || request.call.queue || tool.queues_unasked;
        match self.standing.shadow {
            false if repairs.lacks_only_confirmation() => Stance::Confirm,
            false if may_queue && repairs.lacks_only_signatures() => Stance::Hold,
            _ => refused,
        }
    }

    /// Whether a rule is false, rather than unknown, and no collection that the candidate lacks has a part in that.
    fn breaks_a_rule_surely(&self, tool: &mitr_policy::Tool, facts: &[Value]) -> bool {
        let policy = self.subject.loaded.policy();
        let (matrix, world) = (policy.matrix_of(tool), &self.subject.world);
        let evaluator = mitr_policy::matrix::Evaluator::new(policy.matrix(), matrix, facts);
        let mut broken = matrix.rules.iter().filter(|rule| evaluator.value(&rule.term) == Value::Bool(false));
        broken.any(|rule| {
            !matrix
                .facts_of(&rule.term)
                .iter()
                .filter_map(|index| matrix.facts.get(*index))
                .any(|it| world.doubts(it))
        })
    }

    /// What the call would spend under keys that it really spends nothing from. A taint is kept as a spend too.
    fn further_spends(&self, actual: &Actual) -> Vec<Spend> {
        let policy = self.subject.loaded.policy();
        let Some((tool, found)) =
            self.findings.as_ref().and_then(|it| Some((policy.tools().get(it.tool)?, it)))
        else {
            return Vec::new();
        };
        let spends = found.charges.iter().filter(|it| !it.is_personal).map(|it| it.spend.clone());
        let spends =
            spends.filter(|spend| actual.spends.iter().all(|real| real.key != spend.key)).map(|spend| {
                Spend {
                    refund_failures: spend.refund_failures && !tool.refunds_by_result(&spend.budget.name),
                    ..spend
                }
            });
        let taint = (found.taints && !actual.taints).then(|| Spend {
            key: self.subject.gate.taint_key(&self.subject.request.session),
            window: Window::Session,
            amount: Amount(1),
            limit: Amount(1),
            fits: true,
            refund_failures: false,
            budget: Default::default(),
        });
        spends.chain(taint).collect()
    }
}
