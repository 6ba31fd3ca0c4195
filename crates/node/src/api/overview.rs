//! The overview is read from the journal when it is asked for, so deciding a call pays nothing for it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;
use std::sync::Arc;

use mitr_client::api::{Bucket, BudgetUse, Overview, RuleCount, ShowOverviewRequest};
use mitr_format::CallerKind::{Admin, Auditor};
use mitr_format::{Caller, Digest, Time};
use mitr_ledger::{Index, Query, Record};
use mitr_state::View;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Mutex;

use super::journal::named_key;
use super::routes::Routes;
use super::shown::timestamp;
use crate::error::{Error, internal, malformed};
use crate::node::Node;
use crate::workers::blocking;

const MINUTES_MAX: u32 = 366 * 24 * 60;
const BUCKETS: i64 = 60;
const SAMPLE_RECORDS_MAX: u64 = 10_000;
/// Refusals are searched for, since a sample would miss rare ones. These bound the search for each verdict.
const REFUSAL_PAGES_MAX: usize = 4;
const PAGE_REFUSALS_MAX: usize = 1000;
const ROWS_MAX: usize = 10;

/// However many consoles are open, they take one thread.
static TURN: Mutex<()> = Mutex::const_new(());

pub(crate) fn routes(routes: &mut Routes) {
    routes.add(&[Auditor, Admin], show);
}

async fn show(node: Arc<Node>, _: Arc<Caller>, request: ShowOverviewRequest) -> Result<Overview, Error> {
    let minutes = request.minutes.unwrap_or(60);
    if !(1..=MINUTES_MAX).contains(&minutes) {
        return Err(malformed(format!("minutes must be from 1 to {MINUTES_MAX}")));
    }
    let turn = TURN.lock().await;
    blocking(move || {
        let _turn = turn;
        overview(&node, minutes).map_err(internal)
    })
    .await
}

#[derive(Deserialize)]
struct Decision {
    agent: String,
    tool: String,
    tier: String,
    tool_tier: Option<String>,
    verdict: String,
    proceed: bool,
    #[serde(default)]
    failed: Vec<String>,
    #[serde(default)]
    budgets: Vec<Drawn>,
}

#[derive(Deserialize)]
struct Drawn {
    name: String,
    window: String,
    key: String,
    limit: String,
}

#[derive(Default)]
struct Tally {
    /// The count and the latest `seq`, by whether the call ran, tool and rule.
    rules: BTreeMap<(bool, String, String), (u64, u64)>,
    budgets: BTreeMap<String, BudgetUse>,
}

fn overview(node: &Node, minutes: u32) -> mitr_ledger::Result<Overview> {
    let (index, size) = (&node.index, node.index.head().records);
    let (now, width) = (node.engine.now(), i64::from(minutes) * 60_000_000 / BUCKETS);
    let since = (now.0 / width + 1 - BUCKETS) * width;
    let bucket = |place| Bucket { start: timestamp(Time(since + place * width)), ..Bucket::default() };
    let (mut buckets, mut tiers) = ((0..BUCKETS).map(bucket).collect::<Vec<_>>(), vec![0; 6]);
    let mut tally = Tally::default();

    // A sample of the archive would take thousands of requests at each look.
    let own_since = since.max(node.replica.store.written().0.start().ts_micros + 1);
    let (one_in, seqs) = sample(index.count_before(own_since)?..size);
    for seq in seqs {
        let record = Record { seq, line: index.line(seq)? };
        let start = record.start()?;
        let bucket = buckets.get_mut(((start.ts_micros - since) / width) as usize);
        let Some(bucket) = bucket.filter(|_| start.kind == "decision") else { continue };
        let decision: Decision = record.read()?;
        *match decision.verdict.as_str() {
            "allow" => &mut bucket.allow,
            "hold" => &mut bucket.hold,
            "halt" => &mut bucket.halt,
            _ if decision.proceed => &mut bucket.shadow,
            _ => &mut bucket.deny,
        } += one_in;
        let tier = decision
            .tool_tier
            .as_ref()
            .unwrap_or(&decision.tier)
            .trim_start_matches('R')
            .parse::<usize>()
            .ok();
        if let Some(count) = tier.and_then(|tier| tiers.get_mut(tier)) {
            *count += one_in;
        }
        tally.note_budgets(seq, &decision);
    }

    let (refusals, is_all) = latest_refusals(index, own_since)?;
    for (seq, decision) in &refusals {
        tally.note_rules(*seq, decision);
        tally.note_budgets(*seq, decision);
    }
    let mut budgets = tally.fullest_budgets(&node.engine.peek());
    for budget in &mut budgets {
        budget.per = Value::Object(named_key(node, budget)?).to_string();
    }
    Ok(Overview {
        buckets,
        tiers,
        one_in,
        rules: tally.top_rules(false),
        shadow_rules: tally.top_rules(true),
        refusals_read: (!is_all).then_some(refusals.len() as u64),
        budgets,
    })
}

