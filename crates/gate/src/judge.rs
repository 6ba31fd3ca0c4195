//! The first half of deciding a call: its screens and its rules.

use std::collections::BTreeSet;
use std::sync::Arc;

use mitr_format::{
    Action, Amount, BudgetName, Caller, Confirmation, Digest, FactKey, Limit, Proposal, Scope, Spend, Tier,
    Time, Window,
};
use mitr_policy::matrix::{RuleKind, Source, Value};
use mitr_policy::{Charge, Explanation, Judgement, Tool, Traced, Violation};
use mitr_state::View;
use serde_json::Value as Json;

use crate::guarded_view::{GuardedView, timestamp};
use crate::keys::Purpose;
use crate::receipt::{Shown, is_personal_charge};
use crate::request::{Opened, Request};
use crate::screens::Screened;
use crate::{Error, Gate, Loaded, ToolCall, taint};

/// Larger arguments take too long to screen on a thread that serves other calls.
const LIGHT_BYTES_MAX: usize = 64 << 10;
/// Failed rules after so many are only named, since a refusal is kept with its id.
const EXPLAINED_MAX: usize = 16;

pub enum Stage {
    /// The call's id is known, so the first answer stands.
    Repeat(Box<Proposal>),
    Judged(Box<Judged>),
}

/// A call that has been screened and judged. It owns all that it needs, so another thread can conclude it.
pub struct Judged {
    pub(crate) subject: Subject,
    pub(crate) standing: Standing,
    /// The failed checks that lie outside the matrix.
    pub(crate) outside: Vec<Violation>,
    /// `None` if the policy does not name the tool.
    pub(crate) findings: Option<Findings>,
    pub(crate) shown: Shown,
}

/// A request, with all that its rules may read.
pub(crate) struct Subject {
    pub(crate) gate: Arc<Gate>,
    pub(crate) loaded: Arc<Loaded>,
    pub(crate) request: Request,
    pub(crate) world: GuardedView,
    attributes: Arc<Json>,
    signers: Vec<Option<String>>,
    steps_max: u64,
}

/// What stands over the call whatever its rules say.
#[derive(Clone, Copy)]
pub(crate) struct Standing {
    pub(crate) shadow: bool,
    pub(crate) frozen: bool,
    /// Whether refusals of this tool count rounds.
    pub(crate) halts: bool,
    pub(crate) halted: bool,
}

/// What the evaluator made of a call.
pub(crate) struct Findings {
    pub(crate) tool: usize,
    pub(crate) tier: Tier,
    pub(crate) facts: Vec<Value>,
    /// Indices of the matrix's rules, and why the first of them failed.
    pub(crate) failed: Vec<usize>,
    pub(crate) explanations: Vec<Explanation>,
    pub(crate) charges: Vec<Charged>,
    pub(crate) taints: bool,
    pub(crate) vouches: bool,
    /// Of the call's targets, if it is refused.
    pub(crate) origins: Vec<Traced>,
    pub(crate) forgets: Vec<FactKey>,
    /// The arguments that were judged, if they are not the ones sent.
    pub(crate) masked: Option<Json>,
    /// What its proof is cached under, if it may be.
    pub(crate) proof_key: Option<Digest>,
    /// The `seq` of an earlier call whose proof it can cite.
    pub(crate) proved_at: Option<u64>,
}

pub(crate) struct Charged {
    pub(crate) spend: Spend,
    pub(crate) used: Amount,
    /// Its spend or limit comes from a number that the record withholds.
    pub(crate) is_personal: bool,
}

impl Gate {
    /// Whether judging this call is so quick that a thread which serves other calls may do it.
    pub fn is_light(&self, loaded: &Loaded, call: &ToolCall) -> bool {
        call.hold.is_none()
            && call.args.len().max(call.context.len()) < LIGHT_BYTES_MAX
            && loaded.policy().tool(&call.tool).is_none_or(Tool::is_light)
    }

    /// The caller has guarded the policy and the agent on this view.
    pub fn judge(
        self: &Arc<Gate>,
        loaded: &Arc<Loaded>,
        view: View,
        agent: &Arc<Caller>,
        call: &Arc<ToolCall>,
    ) -> Result<Stage, Error> {
        self.judge_as(loaded, view, agent, call, None)
    }

