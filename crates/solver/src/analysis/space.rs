//! Every call of one tool, as variables that the facts of one or two policies are read from.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use mitr_policy::analysis::Sketch;
use mitr_policy::matrix::{Fact, Number, Path, Sort, Source, Value};
use serde_json::Value as Json;
use z3::ast::{Bool, Int};

use super::names::Name;
use super::side::Side;
use super::texts::{Constants, Texts};
use super::tree::{Kind, Node, NodeId, ROOTS, Shape, Tree};
use super::validity::{Keywords, Reader};
use crate::columns::Columns;
use crate::encode::Encoder;
use crate::formula::{Encoded, Scalar, Truth, all, any, both, implies, integer, not};
use crate::schema::number_of;

/// No count of signers or items, and no clock, comes near this, so sums of them stay in range.
const COUNT_MAX: i128 = 1 << 40;
/// Far below the numbers that an example's own texts are wished to have.
const FIRST_MET: i128 = -1_000_000;
pub(super) const NANOSECOND: i128 = Number::SCALE / 1_000_000_000;

pub(super) struct Space<'a> {
    pub(super) sides: Vec<&'a Side<'a>>,
    pub(super) name: &'a Name,
    pub(super) texts: Texts<'a>,
    pub(super) tree: Tree<'a>,
    pub(super) keywords: Keywords<'a>,
    /// The count of signers of each role. Under `None` are all the others.
    pub(super) signers: BTreeMap<Option<&'a str>, Int>,
    pub(super) used: BTreeMap<&'a str, Scalar>,
    pub(super) confirmed: Bool,
    pub(super) tainted: Bool,
    pub(super) flagged: Bool,
    /// In nanoseconds, if a rule compares it.
    pub(super) now: Option<Int>,
    pub(super) opaque: Vec<Opaque<'a>>,
    /// The texts of earlier calls in a sequence, by the numbers that they were given.
    pub(super) met: RefCell<HashMap<i128, String>>,
    /// Two policies may give one call different tiers, so a fact that reads the tier goes by that too.
    opaque_by_text: HashMap<(&'a str, Sort, Option<Int>), Encoded>,
    /// The encoders add to them as they meet large tables.
    columns: Rc<RefCell<Columns>>,
    /// What the first policy's schemas say of each top-level field.
    field_conditions: HashMap<NodeId, Vec<Bool>>,
}

/// A fact that Z3 cannot see into.
pub(super) struct Opaque<'a> {
    pub(super) side: usize,
    pub(super) index: usize,
    pub(super) fact: &'a Fact,
    pub(super) value: Encoded,
}

impl<'a> Space<'a> {
    /// The space, and an encoder for each side's terms.
    pub(super) fn new<const N: usize>(
        sides: [&'a Side<'a>; N],
        name: &'a Name,
        constants: &'a Constants<'a>,
    ) -> (Self, [Encoder<'a>; N]) {
        let roles = sides.iter().flat_map(|side| &side.matrix.facts).filter_map(|fact| match &fact.source {
            Source::Signed(role) => Some([None, role.as_deref()]),
            _ => None,
        });
        let mut space = Self {
            sides: sides.to_vec(),
            name,
            texts: Texts::new(constants),
            tree: Tree::new(&sides.map(Side::documents)),
            keywords: Keywords::default(),
            signers: roles.flatten().map(|role| (role, Int::fresh_const("signers"))).collect(),
            used: BTreeMap::new(),
            confirmed: Bool::fresh_const("confirmed"),
            tainted: Bool::fresh_const("tainted"),
            flagged: Bool::fresh_const("flagged"),
            now: None,
            opaque: Vec::new(),
            met: RefCell::default(),
            opaque_by_text: HashMap::new(),
            columns: Rc::default(),
            field_conditions: HashMap::new(),
        };
        let mut positions = 0..;
        let encoders = sides.map(|side| space.encoder(positions.next().unwrap_or(0), side));
        (space, encoders)
    }

    /// What holds of every call.
    pub(super) fn axioms(&self) -> Bool {
        let sizes = self.tree.nodes().iter().filter_map(|node| node.size.as_ref()).map(is_count);
        all(self
            .keywords
            .definitions(&self.tree)
            .into_iter()
            .chain(sizes)
            .chain([self.session_axioms(), self.columns.borrow().definitions()]))
    }

    /// The part of the axioms and of the schemas that is about these facts. Its size does not grow with the tool's.
    pub(super) fn assumptions<'f>(&self, facts: impl Iterator<Item = &'f Fact>) -> Bool {
        let fields = facts.flat_map(|fact| self.fields_read(fact));
        let conditions = fields.flat_map(|field| {
            let size = self.tree[field].size.as_ref().map(is_count);
            self.field_conditions.get(&field).into_iter().flatten().cloned().chain(size)
        });
        all(conditions.chain([self.session_axioms(), self.columns.borrow().summary()]))
    }

