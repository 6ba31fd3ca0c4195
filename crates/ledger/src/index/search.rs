use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::block::{self, BLOCK_RECORDS, Column, FIELDS, TIER, VERDICT};
use super::store::Store;
use crate::line::{self, Start};
use crate::{Error, Result};

/// A page ends once it holds this much, so that it fits a message.
const PAGE_BYTES: usize = 2 << 20;
/// A page ends after looking through this many blocks, so that its cost does not grow with the journal.
const PAGE_BLOCKS: usize = 2048;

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

impl Store {
    pub(super) fn search(&self, query: &Query, size: u64) -> Result<Page> {
        let terms = query.terms();
        let mut left = self.span(query, size)?;
        let (mut page, mut bytes) = (Page { size, ..Page::default() }, 0);
        for _ in 0..PAGE_BLOCKS {
            if left.is_empty() {
                break;
            }
            let block = if query.oldest_first { left.start } else { left.end - 1 } / BLOCK_RECORDS;
            let span = left.start.max(block * BLOCK_RECORDS)..left.end.min((block + 1) * BLOCK_RECORDS);
            let mut seqs = self.candidates(&terms, span.clone())?;
            if query.oldest_first {
                left.start = span.end;
            } else {
                left.end = span.start;
                seqs.reverse();
            }
            for seq in seqs {
                let line = self.line(seq)?;
                if !matches(&line, &terms) {
                    continue;
                }
                bytes += line.len();
                if page.records.len() >= query.limit.max(1)
                    || (bytes > PAGE_BYTES && !page.records.is_empty())
                {
                    page.next = Some(seq);
                    return Ok(page);
                }
                page.records.push(Record { seq, line });
            }
        }
        page.next = if query.oldest_first { left.next() } else { left.next_back() };
        Ok(page)
    }

    /// The records within the query's times and past its cursor.
    fn span(&self, query: &Query, size: u64) -> Result<Range<u64>> {
        let start = query.since_micros.map_or(Ok(0), |time| self.count_before(time, size))?;
        let end = query.until_micros.map_or(Ok(size), |time| self.count_before(time, size))?;
        Ok(match query.from {
            Some(from) if query.oldest_first => start.max(from)..end,
            Some(from) => start..end.min(from.saturating_add(1)),
            None => start..end,
        })
    }

    /// Times never go back, so the journal is its own index by time.
    pub(super) fn count_before(&self, micros: i64, size: u64) -> Result<u64> {
        let (mut low, mut high) = (0, size);
        while low < high {
            let seq = low.midpoint(high);
            let line = self.line(seq)?;
            if Start::read(line.as_bytes()).map_err(|why| Error::Damaged { seq, why })?.ts_micros < micros {
                low = seq + 1;
            } else {
                high = seq;
            }
        }
        Ok(low)
    }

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
