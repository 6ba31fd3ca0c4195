//! A call's arguments, attributes and context, as JSON values made of variables.

use std::collections::HashMap;
use std::ops::{Index, IndexMut};

use mitr_policy::matrix::{Number, Root, Rounding, Sort};
use serde_json::Value as Json;
use z3::ast::{Bool, Int};

use super::side::Document;
use crate::formula::{Encoded, Scalar, Truth, all, any, both, gcd, not};
use crate::schema;

pub(super) const ROOTS: [Root; 3] = [Root::Args, Root::Agent, Root::Context];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Text,
    Number,
    Bool,
    List,
    Map,
    Null,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct NodeId(usize);

/// Only the parts that a rule or a schema speaks of.
pub(super) struct Tree<'a> {
    nodes: Vec<Node<'a>>,
    fields: HashMap<(NodeId, &'a str), NodeId>,
}

pub(super) struct Node<'a> {
    /// For people: `args.order.id`.
    pub(super) name: String,
    /// At most one holds, and none if the value is absent.
    pub(super) kinds: Vec<(Kind, Bool)>,
    pub(super) truth: Bool,
    /// Of any size; a number out of range is a value too.
    pub(super) number: Scalar,
    /// That the number has more than 18 places, and lies between `number` and the next.
    pub(super) is_finer: Bool,
    pub(super) text: Int,
    /// Of a text or a list, once something speaks of it.
    pub(super) size: Option<Int>,
    pub(super) fields: Vec<(&'a str, NodeId)>,
    /// That a map has a field besides `fields`, once a schema forbids it.
    pub(super) has_others: Option<Bool>,
    /// Stands for all of a list's items.
    pub(super) item: Option<NodeId>,
    /// For each policy, a schema that the value surely passes if the call does.
    shapes: Vec<Shape<'a>>,
}

/// A schema, and the whole one in which its references are looked up.
#[derive(Clone, Copy)]
pub(super) struct Shape<'a> {
    pub(super) schema: &'a Json,
    pub(super) base: &'a Json,
    pub(super) document: &'a Document,
}

