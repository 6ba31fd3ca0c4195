//! Telling people of holds.

pub mod exec;
pub mod webhook;
