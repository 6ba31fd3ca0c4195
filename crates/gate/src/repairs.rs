//! Why the matrix refused a call, and the ways out.

use mitr_format::{Amount, Confirmation, Needs, Time, Window};
use mitr_policy::{Call, Explanation, Tool, Violation};
use mitr_solver::{Adjustable, Case, Prover, Trial};
use serde_json::{Map, Value as Json};

use crate::advice::Advice;
use crate::guarded_view::timestamp;
use crate::judge::{Charged, Findings, Subject};
use crate::screens::Screened;

/// The search for ways out of a call whose rules failed.
pub(crate) struct Repairs<'a> {
    pub(crate) subject: &'a Subject,
    pub(crate) tool: &'a Tool,
    pub(crate) found: &'a Findings,
}

impl Repairs<'_> {
    fn case(&self) -> Case<'_> {
        Case {
            matrix: self.subject.loaded.policy().matrix(),
            tool: self.tool.index,
            facts: &self.found.facts,
        }
    }

    /// Adds the failed rules, their core, and what they lacked.
    pub(crate) fn explain(&self, explanations: Vec<Explanation>, prover: &mut Prover, advice: &mut Advice) {
        let (loaded, failed) = (&self.subject.loaded, &self.found.failed);
        let name = |index: &usize| Some(loaded.policy().matrix_of(self.tool).rules.get(*index)?.name.clone());
        let named = failed.iter().skip(explanations.len());
        for explanation in explanations {
            advice.violated.push(explanation.violation);
            advice.supply.extend(explanation.supply);
            let teachers = explanation.unseen.iter().flat_map(|collection| loaded.teachers(collection));
            advice.call_first.extend(teachers.filter(|name| **name != self.subject.request.tool).cloned());
        }
        advice.violated.extend(named.filter_map(name).map(|rule| Violation { rule, ..Violation::default() }));
        // Out of time, Z3 would have come to the first failed rule.
        let core = prover.core(self.case()).unwrap_or_else(|| failed.iter().take(1).copied().collect());
        advice.core = core.iter().filter_map(name).collect();
    }

    /// The further signatures with which the call passes, if they are all that it lacks.
    pub(crate) fn needs(&self, prover: &mut Prover) -> Option<Needs> {
        prover.signatures(self.case(), |needs| {
            let further = needs.roles().map(|role| role.map(str::to_owned));
            let signers: Vec<_> = self.subject.sent().signers.iter().cloned().chain(further).collect();
            self.trial(Call { signers: &signers, ..self.subject.sent() }).passes
        })
    }

    /// Whether the adapter can ask its user, and the call then passes.
    pub(crate) fn lacks_only_confirmation(&self) -> bool {
        self.subject.request.confirmation == Some(Confirmation::Needed)
            && self.trial(Call { confirmed: true, ..self.subject.sent() }).passes
    }

    /// Adds the repairs other than the queue. With no prover there is no `change`.
    pub(crate) fn repair(&self, prover: Option<&mut Prover>, advice: &mut Advice) {
        let full = self.found.charges.iter().filter(|charge| !charge.spend.fits);
        let times: Vec<_> = full.map(|charge| self.room_at(charge)).collect();
        advice.wait_until =
            times.into_iter().collect::<Option<Vec<_>>>().into_iter().flatten().max().map(timestamp);
        advice.change = prover.and_then(|prover| self.change(prover));
        advice.suggest(self.tool.instead.as_deref());
        advice.is_open = true;
    }

    /// When the budget will take this spend. The refusal tells what is left, so that is guarded.
    fn room_at(&self, Charged { spend, used, .. }: &Charged) -> Option<Time> {
        let mut view = self.subject.world.view.borrow_mut();
        view.pin_used(spend.key, *used);
        let room = spend.limit.0.checked_sub(spend.amount.0).filter(|room| *room >= 0)?;
        view.falls_to(&spend.key, Amount(room)).filter(|_| !matches!(spend.window, Window::Session))
    }

    fn change(&self, prover: &mut Prover) -> Option<Map<String, Json>> {
        let (shape, sent) = (self.tool.shape(&self.subject.request.tool), &self.subject.request.args);
        let adjustable = self.tool.adjust.iter().filter_map(|name| {
            Some(Adjustable {
                name,
                value: sent.get(name)?,
                schema: shape.and_then(|shape| shape.field_schema(name)),
            })
        });
        let adjustable: Vec<_> = adjustable.collect();
        let mut args = (!adjustable.is_empty()).then(|| sent.clone())?;
        // A changed call is another call: it lacks this one's hold, signatures and confirmation.
        let was_held = self.subject.world.is_held.replace(false);
        let change = prover.change(self.case(), &adjustable, |changes| {
            for argument in &adjustable {
                let value = changes.get(argument.name).unwrap_or(argument.value);
                args.get_mut(argument.name).into_iter().for_each(|slot| *slot = value.clone());
            }
            self.trial(Call { args: &args, signers: &[], confirmed: false, ..self.subject.sent() })
        });
        self.subject.world.is_held.set(was_held);
        change
    }

    /// Decides a call afresh, screens and budgets included.
    fn trial(&self, call: Call<'_>) -> Trial {
        let policy = self.subject.loaded.policy();
        let screened = Screened::of(policy, self.tool, call);
        let judgement = policy.judge(self.tool, screened.call(call));
        let passes =
            screened.failed.is_empty() && judgement.evaluator().passes() && !judgement.is_exhausted();
        Trial { facts: judgement.facts().to_vec(), passes }
    }
}
