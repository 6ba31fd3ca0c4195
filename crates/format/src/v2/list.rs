//! A list holds only hashes of its keys. They lie in buckets by their first 12 bits, so that a small change touches,
//! copies and compares little.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::{Revision, Time};

/// The first 16 bytes of SHA-256 of a key in its normal form.
pub type Row = [u8; 16];

#[derive(Clone, Serialize, Deserialize)]
pub struct List {
    /// The `seq` of the record that loaded it.
    pub version: u64,
    pub loaded: Time,
    /// How its keys were normalised.
    pub keys: String,
    pub rows: Arc<Rows>,
}

/// The next version of a list, while its changes arrive. No call reads it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Draft {
    pub rows: Arc<Rows>,
    pub added: u64,
    pub removed: u64,
    pub revision: Revision,
}

/// Some of a draft's changes. Applying them twice does no harm.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListEdit {
    pub name: String,
    /// The draft first becomes a copy of the list.
    pub restart: bool,
    /// Rows, one after another.
    pub add: Bytes,
    pub remove: Bytes,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Rows {
    /// Those that are not empty.
    pub buckets: BTreeMap<u16, Bucket>,
    pub count: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Bucket {
    /// In order, one after another.
    pub rows: Bytes,
    /// Of `rows`.
    pub sha256: [u8; 32],
}

impl Rows {
    pub const BUCKETS: u16 = 4096;

    pub fn row(key: &str) -> Row {
        Sha256::digest(key).first_chunk().copied().unwrap_or_default()
    }

    pub fn bucket_of(row: &Row) -> u16 {
        u16::from_be_bytes([row[0], row[1]]) >> 4
    }

    pub fn in_bucket(&self, number: u16) -> &[Row] {
        self.buckets.get(&number).map_or(&[], |bucket| bucket.rows.as_chunks().0)
    }

    pub fn contains(&self, row: &Row) -> bool {
        self.in_bucket(Rows::bucket_of(row)).binary_search(row).is_ok()
    }

    /// Of the buckets' hashes, in order.
    pub fn sha256(&self) -> [u8; 32] {
        let sums = self.buckets.values().map(|bucket| bucket.sha256);
        sums.fold(Sha256::new(), Sha256::chain_update).finalize().into()
    }

    /// Replaces a bucket's rows. They are its own, in order, and distinct.
    pub fn set_bucket(&mut self, number: u16, rows: &[Row]) {
        self.count = self.count - self.in_bucket(number).len() as u64 + rows.len() as u64;
        let rows = Bytes::copy_from_slice(rows.as_flattened());
        match rows.is_empty() {
            true => self.buckets.remove(&number),
            false => self.buckets.insert(number, Bucket { sha256: Sha256::digest(&rows).into(), rows }),
        };
    }
}
