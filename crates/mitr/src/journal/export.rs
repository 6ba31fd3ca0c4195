//! Copies for outsiders: the whole journal, or an extract.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{anyhow, ensure};
use clap::{Args, Subcommand};
use mitr_client::api::{
    AwaitCheckpointRequest, ContinueExportRequest, ShowArchiveRequest, StartExportRequest,
};
use mitr_ledger::checkpoint::Note;
use mitr_ledger::{line, records};
use serde_json::json;

use super::read::{self, Filter};
use super::shared;
use crate::connection::{Connection, LONG_TIMEOUT};
use crate::files::Destination;
use crate::output::{self, Exit};

/// A node reads every chosen decision before it records the export.
const LISTING_TIME: Duration = Duration::from_secs(600);

#[derive(Args)]
struct Target {
    /// The file to write, in place of the standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print the summary as JSON
    #[arg(long, requires = "output")]
    json: bool,
}

impl Target {
    fn done(&self, destination: Destination, count: u64, what: &str) -> anyhow::Result<Exit> {
        destination.finish()?;
        match &self.output {
            Some(path) if self.json => output::json(&json!({"file": path.to_string_lossy(), what: count}))?,
            Some(path) => output::say(format!("wrote {count} {what} to {}", path.display()))?,
            None => {}
        }
        Ok(Exit::Yes)
    }
}

#[derive(Args)]
pub struct Journal {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    connection: Connection,
}

impl Journal {
    pub fn run(self) -> anyhow::Result<Exit> {
        let mut destination = Destination::new(self.target.output.as_deref())?;
        self.connection.run(async |client| {
            let note: Note =
                client.call(AwaitCheckpointRequest {}).await?.note.parse().map_err(|why| anyhow!("{why}"))?;
            let client = client.with_timeout(LONG_TIMEOUT);
            let mut page = read::page_from(&client, 0, Some(note.checkpoint.size)).await?;
            let (size, mut first, mut last) = (note.checkpoint.size, 0, String::new());
            if page.first().is_some_and(|record| record.seq > 0) {
                let archive = client.call(ShowArchiveRequest { preface: true }).await?;
                destination.write(&archive.preface.unwrap_or_default())?;
                (first, page) = (archive.first, Vec::new());
            }
            let mut written = first;
            let progress = shared::progress(size, "{pos} of {len} records")?;
            while written < size {
                let mut lines = String::new();
                if page.is_empty() {
                    page = read::page_from(&client, written, Some(size)).await?;
                }
                for record in page.drain(..) {
                    ensure!(record.seq == written, "record {written} was retired meanwhile; export again");
                    lines.extend([&record.record, "\n"]);
                    (written, last) = (written + 1, record.record);
                }
                destination.write(&lines)?;
                progress.set_position(written);
            }
            progress.finish_and_clear();
            // On a busy cluster, unsigned records stand between a checkpoint and its own record. This leaves them out.
            let closing =
                line::checkpoint_after(last.as_bytes(), &records::fields(&records::Checkpoint::from(note)));
            destination.write(&(String::from_utf8(closing.map_err(|why| anyhow!("{why}"))?)? + "\n"))?;
            self.target.done(destination, size + 1 - first, "records")
        })
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Write chosen decisions with their proofs, for a reader who may see no others
    #[command(
        after_help = "Example:\n  mitr audit export -o audit.jsonl --agent clerk-1 --since 2026-01-01\n  \
                            python iss_verifier.py --ledger audit.jsonl"
    )]
    Export(Extract),
}

#[derive(Args)]
pub struct Extract {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    filter: Filter,
    /// Add the detached texts that are still kept; a verifier checks them against their hashes
    #[arg(long)]
    texts: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Command {
    pub fn run(self) -> anyhow::Result<Exit> {
        let Command::Export(Extract { target, filter, texts, connection }) = self;
        let Filter { since, until, agent, session, tool, verdict } = filter;
        let mut destination = Destination::new(target.output.as_deref())?;
        connection.run(async |client| {
            // A short call first, so that a cluster that is down is not waited for.
            client.call(AwaitCheckpointRequest {}).await?;
            let request = StartExportRequest {
                since,
                until,
                agent,
                session,
                tool,
                verdict,
                texts: texts.then_some(true),
            };
            let mut page = client.with_timeout(LISTING_TIME).call(request).await?;
            let progress = shared::progress(page.count, "{pos} lines")?;
            destination.write(&page.lines)?;
            while let Some(next) = page.next {
                page = client.with_timeout(LONG_TIMEOUT).call(ContinueExportRequest { next }).await?;
                destination.write(&page.lines)?;
                progress.inc(page.lines.lines().count() as u64);
            }
            progress.finish_and_clear();
            target.done(destination, page.count, "decisions")
        })
    }
}
