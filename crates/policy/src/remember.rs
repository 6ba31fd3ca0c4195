//! What a call's result teaches its session, and whether a failure gives its spend back.

use std::collections::BTreeSet;
use std::time::Duration;

use mitr_format::Tier;
use serde_json::Value as Json;

use crate::expr::{Eval, Expr, Kind, Name, Val};
use crate::json::{Excerpt, Loss, Unread};
use crate::parts::{Parts, Reads};
use crate::{Budget, Call, Policy, Tool};

pub(crate) struct Remember {
    pub(crate) into: String,
    pub(crate) key: Expr,
    pub(crate) value: Expr,
    pub(crate) each: Option<Expr>,
    pub(crate) when: Option<Expr>,
    pub(crate) ttl: Option<Duration>,
}

/// A call that proceeded, and what it gave.
#[derive(Clone, Copy)]
pub struct Outcome<'a> {
    pub call: Call<'a>,
    pub tier: Tier,
    /// JSON text, or nothing for null. `None` if it was too large to send.
    pub result: Option<&'a str>,
    /// These two limit only the parts of the result that are read.
    pub depth_max: usize,
    pub bytes_max: usize,
}

#[derive(Debug, PartialEq)]
pub struct Lesson<'a> {
    pub collection: &'a str,
    pub change: Change,
}

#[derive(Debug, PartialEq)]
pub enum Change {
    /// `value` is JSON text.
    Remember {
        key: String,
        value: String,
        ttl: Option<Duration>,
    },
    Erase(String),
    /// The key may be there, with any value.
    Unknown(String),
    /// A fact was lost, so no key is surely absent.
    Incomplete,
    /// Any fact may be out of date.
    EraseAll,
}

impl Policy {
    /// What a successful result teaches, in order and in at most `bytes_max`, and why it was lost if it was.
    pub fn lessons<'t>(
        &self,
        tool: &'t Tool,
        outcome: Outcome<'_>,
        bytes_max: usize,
    ) -> (Vec<Lesson<'t>>, Option<Loss>) {
        let outcome = outcome.unwrapped(tool);
        let taught = |result: Option<&Excerpt>| {
            let eval = self.over_result(outcome, result);
            let mut lessons = Vec::new();
            for entry in &tool.remember {
                match result {
                    None if entry.expressions().any(|expr| expr.reads_name(Name::Result)) => {
                        lessons.extend(entry.lost())
                    }
                    _ => entry.teach(&eval, result.is_some_and(|result| result.is_flawed), &mut lessons),
                }
            }
            (!eval.is_exhausted() && lessons.iter().map(Lesson::bytes).sum::<usize>() <= bytes_max)
                .then_some(lessons)
        };
        let mut loss = Loss::TooLarge;
        for parts in &tool.result_parts {
            match outcome.read(parts).map(|result| taught(Some(&result))) {
                Ok(Some(lessons)) => return (lessons, None),
                Ok(None) | Err(Loss::TooLarge) => {}
                Err(malformed) => {
                    loss = malformed;
                    break;
                }
            }
        }
        (taught(None).unwrap_or_else(|| tool.remember.iter().flat_map(Remember::lost).collect()), Some(loss))
    }

    /// The tool's budgets that give their spend back for a failure with this result.
    pub fn refunds<'t>(&self, tool: &'t Tool, outcome: Outcome<'_>) -> Vec<&'t Budget> {
        let parts = Reads::of(tool.budgets.iter().map(|budget| &budget.refund_when)).result;
        let result = outcome.read(&parts).ok();
        let eval = self.over_result(outcome, result.as_ref());
        tool.budgets.iter().filter(|budget| eval.truth(&budget.refund_when) == Some(true)).collect()
    }

    pub(crate) fn over_result<'a>(&self, outcome: Outcome<'a>, result: Option<&'a Excerpt>) -> Eval<'a, '_> {
        let mut eval = self.eval(outcome.call, outcome.tier);
        eval.subject = result.map_or(Val::Unknown, |result| Val::borrowed(&result.value));
        eval
    }
}

impl Outcome<'_> {
    pub(crate) fn read(self, parts: &Parts) -> Result<Excerpt, Loss> {
        match self.result.ok_or(Loss::TooLarge)? {
            "" => Ok(Excerpt { value: Json::Null, is_flawed: false }),
            text => Excerpt::read(text, &[parts], Unread::Marked, self.depth_max, self.bytes_max),
        }
    }
}

impl Tool {
    /// The collections that its results are remembered in.
    pub fn feeds(&self) -> BTreeSet<&str> {
        self.remember.iter().map(|entry| entry.into.as_str()).collect()
    }

    /// Whether a report needs the call's context.
    pub fn remembers_context(&self) -> bool {
        self.over_results().any(|expr| expr.reads_name(Name::Context))
    }

