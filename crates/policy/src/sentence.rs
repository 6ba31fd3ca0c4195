//! A failed condition in plain words, for a rule whose author gave it no message.

use crate::expr::{Expr, Function, Kind, Name, Op, Plain, Style, Val, print};

/// What the call must do for the condition to hold. `None` if any part of it has no plain words.
pub(crate) fn demand(condition: &Expr, filled: &mut dyn Style) -> Option<String> {
    let mut joined = |all: &[Expr], joint| {
        let is_flat = all.iter().all(|part| !matches!(part.kind, Kind::And(_) | Kind::Or(_)));
        let parts: Option<Vec<_>> = all.iter().map(|part| demand(part, filled)).collect();
        Some(parts.filter(|_| is_flat)?.join(joint))
    };
    match &condition.kind {
        Kind::And(all) => joined(all, ", and "),
        Kind::Or(all) => joined(all, ", or "),
        Kind::Not(operand) => claim(operand, false, filled),
        _ => claim(condition, true, filled),
    }
}

fn claim(expr: &Expr, holds: bool, filled: &mut dyn Style) -> Option<String> {
    let must = if holds { "must" } else { "must not" };
    let mut say = |subject: &Expr, verb: &str, object: &Expr| {
        let object = field(object)
            .filter(|_| filled.replace(object).is_none())
            .unwrap_or_else(|| print(object, filled));
        Some(format!("{} {must} {verb} {object}", field(subject)?))
    };
    match &expr.kind {
        Kind::Name(Name::Confirmed) if holds => Some("the user must confirm the call".into()),
        Kind::Name(Name::Tainted) => Some(format!("the session {must} have read untrusted text")),
        Kind::Select { .. } => Some(format!("{} {must} be true", field(expr)?)),
        Kind::Has(operand) => Some(format!("{} {must} be given", field(operand)?)),
        Kind::Binary(op, a, b) if matches!(a.kind, Kind::Call(Function::Signed, _)) => {
            signatures(a, *op, b).filter(|_| holds)
        }
        Kind::Binary(Op::Ne, a, b) if holds => Some(say(a, "not be", b)?),
        Kind::Binary(op, a, b) => say(a, relation(*op)?, b),
        Kind::Matches(text, pattern, _) => say(text, "match", pattern),
        Kind::Call(function, operands) => match (function, operands.as_slice()) {
            (Function::Known, [value, ..]) => Some(format!(
                "{} {must} come from the user, or from a tool that vouches for it",
                field(value)?
            )),
            (Function::Listed, [value, list]) => {
                Some(format!("{} {must} be on the list `{}`", field(value)?, list.as_text()?))
            }
            (Function::StartsWith, [a, b]) => say(a, "start with", b),
            (Function::EndsWith, [a, b]) => say(a, "end with", b),
            (Function::Contains, [a, b]) => say(a, "contain", b),
            (Function::Within, [a, b]) => say(a, "lie within", b),
            _ => None,
        },
        _ => None,
    }
}

fn relation(op: Op) -> Option<&'static str> {
    Some(match op {
        Op::Eq => "be",
        Op::Lt => "be below",
        Op::Le => "be at most",
        Op::Gt => "be above",
        Op::Ge => "be at least",
        Op::In => "be one of",
        _ => return None,
    })
}

fn signatures(signed: &Expr, op: Op, count: &Expr) -> Option<String> {
    let (Op::Ge | Op::Gt, Some(Val::Number(count))) = (op, count.as_const()) else { return None };
    let count = count.to_i64()?.checked_add((op == Op::Gt).into())?;
    let role = match signed.operands().first() {
        Some(role) => format!("{} ", role.as_text()?),
        None => String::new(),
    };
    Some(format!("the call needs {count} {role}signature{}", if count == 1 { "" } else { "s" }))
}

/// An argument, an attribute or a remembered field, by its name.
fn field(expr: &Expr) -> Option<String> {
    let (root, keys) = expr.chain();
    let text = print(expr, &mut Plain);
    match root.kind {
        _ if keys.is_empty() => None,
        Kind::Name(_) => Some(format!("`{}`", text.strip_prefix("args.").unwrap_or(&text))),
        Kind::Collection(ref name) => {
            Some(format!("`{}` in the remembered {name}", keys.get(1..)?.last()?.as_text()?))
        }
        _ => None,
    }
}
