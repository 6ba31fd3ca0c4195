//! `mitr cluster`.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::{Args, Subcommand};
use indicatif::{ProgressBar, ProgressStyle};
use mitr_client::api::{
    AcceptClockRequest, AddMemberRequest, BackupJournalRequest, BackupRequest, BackupTextsRequest, Member,
    PinVersionRequest, RemoveMemberRequest, RotateCheckpointKeyRequest, StatusRequest, StatusResponse,
    TransferRequest,
};
use mitr_client::{Client, ErrorKind};
use mitr_node::setup::{self, Backup, Place};
use serde_json::json;

use super::{done, made_or_waiting};
use crate::connection::{Group, LONG_TIMEOUT};
use crate::node::init::{Nodes, quoted, say_next_steps};
use crate::output::{self, Exit};

pub type Cluster = Group<Command>;

#[derive(Subcommand)]
pub enum Command {
    /// Show the members, as one node sees them; exits 1 if it sees no leader with a majority, or has no time
    #[command(after_help = "Example:\n  mitr cluster status")]
    Status,
    /// Write a new node's folder, with its certificate, and make it a member
    #[command(after_help = "\
Examples:
  mitr cluster add cluster --host d.example.com
  mitr cluster add cluster --host c.example.com --replace")]
    Add(Add),
    /// Remove a member for good
    #[command(after_help = "Example:\n  mitr cluster remove n2")]
    Remove { name: String },
    /// Hand the lead to a voter
    #[command(after_help = "Example:\n  mitr cluster transfer n3")]
    Transfer { name: String },
    /// Replace the key with which a member signs checkpoints
    #[command(after_help = "Example:\n  mitr cluster rotate-key n2")]
    RotateKey { name: String },
    /// Keep the cluster at its version, so that a node can go back to the last release
    #[command(after_help = "Example:\n  mitr cluster pin")]
    Pin,
    /// Let the cluster move to the highest version that all its members know
    #[command(after_help = "Example:\n  mitr cluster unpin")]
    Unpin,
    /// Believe clocks that are in doubt because they are far ahead; this cannot be undone
    #[command(after_help = "Example:\n  mitr cluster accept-clock")]
    AcceptClock,
    /// Copy the state, the cluster's key and the journal into a new folder
    #[command(after_help = "Example:\n  mitr cluster backup backup-1")]
    Backup { dir: PathBuf },
    /// Write a new cluster from a backup; it comes up frozen, with no holds
    #[command(after_help = "Example:\n  mitr cluster restore backup-1 new-cluster")]
    Restore {
        backup: PathBuf,
        /// Gets a folder for each node, and admin.token
        dir: PathBuf,
        #[command(flatten)]
        nodes: Nodes,
    },
}

#[derive(Args)]
pub struct Add {
    /// The folder that `mitr init` wrote, with ca.key
    dir: PathBuf,
    /// The new node's host [default: loopback]
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    /// Its client port; its peer port is 100 above [default: the first node's, or on loopback the next]
    #[arg(long)]
    port: Option<u16>,
    #[arg(long, value_name = "NAME")]
    region: Option<String>,
    /// It decides calls, but neither votes nor leads
    #[arg(long)]
    no_vote: bool,
    /// First remove the member at this host and port, if there is one. It must be out of reach
    #[arg(long)]
    replace: bool,
}

