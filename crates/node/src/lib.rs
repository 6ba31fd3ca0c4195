//! A node of the gate. It is the only crate that joins the others: it applies commits and serves the API.

mod api;
mod audit;
mod commit;
mod config;
mod console;
mod folder;
mod front;
mod members;
mod mend;
mod metrics;
mod node;
mod peer;
mod record;
mod replica;
mod run;
pub mod setup;
mod token;
mod workers;

pub use config::Timing;
pub use run::serve;
