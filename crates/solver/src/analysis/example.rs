//! Turns one of Z3's models into a call, and says what makes such a call easy to read.

use std::collections::{HashMap, HashSet};

use mitr_policy::analysis::{Sketch, text_matching};
use mitr_policy::matrix::{Number, Sort};
use serde_json::Value as Json;
use z3::Model;
use z3::ast::{Bool, Int};

use super::space::{NANOSECOND, Space};
use super::tree::{Kind, Node, NodeId, ROOTS, Tree};
use crate::formula::{Encoded, Scalar, all, both, implies, integer, not};
use crate::schema::json_of;

/// No example has a longer text or list, or more signers.
const SIZE_MAX: i128 = 100_000;
/// Each wish slows every check, so only this many values and facts have any.
const WISHED_MAX: usize = 100;

/// Reads values out of a model.
pub(super) struct Reading<'r, 'a> {
    space: &'r Space<'a>,
    model: &'r Model,
    /// Picks among the texts that match a pattern.
    variant: usize,
    /// The texts made up for numbers that name none.
    invented: HashMap<i128, String>,
    taken: HashSet<String>,
    room: i128,
}

impl Space<'_> {
    /// What an ordinary call is like, the weightiest first.
    pub(super) fn wishes(&self) -> Vec<Bool> {
        let (nodes, opaque) = (first(self.tree.nodes()), first(&self.opaque));
        let mut wishes = vec![not(&self.flagged)];
        wishes.extend(self.used.values().map(|used| used.known.clone()));
        wishes.extend(self.keywords.unread.iter().map(|unread| unread.holds.clone()));
        wishes.extend(opaque.iter().map(|opaque| opaque.value.is_known()));
        for node in nodes {
            wishes.push(implies(&node.is(Kind::Number), node.read(Sort::Number).is_known()));
            wishes.extend(node.has_others.as_ref().map(not));
            wishes.push(not(&node.is(Kind::Null)));
        }
        wishes.extend([not(&self.tainted), not(&self.confirmed)]);
        wishes.extend(self.used.values().map(|used| used.count.eq(0)));
        wishes.extend(self.signers.values().flat_map(|count| [count.le(9), count.le(1), count.eq(0)]));
        wishes.extend(self.now.iter().map(|now| now.eq(integer(Sketch::usual_time().scaled() / NANOSECOND))));
        for (index, node) in nodes.iter().enumerate() {
            wishes.push(implies(&node.is(Kind::Text), node.text.eq(-1 - index as i64)));
            if let Some(size) = &node.size {
                let usual =
                    node.is(Kind::List).ite(&integer(1), &integer(label(node).chars().count() as i128));
                wishes.extend([size.le(integer(SIZE_MAX / 10)), size.ge(1), size.eq(usual)]);
            }
            wishes.push(implies(&node.is(Kind::Number), node.number.count.gt(0)));
            wishes.extend(is_round(&node.number).map(|is_round| implies(&node.is(Kind::Number), is_round)));
        }
        let numbers = opaque.iter().filter(|opaque| opaque.fact.sort == Sort::Number);
        for number in numbers.map(|opaque| opaque.value.clone().scalar()).chain(self.used.values().cloned()) {
            // A size, a position or a time can be found by the search only if it is modest.
            let limits =
                [100_000_000_000, 1000, 6].map(|most| number.count.le(integer(most * Number::SCALE)));
            wishes.extend(is_round(&number).chain([number.count.ge(0)]).chain(limits));
        }
        wishes.extend(nodes.iter().map(|node| not(&node.is_there())));
        wishes
    }
}

fn first<T>(all: &[T]) -> &[T] {
    all.get(..WISHED_MAX).unwrap_or(all)
}

/// That a number has at most two places, and that it has none.
fn is_round(number: &Scalar) -> impl Iterator<Item = Bool> {
    let steps = [Number::SCALE / 100, Number::SCALE]
        .into_iter()
        .filter(|step| step % number.unit == 0 && *step > number.unit);
    steps.map(|step| number.count.eq(integer(step / number.unit) * Int::fresh_const("round")))
}

fn label<'n>(node: &'n Node<'_>) -> &'n str {
    node.name.rsplit('.').next().unwrap_or_default().trim_end_matches("[]")
}

