//! The policies that have been active.

use anyhow::Context;
use clap::Args;
use mitr_client::Client;
use mitr_client::api::{ListPoliciesRequest, ListPoliciesResponse, PastPolicy, RollBackPolicyRequest};

use super::live::Activation;
use crate::connection::Connection;
use crate::output::{self, Exit};

const HASH_CHARS_SHOWN: usize = 12;
/// Each may be a long record to read.
const PAGE: u32 = 5;

#[derive(Args)]
#[command(after_help = "Example:\n  mitr policy history --limit 5")]
pub struct History {
    /// How many, from the newest
    #[arg(long, default_value = "20")]
    limit: std::num::NonZero<usize>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

/// Newest first, until they are `enough` or all.
async fn newest(
    client: &Client,
    enough: impl Fn(&[PastPolicy]) -> bool,
) -> anyhow::Result<ListPoliciesResponse> {
    let mut found = ListPoliciesResponse::default();
    loop {
        let page = client.call(ListPoliciesRequest { from: found.next, limit: Some(PAGE) }).await?;
        found.policies.extend(page.policies);
        found.next = page.next;
        if found.next.is_none() || enough(&found.policies) {
            return Ok(found);
        }
    }
}

impl History {
    pub fn run(self) -> anyhow::Result<Exit> {
        let limit = self.limit.get();
        let mut found =
            self.connection.run(async |client| newest(&client, |found| found.len() >= limit).await)?;
        found.next = found.policies.get(limit).map(|policy| policy.seq).or(found.next);
        found.policies.truncate(limit);
        if self.json {
            return output::json(&found).map(|()| Exit::Yes);
        }
        let row = |PastPolicy { seq, hash, name, ts, by, promoted, rollback_to }| {
            let how = match rollback_to {
                Some(seq) => format!("rolled back to {seq}"),
                None if name.is_none() => "its record cannot be read".into(),
                None => if promoted { "promoted" } else { "applied" }.into(),
            };
            let [name, ts, by] = [name, ts, by].map(|it| it.unwrap_or("-".into()));
            [seq.to_string(), ts, name, hash.chars().take(HASH_CHARS_SHOWN).collect(), by, how]
        };
        output::table(
            ["RECORD", "TIME", "POLICY", "HASH", "BY", "HOW"],
            found.policies.into_iter().map(row),
        )?;
        found.next.into_iter().for_each(|_| output::note("There are older ones; raise --limit."));
        Ok(Exit::Yes)
    }
}

#[derive(Args)]
#[command(
    after_help = "Examples:\n  mitr policy rollback --dry-run\n  mitr policy rollback 41 --allow-looser"
)]
pub struct Rollback {
    /// From `mitr policy history` [default: the policy before the active one]
    record: Option<u64>,
    #[command(flatten)]
    how: Activation,
}

fn before_the_active(policies: &[PastPolicy]) -> Option<u64> {
    let active = policies.first()?;
    policies.iter().find(|policy| policy.hash != active.hash).map(|policy| policy.seq)
}

impl Rollback {
    pub fn run(self) -> anyhow::Result<Exit> {
        let how = self.how;
        let answer = how.connection.run(async |client| {
            // The record is chosen here, so that a request which is sent twice does not go back twice.
            let past = newest(&client, |found| self.record.or(before_the_active(found)).is_some()).await?;
            let seq = self
                .record
                .or(before_the_active(&past.policies))
                .context("no other policy has been active")?;
            let request = |dry_run| RollBackPolicyRequest { seq, allow_looser: how.allow_looser, dry_run };
            Ok(how.send(&client, request).await?)
        })?;
        how.print(&answer)
    }
}
