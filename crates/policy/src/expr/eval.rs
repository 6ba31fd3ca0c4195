//! Native evaluation, in three values and a counted number of steps.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::tz::TimeZone;
use mitr_format::Tier;
use serde_json::Value as Json;

use super::recall::{Place, Recalled};
use super::shell::Commands;
use super::{Expr, Kind, Loop, LoopKind, Map, Name, Op, Text, Type, Val, numbers, time};
use crate::memory::Memory;
use crate::programs::Programs;
use crate::words::Words;
use crate::{Call, Policy};

/// Evaluates expressions for one call. Once its steps are spent, everything is unknown.
pub(crate) struct Eval<'a, 'z> {
    pub(crate) call: Call<'a>,
    pub(super) zone: &'z TimeZone,
    pub(crate) tier: Cell<Tier>,
    /// `result` in `remember`, and `signer` in `may_sign`.
    pub(crate) subject: Val<'a>,
    pub(crate) item: RefCell<Val<'a>>,
    /// Collections in which a key was looked for and not found, or that were scanned.
    pub(crate) unseen: RefCell<BTreeSet<Arc<str>>>,
    pub(crate) words: OnceCell<Words<'a>>,
    steps: Cell<u64>,
    variables: RefCell<Vec<Val<'a>>>,
    /// `None` while a policy is compiled, when nothing reads `seen`.
    pub(super) memory: Option<&'z Memory>,
    pub(super) recalled: RefCell<BTreeMap<Place, Recalled<'a>>>,
    pub(super) programs: Option<&'z Programs>,
    pub(crate) commands: RefCell<Commands<'a>>,
    pub(crate) lists: &'z [crate::List],
    /// Why a look-up in a list was unknown, as a sentence.
    pub(crate) list_doubt: RefCell<Option<String>>,
}

impl Policy {
    pub(crate) fn eval<'a>(&self, call: Call<'a>, tier: Tier) -> Eval<'a, '_> {
        Eval {
            memory: Some(&self.memory),
            programs: self.programs.as_ref(),
            lists: &self.lists,
            tier: Cell::new(tier),
            ..Eval::new(call, &self.zone)
        }
    }
}

impl<'a, 'z> Eval<'a, 'z> {
    pub(crate) fn new(call: Call<'a>, zone: &'z TimeZone) -> Self {
        Self {
            call,
            zone,
            tier: Cell::new(Tier::R5),
            subject: Val::Unknown,
            item: RefCell::new(Val::Unknown),
            unseen: RefCell::default(),
            words: OnceCell::new(),
            steps: Cell::new(0),
            variables: RefCell::default(),
            memory: None,
            recalled: RefCell::default(),
            programs: None,
            commands: RefCell::default(),
            lists: &[],
            list_doubt: RefCell::default(),
        }
    }

    pub(crate) fn is_exhausted(&self) -> bool {
        self.steps.get() > self.call.steps_max
    }

    pub(crate) fn spend(&self, steps: u64) -> Option<()> {
        self.steps.set(self.steps.get().saturating_add(steps));
        (!self.is_exhausted()).then_some(())
    }