    /// A candidate comes with the collections that it would have filled in another way.
    pub(crate) fn judge_as(
        self: &Arc<Gate>,
        loaded: &Arc<Loaded>,
        mut view: View,
        agent: &Arc<Caller>,
        call: &Arc<ToolCall>,
        unlike: Option<Arc<BTreeSet<String>>>,
    ) -> Result<Stage, Error> {
        let settings = view.settings();
        let mut request = match self.open(&mut view, &settings, agent, call)? {
            Opened::Repeat(identity) => {
                return Ok(Stage::Repeat(
                    view.propose(Action::Repeat { agent: agent.name.clone(), identity }).into(),
                ));
            }
            Opened::New(request) => request,
        };
        let policy = loaded.policy();
        let tool = policy.tool(&request.tool);
        let shadow = tool.map_or(policy.is_shadow(), |tool| policy.matrix_of(tool).shadow);
        if request.hold.is_none() && !shadow && tool.is_some_and(|tool| loaded.may_be_held(tool)) {
            request.hold = view.hold_for(self.hold_key(&request));
        }
        let freeze = view.frozen(&agent.name, &request.label);
        let halts = tool.is_none_or(|tool| !policy.matrix_of(tool).never_halts);
        let halted = halts
            && !shadow
            && freeze.is_none()
            && view.halted_until(&request.session, &request.label).is_some();
        // The agent's own user overrules neither a halt nor a signer.
        if halted
            || request.confirmation.is_some_and(Confirmation::is_given)
                && self.rejection(&mut view, &request).is_some()
        {
            request.confirmation = None;
        }
        let queued_by = request.hold.as_ref().map(|hold| hold.session.clone());
        let subject = Subject {
            gate: self.clone(),
            loaded: loaded.clone(),
            world: GuardedView::new(self.clone(), view, request.session.clone(), queued_by)
                .of_candidate(unlike),
            attributes: loaded.attributes(agent)?,
            signers: request
                .hold
                .iter()
                .flat_map(|hold| &hold.signatures)
                .map(|it| it.role.clone())
                .collect(),
            steps_max: settings.value(Limit::EvalSteps),
            request,
        };

        let mut outside: Vec<_> = freeze.iter().map(frozen).collect();
        let is_detached = settings.value(Limit::ArgsDetached) == 1;
        let mut shown = Shown::of(&subject.request.args, tool.map_or(&[], |tool| &tool.redact), is_detached);
        let findings = tool.map(|tool| subject.evaluate(tool, &mut outside, &mut shown));
        match &findings {
            None => outside.push(Violation::built_in(
                "tool.unknown",
                "The policy does not name this tool, so it cannot be called.",
            )),
            Some(found) if found.failed.is_empty() && halted && subject.request.hold.is_none() => outside
                .push(Violation::built_in(
                    "halted",
                    "This tool was refused too many times in a row in this session.",
                )),
            Some(_) => {}
        }
        let standing = Standing { shadow, frozen: freeze.is_some(), halts, halted };
        Ok(Stage::Judged(Box::new(Judged { subject, standing, outside, findings, shown })))
    }
}