    /// Whether the budget with this name refunds some failures, and not all.
    pub fn refunds_by_result(&self, budget: &str) -> bool {
        self.budgets.iter().any(|it| it.name == budget && it.refund_when.as_const().is_none())
    }

    /// The expressions that are computed for a report.
    pub(crate) fn over_results(&self) -> impl Iterator<Item = &Expr> {
        let refunds = self.budgets.iter().map(|budget| &budget.refund_when);
        self.remember.iter().flat_map(Remember::expressions).chain(refunds)
    }

    pub fn teaches(&self) -> bool {
        !self.remember.is_empty()
    }
}

impl Lesson<'_> {
    fn bytes(&self) -> usize {
        self.collection.len()
            + match &self.change {
                Change::Remember { key, value, .. } => key.len() + value.len(),
                Change::Erase(key) | Change::Unknown(key) => key.len(),
                Change::Incomplete | Change::EraseAll => 0,
            }
    }
}

impl Remember {
    pub(crate) fn expressions(&self) -> impl Iterator<Item = &Expr> {
        [&self.key, &self.value].into_iter().chain(&self.each).chain(&self.when)
    }

    /// Adds what the entry reads, if only the `wanted` parts of its value matter.
    pub(crate) fn note(&self, reads: &mut Reads, wanted: &Parts) {
        self.when.iter().chain([&self.key]).for_each(|expr| reads.note(expr, Parts::WHOLE));
        reads.note(&self.value, wanted);
        let items = Parts::of_each(std::mem::take(&mut reads.item));
        self.each.iter().for_each(|each| reads.note(each, &items));
    }

    fn lost(&self) -> [Lesson<'_>; 2] {
        [Change::EraseAll, Change::Incomplete].map(|change| Lesson { collection: &self.into, change })
    }

    fn teach<'t>(&'t self, eval: &Eval<'_, '_>, is_flawed: bool, lessons: &mut Vec<Lesson<'t>>) {
        let items = match self.each.as_ref().map(|each| (each, eval.value(each))) {
            None => Val::list([Val::Missing]),
            Some((each, value)) if eval.is_nothing(each, &value) => return,
            Some((_, value)) => value,
        };
        let (start, mut is_complete) = (lessons.len(), matches!(items, Val::List(_)));
        if let Val::List(items) = items {
            for item in items.iter().take_while(|_| !eval.is_exhausted()) {
                eval.item.replace(item);
                match self.change(eval) {
                    Some(Change::Incomplete) => is_complete = false,
                    change => lessons.extend(change.map(|change| Lesson { collection: &self.into, change })),
                }
            }
        }
        if !is_complete {
            // If the result held a key that could not be read, that may be the key of any old fact.
            let lost =
                self.lost().into_iter().filter(|lesson| is_flawed || lesson.change == Change::Incomplete);
            lessons.splice(start..start, lost);
        }
    }

    fn change(&self, eval: &Eval<'_, '_>) -> Option<Change> {
        let applies = match self.when.as_ref().map(|when| (when, eval.value(when))) {
            None => true,
            Some((_, Val::Bool(false))) => return None,
            Some((when, value)) if eval.is_nothing(when, &value) => return None,
            Some((_, value)) => value.as_bool().is_some(),
        };
        let key = eval.value(&self.key);
        // With `when` or an item, the result has said that there is something to remember.
        let is_announced = self.when.is_some() && applies || !matches!(*eval.item.borrow(), Val::Missing);
        if eval.is_null(&self.key) || matches!(key, Val::Missing) && !is_announced {
            return None;
        }
        let Some(key) = key.known().and_then(|key| Some(eval.key(&key)?.into_owned())) else {
            return Some(Change::Incomplete);
        };
        Some(match eval.known(&self.value).and_then(|value| eval.json(&value, true)) {
            Some(value) if applies => Change::Remember { key, value: value.to_string(), ttl: self.ttl },
            None if applies && eval.is_null(&self.value) => Change::Erase(key),
            _ => Change::Unknown(key),
        })
    }
}

impl<'a> Eval<'a, '_> {
    /// Whether an expression with this value says that there is nothing, as against something unknown.
    pub(crate) fn is_nothing(&self, expr: &Expr, value: &Val<'a>) -> bool {
        matches!(value, Val::Missing) || self.is_null(expr)
    }

    /// Whether it comes to a `null` that the author wrote.
    fn is_null(&self, expr: &Expr) -> bool {
        match &expr.kind {
            Kind::Const(value, _) => matches!(value, Val::Missing),
            Kind::If(condition, a, b) => {
                self.truth(condition).is_some_and(|holds| self.is_null(if holds { a } else { b }))
            }
            Kind::OrValue(operand, default) => {
                self.is_null(default) && matches!(self.value(operand), Val::Missing)
            }
            _ => false,
        }
    }
}