    pub(crate) fn value(&self, expr: &Expr) -> Val<'a> {
        self.compute(expr).unwrap_or(Val::Unknown)
    }

    pub(crate) fn known(&self, expr: &Expr) -> Option<Val<'a>> {
        self.compute(expr)?.known()
    }

    pub(crate) fn truth(&self, expr: &Expr) -> Option<bool> {
        self.compute(expr)?.as_bool()
    }

    fn compute(&self, expr: &Expr) -> Option<Val<'a>> {
        self.spend(1)?;
        match &expr.kind {
            Kind::Const(value, _) => Some(value.clone()),
            Kind::Name(name) => Some(self.name(*name)),
            Kind::Collection(name) => self.recall_all(name).filter(|all| !all.has_unknown_keys)?.value,
            Kind::Variable(slot, _) => self.variables.borrow().get(*slot).cloned(),
            Kind::Select { target, key, .. } => self.select(target, key),
            Kind::Has(operand) => Some(Val::Bool(self.is_present(operand)?)),
            Kind::OrValue(operand, default) => match self.compute(operand)? {
                Val::Missing => self.known(default),
                value => Some(value),
            },
            Kind::Not(operand) => Some(Val::Bool(!self.truth(operand)?)),
            Kind::And(all) => {
                self.junction(false, all.iter().map(|operand| self.truth(operand))).map(Val::Bool)
            }
            Kind::Or(all) => {
                self.junction(true, all.iter().map(|operand| self.truth(operand))).map(Val::Bool)
            }
            Kind::If(condition, then, otherwise) => {
                self.known(if self.truth(condition)? { then } else { otherwise })
            }
            Kind::Binary(Op::In, item, within) => self.contains(within, item).map(Val::Bool),
            // In version 1, a duration that the type check did not see makes a product unknown. So it stays.
            Kind::Binary(op @ (Op::Mul | Op::Div | Op::Rem), a, b) => self
                .binary(*op, &self.known(a)?, &self.known(b)?)
                .filter(|value| matches!(value, Val::Duration(_)) == (expr.ty == Type::Duration)),
            Kind::Binary(op, a, b) => self.binary(*op, &self.known(a)?, &self.known(b)?),
            Kind::List(items) => Some(Val::list(self.all_known(items)?)),
            Kind::Map(operands) => {
                let operands = self.all_known(operands)?;
                let entry = |[key, value]: &[Val<'a>; 2]| Some((Arc::from(self.key(key)?), value.clone()));
                Some(Val::map(operands.as_chunks().0.iter().map(entry).collect::<Option<Vec<_>>>()?))
            }
            Kind::Call(function, operands) => self.apply(*function, operands),
            Kind::Matches(text, pattern, compiled) => self.matches(text, pattern, compiled).map(Val::Bool),
            Kind::Loop(it) => self.run(it),
        }
    }

    pub(super) fn all_known(&self, operands: &[Expr]) -> Option<Vec<Val<'a>>> {
        operands.iter().map(|operand| self.known(operand)).collect()
    }

    fn name(&self, name: Name) -> Val<'a> {
        let text = |text: &'a str| Val::Text(Text::Borrowed(text));
        match name {
            Name::Args => Val::borrowed(self.call.args),
            Name::Agent => Val::borrowed(self.call.attributes),
            Name::Context => Val::borrowed(self.call.context),
            Name::AgentId => text(self.call.agent),
            Name::Tool => text(self.call.tool),
            Name::SessionId => text(self.call.session),
            Name::Tier => text(self.tier.get().name()),
            Name::Confirmed => Val::Bool(self.call.confirmed),
            Name::Tainted => Val::Bool(self.call.world.tainted()),
            Name::Now => Val::Time(time::seconds(self.call.now)),
            Name::Result | Name::Signer => self.subject.clone(),
            Name::Item => self.item.borrow().clone(),
        }
    }

    /// A number out of range is unknown, but it is there.
    fn is_present(&self, operand: &Expr) -> Option<bool> {
        match self.compute(operand)? {
            Val::Missing => Some(false),
            Val::Unknown | Val::OutOfRange(_) if !matches!(operand.kind, Kind::Select { .. }) => None,
            _ => Some(true),
        }
    }

    /// An entry that is there but cannot be read is out of range; `None` is any other failure.
    fn select(&self, target: &Expr, key: &Expr) -> Option<Val<'a>> {
        if let Kind::Collection(name) = &target.kind {
            return self.recall_key(name, key);
        }
        match self.compute(target)? {
            Val::Map(map) => match key.as_text() {
                Some(field) => entry(&map, field),
                None => entry(&map, &self.key(&self.known(key)?)?),
            },
            Val::List(list) => Some(list.get(self.known(key)?.as_number()?.to_i64()?.try_into().ok()?)),
            Val::Missing if target.is_optional() => Some(Val::Missing),
            _ => None,
        }
    }

    fn contains(&self, within: &Expr, item: &Expr) -> Option<bool> {
        if matches!(within.kind, Kind::Collection(_)) {
            return Some(!matches!(self.select(within, item)?, Val::Missing));
        }
        let item = self.known(item)?;
        match self.compute(within)? {
            Val::Map(map) => Some(!matches!(entry(&map, &self.key(&item)?)?, Val::Missing)),
            Val::List(list) => self.junction(true, list.iter().map(|other| self.equal(&item, &other))),
            _ => None,
        }
    }

    /// One result equal to `decisive` settles the whole, whatever the others are.
    fn junction(&self, decisive: bool, results: impl Iterator<Item = Option<bool>>) -> Option<bool> {
        let mut whole = Some(!decisive);
        for result in results {
            match result {
                Some(value) if value == decisive => return result,
                Some(_) => {}
                None => whole = self.spend(0).map(|()| None)?,
            }
        }
        whole
    }

    fn binary(&self, op: Op, a: &Val<'a>, b: &Val<'a>) -> Option<Val<'a>> {
        if matches!(op, Op::Eq | Op::Ne) {
            return Some(Val::Bool(self.equal(a, b)? == (op == Op::Eq)));
        }
        self.spend(a.weight() + b.weight() + if op == Op::Div { numbers::STEPS } else { 0 })?;
        match (op, a, b) {
            (Op::Lt, ..) => Some(Val::Bool(a.order(b)?.is_lt())),
            (Op::Le, ..) => Some(Val::Bool(a.order(b)?.is_le())),
            (Op::Gt, ..) => Some(Val::Bool(a.order(b)?.is_gt())),
            (Op::Ge, ..) => Some(Val::Bool(a.order(b)?.is_ge())),
            (Op::Add, Val::Text(a), Val::Text(b)) => Some(Val::text(&[&**a, &**b].concat())),
            (Op::Add, Val::List(a), Val::List(b)) => Some(Val::list(a.iter().chain(b.iter()))),
            _ => numbers::arithmetic(op, a, b),
        }
    }

    /// Unknown between two types. Inside a list, null equals only null.
    fn equal(&self, a: &Val<'a>, b: &Val<'a>) -> Option<bool> {
        self.spend(a.weight().min(b.weight()))?;
        match (a, b) {
            (Val::Unknown | Val::OutOfRange(_), _) | (_, Val::Unknown | Val::OutOfRange(_)) => None,
            (Val::Missing, other) | (other, Val::Missing) => Some(matches!(other, Val::Missing)),
            (Val::Bool(a), Val::Bool(b)) => Some(a == b),
            (Val::List(a), Val::List(b)) if a.len() != b.len() => Some(false),
            (Val::List(a), Val::List(b)) => {
                self.junction(false, a.iter().zip(b.iter()).map(|(a, b)| self.equal(&a, &b)))
            }
            (Val::Map(a), Val::Map(b)) => {
                let (a, b) = (self.entries(a)?, self.entries(b)?);
                if !a.iter().map(|(key, _)| &**key).eq(b.iter().map(|(key, _)| &**key)) {
                    return Some(false);
                }
                self.junction(false, a.iter().zip(&b).map(|((_, a), (_, b))| self.equal(a, b)))
            }
            _ => Some(a.order(b)?.is_eq()),
        }
    }

    pub(super) fn entries(&self, map: &Map<'a>) -> Option<Vec<(Text<'a>, Val<'a>)>> {
        // Sorting makes an entry cost several steps.
        self.spend(4 * Val::Map(map.clone()).weight())?;
        Some(map.entries())
    }

    fn run(&self, it: &Loop) -> Option<Val<'a>> {
        let (over, may_have_more) = self.range(&it.over)?;
        let pairs: Box<dyn Iterator<Item = [Val<'a>; 2]>> = match over {
            Val::List(list) if it.variables.len() == 1 => {
                Box::new((0..list.len()).map(move |i| [list.get(i), Val::Unknown]))
            }
            Val::List(list) => {
                Box::new((0..list.len()).map(move |i| [Val::Number((i as i64).into()), list.get(i)]))
            }
            Val::Map(map) => {
                Box::new(self.entries(&map)?.into_iter().map(|(key, value)| [Val::Text(key), value]))
            }
            _ => return None,
        };
        let outer = self.variables.borrow().len();
        // Binds the variables for the step that follows, and gives the first.
        let bound = pairs.map(|pair| {
            let mut variables = self.variables.borrow_mut();
            variables.truncate(outer);
            variables.extend(pair.iter().take(it.variables.len()).cloned());
            let [first, _] = pair;
            first
        });
        let result = self.fold(it, bound);
        self.variables.borrow_mut().truncate(outer);
        // No further item can undo an example or a counterexample.
        result.filter(|result| match (it.kind, result) {
            (LoopKind::All, Val::Bool(false)) | (LoopKind::Exists, Val::Bool(true)) => true,
            _ => !may_have_more,
        })
    }

    fn fold(&self, it: &Loop, mut items: impl Iterator<Item = Val<'a>>) -> Option<Val<'a>> {
        match it.kind {
            LoopKind::All | LoopKind::Exists => {
                self.junction(it.kind == LoopKind::Exists, items.map(|_| self.truth(&it.body))).map(Val::Bool)
            }
            LoopKind::ExistsOne => {
                let count = items.try_fold(0, |count, _| Some(count + usize::from(self.truth(&it.body)?)))?;
                Some(Val::Bool(count == 1))
            }
            LoopKind::Filter | LoopKind::Map | LoopKind::TransformList => {
                let mut results = Vec::new();
                for item in items {
                    if it.kind == LoopKind::Filter {
                        results.extend(self.truth(&it.body)?.then_some(item));
                    } else if it.filter.as_ref().map_or(Some(true), |filter| self.truth(filter))? {
                        results.push(self.known(&it.body)?);
                    }
                }
                Some(Val::list(results))
            }
        }
    }

    /// A value as the key of a map, a collection or a budget: a text is itself, and anything else is its JSON.
    pub(crate) fn key<'v>(&self, value: &'v Val<'a>) -> Option<Cow<'v, str>> {
        match value {
            Val::Text(text) => self.spend(value.weight()).map(|()| Cow::Borrowed(&**text)),
            _ => match self.json(value, false)? {
                Json::String(text) => Some(text.into()),
                other => Some(other.to_string().into()),
            },
        }
    }

    /// The value as JSON: with borrowed parts `as_sent`, or else with keys sorted and numbers in one spelling.
    pub(crate) fn json(&self, value: &Val<'a>, as_sent: bool) -> Option<Json> {
        self.spend(value.weight())?;
        Some(match value {
            Val::Unknown | Val::OutOfRange(_) => return None,
            Val::Missing => Json::Null,
            Val::Bool(value) => Json::Bool(*value),
            Val::Number(number) => Json::Number(number.to_string().parse().ok()?),
            Val::Double(double) => Json::Number(double.to_string().parse().ok()?),
            Val::Time(seconds) => time::timestamp(*seconds)?.to_string().into(),
            Val::Duration(seconds) => time::show_duration(*seconds).into(),
            Val::Text(text) => (&**text).into(),
            Val::List(super::List::Json(items)) if as_sent => self.copy(Json::Array(items.to_vec()))?,
            Val::Map(Map::Json(fields)) if as_sent => self.copy(Json::Object((*fields).clone()))?,
            Val::List(list) => list.iter().map(|item| self.json(&item, as_sent)).collect::<Option<_>>()?,
            Val::Map(map) => {
                let entry =
                    |(key, value): &(Text<'a>, Val<'a>)| Some((key.to_string(), self.json(value, as_sent)?));
                Json::Object(map.entries().iter().map(entry).collect::<Option<_>>()?)
            }
        })
    }

    fn copy(&self, json: Json) -> Option<Json> {
        fn weight(json: &Json) -> u64 {
            match json {
                Json::Array(items) => 1 + items.iter().map(weight).sum::<u64>(),
                Json::Object(fields) => {
                    fields.iter().map(|(key, value)| key.len() as u64 / 64 + weight(value)).sum::<u64>() + 1
                }
                scalar => Val::borrowed(scalar).weight(),
            }
        }
        self.spend(weight(&json)).map(|()| json)
    }
}

fn entry<'a>(map: &Map<'a>, key: &str) -> Option<Val<'a>> {
    (!map.has_in_another_case(key)).then(|| map.get(key))
}