/// One record from each run of so many. Its place in the run is scattered, since calls and their reports
/// alternate, and fixed, so that a plot keeps its shape from one look to the next.
fn sample(seqs: Range<u64>) -> (u64, impl Iterator<Item = u64>) {
    let one_in = seqs.end.saturating_sub(seqs.start).div_ceil(SAMPLE_RECORDS_MAX).max(1);
    let scatter = BuildHasherDefault::<DefaultHasher>::default();
    let runs = seqs.start / one_in..seqs.end.div_ceil(one_in);
    let picks = runs.map(move |run| run * one_in + scatter.hash_one(run) % one_in);
    (one_in, picks.filter(move |seq| seqs.contains(seq)))
}

/// Every denial and halt after some record, and whether those are all since the time.
fn latest_refusals(index: &Index, since: i64) -> mitr_ledger::Result<(Vec<(u64, Decision)>, bool)> {
    let (mut refusals, mut unread) = (Vec::new(), None);
    for verdict in ["deny", "halt"] {
        let (verdict, since_micros) = (Some(verdict.into()), Some(since));
        let mut query = Query { verdict, since_micros, limit: PAGE_REFUSALS_MAX, ..Query::default() };
        for _ in 0..REFUSAL_PAGES_MAX {
            let page = index.search(&query)?;
            for record in page.records {
                refusals.push((record.seq, record.read()?));
            }
            query.from = page.next;
            if query.from.is_none() {
                break;
            }
        }
        unread = unread.max(query.from);
    }
    refusals.retain(|(seq, _)| Some(*seq) > unread);
    Ok((refusals, unread.is_none()))
}

impl Tally {
    fn note_rules(&mut self, seq: u64, decision: &Decision) {
        for rule in &decision.failed {
            let (count, last) =
                self.rules.entry((decision.proceed, decision.tool.clone(), rule.clone())).or_default();
            (*count, *last) = (*count + 1, seq.max(*last));
        }
    }

    fn note_budgets(&mut self, seq: u64, decision: &Decision) {
        for Drawn { name, window, key, limit } in &decision.budgets {
            if self.budgets.get(key).is_none_or(|known| known.last < seq) {
                let [name, window, key, limit, agent] =
                    [name, window, key, limit, &decision.agent].map(String::clone);
                let used = BudgetUse { name, window, key, limit, agent, last: seq, ..Default::default() };
                self.budgets.insert(used.key.clone(), used);
            }
        }
    }

    fn top_rules(&self, in_shadow: bool) -> Vec<RuleCount> {
        let mut rules: Vec<_> = self.rules.iter().filter(|((ran, ..), _)| *ran == in_shadow).collect();
        rules.sort_by_key(|(_, counted)| Reverse(**counted));
        let row = |((_, tool, rule), &(count, last)): (&(bool, String, String), _)| RuleCount {
            tool: tool.clone(),
            rule: rule.clone(),
            count,
            last,
        };
        rules.into_iter().take(ROWS_MAX).map(row).collect()
    }

    fn fullest_budgets(&self, view: &View) -> Vec<BudgetUse> {
        let with_share = |budget: &BudgetUse| {
            let used = view.used(&Digest(hex::FromHex::from_hex(&budget.key).ok()?)).to_string();
            let share = used.parse::<f64>().ok()? / budget.limit.parse::<f64>().ok()?.max(f64::MIN_POSITIVE);
            Some((share, BudgetUse { used, ..budget.clone() }))
        };
        let mut budgets: Vec<_> = self.budgets.values().filter_map(with_share).collect();
        budgets.sort_by(|(one, _), (other, _)| other.total_cmp(one));
        budgets.into_iter().take(ROWS_MAX).map(|(_, budget)| budget).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::{SAMPLE_RECORDS_MAX, sample};

    #[test]
    fn a_short_span_is_read_whole() {
        let (one_in, seqs) = sample(7..10_007);
        assert_eq!((one_in, seqs.collect::<Vec<_>>()), (1, (7..10_007).collect()));
    }

    #[test]
    fn a_long_span_is_sampled_within_the_bound_and_in_step_with_no_pattern() {
        let (one_in, seqs) = sample(33..1_000_033);
        let seqs: Vec<u64> = seqs.collect();
        assert!(one_in == 100 && seqs.len().abs_diff(SAMPLE_RECORDS_MAX as usize) <= 1);
        let even = seqs.iter().filter(|seq| *seq % 2 == 0).count();
        assert!(even.abs_diff(seqs.len() / 2) < 250, "{even}");
    }
}
