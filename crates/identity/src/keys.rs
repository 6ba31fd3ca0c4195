//! An issuer's public keys (RFC 7517), and the signatures that they check (RFC 7518, RFC 8037).

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::signature::{
    self, RsaParameters, RsaPublicKeyComponents, UnparsedPublicKey, VerificationAlgorithm,
};
use serde::Deserialize;
use serde_json::Value;

use crate::Error;

const KEYS_MAX: usize = 100;

/// How an algorithm's signatures are checked. No HMAC is among them: whoever can check one can make one.
#[derive(Clone, Copy)]
pub(crate) enum Algorithm {
    Rsa(&'static RsaParameters),
    Curve(&'static str, &'static dyn VerificationAlgorithm),
}

impl Algorithm {
    pub fn named(name: &str) -> Result<Algorithm, Error> {
        Ok(match name {
            "RS256" => Algorithm::Rsa(&signature::RSA_PKCS1_2048_8192_SHA256),
            "RS384" => Algorithm::Rsa(&signature::RSA_PKCS1_2048_8192_SHA384),
            "RS512" => Algorithm::Rsa(&signature::RSA_PKCS1_2048_8192_SHA512),
            "PS256" => Algorithm::Rsa(&signature::RSA_PSS_2048_8192_SHA256),
            "PS384" => Algorithm::Rsa(&signature::RSA_PSS_2048_8192_SHA384),
            "PS512" => Algorithm::Rsa(&signature::RSA_PSS_2048_8192_SHA512),
            "ES256" => Algorithm::Curve("P-256", &signature::ECDSA_P256_SHA256_FIXED),
            "ES384" => Algorithm::Curve("P-384", &signature::ECDSA_P384_SHA384_FIXED),
            "EdDSA" | "Ed25519" => Algorithm::Curve("Ed25519", &signature::ED25519),
            _ if name.eq_ignore_ascii_case("none") => return Err(Error::Unsigned),
            _ => return Err(Error::Algorithm),
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Jwk {
    kty: String,
    kid: Option<String>,
    alg: Option<String>,
    r#use: Option<String>,
    key_ops: Option<Vec<String>>,
    crv: String,
    n: String,
    e: String,
    x: String,
    y: String,
}

#[derive(Debug, PartialEq, Eq)]
enum Material {
    Rsa { n: Vec<u8>, e: Vec<u8> },
    Curve { name: String, point: Vec<u8> },
}

#[derive(Debug, PartialEq, Eq)]
struct Key {
    id: Option<String>,
    algorithm: Option<String>,
    material: Material,
}

impl Key {
    fn read(value: &Value) -> Option<Key> {
        let jwk = Jwk::deserialize(value).ok()?;
        let is_for_signatures = jwk.r#use.is_none_or(|purpose| purpose == "sig")
            && jwk.key_ops.is_none_or(|operations| operations.iter().any(|it| it == "verify"));
        let bytes = |text: &str| {
            BASE64_URL_SAFE_NO_PAD.decode(text.trim_end_matches('=')).ok().filter(|it| !it.is_empty())
        };
        // Some providers keep the sign byte of ASN.1, which ring refuses.
        let number = |text: &str| Some(bytes(text)?.into_iter().skip_while(|byte| *byte == 0).collect());
        let material = match (jwk.kty.as_str(), jwk.crv.as_str()) {
            ("RSA", _) => Material::Rsa { n: number(&jwk.n)?, e: number(&jwk.e)? },
            ("EC", "P-256" | "P-384") => {
                Material::Curve { point: [vec![4], bytes(&jwk.x)?, bytes(&jwk.y)?].concat(), name: jwk.crv }
            }
            ("OKP", "Ed25519") => Material::Curve { point: bytes(&jwk.x)?, name: jwk.crv },
            _ => return None,
        };
        is_for_signatures.then_some(Key { id: jwk.kid, algorithm: jwk.alg, material })
    }

    /// `None` if this key is not for the algorithm.
    fn verifies(&self, algorithm: &str, message: &[u8], signature: &[u8]) -> Option<bool> {
        if self.algorithm.as_ref().is_some_and(|own| own != algorithm) {
            return None;
        }
        match (&self.material, Algorithm::named(algorithm).ok()?) {
            (Material::Rsa { n, e }, Algorithm::Rsa(padding)) => {
                Some(RsaPublicKeyComponents { n, e }.verify(padding, message, signature).is_ok())
            }
            (Material::Curve { name, point }, Algorithm::Curve(curve, scheme)) if name == curve => {
                Some(UnparsedPublicKey::new(scheme, point).verify(message, signature).is_ok())
            }
            _ => None,
        }
    }
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct KeySet(Vec<Key>);

impl KeySet {
    /// Keys of other types, or for other purposes, are left out. An empty set withdraws every key.
    pub fn read(document: &Value) -> Result<KeySet, Error> {
        let fault = |why: String| Err(Error::Unavailable(why));
        match document.get("keys").and_then(Value::as_array) {
            None => fault("its key set has no list `keys`".into()),
            Some(keys) if keys.len() > KEYS_MAX => fault(format!("it has more than {KEYS_MAX} keys")),
            Some(keys) => Ok(KeySet(keys.iter().filter_map(Key::read).collect())),
        }
    }

    pub(crate) fn count(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn verify(
        &self,
        id: Option<&str>,
        algorithm: &str,
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), Error> {
        let mut error = Error::UnknownKey;
        for key in self.0.iter().filter(|key| id.is_none() || key.id.as_deref() == id) {
            match key.verifies(algorithm, message, signature) {
                Some(true) => return Ok(()),
                // Without an id, a forgery cannot be told from a new key.
                _ if id.is_none() => {}
                Some(false) => error = Error::Signature,
                None if error == Error::UnknownKey => error = Error::Algorithm,
                None => {}
            }
        }
        Err(error)
    }
}
