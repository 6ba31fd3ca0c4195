//! Consecutive records with their index: a node's own, or one segment's.

use std::ops::Range;
use std::sync::Arc;

use sled::IVec;

use super::block::{BLOCK_LEVEL, BLOCK_RECORDS, Column, TWIG_LEVEL};
use super::store::missing;
use crate::line::{self, Start};
use crate::tree::{self, Frontier};
use crate::{Error, Hash, Head, Preface, Result};

pub(crate) trait Run {
    fn start(&self) -> &Head;
    /// One more than its last `seq`.
    fn end(&self) -> u64;
    fn preface(&self) -> Result<Arc<Preface>>;
    /// False only if it has no record of this kind.
    fn may_hold(&self, kind: &str) -> bool;
    fn column(&self, column: Column, block: u64) -> Result<IVec>;
    /// By their offsets in the whole journal.
    fn bytes(&self, range: Range<u64>) -> Result<Vec<u8>>;
    /// A subtree of a block or more that ends in it.
    fn bough(&self, level: u32, start: u64) -> Result<Hash>;
}

impl dyn Run + '_ {
    /// The lines of some records of one block, with their line ends.
    fn lines(&self, seqs: Range<u64>) -> Result<Vec<u8>> {
        let offsets = self.column(Column::Offsets, seqs.start / BLOCK_RECORDS)?;
        let first = seqs.start % BLOCK_RECORDS;
        let offset = |row: u64| offsets.as_chunks().0.get(row as usize).copied().map(u64::from_le_bytes);
        let range =
            offset(first).zip(offset(first + seqs.end - seqs.start)).filter(|(start, end)| start < end);
        self.bytes(range.map(|(start, end)| start..end).ok_or_else(missing)?)
    }

    pub(super) fn line(&self, seq: u64) -> Result<String> {
        let mut bytes = self.lines(seq..seq + 1)?;
        if bytes.pop() != Some(b'\n') {
            return Err(Error::Damaged { seq, why: "it has no line end" });
        }
        String::from_utf8(bytes).map_err(|_| Error::Damaged { seq, why: "it is not UTF-8" })
    }

    /// Its first record that is not older than a time. Times never go back, so it is its own index by time.
    pub(super) fn first_since(&self, micros: i64) -> Result<u64> {
        let (mut low, mut high) = (self.start().records, self.end());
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

    /// A subtree that ends in it. What one of those has before it are peaks of its start.
    pub(super) fn subtree(&self, level: u32, start: u64) -> Result<Hash> {
        let (first, end) = (self.start().records, start + (1 << level));
        let parts: Frontier = match level {
            _ if end <= first => {
                let peak = self.start().frontier.placed().find(|peak| (peak.0, peak.1) == (level, start));
                return peak.map(|peak| *peak.2).ok_or_else(missing);
            }
            BLOCK_LEVEL.. => return self.bough(level, start),
            _ if start < first => {
                let half = |start| self.subtree(level - 1, start);
                return Ok(tree::node(&half(start)?, &half(start.midpoint(end))?));
            }
            TWIG_LEVEL.. => {
                let twigs = self.column(Column::Twigs, start / BLOCK_RECORDS)?;
                let first = ((start % BLOCK_RECORDS) >> TWIG_LEVEL) as usize;
                let wanted = twigs.as_chunks().0.get(first..first + (1 << (level - TWIG_LEVEL)));
                wanted.ok_or_else(missing)?.iter().copied().collect()
            }
            _ => line::each(&self.lines(start..end)?).map(tree::leaf).collect(),
        };
        Ok(parts.root())
    }
}
