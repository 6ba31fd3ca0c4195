//! Why the matrix refused a call, and the ways out.

use mitr_format::Needs;
use mitr_policy::{Call, Charge, Judgement, Tool, Violation, Window};
use mitr_solver::{Adjustable, Case, Prover, Trial};
use mitr_state::{Amount, Time};
use serde_json::{Map, Value as Json};

use crate::Loaded;
use crate::advice::Advice;
use crate::screens::Screened;
use crate::sight::{Sight, timestamp};

/// Failed rules after so many are only named, since a refusal is kept with its id.
const EXPLAINED_MAX: usize = 16;

pub(crate) struct Refusal<'a, 'j, 's, 'v> {
    pub(crate) loaded: &'a Loaded,
    pub(crate) tool: &'a Tool,
    /// The call before its screens.
    pub(crate) sent: Call<'a>,
    pub(crate) sight: &'a Sight<'s, 'v>,
    pub(crate) judgement: &'a Judgement<'j>,
    pub(crate) case: Case<'a>,
    /// Indices of the matrix's rules.
    pub(crate) failed: &'a [usize],
}

impl Refusal<'_, '_, '_, '_> {
    /// Adds the failed rules, their core, and what they lacked.
    pub(crate) fn explain(&self, prover: &mut Prover, advice: &mut Advice) {
        let name = |index: &usize| Some(self.judgement.matrix().rules.get(*index)?.name.clone());
        let (explained, named) = self.failed.split_at(self.failed.len().min(EXPLAINED_MAX));
        for explanation in explained.iter().map(|index| self.judgement.explain(*index)) {
            advice.violated.push(explanation.violation);
            advice.supply.extend(explanation.supply);
            let teachers = explanation.unseen.iter().flat_map(|collection| self.loaded.teachers(collection));
            advice.call_first.extend(teachers.filter(|name| *name != self.sent.tool).cloned());
        }
        advice
            .violated
            .extend(named.iter().filter_map(name).map(|rule| Violation { rule, ..Violation::default() }));
        // Out of time, Z3 would have come to the first failed rule.
        let core = prover.core(self.case).unwrap_or_else(|| self.failed.iter().take(1).copied().collect());
        advice.core = core.iter().filter_map(name).collect();
    }

    /// The further signatures with which the call passes, if they are all that it lacks.
    pub(crate) fn needs(&self, prover: &mut Prover) -> Option<Needs> {
        prover.signatures(self.case, |needs| {
            let further = needs.roles().map(|role| role.map(str::to_owned));
            let signers: Vec<_> = self.sent.signers.iter().cloned().chain(further).collect();
            self.trial(Call { signers: &signers, ..self.sent }).passes
        })
    }

    /// Adds the repairs other than the queue. With no prover there is no `change`.
    pub(crate) fn repair(&self, prover: Option<&mut Prover>, advice: &mut Advice) {
        let full: Vec<_> = self.judgement.charges().filter(|charge| !charge.fits()).collect();
        let times: Vec<_> = full.iter().map(|charge| self.room_at(charge)).collect();
        advice.wait_until =
            times.into_iter().collect::<Option<Vec<_>>>().into_iter().flatten().max().map(timestamp);
        advice.change = prover.and_then(|prover| self.change(prover));
        advice.suggest(self.tool.instead.as_deref());
        advice.is_open = true;
    }

    /// When the budget will take this spend. The refusal tells what is left, so that is guarded.
    fn room_at(&self, charge: &Charge<'_>) -> Option<Time> {
        let (key, mut view) =
            (self.sight.budget_key(charge.budget, charge.key), self.sight.view.borrow_mut());
        view.pin_used(key, Amount(charge.used.scaled()));
        let room = charge.limit.checked_sub(charge.spend).filter(|room| room.scaled() >= 0)?;
        view.falls_to(&key, Amount(room.scaled())).filter(|_| charge.budget.window != Window::Session)
    }

    fn change(&self, prover: &mut Prover) -> Option<Map<String, Json>> {
        let (shape, sent) = (self.tool.shape(self.sent.tool), self.sent.args);
        let adjustable = self.tool.adjust.iter().filter_map(|name| {
            Some(Adjustable {
                name,
                value: sent.get(name)?,
                schema: shape.and_then(|shape| shape.field_schema(name)),
            })
        });
        let adjustable: Vec<_> = adjustable.collect();
        let mut args = (!adjustable.is_empty()).then(|| sent.clone())?;
        // A changed call is another call: it has neither this one's hold nor its signatures.
        let queued_by = self.sight.queued_by.take();
        let change = prover.change(self.case, &adjustable, |changes| {
            for argument in &adjustable {
                let value = changes.get(argument.name).unwrap_or(argument.value);
                args.get_mut(argument.name).into_iter().for_each(|slot| *slot = value.clone());
            }
            self.trial(Call { args: &args, signers: &[], ..self.sent })
        });
        self.sight.queued_by.set(queued_by);
        change
    }

    /// Decides a call afresh, screens and budgets included.
    fn trial(&self, call: Call<'_>) -> Trial {
        let policy = self.loaded.policy();
        let screened = Screened::of(policy, self.tool, call);
        let judgement = policy.judge(self.tool, screened.call(call));
        let passes =
            screened.failed.is_empty() && judgement.evaluator().passes() && !judgement.is_exhausted();
        Trial { facts: judgement.facts().to_vec(), passes }
    }
}