    /// The number that stands for a text, in every question from now on.
    pub(super) fn number_of(&self, text: &str) -> i128 {
        let mut met = self.met.borrow_mut();
        let known = || met.iter().find(|(_, own)| *own == text).map(|(number, _)| *number);
        self.texts.find(text).map(i128::from).or_else(known).unwrap_or_else(|| {
            let number = FIRST_MET - met.len() as i128;
            met.insert(number, text.to_owned());
            number
        })
    }

    /// That the clock shows so many seconds since 1970.
    pub(super) fn is_now(&self, seconds: i64) -> Bool {
        all(self.now.iter().map(|now| now.eq(integer(i128::from(seconds) * Number::SCALE / NANOSECOND))))
    }

    /// The top-level fields that a fact names.
    pub(super) fn fields_read(&self, fact: &Fact) -> Vec<NodeId> {
        let field = |root: &str, key: &str| {
            self.tree.find(Tree::root(*ROOTS.iter().find(|own| own.name() == root)?), key)
        };
        match &fact.source {
            Source::Path(path) | Source::Present(path) => {
                path.keys.first().and_then(|key| field(path.root.name(), key)).into_iter().collect()
            }
            Source::Opaque { reads, .. } => reads
                .iter()
                .filter_map(|read| read.split_once('.').and_then(|(root, key)| field(root, key)))
                .collect(),
            _ => Vec::new(),
        }
    }

    fn session_axioms(&self) -> Bool {
        let seconds = COUNT_MAX * 1_000_000_000;
        let clock = self.now.iter().map(|now| both(&now.ge(integer(-seconds)), &now.le(integer(seconds))));
        all(self.signers.values().map(is_count).chain(clock))
    }

