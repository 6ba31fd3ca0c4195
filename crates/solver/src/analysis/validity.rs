//! JSON Schemas as formulas over the tree.
//!
//! A keyword that has no formula becomes a variable, which equal keywords on one value share. So two
//! schemas can be compared wherever they differ only in keywords that have one.

use std::collections::HashMap;

use mitr_policy::matrix::Number;
use serde_json::Value as Json;
use z3::ast::{Bool, Int};

use super::texts::Texts;
use super::tree::{Kind, NodeId, Shape, Tree};
use crate::formula::{Scalar, all, any, both, gcd, implies, integer, not};
use crate::schema::{self, BOUNDS, number_of};

/// References may recur, so only this many are written out, and only this far down.
const REFERENCES_MAX: usize = 256;
const REFERENCE_DEPTH_MAX: usize = 8;

const ANNOTATIONS: [&str; 11] = [
    "title",
    "description",
    "default",
    "examples",
    "deprecated",
    "readOnly",
    "writeOnly",
    "$comment",
    "$schema",
    "$defs",
    "definitions",
];

/// What the schemas of both policies share.
#[derive(Default)]
pub(super) struct Keywords<'a> {
    pub(super) unread: Vec<Unread<'a>>,
    by_meaning: HashMap<(NodeId, String), Bool>,
    /// That a map has no field but these. Its formula must wait until all fields are known.
    closed: Vec<(NodeId, Vec<&'a str>, Bool)>,
}

/// A keyword that Z3 cannot see into.
pub(super) struct Unread<'a> {
    pub(super) node: NodeId,
    pub(super) keyword: &'a str,
    pub(super) value: &'a Json,
    pub(super) holds: Bool,
}

/// Reads the schemas of one policy.
pub(super) struct Reader<'r, 'a> {
    tree: &'r mut Tree<'a>,
    texts: &'r mut Texts<'a>,
    keywords: &'r mut Keywords<'a>,
    /// One item stands for a whole list: an item that fails the schema, if any does. That is exact for
    /// one schema of items, so a second on the same list stays unread.
    items: HashMap<NodeId, &'a Json>,
    references: usize,
    depth: usize,
}

impl Keywords<'_> {
    pub(super) fn definitions(&self, tree: &Tree<'_>) -> Vec<Bool> {
        let define = |(map, names, holds): &(NodeId, Vec<&str>, Bool)| {
            let others = tree[*map].fields.iter().filter(|(name, _)| names.binary_search(name).is_err());
            let has_others =
                any(others.map(|(_, field)| tree[*field].is_there()).chain(tree[*map].has_others.clone()));
            holds.eq(not(&has_others))
        };
        self.closed.iter().map(define).collect()
    }
}

impl<'r, 'a> Reader<'r, 'a> {
    pub(super) fn new(
        tree: &'r mut Tree<'a>,
        texts: &'r mut Texts<'a>,
        keywords: &'r mut Keywords<'a>,
    ) -> Self {
        Self { tree, texts, keywords, items: HashMap::new(), references: 0, depth: 0 }
    }

    /// The conditions under which a value that is there passes, each with the field that it is about.
    pub(super) fn conditions(&mut self, node: NodeId, shape: Shape<'a>) -> Vec<(Option<NodeId>, Bool)> {
        let Json::Object(keywords) = shape.schema else {
            return vec![(None, Bool::from_bool(shape.schema != schema::NOTHING))];
        };
        let is_map = self.tree[node].is(Kind::Map);
        let mut conditions = Vec::new();
        for (keyword, value) in keywords {
            match (keyword.as_str(), value) {
                ("format", _) if shape.document.is_imported => {}
                _ if ANNOTATIONS.contains(&keyword.as_str()) || keyword.starts_with("x-") => {}
                _ if !is_plain(shape, keyword) => {
                    conditions.push((None, self.unread(node, shape, keyword, value)));
                }
                ("properties", Json::Object(properties)) => {
                    for name in properties.keys() {
                        let field = self.tree.field(node, name);
                        let passes = self.passes(field, shape.field(name));
                        let sent = &self.tree[field];
                        let counts =
                            if shape.takes_null_for(name) { sent.has_value() } else { sent.is_there() };
                        conditions.push((Some(field), implies(&counts, passes)));
                    }
                }
                ("required", Json::Array(_)) => {
                    for name in schema::required(shape.schema) {
                        let field = self.tree.field(node, name);
                        conditions.push((Some(field), implies(&is_map, self.tree[field].is_there())));
                    }
                }
                _ => {
                    let known = self.keyword(node, shape, keyword, value);
                    conditions
                        .push((None, known.unwrap_or_else(|| self.unread(node, shape, keyword, value))));
                }
            }
        }
        conditions
    }

