//! Reading `seen`, where a key can be absent or unknown, and a collection incomplete.

use std::sync::Arc;

use super::{Eval, Expr, Kind, Val};
use crate::Remembered;

/// What reading one more key of `seen` costs. Each becomes a guard, so this bounds the size of a proposal.
const RECALL_STEPS: u64 = 200;

/// A collection and a key in it; with no key, the whole collection.
pub(super) type Place = (Arc<str>, Option<String>);

/// What was found there.
#[derive(Clone)]
pub(super) struct Recalled<'a> {
    /// `None` if it is unknown.
    pub(super) value: Option<Val<'a>>,
    /// Whether keys that are unknown were left out of a collection.
    pub(super) has_unknown_keys: bool,
}

impl<'a> Eval<'a, '_> {
    pub(super) fn recall_key(&self, collection: &Arc<str>, key: &Expr) -> Option<Val<'a>> {
        let key = self.known(key).and_then(|key| Some(self.key(&key)?.into_owned()));
        let entry = key.and_then(|key| self.recall((collection.clone(), Some(key)))?.value);
        if matches!(entry, None | Some(Val::Missing)) {
            self.unseen.borrow_mut().insert(collection.clone());
        }
        entry
    }

    /// Its value is unknown if it is incomplete.
    pub(super) fn recall_all(&self, collection: &Arc<str>) -> Option<Recalled<'a>> {
        self.unseen.borrow_mut().insert(collection.clone());
        self.recall((collection.clone(), None))
    }

    /// What a loop goes over, and whether it may have further items.
    pub(super) fn range(&self, over: &Expr) -> Option<(Val<'a>, bool)> {
        let Kind::Collection(name) = &over.kind else { return Some((self.known(over)?, false)) };
        let Recalled { value, has_unknown_keys } = self.spend(1).and_then(|()| self.recall_all(name))?;
        Some((value?, has_unknown_keys))
    }

    pub(crate) fn spend_on_recall(&self, key: &str) -> Option<()> {
        self.spend(RECALL_STEPS + key.len() as u64)
    }

    /// The keys that were looked for in a collection, and had no value.
    pub(crate) fn sought_in(&self, collection: &str) -> Vec<String> {
        let recalled = self.recalled.borrow();
        let lacking = recalled.iter().filter(|(_, found)| matches!(found.value, None | Some(Val::Missing)));
        lacking.filter_map(|((name, key), _)| key.clone().filter(|_| **name == *collection)).collect()
    }

    fn recall(&self, place: Place) -> Option<Recalled<'a>> {
        if let Some(known) = self.recalled.borrow().get(&place) {
            return Some(known.clone());
        }
        let ((collection, key), world, memory) = (&place, self.call.world, self.memory?);
        self.spend_on_recall(key.as_deref().unwrap_or_default())?;
        let mut has_unknown_keys = false;
        let value = match key {
            Some(key) => match world.remembered(collection, key) {
                Remembered::Absent => Some(Val::Missing),
                Remembered::Unknown => None,
                Remembered::Value(text) => memory.read(collection, key, &text),
            },
            None => Some(world.collection(collection)).filter(|whole| !whole.incomplete).map(|whole| {
                Val::map(whole.facts.into_iter().filter_map(|(key, text)| {
                    let value = text.and_then(|text| memory.read(collection, &key, &text));
                    has_unknown_keys |= value.is_none();
                    Some((key.into(), value?))
                }))
            }),
        };
        Some(self.recalled.borrow_mut().entry(place).or_insert(Recalled { value, has_unknown_keys }).clone())
    }
}
