//! A signed JWT in compact form (RFC 7519), checked as RFC 8725 asks.
//!
//! A header's `jku`, `jwk`, `x5u` and `x5c` are never read: keys come only from the issuer.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Map, Value};

use crate::keys::Algorithm;
use crate::{Error, KeySet};

const BYTES_MAX: usize = 32 << 10;
/// An issuer's clock may be this far ahead. Expiry gets no such grace.
const AHEAD_SECONDS_MAX: f64 = 60.0;

#[derive(Deserialize)]
struct Header {
    alg: String,
    kid: Option<String>,
    crit: Option<IgnoredAny>,
}

/// Parsed, and not yet believed.
pub struct Jwt<'a> {
    pub(crate) text: &'a str,
    signed: &'a str,
    header: Header,
    claims: Value,
    signature: Vec<u8>,
}

pub struct Expected<'a> {
    pub issuer: &'a str,
    pub audience: &'a str,
    /// Seconds since the Unix epoch.
    pub now: i64,
}

fn part<T: DeserializeOwned>(text: &str, otherwise: &'static str) -> Result<T, Error> {
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).ok().filter(|it| it.trim_ascii_start().starts_with(b"{"));
    bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()).ok_or(Error::Malformed(otherwise))
}

impl<'a> Jwt<'a> {
    pub fn parse(text: &'a str) -> Result<Jwt<'a>, Error> {
        if text.len() > BYTES_MAX {
            return Err(Error::Malformed("it is over the limit of 32 KiB"));
        }
        let parts =
            text.rsplit_once('.').and_then(|(signed, last)| Some((signed, signed.split_once('.')?, last)));
        let (signed, (header, claims), signature) = parts.ok_or(Error::Malformed("it needs three parts"))?;
        let header: Header = part(header, "its header is no JSON object with an `alg`")?;
        let claims: Map<String, Value> = part(claims, "its claims are no JSON object")?;
        let signature = BASE64_URL_SAFE_NO_PAD.decode(signature);
        let signature = signature.map_err(|_| Error::Malformed("its signature is not in base64url"))?;
        if signature.is_empty() {
            return Err(Error::Unsigned);
        }
        Algorithm::named(&header.alg)?;
        if header.crit.is_some() {
            return Err(Error::Malformed("its header demands an extension"));
        }
        Ok(Jwt { text, signed, header, claims: claims.into(), signature })
    }

    /// Unverified: it only chooses whose keys to try.
    pub fn issuer(&self) -> Option<&str> {
        self.claims.get("iss")?.as_str()
    }

    /// Its claims, if all is as expected and one of `keys` signed it.
    pub fn verify(&self, keys: &KeySet, expected: &Expected) -> Result<&Value, Error> {
        self.check_claims(expected)?;
        keys.verify(self.header.kid.as_deref(), &self.header.alg, self.signed.as_bytes(), &self.signature)?;
        Ok(&self.claims)
    }

    pub(crate) fn check_claims(&self, expected: &Expected) -> Result<(), Error> {
        if self.issuer() != Some(expected.issuer) {
            return Err(Error::Issuer);
        }
        if !self.audiences().iter().any(|audience| audience == expected.audience) {
            return Err(Error::Audience);
        }
        let now = expected.now as f64;
        if self.time("exp")?.ok_or(Error::Malformed("it has no `exp`"))? <= now {
            return Err(Error::Expired);
        }
        if [self.time("nbf")?, self.time("iat")?].iter().flatten().any(|time| *time > now + AHEAD_SECONDS_MAX)
        {
            return Err(Error::Early);
        }
        Ok(())
    }

    pub(crate) fn audiences(&self) -> &[Value] {
        match self.claims.get("aud") {
            Some(Value::Array(audiences)) => audiences,
            one => one.map(std::slice::from_ref).unwrap_or_default(),
        }
    }

    fn time(&self, claim: &str) -> Result<Option<f64>, Error> {
        let seconds =
            |value: &Value| value.as_f64().ok_or(Error::Malformed("`exp`, `nbf` and `iat` must be numbers"));
        self.claims.get(claim).map(seconds).transpose()
    }
}
