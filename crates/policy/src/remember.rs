//! What a call's result teaches its session.

use std::collections::BTreeSet;
use std::time::Duration;

use mitr_format::Tier;
use serde_json::Value as Json;

use crate::expr::{Eval, Expr, Kind, Name, Val};
use crate::{Call, Policy, Tool};

pub(crate) struct Remember {
    pub(crate) into: String,
    pub(crate) key: Expr,
    pub(crate) value: Expr,
    pub(crate) each: Option<Expr>,
    pub(crate) when: Option<Expr>,
    pub(crate) ttl: Option<Duration>,
}

#[derive(Debug, PartialEq)]
pub enum Lesson<'a> {
    /// With no value, the key is erased.
    Key {
        collection: &'a str,
        key: String,
        value: Option<Json>,
        ttl: Option<Duration>,
    },
    EraseCollection(&'a str),
}

impl Policy {
    /// What a successful result teaches, in order. `None` stands for a result too large to take.
    pub fn lessons<'t>(
        &self,
        tool: &'t Tool,
        call: Call<'_>,
        tier: Tier,
        result: Option<&Json>,
    ) -> Vec<Lesson<'t>> {
        let mut eval = Eval::new(call, &self.zone);
        eval.tier.set(tier);
        eval.subject = result.map_or(Val::Unknown, Val::borrowed);
        let mut lessons = Vec::new();
        for entry in tool.remember.iter().filter(|_| result.is_some()) {
            let items = match entry.each.as_ref().map(|each| eval.value(each)) {
                None => vec![Val::Unknown],
                Some(Val::List(list)) => list.iter().collect(),
                Some(_) => Vec::new(),
            };
            for item in items.into_iter().take_while(|_| !eval.is_exhausted()) {
                eval.item.replace(item);
                lessons.extend(entry.lesson(&eval));
            }
        }
        if result.is_some() && !eval.is_exhausted() {
            return lessons;
        }
        tool.feeds().into_iter().map(Lesson::EraseCollection).collect()
    }
}

impl Tool {
    /// The collections that its results are remembered in.
    pub fn feeds(&self) -> BTreeSet<&str> {
        self.remember.iter().map(|entry| entry.into.as_str()).collect()
    }

    /// Whether a report needs the call's context.
    pub fn remembers_context(&self) -> bool {
        let parts = self
            .remember
            .iter()
            .flat_map(|it| [&it.key, &it.value].into_iter().chain(&it.each).chain(&it.when));
        parts.into_iter().any(|expr| expr.any(&|part| matches!(part.kind, Kind::Name(Name::Context))))
    }

    pub fn teaches(&self) -> bool {
        !self.remember.is_empty()
    }
}

impl Remember {
    fn lesson(&self, eval: &Eval<'_, '_>) -> Option<Lesson<'_>> {
        if self.when.as_ref().is_some_and(|when| eval.truth(when) != Some(true)) {
            return None;
        }
        let key = eval.key(&eval.known(&self.key)?)?.into_owned();
        let value = eval.known(&self.value).and_then(|value| eval.json(&value, true));
        Some(Lesson::Key { collection: &self.into, key, value, ttl: self.ttl })
    }
}