impl Cluster {
    pub fn run(self) -> anyhow::Result<Exit> {
        let Cluster { command, json, connection } = self;
        match command {
            Command::Status => {
                connection.run(async |client| status(&client.call(StatusRequest {}).await?, json))
            }
            Command::Add(add) => connection.run(async |client| add.run(&client, json).await),
            Command::Remove { name } => connection.run(async |client| {
                let receipt = client
                    .with_timeout(LONG_TIMEOUT)
                    .call(RemoveMemberRequest { name: name.clone() })
                    .await?;
                done(json, format_args!("removed {name}"), &receipt)
            }),
            Command::Transfer { name } => {
                connection.run(async |client| status(&client.call(TransferRequest { to: name }).await?, json))
            }
            Command::RotateKey { name } => connection.run(async |client| {
                let request = RotateCheckpointKeyRequest { name: name.clone() };
                let receipt = client.with_timeout(LONG_TIMEOUT).call(request).await?;
                done(json, format_args!("rotated the checkpoint key of {name}"), &receipt)
            }),
            Command::Pin | Command::Unpin => connection.run(async |client| {
                let pinned = matches!(command, Command::Pin);
                let receipt = client.call(PinVersionRequest { pinned }).await?;
                done(
                    json,
                    format_args!("{} the version", if pinned { "pinned" } else { "unpinned" }),
                    &receipt,
                )
            }),
            Command::AcceptClock => connection.run(async |client| {
                done(json, "accepted the clocks' time", &client.call(AcceptClockRequest {}).await?)
            }),
            Command::Backup { dir } => connection.run(async |client| backup(&client, &dir, json).await),
            Command::Restore { backup, dir, nodes } => {
                let founded = setup::restore(&backup, &dir, &nodes.layout())?;
                if json {
                    return output::json(&json!({"urls": founded.urls, "trust": founded.trust}))
                        .map(|()| Exit::Yes);
                }
                output::say(
                    "The cluster will come up frozen. Check what happened after the backup, then `mitr unfreeze --all`.",
                )?;
                say_next_steps(&dir, &founded)?;
                output::say(
                    "That hash is the restore's. They give it beside the genesis's, which they already have.",
                )?;
                Ok(Exit::Yes)
            }
        }
    }
}

fn status(status: &StatusResponse, json: bool) -> anyhow::Result<Exit> {
    let voters = || status.members.iter().filter(|member| member.voter);
    let led =
        status.leader.is_some() && 2 * voters().filter(|member| member.reachable).count() > voters().count();
    let decides = led && status.clock_doubt.is_none();
    if json {
        return output::json(status).map(|()| decides.into());
    }
    let or_dash = |text: Option<String>| text.unwrap_or_else(|| "-".into());
    let rows = status.members.iter().map(|member| {
        let leads = status.leader.as_ref() == Some(&member.name);
        [
            member.name.clone(),
            match (leads, member.voter) {
                (true, _) if led => "leader",
                (true, _) => "last leader",
                (false, true) => "voter",
                (false, false) => "non-voter",
            }
            .into(),
            member.address.clone(),
            or_dash(member.region.clone()),
            member.size.map_or("out of reach".into(), |size| size.to_string()),
            or_dash(member.round_trip_ms.map(|ms| format!("{ms:.1} ms"))),
            or_dash(member.release.clone()),
        ]
    });
    output::say(format!("cluster {}, term {}, as {} sees it", status.cluster, status.term, status.node))?;
    output::table(["NODE", "ROLE", "PEER ADDRESS", "REGION", "RECORDS", "ROUND TRIP", "RELEASE"], rows)?;
    // A node of release 0.1 does not tell the version.
    let version = status.cluster_version.max(1);
    output::say(match &status.held_back {
        Some(why) => format!("The cluster stays at version {version}: {why}."),
        None if status.pinned => format!("The cluster is pinned at version {version}."),
        None => format!("The cluster is at version {version}."),
    })?;
    exposed(status).into_iter().try_for_each(output::say)?;
    if !led {
        output::say("It sees no leader with a majority, so it decides nothing.")?;
    } else if let Some(doubt) = &status.clock_doubt {
        output::say(format!("It decides nothing: {doubt}."))?;
    }
    Ok(decides.into())
}

pub(super) fn exposed(status: &StatusResponse) -> Option<String> {
    let names = Some(status.exposed.join(", ")).filter(|names| !names.is_empty())?;
    Some(format!(
        "Others may have seen the tokens of these, who have yet to rotate them or enrol a key: {}. \
        A rotation counts once its overlap is over.",
        output::visible(&names)
    ))
}

