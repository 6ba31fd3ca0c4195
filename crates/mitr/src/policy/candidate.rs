//! A policy that runs beside the active one.

use std::path::PathBuf;

use clap::Args;
use mitr_client::Client;
use mitr_client::api::{
    Difference, DropCandidateRequest, PromotePolicyRequest, ShowCandidateRequest, StartCandidateRequest,
};

use super::check::counted;
use super::live::{Activation, read_bundle, send_file};
use crate::connection::Connection;
use crate::output::{self, Exit};

const RECORDS_SHOWN: usize = 3;

#[derive(Args)]
#[command(after_help = "Examples:\n  mitr policy candidate next.yaml\n  mitr policy candidate --drop")]
pub struct Candidate {
    /// It replaces any other candidate
    #[arg(required_unless_present = "drop")]
    file: Option<PathBuf>,
    /// End the candidate
    #[arg(long, conflicts_with = "file")]
    drop: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Candidate {
    pub fn run(self) -> anyhow::Result<Exit> {
        let Some(file) = &self.file else {
            let receipt =
                self.connection.run(async |client| Ok(client.call(DropCandidateRequest {}).await?))?;
            match self.json {
                true => output::json(&receipt)?,
                false => output::say(format!("Dropped the candidate at record {}.", receipt.seq))?,
            }
            return Ok(Exit::Yes);
        };
        let bundle = read_bundle(file)?;
        let request = StartCandidateRequest { source: bundle.source.clone(), files: bundle.schemas.clone() };
        let Some(answer) =
            send_file(&self.connection, bundle, async |client: &Client| client.call(request).await)?
        else {
            return Ok(Exit::No);
        };
        if self.json {
            output::json(&answer)?;
        } else {
            output::say(answer.diff_text.trim_end())?;
            output::say(format!("{} ({}) now runs beside the active policy.", answer.name, answer.hash))?;
            output::say("`mitr policy differences` shows where their verdicts differ.")?;
        }
        Ok(Exit::Yes)
    }
}

#[derive(Args)]
#[command(after_help = "Example:\n  mitr policy differences")]
pub struct Differences {
    /// Print JSON, with the last ten records of each kind
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Differences {
    pub fn run(self) -> anyhow::Result<Exit> {
        let it = self.connection.run(async |client| Ok(client.call(ShowCandidateRequest {}).await?))?;
        if self.json {
            return output::json(&it).map(|()| Exit::Yes);
        }
        output::say(format!("Candidate {} ({}), since {}", output::visible(&it.name), it.hash, it.started))?;
        let compared = counted(it.compared as usize, "call");
        output::say(format!("{compared} compared: {} differed. {} skipped.", it.differed, it.skipped))?;
        if !it.differences.is_empty() {
            let row = |Difference { tool, active, candidate, rules, calls, latest }| {
                let latest: Vec<_> = latest.iter().take(RECORDS_SHOWN).map(u64::to_string).collect();
                [calls.to_string(), tool, active, candidate, rules.join(", "), latest.join(" ")]
            };
            output::say("")?;
            let head = ["CALLS", "TOOL", "ACTIVE", "CANDIDATE", "RULES", "LAST RECORDS"];
            output::table(head, it.differences.into_iter().map(row))?;
            output::say("\n`mitr journal explain RECORD` shows one of the calls.")?;
        }
        Ok(Exit::Yes)
    }
}

#[derive(Args)]
#[command(after_help = "Examples:\n  mitr policy promote\n  mitr policy promote 3f9a1c --allow-looser")]
pub struct Promote {
    /// Only if the candidate's hash starts so
    hash: Option<String>,
    #[command(flatten)]
    how: Activation,
}

impl Promote {
    pub fn run(self) -> anyhow::Result<Exit> {
        let (hash, how) = (self.hash.unwrap_or_default(), self.how);
        let request =
            |dry_run| PromotePolicyRequest { hash: hash.clone(), allow_looser: how.allow_looser, dry_run };
        let answer = how.connection.run(async |client| {
            // This finds out quickly whether the cluster and a candidate are there at all.
            client.call(ShowCandidateRequest {}).await?;
            Ok(how.send(&client, request).await?)
        })?;
        how.print(&answer)
    }
}