impl Kind {
    pub(super) const NAMED: [(&'static str, Self); 7] = [
        ("string", Self::Text),
        ("number", Self::Number),
        ("integer", Self::Number),
        ("boolean", Self::Bool),
        ("array", Self::List),
        ("object", Self::Map),
        ("null", Self::Null),
    ];

    pub(super) fn of(value: &Json) -> Self {
        match value {
            Json::String(_) => Self::Text,
            Json::Number(_) => Self::Number,
            Json::Bool(_) => Self::Bool,
            Json::Array(_) => Self::List,
            Json::Object(_) => Self::Map,
            Json::Null => Self::Null,
        }
    }
}

impl<'a> Tree<'a> {
    /// `documents` has each policy's schema for each of the [`ROOTS`]. The tree holds only calls that could
    /// pass one policy's, so every question must assume that.
    pub(super) fn new(documents: &[[&'a Document; 3]]) -> Self {
        let mut tree = Self { nodes: Vec::new(), fields: HashMap::new() };
        for (index, root) in ROOTS.iter().enumerate() {
            let shapes = documents.iter().filter_map(|documents| documents.get(index)).map(|document| {
                let top = Shape::top(document);
                if document.is_foreign { top.at(schema::ANYTHING) } else { top.followed() }
            });
            let shapes = shapes.collect();
            tree.add(root.name().into(), vec![(Kind::Map, Bool::from_bool(true))], shapes);
        }
        tree
    }

    pub(super) fn root(root: Root) -> NodeId {
        NodeId(root as usize)
    }

    pub(super) fn nodes(&self) -> &[Node<'a>] {
        &self.nodes
    }

    pub(super) fn find(&self, parent: NodeId, key: &str) -> Option<NodeId> {
        self.fields.get(&(parent, key)).copied()
    }

    pub(super) fn field(&mut self, parent: NodeId, key: &'a str) -> NodeId {
        if let Some(field) = self.find(parent, key) {
            return field;
        }
        let shapes = &self[parent].shapes;
        let is_required = shapes.iter().all(|shape| schema::required(shape.schema).any(|name| name == key));
        let may_be_null = shapes.iter().any(|shape| shape.takes_null_for(key));
        let shapes: Vec<_> = shapes.iter().map(|shape| shape.field(key).followed()).collect();
        let kinds = kinds(&self[parent].is(Kind::Map), is_required, may_be_null, &shapes);
        let field = self.add(format!("{}.{key}", self[parent].name), kinds, shapes);
        self[parent].fields.push((key, field));
        self.fields.insert((parent, key), field);
        field
    }

    pub(super) fn item(&mut self, list: NodeId) -> NodeId {
        if let Some(item) = self[list].item {
            return item;
        }
        let has_items = both(&self[list].is(Kind::List), &self[list].size().ge(1));
        let shapes: Vec<_> = self[list].shapes.iter().map(|shape| shape.item()).collect();
        let item =
            self.add(format!("{}[]", self[list].name), kinds(&has_items, true, false, &shapes), shapes);
        *self[list].item.insert(item)
    }

    fn add(&mut self, name: String, kinds: Vec<(Kind, Bool)>, shapes: Vec<Shape<'a>>) -> NodeId {
        let numeric = shapes.iter().filter(|shape| shape.admits(Kind::Number));
        let unit = numeric
            .map(|shape| schema::step(shape.schema))
            .try_fold(Number::SCALE, |unit, step| Some(gcd(unit, step?.scaled())));
        self.nodes.push(Node {
            name,
            kinds,
            truth: Bool::fresh_const("truth"),
            number: Scalar::known(Int::fresh_const("number"), unit.unwrap_or(1)),
            is_finer: if unit.is_some() { Bool::from_bool(false) } else { Bool::fresh_const("finer") },
            text: Int::fresh_const("text"),
            size: None,
            fields: Vec::new(),
            has_others: None,
            item: None,
            shapes,
        });
        NodeId(self.nodes.len() - 1)
    }
}

/// One condition for each kind that some shape admits. A choice of one needs no variable.
fn kinds(has_place: &Bool, is_required: bool, may_be_null: bool, shapes: &[Shape<'_>]) -> Vec<(Kind, Bool)> {
    let mut kinds = Kind::NAMED.map(|(_, kind)| kind).to_vec();
    kinds.dedup();
    kinds.retain(|kind| *kind == Kind::Null && may_be_null || shapes.iter().any(|shape| shape.admits(*kind)));
    let mut open = has_place.clone();
    let last = kinds.last().copied().filter(|_| is_required);
    let choose = |kind| {
        let chosen = if Some(kind) == last { Bool::from_bool(true) } else { Bool::fresh_const("kind") };
        let holds = both(&open, &chosen);
        open = both(&open, &not(&chosen));
        (kind, holds)
    };
    kinds.into_iter().map(choose).collect()
}

impl<'a> Index<NodeId> for Tree<'a> {
    type Output = Node<'a>;

    #[expect(clippy::indexing_slicing, reason = "only this tree makes ids, and it drops no node")]
    fn index(&self, id: NodeId) -> &Node<'a> {
        &self.nodes[id.0]
    }
}

impl IndexMut<NodeId> for Tree<'_> {
    #[expect(clippy::indexing_slicing, reason = "as above")]
    fn index_mut(&mut self, id: NodeId) -> &mut Self::Output {
        &mut self.nodes[id.0]
    }
}

impl Node<'_> {
    pub(super) fn is(&self, kind: Kind) -> Bool {
        let own = self.kinds.iter().find(|(own, _)| *own == kind);
        own.map_or_else(|| Bool::from_bool(false), |(_, holds)| holds.clone())
    }

    pub(super) fn is_there(&self) -> Bool {
        any(self.kinds.iter().map(|(_, holds)| holds.clone()))
    }

    /// That it is there and is not null.
    pub(super) fn has_value(&self) -> Bool {
        any(self.kinds.iter().filter(|(kind, _)| *kind != Kind::Null).map(|(_, holds)| holds.clone()))
    }

