//! `mitr journal tail`, and the cursor from which it resumes.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::Args;
use mitr_client::Client;
use mitr_client::api::{JournalRecord, SearchJournalRequest, WhoAmIRequest};
use serde::{Deserialize, Serialize};

use super::ocsf;
use super::read::{Members, page_from, print};
use crate::connection::Connection;
use crate::files::{self, Destination};
use crate::output::{self, Exit};

const RECORDS_BY_DEFAULT: u64 = 10;
const CURSOR_FORMAT: u32 = 1;
const OUTAGE_PAUSE: Duration = Duration::from_secs(1);

#[derive(Args)]
pub struct Tail {
    /// How many records to print [default: 10, or all for a new cursor]
    #[arg(short = 'n', long)]
    limit: Option<u64>,
    /// Keep printing new records, through any outage
    #[arg(short, long)]
    follow: bool,
    /// Start after the record that this file names, and keep it up to date
    #[arg(long, value_name = "FILE")]
    cursor: Option<PathBuf>,
    /// Print each record's line
    #[arg(long)]
    json: bool,
    /// Print each record as an OCSF API Activity event
    #[arg(long, conflicts_with = "json")]
    ocsf: bool,
    #[command(flatten)]
    connection: Connection,
}

/// The last record that was printed.
#[derive(Serialize, Deserialize, PartialEq)]
struct Cursor {
    format: u32,
    seq: u64,
    sha256: String,
}

impl Cursor {
    fn at(JournalRecord { seq, record, .. }: &JournalRecord) -> anyhow::Result<Cursor> {
        let sha256 = Members::of(record)?.text("sha256").unwrap_or_default();
        Ok(Cursor { format: CURSOR_FORMAT, seq: *seq, sha256 })
    }

    fn read(path: &Path) -> anyhow::Result<Option<Cursor>> {
        if path.metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
            return Ok(None);
        }
        let cursor = serde_json::from_str::<Cursor>(&files::read_text(path)?).ok();
        let cursor = cursor.filter(|cursor| cursor.format == CURSOR_FORMAT);
        cursor.map(Some).with_context(|| format!("{} is no cursor that this release knows", path.display()))
    }

    fn write(&self, path: &Path) -> anyhow::Result<()> {
        files::replace(path, &format!("{}\n", serde_json::to_string(self)?))
    }
}

impl Tail {
    pub fn run(self) -> anyhow::Result<Exit> {
        let mut last = self.cursor.as_deref().map(Cursor::read).transpose()?.flatten();
        // A cursor that cannot be written would repeat a page at each start.
        Destination::new(self.cursor.as_deref())?;
        self.connection.run(async |client| {
            let (mut first, mut told) = (None, None);
            loop {
                let Err(error) = self.print_on(&client, &mut first, &mut last).await else {
                    return Ok(Exit::Yes);
                };
                let outage = error.downcast_ref::<mitr_client::Error>().filter(|error| {
                    matches!(
                        error.kind,
                        mitr_client::ErrorKind::Unavailable | mitr_client::ErrorKind::TooMany
                    )
                });
                let Some(outage) = outage.filter(|_| self.follow) else { return Err(error) };
                let place = Some(last.as_ref().map(|last| last.seq));
                if std::mem::replace(&mut told, place) != place {
                    output::note(format!("still following: {}", outage.message));
                }
                tokio::time::sleep(OUTAGE_PAUSE).await;
            }
        })
    }

    /// Prints the records after `last`, or else from `first`, which it sets once.
    async fn print_on(
        &self,
        client: &Client,
        first: &mut Option<u64>,
        last: &mut Option<Cursor>,
    ) -> anyhow::Result<()> {
        let (from, limit) = (last.as_ref().map(|last| last.seq), Some(1));
        // It fails at a node that cannot catch up, whose journal may only seem to lack the cursor's record.
        if last.is_some() {
            client.call(WhoAmIRequest {}).await?;
        }
        let page = client.call(SearchJournalRequest { from, limit, ..Default::default() }).await?;
        if let Some(last) = last {
            ensure!(
                page.records.first().map(Cursor::at).transpose()?.as_ref() == Some(last),
                "this journal does not have the cursor's record {}: it is another cluster's, was restored from \
                before it, or has retired it. Remove the cursor's file, and give -n",
                last.seq
            );
        }
        let count = self.limit.unwrap_or(if self.cursor.is_some() { u64::MAX } else { RECORDS_BY_DEFAULT });
        let first = *first.get_or_insert(page.size.saturating_sub(count));
        if last.is_none() && count == 0 {
            *last = page.records.first().map(Cursor::at).transpose()?;
            self.save(last.as_ref())?;
        }
        loop {
            let from = last.as_ref().map_or(first, |last| last.seq + 1);
            if !self.follow && from >= page.size {
                return Ok(());
            }
            let records = page_from(client, from, (!self.follow).then_some(page.size)).await?;
            if let Some(next) = records.first().filter(|next| last.is_some() && next.seq > from) {
                output::note(format!(
                    "records {from} to {} were retired before they were printed",
                    next.seq - 1
                ));
            }
            for record in &records {
                if self.ocsf { output::json(&ocsf::event(record)?)? } else { print(record, self.json)? }
            }
            if let Some(record) = records.last() {
                io::stdout().flush()?;
                self.save(Some(last.insert(Cursor::at(record)?)))?;
            }
        }
    }

    fn save(&self, last: Option<&Cursor>) -> anyhow::Result<()> {
        last.zip(self.cursor.as_deref()).map_or(Ok(()), |(cursor, path)| cursor.write(path))
    }
}
