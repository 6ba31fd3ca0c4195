//! Finds the rules that pass because a fact is absent, by working out what they come to if a collection is empty.

use std::collections::BTreeSet;

use mitr_format::Tier;

use crate::expr::{Expr, Kind, Loop, LoopKind, Op, Val};
use crate::matrix::RuleKind;
use crate::{Call, Diagnostic, Policy, Tool, Warning};

pub(super) fn warnings(policy: &Policy, tool: &Tool) -> Vec<Diagnostic> {
    let rules = policy
        .matrix_of(tool)
        .rules
        .iter()
        .zip(&tool.rules)
        .filter(|(rule, _)| rule.kind != RuleKind::Budget);
    let rules =
        rules.filter_map(|(rule, written)| Some((&rule.name, written.span, written.require.as_ref()?)));
    let (mut required, mut helping) = (BTreeSet::new(), Vec::new());
    for (name, span, require) in rules {
        for collection in require.collections().collect::<BTreeSet<_>>() {
            let empty = Empty { policy, collection };
            if !empty.can_be(require, true) {
                required.insert(collection);
            } else if empty.helps(require, true) {
                helping.push((name, span, collection));
            }
        }
    }
    // A tool that feeds the collection has been called, if another fact of its teaching is required.
    let is_consulted = |collection: &str| {
        let mut fed = policy.tools.iter().map(Tool::feeds);
        fed.any(|fed| fed.contains(collection) && !fed.is_disjoint(&required))
    };
    let warning = |(name, span, collection)| {
        Diagnostic::warning(
            Warning::AbsentFact,
            span,
            format!("rule `{name}` passes when a fact is absent from `seen.{collection}`"),
            "every session starts empty, so an agent that never asks passes too; require a fact that says it asked",
        )
    };
    helping.into_iter().filter(|(.., collection)| !is_consulted(collection)).map(warning).collect()
}

/// The sessions in which one collection is empty.
struct Empty<'p> {
    policy: &'p Policy,
    collection: &'p str,
}

impl Empty<'_> {
    /// Whether the collection's being empty helps a condition to be `wanted`.
    fn helps(&self, expr: &Expr, wanted: bool) -> bool {
        let is_helped = match &expr.kind {
            Kind::Not(operand) => self.helps(operand, !wanted),
            Kind::And(all) | Kind::Or(all) => all.iter().any(|part| self.helps(part, wanted)),
            Kind::If(condition, a, b) => [(a, true), (b, false)].into_iter().any(|(branch, taken)| {
                self.helps(branch, wanted) || self.helps(condition, taken) && self.can_be(branch, wanted)
            }),
            Kind::Loop(it) if self.is_quantifier(it) => self.helps(&it.body, wanted),
            _ => self.is_read_by(expr),
        };
        is_helped && self.can_be(expr, wanted)
    }

    /// Whether some call may give a condition this value.
    fn can_be(&self, expr: &Expr, wanted: bool) -> bool {
        match &expr.kind {
            Kind::Not(operand) => self.can_be(operand, !wanted),
            Kind::And(all) | Kind::Or(all) if matches!(expr.kind, Kind::And(_)) == wanted => {
                all.iter().all(|part| self.can_be(part, wanted))
            }
            Kind::And(all) | Kind::Or(all) => all.iter().any(|part| self.can_be(part, wanted)),
            Kind::If(condition, a, b) => [(a, true), (b, false)]
                .into_iter()
                .any(|(it, taken)| self.can_be(condition, taken) && self.can_be(it, wanted)),
            Kind::Loop(it) if self.is_quantifier(it) => self.can_be(&it.body, wanted),
            _ => match self.emptied(expr.clone()) {
                Expr { kind: Kind::Const(value, _), .. } => value.as_bool() == Some(wanted),
                // A default seldom equals what it is compared with.
                Expr { kind: Kind::Binary(op @ (Op::Eq | Op::Ne | Op::In), ..), .. }
                    if self.is_read_by(expr) =>
                {
                    (op == Op::Ne) == wanted
                }
                _ => true,
            },
        }
    }

    /// The expression with the collection empty, and all that follows from that worked out.
    fn emptied(&self, mut expr: Expr) -> Expr {
        if matches!(&expr.kind, Kind::Collection(name) if **name == *self.collection) {
            return Expr::constant(Val::map([]));
        }
        if !self.is_read_by(&expr) {
            return expr;
        }
        let is_optional = matches!(&expr.kind, Kind::Select { target, .. } if target.is_optional());
        for operand in expr.operands_mut() {
            *operand = self.emptied(std::mem::replace(operand, Expr::constant(Val::Unknown)));
        }
        let is_empty = |it: &Expr| {
            it.as_const().is_some_and(|it| matches!(it, Val::List(_) | Val::Map(_)) && it.weight() == 1)
        };
        let is_missing = |it: &Expr| matches!(it.as_const(), Some(Val::Missing));
        let is_unknown = |it: &&Expr| is_missing(it) || matches!(it.as_const(), Some(Val::Unknown));
        Expr::constant(match &expr.kind {
            Kind::Select { target, .. } if is_empty(target) || is_optional && is_missing(target) => {
                Val::Missing
            }
            Kind::Binary(Op::In, _, within) if is_empty(within) => Val::Bool(false),
            Kind::OrValue(operand, default) if is_missing(operand) => return (**default).clone(),
            Kind::Has(operand) if is_missing(operand) => Val::Bool(false),
            Kind::Loop(it) if is_empty(&it.over) => self.value(&expr),
            _ if expr.operands().iter().all(|operand| operand.as_const().is_some()) => self.value(&expr),
            Kind::And(_) | Kind::Or(_) | Kind::If(..) => return expr,
            _ if expr.operands().iter().any(is_unknown) => Val::Unknown,
            _ => return expr,
        })
    }

    /// An `all` or an `exists` over something else than the collection.
    fn is_quantifier(&self, it: &Loop) -> bool {
        matches!(it.kind, LoopKind::All | LoopKind::Exists) && !self.is_read_by(&it.over)
    }

    fn is_read_by(&self, expr: &Expr) -> bool {
        expr.collections().any(|name| name == self.collection)
    }

    fn value(&self, expr: &Expr) -> Val<'static> {
        self.policy.eval(Call::of("", Call::NOTHING), Tier::R5).value(expr)
    }
}