    fn passes(&mut self, node: NodeId, shape: Shape<'a>) -> Bool {
        all(self.conditions(node, shape).into_iter().map(|(_, condition)| condition))
    }

    fn keyword(&mut self, node: NodeId, shape: Shape<'a>, keyword: &'a str, value: &'a Json) -> Option<Bool> {
        let mut each =
            || Some(value.as_array()?.iter().map(|one| self.passes(node, shape.at(one))).collect::<Vec<_>>());
        let (kind, holds) = match keyword {
            "allOf" => return each().map(all),
            "anyOf" => return each().map(any),
            "oneOf" => return Some(both(&any(each()?), &self.unread(node, shape, keyword, value))),
            "type" => {
                return Some(any(schema::types(shape.schema)?.iter().map(|name| self.has_type(node, name))));
            }
            "const" => return self.equals(node, value),
            "enum" => {
                return value
                    .as_array()?
                    .iter()
                    .map(|one| self.equals(node, one))
                    .collect::<Option<Vec<_>>>()
                    .map(any);
            }
            "$ref" => return self.referenced(node, shape),
            "additionalProperties" if value == schema::ANYTHING => return Some(Bool::from_bool(true)),
            "additionalProperties" if schema::is_closed(shape.schema) => {
                (Kind::Map, self.closed(node, shape.schema))
            }
            "multipleOf" => {
                (Kind::Number, self.is_multiple(node, number_of(value).filter(|step| *step > Number::ZERO)?))
            }
            "minLength" => (Kind::Text, self.tree[node].size().ge(value.as_u64()?)),
            "maxLength" => (Kind::Text, self.tree[node].size().le(value.as_u64()?)),
            "minItems" => (Kind::List, self.tree[node].size().ge(value.as_u64()?)),
            "maxItems" => (Kind::List, self.tree[node].size().le(value.as_u64()?)),
            "pattern" | "format" => (Kind::Text, self.unread(node, shape, keyword, value)),
            "items" => (Kind::List, self.all_items(node, shape.at(schema::items(shape.schema)?))?),
            _ => (Kind::Number, self.is_within(node, keyword, number_of(value)?)?),
        };
        Some(implies(&self.tree[node].is(kind), holds))
    }

    fn has_type(&self, node: NodeId, name: &str) -> Bool {
        let kinds =
            Kind::NAMED.iter().filter(|(own, _)| *own == name).map(|(_, kind)| self.tree[node].is(*kind));
        both(
            &any(kinds),
            &if name == "integer" { self.is_multiple(node, Number::ONE) } else { Bool::from_bool(true) },
        )
    }

    fn equals(&mut self, node: NodeId, value: &'a Json) -> Option<Bool> {
        let node = &self.tree[node];
        let holds = match value {
            Json::Null => Bool::from_bool(true),
            Json::Bool(value) => node.truth.eq(Bool::from_bool(*value)),
            Json::String(text) => node.text.eq(Int::from(self.texts.number(text))),
            _ => both(
                &not(&node.is_finer),
                &node.number.compare(&Scalar::number(number_of(value)?), |a, b| a.eq(b)).yes,
            ),
        };
        Some(both(&node.is(Kind::of(value)), &holds))
    }

