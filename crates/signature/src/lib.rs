//! Signatures by keys that the signer holds. `docs/journal-format.md` defines the bytes.
//!
//! The engine and the verifiers make the same check, so this crate knows neither the state nor the journal.

mod passkey;
#[cfg(test)]
mod tests;

use std::fmt;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use ed25519_dalek::{Signature, Signer, SigningKey, Verifier, VerifyingKey};
use ring::signature::{ECDSA_P256_SHA256_ASN1, UnparsedPublicKey};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// Of each member of a [`Key`] or a [`Proof`], as text.
const MEMBER_BYTES_MAX: usize = 2048;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0} is not base64url without padding, of at most {MEMBER_BYTES_MAX} characters")]
    Encoding(&'static str),
    #[error("{0}")]
    Key(&'static str),
    #[error("{0}")]
    Assertion(&'static str),
    #[error("the signature is not this key's, for this signer, hold and call")]
    Signature,
}

/// What a signer says by signing. Its text is what is signed.
pub struct Statement<'a> {
    /// The first line of the cluster's checkpoints. A restore changes it, since it may use a hold's id again.
    pub origin: &'a str,
    pub hold: &'a str,
    /// That of the record which opened the hold.
    pub fingerprint: &'a str,
    /// As the journal shows the name.
    pub signer: &'a str,
}

impl fmt::Display for Statement<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Statement { origin, hold, fingerprint, signer } = self;
        write!(f, "mitr signature 1\ncluster {origin}\nhold {hold}\ncall {fingerprint}\nsigner {signer}\n")
    }
}

/// A public key, as its enrolment records it. Bytes are in base64url without padding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Key {
    /// `ed25519`, or for a passkey also `es256`.
    pub algorithm: String,
    /// 32 bytes, or an uncompressed point of P-256.
    pub public_key: String,
    /// A passkey's: the one web origin at which it signs. Its host is the relying party's id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    /// A passkey's: the id by which a browser finds it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub credential: Option<String>,
}

/// A signature, as its record holds it. Bytes are in base64url without padding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proof {
    /// The [`Key::id`].
    pub key: String,
    pub signature: String,
    /// A passkey's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub authenticator_data: Option<String>,
    /// A passkey's: `clientDataJSON`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client_data: Option<String>,
}

enum Public {
    Ed25519(VerifyingKey),
    Es256(Vec<u8>),
}

impl Key {
    /// The public half of the Ed25519 key with this secret.
    pub fn of(secret: &[u8; 32]) -> Key {
        Key::ed25519(SigningKey::from_bytes(secret).verifying_key().as_bytes())
    }

    pub fn ed25519(public: &[u8; 32]) -> Key {
        let public_key = BASE64_URL_SAFE_NO_PAD.encode(public);
        Key { algorithm: "ed25519".into(), public_key, origin: None, credential: None }
    }

    /// A key has one spelling, so two enrolments of one key have one id.
    pub fn id(&self) -> String {
        format!("k-{:.32}", hex::encode(Sha256::digest(&self.public_key)))
    }

    /// Whether it may be enrolled.
    pub fn validate(&self) -> Result<(), Error> {
        match (&self.origin, &self.credential, self.public()?) {
            (Some(origin), Some(credential), _) => {
                decode("credential", credential)?;
                passkey::relying_party(origin).map(drop)
            }
            (None, None, Public::Ed25519(_)) => Ok(()),
            _ => Err(Error::Key("a passkey has an origin and a credential, and any other key is ed25519")),
        }
    }

    pub fn check(&self, statement: &Statement<'_>, proof: &Proof) -> Result<(), Error> {
        let text = statement.to_string().into_bytes();
        let signed = match (&self.origin, &proof.authenticator_data, &proof.client_data) {
            (None, None, None) => text,
            (Some(origin), Some(authenticator), Some(client)) => {
                let authenticator = decode("authenticator_data", authenticator)?;
                passkey::signed_bytes(origin, &text, &authenticator, &decode("client_data", client)?)?
            }
            _ => {
                let why = "a passkey's signature, and no other, has authenticator_data and client_data";
                return Err(Error::Assertion(why));
            }
        };
        let signature = decode("signature", &proof.signature)?;
        let holds = match self.public()? {
            Public::Ed25519(key) => {
                Signature::from_slice(&signature).is_ok_and(|it| key.verify(&signed, &it).is_ok())
            }
            Public::Es256(point) => {
                UnparsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, point).verify(&signed, &signature).is_ok()
            }
        };
        (holds && proof.key == self.id()).then_some(()).ok_or(Error::Signature)
    }

    fn public(&self) -> Result<Public, Error> {
        let bytes = decode("public_key", &self.public_key)?;
        match self.algorithm.as_str() {
            // Anyone can sign for a point of small order.
            "ed25519" => VerifyingKey::try_from(bytes.as_slice())
                .ok()
                .filter(|key| !key.is_weak() && key.to_edwards().compress().as_bytes() == key.as_bytes())
                .map(Public::Ed25519)
                .ok_or(Error::Key("public_key is no Ed25519 key")),
            "es256" if bytes.len() == 65 && bytes.starts_with(&[4]) => Ok(Public::Es256(bytes)),
            "es256" => Err(Error::Key("public_key is no uncompressed point of P-256")),
            _ => Err(Error::Key("a key's algorithm is ed25519 or es256")),
        }
    }
}

impl Proof {
    /// Signs a [`Statement`]'s text with the Ed25519 key that has this secret.
    pub fn sign(secret: &[u8; 32], statement: &str) -> Proof {
        let signature = SigningKey::from_bytes(secret).sign(statement.as_bytes());
        let signature = BASE64_URL_SAFE_NO_PAD.encode(signature.to_bytes());
        Proof { key: Key::of(secret).id(), signature, authenticator_data: None, client_data: None }
    }
}

fn decode(member: &'static str, text: &str) -> Result<Vec<u8>, Error> {
    let short = Some(text).filter(|text| text.len() <= MEMBER_BYTES_MAX);
    short.and_then(|text| BASE64_URL_SAFE_NO_PAD.decode(text).ok()).ok_or(Error::Encoding(member))
}
