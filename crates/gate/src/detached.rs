//! Texts that are kept beside the journal, where they can be erased, while a record holds only their salted hash.

use mitr_format::record::{Detached, FactValue};
use serde::Serialize;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

/// The members that a record leaves out.
#[derive(Default, Serialize)]
pub struct Texts<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub args: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub facts: Option<&'a [FactValue]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<&'a str>,
}

#[derive(Serialize)]
struct Salted<'a> {
    /// It follows from no key, so once it is erased nobody can test a guess against the hash.
    #[serde(with = "hex")]
    salt: [u8; 16],
    #[serde(flatten)]
    texts: Texts<'a>,
}

impl Texts<'_> {
    /// The JSON to keep, and what the record says of it.
    pub fn detach(self) -> (String, Detached) {
        // Texts and numbers always serialise.
        let json = serde_json::to_string(&Salted { salt: rand::random(), texts: self }).unwrap_or_default();
        let texts = Sha256::digest(&json).into();
        (json, Detached { texts })
    }
}
