//! Between version 1 and the latest.
//!
//! Going up loses nothing. Going down drops the fields that version 1 lacks, so a cluster of that version acts as
//! release 0.1 does, and it fails for a change that version 1 cannot hold at all.

mod command;
mod image;
mod same;
