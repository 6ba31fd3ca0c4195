//! The leader hands each seal to the calendars, and asks again until they name a Bitcoin block.
//!
//! What is left to do follows from the journal alone, so any later leader resumes it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use futures_util::future::join_all;
use mitr_engine::act::Act;
use mitr_ledger::stamp::{Stamp, Status};
use mitr_ledger::{Anchor, Hash, History, records};
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use super::calendar::Calendar;
use crate::node::Node;

const TICK: Duration = Duration::from_millis(500);
const RETRY_FIRST: Duration = Duration::from_secs(1);
const RETRY_MAX: Duration = Duration::from_secs(1800);
/// A seal that this many calendars attest is handed to no other.
const ENOUGH_ATTESTED: usize = 2;

/// A seal that one calendar has yet to attest.
struct Job {
    seal: String,
    digest: Hash,
    pending: Option<Anchor>,
}

pub(super) async fn run(node: &Arc<Node>) {
    join_all(node.config.calendars.iter().map(|url| serve(node, url))).await;
}

/// One request at a time for each calendar, so that a slow one holds up no other.
async fn serve(node: &Arc<Node>, url: &str) {
    // By seal, and whether it is pending: when to try next, and the pause that led there.
    let mut retries = HashMap::<(String, bool), (Instant, Duration)>::new();
    let key = |job: &Job| (job.seal.clone(), job.pending.is_some());
    loop {
        let calendar = url.to_owned();
        let jobs = match node.is_leader() {
            true => {
                node.with_history(move |history, _| Ok(jobs(history, &calendar))).await.unwrap_or_default()
            }
            false => Vec::new(),
        };
        let is_due = |job: &Job| retries.get(&key(job)).is_none_or(|(due, _)| *due <= Instant::now());
        let Some(job) = jobs.into_iter().find(is_due) else {
            sleep(TICK).await;
            continue;
        };
        match fetch(node, url, &job).await {
            Ok(Some(stamp)) => commit(node, url, &job.seal, stamp).await,
            Ok(None) => {}
            Err(error) => tracing::warn!(calendar = url, seal = job.seal, "cannot anchor yet: {error:#}"),
        }
        let pause = retries.get(&key(&job)).map_or(RETRY_FIRST, |(_, pause)| RETRY_MAX.min(*pause * 2));
        retries.insert(key(&job), (Instant::now() + pause, pause));
    }
}

/// The newest first.
fn jobs(history: &History, calendar: &str) -> Vec<Job> {
    let is_attested = |anchor: &&Anchor| anchor.status == Status::Attested;
    let open = history.seals.iter().rev().filter(|seal| match seal.anchors.get(calendar) {
        Some(anchor) => !is_attested(&anchor),
        None => seal.anchors.values().filter(is_attested).count() < ENOUGH_ATTESTED,
    });
    open.map(|seal| Job {
        seal: seal.name.clone(),
        digest: seal.note.digest(),
        pending: seal.anchors.get(calendar).cloned(),
    })
    .collect()
}

async fn fetch(node: &Arc<Node>, url: &str, job: &Job) -> anyhow::Result<Option<Stamp>> {
    let (url, trusted) = (url.to_owned(), node.config.calendars.clone());
    let calendar =
        spawn_blocking(|| Calendar::new(url, trusted)).await?.context("cannot set up an HTTP client")?;
    match job.pending.clone() {
        Some(anchor) => calendar.upgrade(&node.with_index(move |index| anchor.stamp(index)).await?).await,
        None => calendar.submit(job.digest).await.map(Some),
    }
}

/// A reply cannot be had again, so this keeps trying, as a follower too. A second copy does no harm.
async fn commit(node: &Arc<Node>, calendar: &str, seal: &str, ots: Stamp) {
    let anchor = records::Anchor { seal: seal.into(), calendar: calendar.into(), status: ots.status(), ots };
    while let Err(error) = node.engine.change(|_| Ok(Act::note("anchor", &anchor, None))).await {
        tracing::warn!(calendar, seal, %error, "cannot record an anchor yet");
        sleep(RETRY_FIRST).await;
    }
    tracing::info!(calendar, seal, status = ?anchor.status, "anchored");
}
