//! Keyed hashes, which stand in the state and the journal for what must not be shown there.

use std::borrow::Cow;

use hmac::{Hmac, KeyInit, Mac};
use mitr_format::Digest;
use mitr_policy::json::write_canonical;
use serde_json::Value as Json;
use sha2::{Digest as _, Sha256};

use crate::Error;
use crate::request::{DEPTH_MAX, object};

/// One node's gate.
pub struct Gate {
    pub(crate) node: String,
    mac: Hmac<Sha256>,
}

/// Keeps hashes that are made for different ends apart. The numbers are part of the stored format.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Request = 1,
    Call = 2,
    Fingerprint = 3,
    Hold = 4,
    Budget = 5,
    Text = 6,
    Label = 7,
    Proof = 8,
    CandidateTaint = 20,
}

impl Gate {
    pub fn new(node: &str, cluster_key: &[u8]) -> Self {
        // HMAC pads a short key with zeros to the block's size (RFC 2104).
        let mut key = hmac::digest::Key::<Hmac<Sha256>>::default();
        key.iter_mut().zip(Sha256::digest(cluster_key)).for_each(|(padded, byte)| *padded = byte);
        Self { node: node.to_owned(), mac: Hmac::new(&key) }
    }

    /// The fingerprint of a call. `tool` is as its record gives it.
    pub fn fingerprint(&self, tool: &str, args: &str) -> Result<Digest, Error> {
        Ok(self.fingerprint_of(tool, &object("args", args, DEPTH_MAX)?))
    }

    /// The name itself, or, if it holds personal data, a masked form that no other name has.
    pub fn label<'a>(&self, name: &'a str) -> Cow<'a, str> {
        let Cow::Owned(mut label) = mitr_screen::mask_text(name, None) else { return name.into() };
        label.push('#');
        // Letters, since a run of digits could itself be taken for personal data.
        label.extend(
            self.digest(Purpose::Label, &[name.as_bytes()]).0.map(|byte| char::from(b'a' + byte % 16)),
        );
        label.into()
    }

    pub(crate) fn fingerprint_of(&self, tool: &str, args: &Json) -> Digest {
        self.digest(Purpose::Fingerprint, &[tool.as_bytes(), &canonical(args)])
    }

    /// What an agent's id is kept under.
    pub fn request(&self, agent: &str, id: &str) -> Digest {
        self.digest(Purpose::Request, &[agent.as_bytes(), id.as_bytes()])
    }

    /// What a session's taint is kept under, if only the candidate would have tainted it.
    pub(crate) fn taint_key(&self, session: &mitr_format::SessionKey) -> Digest {
        self.digest(Purpose::CandidateTaint, &[session.agent.as_bytes(), session.name.as_bytes()])
    }

    pub(crate) fn digest(&self, purpose: Purpose, parts: &[&[u8]]) -> Digest {
        let mut mac = self.mac.clone();
        mac.update(&[purpose as u8]);
        for part in parts {
            mac.update(&(part.len() as u32).to_le_bytes());
            mac.update(part);
        }
        Digest(mac.finalize().into_bytes().first_chunk().copied().unwrap_or_default())
    }
}

pub(crate) fn canonical(value: &Json) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(128);
    write_canonical(value, &mut bytes);
    bytes
}