    fn encoder(&mut self, position: usize, side: &'a Side<'a>) -> Encoder<'a> {
        let mut reader = Reader::new(&mut self.tree, &mut self.texts, &mut self.keywords);
        let roots = ROOTS.into_iter().zip(side.documents());
        let conditions: Vec<_> = roots
            .flat_map(|(root, document)| reader.conditions(Tree::root(root), Shape::top(document)))
            .collect();
        for (field, condition) in conditions.iter().filter(|_| position == 0) {
            field
                .iter()
                .for_each(|field| self.field_conditions.entry(*field).or_default().push(condition.clone()));
        }
        let is_valid = all(conditions.into_iter().map(|(_, condition)| condition));
        let columns = self.columns.clone();
        let encoder = |facts| {
            Encoder::new(side.subject.policy.matrix(), side.matrix, facts)
                .for_analysis(&side.subject.texts, columns.clone())
        };
        let (mut facts, mut tier) = (Vec::new(), None);
        for (index, fact) in side.matrix.facts.iter().enumerate() {
            let value = match &fact.source {
                Source::Schema => Encoded::Truth(Truth::certain(&is_valid)),
                Source::Opaque { text, reads } => {
                    // The facts that the tier needs come before any that reads it.
                    let reads_tier = reads.iter().any(|read| read == "tier");
                    let tier =
                        reads_tier.then(|| tier.get_or_insert_with(|| encoder(facts.clone()).tier()).clone());
                    let key = (text.as_str(), fact.sort, tier);
                    let known =
                        self.opaque_by_text.get(&key).cloned().or_else(|| self.see_into(side, index, fact));
                    let value = known.unwrap_or_else(|| {
                        let value = any_value(fact.sort);
                        self.opaque.push(Opaque { side: position, index, fact, value: value.clone() });
                        value
                    });
                    self.opaque_by_text.entry(key).or_insert(value).clone()
                }
                _ => self.plain(fact),
            };
            facts.push(value);
        }
        encoder(facts)
    }

    fn plain(&mut self, fact: &'a Fact) -> Encoded {
        match &fact.source {
            Source::Confirmed => Encoded::Truth(Truth::certain(&self.confirmed)),
            Source::Tainted => Encoded::Truth(Truth::certain(&self.tainted)),
            Source::Flagged => Encoded::Truth(Truth::certain(&self.flagged)),
            Source::Path(path @ Path { rounded: Some(rounding), .. }) => {
                self.walk(path).0.read_rounded(*rounding)
            }
            Source::Path(path) => self.walk(path).0.read(fact.sort),
            Source::Present(path) => {
                let (node, is_readable) = self.walk(path);
                Encoded::Truth(Truth::when(&is_readable, &node.has_value()))
            }
            Source::Signed(role) => {
                let counts =
                    self.signers.iter().filter(|(own, _)| role.is_none() || **own == role.as_deref());
                let sum = counts.map(|(_, count)| count.clone()).reduce(|a, b| a + b);
                Encoded::Scalar(Scalar::known(sum.unwrap_or_else(|| integer(0)), Number::SCALE))
            }
            Source::Now => Encoded::Scalar(Scalar::known(
                self.now.get_or_insert_with(|| Int::fresh_const("now")).clone(),
                NANOSECOND,
            )),
            Source::BudgetUsed(name) => {
                Encoded::Scalar(self.used.entry(name).or_insert_with(budget_use).clone())
            }
            Source::Schema | Source::Opaque { .. } => any_value(fact.sort),
        }
    }

    /// The node at a path, and that each value on the way is a map or is missing.
    fn walk(&mut self, path: &'a Path) -> (&Node<'a>, Bool) {
        let mut node = Tree::root(path.root);
        let mut is_readable = Vec::new();
        for key in &path.keys {
            is_readable.push(implies(&self.tree[node].has_value(), self.tree[node].is(Kind::Map)));
            node = self.tree.field(node, key);
        }
        (&self.tree[node], all(is_readable))
    }

    /// The opaque facts that have a formula after all: a test of an exact tool's name, and a field's size.
    fn see_into(&mut self, side: &Side<'a>, index: usize, fact: &'a Fact) -> Option<Encoded> {
        let Source::Opaque { text, reads } = &fact.source else { return None };
        if *reads == ["tool"] && self.name.is_exact {
            let call = Sketch { tool: self.name.example.clone(), ..Sketch::default() };
            let value = match side.facts(&call).get(index)? {
                Json::String(name) if *name == call.tool => {
                    Value::Text(self.texts.number(&self.name.example))
                }
                Json::String(_) => return None,
                Json::Bool(holds) => Value::Bool(*holds),
                other => number_of(other).into(),
            };
            // A constant's text would be taken for one of the matrix's own numbers.
            return Some(match Encoded::constant(value, fact.sort) {
                Encoded::Scalar(scalar) => Encoded::Scalar(Scalar { constant: None, ..scalar }),
                truth => truth,
            });
        }
        let (root, keys) = text.strip_prefix("size(")?.strip_suffix(')')?.split_once('.')?;
        let root = *ROOTS.iter().find(|own| own.name() == root)?;
        if fact.sort != Sort::Number
            || text == "size(agent.id)"
            || !keys.chars().all(|c| c.is_alphanumeric() || "._".contains(c))
        {
            return None;
        }
        let node = keys.split('.').fold(Tree::root(root), |node, key| self.tree.field(node, key));
        let node = &mut self.tree[node];
        // A map's size is not that of its node.
        (node.is(Kind::Map).as_bool() == Some(false)).then(|| {
            let known = any([node.is(Kind::Text), node.is(Kind::List)]);
            Encoded::Scalar(Scalar { known, ..Scalar::known(node.size(), Number::SCALE) })
        })
    }
}

fn is_count(count: &Int) -> Bool {
    both(&count.ge(0), &count.le(integer(COUNT_MAX)))
}

fn any_value(sort: Sort) -> Encoded {
    match Encoded::free(sort) {
        Encoded::Scalar(free) if sort == Sort::Number => {
            Encoded::Scalar(Scalar { known: both(&free.known, &free.is_in_range()), ..free })
        }
        free => free,
    }
}

fn budget_use() -> Scalar {
    let free = any_value(Sort::Number).scalar();
    Scalar { known: both(&free.known, &not(&free.count.lt(0))), ..free }
}
