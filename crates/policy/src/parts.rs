//! Which parts of a call, a result or a remembered fact a policy's expressions can read.
//!
//! It errs towards more: an expression has the same value on those parts alone as on the whole.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::expr::{Expr, Function, Kind, Loop, LoopKind, Name, Op, Type, Val};

/// The default is a scalar's value, or that a list or a map is there.
#[derive(Clone, Default)]
pub(crate) struct Parts {
    is_whole: bool,
    /// By key, or by position in a list.
    pub(crate) fields: BTreeMap<Arc<str>, Parts>,
    /// Of every item or entry.
    pub(crate) each: Option<Box<Parts>>,
}

/// What some expressions read, by the name that it starts from.
#[derive(Default)]
pub(crate) struct Reads {
    pub(crate) args: Parts,
    pub(crate) context: Parts,
    pub(crate) result: Parts,
    pub(crate) item: Parts,
    /// Its fields are the collections.
    pub(crate) seen: Parts,
    variables: Vec<Variable>,
}

#[derive(Default)]
struct Variable {
    parts: Parts,
    /// The constant that its values come from.
    origin: Option<Val<'static>>,
    /// If it may be a map's key: the texts that it is compared with.
    compared: Option<Parts>,
}

impl Parts {
    pub(crate) const WHOLE: &'static Self = &Self { is_whole: true, fields: BTreeMap::new(), each: None };

    /// What any of `all` reads under this key. It is empty if none reads anything.
    pub(crate) fn below<'p>(all: &[&'p Self], key: &str) -> Vec<&'p Self> {
        if all.iter().any(|parts| parts.is_whole) {
            return vec![Self::WHOLE];
        }
        all.iter().flat_map(|parts| parts.fields.get(key).into_iter().chain(parts.each.as_deref())).collect()
    }

    /// What it reads under any key at all.
    pub(crate) fn element(&self) -> Self {
        self.element_at(None)
    }

    fn element_at(&self, key: Option<&str>) -> Self {
        let named = self.fields.iter().filter(|(name, _)| key.is_none_or(|key| ***name == *key));
        let mut element = Self { is_whole: self.is_whole, ..Self::default() };
        named.map(|(_, parts)| parts).chain(self.each.as_deref()).for_each(|parts| element.add(parts));
        element
    }

    pub(crate) fn of_each(parts: Self) -> Self {
        Self { each: Some(parts.into()), ..Self::default() }
    }

    pub(crate) fn name(&mut self, key: &str) -> &mut Self {
        self.fields.entry(key.into()).or_default()
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.is_whole |= other.is_whole;
        other.fields.iter().for_each(|(key, parts)| self.name(key).add(parts));
        other.each.iter().for_each(|parts| self.each.get_or_insert_default().add(parts));
    }

    /// All of a value that is compared with one of this type.
    fn like(ty: &Type) -> Self {
        let mut parts = Self::WHOLE.clone();
        match ty {
            Type::Map(record) => record.fields.iter().for_each(|(key, ty)| *parts.name(key) = Self::like(ty)),
            Type::List(element) => parts.each = Some(Self::like(element).into()),
            _ => {}
        }
        parts
    }

    /// Takes every text in a constant for a key.
    fn name_all(&mut self, constant: &Val<'_>) {
        match constant {
            Val::Text(key) => drop(self.name(key)),
            Val::List(items) => items.iter().for_each(|item| self.name_all(&item)),
            Val::Map(map) => map.entries().into_iter().for_each(|(key, value)| {
                self.name(&key);
                self.name_all(&value);
            }),
            _ => {}
        }
    }
}

