//! Turns a call and a view of the state into a proposal.
//!
//! Nothing here touches a network, a file or a clock: the time and the state come from the [`mitr_state::View`].

mod advice;
mod decide;
mod driver;
mod error;
mod keys;
mod loaded;
mod receipt;
mod repairs;
mod report;
mod request;
mod screens;
mod sight;

pub use advice::{proof_parts, retry_of};
pub use decide::{Step, Ticket};
pub use driver::{Driver, DriverError};
pub use error::Error;
pub use keys::Gate;
pub use loaded::Loaded;
pub use mitr_policy::{Bundle, Diagnostics};
pub use mitr_solver::Prover;
pub use receipt::screened;
pub use report::Reported;
pub use request::Call;