    pub(super) fn size(&mut self) -> Int {
        self.size.get_or_insert_with(|| Int::fresh_const("size")).clone()
    }

    /// The number here, brought to 18 places. Where it can have more, its unit is one.
    pub(super) fn read_rounded(&self, rounding: Rounding) -> Encoded {
        let raised = |when: &Bool| match when.as_bool() {
            Some(false) => self.number.clone(),
            _ => Scalar {
                count: when.ite(&(&self.number.count + 1), &self.number.count),
                ..self.number.clone()
            },
        };
        let is_raised = match rounding {
            Rounding::Down => Bool::from_bool(false),
            Rounding::Up => Bool::from_bool(true),
            Rounding::TowardZero => self.number.count.lt(0),
            Rounding::Nearest => Bool::fresh_const("nearer"),
        };
        let known =
            all([self.is(Kind::Number), self.number.is_in_range(), raised(&self.is_finer).is_in_range()]);
        Encoded::Scalar(Scalar { known, ..raised(&both(&self.is_finer, &is_raised)) })
    }

    /// What a rule reads here.
    pub(super) fn read(&self, sort: Sort) -> Encoded {
        match sort {
            Sort::Bool => Encoded::Truth(Truth::when(&self.is(Kind::Bool), &self.truth)),
            Sort::Text => {
                Encoded::Scalar(Scalar { known: self.is(Kind::Text), ..Scalar::known(self.text.clone(), 1) })
            }
            Sort::Number => {
                let known = all([self.is(Kind::Number), not(&self.is_finer), self.number.is_in_range()]);
                Encoded::Scalar(Scalar { known, ..self.number.clone() })
            }
        }
    }
}

impl<'a> Shape<'a> {
    pub(super) fn top(document: &'a Document) -> Self {
        Self { schema: &document.schema, base: &document.schema, document }
    }

    pub(super) fn is_top(self) -> bool {
        std::ptr::eq(self.schema, &self.document.schema)
    }

    /// At the top, an optional field that is null counts as absent.
    pub(super) fn takes_null_for(self, key: &str) -> bool {
        let is_named = self.schema.get("properties").is_some_and(|all| all.get(key).is_some());
        self.is_top() && is_named && schema::required(self.schema).all(|name| name != key)
    }

    pub(super) fn at(self, schema: &'a Json) -> Self {
        Self { schema, ..self }
    }

    /// What its `$ref` names, if that is a plain pointer into the document.
    pub(super) fn target(self) -> Option<Self> {
        let pointer =
            self.schema.get("$ref")?.as_str()?.strip_prefix('#').filter(|pointer| !pointer.contains('%'))?;
        // The top treats nulls in its own way, which a reference to it does not.
        self.base.pointer(pointer).map(|schema| self.at(schema)).filter(|target| !target.is_top())
    }

    /// Some drafts ignore what stands beside a `$ref`, so only its target surely applies.
    fn followed(self) -> Self {
        let target = if self.schema.get("$ref").is_some() { self.target() } else { Some(self) };
        target.filter(|target| target.schema.get("$ref").is_none()).unwrap_or(self.at(schema::ANYTHING))
    }

    pub(super) fn field(self, key: &str) -> Self {
        let otherwise = if schema::is_closed(self.schema) { schema::NOTHING } else { schema::ANYTHING };
        let schema = self.schema.get("properties").and_then(|all| all.get(key)).unwrap_or(otherwise);
        Self {
            schema,
            base: if self.is_top() && !self.document.is_imported { schema } else { self.base },
            ..self
        }
    }

    fn item(self) -> Self {
        self.at(schema::items(self.schema).unwrap_or(schema::ANYTHING)).followed()
    }

    fn admits(self, kind: Kind) -> bool {
        let is_named = |name: &&str| Kind::NAMED.contains(&(name, kind));
        self.schema != schema::NOTHING
            && schema::types(self.schema).is_none_or(|types| types.iter().any(is_named))
            && schema::choices(self.schema)
                .is_none_or(|choices| choices.iter().any(|choice| Kind::of(choice) == kind))
    }
}
