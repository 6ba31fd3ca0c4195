//! Cutting and rewriting texts, and reading JSON out of one.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value as Json;

use super::{Eval, Map, Val};
use crate::{folded, json};

/// An object that `json()` read. No schema has checked how its keys are spelt.
pub(crate) struct Parsed<'a> {
    pub(super) map: Map<'a>,
    /// Its keys, by their folded form.
    spellings: HashMap<String, Vec<String>>,
}

impl Map<'_> {
    /// Whether it has this key in another letter case, which a server written in Go would take for the key.
    pub(super) fn has_in_another_case(&self, key: &str) -> bool {
        let Self::Parsed(parsed) = self else { return false };
        parsed.spellings.get(&folded(key)).is_some_and(|keys| keys.iter().any(|own| own != key))
    }
}

impl<'a> Eval<'a, '_> {
    /// A text in the policy itself `is_trusted` to spell its keys.
    pub(super) fn parse_json(&self, text: &str, is_trusted: bool) -> Option<Val<'a>> {
        self.spend(text.len() as u64 / 4)?;
        let value = json::parse(text, json::NESTING_MAX).ok()?;
        Some(if is_trusted { Val::copied(&value) } else { parsed(&value) })
    }

    /// A negative `count` replaces all.
    pub(super) fn replace(
        &self,
        text: &str,
        old: &str,
        new: &str,
        count: Option<&Val<'a>>,
    ) -> Option<Val<'a>> {
        let count = count.map_or(Some(-1), |count| count.as_number()?.to_i64())?;
        self.spend(text.len() as u64 / 8)?;
        let count = text.matches(old).take(usize::try_from(count).unwrap_or(usize::MAX)).count();
        // The result is paid for before it is made, since it can be as long as the product of two texts.
        self.spend((count as u64).saturating_mul(new.len() as u64 + 4) / 8)?;
        Some(Val::text(&text.replacen(old, new, count)))
    }

    /// Positions count characters.
    pub(super) fn substring(&self, text: &str, start: &Val<'a>, end: Option<&Val<'a>>) -> Option<Val<'a>> {
        self.spend(text.len() as u64 / 8)?;
        let byte = |position: &Val<'a>| {
            let mut starts = text.char_indices().map(|(at, _)| at).chain([text.len()]);
            starts.nth(position.as_number()?.to_i64()?.try_into().ok()?)
        };
        text.get(byte(start)?..end.map_or(Some(text.len()), byte)?).map(Val::text)
    }
}

fn parsed<'a>(value: &Json) -> Val<'a> {
    match value {
        Json::Array(items) => Val::list(items.iter().map(parsed)),
        Json::Object(fields) => {
            let mut spellings = HashMap::<_, Vec<_>>::new();
            fields.keys().for_each(|key| spellings.entry(folded(key)).or_default().push(key.clone()));
            let map = Map::of(fields.iter().map(|(key, value)| (key.as_str().into(), parsed(value))));
            Val::Map(Map::Parsed(Arc::new(Parsed { map, spellings })))
        }
        scalar => Val::copied(scalar),
    }
}
