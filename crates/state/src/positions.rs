//! Where each recent id is kept. One table of a million ids would stop every replica at once while it grows.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use mitr_format::Digest;

type Table = HashMap<Digest, u64, BuildHasherDefault<LastWord>>;

/// One table for each first byte.
pub(crate) struct Positions(Vec<Table>);

impl Default for Positions {
    fn default() -> Positions {
        Positions(vec![Table::default(); 256])
    }
}

fn table(request: &Digest) -> usize {
    request.0[0].into()
}

impl Positions {
    pub fn get(&self, request: &Digest) -> Option<u64> {
        self.0.get(table(request))?.get(request).copied()
    }

    pub fn insert(&mut self, request: Digest, position: u64) {
        if let Some(table) = self.0.get_mut(table(&request)) {
            table.insert(request, position);
        }
    }

    pub fn remove(&mut self, request: &Digest) {
        if let Some(table) = self.0.get_mut(table(request))
            && table.remove(request).is_some()
            && table.len() < table.capacity() / 8
        {
            table.shrink_to_fit();
        }
    }
}

/// A digest is a keyed hash already, so no caller can choose its bytes.
#[derive(Default)]
struct LastWord(u64);

impl Hasher for LastWord {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.last_chunk().copied().map_or(self.0, u64::from_le_bytes);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
