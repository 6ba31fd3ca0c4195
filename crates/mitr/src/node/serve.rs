//! `mitr serve`.

use std::io::{IsTerminal, stderr};
use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use tracing_subscriber::EnvFilter;

use crate::output::Exit;

#[derive(Args)]
#[command(after_help = "\
Example:
  mitr serve cluster/n1

The log goes to the standard error, as JSON Lines unless that is a terminal. MITR_LOG sets its level.
MITR_CALENDARS (URLs split by commas, or none) overrides the node's OpenTimestamps calendars.")]
pub struct Serve {
    /// The node's folder, as `mitr init` wrote it
    dir: PathBuf,
    /// Keep the cluster at its version while this process runs, so that the last release can still open DIR
    #[arg(long)]
    pin: bool,
}

impl Serve {
    pub fn run(self) -> anyhow::Result<Exit> {
        start_log("info")?;
        mitr_node::serve(&self.dir, mitr_node::Options { pin: self.pin })?;
        Ok(Exit::Yes)
    }
}

/// openraft reports each failed heartbeat as an error; the node reports once that a peer is out of reach.
/// z3 logs each term that it frees, even while a thread ends and can no longer log.
pub fn start_log(level: &str) -> anyhow::Result<()> {
    let wanted = std::env::var("MITR_LOG").unwrap_or_else(|_| level.into());
    let filter = EnvFilter::try_new(format!("openraft=off,sled=off,z3=off,{wanted}"))
        .context("cannot use MITR_LOG")?;
    let log =
        tracing_subscriber::fmt().with_env_filter(filter).with_writer(stderr).log_internal_errors(false);
    if stderr().is_terminal() {
        log.with_target(false).init();
    } else {
        log.json().flatten_event(true).init();
    }
    Ok(())
}
