//! Commands that administer a running cluster.

pub mod cluster;
pub mod key;
pub mod queue;
pub mod settings;
pub mod stops;
pub mod token;
pub mod usage;

use mitr_client::api::Receipt;

use crate::output::{self, Exit};

/// Says what was done, or prints the record's place as JSON.
pub fn done(json: bool, what: impl std::fmt::Display, receipt: &Receipt) -> anyhow::Result<Exit> {
    if json {
        output::json(receipt)?;
    } else {
        output::say(output::visible(&format!("{what} (record {})", receipt.seq)))?;
    }
    Ok(Exit::Yes)
}
