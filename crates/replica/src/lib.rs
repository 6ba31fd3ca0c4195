//! The state, the journal and the engine on Raft: a node without its API.
//!
//! A real node and the simulation both run a [`Replica`], on the disk and the surroundings that they give it.

mod dropping;
mod erasing;
mod files;
mod founding;
mod machine;
mod members;
mod mend;
mod question;
mod raft_log;
mod replica;
mod roster;
mod upkeep;

pub use files::Files;
pub use founding::{Past, found};
pub use machine::{Store, Watcher};
pub use replica::{End, Opened, Replica};
