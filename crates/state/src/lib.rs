//! The replicated state: commands, guards and effects.
//!
//! A node decides from a [`View`] of its own copy, which notes each read as a guard. Every replica then
//! calls [`State::apply`] in log order: if a guard fails nothing changes, and the node decides again.
//! Nothing here reads a clock, a file or a random number, so all replicas stay equal.

mod admin;
mod amount;
mod budget;
mod command;
mod decide;
mod expiry;
mod guard;
mod hold;
mod outcome;
mod report;
mod requests;
mod session;
mod settings;
mod state;
#[cfg(test)]
mod tests;
mod time;
mod view;

pub use admin::{Caller, CallerKind, Change, Cluster, Member, Scope, StoredPolicy};
pub use amount::Amount;
pub use budget::{Spend, Window};
pub use command::{Action, Command, Digest, Proposal};
pub use decide::{Decision, Identity, Proof, Ruling};
pub use guard::Basis;
pub use hold::{HeldCall, Hold, HoldId, Signature};
pub use outcome::{Decided, Outcome, Receipt, Rejection, Verdict};
pub use report::{Lesson, Report};
pub use requests::Attempt;
pub use session::{FactKey, SessionKey};
pub use settings::{Limit, Settings};
pub use state::{Image, Journal, State};
pub use time::Time;
pub use view::View;
