//! A policy with the files that it names, as it travels to nodes.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::yaml::{self, Body};

/// The limits on a policy.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Its text and its `schemas` files together.
    pub policy_bytes: usize,
    pub rules: usize,
    /// The texts that it writes and the constants that it computes, once for each use.
    pub constant_bytes: usize,
    /// Its regular expressions, once compiled.
    pub pattern_bytes: usize,
    /// The rows of one table in which a number or a text is looked up.
    pub table_rows: usize,
}

impl Limits {
    /// For a policy that a cluster has already accepted.
    pub const NONE: Self = Self {
        policy_bytes: usize::MAX,
        rules: usize::MAX,
        constant_bytes: usize::MAX,
        pattern_bytes: usize::MAX,
        table_rows: usize::MAX,
    };
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            policy_bytes: 4 << 20,
            rules: 10_000,
            constant_bytes: 128 << 20,
            pattern_bytes: 128 << 20,
            table_rows: 50_000,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bundle {
    /// What diagnostics call the policy. It is no part of the hash.
    #[serde(default)]
    pub file: String,
    pub source: String,
    /// The text of each of its `schemas`, under the name that the policy gives it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub schemas: BTreeMap<String, String>,
}

impl Bundle {
    /// A policy that names no `schemas`.
    pub fn new(file: &str, source: &str) -> Self {
        Self { file: file.to_owned(), source: normalize(source).into_owned(), schemas: BTreeMap::new() }
    }

    /// Asks `read` for each of the policy's `schemas`. Compiling reports one that it did not give.
    pub fn gather(file: &str, source: &str, mut read: impl FnMut(&str) -> Option<String>) -> Self {
        let mut bundle = Self::new(file, source);
        let root = source.contains("schemas").then(|| yaml::parse(&bundle.source, &mut Vec::new())).flatten();
        let Some(listed) = root.as_ref().and_then(|root| root.field("schemas")) else { return bundle };
        let names = match &listed.value.body {
            Body::List(items) => items.as_slice(),
            _ => std::slice::from_ref(&listed.value),
        };
        for name in names {
            if let Body::Scalar { text: name, .. } = &name.body
                && let Some(text) = read(name)
            {
                bundle.schemas.insert(name.clone(), normalize(&text).into_owned());
            }
        }
        bundle
    }

    /// SHA-256, in hex, of the text with `\n` line ends and no byte-order mark, then of each of its `schemas`.
    pub fn hash(&self) -> String {
        let mut hash = Sha256::new_with_prefix(normalize(&self.source).as_bytes());
        for part in self.schemas.iter().flat_map(|(name, text)| [name, text]) {
            // UTF-8 never holds this byte.
            hash.update([0xFF]);
            hash.update(normalize(part).as_bytes());
        }
        hex::encode(hash.finalize())
    }

    pub(crate) fn bytes(&self) -> usize {
        self.source.len() + self.schemas.values().map(String::len).sum::<usize>()
    }
}

/// The text with no byte-order mark, and `\n` for every line end.
pub(crate) fn normalize(text: &str) -> Cow<'_, str> {
    let text = text.trim_start_matches('\u{feff}');
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text.into() }
}