impl Add {
    async fn run(self, client: &Client, json: bool) -> anyhow::Result<Exit> {
        let StatusResponse { cluster, next_name: name, members, .. } = client.call(StatusRequest {}).await?;
        let (first_port, has_hosts) = setup::first_place(&self.dir)?;
        ensure!(self.host.is_some() || !has_hosts, "this cluster's nodes have hosts; give --host");
        ensure!(
            !self.replace || self.host.is_some() || self.port.is_some(),
            "--replace needs the lost node's --host, or on loopback its --port"
        );
        let earlier = if self.host.is_some() { 0 } else { name.trim_start_matches('n').parse::<u16>()? - 1 };
        let port = self.port.unwrap_or(first_port.saturating_add(earlier));
        let (place, folder) = (Place { host: self.host, port, region: self.region }, self.dir.join(&name));
        let (address, key) =
            (place.peer_address()?, setup::write_joiner(&self.dir, &cluster, &name, &place)?);
        if self.replace
            && let Err(error) = vacate(client, &members, &address).await
        {
            std::fs::remove_dir_all(&folder)?;
            return Err(error);
        }
        let added =
            client.call(AddMemberRequest { name: name.clone(), address, key, voter: !self.no_vote }).await;
        // After a time-out or a conflict with its own first try, the member may exist all the same.
        if added
            .as_ref()
            .is_err_and(|error| !matches!(error.kind, ErrorKind::Unavailable | ErrorKind::Conflict))
        {
            std::fs::remove_dir_all(&folder)?;
        }
        let seq = made_or_waiting(added)?;
        if json {
            output::json(&json!({"name": name, "dir": folder, "url": place.url(), "seq": seq}))?;
        } else {
            let votes = if self.no_vote { "" } else { " It votes once it has caught up." };
            output::say(match seq {
                Some(seq) => format!("Added {name} at {} (record {seq}).{votes} Start it:", place.url()),
                None => {
                    format!("Wrote {name}, at {}.{votes} Start it once the change is signed:", place.url())
                }
            })?;
            output::say(format!("  mitr serve {}", quoted(folder.display())))?;
        }
        Ok(Exit::Yes)
    }
}

/// Removes the members at a peer address.
async fn vacate(client: &Client, members: &[Member], address: &str) -> anyhow::Result<()> {
    for Member { name, reachable, .. } in members.iter().filter(|it| it.address.eq_ignore_ascii_case(address))
    {
        ensure!(!reachable, "{name} still answers at {address}; stop it first, if it is to be replaced");
        let removed =
            client.with_timeout(LONG_TIMEOUT).call(RemoveMemberRequest { name: name.clone() }).await;
        let receipt = removed.with_context(|| format!("{name} is not removed yet, so no node is added"))?;
        output::note(format!("Removed {name} (record {}).", receipt.seq));
    }
    Ok(())
}

async fn backup(client: &Client, dir: &Path, json: bool) -> anyhow::Result<Exit> {
    let taken = client.with_timeout(LONG_TIMEOUT).call(BackupRequest {}).await?;
    let (mut backup, end) = (Backup::create(dir, &taken)?, taken.journal_bytes);
    let progress = ProgressBar::new(end)
        .with_style(ProgressStyle::with_template("journal {wide_bar} {bytes}/{total_bytes}")?);
    let client = client.with_timeout(LONG_TIMEOUT);
    while backup.offset < end {
        let piece = client.call(BackupJournalRequest { offset: backup.offset, end }).await?.data;
        ensure!(!piece.is_empty(), "the node's journal ends early; take the backup again");
        backup.extend_journal(&piece)?;
        progress.set_position(backup.offset);
    }
    let mut next = taken.has_texts.map(|_| 0);
    while let Some(from) = next {
        let piece = client.call(BackupTextsRequest { from, end: taken.journal_records }).await?.data;
        next = (!piece.is_empty()).then(|| backup.texts.append(&piece)).transpose()?;
    }
    backup.finish(&taken)?;
    progress.finish_and_clear();
    if json {
        output::json(&json!({"records": taken.journal_records, "bytes": end}))?;
    } else {
        output::say(format!(
            "Backed up {} records. {} holds the cluster's key: guard it.",
            taken.journal_records,
            dir.display()
        ))?;
        if taken.preface.is_some() {
            output::say("The older records are only in the archive: keep a copy of that too.")?;
        }
    }
    Ok(Exit::Yes)
}
