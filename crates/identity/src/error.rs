/// Why an issuer's word is not taken. A message never quotes a claim's value, which may be personal data.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// An issuer's settings, or a step of a sign-in, are wrong.
    #[error("{0}")]
    BadRequest(String),
    #[error("the JWT is malformed: {0}")]
    Malformed(&'static str),
    #[error("the JWT is unsigned")]
    Unsigned,
    #[error("the JWT's algorithm is not accepted, or is not that of its key")]
    Algorithm,
    #[error("the JWT's key is not among its issuer's keys")]
    UnknownKey,
    #[error("the JWT's signature is wrong")]
    Signature,
    #[error("the JWT has expired")]
    Expired,
    #[error("the JWT is not valid yet")]
    Early,
    #[error("the JWT's issuer is not trusted for this")]
    Issuer,
    #[error("the JWT is for another audience")]
    Audience,
    #[error("the provider's answer belongs to another sign-in")]
    OtherSignIn,
    #[error("the provider refused the sign-in: {0}")]
    Refused(String),
    #[error("the issuer knows you, but no grant matches your claims")]
    NoGrant,
    #[error("the claim `{0}` {1}")]
    Claim(String, &'static str),
    #[error("the issuer cannot be used just now: {0}")]
    Unavailable(String),
}

impl Error {
    /// Whether other settings, or newer keys, could not change it.
    pub fn is_final(&self) -> bool {
        use Error::{Algorithm, Early, Expired, Malformed, Signature, Unsigned};
        matches!(self, Malformed(_) | Unsigned | Algorithm | Signature | Expired | Early)
    }

    pub(crate) fn bad(why: impl ToString) -> Error {
        Error::BadRequest(why.to_string())
    }
}