impl<'r, 'a> Reading<'r, 'a> {
    pub(super) fn new(space: &'r Space<'a>, model: &'r Model, variant: usize) -> Self {
        let invented = space.met.borrow().clone();
        Self { space, model, variant, taken: invented.values().cloned().collect(), invented, room: SIZE_MAX }
    }

    pub(super) fn call(&mut self) -> Sketch {
        let space = self.space;
        let [args, agent, context] = ROOTS.map(|root| self.node(Tree::root(root)).unwrap_or_default());
        let signers = space.signers.iter().flat_map(|(role, count)| {
            std::iter::repeat_n(role.map(str::to_owned), self.integer(count).clamp(0, SIZE_MAX) as usize)
        });
        let used =
            space.used.iter().filter_map(|(name, used)| Some(((*name).to_owned(), self.number(used)?)));
        Sketch {
            tool: space.name.example.clone(),
            args,
            agent,
            context,
            signers: signers.collect(),
            confirmed: self.holds(&space.confirmed),
            tainted: self.holds(&space.tainted),
            flagged: self.holds(&space.flagged),
            now: space.now.as_ref().and_then(|now| self.number(&Scalar::known(now.clone(), NANOSECOND))),
            used: used.filter(|(_, used)| *used != Number::ZERO).collect(),
            ..Sketch::default()
        }
    }

    /// A fact's value; null if it is unknown.
    pub(super) fn fact(&mut self, value: &Encoded, sort: Sort) -> Json {
        match value {
            _ if !self.holds(&value.is_known()) => Json::Null,
            Encoded::Truth(truth) => self.holds(&truth.yes).into(),
            Encoded::Scalar(text) if sort == Sort::Text => self.text(&text.count, |_| "other".into()).into(),
            Encoded::Scalar(number) => self.number(number).map_or(Json::Null, json_of),
        }
    }

    /// That the fact has this value. `None` for a text that has no number.
    pub(super) fn fact_is(&self, value: &Encoded, json: &Json) -> Option<Bool> {
        Some(match (value, json) {
            (Encoded::Truth(truth), Json::Bool(holds)) => if *holds { &truth.yes } else { &truth.no }.clone(),
            (Encoded::Scalar(own), Json::Number(_)) => {
                own.compare(&Scalar::number(crate::schema::number_of(json)?), |a, b| a.eq(b)).yes
            }
            (Encoded::Scalar(own), Json::String(text)) => {
                let invented =
                    || self.invented.iter().find(|(_, own)| *own == text).map(|(number, _)| *number);
                both(
                    &own.known,
                    &own.count.eq(integer(self.space.texts.find(text).map(i128::from).or_else(invented)?)),
                )
            }
            _ => not(&value.is_known()),
        })
    }

    /// That a node is as in this model, and whether that fixes its value.
    pub(super) fn pin(&self, node: NodeId) -> (Bool, bool) {
        let node = &self.space.tree[node];
        let same = |variable: &Int| variable.eq(integer(self.integer(variable)));
        let Some(kind) = self.kind(node) else { return (not(&node.is_there()), true) };
        let (value, is_fixed) = match kind {
            Kind::Number => (Some(same(&node.number.count)), true),
            Kind::Bool => (Some(node.truth.eq(Bool::from_bool(self.holds(&node.truth)))), true),
            Kind::Text => (Some(same(&node.text)), self.space.texts.text(self.integer(&node.text)).is_some()),
            Kind::List | Kind::Map | Kind::Null => (None, kind == Kind::Null),
        };
        (all(value.into_iter().chain([node.is(kind)])), is_fixed)
    }

    fn node(&mut self, id: NodeId) -> Option<Json> {
        let node = &self.space.tree[id];
        let size = node.size.as_ref().map(|size| self.integer(size).clamp(0, SIZE_MAX) as usize);
        Some(match self.kind(node)? {
            Kind::Null => Json::Null,
            Kind::Bool => self.holds(&node.truth).into(),
            Kind::Number => self.any_number(node),
            Kind::Text => self.text(&node.text, |reading| reading.invent(id, size)).into(),
            Kind::List => {
                let count = size.unwrap_or(0).min(self.room as usize);
                // Lists inside lists multiply.
                self.room = (self.room / count.max(1) as i128).max(1);
                vec![node.item.and_then(|item| self.node(item)).unwrap_or_else(|| 1.into()); count].into()
            }
            Kind::Map => {
                let other = node
                    .has_others
                    .iter()
                    .find(|has| self.holds(has))
                    .map(|_| ("another_field".to_owned(), 1.into()));
                let fields = node
                    .fields
                    .iter()
                    .filter_map(|(name, field)| Some(((*name).to_owned(), self.node(*field)?)));
                Json::Object(fields.chain(other).collect())
            }
        })
    }

