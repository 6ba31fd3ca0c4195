//! A node of the gate: a replica, wired to the disk and the network, with its API, console and background tasks.

mod admission;
mod api;
mod audit;
mod certificates;
mod config;
mod connections;
mod console;
mod error;
mod folder;
mod listener;
mod metrics;
mod node;
mod notices;
mod probes;
mod run;
mod secrets;
pub mod setup;
mod shares;
mod workers;

pub use config::Timing;
pub use run::{Options, serve};
