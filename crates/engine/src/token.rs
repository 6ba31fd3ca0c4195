//! A token is `mitr_`, 24 random bytes and 8 bytes of their MAC, in hex. The state keeps only its SHA-256.
//!
//! The MAC lets a node turn away a made-up token by itself, and ask the leader only about one that may be new.

use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

const PREFIX: &str = "mitr_";

pub fn make(cluster_key: &[u8]) -> String {
    of(cluster_key, rand::random())
}

/// The token that a rotation with this secret `id` always gives.
pub(crate) fn derive(cluster_key: &[u8], asker: &[u8; 32], name: &str, id: &str) -> String {
    let digest = Sha256::new().chain_update(asker).chain_update(hash(name)).chain_update(id).finalize();
    of(cluster_key, digest.first_chunk().copied().unwrap_or_else(rand::random))
}

fn of(cluster_key: &[u8], random: [u8; 24]) -> String {
    let tag = mac(cluster_key, &random).finalize().into_bytes();
    format!("{PREFIX}{}{}", hex::encode(random), hex::encode(tag.split_at(8).0))
}

pub fn hash(token: &str) -> [u8; 32] {
    Sha256::digest(token).into()
}

pub fn was_made_with(cluster_key: &[u8], token: &str) -> bool {
    let bytes =
        token.strip_prefix(PREFIX).and_then(|digits| <[u8; 32] as hex::FromHex>::from_hex(digits).ok());
    bytes.is_some_and(|bytes| {
        let (random, tag) = bytes.split_at(24);
        mac(cluster_key, random).verify_truncated_left(tag).is_ok()
    })
}

fn mac(cluster_key: &[u8], random: &[u8]) -> Hmac<Sha256> {
    // A key of its own, of the length that HMAC takes without a check.
    let key = sha2::Sha512::new().chain_update("mitr token").chain_update(cluster_key).finalize();
    Hmac::<Sha256>::new(&key).chain_update(random)
}
