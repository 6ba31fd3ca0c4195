//! The journal and its proofs. `docs/journal.md` defines the formats.
//!
//! This crate knows neither Raft nor the policy language.

pub mod checkpoint;
mod error;
mod extract;
mod head;
mod history;
mod holds;
mod index;
mod journal;
mod keys;
pub mod line;
mod local;
mod mend;
mod preface;
pub mod records;
mod seek;
pub mod segment;
pub mod stamp;
pub mod texts;
mod time;
pub mod tree;
pub mod verify;

pub use error::{Error, Result};
pub use extract::Extract;
pub use head::{Head, Point};
pub use history::{Anchor, History, Seal};
pub use index::{Index, Page, Query, Record};
pub use journal::Journal;
pub use keys::Voters;
pub use local::Local;
pub use mend::{Mender, ends_at, forget_mending, scan};
pub use preface::Preface;
pub use seek::find_line;
pub use time::micros;

/// A SHA-256 or Streebog-256 digest.
pub type Hash = [u8; 32];