    fn is_multiple(&self, node: NodeId, step: Number) -> Bool {
        let node = &self.tree[node];
        match step.scaled() / gcd(step.scaled(), node.number.unit) {
            1 => not(&node.is_finer),
            counts => both(&not(&node.is_finer), &node.number.count.modulo(integer(counts)).eq(0)),
        }
    }

    fn is_within(&self, node: NodeId, keyword: &str, bound: Number) -> Option<Bool> {
        let (_, from_below, exclusive) = BOUNDS.iter().find(|(name, ..)| *name == keyword)?;
        let (node, bound) = (&self.tree[node], Scalar::number(bound));
        let reaches = node.number.compare(&bound, |a, b| a.ge(b)).yes;
        let passes = any([node.number.compare(&bound, |a, b| a.gt(b)).yes, both(&reaches, &node.is_finer)]);
        let is_above = if from_below == exclusive { passes } else { reaches };
        Some(if *from_below { is_above } else { not(&is_above) })
    }

    fn all_items(&mut self, list: NodeId, items: Shape<'a>) -> Option<Bool> {
        if *self.items.entry(list).or_insert(items.schema) != items.schema {
            return None;
        }
        let item = self.tree.item(list);
        let passes = both(&self.passes(item, items), &self.tree[item].is_there());
        Some(implies(&self.tree[list].size().ge(1), passes))
    }

    fn referenced(&mut self, node: NodeId, shape: Shape<'a>) -> Option<Bool> {
        let target = shape
            .target()
            .filter(|_| self.references < REFERENCES_MAX && self.depth < REFERENCE_DEPTH_MAX)?;
        self.references += 1;
        self.depth += 1;
        let passes = self.passes(node, target);
        self.depth -= 1;
        Some(passes)
    }

    fn closed(&mut self, map: NodeId, schema: &'a Json) -> Bool {
        let properties = schema.get("properties").and_then(Json::as_object).into_iter().flatten();
        let mut names: Vec<_> = properties.map(|(name, _)| name.as_str()).collect();
        names.sort_unstable();
        self.tree[map].has_others.get_or_insert_with(|| Bool::fresh_const("others"));
        let holds = self.keywords.by_meaning.entry((map, format!("closed {names:?}"))).or_insert_with(|| {
            let holds = Bool::fresh_const("closed");
            self.keywords.closed.push((map, names, holds.clone()));
            holds
        });
        holds.clone()
    }

    fn unread(&mut self, node: NodeId, shape: Shape<'a>, keyword: &'a str, value: &'a Json) -> Bool {
        // Any other keyword may depend on those beside it, and a reference on the whole document.
        let stands_alone =
            matches!(keyword, "pattern" | "format" | "uniqueItems" | "oneOf" | "not" | "propertyNames");
        let mut meaning = format!("{keyword} {}", if stands_alone { value } else { shape.schema });
        let is_reference = meaning.contains("$ref") || meaning.contains("Ref\"");
        let setting = if is_reference { Some(shape.base) } else { shape.base.get("$schema") };
        meaning.extend(setting.map(Json::to_string));
        meaning.push(if shape.document.is_imported { 'i' } else { 'o' });
        let holds = self.keywords.by_meaning.entry((node, meaning)).or_insert_with(|| {
            let holds = Bool::fresh_const("keyword");
            self.keywords.unread.push(Unread { node, keyword, value, holds: holds.clone() });
            holds
        });
        holds.clone()
    }
}

/// Whether a keyword has its usual meaning here. Some drafts ignore what stands beside a `$ref`, and the
/// top is tried both with its null fields and without.
fn is_plain(shape: Shape<'_>, keyword: &str) -> bool {
    let sees_nulls = !matches!(keyword, "type" | "properties" | "required" | "additionalProperties");
    let has = |keyword| shape.schema.get(keyword).is_some();
    !(shape.document.is_foreign
        || keyword != "$ref" && has("$ref")
        || shape.is_top() && has("properties") && sees_nulls)
}
