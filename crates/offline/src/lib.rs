//! Trying a policy with no cluster: cases, recorded sessions, and a first draft. Calls go through the real engine.

pub mod cases;
mod lines;
mod lists;
mod memory_log;
mod refusal;
mod sandbox;
pub mod starter;
pub mod traces;

pub use lines::lines;
pub use sandbox::Sandbox;
