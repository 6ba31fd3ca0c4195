//! Edits a made-up call so that an expression takes a wanted value, by working backwards through it.
//!
//! This is guesswork, and promises nothing: whoever searches for an example judges it afterwards.

use mitr_format::Tier;
use serde_json::Value as Json;

use super::{Sketch, text_matching};
use crate::expr::{Eval, Expr, Function, Kind, Loop, LoopKind, Name, Op, Part, Type, Val};
use crate::lower::{Recipe, Scalar};
use crate::matrix::Number;
use crate::{Policy, Tool};

/// How many sub-goals one fact may set.
const GOALS_MAX: u32 = 400;
const ITEMS_MAX: usize = 2000;
/// It is a key of any list.
const USUAL_IBAN: &str = "XX00000000000000";

type Value = Val<'static>;

struct ExampleSearch<'s> {
    policy: &'s Policy,
    sketch: &'s mut Sketch,
    tier: Tier,
    variant: usize,
    goals: u32,
}

impl Policy {
    /// Tries to give a fact this value. Times and durations are numbers of seconds. Each `variant` makes
    /// other choices.
    pub fn search_example(
        &self,
        tool: &Tool,
        fact: usize,
        wanted: &Json,
        variant: usize,
        sketch: &mut Sketch,
    ) {
        let Some(Recipe::Value(expr, scalar)) = tool.recipes.get(fact) else { return };
        let wanted = match (Val::copied(wanted), scalar) {
            (Val::Number(seconds), Scalar::Time) => Val::Time(seconds),
            (Val::Number(seconds), Scalar::Duration) => Val::Duration(seconds),
            (Val::Missing, _) => return self.make_unknown(tool, expr, sketch),
            (wanted, _) => wanted,
        };
        if expr.reads().contains("now") {
            sketch.now.get_or_insert_with(Sketch::usual_time);
        }
        self.searcher(tool, variant, sketch).make(expr, wanted);
    }

    pub(super) fn search_value(&self, tool: &Tool, expr: &Expr, wanted: &Json, sketch: &mut Sketch) {
        self.searcher(tool, 0, sketch).make(expr, Val::copied(wanted));
    }

    pub(super) fn search_any_value(&self, tool: &Tool, expr: &Expr, sketch: &mut Sketch) {
        self.searcher(tool, 0, sketch).known(expr);
    }

    fn searcher<'s>(&'s self, tool: &Tool, variant: usize, sketch: &'s mut Sketch) -> ExampleSearch<'s> {
        ExampleSearch { policy: self, tier: self.tier(tool, sketch.call()), sketch, variant, goals: 0 }
    }

    /// A test of what a collection holds is unknown once the collection has lost facts.
    fn make_unknown(&self, tool: &Tool, expr: &Expr, sketch: &mut Sketch) {
        let is_known =
            |sketch: &Sketch| self.eval(sketch.call(), self.tier(tool, sketch.call())).known(expr).is_some();
        for (_, name) in expr.walk().filter_map(Expr::as_listed) {
            if is_known(sketch) {
                sketch.lists.insert(name.to_owned(), None);
            }
        }
        for name in expr.collections() {
            if is_known(sketch) {
                sketch.seen.as_object_mut().and_then(|seen| seen.shift_remove(name));
                sketch.incomplete.insert(name.to_owned());
            }
        }
    }
}

