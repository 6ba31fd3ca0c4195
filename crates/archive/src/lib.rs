//! Moves the journal's old records into a folder or an S3 bucket. `docs/archive.md` is its manual.
//!
//! The leader writes each segment and records it. Every node then reads it back before it drops its own copy.

mod archiver;
mod bucket;
mod dropping;
mod notes;
mod orders;
mod writing;

pub use archiver::{Archiver, Trouble};
pub use bucket::Buckets;
pub use notes::{Stores, url};
