//! OpenID Connect and JWTs: who an issuer says that a caller is.
//!
//! An [`Issuer`] is what an administrator set up. A [`Provider`] keeps that issuer's keys, and turns an agent's JWT or
//! a person's sign-in into an [`Identity`]. Nothing here knows the cluster or its callers.

mod claims;
mod error;
mod fetch;
mod issuer;
mod jwt;
mod keys;
mod provider;
mod providers;
mod sign_in;

pub use claims::Identity;
pub use error::Error;
pub use issuer::{Grant, Issuer, Kind};
pub use jwt::{Expected, Jwt};
pub use keys::KeySet;
pub use provider::{Health, Provider};
pub use providers::{Providers, Stored};
pub use sign_in::{LOOPBACK_PATH, Ticket};

/// SHA-256, as text that is safe in a URL or a file's name.
pub fn digest(text: &str) -> String {
    use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
    BASE64_URL_SAFE_NO_PAD.encode(ring::digest::digest(&ring::digest::SHA256, text.as_bytes()))
}
