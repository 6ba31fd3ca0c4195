//! Replays and explains a journal, from its records alone.
//!
//! This crate cannot import `mitr-state`, so a fault in the state machine cannot hide in its own check.

mod explain;
mod records;
mod replay;

pub use explain::Explained;
pub use replay::Replay;
