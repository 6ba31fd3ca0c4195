//! `mitr journal archive`, `retire` and `erase`.

use clap::{ArgGroup, Args};
use mitr_client::api::{
    ArchiveStatus, EraseTextsRequest, RetireSegmentsRequest, ShowArchiveRequest, StartArchiveRequest,
};

use crate::admin::{done, seconds};
use crate::connection::{Connection, LONG_TIMEOUT};
use crate::output::{self, Exit};

#[derive(Args)]
pub struct Archive {
    /// A folder that every node has, as file:///srv/mitr-archive, or a bucket, as s3://bucket/folder
    #[arg(long, value_name = "URL")]
    to: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Archive {
    pub fn run(self) -> anyhow::Result<Exit> {
        self.connection.run(async |client| match self.to {
            None => show(&client.call(ShowArchiveRequest::default()).await?, self.json),
            Some(url) => {
                let receipt =
                    client.with_timeout(LONG_TIMEOUT).call(StartArchiveRequest { url: url.clone() }).await?;
                done(self.json, format_args!("the journal is archived to {url}"), &receipt)
            }
        })
    }
}

fn show(status: &ArchiveStatus, json: bool) -> anyhow::Result<Exit> {
    let ArchiveStatus {
        url, segments, retired_segments, first, archived, node, local_first, trouble, ..
    } = status;
    match url {
        _ if json => output::json(status)?,
        None => output::say("There is no archive. `mitr journal archive --to URL` starts one.")?,
        Some(url) => {
            let lines = [
                Some(format!("The archive is {url}.")),
                Some(format!("{segments} segments were written, with the records before {archived}.")),
                (*first > 0)
                    .then(|| format!("{retired_segments} are retired, with the records before {first}.")),
                Some(format!("{node} keeps the records from {local_first} on.")),
                trouble.as_ref().map(|why| format!("Its work for the archive waits: {why}")),
            ];
            lines.iter().flatten().try_for_each(|line| output::say(output::visible(line)))?;
        }
    }
    Ok(trouble.is_none().into())
}

#[derive(Args)]
pub struct Retire {
    /// The age that all of a segment's records must have, such as 2557d for seven years
    #[arg(long, value_name = "TIME", value_parser = seconds::<u64>)]
    older_than: u64,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Retire {
    pub fn run(self) -> anyhow::Result<Exit> {
        let request = RetireSegmentsRequest { older_than_s: self.older_than };
        let retired = self
            .connection
            .run(async |client| Ok(client.with_timeout(LONG_TIMEOUT).call(request).await?))?;
        if self.json {
            output::json(&retired)?;
        } else {
            let (segments, first, seq) = (retired.segments, retired.first, retired.seq);
            output::say(format!(
                "{segments} segments are retired; the journal now starts at {first} (record {seq})"
            ))?;
        }
        Ok(Exit::Yes)
    }
}

#[derive(Args)]
#[command(group(ArgGroup::new("whose").required(true).multiple(true).args(["session", "agent", "record"])))]
pub struct Erase {
    /// Of the sessions with this name
    #[arg(long, value_name = "NAME")]
    session: Option<String>,
    /// Of this agent's sessions
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Of this record; its session loses its facts and holds too
    #[arg(long, value_name = "SEQ", conflicts_with_all = ["session", "agent"])]
    record: Option<u64>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Erase {
    pub fn run(self) -> anyhow::Result<Exit> {
        let Self { session, agent, record, json, connection } = self;
        let request = EraseTextsRequest { session, agent, record };
        let receipt =
            connection.run(async |client| Ok(client.with_timeout(LONG_TIMEOUT).call(request).await?))?;
        receipt.notice.iter().for_each(output::note);
        done(json, "erased; each node now takes the texts from its files", &receipt)
    }
}
