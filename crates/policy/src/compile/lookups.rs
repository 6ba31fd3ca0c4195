//! The look-ups in `seen` that a tool makes, and what its facts come to when one finds nothing.

use std::collections::BTreeSet;

use crate::analysis::{Equality, Lookup};
use crate::expr::{Expr, Kind, Op, Val};
use crate::lower::{Lowering, Pool, Recipe};
use crate::matrix::Term;

/// `rules` are the expressions whose comparisons may tie a remembered value to the call.
pub(super) fn find(lowering: &mut Lowering<'_>, rules: &[&Expr]) -> Vec<Lookup> {
    let facts = lowering.recipes.iter().enumerate().filter_map(|(index, recipe)| match recipe {
        Recipe::Value(expr, scalar) if expr.collections().next().is_some() => {
            Some((index, expr.clone(), *scalar))
        }
        _ => None,
    });
    let facts: Vec<_> = facts.collect();
    let places = facts.iter().flat_map(|(_, expr, _)| expr.walk()).filter_map(|it| place(it, lowering.pool));
    let places: BTreeSet<_> = places.collect();
    let lookup = |place: (String, String)| {
        let without = [Val::Missing, Val::Unknown].map(|found| {
            let settled = facts.iter().filter_map(|(index, expr, scalar)| {
                let value = Lacking { place: &place, found: &found, pool: lowering.pool }.value(expr)?;
                Some((*index, lowering.pool.constant(&value, *scalar)))
            });
            settled.collect()
        });
        let parts = rules.iter().flat_map(|rule| rule.walk());
        let equalities = parts.filter_map(|part| equality(lowering, part, &place)).collect();
        Lookup { collection: place.0, key: place.1, without, equalities }
    };
    places.into_iter().map(lookup).collect()
}

/// The collection and the key, if the expression is `seen.c[key]` or `key in seen.c`.
fn place(expr: &Expr, pool: &mut Pool) -> Option<(String, String)> {
    let (Kind::Select { target, key, .. } | Kind::Binary(Op::In, key, target)) = &expr.kind else {
        return None;
    };
    let Kind::Collection(name) = &target.kind else { return None };
    key.is_closed().then(|| (name.to_string(), pool.canonical(key)))
}

fn equality(lowering: &mut Lowering<'_>, expr: &Expr, sought: &(String, String)) -> Option<Equality> {
    let Kind::Binary(op @ (Op::Eq | Op::Ne), a, b) = &expr.kind else { return None };
    let (path, other) =
        [(a, b), (b, a)].into_iter().filter(|_| expr.is_closed()).find_map(|(own, other)| {
            let (root, keys) = own.chain();
            let (Kind::Collection(name), [key, path @ ..]) = (&root.kind, keys.as_slice()) else {
                return None;
            };
            let path =
                path.iter().map(|field| field.as_text().map(str::to_owned)).collect::<Option<Vec<_>>>()?;
            (**name == *sought.0 && lowering.pool.canonical(key) == sought.1).then_some((path, other))
        })?;
    let truth = lowering.truth(expr);
    let holds = if *op == Op::Eq { truth } else { Term::Not(truth.into()) };
    Some(Equality { path, other: lowering.pool.canonical(other), holds })
}

/// The calls in which one look-up finds no value.
struct Lacking<'a> {
    place: &'a (String, String),
    /// Missing, or unknown.
    found: &'a Val<'static>,
    pool: &'a mut Pool,
}

impl Lacking<'_> {
    /// The value that the expression has in all of them, if that is plain to see. It follows the evaluator.
    fn value(&mut self, expr: &Expr) -> Option<Val<'static>> {
        let is_absent = matches!(self.found, Val::Missing);
        if place(expr, self.pool).as_ref() == Some(self.place) {
            // A key that is unknown makes it unknown, which is the other of the two cases.
            let is_test = is_absent && matches!(expr.kind, Kind::Binary(..));
            return Some(if is_test { Val::Bool(false) } else { self.found.clone() });
        }
        match &expr.kind {
            Kind::Const(value, _) => Some(value.clone()).filter(|it| it.clone().known().is_some()),
            Kind::Select { target, .. } => match self.value(target)? {
                Val::Missing if target.is_optional() => Some(Val::Missing),
                Val::Missing | Val::Unknown => Some(Val::Unknown),
                _ => None,
            },
            Kind::Has(operand) | Kind::OrValue(operand, _) => match (self.value(operand)?, &expr.kind) {
                (Val::Missing, Kind::OrValue(_, default)) => self.known(default),
                (Val::Missing, _) => Some(Val::Bool(false)),
                (Val::Unknown, _) if matches!(operand.kind, Kind::Select { .. }) => Some(Val::Unknown),
                _ => None,
            },
            Kind::Not(operand) => {
                Some(self.value(operand)?.as_bool().map_or(Val::Unknown, |it| Val::Bool(!it)))
            }
            Kind::And(all) | Kind::Or(all) => {
                let decisive = matches!(expr.kind, Kind::Or(_));
                let truths: Vec<_> = all.iter().map(|it| self.value(it).map(|it| it.as_bool())).collect();
                match truths.contains(&Some(Some(decisive))) {
                    true => Some(Val::Bool(decisive)),
                    false if truths.contains(&None) => None,
                    false if truths.contains(&Some(None)) => Some(Val::Unknown),
                    false => Some(Val::Bool(!decisive)),
                }
            }
            Kind::If(condition, then, otherwise) => match self.value(condition)?.as_bool() {
                Some(holds) => self.known(if holds { then } else { otherwise }),
                None => Some(Val::Unknown),
            },
            Kind::Loop(it) => self.unknown_without([&it.over]),
            Kind::Binary(..) | Kind::Call(..) | Kind::Matches(..) => self.unknown_without(expr.operands()),
            _ => None,
        }
    }

    fn known(&mut self, expr: &Expr) -> Option<Val<'static>> {
        Some(self.value(expr)?.known().unwrap_or(Val::Unknown))
    }

    /// Unknown, if one of these has no value.
    fn unknown_without<'e>(&mut self, needed: impl IntoIterator<Item = &'e Expr>) -> Option<Val<'static>> {
        needed.into_iter().filter_map(|it| self.known(it)).find(|it| matches!(it, Val::Unknown))
    }
}
