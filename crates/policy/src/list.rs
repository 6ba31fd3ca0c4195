//! Lists: sets of keys that a policy declares, and that are loaded apart from it. A rule can only ask whether a value
//! is on one, so nothing that a call is told can hold a row.

use std::time::Duration;

use mitr_lists::Keys;

use crate::expr::{Eval, Val};
use crate::matrix::{Fact, Source};
use crate::{Policy, Tool};

/// What one look-up costs, beside a step for each byte of the value.
const LOOK_UP_STEPS: u64 = 20;

#[derive(Clone, Debug, PartialEq)]
pub struct List {
    pub name: String,
    pub keys: Keys,
    pub max_age: Option<Duration>,
    /// The heading of its keys in a CSV file.
    pub column: Option<String>,
}

/// Why no value can be looked up in a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unusable {
    Missing,
    /// It was loaded under another `keys`.
    OtherKeys,
    TooOld,
}

impl Unusable {
    pub fn words(self) -> &'static str {
        match self {
            Unusable::Missing => "not loaded",
            Unusable::OtherKeys => "not loaded with the policy's `keys`",
            Unusable::TooOld => "older than its `max_age`",
        }
    }
}

impl Policy {
    pub fn lists(&self) -> &[List] {
        &self.lists
    }

    pub fn list(&self, name: &str) -> Option<&List> {
        self.lists.iter().find(|list| list.name == name)
    }

    /// Whether the tool looks up anything that is made from this argument.
    pub fn looks_up(&self, tool: &Tool, argument: &str) -> bool {
        let reads_a_list = |fact: &Fact| matches!(&fact.source, Source::Opaque { reads, .. } if reads.iter().any(|it| it.starts_with("lists.")));
        self.matrix_of(tool).facts.iter().any(|fact| reads_a_list(fact) && fact.reads_argument(argument))
    }
}

impl<'a> Eval<'a, '_> {
    pub(crate) fn is_listed(&self, value: &Val<'a>, name: &str) -> Option<bool> {
        let list = self.lists.iter().find(|list| list.name == name)?;
        let text = self.key(value).filter(|_| matches!(value, Val::Text(_) | Val::Number(_)));
        self.spend(LOOK_UP_STEPS + text.as_ref().map_or(0, |text| text.len() as u64))?;
        let doubt = match text.and_then(|text| list.keys.normalise(&text)) {
            Some(key) => match self.call.world.listed(list, &key) {
                Ok(is_listed) => return Some(is_listed),
                Err(why) => format!("The list `{name}` is {}. An administrator must load it.", why.words()),
            },
            None if list.keys == Keys::Iban => format!("The list `{name}` takes only an IBAN."),
            None => format!("The list `{name}` takes only a text or a number that is not blank."),
        };
        self.list_doubt.borrow_mut().get_or_insert(doubt);
        None
    }
}
