//! Turns a call and a view of the state into a proposal.
//!
//! [`Gate::judge`] screens a call and applies the rules. [`Judged::conclude`] proves it and advises on it, and may run
//! on another thread. Nothing here touches a network, a file or a clock: the time and the state come from the view.

mod advice;
mod candidate;
mod conclude;
mod detached;
mod error;
mod guarded_view;
mod judge;
mod keys;
mod lists;
mod loaded;
mod masks;
mod offer;
mod preview;
mod receipt;
mod repairs;
mod report;
mod request;
mod screens;
mod taint;
mod untaught;
mod ways;

pub use advice::retry_of;
pub use candidate::{Actual, Pair};
pub use conclude::Effort;
pub use detached::Texts;
pub use error::Error;
pub use guarded_view::timestamp;
pub use judge::{Judged, Stage};
pub use keys::Gate;
pub use lists::usable_until;
pub use loaded::{Loaded, Ticket};
pub use masks::mask_notice;
pub use mitr_policy::json::Loss;
pub use mitr_policy::{Bundle, Diagnostics, List, Unusable};
pub use mitr_solver::Prover;
pub use receipt::{screened, screened_text};
pub use report::{Remarks, Reported};
pub use request::ToolCall;
pub use screens::personal_data;
