//! The replicated state: commands, guards and effects.
//!
//! A node decides from a [`View`] of its own copy, which notes each read as a guard. Every replica then
//! calls [`State::apply`] in log order: if a guard fails nothing changes, and the node decides again.
//! Nothing here reads a clock, a file or a random number, so all replicas stay equal.
//!
//! At version 1 the other replicas may run release 0.1. So whatever that release does not do is behind a check of
//! [`State::version`].

mod admin;
mod approval;
mod budget;
mod callers;
mod candidate;
mod caps;
mod decide;
mod erasure;
mod expiry;
mod facts;
mod guard;
mod hash;
mod hold;
mod list;
mod positions;
mod rejection;
mod report;
mod requests;
mod session;
mod state;
#[cfg(test)]
mod tests;
mod view;
mod weight;

pub use facts::{Facts, Recalled};
pub use hash::Hasher;
pub use state::{Journal, State};
pub use view::View;
