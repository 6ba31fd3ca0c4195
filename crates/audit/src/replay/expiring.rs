use std::collections::HashMap;
use std::ops::{Deref, DerefMut};

const KEPT_AT_LEAST: usize = 512;

/// A map that drops what is over each time it has doubled, so that memory follows the live state and not the file.
pub struct Expiring<K, V> {
    map: HashMap<K, V>,
    kept: usize,
}

impl<K, V> Expiring<K, V> {
    pub fn sweep(&mut self, mut is_over: impl FnMut(&mut V) -> bool) {
        if self.map.len() > 2 * self.kept {
            self.map.retain(|_, value| !is_over(value));
            self.kept = self.map.len().max(KEPT_AT_LEAST);
        }
    }
}

impl<K, V> Default for Expiring<K, V> {
    fn default() -> Self {
        Self { map: HashMap::new(), kept: KEPT_AT_LEAST }
    }
}

impl<K, V> Deref for Expiring<K, V> {
    type Target = HashMap<K, V>;

    fn deref(&self) -> &Self::Target {
        &self.map
    }
}

impl<K, V> DerefMut for Expiring<K, V> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.map
    }
}
