//! Deciding one call.

use mitr_format::Tier;
use mitr_policy::matrix::{Source, Value};
use mitr_policy::{Charge, Judgement, Tool, Violation};
use mitr_solver::{Case, Prover};
use mitr_state::{
    Action, Amount, Caller, Decision, Digest, FactKey, HeldCall, Limit, Proof, Ruling, Scope, Spend, Time,
    View, Window,
};
use serde_json::json;

use crate::advice::Advice;
use crate::keys::Purpose;
use crate::receipt::{Receipt, is_personal_charge};
use crate::repairs::Refusal;
use crate::request::{Opened, Request};
use crate::screens::Screened;
use crate::sight::{Sight, timestamp};
use crate::{Call, Error, Gate, Loaded, report};

/// Larger arguments take too long to screen on a thread that serves other calls.
const INLINE_BYTES_MAX: usize = 64 << 10;
/// So does the proof of a tool with more facts, predicates and rules than this.
const INLINE_PARTS_MAX: usize = 64;

pub enum Step {
    Propose(Action, Ticket),
    /// Decide the call again, with a prover and a fresh view, on a thread that may be kept waiting.
    NeedsProver,
}

/// What the node needs of a decision beside its outcome.
#[derive(Clone, Copy, Default)]
pub struct Ticket {
    /// The evaluator and Z3 disagreed, so the call was refused.
    pub disagreed: bool,
    pub(crate) proof_key: Option<Digest>,
}

/// A call on its way to a ruling.
struct Deciding<'a, 'v> {
    gate: &'a Gate,
    loaded: &'a Loaded,
    request: &'a Request<'a>,
    sight: &'a Sight<'a, 'v>,
    sent: mitr_policy::Call<'a>,
    shadow: bool,
    frozen: bool,
    halted: bool,
    /// The thread serves other calls.
    inline: bool,
    /// The failed checks that lie outside the matrix.
    outside: Vec<Violation>,
    ticket: Ticket,
}

impl Gate {
    /// Rules on a call. The caller guards the policy and the agent on the same view.
    pub fn decide(
        &self,
        loaded: &Loaded,
        view: &mut View<'_>,
        agent: &Caller,
        call: &Call,
        prover: Option<&mut Prover>,
    ) -> Result<Step, Error> {
        self.rule(loaded, view, agent, call, prover.is_none(), prover)
    }

    /// The same on a thread that serves other calls. Z3 only proves a short call that passes a small tool's rules,
    /// so a caller cannot make it search.
    pub fn decide_inline(
        &self,
        loaded: &Loaded,
        view: &mut View<'_>,
        agent: &Caller,
        call: &Call,
        prover: &mut Prover,
    ) -> Result<Step, Error> {
        self.rule(loaded, view, agent, call, true, Some(prover))
    }

