//! Counters and histograms. They are the process's, so they outlast a run that a failing disk ends.

use std::fmt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use mitr_client::ErrorKind;
use mitr_engine::Event;
use mitr_format::{Decided, Proof, Tier, Verdict};
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, NoLabelSet};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;

const VERDICTS: [Verdict; 4] = [Verdict::Allow, Verdict::Deny, Verdict::Hold, Verdict::Halt];
const STATUSES: [u16; 8] = [400, 401, 403, 404, 409, 413, 429, 503];
const BOUNDS_MICROS: [u64; 17] = [
    50, 100, 250, 500, 1000, 2500, 5000, 10_000, 25_000, 50_000, 100_000, 250_000, 500_000, 1_000_000,
    2_500_000, 5_000_000, 10_000_000,
];

pub(crate) static CALL_TIME: Histogram = Histogram::new();
static SOLVER_TIME: Histogram = Histogram::new();
static COMMIT_TIME: Histogram = Histogram::new();
static CONFLICTS: Count = Count::new();
static DISAGREEMENTS: Count = Count::new();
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

    fn record(&self, time: Duration) {
        let nanos = time.as_nanos() as u64;
        self.sum_nanos.add(nanos);
        if let Some(bucket) = self.buckets.get(BOUNDS_MICROS.partition_point(|bound| bound * 1000 < nanos)) {
            bucket.add(1);
        }
    }

    /// Records the time until the timer is dropped, so work that fails or is given up counts too.
    pub fn timer(&'static self) -> Timer {
        Timer(self, Instant::now())
    }
}

pub(crate) struct Timer(&'static Histogram, Instant);

impl Drop for Timer {
    fn drop(&mut self) {
        self.0.record(self.1.elapsed());
    }
}

pub(crate) fn count(event: Event<'_>) {
    match event {
        Event::Decided(decided) if decided.repeated => REPEATS.add(1),
        Event::Decided(decided) => count_decision(decided),
        Event::Solved(time) => SOLVER_TIME.record(time),
        Event::Proposed(time) => COMMIT_TIME.record(time),
        Event::Conflict => CONFLICTS.add(1),
        Event::Disagreement => DISAGREEMENTS.add(1),
    }
}

fn count_decision(decided: &Decided) {
    if let Some(count) = decisions(decided.tier, decided.verdict) {
        count.add(1);
    }
    SHADOW_DENIALS.add((decided.proceed && decided.verdict == Verdict::Deny).into());
    CACHE_HITS.add(matches!(decided.proof, Proof::Cache(_)).into());
    SOLVER_UNKNOWNS.add((decided.proof == Proof::Unknown).into());
}

fn decisions(tier: Tier, verdict: Verdict) -> Option<&'static Count> {
    DECISIONS.get(tier as usize)?.get(verdict as usize)
}

pub(crate) fn count_error(kind: ErrorKind) {
    if let Some((_, count)) = STATUSES.iter().zip(&ERRORS).find(|(status, _)| **status == kind.http_status())
    {
        count.add(1);
    }
}

pub(super) fn encode(out: &mut DescriptorEncoder) -> fmt::Result {
    let counter = |count: &Count| ConstCounter::new(count.value());
    let help = "Calls that this node decided.";
    let mut family = out.encode_descriptor("decisions", help, None, MetricType::Counter)?;
    for (tier, verdict) in Tier::ALL.into_iter().flat_map(|tier| VERDICTS.map(|verdict| (tier, verdict))) {
        let labels = [("tier", tier.name()), ("verdict", verdict.name())];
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
        ("solver_duration_seconds", "A call's time with Z3.", &SOLVER_TIME),
        ("commit_duration_seconds", "From a proposal to its commit.", &COMMIT_TIME),
    ] {
        let bounds = BOUNDS_MICROS.iter().map(|micros| *micros as f64 / 1e6).chain([f64::INFINITY]);
        let buckets: Vec<_> = bounds.zip(histogram.buckets.iter().map(Count::value)).collect();
        let count = buckets.iter().map(|(_, count)| count).sum();
        let sum = histogram.sum_nanos.value() as f64 / 1e9;
        out.encode_descriptor(name, help, None, MetricType::Histogram)?
            .encode_histogram::<NoLabelSet>(sum, count, &buckets, None)?;
    }
    Ok(())
}
