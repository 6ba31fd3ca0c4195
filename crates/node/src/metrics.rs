//! `/metrics`. Recording is a few atomic adds; everything else happens when Prometheus asks.
//!
//! The counts are the process's, so they outlast a run that a failing disk ends.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use axum::response::{IntoResponse, Response};
use http::header::CONTENT_TYPE;
use mitr_client::ErrorKind;
use mitr_ledger::Record;
use mitr_state::{Decided, Proof, Time, Verdict};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, NoLabelSet, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::registry::Registry;
use tokio::time::timeout;

use crate::audit::with_history;
use crate::node::Node;

const INDEX_TIMEOUT: Duration = Duration::from_secs(2);
const VERDICTS: [Verdict; 4] = [Verdict::Allow, Verdict::Deny, Verdict::Hold, Verdict::Halt];
const STATUSES: [u16; 8] = [400, 401, 403, 404, 409, 413, 429, 503];
const BOUNDS_MICROS: [u64; 17] = [
    50, 100, 250, 500, 1000, 2500, 5000, 10_000, 25_000, 50_000, 100_000, 250_000, 500_000, 1_000_000,
    2_500_000, 5_000_000, 10_000_000,
];

pub(crate) static CALL_TIME: Histogram = Histogram::new();
pub(crate) static SOLVER_TIME: Histogram = Histogram::new();
pub(crate) static COMMIT_TIME: Histogram = Histogram::new();
pub(crate) static CONFLICTS: Count = Count::new();
pub(crate) static DISAGREEMENTS: Count = Count::new();
static DECISIONS: [[Count; VERDICTS.len()]; 6] = [const { [const { Count::new() }; VERDICTS.len()] }; 6];
static ERRORS: [Count; STATUSES.len()] = [const { Count::new() }; STATUSES.len()];
static REPEATS: Count = Count::new();
static SHADOW_DENIALS: Count = Count::new();
static CACHE_HITS: Count = Count::new();
static SOLVER_UNKNOWNS: Count = Count::new();

pub(crate) struct Count(AtomicU64);

impl Count {
    const fn new() -> Count {
        Count(AtomicU64::new(0))
    }

    pub fn add(&self, amount: u64) {
        if amount > 0 {
            self.0.fetch_add(amount, Relaxed);
        }
    }

    fn value(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// The library's own takes a lock for each observation.
pub(crate) struct Histogram {
    sum_nanos: Count,
    buckets: [Count; BOUNDS_MICROS.len() + 1],
}

impl Histogram {
    const fn new() -> Histogram {
        Histogram { sum_nanos: Count::new(), buckets: [const { Count::new() }; BOUNDS_MICROS.len() + 1] }
    }

    /// Records the time until the timer is dropped, so work that fails or is given up counts too.
    pub fn timer(&'static self) -> Timer {
        Timer(self, Instant::now())
    }
}

pub(crate) struct Timer(&'static Histogram, Instant);

impl Drop for Timer {
    fn drop(&mut self) {
        let nanos = self.1.elapsed().as_nanos() as u64;
        self.0.sum_nanos.add(nanos);
        if let Some(bucket) = self.0.buckets.get(BOUNDS_MICROS.partition_point(|bound| bound * 1000 < nanos))
        {
            bucket.add(1);
        }
    }
}

pub(crate) fn count_decision(decided: &Decided) {
    if decided.repeated {
        return REPEATS.add(1);
    }
    if let Some(count) = decisions(decided.tier.number().into(), decided.verdict) {
        count.add(1);
    }
    SHADOW_DENIALS.add((decided.proceed && decided.verdict == Verdict::Deny).into());
    CACHE_HITS.add(matches!(decided.proof, Proof::Cache(_)).into());
    SOLVER_UNKNOWNS.add((decided.proof == Proof::Unknown).into());
}

fn decisions(tier: usize, verdict: Verdict) -> Option<&'static Count> {
    DECISIONS.get(tier)?.get(verdict as usize)
}

pub(crate) fn count_error(kind: ErrorKind) {
    if let Some((_, count)) = STATUSES.iter().zip(&ERRORS).find(|(status, _)| **status == kind.http_status())
    {
        count.add(1);
    }
}

/// With no node, the process serves no calls, and only its counts are known.
pub(crate) async fn scrape(node: Option<Arc<Node>>) -> Response {
    let mut gauges = vec![("serving", "Whether this node takes calls.", flag(node.is_some()))];
    if let Some(node) = node {
        gauges.extend(node_gauges(&node));
        gauges.extend(evidence_gauges(&node).await.unwrap_or_default());
    }
    let (mut registry, mut body) = (Registry::with_prefix("mitr"), String::new());
    registry.register_collector(Box::new(Scrape(gauges)));
    // Writing to a `String` cannot fail.
    let _ = text::encode(&mut body, &registry);
    ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], body).into_response()
}

/// A name, its help, and its value.
type Gauge = (&'static str, &'static str, f64);

fn flag(is_set: bool) -> f64 {
    u8::from(is_set).into()
}

fn age(now: Time, micros: i64) -> f64 {
    (now.0 - micros).max(0) as f64 / 1e6
}