    fn rule(
        &self,
        loaded: &Loaded,
        view: &mut View<'_>,
        agent: &Caller,
        call: &Call,
        inline: bool,
        prover: Option<&mut Prover>,
    ) -> Result<Step, Error> {
        let settings = view.settings();
        let bytes = call.args.len().max(call.context.len());
        let is_long = (INLINE_BYTES_MAX..=settings.size(Limit::ArgsBytes)).contains(&bytes);
        if inline && (is_long || call.hold.is_some()) {
            return Ok(Step::NeedsProver);
        }
        let mut request = match self.open(view, &settings, agent, call)? {
            Opened::Repeat(identity) => {
                return Ok(Step::Propose(
                    Action::Repeat { agent: agent.name.clone(), identity },
                    Ticket::default(),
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
        let halted =
            !shadow && freeze.is_none() && view.halted_until(&request.session, &request.label).is_some();
        let (attributes, now) = (loaded.attributes(agent)?, timestamp(view.now()));
        let signers: Vec<_> =
            request.hold.iter().flat_map(|hold| &hold.signatures).map(|it| it.role.clone()).collect();
        let sight = Sight::new(self, view, &request.session);
        sight.queued_by.set(request.hold.as_ref().map(|hold| &hold.session));
        let sent = mitr_policy::Call {
            tool: &request.tool,
            args: &request.args,
            context: &request.context,
            agent: &agent.name,
            attributes: &attributes,
            session: &call.session,
            signers: &signers,
            flagged: false,
            now,
            steps_max: settings.value(Limit::EvalSteps),
            world: &sight,
        };
        let (frozen, outside) = (freeze.is_some(), freeze.iter().map(frozen).collect());
        let mut deciding = Deciding {
            gate: self,
            loaded,
            request: &request,
            sight: &sight,
            sent,
            shadow,
            frozen,
            halted,
            inline,
            outside,
            ticket: Ticket::default(),
        };
        let decision = match tool {
            Some(tool) => deciding.known_tool(tool, prover),
            None => Some(deciding.unknown_tool()),
        };
        Ok(decision.map_or(Step::NeedsProver, |decision| {
            Step::Propose(Action::Decide(decision.into()), deciding.ticket)
        }))
    }
}

impl Deciding<'_, '_> {
    fn unknown_tool(&mut self) -> Decision {
        self.outside.push(Violation::built_in(
            "tool.unknown",
            "The policy does not name this tool, so it cannot be called.",
        ));
        let mut decision = self.decision(Tier::R5, Proof::Matrix, self.refusal());
        let receipt = Receipt::new(self.gate, self.loaded, self.request, &[]);
        decision.receipt = receipt.write(&decision, &self.outside, None);
        decision.retry_of = Some(Advice::of(std::mem::take(&mut self.outside)).stored(false));
        decision
    }

    /// `None` if it takes a prover, and there is none.
    fn known_tool(&mut self, tool: &Tool, mut prover: Option<&mut Prover>) -> Option<Decision> {
        let (policy, request) = (self.loaded.policy(), self.request);
        let matrix = policy.matrix_of(tool);
        let parts = matrix.inputs + matrix.predicates.len() + matrix.rules.len();
        prover.take_if(|_| self.inline && parts > INLINE_PARTS_MAX);
        if prover.is_none() && matches!(matrix.tiers.as_slice(), [only] if only.is == Tier::R5) {
            return None;
        }
        let mut screened = Screened::of(policy, tool, self.sent);
        self.outside.append(&mut screened.failed);
        let judgement = policy.judge(tool, screened.call(self.sent));
        let forgets = judgement
            .forgets()
            .map(|(collection, key)| FactKey { collection: collection.to_owned(), key })
            .collect();
        let taints = judgement.taints();
        if judgement.is_exhausted() {
            let message = format!(
                "Checking this call passes the limit eval_steps of {}. Send less at once.",
                self.sent.steps_max
            );
            self.outside.push(Violation::built_in("limit.eval_steps", message));
        }
        let failed: Vec<_> = judgement.evaluator().failed().collect();
        prover.take_if(|_| self.inline && !failed.is_empty());
        let is_closed = self.halted && request.hold.is_none();
        if is_closed && failed.is_empty() {
            self.outside.push(Violation::built_in(
                "halted",
                "This tool was refused too many times in a row in this session.",
            ));
        }

        let case = Case { matrix: policy.matrix(), tool: tool.index, facts: judgement.facts() };
        let proof = self.prove(&judgement, case, failed.is_empty(), prover.as_deref_mut())?;
        let mut decision = self.decision(judgement.tier(), proof, Ruling::Allow);
        let receipt = Receipt::new(self.gate, self.loaded, request, &tool.redact);
        if !failed.is_empty() || !self.outside.is_empty() {
            let refusal = Refusal {
                loaded: self.loaded,
                tool,
                sent: self.sent,
                sight: self.sight,
                judgement: &judgement,
                case,
                failed: &failed,
            };
            self.refuse(&refusal, prover, &mut decision)?;
        }

        let proceeds = matches!(decision.ruling, Ruling::Allow | Ruling::Observe);
        // A number that the record withholds must not show as a spend either, unless it is truly spent.
        let is_shown =
            |charge: &Charge<'_>| proceeds && charge.fits() || !is_personal_charge(&judgement, charge);
        decision.spends = judgement.charges().filter(is_shown).map(|charge| self.spend(&charge)).collect();
        if proceeds {
            (decision.taints, decision.forgets, decision.teaches) = (taints, forgets, tool.teaches());
            decision.context = report::keepsake(tool, request);
            let masked = screened.masked.as_ref().filter(|_| !self.shadow).map(|masked| &masked.value);
            decision.args = masked
                .or(request.call.hold.as_ref().map(|_| &request.args))
                .map(|args| args.to_string().into());
        }
        decision.receipt =
            receipt.write(&decision, &self.outside, Some((tool, &judgement, &screened, &failed)));
        Some(decision)
    }

    fn prove(
        &mut self,
        judgement: &Judgement<'_>,
        case: Case<'_>,
        passes: bool,
        prover: Option<&mut Prover>,
    ) -> Option<Proof> {
        let tier = judgement.tier();
        if !tier.is_proved() || passes && !self.outside.is_empty() {
            return Some(Proof::Matrix);
        }
        if passes && tier.may_cite_a_proof() {
            let key = self.proof_key(judgement);
            if let Some(seq) = self.loaded.proved_at(&key) {
                return Some(Proof::Cache(seq));
            }
            self.ticket.proof_key = Some(key);
        }
        let proof = match prover?.prove(case) {
            mitr_solver::Proof::Unsat => Proof::Unsat,
            mitr_solver::Proof::Sat => Proof::Sat,
            mitr_solver::Proof::Unknown => Proof::Unknown,
        };
        self.ticket.disagreed = proof == if passes { Proof::Sat } else { Proof::Unsat };
        if self.ticket.disagreed {
            self.outside.push(Violation::built_in(
                "solver.disagrees",
                "The gate's two deciders disagree on this call.",
            ));
        } else if passes && proof == Proof::Unknown {
            self.outside.push(Violation::built_in(
                "solver.unknown",
                "Z3 found no proof within solver_timeout_ms. Send the call again.",
            ));
        }
        Some(proof)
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

    /// Makes the decision a refusal, or a hold if signatures are what it waits for.
    fn refuse(
        &self,
        refusal: &Refusal<'_, '_, '_, '_>,
        prover: Option<&mut Prover>,
        decision: &mut Decision,
    ) -> Option<()> {
        let (request, tool) = (self.request, refusal.tool);
        let mut advice = Advice::of(self.outside.clone());
        decision.ruling = self.refusal();
        if refusal.failed.is_empty() {
            advice.suggest(tool.instead.as_deref().filter(|_| !self.frozen));
            decision.retry_of = Some(advice.stored(false));
            return Some(());
        }
        let prover = prover?;
        refusal.explain(prover, &mut advice);
        // A hold keeps only the tool's label, so a name with personal data could not be resumed.
        let can_be_held = self.outside.is_empty() && request.tool == request.label;
        let needs = can_be_held.then(|| refusal.needs(prover)).flatten();
        match (&request.hold, &needs) {
            _ if self.shadow || !can_be_held => {}
            (Some(hold), _) if needs.is_some() || !hold.is_ready() => decision.ruling = Ruling::Wait,
            (None, Some(needs)) if request.call.queue || tool.queues_unasked => {
                decision.ruling = Ruling::Queue(HeldCall {
                    key: self.gate.hold_key(request),
                    args: request.args.to_string(),
                    context: request.context.to_string(),
                    tier: decision.tier,
                    needs: json!(needs).to_string(),
                    violated: json!(advice.violated).to_string(),
                    expires_after: tool.hold_expires,
                });
            }
            _ => {}
        }
        advice.needs = needs;
        let is_held = matches!(decision.ruling, Ruling::Queue(_) | Ruling::Wait);
        if is_held {
            decision.tier = Tier::HELD;
        } else if !self.frozen && !self.halted {
            refusal.repair(Some(prover).filter(|_| self.outside.is_empty()), &mut advice);
        }
        decision.retry_of = Some(advice.stored(is_held));
        Some(())
    }

    fn refusal(&self) -> Ruling {
        match (self.shadow, self.frozen) {
            (_, true) => Ruling::Stop,
            (false, false) => Ruling::Refuse,
            (true, false) => Ruling::Observe,
        }
    }

    fn decision(&self, tier: Tier, proof: Proof, ruling: Ruling) -> Decision {
        Decision {
            identity: self.request.identity,
            session: self.request.session.clone(),
            tool: self.request.label.clone(),
            tier,
            proof,
            ruling,
            hold: self.request.hold.as_ref().map(|hold| hold.id),
            spends: Vec::new(),
            taints: false,
            forgets: Vec::new(),
            teaches: false,
            context: None,
            retry_of: None,
            args: None,
            receipt: String::new(),
        }
    }

    fn spend(&self, charge: &Charge<'_>) -> Spend {
        let budget = charge.budget;
        let window = match (budget.window, budget.window.edges(self.sent.now, self.loaded.policy().zone())) {
            (_, Some((start, end))) => {
                let (start, end) = (Time(start.as_microsecond()), Time(end.as_microsecond()));
                self.sight.view.borrow_mut().valid_within(start, end);
                Window::Until(end)
            }
            (mitr_policy::Window::Rolling(span), _) => Window::Rolling(span),
            (mitr_policy::Window::Session, _) => Window::Session,
            _ => Window::Forever,
        };
        Spend {
            key: self.sight.budget_key(budget, charge.key),
            window,
            amount: Amount(charge.spend.scaled()),
            limit: Amount(charge.limit.scaled()),
            fits: charge.fits(),
            refund_failures: budget.refund_failures,
            fields: format!(r#""name":{},"window":"{}""#, json!(budget.name), budget.window),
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
