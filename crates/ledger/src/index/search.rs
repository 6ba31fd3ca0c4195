use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::block::{self, BLOCK_RECORDS, Column, FIELDS, TIER, VERDICT};
use super::run::Run;
use super::view::View;
use crate::{Result, line};

/// A page ends once it holds this much, so that it fits a message.
const PAGE_BYTES: usize = 2 << 20;
/// A page ends after looking through this many blocks, so that its cost does not grow with the journal.
const PAGE_BLOCKS: usize = 2048;
/// Turning to a segment counts as so many blocks.
const SEGMENT_BLOCKS: usize = 128;

/// Which records to find. Every condition that is set must hold.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Query {
    /// From this time on, in microseconds since 1970.
    pub since_micros: Option<i64>,
    /// Before this time.
    pub until_micros: Option<i64>,
    pub kind: Option<String>,
    pub id: Option<String>,
    pub agent: Option<String>,
    pub session: Option<String>,
    pub tool: Option<String>,
    pub tier: Option<String>,
    pub verdict: Option<String>,
    pub fingerprint: Option<String>,
    /// The `seq` to start at: the last page's [`Page::next`].
    pub from: Option<u64>,
    pub oldest_first: bool,
    /// The most records in a page; 0 counts as 1.
    pub limit: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub seq: u64,
    /// The line as written, without its line end.
    pub line: String,
}

#[derive(Debug, Default)]
pub struct Page {
    pub records: Vec<Record>,
    /// Where to go on, unless the search is over. A page can be short, or empty, and still have a next.
    pub next: Option<u64>,
    /// How many records the journal had when it was searched.
    pub size: u64,
}

impl Query {
    /// The records of one kind, oldest first, from a `seq` on.
    pub fn kind_from(kind: &str, from: u64) -> Self {
        Self { kind: Some(kind.into()), from: Some(from), oldest_first: true, limit: 16, ..Self::default() }
    }

    /// The wanted values, each with its place in [`FIELDS`].
    fn terms(&self) -> Vec<(usize, &[u8])> {
        let Self { kind, id, agent, session, tool, tier, verdict, fingerprint, .. } = self;
        let values: [_; FIELDS.len()] = [kind, id, agent, session, tool, tier, verdict, fingerprint];
        values
            .iter()
            .enumerate()
            .filter_map(|(field, value)| Some((field, value.as_ref()?.as_bytes())))
            .collect()
    }
}

/// A page that is being filled.
struct Search<'a> {
    query: &'a Query,
    terms: Vec<(usize, &'a [u8])>,
    /// The records that are yet to be looked at.
    left: Range<u64>,
    records: Vec<Record>,
    bytes: usize,
    /// In blocks.
    cost: usize,
}

impl View<'_> {
    pub(super) fn search(&self, query: &Query, within: Range<u64>) -> Result<Page> {
        let span = self.span(query)?;
        let span = span.start.max(within.start)..span.end.min(within.end);
        let mut search = Search {
            query,
            terms: query.terms(),
            left: span.clone(),
            records: Vec::new(),
            bytes: 0,
            cost: 0,
        };
        while let Some(seq) = search.next().filter(|_| search.cost < PAGE_BLOCKS) {
            match self
                .run(seq)
                .and_then(|run| search.look_through(&*run).and_then(|()| search.leap(&*run, self)))
            {
                Ok(()) => search.cost += SEGMENT_BLOCKS,
                // What was found is given, and the next page tells of the archive's trouble.
                Err(crate::Error::Archive(_)) if search.left != span => break,
                Err(error) => return Err(error),
            }
        }
        Ok(Page { next: search.next(), records: search.records, size: self.own.size })
    }

    /// The records within the query's times and past its cursor.
    fn span(&self, query: &Query) -> Result<Range<u64>> {
        let start = query.since_micros.map_or(Ok(0), |time| self.count_before(time))?.max(self.first());
        let end = query.until_micros.map_or(Ok(self.own.size), |time| self.count_before(time))?;
        Ok(match query.from {
            Some(from) if query.oldest_first => start.max(from)..end,
            Some(from) => start..end.min(from.saturating_add(1)),
            None => start..end,
        })
    }
}