impl ExampleSearch<'_> {
    /// `Some` if the expression has the value afterwards. If not, the call is as it was.
    fn make(&mut self, expr: &Expr, wanted: Value) -> Option<()> {
        let goal = binary(Op::Eq, expr, &Expr::constant(wanted.clone()));
        if self.is_true(&goal) {
            return Some(());
        }
        self.goals += 1;
        if self.goals > GOALS_MAX || expr.as_const().is_some() {
            return None;
        }
        let before = self.sketch.clone();
        self.invert(expr, wanted);
        self.is_true(&goal).then_some(()).or_else(|| {
            *self.sketch = before;
            None
        })
    }

    fn invert(&mut self, expr: &Expr, wanted: Value) -> Option<()> {
        match (&expr.kind, &wanted) {
            (Kind::Name(Name::Now), Val::Time(seconds)) => self.sketch.now = Some(*seconds),
            (Kind::Name(Name::AgentId), Val::Text(text)) => self.sketch.agent_id = Some(text.to_string()),
            (Kind::Name(Name::SessionId), Val::Text(text)) => self.sketch.session = Some(text.to_string()),
            (Kind::Name(Name::Tool), Val::Text(text)) => self.sketch.tool = text.to_string(),
            (Kind::Name(Name::Confirmed), Val::Bool(confirmed)) => self.sketch.confirmed = *confirmed,
            (Kind::Name(Name::Tainted), Val::Bool(tainted)) => self.sketch.tainted = *tainted,
            (Kind::Select { .. } | Kind::Collection(_), _) => self.assign(expr, wanted)?,
            (Kind::OrValue(operand, _), _) => self.make(operand, wanted)?,
            (Kind::Has(operand), Val::Bool(true)) => drop(self.known(operand)?),
            (Kind::Has(operand), Val::Bool(false)) => *self.place(operand)? = Json::Null,
            (Kind::Not(operand), Val::Bool(holds)) => self.make(operand, Val::Bool(!holds))?,
            (Kind::And(all), Val::Bool(true)) | (Kind::Or(all), Val::Bool(false)) => {
                all.iter().try_for_each(|operand| self.make(operand, wanted.clone()))?;
            }
            (Kind::And(all) | Kind::Or(all), _) => {
                choices(all, self.variant).find_map(|operand| self.make(operand, wanted.clone()))?
            }
            (Kind::If(condition, then, otherwise), _) => {
                [(true, then), (false, otherwise)].into_iter().find_map(|(holds, branch)| {
                    self.make(branch, wanted.clone()).and_then(|()| self.make(condition, Val::Bool(holds)))
                })?
            }
            (Kind::Binary(Op::In, item, within), Val::Bool(holds)) => self.member(item, within, *holds)?,
            (Kind::Binary(op, a, b), _) => {
                self.operand(*op, a, b, &wanted, true).or_else(|| self.operand(*op, b, a, &wanted, false))?
            }
            (Kind::Matches(text, pattern, _), Val::Bool(true)) => {
                let sample = text_matching(self.known(pattern)?.as_text()?, 0, self.variant)?;
                self.make(text, Val::text(&sample))?;
            }
            (Kind::Matches(text, ..), _) => self.make(text, Val::text("?"))?,
            (Kind::Call(function, operands), _) => self.function(*function, operands, wanted)?,
            (Kind::Loop(it), Val::Bool(holds)) => self.quantifier(it, *holds)?,
            (Kind::Loop(_) | Kind::List(_), Val::List(items)) => {
                self.resize(expr, items.len());
                items
                    .iter()
                    .enumerate()
                    .try_for_each(|(index, value)| self.make(&item(expr, index), value))?;
            }
            _ => return None,
        }
        Some(())
    }

    /// Puts the value on a list, or takes it off.
    fn list(&mut self, expr: &Expr, name: &str, is_listed: bool) -> Option<()> {
        let keys = self.policy.list(name)?.keys;
        let key = |value: Value| match value {
            Val::Number(number) => keys.normalise(&number.to_string()),
            other => keys.normalise(other.as_text()?),
        };
        let key = self.known(expr).and_then(key).or_else(|| {
            self.make(expr, Val::text(USUAL_IBAN))?;
            keys.normalise(USUAL_IBAN)
        })?;
        let listed = self.sketch.lists.entry(name.to_owned()).or_default().get_or_insert_default();
        if is_listed {
            listed.insert(key)
        } else {
            listed.remove(&key)
        };
        Some(())
    }

    /// Moves one operand, and leaves the other.
    fn operand(&mut self, op: Op, moved: &Expr, fixed: &Expr, wanted: &Value, is_left: bool) -> Option<()> {
        let other = self.known(fixed)?;
        let step = Expr::constant(if matches!(other, Val::Number(_)) { Val::Number } else { Val::Duration }(
            Number::ONE,
        ));
        let (result, same) = (Expr::constant(wanted.clone()), Expr::constant(other.clone()));
        let value = match (op, wanted, &other) {
            (Op::Eq, Val::Bool(true), _) | (Op::Ne, Val::Bool(false), _) => other,
            (Op::Eq | Op::Ne, _, Val::Text(text)) => Val::text(&format!("other-{}", &**text)),
            (Op::Eq | Op::Ne, _, Val::Bool(holds)) => Val::Bool(!holds),
            (Op::Eq | Op::Ne, _, Val::List(_)) => {
                self.value(&binary(Op::Add, &same, &Expr::constant(Val::list([Val::text("other")]))))?
            }
            (Op::Le | Op::Ge, Val::Bool(true), _) | (Op::Lt | Op::Gt, Val::Bool(false), _) => other,
            (_, Val::Bool(holds), _) => {
                let is_above = (matches!(op, Op::Gt | Op::Ge) == is_left) == *holds;
                self.value(&binary(if is_above { Op::Add } else { Op::Sub }, &same, &step))?
            }
            (Op::Add, Val::Text(whole), Val::Text(part)) => {
                Val::text(if is_left { whole.strip_suffix(&**part) } else { whole.strip_prefix(&**part) }?)
            }
            (Op::Add, ..) => self.value(&binary(Op::Sub, &result, &same))?,
            (Op::Sub, ..) => self.value(&binary(if is_left { Op::Add } else { Op::Sub }, &same, &result))?,
            (Op::Div, ..) if is_left => self.value(&binary(Op::Mul, &result, &same))?,
            (Op::Div, ..) => self.value(&binary(Op::Div, &same, &result))?,
            (Op::Rem, ..) if is_left => wanted.clone(),
            _ => self.make(fixed, Val::Number(Number::ONE)).map(|()| wanted.clone())?,
        };
        self.make(moved, value)
    }

    fn member(&mut self, sought: &Expr, within: &Expr, holds: bool) -> Option<()> {
        let is_map = matches!(within.ty, Type::Map(_));
        if !holds {
            let empty = if is_map { Val::map([]) } else { Val::list([]) };
            self.known(sought)?;
            return self.make(within, empty).or_else(|| self.make(sought, Val::text("other")));
        }
        let value = self.known(sought);
        let added = value.and_then(|value| match is_map {
            true => self.known(&select(within, Expr::constant(value))).map(drop),
            false => self.make(within, Val::list([value])),
        });
        added.or_else(|| match self.known(within)? {
            Val::List(items) => {
                self.make(sought, choices(&items.iter().collect::<Vec<_>>(), self.variant).next()?.clone())
            }
            Val::Map(map) => self.make(sought, Val::text(&choices(&map.entries(), self.variant).next()?.0)),
            _ => None,
        })
    }

    fn function(&mut self, function: Function, operands: &[Expr], wanted: Value) -> Option<()> {
        use Function as F;
        let (first, rest) = operands.split_first()?;
        let part = rest.first().and_then(|part| self.known(part));
        let part = part.as_ref().and_then(Val::as_text).unwrap_or_default();
        let whole = self.value(first);
        let whole = whole.as_ref().and_then(Val::as_text).unwrap_or("x");
        let count = if let Val::Number(number) = &wanted { number.to_i64() } else { None };
        let text = match (function, &wanted) {
            (F::Listed, _) => return self.list(first, part, wanted.as_bool()?),
            (F::Known, _) => return self.name(first, wanted.as_bool()?),
            (F::Size, _) if first.ty == Type::Text => {
                "x".repeat(usize::try_from(count?).ok().filter(|count| *count < 1 << 20)?)
            }
            (F::Size, _) => return self.resize(first, count?.try_into().ok()?),
            (F::Sum | F::Min | F::Max, _) => {
                self.resize(first, 1);
                return self
                    .make(&item(first, 0), wanted.clone())
                    .or_else(|| self.make(&item(first, 1), wanted));
            }
            (F::StartsWith, Val::Bool(true)) => format!("{part}{whole}"),
            (F::EndsWith | F::Contains, Val::Bool(true)) => format!("{}{part}", whole.split('@').next()?),
            (F::Glob, Val::Bool(true)) => part.replace(['*', '?'], "x"),
            (F::Within, Val::Bool(holds)) => {
                let folder = if part.starts_with('/') { part } else { "/folder" };
                self.make(rest.first()?, Val::text(folder))?;
                if *holds { format!("{}/file", folder.trim_end_matches('/')) } else { "/elsewhere".into() }
            }
            (F::StartsWith | F::EndsWith | F::Contains | F::Glob, _) => whole.replace(part, "") + "_",
            (F::Host, Val::Text(host)) => format!("https://{}/", &**host),
            (F::Split | F::Argv, Val::List(words)) => {
                let words: Option<Vec<_>> =
                    words.iter().map(|word| word.as_text().map(str::to_owned)).collect();
                words?.join(if function == F::Argv { " " } else { part })
            }
            (F::Number, Val::Number(number)) => number.to_string(),
            (F::Int | F::Double, Val::Number(number)) if first.ty == Type::Text => number.to_string(),
            (F::Int, Val::Number(seconds)) if first.ty == Type::Time => {
                return self.make(first, Val::Time(*seconds));
            }
            (F::Json, _) => self.json(&wanted)?.to_string(),
            (F::Substring, Val::Text(text)) => {
                let start = self.value(rest.first()?)?.as_number()?.to_i64()?;
                "x".repeat(usize::try_from(start).ok().filter(|start| *start < ITEMS_MAX)?) + text
            }
            (F::AddMonths | F::AddYears, _) => {
                let back = binary(Op::Sub, &position(0), rest.first()?);
                let operands = [Expr::constant(wanted), back].into_iter().chain(rest.get(1).cloned());
                let earlier = self.value(&Expr::new(Kind::Call(function, operands.collect()), Type::Time))?;
                return self.make(first, earlier);
            }
            (F::String, Val::Text(text)) if first.ty == Type::Number => {
                return self.make(first, Val::Number(Number::parse(text)?));
            }
            (F::Get(part), _) => {
                self.known(first)?;
                let now = self.value(&Expr::new(Kind::Call(function, operands.to_vec()), Type::Number));
                let Some(Val::Number(now)) = now else { return None };
                let steps = Expr::constant(Val::Number(count?.checked_sub(now.to_i64()?)?.into()));
                let add = |function| {
                    Expr::new(Kind::Call(function, vec![first.clone(), steps.clone()]), Type::Time)
                };
                let by = |seconds: Number| {
                    let span = Expr {
                        ty: Type::Duration,
                        ..binary(Op::Mul, &steps, &Expr::constant(Val::Duration(seconds)))
                    };
                    binary(Op::Add, first, &span)
                };
                let later = self.value(&match part {
                    Part::FullYear => add(F::AddYears),
                    Part::Month => add(F::AddMonths),
                    Part::Date | Part::DayOfMonth | Part::DayOfWeek | Part::DayOfYear => by(86_400.into()),
                    Part::Hours => by(3600.into()),
                    Part::Minutes => by(60.into()),
                    Part::Seconds => by(Number::ONE),
                    Part::Milliseconds => by(Number::ONE.checked_div(1000.into())?),
                })?;
                return self.make(first, later);
            }
            (F::Timestamp | F::Date | F::Duration, _) if !matches!(first.ty, Type::Time | Type::Duration) => {
                self.json(&wanted)?.as_str()?.to_owned()
            }
            _ => return self.make(first, wanted),
        };
        self.make(first, Val::text(&text))
    }

    /// Puts a value into the user's words, or takes it out.
    fn name(&mut self, expr: &Expr, is_named: bool) -> Option<()> {
        if matches!(self.known(expr)?, Val::List(items) if items.len() == 0) {
            self.resize(expr, 1)?;
        }
        let values = match self.json(&self.value(expr)?)? {
            Json::Array(items) => items,
            one => vec![one],
        };
        let mut words: Vec<_> = self.sketch.request.lines().map(str::to_owned).collect();
        for value in values {
            let word = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            words.retain(|other| *other != word);
            words.extend(is_named.then_some(word));
        }
        self.sketch.request = words.join("\n");
        Some(())
    }

    fn quantifier(&mut self, it: &Loop, holds: bool) -> Option<()> {
        let is_of_every_item = (it.kind == LoopKind::All) == holds;
        let elements = match self.value(&it.over) {
            Some(Val::Map(map)) => map
                .entries()
                .iter()
                .map(|(key, _)| vec![Expr::text(key), select(&it.over, Expr::text(key))])
                .collect(),
            Some(Val::List(list)) if list.len() > 0 => {
                (0..list.len().min(ITEMS_MAX)).map(|index| element(it, index)).collect()
            }
            _ => Vec::new(),
        };
        let variant = self.variant;
        let mut make = |values: &Vec<Expr>| self.make(&bound(it, values), Val::Bool(holds));
        let is_map = matches!(it.over.ty, Type::Map(_));
        if is_of_every_item {
            let done = elements.iter().try_for_each(&mut make).filter(|()| !elements.is_empty());
            return done.or_else(|| self.make(&it.over, if is_map { Val::map([]) } else { Val::list([]) }));
        }
        choices(&elements, variant).find_map(make).or_else(|| {
            let values = if is_map {
                vec![Expr::text("key"), select(&it.over, Expr::text("key"))]
            } else {
                element(it, 0)
            };
            if is_map { self.known(values.last()?).map(drop) } else { self.resize(&it.over, 1) }?;
            self.make(&bound(it, &values), Val::Bool(holds))
        })
    }

    fn resize(&mut self, list: &Expr, size: usize) -> Option<()> {
        match &list.kind {
            _ if size > ITEMS_MAX => None,
            Kind::Loop(it) => {
                self.resize(&it.over, size)?;
                let mut kept = (0..size).filter(|_| it.kind == LoopKind::Filter);
                kept.try_for_each(|index| self.make(&bound(it, &element(it, index)), Val::Bool(true)))
            }
            _ => {
                let first = self.value(&item(list, 0)).unwrap_or_else(|| usual(&list.ty.element()));
                self.make(list, Val::list(vec![first; size]))
            }
        }
    }

    /// Writes a field of the call or of `seen`. In a constant or a computed value, it moves what that comes from.
    fn assign(&mut self, expr: &Expr, wanted: Value) -> Option<()> {
        let json = self.json(&wanted)?;
        if let Some(place) = self.place(expr) {
            *place = json;
            return Some(());
        }
        let Kind::Select { target, key, .. } = &expr.kind else { return None };
        match (target.as_const(), self.value(key)) {
            (Some(Val::Map(map)), _) => map.entries().iter().find_map(|(name, value)| {
                let is_it = self.is_true(&binary(
                    Op::Eq,
                    &Expr::constant(value.clone()),
                    &Expr::constant(wanted.clone()),
                ));
                is_it.then(|| self.make(key, Val::text(name))).flatten()
            }),
            (_, Some(Val::Text(name))) => self.make(target, Val::map([(name.shared(), wanted)])),
            (_, Some(Val::Number(index))) => {
                let size = usize::try_from(index.to_i64()?).ok().filter(|index| *index < ITEMS_MAX)? + 1;
                self.make(target, Val::list(vec![wanted; size]))
            }
            _ => None,
        }
    }

    /// Makes the maps and lists on the way.
    fn place(&mut self, expr: &Expr) -> Option<&mut Json> {
        let (root, keys) = expr.chain();
        if !matches!(root.kind, Kind::Name(Name::Args | Name::Agent | Name::Context) | Kind::Collection(_)) {
            return None;
        }
        let mut keys: Vec<_> = keys
            .into_iter()
            .map(|key| self.known(key).and_then(|key| self.json(&key)))
            .collect::<Option<_>>()?;
        let mut place = match &root.kind {
            Kind::Name(Name::Args) => &mut self.sketch.args,
            Kind::Name(Name::Agent) => &mut self.sketch.agent,
            Kind::Collection(name) => {
                keys.iter_mut()
                    .take(1)
                    .filter(|key| !key.is_string())
                    .for_each(|key| *key = key.to_string().into());
                keys.insert(0, (**name).into());
                &mut self.sketch.seen
            }
            _ => &mut self.sketch.context,
        };
        for key in keys {
            place = match key {
                Json::String(name) => {
                    if !place.is_object() {
                        *place = Json::Object(Default::default());
                    }
                    place.as_object_mut()?.entry(name).or_insert(Json::Null)
                }
                index => {
                    let index = usize::try_from(index.as_u64()?).ok().filter(|index| *index < ITEMS_MAX)?;
                    if !place.is_array() {
                        *place = Json::Array(Vec::new());
                    }
                    let items = place.as_array_mut()?;
                    items.resize(items.len().max(index + 1), items.first().cloned().unwrap_or_default());
                    items.get_mut(index)?
                }
            };
        }
        Some(place)
    }

    /// The expression's value, after giving it one if it had none.
    fn known(&mut self, expr: &Expr) -> Option<Value> {
        self.value(expr).or_else(|| {
            if self.make(expr, usual(&expr.ty)).is_none() && self.goals <= GOALS_MAX {
                expr.operands().into_iter().for_each(|operand| drop(self.known(operand)));
            }
            self.value(expr)
        })
    }

    fn value(&self, expr: &Expr) -> Option<Value> {
        let eval = self.eval();
        Some(match eval.known(expr)? {
            Val::Time(seconds) => Val::Time(seconds),
            Val::Duration(seconds) => Val::Duration(seconds),
            other => Val::copied(&eval.json(&other, false)?),
        })
    }

    fn is_true(&self, expr: &Expr) -> bool {
        self.eval().truth(expr) == Some(true)
    }

    fn json(&self, value: &Value) -> Option<Json> {
        self.eval().json(value, false)
    }

    fn eval(&self) -> Eval<'_, '_> {
        self.policy.eval(self.sketch.call(), self.tier)
    }
}

