//! Asking the cluster to sign or seal its journal now.

use std::time::Duration;

use clap::Args;
use mitr_client::api::{AwaitCheckpointRequest, SealJournalRequest};

use super::anchor;
use crate::connection::Connection;
use crate::output::{self, Exit};

/// A node waits for a checkpoint, and then for the calendars.
const PATIENCE: Duration = Duration::from_secs(45);

#[derive(Args)]
pub struct Checkpoint {
    /// Print JSON, with the note's size and root
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Checkpoint {
    pub fn run(self) -> anyhow::Result<Exit> {
        let checkpoint =
            self.connection.run(async |client| Ok(client.call(AwaitCheckpointRequest {}).await?))?;
        if self.json {
            output::json(&checkpoint)?;
        } else {
            output::raw(&checkpoint.note)?;
        }
        Ok(Exit::Yes)
    }
}

#[derive(Args)]
pub struct Seal {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Seal {
    pub fn run(self) -> anyhow::Result<Exit> {
        let seal = self
            .connection
            .run(async |client| Ok(client.with_timeout(PATIENCE).call(SealJournalRequest {}).await?))?;
        if seal.anchors.is_empty() {
            output::note("no calendar has taken the seal yet; the leader keeps trying those that are set");
        }
        if self.json {
            output::json(&seal)?;
        } else {
            anchor::table(&[seal])?;
        }
        Ok(Exit::Yes)
    }
}