impl Search<'_> {
    fn next(&self) -> Option<u64> {
        if self.query.oldest_first { self.left.clone().next() } else { self.left.clone().next_back() }
    }

    /// Leaves behind these records, which are the next, or lie after some that do not match.
    fn pass(&mut self, seqs: &Range<u64>) {
        match self.query.oldest_first {
            true => self.left.start = seqs.end,
            false => self.left.end = seqs.start,
        }
    }

    /// The last policy before a run may lie years back, or be retired, and the run's preface has it.
    fn leap(&mut self, run: &dyn Run, view: &View<'_>) -> Result<()> {
        let is_for_policy = self.terms == [(0, &b"policy"[..])] && !self.query.oldest_first;
        if !is_for_policy || self.left.end != run.start().records || self.cost >= PAGE_BLOCKS {
            return Ok(());
        }
        let Some(policy) = run.preface()?.records(&["policy"]).next_back() else { return Ok(()) };
        self.left.end = policy.seq + 1;
        let is_unbounded = self.query.since_micros.is_none() && self.left.start == view.first();
        if policy.seq < view.first() && is_unbounded && self.records.is_empty() {
            self.records.push(policy);
        }
        Ok(())
    }

    fn look_through(&mut self, run: &dyn Run) -> Result<()> {
        let all = run.start().records..run.end();
        if self.query.kind.as_ref().is_some_and(|kind| !run.may_hold(kind)) {
            self.pass(&all);
        }
        while let Some(seq) = self.next().filter(|seq| all.contains(seq) && self.cost < PAGE_BLOCKS) {
            let block = seq - seq % BLOCK_RECORDS;
            let span = self.left.start.max(all.start).max(block)
                ..self.left.end.min(all.end).min(block + BLOCK_RECORDS);
            let mut seqs = run.candidates(&self.terms, span.clone())?;
            if !self.query.oldest_first {
                seqs.reverse();
            }
            for seq in seqs {
                let line = run.line(seq)?;
                if !matches(&line, &self.terms) {
                    continue;
                }
                self.bytes += line.len();
                let count = self.records.len();
                if count >= self.query.limit.max(1) || (self.bytes > PAGE_BYTES && count > 0) {
                    // The page is full, and this record starts the next.
                    (self.left, self.cost) = (seq..seq + 1, PAGE_BLOCKS);
                    return Ok(());
                }
                self.records.push(Record { seq, line });
                self.pass(&(seq..seq + 1));
            }
            self.pass(&span);
            self.cost += 1;
        }
        Ok(())
    }
}

impl dyn Run + '_ {
    /// The records of `span`, which lies in one block, whose tags match.
    fn candidates(&self, terms: &[(usize, &[u8])], span: Range<u64>) -> Result<Vec<u64>> {
        let block = span.start / BLOCK_RECORDS;
        let mut seqs: Option<Vec<u64>> = None;
        for &(field, value) in terms {
            let mut rows = self.tagged(field, value, block)?;
            // A held call is also found by its tool's tier, which has no column.
            if field == TIER {
                rows.extend(self.tagged(VERDICT, b"hold", block)?);
                rows.sort_unstable();
                rows.dedup();
            }
            let rows = rows.into_iter();
            let kept: Vec<u64> = match seqs {
                None => rows.filter(|seq| span.contains(seq)).collect(),
                Some(seqs) => rows.filter(|seq| seqs.binary_search(seq).is_ok()).collect(),
            };
            if kept.is_empty() {
                return Ok(kept);
            }
            seqs = Some(kept);
        }
        Ok(seqs.unwrap_or_else(|| span.collect()))
    }

    fn tagged(&self, field: usize, value: &[u8], block: u64) -> Result<Vec<u64>> {
        let (column, wanted) = (self.column(Column::Field(field), block)?, block::tag(block, value));
        let places = memchr::memchr_iter(wanted[0], &column)
            .filter(|at| at % 2 == 0 && column.get(at + 1) == Some(&wanted[1]));
        Ok(places.map(|at| block * BLOCK_RECORDS + at as u64 / 2).collect())
    }
}

fn matches(line: &str, terms: &[(usize, &[u8])]) -> bool {
    let found = block::fields(line.as_bytes());
    let is_tools_tier = |tier| {
        line::members(line.as_bytes())
            .any(|(key, raw)| key == b"tool_tier" && line::text(raw).as_deref() == Some(tier))
    };
    terms.iter().all(|&(field, value)| {
        found.get(field).and_then(Option::as_deref) == Some(value) || field == TIER && is_tools_tier(value)
    })
}
