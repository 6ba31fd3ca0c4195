//! What the benchmark counts and prints.

use std::collections::BTreeMap;
use std::time::Duration;

use hdrhistogram::Histogram;
use mitr_client::api::DecideResponse;
use serde::Serialize;

use crate::output;

pub struct Tally {
    all: Histogram<u64>,
    by_tier: Vec<Histogram<u64>>,
    /// Of the calls that got no verdict.
    failed: Histogram<u64>,
    refused: u64,
    cacheable: u64,
    cached: u64,
    errors: BTreeMap<String, u64>,
}

#[derive(Serialize)]
pub struct Summary {
    seconds: f64,
    pub decisions: u64,
    /// Committed decisions a second.
    rate: f64,
    refused: u64,
    /// Of the R3 and R4 calls that were allowed.
    cache_hit_rate: f64,
    errors: BTreeMap<String, u64>,
    /// For each tier, for `all`, and for `errors`.
    latency_ms: BTreeMap<String, Latency>,
}

#[derive(Serialize)]
struct Latency {
    count: u64,
    p50: f64,
    p90: f64,
    p99: f64,
    p999: f64,
    max: f64,
}

impl Tally {
    pub fn new() -> anyhow::Result<Tally> {
        let all = Histogram::new(3)?;
        let (by_tier, failed) = (vec![all.clone(); 6], all.clone());
        Ok(Tally { all, by_tier, failed, refused: 0, cacheable: 0, cached: 0, errors: BTreeMap::new() })
    }

    pub fn add(&mut self, tier: usize, took: Duration, answer: Result<DecideResponse, String>) {
        let micros = took.as_micros() as u64;
        match answer {
            Ok(answer) => {
                self.all += micros;
                self.by_tier.get_mut(tier).into_iter().for_each(|times| *times += micros);
                self.refused += u64::from(answer.verdict != "allow");
                self.cacheable += u64::from(answer.verdict == "allow" && matches!(tier, 3 | 4));
                self.cached += u64::from(answer.proof.is_some_and(|proof| proof.from.is_some()));
            }
            Err(code) => {
                self.failed += micros;
                *self.errors.entry(code).or_default() += 1;
            }
        }
    }

    pub fn summary(&self, took: Duration) -> Summary {
        let tiers = self.by_tier.iter().enumerate().map(|(tier, times)| (format!("R{tier}"), times));
        let named = tiers.chain([("all".into(), &self.all), ("errors".into(), &self.failed)]);
        let latency = |times: &Histogram<u64>| {
            let ms = |quantile| times.value_at_quantile(quantile) as f64 / 1000.0;
            Latency {
                count: times.len(),
                p50: ms(0.5),
                p90: ms(0.9),
                p99: ms(0.99),
                p999: ms(0.999),
                max: ms(1.0),
            }
        };
        Summary {
            seconds: took.as_secs_f64(),
            decisions: self.all.len(),
            rate: self.all.len() as f64 / took.as_secs_f64(),
            refused: self.refused,
            cache_hit_rate: self.cached as f64 / self.cacheable.max(1) as f64,
            errors: self.errors.clone(),
            latency_ms: named
                .filter(|(_, times)| !times.is_empty())
                .map(|(name, times)| (name, latency(times)))
                .collect(),
        }
    }
}

impl Summary {
    pub fn print(&self) -> std::io::Result<()> {
        let refused = 100.0 * self.refused as f64 / self.decisions.max(1) as f64;
        output::say(format!(
            "{:.0} decisions a second: {} in {:.1} s, {refused:.1}% refused, {:.0}% of allowed R3 and R4 from the cache",
            self.rate,
            self.decisions,
            self.seconds,
            100.0 * self.cache_hit_rate
        ))?;
        let rows = self.latency_ms.iter().map(|(name, l)| {
            let [p50, p90, p99, max] = [l.p50, l.p90, l.p99, l.max].map(|ms| format!("{ms:.2}"));
            [name.clone(), l.count.to_string(), p50, p90, p99, max]
        });
        output::table(["TIER", "CALLS", "P50 MS", "P90 MS", "P99 MS", "MAX MS"], rows)?;
        self.errors
            .iter()
            .try_for_each(|(code, count)| output::say(format!("{count} calls got no verdict: {code}")))
    }
}
