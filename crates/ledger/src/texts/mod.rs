//! Detached texts: what a record has only the salted hash of.

mod store;

use sha2::{Digest, Sha256};
pub use store::{Owned, Texts};

use crate::{Record, line};

/// Whether a record's line has the hash of these texts.
pub(crate) fn are_of(texts: &str, record: &[u8]) -> bool {
    let hash =
        line::members(record).find(|(key, _)| *key == b"texts").and_then(|(_, value)| line::text(value));
    hash.is_some_and(|hash| *hash == *hex::encode(Sha256::digest(texts)).as_bytes())
}

impl Record {
    pub fn is_detached(&self) -> bool {
        self.text("texts").is_some()
    }

    /// The record as it would have been with its texts in it. It is for reading, since its hashes no longer hold.
    pub fn with_texts(&self, texts: &str) -> Record {
        let mut line = Vec::new();
        for (key, value) in line::members(self.line.as_bytes()) {
            let own = line::members(texts.as_bytes()).find(|(name, _)| *name == key).map(|(_, value)| value);
            line.extend(
                [if line.is_empty() { b"{\"" } else { b",\"" }, key, b"\":", own.unwrap_or(value)].concat(),
            );
        }
        Record { seq: self.seq, line: String::from_utf8_lossy(&line).into_owned() + "}" }
    }
}
