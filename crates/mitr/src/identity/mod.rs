//! Issuers, and signing in through them.

pub mod issuer;
pub mod login;
pub mod sessions;
