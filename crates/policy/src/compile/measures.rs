//! Checks a tool's guarantees over sequences, and lowers them for the analysis.

use mitr_format::Tier;

use super::tool::Builder;
use super::{Share, Shares, Whole, lookups};
use crate::analysis::{After, Claim, Form, Key, Measures, Precedent, Sum, Total};
use crate::diagnostic::Diagnostic;
use crate::document::{FormText, SequenceText};
use crate::expr::{Checker, Expr, Function, Kind, Name, Op, Place, Plain, Syntax, Type, Val, print};
use crate::glob;
use crate::lower::{Scalar, number};
use crate::matrix::{Number, RuleKind, Term};

/// A numeric argument whose name ends in one of these names a thing, and adds up to nothing.
const IDENTIFIERS: [&str; 6] = ["_id", "Id", "ID", "number", "Number", "line"];

impl<'a> Builder<'a> {
    /// Nothing is lowered unless the policy is being measured, so the matrix stays as it is.
    pub(super) fn measures(&mut self, whole: &Whole<'a>, shares: &Shares) -> Measures {
        let (sequences, mut measures) = (&whole.document.sequences, Measures::default());
        for share in &shares.sequences {
            let Some(text) = sequences.get(share.index) else { continue };
            let form = self.claim(text, share.condition.as_ref(), whole.is_measured);
            measures.claims.extend(form.map(|form| Claim {
                name: text.name.name.clone(),
                span: text.name.span,
                form,
            }));
        }
        for Share { index, condition } in &shares.precedents {
            let Some(SequenceText { name, after, form: FormText::After { matching, .. }, .. }) =
                sequences.get(*index)
            else {
                continue;
            };
            // An argument that only the later tool has must not pass for one of this tool's.
            let is_shared = !matches!(after.as_deref(), Some([only]) if !glob::is_glob(&only.name));
            let place = Place::Remember { each: false };
            let checked = |(_, earlier): &'a (Syntax, Syntax)| {
                Checker::new(self.scope, place, is_shared, self.findings).typed(earlier, &Type::Any)
            };
            let values: Vec<_> = matching.iter().map(checked).collect();
            if whole.is_measured {
                let values = values.into_iter().map(|value| self.key(value)).collect();
                measures.precedents.push(Precedent {
                    name: name.name.clone(),
                    is_whole: condition.is_none(),
                    values,
                });
            }
        }
        if whole.is_measured {
            let keys: Vec<_> = self.budgets.iter().map(|budget| budget.per.clone()).collect();
            measures.budget_keys =
                keys.into_iter().map(|per| per.into_iter().map(|it| self.key(it)).collect()).collect();
            measures.exposed = self.exposed();
        }
        measures
    }

    fn claim(&mut self, text: &'a SequenceText, condition: Option<&Expr>, is_measured: bool) -> Option<Form> {
        let written = text.when.as_ref().map(|when| self.shared(when, &Type::Bool));
        let lower_when = |this: &mut Self| {
            Term::And(condition.into_iter().chain(&written).map(|it| this.lowering.truth(it)).collect())
        };
        match &text.form {
            FormText::Total { total, per, window, at_most, budget } => {
                let total = self.shared(total, &Type::Number);
                let per: Vec<_> = per.iter().map(|key| self.shared(key, &Type::Any)).collect();
                let at_most = self.at_most(at_most).filter(|_| is_measured)?;
                let sum = Sum {
                    name: print(&total, &mut Plain),
                    when: lower_when(self),
                    amount: self.lowering.total(&total),
                };
                let per = per.into_iter().map(|key| self.key(key)).collect();
                Some(Form::Total(Total { sum, per, window: *window, at_most, budget: budget.clone() }))
            }
            FormText::After { matching, once } => {
                let values: Vec<_> = matching.iter().map(|(own, _)| self.shared(own, &Type::Any)).collect();
                is_measured.then(|| {
                    let (when, values) =
                        (lower_when(self), values.into_iter().map(|it| self.key(it)).collect());
                    let rules: Vec<_> = self.rules.iter().flat_map(|rule| &rule.require).collect();
                    Form::After(After {
                        when,
                        values,
                        once: *once,
                        lookups: lookups::find(&mut self.lowering, &rules),
                    })
                })
            }
        }
    }

    fn at_most(&mut self, syntax: &'a Syntax) -> Option<Number> {
        let errors = self.findings.errors.len();
        let most = self.shared(syntax, &Type::Number);
        let most = most.as_const().and_then(Val::as_number).filter(|most| *most >= Number::ZERO);
        if most.is_none() && self.findings.errors.len() == errors {
            self.findings.errors.push(Diagnostic::error(
                syntax.span,
                "`at_most` must be a constant, zero or more",
                "write a number or an entry of a table; for limits that differ, write one guarantee each, with `when`",
            ));
        }
        most
    }

    fn key(&mut self, expr: Expr) -> Key {
        let scalar = Scalar::of(&expr.ty);
        Key {
            name: print(&expr, &mut Plain),
            text: self.lowering.pool.canonical(&expr),
            reads: expr.reads().into_iter().collect(),
            term: self.lowering.term(&expr, scalar.unwrap_or(Scalar::Text)),
            sort: scalar.unwrap_or(Scalar::Text).sort(),
            // A glob's types come from the schemas of only some of its names.
            is_exact: scalar.is_some() && !expr.may_be_finer() && !glob::is_glob(&self.lowering.tool.name),
            expr,
        }
    }

    fn exposed(&mut self) -> Vec<Sum> {
        if !self.lowering.tool.highest_tier().is_outward() {
            return Vec::new();
        }
        let [signed, zero] = [
            Expr::new(Kind::Call(Function::Signed, Vec::new()), Type::Number),
            Expr::constant(Val::Number(Number::ZERO)),
        ];
        let unsigned =
            self.lowering.truth(&Expr::new(Kind::Binary(Op::Eq, signed.into(), zero.into()), Type::Bool));
        let confirmed = self.lowering.truth(&Expr::new(Kind::Name(Name::Confirmed), Type::Bool));
        let alone = [unsigned, Term::Not(confirmed.into()), Term::Not(self.below_tier(Tier::R4).into())];
        let mut sums = vec![Sum { name: "calls".into(), when: Term::And(alone.to_vec()), amount: number(1) }];
        for amount in self.amounts() {
            let name = print(&amount, &mut Plain);
            if sums.iter().all(|sum| sum.name != name) {
                let is_there = matches!(amount.kind, Kind::Select { .. })
                    .then(|| self.lowering.truth(&Expr::new(Kind::Has(amount.clone().into()), Type::Bool)));
                let when = Term::And(alone.iter().cloned().chain(is_there).collect());
                sums.push(Sum { name, when, amount: self.lowering.total(&amount) });
            }
        }
        sums
    }

    /// What its budgets spend, and its other numeric arguments.
    fn amounts(&self) -> Vec<Expr> {
        let rules = self.lowering.tool.rules.iter().zip(&self.rules).rev();
        let mut pending: Vec<_> = rules
            .filter(|(rule, _)| rule.kind == RuleKind::Budget)
            .flat_map(|(_, rule)| &rule.require)
            .collect();
        let mut amounts = Vec::new();
        while let Some(spend) = pending.pop() {
            match &spend.kind {
                Kind::Const(..) => {}
                Kind::If(_, a, b) | Kind::OrValue(a, b) | Kind::Binary(Op::Add, a, b) => {
                    pending.extend([&**b, &**a])
                }
                Kind::Binary(Op::Mul | Op::Div, a, b) if a.as_const().or(b.as_const()).is_some() => {
                    pending.extend([&**b, &**a])
                }
                Kind::Call(Function::Double | Function::Round(_), operands)
                    if operands.first().is_some_and(|it| it.ty == Type::Number) =>
                {
                    pending.extend(operands.first());
                }
                _ => amounts.push(spend.clone()),
            }
        }
        if let Type::Map(record) = self.scope.args {
            let is_amount = |name: &str| name != "id" && !IDENTIFIERS.iter().any(|end| name.ends_with(end));
            let numbers = record.fields.iter().filter(|(name, ty)| **ty == Type::Number && is_amount(name));
            amounts.extend(numbers.map(|(name, _)| {
                let target = Expr::new(Kind::Name(Name::Args), self.scope.args.clone()).into();
                Expr::new(
                    Kind::Select { target, key: Expr::text(name).into(), optional: false },
                    Type::Number,
                )
            }));
        }
        amounts
    }
}
