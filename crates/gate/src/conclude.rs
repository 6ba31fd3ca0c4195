//! The second half of deciding a call: its proof, its ruling and the advice.

use mitr_format::{Action, Confirmation, Decision, HeldCall, Proof, Proposal, Ruling, Tier};
use mitr_policy::{Tool, Violation};
use mitr_solver::{Case, Prover};
use serde_json::json;

use crate::advice::Advice;
use crate::judge::{Findings, Judged, Stage};
use crate::repairs::Repairs;
use crate::screens::is_suspect_link;
use crate::{Ticket, report};

/// How much Z3 has to do for a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    None,
    /// One check, of a call that passes its rules.
    Proof,
    /// A core and repairs, for which a caller can make it search.
    Search,
}

impl Stage {
    pub fn effort(&self) -> Effort {
        let Stage::Judged(judged) = self else { return Effort::None };
        match &judged.findings {
            Some(found) if !found.failed.is_empty() || judged.has_only_suspect_links() => Effort::Search,
            Some(found) if judged.settled_proof(found).is_none() => Effort::Proof,
            _ => Effort::None,
        }
    }
}

impl Judged {
    fn has_only_suspect_links(&self) -> bool {
        !self.outside.is_empty() && self.outside.iter().all(is_suspect_link)
    }

    pub fn conclude(mut self, prover: &mut Prover) -> (Proposal, Ticket) {
        let (loaded, findings) = (self.subject.loaded.clone(), self.findings.take());
        let known = findings.and_then(|found| Some((loaded.policy().tools().get(found.tool)?, found)));
        let mut ticket = Ticket::default();
        let decision = match known {
            Some((tool, found)) => self.known_tool(tool, found, prover, &mut ticket),
            None => {
                let mut decision = self.decision(Tier::R5, Proof::Matrix, self.refusal());
                self.shown.record(&self.subject, &mut decision, None, &self.outside);
                Decision {
                    retry_of: Some(Advice::of(std::mem::take(&mut self.outside)).stored(false)),
                    ..decision
                }
            }
        };
        (self.subject.world.view.into_inner().propose(Action::Decide(decision.into())), ticket)
    }

    fn known_tool(
        &mut self,
        tool: &Tool,
        mut found: Findings,
        prover: &mut Prover,
        ticket: &mut Ticket,
    ) -> Decision {
        let proof = self.settled_proof(&found).unwrap_or_else(|| self.prove(&found, prover, ticket));
        let mut decision = self.decision(found.tier, proof, Ruling::Allow);
        let mut confirmation = self.subject.request.confirmation.filter(|word| word.is_given());
        if !found.failed.is_empty() || !self.outside.is_empty() {
            confirmation = self.refuse(tool, &mut found, prover, &mut decision).or(confirmation);
        }
        self.shown.confirmation = confirmation;
        self.shown.record(&self.subject, &mut decision, Some(&found), &self.outside);

        let (request, proceeds) = (&self.subject.request, decision.ruling.proceeds());
        // A number that the record withholds must not show as a spend either, unless it is truly spent.
        let shown = found.charges.into_iter().filter(|it| proceeds && it.spend.fits || !it.is_personal);
        decision.spends = shown.map(|charge| charge.spend).collect();
        if proceeds {
            (decision.taints, decision.forgets, decision.teaches) =
                (found.taints, found.forgets, tool.teaches());
            decision.context = report::saved_context(tool, request, &decision.spends, found.vouches);
            let masked = found.masked.as_ref().filter(|_| !self.standing.shadow);
            let resumed = request.call.hold.as_ref().map(|_| &request.args);
            decision.args = masked.or(resumed).map(|args| args.to_string().into());
        }
        decision
    }

    /// The call's proof, if Z3 has no part in it.
    fn settled_proof(&self, found: &Findings) -> Option<Proof> {
        match !found.tier.is_proved() || found.failed.is_empty() && !self.outside.is_empty() {
            true => Some(Proof::Matrix),
            false => found.proved_at.map(Proof::Cache),
        }
    }

