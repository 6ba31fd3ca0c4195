//! A map that forgets its oldest entries, so that abandoned requests cannot fill the memory.

use std::collections::HashMap;
use std::mem;

/// An entry outlives at least this many bytes of later entries that are still there.
const GENERATION_BYTES: usize = 32 << 20;
const ENTRY_BYTES: usize = 512;

/// Whose entry it is, and its name there.
pub(super) type Key = (String, String);

pub(super) struct Recent<V> {
    young: HashMap<Key, (V, usize)>,
    young_bytes: usize,
    old: HashMap<Key, (V, usize)>,
}

impl<V> Default for Recent<V> {
    fn default() -> Self {
        Recent { young: HashMap::new(), young_bytes: 0, old: HashMap::new() }
    }
}

impl<V> Recent<V> {
    /// `bytes` is about what `value` owns. Gives the values that were pushed out.
    pub(super) fn insert(&mut self, key: Key, value: V, bytes: usize) -> Vec<V> {
        let mut forgotten = Vec::from_iter(self.remove(&key));
        if self.young_bytes > GENERATION_BYTES {
            forgotten.extend(self.old.drain().map(|(_, (value, _))| value));
            (self.old, self.young_bytes) = (mem::take(&mut self.young), 0);
        }
        let bytes = ENTRY_BYTES + key.0.len() + key.1.len() + bytes;
        self.young_bytes += bytes;
        self.young.insert(key, (value, bytes));
        forgotten
    }

    pub(super) fn get_mut(&mut self, key: &Key) -> Option<&mut V> {
        self.young.get_mut(key).or_else(|| self.old.get_mut(key)).map(|(value, _)| value)
    }

    pub(super) fn remove(&mut self, key: &Key) -> Option<V> {
        let young = self.young.remove(key).inspect(|(_, bytes)| self.young_bytes -= bytes);
        young.or_else(|| self.old.remove(key)).map(|(value, _)| value)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&Key, &V)> {
        self.old.iter().chain(&self.young).map(|(key, (value, _))| (key, value))
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &Key> {
        self.iter().map(|(key, _)| key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_entries_that_stay_push_others_out() {
        let key = |name: usize| (String::new(), name.to_string());
        let mut recent = Recent::default();
        recent.insert(key(0), (), 0);
        for name in 1..200 {
            recent.insert(key(name), (), 1 << 20);
            recent.remove(&key(name));
        }
        assert!(recent.get_mut(&key(0)).is_some());
        let forgotten = (1..200).flat_map(|name| recent.insert(key(name), (), 1 << 20)).count();
        assert_eq!(forgotten + recent.keys().count(), 200);
        assert!(recent.get_mut(&key(0)).is_none());
        assert!((32..=66).contains(&recent.keys().count()));
    }
}