    /// Out of range too.
    fn any_number(&self, node: &Node<'_>) -> Json {
        let text = match (self.number(&node.number), self.holds(&node.is_finer)) {
            (Some(number), false) => number.to_string(),
            (Some(number), true) => {
                let (sign, size) =
                    if number < Number::ZERO { ("-", -number.scaled() - 1) } else { ("", number.scaled()) };
                format!("{sign}{}.{:018}5", size / Number::SCALE, size % Number::SCALE)
            }
            (None, _) => if self.holds(&node.number.count.lt(0)) { "-1e30" } else { "1e30" }.to_owned(),
        };
        text.parse().map_or(Json::Null, Json::Number)
    }

    fn text(&mut self, variable: &Int, invent: impl FnOnce(&Self) -> String) -> String {
        let number = self.integer(variable);
        if let Some(text) = self.space.texts.text(number).or(self.invented.get(&number).map(String::as_str)) {
            return text.to_owned();
        }
        let first = invent(self);
        // Another last character keeps the length, and most often a pattern too.
        let stem = first.char_indices().last().and_then(|(at, _)| first.get(..at)).unwrap_or_default();
        let digits = first.len() - first.trim_end_matches(|it: char| it.is_ascii_digit()).len();
        let counted = (2..10_usize.pow(digits.min(3) as u32)).map(|count| count.to_string());
        let counted =
            counted.filter_map(|count| Some(format!("{}{count}", first.get(..first.len() - count.len())?)));
        let others =
            counted.chain(('2'..='9').chain('b'..='z').chain('B'..='Z').map(|last| format!("{stem}{last}")));
        let is_free = |text: &String| self.space.texts.find(text).is_none() && !self.taken.contains(text);
        let text = std::iter::once(first.clone())
            .chain(others)
            .find(is_free)
            .unwrap_or_else(|| format!("{first}{number}"));
        self.taken.insert(text.clone());
        self.invented.entry(number).or_insert(text).clone()
    }

    fn invent(&self, node: NodeId, size: Option<usize>) -> String {
        let mut keywords = self
            .space
            .keywords
            .unread
            .iter()
            .filter(|unread| unread.node == node && self.holds(&unread.holds));
        let fitting = keywords.find_map(|unread| match (unread.keyword, unread.value.as_str()?) {
            ("pattern", pattern) => text_matching(pattern, size.unwrap_or(0), self.variant),
            ("format", "date") => Some("2030-01-15".into()),
            ("format", "date-time") => Some("2030-01-15T12:00:00Z".into()),
            ("format", "email") => Some("someone@example.com".into()),
            ("format", "uri") => Some("https://example.com/a".into()),
            ("format", "uuid") => Some("00000000-0000-4000-8000-000000000001".into()),
            _ => None,
        });
        let label = label(&self.space.tree[node]);
        fitting.unwrap_or_else(|| match size {
            Some(size) => label.chars().chain(std::iter::repeat('x')).take(size).collect(),
            None => label.to_owned(),
        })
    }

    fn kind(&self, node: &Node<'_>) -> Option<Kind> {
        node.kinds.iter().find(|(_, holds)| self.holds(holds)).map(|(kind, _)| *kind)
    }

    fn holds(&self, formula: &Bool) -> bool {
        formula.as_bool().or_else(|| self.model.eval(formula, true)?.as_bool()) == Some(true)
    }

    fn integer(&self, term: &Int) -> i128 {
        self.model.eval(term, true).and_then(|value| value.as_i128()).unwrap_or(i128::MAX)
    }

    fn number(&self, scalar: &Scalar) -> Option<Number> {
        Number::from_scaled(self.integer(&scalar.count).checked_mul(scalar.unit)?)
    }
}
