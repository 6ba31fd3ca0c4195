//! The journal and its proofs. `docs/journal.md` defines the formats.
//!
//! This crate knows neither Raft nor the policy language.

mod error;
mod head;
mod index;
mod journal;
pub mod line;
mod mend;
pub mod tree;

pub use error::{Error, Result};
pub use head::{Head, Point};
pub use index::{Index, Page, Query, Record};
pub use journal::Journal;
pub use mend::{Mender, ends_at, scan};

/// A SHA-256 or Streebog-256 digest.
pub type Hash = [u8; 32];
