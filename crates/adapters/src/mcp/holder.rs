//! Keeps apart the holds of clients that share a token.
//!
//! The gate gives a signed hold to any call of its agent with the same tool, arguments and context. So each such
//! client's calls carry a mark of their own in their context.

use mitr_client::fresh_id;
use sha2::{Digest, Sha256};

/// By default, a client that has its token to itself, and needs no mark.
#[derive(Clone, Default)]
pub(super) struct Holder {
    pub(super) mark: Option<String>,
    /// The secret that the mark is made from. The model is given it, to show when its connection cannot.
    pub(super) key: Option<String>,
    /// It shares its session with clients that it cannot be told from.
    pub(super) is_unknown: bool,
}

impl Holder {
    /// A name may be easy to guess, so no key stands for it.
    pub(super) fn named(session: &str) -> Holder {
        Holder { mark: Some(digest("name", session)), ..Holder::default() }
    }

    /// The client has an `Mcp-Session-Id`.
    pub(super) fn connected(session: &str) -> Holder {
        let key = digest("connection", session);
        Holder { mark: Some(digest("key", &key)), key: Some(key), is_unknown: false }
    }

    pub(super) fn unknown() -> Holder {
        Holder { is_unknown: true, ..Holder::connected(&fresh_id()) }
    }

    /// This client as the holder of what has `mark`, if that is its own or `key` opens it.
    pub(super) fn claim(&self, mark: Option<&str>, key: Option<String>) -> Option<Holder> {
        if mark == self.mark.as_deref() {
            return Some(self.clone());
        }
        let key = key.filter(|key| Some(&*digest("key", key)) == mark)?;
        Some(Holder { mark: mark.map(str::to_owned), key: Some(key), is_unknown: self.is_unknown })
    }
}

fn digest(purpose: &str, text: &str) -> String {
    let mut digits = hex::encode(Sha256::digest(format!("{purpose}:{text}")));
    digits.truncate(32);
    digits
}
