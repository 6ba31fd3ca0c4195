//! What writes a collection, and the result with which it would write a given fact.

use serde_json::Value as Json;

use super::Sketch;
use super::example_search::{item, select};
use crate::expr::{Expr, Kind, Name, Type, Val};
use crate::lower::Pool;
use crate::remember::Remember;
use crate::{Policy, Tool};

/// The search edits only a call, so meanwhile the result lies in its context, under this name.
const RESULT: &str = "(result)";

/// One `remember` entry that can store a value.
#[derive(Clone, Copy)]
pub struct Writer<'a> {
    pub tool: &'a Tool,
    policy: &'a Policy,
    entry: &'a Remember,
}

impl Policy {
    pub fn writers(&self, collection: &str) -> Vec<Writer<'_>> {
        let entries = self.tools.iter().flat_map(|tool| tool.remember.iter().map(move |entry| (tool, entry)));
        let stores = |entry: &Remember| {
            entry.into == collection && !matches!(entry.value.as_const(), Some(Val::Missing))
        };
        entries
            .filter(|(_, entry)| stores(entry))
            .map(|(tool, entry)| Writer { tool, policy: self, entry })
            .collect()
    }
}

impl Writer<'_> {
    /// Whether one result can give it several facts.
    pub fn has_each(&self) -> bool {
        self.entry.each.is_some()
    }

    /// In canonical text.
    pub fn key(&self) -> String {
        self.canonical(&self.entry.key)
    }

    /// What it stores under these fields of its value, in canonical text.
    pub fn part(&self, path: &[String]) -> String {
        self.canonical(&path.iter().fold(self.entry.value.clone(), |value, name| field(&value, name)))
    }

    /// Edits the call, and gives a result, so that it may store this fact. Like any search, it promises nothing.
    pub fn search_result(&self, key: &str, value: &Json, call: &mut Sketch) -> Json {
        let Remember { key: own_key, value: own_value, when, .. } = self.entry;
        let key = match own_key.ty {
            Type::Number | Type::Bool => key.parse().unwrap_or_default(),
            _ => Json::from(key),
        };
        let mut goals = vec![(self.over_context(own_value), value.clone())];
        while let Some((expr, wanted)) = goals.pop() {
            match wanted {
                Json::Object(fields) if !fields.is_empty() => {
                    goals.extend(fields.into_iter().map(|(name, wanted)| (field(&expr, &name), wanted)));
                }
                _ => self.policy.search_value(self.tool, &expr, &wanted, call),
            }
        }
        for (expr, wanted) in when.iter().map(|when| (when, Json::Bool(true))).chain([(own_key, key)]) {
            self.policy.search_value(self.tool, &self.over_context(expr), &wanted, call);
        }
        self.policy.search_any_value(self.tool, &self.over_context(own_value), call);
        let result = call.context.as_object_mut().and_then(|context| context.shift_remove(RESULT));
        result.unwrap_or_else(|| Json::Object(Default::default()))
    }

    /// The expression with the context's copy for `result`, and the first item for `item`.
    fn over_context(&self, expr: &Expr) -> Expr {
        let mut expr = expr.clone();
        let mut pending = vec![&mut expr];
        while let Some(part) = pending.pop() {
            match (&part.kind, &self.entry.each) {
                (Kind::Name(Name::Result), _) => {
                    *part = select(&Expr::new(Kind::Name(Name::Context), Type::Any), Expr::text(RESULT));
                }
                (Kind::Name(Name::Item), Some(each)) => *part = item(&self.over_context(each), 0),
                _ => pending.extend(part.operands_mut()),
            }
        }
        expr
    }

    fn canonical(&self, expr: &Expr) -> String {
        Pool::new(self.policy.zone.clone(), self.policy.programs.as_ref()).canonical(expr)
    }
}

/// A field of a value. Of a map that is written out, it is the expression written there.
fn field(value: &Expr, name: &str) -> Expr {
    if let Kind::Map(operands) = &value.kind {
        let entries = operands.as_chunks::<2>().0;
        // A key that is computed or repeated could hide the one that is written.
        let mut named = entries.iter().filter(|[key, _]| key.as_text().is_none_or(|key| key == name));
        if let (Some([key, only]), None) = (named.next(), named.next())
            && key.as_text().is_some()
        {
            return only.clone();
        }
    }
    select(value, Expr::text(name))
}