fn node_gauges(node: &Node) -> Vec<Gauge> {
    let (now, size) = (node.now(), node.head.borrow().records);
    let (peers, voters) = (node.peers.reachable(), node.cluster.membership().voters);
    let heard = voters.iter().filter(|id| peers.contains_key(id) || mitr_raft::node_name(**id) == node.name);
    let lag = peers.values().map(|peer| peer.size.saturating_sub(size)).max().unwrap_or(0);
    let state = node.state.read();
    let open_holds = || state.holds().filter(|hold| hold.expires > now);
    let oldest_hold = open_holds().next().map_or(0.0, |hold| age(now, hold.created.0));
    let (open_holds, freezes) = (open_holds().count(), state.freezes().count());
    drop(state);
    vec![
        ("is_leader", "Whether this node leads.", flag(node.is_leader())),
        ("has_leader", "Whether this node knows a leader.", flag(node.cluster.leader().is_some())),
        ("term", "Raft's term, which rises with each election.", node.cluster.term() as f64),
        ("voters", "The cluster's voters.", voters.len() as f64),
        ("voters_reachable", "Voters that this node has just heard from, or is.", heard.count() as f64),
        ("journal_records", "Records in this node's journal.", size as f64),
        ("lag_records", "Records that a peer has and this node lacks.", lag as f64),
        ("open_holds", "Calls in the queue.", open_holds as f64),
        ("oldest_hold_age_seconds", "How long the oldest of them has waited.", oldest_hold),
        ("freezes", "Freezes in force.", freezes as f64),
        (
            "calendars",
            "OpenTimestamps calendars that this node is set to use.",
            node.config.calendars.len() as f64,
        ),
    ]
}

/// `None` while the journal's index is being rebuilt.
async fn evidence_gauges(node: &Arc<Node>) -> Option<Vec<Gauge>> {
    let now = node.now();
    let read = with_history(node, move |history, index| {
        let unsigned = if history.covers(history.size) { 0 } else { history.size - history.signed() };
        let unanchored = history.seals.iter().filter(|seal| seal.anchors.is_empty()).count();
        let mut gauges = vec![
            ("unsigned_records", "Records that no checkpoint covers yet.", unsigned as f64),
            ("unanchored_seals", "Seals that no calendar has taken.", unanchored as f64),
        ];
        if let Some((seq, _)) = history.checkpoint {
            let time = Record { seq, line: index.line(seq)? }.start()?.ts_micros;
            gauges.push(("checkpoint_age_seconds", "The time since the last checkpoint.", age(now, time)));
        }
        let anchors = history.seals.iter().flat_map(|seal| seal.anchors.values());
        if let Some(time) = anchors.map(|anchor| anchor.ts_micros).max() {
            gauges.push(("anchor_age_seconds", "The time since the last anchor.", age(now, time)));
        }
        Ok(gauges)
    });
    timeout(INDEX_TIMEOUT, read).await.ok()?.ok()
}

#[derive(Debug)]
struct Scrape(Vec<Gauge>);

impl Collector for Scrape {
    fn encode(&self, mut out: DescriptorEncoder) -> fmt::Result {
        let counter = |count: &Count| ConstCounter::new(count.value());
        let help = "Calls that this node decided.";
        let mut family = out.encode_descriptor("decisions", help, None, MetricType::Counter)?;
        for (tier, verdict) in (0..DECISIONS.len()).flat_map(|tier| VERDICTS.map(|verdict| (tier, verdict))) {
            let labels = [("tier", format!("R{tier}")), ("verdict", verdict.name().into())];
            counter(decisions(tier, verdict).ok_or(fmt::Error)?).encode(family.encode_family(&labels)?)?;
        }
        let help = "Requests that got an error, by its HTTP status.";
        let mut family = out.encode_descriptor("errors", help, None, MetricType::Counter)?;
        for (status, count) in STATUSES.iter().zip(&ERRORS) {
            counter(count).encode(family.encode_family(&[("status", *status)])?)?;
        }
        for (name, help, count) in [
            ("repeats", "Answers given again for a known id.", &REPEATS),
            ("shadow_denials", "Denied calls that ran, in shadow mode.", &SHADOW_DENIALS),
            ("cache_hits", "Calls that cited an earlier proof.", &CACHE_HITS),
            ("conflicts", "Proposals that were stale at their commit, and were made again.", &CONFLICTS),
            ("disagreements", "Calls on which the evaluator and Z3 differed.", &DISAGREEMENTS),
            ("solver_unknowns", "Calls on which Z3 gave no answer.", &SOLVER_UNKNOWNS),
        ] {
            counter(count).encode(out.encode_descriptor(name, help, None, MetricType::Counter)?)?;
        }
        for (name, help, histogram) in [
            ("call_duration_seconds", "From a call's arrival to its answer.", &CALL_TIME),
            ("solver_duration_seconds", "A call's time on a solver thread.", &SOLVER_TIME),
            ("commit_duration_seconds", "From a proposal to its commit.", &COMMIT_TIME),
        ] {
            let bounds = BOUNDS_MICROS.iter().map(|micros| *micros as f64 / 1e6).chain([f64::INFINITY]);
            let buckets: Vec<_> = bounds.zip(histogram.buckets.iter().map(Count::value)).collect();
            let count = buckets.iter().map(|(_, count)| count).sum();
            let sum = histogram.sum_nanos.value() as f64 / 1e9;
            out.encode_descriptor(name, help, None, MetricType::Histogram)?
                .encode_histogram::<NoLabelSet>(sum, count, &buckets, None)?;
        }
        self.0.iter().try_for_each(|(name, help, value)| {
            out.encode_descriptor(name, help, None, MetricType::Gauge)?.encode_gauge(value)
        })
    }
}
