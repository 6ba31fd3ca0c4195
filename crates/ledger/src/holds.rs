//! Finding what people did about a hold, and under which policy.

use std::collections::BTreeSet;

use mitr_format::HoldId;
use mitr_format::record::Settled;

use crate::{Error, Index, Query, Record, Result, line, records};

impl Record {
    /// A text at its top level.
    pub fn text(&self, name: &str) -> Option<String> {
        let (_, value) = line::members(self.line.as_bytes()).find(|(key, _)| *key == name.as_bytes())?;
        String::from_utf8(line::text(value)?.into_owned()).ok()
    }

    pub fn hold(&self) -> Option<HoldId> {
        self.text("hold")?.parse().ok()
    }
}

impl Index {
    pub fn record(&self, seq: u64) -> Result<Record> {
        Ok(Record { seq, line: self.line(seq)? })
    }

    /// The record of the policy that was in force at `seq`.
    pub fn policy_at(&self, seq: u64) -> Result<Option<Record>> {
        let preface = self.preface_at(seq)?;
        let since = self.last_of("policy", preface.head.records..seq + 1)?;
        Ok(since.or_else(|| preface.records(&["policy"]).next_back()))
    }

    /// The records of a kind that were in force at the last preface up to `from`, and all since, up to `end`.
    fn in_force_since(
        &self,
        kind: &str,
        from: u64,
        end: u64,
    ) -> Result<impl Iterator<Item = Result<Record>>> {
        let preface = self.preface_at(from)?;
        let query = Query { limit: PAGE_RECORDS, ..Query::kind_from(kind, preface.head.records) };
        let earlier: Vec<_> = preface.records(&[kind]).map(Ok).collect();
        Ok(earlier.into_iter().chain(self.matches_within(query, 0..end)))
    }

    /// A call's signatures and its rejection or withdrawal, with each revocation of one of those signers' tokens or
    /// keys until the hold would have expired. Oldest first.
    pub fn acts_on(&self, hold: HoldId) -> Result<Vec<Record>> {
        let opening = self.line(hold.0)?;
        let settled: Settled =
            records::read(opening.as_bytes()).map_err(|why| Error::BadRecord { seq: hold.0, why })?;
        let until_micros = settled.expires.map(|end| end.0);
        let find = |kind, wanted: &dyn Fn(&Record) -> bool| -> Result<Vec<Record>> {
            let all =
                self.matches(Query { until_micros, limit: PAGE_RECORDS, ..Query::kind_from(kind, hold.0) });
            all.filter(|record| record.as_ref().map_or(true, wanted)).collect()
        };
        let mut acts = find("hold", &|record| record.hold() == Some(hold))?;
        let signers: BTreeSet<_> = acts.iter().filter_map(signer).collect();
        let voids = |record: &Record| {
            is_event(record, "revoke")
                || line::members(record.line.as_bytes()).any(|(key, _)| key == b"voids")
        };
        for kind in ["caller", "key"] {
            acts.extend(find(kind, &|record| voids(record) && is_about(record, &signers))?);
        }
        acts.sort_by_key(|record| record.seq);
        Ok(acts)
    }
}

const PAGE_RECORDS: usize = 256;

fn is_event(record: &Record, event: &str) -> bool {
    record.text("event").is_some_and(|found| found == event)
}

fn is_about(record: &Record, names: &BTreeSet<String>) -> bool {
    record.text("name").is_some_and(|name| names.contains(&name))
}

fn signer(act: &Record) -> Option<String> {
    act.text("by").filter(|_| is_event(act, "sign"))
}

/// The records before `end` that show who signed for these decisions: what was done about their holds, the signers'
/// tokens and keys, and the policies then in force.
pub(crate) fn evidence(index: &Index, decisions: &Query, end: u64) -> Result<BTreeSet<u64>> {
    let decisions = index.matches_within(Query { limit: PAGE_RECORDS, ..decisions.clone() }, 0..end);
    let (mut holds, mut governed) = (BTreeSet::new(), BTreeSet::new());
    for decision in decisions {
        let decision = decision?;
        if let Some(hold) = decision.hold() {
            holds.insert(hold);
            governed.insert(decision.seq);
        }
    }
    let (mut seqs, mut signers) = (BTreeSet::new(), BTreeSet::new());
    let Some(first) = holds.first() else { return Ok(seqs) };
    let each = |kind, take: &mut dyn FnMut(Record)| {
        index.in_force_since(kind, first.0, end)?.try_for_each(|record| record.map(&mut *take))
    };
    each("hold", &mut |act| {
        if act.hold().is_some_and(|hold| holds.contains(&hold)) {
            seqs.insert(act.seq);
            signers.extend(signer(&act));
        }
    })?;
    governed.extend(&seqs);
    for kind in ["caller", "key"] {
        each(kind, &mut |record| seqs.extend(is_about(&record, &signers).then_some(record.seq)))?;
    }
    let mut policies = BTreeSet::new();
    each("policy", &mut |policy| policies.extend([policy.seq]))?;
    seqs.extend(governed.iter().filter_map(|seq| policies.range(..seq).next_back()));
    Ok(seqs)
}
