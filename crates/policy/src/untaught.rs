//! Why a result taught a collection nothing.

use serde::{Deserialize, Serialize};

use crate::expr::{Eval, Expr, Plain, Val, print};
use crate::remember::Remember;
use crate::{Outcome, Policy, Tool, cut};

const CHARS_MAX: usize = 200;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Untaught {
    /// The one key that the call was about, if there is one.
    pub key: Option<String>,
    pub why: String,
    /// The result is not as the policy expects, so other arguments will hardly help.
    pub is_fault: bool,
}

impl Policy {
    /// For a result that gave no key of this collection a value.
    pub fn untaught(&self, tool: &Tool, outcome: Outcome<'_>, collection: &str) -> Option<Untaught> {
        let entry = tool.remember.iter().find(|entry| entry.into == collection)?;
        let ([parts, _], outcome) = (&tool.result_parts, outcome.unwrapped(tool));
        let result = outcome.read(parts).ok();
        let eval = self.over_result(outcome, result.as_ref());
        let key = eval.known(&entry.key).filter(|_| entry.each.is_none());
        let key = key.and_then(|key| Some(cut(&eval.key(&key)?, CHARS_MAX)));
        let (why, is_fault) = match result {
            Some(_) => entry.why(&eval),
            None => ("it was too large, or no JSON".into(), true),
        };
        Some(Untaught { key, why, is_fault })
    }
}

impl Remember {
    fn why(&self, eval: &Eval<'_, '_>) -> (String, bool) {
        let named = |expr: &Expr| format!("`{}`", cut(&print(expr, &mut Plain), CHARS_MAX));
        if let Some(each) = &self.each {
            match eval.value(each) {
                Val::List(items) if items.len() == 0 => return (format!("{} is empty", named(each)), false),
                Val::List(items) => drop(eval.item.replace(items.get(0))),
                Val::Missing => return (format!("{} is missing", named(each)), true),
                _ => return (format!("{} is no list", named(each)), true),
            }
        }
        if let Some(when) = self.when.as_ref().filter(|when| eval.truth(when) != Some(true)) {
            let is_unknown = eval.truth(when).is_none() && !eval.is_nothing(when, &eval.value(when));
            return (
                format!("{} is {}", named(when), if is_unknown { "unknown" } else { "not true" }),
                is_unknown,
            );
        }
        match [&self.key, &self.value].into_iter().find(|expr| eval.known(expr).is_none()) {
            Some(lacking) => (format!("{} is missing, or cannot be read", named(lacking)), true),
            None => ("it was too large to keep".into(), true),
        }
    }
}
