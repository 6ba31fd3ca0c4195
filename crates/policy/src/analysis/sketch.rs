//! A made-up call, with all that it finds in its session.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use jiff::Timestamp;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value as Json};

use crate::expr::time;
use crate::matrix::Number;
use crate::{Budget, Call, Collection, List, Remembered, Unusable, World, printable};

/// A Tuesday, at noon in UTC.
const USUAL_SECONDS: i64 = 1_894_708_800;

/// What is left out of its JSON does not matter, or is as in a new session.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Sketch {
    pub tool: String,
    pub args: Json,
    /// The attributes.
    #[serde(skip_serializing_if = "is_empty")]
    pub agent: Json,
    #[serde(skip_serializing_if = "is_empty")]
    pub context: Json,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// The user's words.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub request: String,
    /// The role of each signer.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub signers: Vec<Option<String>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub confirmed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub tainted: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub flagged: bool,
    /// Seconds since 1970.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "as_time")]
    pub now: Option<Number>,
    /// By collection and key.
    #[serde(skip_serializing_if = "is_empty")]
    pub seen: Json,
    /// The collections that have lost facts.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub incomplete: BTreeSet<String>,
    /// The keys on each list. One that is `None` is not loaded.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub lists: BTreeMap<String, Option<BTreeSet<String>>>,
    /// By budget.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub used: BTreeMap<String, Number>,
}

impl Sketch {
    /// The time of a call that gives none.
    pub fn usual_time() -> Number {
        USUAL_SECONDS.into()
    }

    pub fn call(&self) -> Call<'_> {
        Call {
            context: &self.context,
            agent: self.agent_id.as_deref().unwrap_or("agent"),
            attributes: &self.agent,
            session: self.session.as_deref().unwrap_or("session"),
            request: &self.request,
            signers: &self.signers,
            confirmed: self.confirmed,
            flagged: self.flagged,
            now: clock(self.now),
            world: self,
            ..Call::of(&self.tool, &self.args)
        }
    }
}

impl World for Sketch {
    fn tainted(&self) -> bool {
        self.tainted
    }

    fn remembered(&self, collection: &str, key: &str) -> Remembered {
        match self.seen.get(collection).and_then(|facts| facts.get(key)).filter(|value| !value.is_null()) {
            Some(value) => Remembered::Value(value.to_string().into()),
            None if self.incomplete.contains(collection) => Remembered::Unknown,
            None => Remembered::Absent,
        }
    }

    fn collection(&self, name: &str) -> Collection {
        let facts = self.seen.get(name).and_then(Json::as_object).into_iter().flatten();
        Collection {
            facts: facts.map(|(key, value)| (key.clone(), Some(value.to_string().into()))).collect(),
            incomplete: self.incomplete.contains(name),
        }
    }

    fn listed(&self, list: &List, key: &str) -> Result<bool, Unusable> {
        let Some(keys) = self.lists.get(&list.name) else { return Ok(false) };
        Ok(keys.as_ref().ok_or(Unusable::Missing)?.contains(key))
    }

    fn used(&self, budget: &Budget, _: &str) -> Number {
        self.used.get(&budget.name).copied().unwrap_or_default()
    }
}

/// One line: the tool and its arguments, then whatever else matters.
impl fmt::Display for Sketch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Ok(Json::Object(parts)) = serde_json::to_value(self) else { return Err(fmt::Error) };
        let others = parts.iter().skip(2).map(|(name, value)| format!(", {name} {value}"));
        f.write_str(&printable(&format!("{} {}{}", self.tool, self.args, others.collect::<String>())))
    }
}

fn clock(seconds: Option<Number>) -> Timestamp {
    time::timestamp(seconds.unwrap_or_else(Sketch::usual_time)).unwrap_or_default()
}

fn as_time<S: Serializer>(seconds: &Option<Number>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&clock(*seconds))
}

fn is_empty(object: &Json) -> bool {
    object.as_object().is_none_or(Map::is_empty)
}
