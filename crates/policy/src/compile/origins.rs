//! Compiles `targets` and `vouches` into the language's own expressions, so that Z3 reads them like any rule.

use super::tool::Builder;
use crate::Shape;
use crate::diagnostic::Diagnostic;
use crate::document::{Named, TargetText};
use crate::expr::{Expr, Function, Kind, Name, Op, Place, Syntax, Type, Val};
use crate::remember::Remember;
use crate::targets::{Target, vouched_collection};

impl<'a> Builder<'a> {
    pub(super) fn target(&mut self, text: &'a TargetText) -> Target {
        let argument = self.argument(&text.argument);
        let when = text.when.as_ref().map(|when| self.over_arguments(when, &Type::Bool));
        let value = match &text.value {
            Some(value) => self.over_arguments(value, &Type::Any),
            None => selected(self.scope.args, &argument),
        };
        let item = if matches!(value.ty, Type::List(_)) { value.ty.element() } else { value.ty.clone() };
        if !item.can_be(&Type::Text) && !item.can_be(&Type::Number) {
            self.findings.errors.push(Diagnostic::error(
                text.argument.span,
                format!("the target `{argument}` is {}, and only texts and numbers can be known", value.ty),
                "pick them out with `value`, as in `{kind: address, value: \"args.guests.map(g, g.email)\"}`",
            ));
        }
        Target { argument, kind: text.kind.clone(), when, value, is_inside: text.value.is_some() }
    }

    /// Masking depends on these expressions, and it is done again for a report, with only the arguments at hand.
    fn over_arguments(&mut self, syntax: &'a Syntax, wanted: &Type) -> Expr {
        let expr = self.own(syntax, Place::Rule, wanted);
        if let Some(other) = expr.reads().iter().find(|read| read.split('.').next() != Some("args")) {
            let message = format!("a target cannot depend on `{other}`");
            self.findings.errors.push(Diagnostic::error(
                syntax.span,
                message,
                "read only `args` and `tables` here",
            ));
        }
        expr
    }

    pub(super) fn vouch(&mut self, kind: &Named, syntax: &'a Syntax) -> Remember {
        let values = self.own(syntax, Place::Remember { each: false }, &Type::Any);
        let list = |kind| Expr::new(kind, Type::list(Type::Any));
        Remember {
            into: vouched_collection(&kind.name),
            each: Some(list(Kind::Call(Function::Flatten, vec![list(Kind::List(vec![values]))]))),
            key: Expr::new(Kind::Name(Name::Item), Type::Any),
            value: Expr::constant(Val::Bool(true)),
            when: None,
            ttl: None,
        }
    }
}

/// That the call has a target, and all that it has are known. An optional one that is absent or empty is none.
pub(super) fn are_known(targets: &[Target], args: &Type, shape: Option<&Shape>) -> Option<Expr> {
    let truth = |kind| Expr::new(kind, Type::Bool);
    let (mut all, mut any) = (Vec::new(), Vec::new());
    for Target { argument, kind, when, value, .. } in targets {
        let known = truth(Kind::Call(Function::Known, vec![value.clone(), Expr::text(kind)]));
        let mut ways: Vec<_> = when.iter().map(|when| truth(Kind::Not(when.clone().into()))).collect();
        let field = shape.and_then(|shape| shape.at(std::slice::from_ref(argument)));
        if !field.is_some_and(|(_, is_required)| is_required) {
            ways.push(truth(Kind::Not(truth(Kind::Has(selected(args, argument).into())).into())));
            let size = Expr::new(Kind::Call(Function::Size, vec![value.clone()]), Type::Number);
            let is_empty = Kind::Binary(Op::Eq, size.into(), Expr::constant(Val::Number(0.into())).into());
            ways.extend((value.ty != Type::Number).then(|| truth(is_empty)));
        }
        any.push(truth(Kind::And(when.iter().chain([&known]).cloned().collect())));
        ways.push(known);
        all.push(truth(Kind::Or(ways)));
    }
    all.push(truth(Kind::Or(any)));
    (!targets.is_empty()).then(|| truth(Kind::And(all)))
}

fn selected(args: &Type, name: &str) -> Expr {
    let ty = if let Type::Map(record) = args { record.fields.get(name).cloned() } else { None };
    let target = Expr::new(Kind::Name(Name::Args), args.clone()).into();
    Expr::new(Kind::Select { target, key: Expr::text(name).into(), optional: false }, ty.unwrap_or(Type::Any))
}