impl Reads {
    pub(crate) fn of<'e>(expressions: impl IntoIterator<Item = &'e Expr>) -> Self {
        let mut reads = Self::default();
        expressions.into_iter().for_each(|expr| reads.note(expr, Parts::WHOLE));
        reads
    }

    /// Adds what it takes to compute the `wanted` parts of the expression's value.
    pub(crate) fn note(&mut self, expr: &Expr, wanted: &Parts) {
        match &expr.kind {
            Kind::Name(Name::Args) => self.args.add(wanted),
            Kind::Name(Name::Context) => self.context.add(wanted),
            Kind::Name(Name::Result) => self.result.add(wanted),
            Kind::Name(Name::Item) => self.item.add(wanted),
            Kind::Collection(name) => self.seen.name(name).add(wanted),
            Kind::Variable(slot, _) => {
                self.variables.get_mut(*slot).into_iter().for_each(|it| it.parts.add(wanted))
            }
            Kind::Select { target, key, .. } => {
                let selected = self.at(key, wanted);
                self.note(target, &selected);
            }
            Kind::Has(operand) => self.note(operand, &Parts::default()),
            Kind::If(condition, a, b) => {
                self.note(condition, Parts::WHOLE);
                [a, b].into_iter().for_each(|branch| self.note(branch, wanted));
            }
            Kind::OrValue(a, b) => [a, b].into_iter().for_each(|operand| self.note(operand, wanted)),
            Kind::Binary(Op::Add, a, b) => {
                let items = Parts::of_each(wanted.element());
                [a, b].into_iter().for_each(|operand| self.note(operand, &items));
            }
            Kind::Binary(Op::In, item, within) => self.member(item, within),
            Kind::Binary(Op::Eq | Op::Ne, a, b) => {
                for (one, other) in [(a, b), (b, a)] {
                    self.compare(one, other);
                    self.note(one, &Parts::like(&other.ty));
                }
            }
            Kind::List(items) => {
                let element = wanted.element();
                items.iter().for_each(|item| self.note(item, &element));
            }
            Kind::Map(operands) => {
                for [key, value] in operands.as_chunks().0 {
                    self.note(key, Parts::WHOLE);
                    self.note(value, &wanted.element_at(key.as_text()));
                }
            }
            Kind::Call(function, operands) => {
                let parts = operand_parts(*function, wanted);
                operands.iter().for_each(|operand| self.note(operand, &parts));
            }
            Kind::Loop(it) => self.repeat(it, wanted),
            _ => expr.operands().into_iter().for_each(|operand| self.note(operand, Parts::WHOLE)),
        }
    }

    /// The parts of a list or a map that has the `wanted` parts at this key.
    fn at(&mut self, key: &Expr, wanted: &Parts) -> Parts {
        let mut parts = Parts::default();
        match key.as_const() {
            Some(Val::Text(key)) => parts.name(key).add(wanted),
            Some(Val::Number(position)) => parts.name(&position.to_string()).add(wanted),
            _ => {
                self.note(key, Parts::WHOLE);
                parts.each = Some(wanted.clone().into());
                self.origin(key).iter().for_each(|constant| parts.name_all(constant));
            }
        }
        parts
    }

    fn member(&mut self, item: &Expr, within: &Expr) {
        self.compare(item, within);
        let mut parts = self.at(item, &Parts::default());
        if !matches!(within.ty, Type::Map(_)) {
            parts.add(&Parts::of_each(Parts::WHOLE.clone()));
        }
        self.note(within, &parts);
    }

    /// `args.all(key, key != 'force')` reads the name `force` too.
    fn compare(&mut self, variable: &Expr, other: &Expr) {
        if let (Kind::Variable(slot, _), Some(constant)) = (&variable.kind, self.origin(other))
            && let Some(Variable { compared: Some(names), .. }) = self.variables.get_mut(*slot)
        {
            names.name_all(&constant);
        }
    }

    fn repeat(&mut self, it: &Loop, wanted: &Parts) {
        let (outer, origin) = (self.variables.len(), self.origin(&it.over));
        self.variables.extend((0..it.variables.len()).map(|index| Variable {
            origin: origin.clone(),
            compared: (index == 0 && !matches!(it.over.ty, Type::List(_))).then(Parts::default),
            ..Variable::default()
        }));
        it.filter.iter().for_each(|filter| self.note(filter, Parts::WHOLE));
        let maps = matches!(it.kind, LoopKind::Map | LoopKind::TransformList);
        self.note(&it.body, &if maps { wanted.element() } else { Parts::default() });
        let mut element = if it.kind == LoopKind::Filter { wanted.element() } else { Parts::default() };
        let mut over = Parts::default();
        for variable in self.variables.drain(outer..) {
            element.add(&variable.parts);
            variable.compared.iter().for_each(|names| over.add(names));
        }
        over.each = Some(element.into());
        self.note(&it.over, &over);
    }

    fn origin(&self, expr: &Expr) -> Option<Val<'static>> {
        expr.origin(|slot| self.variables.get(slot)?.origin.clone())
    }
}

fn operand_parts(function: Function, wanted: &Parts) -> Parts {
    let mut element = wanted.element();
    match function {
        Function::Size => return Parts::of_each(Parts::default()),
        Function::Flatten => element.add(&Parts::of_each(element.clone())),
        _ => element.is_whole = true,
    }
    Parts::of_each(element)
}