/// All of them. Variants start from the first, then from the last and backwards, since lists grow at their end.
fn choices<T>(all: &[T], variant: usize) -> impl Iterator<Item = &T> {
    all.iter().cycle().skip(all.len() - variant % all.len().max(1)).take(all.len())
}

fn usual(ty: &Type) -> Value {
    match ty {
        Type::Bool => Val::Bool(true),
        Type::Number => Val::Number(Number::ONE),
        Type::Time => Val::Time(Sketch::usual_time()),
        Type::Duration => Val::Duration(Number::ONE),
        Type::List(_) => Val::list([]),
        Type::Map(_) => Val::map([]),
        Type::Text | Type::Any => Val::text("x"),
    }
}

fn binary(op: Op, a: &Expr, b: &Expr) -> Expr {
    Expr::new(Kind::Binary(op, a.clone().into(), b.clone().into()), Type::Any)
}

pub(super) fn select(target: &Expr, key: Expr) -> Expr {
    Expr::new(
        Kind::Select { target: target.clone().into(), key: key.into(), optional: false },
        target.ty.element(),
    )
}

fn position(index: usize) -> Expr {
    Expr::constant(Val::Number((index as i64).into()))
}

/// A list's item, in terms of what the list is computed from.
pub(super) fn item(list: &Expr, index: usize) -> Expr {
    match &list.kind {
        Kind::Loop(it) if it.kind == LoopKind::Filter => item(&it.over, index),
        Kind::Loop(it) => bound(it, &element(it, index)),
        Kind::List(items) => items.get(index).cloned().unwrap_or_else(|| Expr::constant(Val::Unknown)),
        _ => select(list, position(index)),
    }
}

/// The values of a loop's variables at one item of a list.
fn element(it: &Loop, index: usize) -> Vec<Expr> {
    let position = (it.variables.len() == 2).then(|| position(index));
    position.into_iter().chain([item(&it.over, index)]).collect()
}

/// The body of a loop that is in no other, with these in place of its variables.
fn bound(it: &Loop, values: &[Expr]) -> Expr {
    let mut body = it.body.clone();
    let mut pending = vec![&mut body];
    while let Some(expr) = pending.pop() {
        if let Kind::Variable(slot, _) = &mut expr.kind {
            match slot.checked_sub(it.variables.len()) {
                Some(inner) => *slot = inner,
                None => *expr = values.get(*slot).cloned().unwrap_or_else(|| Expr::constant(Val::Unknown)),
            }
            continue;
        }
        pending.extend(expr.operands_mut());
    }
    body
}
