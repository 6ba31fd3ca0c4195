//! Why the matrix refused a call, and the ways out.

use std::collections::BTreeSet;

use mitr_format::{Amount, Confirmation, Needs, Time, Window};
use mitr_policy::matrix::{RuleKind, Source, Value};
use mitr_policy::{Call, Explanation, Tool, Violation};
use mitr_solver::{Adjustable, Case, Prover, Trial};
use serde_json::{Map, Value as Json};

use crate::advice::Advice;
use crate::guarded_view::timestamp;
use crate::judge::{Charged, Findings, Subject};
use crate::screens::{Screened, is_suspect_link};
use crate::untaught::Note;
use crate::ways::Then;

/// So many signatures of each role stand for all that signers could give.
const AMPLE_SIGNATURES: usize = 8;

type Change = Map<String, Json>;

/// The search for ways out of a call whose rules failed.
pub(crate) struct Repairs<'a> {
    pub(crate) subject: &'a Subject,
    pub(crate) tool: &'a Tool,
    pub(crate) found: &'a Findings,
    /// The failed checks that lie outside the matrix.
    pub(crate) outside: &'a [Violation],
}

impl<'a> Repairs<'a> {
    fn case<'f>(&self, facts: &'f [Value]) -> Case<'f>
    where
        'a: 'f,
    {
        Case { matrix: self.subject.loaded.policy().matrix(), tool: self.tool.index, facts }
    }

    fn rule(&self, index: usize) -> Option<&mitr_policy::matrix::Rule> {
        self.subject.loaded.policy().matrix_of(self.tool).rules.get(index)
    }

    /// Adds the failed rules, their core, and what they lacked. Gives those that a first call or an argument may mend.
    pub(crate) fn explain(
        &self,
        explanations: Vec<Explanation>,
        prover: &mut Prover,
        advice: &mut Advice,
    ) -> Vec<usize> {
        let (failed, mut helped) = (&self.found.failed, Vec::new());
        let name = |index: &usize| Some(self.rule(*index)?.name.clone());
        let named = failed.iter().skip(explanations.len());
        for (index, Explanation { mut violation, supply, unseen, mut sentence }) in
            failed.iter().zip(explanations)
        {
            let mut is_helped = !supply.is_empty();
            for (collection, keys) in &unseen {
                let (teachers, said) = self.teachers(collection, keys, advice);
                if let Some(said) = said {
                    let first = violation.message.take().or(sentence.take());
                    violation.message = Some(first.into_iter().chain([said]).collect::<Vec<_>>().join(" "));
                }
                is_helped |= !teachers.is_empty();
                advice.ways.call_first.extend((!teachers.is_empty()).then_some(teachers));
            }
            helped.extend(is_helped.then_some(*index));
            advice.ways.supply.extend(supply);
            advice.sentences.extend(sentence.map(|sentence| (violation.rule.clone(), sentence)));
            advice.violated.push(violation);
        }
        advice.violated.extend(named.filter_map(name).map(|rule| Violation { rule, ..Violation::default() }));
        if !failed.is_empty() {
            // Out of time, Z3 would have come to the first failed rule.
            let core = prover.core(self.case(&self.found.facts));
            advice.core = core
                .unwrap_or_else(|| failed.iter().take(1).copied().collect())
                .iter()
                .filter_map(name)
                .collect();
        }
        helped
    }

    /// The tools that may teach one of these keys, and what to say of one that has just failed to.
    fn teachers(
        &self,
        collection: &str,
        keys: &[String],
        advice: &mut Advice,
    ) -> (BTreeSet<String>, Option<String>) {
        let teachers = self.subject.loaded.teachers(collection).iter();
        let mut teachers: BTreeSet<_> =
            teachers.filter(|name| **name != self.subject.request.tool).cloned().collect();
        let is_about_them =
            |note: &Note| note.untaught.key.as_ref().is_none_or(|key| keys.is_empty() || keys.contains(key));
        let Some(note) = Note::of(&self.subject.world, collection).filter(is_about_them) else {
            return (teachers, None);
        };
        if note.untaught.is_fault {
            teachers.remove(&note.tool);
        }
        advice.ways.tried.insert(note.tool.clone());
        (teachers, Some(note.sentence(collection)))
    }

    /// The further signatures with which the call passes, if they are all that it lacks.
    pub(crate) fn needs(&self, prover: &mut Prover) -> Option<Needs> {
        self.signatures(prover, self.subject.sent(), &self.found.facts, &[])
    }

    /// Those with which `call`, whose facts these are, fails no rule but the `waived`.
    fn signatures(
        &self,
        prover: &mut Prover,
        call: Call<'_>,
        facts: &[Value],
        waived: &[usize],
    ) -> Option<Needs> {
        let matrix = self.subject.loaded.policy().matrix_of(self.tool);
        let passes = |needs: &Needs| {
            let further = needs.roles().map(|role| role.map(str::to_owned));
            let signers: Vec<_> = call.signers.iter().cloned().chain(further).collect();
            self.trial(Call { signers: &signers, ..call }, waived).passes
        };
        if self.outside.is_empty() {
            return prover.signatures_but_for(self.case(facts), waived, passes);
        }
        // A first signature turns a suspect link into a flag, for which the rules may ask more.
        let flagged = |(fact, value): (&mitr_policy::matrix::Fact, &Value)| {
            if fact.source == Source::Flagged { Value::Bool(true) } else { *value }
        };
        let facts: Vec<_> = matrix.facts.iter().zip(facts).map(flagged).collect();
        let one = Some(Needs([(Needs::ANY_ROLE.into(), 1)].into())).filter(passes);
        one.or_else(|| prover.signatures_but_for(self.case(&facts), waived, passes))
    }

    /// Whether the adapter can ask its user, and the call then passes.
    pub(crate) fn lacks_only_confirmation(&self) -> bool {
        self.subject.request.confirmation == Some(Confirmation::Needed)
            && self.trial(Call { confirmed: true, ..self.subject.sent() }, &[]).passes
    }

    /// Whether the call passes with all that signers could give. It needs no solver.
    pub(crate) fn lacks_only_signatures(&self) -> bool {
        let signers = [self.ample_signers(), vec![None]].concat();
        self.trial(Call { signers: &signers, ..self.subject.sent() }, &[]).passes
    }

    fn ample_signers(&self) -> Vec<Option<String>> {
        let facts = self.subject.loaded.policy().matrix_of(self.tool).facts.iter();
        let roles =
            facts.filter_map(|it| if let Source::Signed(role) = &it.source { Some(role) } else { None });
        roles.flat_map(|role| vec![role.clone(); AMPLE_SIGNATURES]).collect()
    }

    /// Adds the repairs other than the queue. `helped` is what [`Self::explain`] gave.
    pub(crate) fn repair(&self, mut helped: Vec<usize>, prover: &mut Prover, advice: &mut Advice) {
        let full: Vec<_> = self.found.charges.iter().filter(|charge| !charge.spend.fits).collect();
        let times: Vec<_> = full.iter().map(|charge| self.room_at(charge)).collect();
        let ways = &mut advice.ways;
        ways.wait_until =
            times.into_iter().collect::<Option<Vec<_>>>().into_iter().flatten().max().map(timestamp);
        let is_full = |index: &&usize| {
            let budget = self.rule(**index).filter(|rule| rule.kind == RuleKind::Budget);
            budget.is_some_and(|rule| {
                full.iter().any(|it| rule.name.strip_prefix("budget.") == Some(&it.spend.budget.name))
            })
        };
        helped.extend(self.found.failed.iter().filter(is_full).filter(|_| ways.wait_until.is_some()));
        ways.is_open = true;
        if self.outside.is_empty() {
            ways.change = self.change(prover, &self.found.facts, &[]);
        }
        let is_stuck = ways.change.is_none() && advice.needs.is_none() && helped.is_empty();
        if is_stuck && self.outside.iter().all(is_suspect_link) {
            ways.change_and_queue = self.change_and_queue(prover);
        }
        let others = self.found.failed.iter().filter(|index| !helped.contains(index));
        let others = others.filter_map(|index| Some(self.rule(*index)?.name.clone()));
        let others: Vec<_> = self.outside.iter().map(|it| it.rule.clone()).chain(others).collect();
        if !helped.is_empty() && !others.is_empty() {
            let needs = self.signatures(prover, self.subject.sent(), &self.found.facts, &helped);
            ways.then = needs.map_or(Then::Mend(others), Then::Queue);
        }
        advice.instead = self.instead();
    }

    /// When the budget will take this spend. The refusal tells what is left, so that is guarded.
    fn room_at(&self, Charged { spend, used, .. }: &Charged) -> Option<Time> {
        let mut view = self.subject.world.view.borrow_mut();
        view.pin_used(spend.key, *used);
        let room = spend.limit.0.checked_sub(spend.amount.0).filter(|room| *room >= 0)?;
        view.falls_to(&spend.key, Amount(room)).filter(|_| !matches!(spend.window, Window::Session))
    }

    /// The nearest arguments with which the call passes, given these signers. `facts` are the call's, with them.
    fn change(&self, prover: &mut Prover, facts: &[Value], signers: &[Option<String>]) -> Option<Change> {
        let (shape, sent) = (self.tool.shape(&self.subject.request.tool), &self.subject.request.args);
        // A value that a list accepts would be one of its rows.
        let policy = self.subject.loaded.policy();
        let adjustable =
            self.tool.adjust.iter().filter(|name| !policy.looks_up(self.tool, name)).filter_map(|name| {
                Some(Adjustable {
                    name,
                    value: sent.get(name)?,
                    schema: shape.and_then(|shape| shape.field_schema(name)),
                })
            });
        let adjustable: Vec<_> = adjustable.collect();
        let mut args = (!adjustable.is_empty()).then(|| sent.clone())?;
        self.as_another_call(|call| {
            prover.change(self.case(facts), &adjustable, |changes| {
                for argument in &adjustable {
                    let value = changes.get(argument.name).unwrap_or(argument.value);
                    args.get_mut(argument.name).into_iter().for_each(|slot| *slot = value.clone());
                }
                self.trial(Call { args: &args, signers, ..call }, &[])
            })
        })
    }

    /// For a call that is past a limit which no signer can lift, and needs signatures within that limit too.
    fn change_and_queue(&self, prover: &mut Prover) -> Option<(Change, Needs)> {
        let ample = self.ample_signers();
        if ample.is_empty() || self.tool.adjust.is_empty() {
            return None;
        }
        let signed = self.as_another_call(|call| self.trial(Call { signers: &ample, ..call }, &[]));
        let (change, mut args) =
            (self.change(prover, &signed.facts, &ample)?, self.subject.request.args.clone());
        args.as_object_mut()?.extend(change.clone());
        let needs = self.as_another_call(|call| {
            let call = Call { args: &args, ..call };
            self.signatures(prover, call, &self.trial(call, &[]).facts, &[])
        });
        Some((change, needs?))
    }

    /// The tool's `instead`, unless that would be refused with the arguments that it shares with this call.
    pub(crate) fn instead(&self) -> Option<String> {
        let (policy, request) = (self.subject.loaded.policy(), &self.subject.request);
        let name = self.tool.instead.as_ref()?;
        let (tool, mut args) = (policy.tool(name)?, request.args.clone());
        {
            let mut view = self.subject.world.view.borrow_mut();
            if view.frozen(&request.agent.name, name).is_some()
                || view.halted_until(&request.session, name).is_some()
            {
                return None;
            }
        }
        // The model fills in what is missing, and so a rule that reads only that is no reason to stay silent.
        let faults = tool.shape(name).map(|shape| shape.faults(&args)).unwrap_or_default();
        args.as_object_mut()?.retain(|key, _| faults.iter().all(|fault| fault.field != *key));
        self.as_another_call(|call| {
            let call = Call { tool: name, args: &args, ..call };
            let screened = Screened::of(policy, tool, call);
            let judgement = policy.judge(tool, screened.call(call));
            let lacks_arguments = |index| !judgement.explain(index).supply.is_empty();
            let passes = screened.failed.is_empty() && judgement.evaluator().failed().all(lacks_arguments);
            passes.then(|| name.clone())
        })
    }

    /// A call in this one's place lacks its hold, its signatures and its confirmation.
    fn as_another_call<T>(&self, work: impl FnOnce(Call<'_>) -> T) -> T {
        let was_held = self.subject.world.is_held.replace(false);
        let result = work(Call { signers: &[], confirmed: false, ..self.subject.sent() });
        self.subject.world.is_held.set(was_held);
        result
    }

    /// Decides a call afresh, screens and budgets included. The `waived` rules may fail.
    fn trial(&self, call: Call<'_>, waived: &[usize]) -> Trial {
        let policy = self.subject.loaded.policy();
        let screened = Screened::of(policy, self.tool, call);
        let judgement = policy.judge(self.tool, screened.call(call));
        let holds = judgement.evaluator().failed().all(|index| waived.contains(&index));
        Trial {
            facts: judgement.facts().to_vec(),
            passes: screened.failed.is_empty() && holds && !judgement.is_exhausted(),
        }
    }
}