impl Subject {
    /// The call before its screens.
    pub(crate) fn sent(&self) -> mitr_policy::Call<'_> {
        let request = &self.request;
        mitr_policy::Call {
            tool: &request.tool,
            args: &request.args,
            context: &request.context,
            agent: &request.agent.name,
            attributes: &self.attributes,
            session: &request.call.session,
            request: &request.call.request,
            signers: &self.signers,
            confirmed: request.confirmation.is_some_and(Confirmation::is_given),
            flagged: false,
            now: timestamp(self.world.view.borrow().now()),
            steps_max: self.steps_max,
            world: &self.world,
        }
    }

    fn evaluate(&self, tool: &Tool, outside: &mut Vec<Violation>, shown: &mut Shown) -> Findings {
        let (policy, sent) = (self.loaded.policy(), self.sent());
        let mut screened = Screened::of(policy, tool, sent);
        outside.append(&mut screened.failed);
        let judgement = policy.judge(tool, screened.call(sent));
        let forgets = judgement.forgets().map(|(from, key)| FactKey { collection: from.to_owned(), key });
        let (forgets, taints) = (forgets.collect(), judgement.taints());
        let vouches = judgement.may_vouch();
        outside.extend(judgement.unknown_forget());
        if judgement.is_exhausted() {
            let message = format!(
                "Checking this call passes the limit eval_steps of {}. Send less at once.",
                self.steps_max
            );
            outside.push(Violation::built_in("limit.eval_steps", message));
        }
        let (tier, failed) = (judgement.tier(), judgement.evaluator().failed().collect::<Vec<_>>());
        let is_citable = failed.is_empty() && tier.is_proved() && tier.may_cite_a_proof();
        let proof_key = is_citable.then(|| self.proof_key(&judgement));
        shown.add_judgement(&self.gate, policy, tool, &judgement, &screened);
        let origins = if failed.is_empty() && outside.is_empty() { Vec::new() } else { judgement.origins() };
        let explain = |index: &usize| {
            let mut explanation = judgement.explain(*index);
            if judgement.matrix().rules.get(*index).is_some_and(|rule| rule.kind == RuleKind::Taint) {
                let general = explanation.violation.message.take();
                explanation.violation.message = taint::message(self, &screened.flags, &origins).or(general);
            }
            explanation
        };
        let findings = Findings {
            tool: tool.index,
            tier,
            facts: judgement.facts().to_vec(),
            explanations: failed.iter().take(EXPLAINED_MAX).map(explain).collect(),
            failed,
            charges: judgement.charges().map(|charge| self.charged(&judgement, &charge)).collect(),
            taints,
            vouches,
            origins,
            forgets,
            masked: None,
            proof_key,
            proved_at: proof_key
                .and_then(|key| self.loaded.proved_at(&key, self.world.view.borrow().records())),
        };
        drop(judgement);
        Findings { masked: screened.masked.map(|masked| masked.value), ..findings }
    }

    /// Covers the tool and its facts, the use of its budgets aside.
    fn proof_key(&self, judgement: &Judgement<'_>) -> Digest {
        let mut bytes = Vec::with_capacity(128);
        for (fact, value) in judgement.matrix().facts.iter().zip(judgement.facts()) {
            match value {
                _ if matches!(fact.source, Source::BudgetUsed(_)) => {}
                Value::Unknown => bytes.push(0),
                Value::Bool(value) => bytes.push(1 + u8::from(*value)),
                Value::Number(number) => bytes.extend([3].iter().chain(&number.scaled().to_le_bytes())),
                // UTF-8 never holds the byte 0xFF.
                Value::Text(number) => {
                    let other = judgement.other_text(*number).unwrap_or_default().as_bytes();
                    bytes.extend([4].iter().chain(&number.to_le_bytes()).chain(other).chain(&[0xFF]));
                }
            }
        }
        self.gate.digest(Purpose::Proof, &[self.request.tool.as_bytes(), &bytes])
    }

    fn charged(&self, judgement: &Judgement<'_>, charge: &Charge<'_>) -> Charged {
        let (budget, mut view) = (charge.budget, self.world.view.borrow_mut());
        let window =
            match (budget.window, budget.window.edges(timestamp(view.now()), self.loaded.policy().zone())) {
                (_, Some((start, end))) => {
                    let (start, end) = (Time(start.as_microsecond()), Time(end.as_microsecond()));
                    view.valid_within(start, end);
                    Window::Until(end)
                }
                (mitr_policy::Window::Rolling(span), _) => Window::Rolling(span),
                (mitr_policy::Window::Session, _) => Window::Session,
                _ => Window::Forever,
            };
        let spend = Spend {
            key: self.world.budget_key(budget, charge.key),
            window,
            amount: Amount(charge.spend.scaled()),
            limit: Amount(charge.limit.scaled()),
            fits: charge.fits(),
            refund_failures: budget.refund_failures,
            budget: BudgetName { name: budget.name.clone(), window: budget.window.to_string() },
        };
        Charged {
            spend,
            used: Amount(charge.used.scaled()),
            is_personal: is_personal_charge(self.loaded.policy(), judgement, charge),
        }
    }
}

fn frozen(scope: &Scope) -> Violation {
    let what = match scope {
        Scope::All => "all calls",
        Scope::Agent(_) => "this agent",
        Scope::Tool(_) => "this tool",
    };
    Violation::built_in("frozen", format!("An administrator has frozen {what}. Do not retry."))
}
