//! `mitr list`.

mod changes;
pub mod file;

use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::{Args, Subcommand};
use mitr_client::Client;
use mitr_client::api::{DropListRequest, KeyList, ShowListsRequest};
use mitr_lists::Keys;
use serde::Serialize;

use self::changes::Counts;
use crate::connection::{Group, LONG_TIMEOUT};
use crate::output::{self, Exit};

#[derive(Args)]
pub struct List {
    #[command(flatten)]
    group: Group<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Make a list hold just the keys in a file, sending only the changes
    Load(Load),
    /// Show each list's state, size and version. Exits 1 if a declared one is not ready
    #[command(after_help = "Example:\n  mitr list show")]
    Show,
    /// Remove a list's rows, so that every look-up in it is unknown
    #[command(after_help = "Example:\n  mitr list drop sanctioned")]
    Drop { name: String },
}

#[derive(Args)]
#[command(after_help = "Examples:\n  mitr list load sanctioned accounts.txt\n  \
    mitr list load sanctioned export.csv --column 'Account number' --dry-run")]
struct Load {
    name: String,
    /// CSV, or one key a line; - is the standard input
    file: PathBuf,
    #[command(flatten)]
    layout: file::Layout,
    /// Load it even if it holds no key
    #[arg(long)]
    allow_empty: bool,
    /// Only count the changes
    #[arg(long)]
    dry_run: bool,
}

#[derive(Serialize)]
struct Loaded<'a> {
    name: &'a str,
    version: Option<u64>,
    rows: u64,
    added: u64,
    removed: u64,
    hash: String,
}

impl List {
    pub fn run(self) -> anyhow::Result<Exit> {
        let Group { command, json, connection } = self.group;
        connection.run(async |client| match command {
            Command::Load(load) => load.run(&client, json).await,
            Command::Show => show(&client, json).await,
            Command::Drop { name } => {
                let receipt = client.call(DropListRequest { name: name.clone() }).await?;
                match json {
                    true => output::json(&receipt)?,
                    false => output::say(format!("Dropped {name} at record {}.", receipt.seq))?,
                }
                Ok(Exit::Yes)
            }
        })
    }
}

impl Load {
    async fn run(self, client: &Client, json: bool) -> anyhow::Result<Exit> {
        let (name, lists) = (self.name.as_str(), client.call(ShowListsRequest {}).await?.lists);
        let list = lists.into_iter().find(|list| list.name == name && list.keys.is_some()).with_context(|| {
            format!("neither the active policy nor a candidate declares a list `{name}`; `mitr list show` has them all")
        })?;
        let keys =
            list.keys.as_deref().and_then(Keys::named).context("this list needs a later release of mitr")?;
        let rows = file::read(&self.file, &self.layout, keys, list.column.as_deref())?;
        ensure!(
            rows.count > 0 || self.allow_empty,
            "{} holds no key; if that is meant, add --allow-empty",
            self.file.display()
        );
        let client = client.with_timeout(LONG_TIMEOUT);
        let (Counts { added, removed }, version) = changes::send(&client, &list, &rows, self.dry_run).await?;
        let loaded =
            Loaded { name, version, rows: rows.count, added, removed, hash: hex::encode(rows.sha256()) };
        if json {
            return output::json(&loaded).map(|()| Exit::Yes);
        }
        output::say(format!(
            "{name}: {} rows, {added} added, {removed} removed ({})",
            rows.count, loaded.hash
        ))?;
        output::say(
            version
                .map_or("Not loaded: this was a dry run.".into(), |seq| format!("Loaded as version {seq}.")),
        )?;
        Ok(Exit::Yes)
    }
}

async fn show(client: &Client, json: bool) -> anyhow::Result<Exit> {
    let answer = client.call(ShowListsRequest {}).await?;
    let are_ready = answer.lists.iter().all(|list| list.state == "ready" || list.keys.is_none());
    if json {
        output::json(&answer)?;
    } else if answer.lists.is_empty() {
        output::say("The policy declares no list.")?;
    } else {
        let row = |KeyList { name, state, keys, version, loaded, rows, expires, .. }| {
            let [keys, version, loaded, expires] =
                [keys, version.map(|it| it.to_string()), loaded, expires].map(|it| it.unwrap_or("-".into()));
            [name, state, keys, rows.to_string(), version, loaded, expires]
        };
        output::table(
            ["LIST", "STATE", "KEYS", "ROWS", "VERSION", "LOADED", "EXPIRES"],
            answer.lists.into_iter().map(row),
        )?;
    }
    Ok(are_ready.into())
}
