//! Every operation of the gate, with its retries, over a [`Log`] that is given to it.
//!
//! A node, `policy test`, `policy replay` and the simulation all run this [`Engine`]. It opens no socket or file, and
//! reads no wall clock.

pub mod act;
mod approvals;
mod callers;
mod calls;
mod candidate;
mod caps;
mod clock;
mod engine;
mod erasure;
mod error;
mod holds;
mod host;
mod keys;
mod lists;
mod log;
mod members;
mod policies;
mod recheck;
mod rotation;
mod settings;
mod stops;
pub mod token;
mod tries;
mod versions;

pub use callers::NewCaller;
pub use caps::{AgentUsage, BudgetUsage, Sessions, Usage};
pub use engine::Engine;
pub use error::{Class, Error};
pub use holds::{HoldsPage, Signing};
pub use host::{Event, Host, Inline, Job};
pub use keys::ListedKey;
pub use lists::{ListPart, ListStanding};
pub use log::{Committed, Log, Outage, Release};
pub use members::{NewMember, next_name};
pub use mitr_signature::{Key, Proof};
pub use policies::{Applied, NewPolicy};
pub use recheck::Rechecked;
pub use rotation::{Issued, NewRotation};
pub use stops::{Halt, Stops, Target};