    fn prove(&mut self, found: &Findings, prover: &mut Prover, ticket: &mut Ticket) -> Proof {
        let case =
            Case { matrix: self.subject.loaded.policy().matrix(), tool: found.tool, facts: &found.facts };
        let proof = match prover.prove(case) {
            mitr_solver::Proof::Unsat => Proof::Unsat,
            mitr_solver::Proof::Sat => Proof::Sat,
            mitr_solver::Proof::Unknown => Proof::Unknown,
        };
        let passes = found.failed.is_empty();
        ticket.proof_key = found.proof_key;
        ticket.disagreed = proof == if passes { Proof::Sat } else { Proof::Unsat };
        if ticket.disagreed {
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
        proof
    }

    /// Makes the decision a refusal, or a hold if signatures are what it waits for. Gives `Needed` if it waits for the
    /// agent's user.
    fn refuse(
        &self,
        tool: &Tool,
        found: &mut Findings,
        prover: &mut Prover,
        decision: &mut Decision,
    ) -> Option<Confirmation> {
        let (request, standing) = (&self.subject.request, self.standing);
        let mut advice = Advice::of(self.outside.clone());
        decision.ruling = self.refusal();
        let explanations = std::mem::take(&mut found.explanations);
        let repairs = Repairs { subject: &self.subject, tool, found, outside: &self.outside };
        let a_person_can_help = self.outside.iter().all(is_suspect_link);
        if found.failed.is_empty() && !a_person_can_help {
            advice.instead = repairs.instead().filter(|_| !standing.frozen);
            decision.retry_of = Some(advice.stored(false));
            return None;
        }
        let helped = repairs.explain(explanations, prover, &mut advice);
        // A hold keeps only the tool's label, so a name with personal data could not be resumed.
        let can_be_held = a_person_can_help && request.tool == request.label;
        let rejection = self.subject.gate.rejection(&mut self.subject.world.view.borrow_mut(), request);
        if rejection.is_none() && a_person_can_help && !standing.shadow && repairs.lacks_only_confirmation() {
            advice.ask(found.masked.is_some());
            (decision.ruling, decision.retry_of) = (Ruling::Stop, Some(advice.stored(false)));
            return Some(Confirmation::Needed);
        }
        // A call that was rejected goes back to the signers only on request.
        let can_be_held = can_be_held && (rejection.is_none() || request.call.queue);
        advice.violated.splice(..0, rejection.map(|notice| Violation::built_in("rejected", &*notice)));
        let needs = can_be_held.then(|| repairs.needs(prover)).flatten();
        match (&request.hold, &needs) {
            _ if standing.shadow || !can_be_held => {}
            (Some(hold), _) if needs.is_some() || !hold.is_ready() => decision.ruling = Ruling::Wait,
            (None, Some(needs)) if request.call.queue || tool.queues_unasked => {
                decision.ruling = Ruling::Queue(HeldCall {
                    key: self.subject.gate.hold_key(request),
                    args: request.args.to_string(),
                    context: request.context.to_string(),
                    tier: decision.tier,
                    needs: needs.clone(),
                    violated: json!(advice.violated).to_string(),
                    expires_after: tool.hold_expires,
                    reason: request.call.reason.clone(),
                    targets: if tool.has_targets() {
                        json!(found.origins).to_string()
                    } else {
                        String::new()
                    },
                });
            }
            _ => {}
        }
        advice.needs = needs;
        let is_held = matches!(decision.ruling, Ruling::Queue(_) | Ruling::Wait);
        if is_held {
            decision.tier = Tier::HELD;
        } else if !standing.frozen && !standing.halted {
            repairs.repair(helped, prover, &mut advice);
        }
        decision.retry_of = Some(advice.stored(is_held));
        None
    }

    fn refusal(&self) -> Ruling {
        match (self.standing.shadow, self.standing.frozen) {
            (_, true) => Ruling::Stop,
            (false, false) if self.standing.halts => Ruling::Refuse,
            (false, false) => Ruling::Stop,
            (true, false) => Ruling::Observe,
        }
    }

    fn decision(&self, tier: Tier, proof: Proof, ruling: Ruling) -> Decision {
        let request = &self.subject.request;
        Decision {
            identity: request.identity,
            session: request.session.clone(),
            tool: request.label.clone(),
            tier,
            proof,
            ruling,
            hold: request.hold.as_ref().map(|hold| hold.id),
            spends: Vec::new(),
            taints: false,
            forgets: Vec::new(),
            shadow: self.standing.shadow,
            teaches: false,
            context: None,
            retry_of: None,
            args: None,
            comparison: None,
            receipt: Default::default(),
            texts: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::time::Duration;

    use mitr_format::{Action, Caller, CallerKind, Settings, Time};
    use mitr_state::View;

    use crate::{Bundle, Gate, Loaded, Prover, Stage, ToolCall};

    /// The fault is planted between the two deciders: the evaluator's list of failed rules is replaced.
    #[test]
    fn a_call_on_which_the_deciders_disagree_is_refused() {
        let bundle = Bundle::new("p.yaml", "policy: p\ntools: {t: {tier: R5, rules: {small: args.n < 5}}}");
        let loaded = Arc::new(Loaded::new(bundle, &Settings::latest()).unwrap());
        let agent = Arc::new(Caller::new("a".into(), "a".into(), CallerKind::Agent, "{}".into(), [0; 32]));
        for (n, failed, result) in [(9, vec![], "sat"), (1, vec![1], "unsat")] {
            let (id, session, tool, args) = ("1".into(), "s".into(), "t".into(), format!(r#"{{"n": {n}}}"#));
            let call = Arc::new(ToolCall { id, session, tool, args, queue: true, ..ToolCall::default() });
            let view = View::new(Arc::default(), Time(0), Time::NEVER);
            let Ok(Stage::Judged(mut judged)) =
                Arc::new(Gate::new("n1", b"key")).judge(&loaded, view, &agent, &call)
            else {
                panic!("it was not judged")
            };
            judged.findings.as_mut().unwrap().failed = failed;
            let (proposal, ticket) = judged.conclude(&mut Prover::new(Duration::from_secs(10)));
            let Action::Decide(decision) = proposal.action else { panic!("no decision") };
            assert!(ticket.disagreed && matches!(decision.ruling, mitr_format::Ruling::Refuse));
            let recorded = format!(r#""solver.disagrees"],"proof":{{"by":"z3","result":"{result}"}}"#);
            assert!(decision.receipt.as_str().contains(&recorded), "{:?}", decision.receipt);
        }
    }
}
