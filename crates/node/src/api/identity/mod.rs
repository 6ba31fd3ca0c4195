//! Callers that an issuer vouches for. `mitr-identity` says who they are, and these files make them the cluster's.

pub(super) mod credentials;
pub(super) mod issuers;
pub(super) mod sign_in;
mod store;
mod subjects;
