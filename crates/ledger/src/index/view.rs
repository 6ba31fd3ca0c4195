//! The whole journal as one query sees it: the node's own records, and before them the archive's.

use std::ops::Range;
use std::sync::Arc;

use sled::IVec;

use super::block::Column;
use super::run::Run;
use super::store::Store;
use crate::segment::{Archive, Place, Stored};
use crate::tree::Subtrees;
use crate::{Error, Hash, Head, Local, Preface, Result};

pub(super) struct View<'a> {
    pub(super) own: Arc<Own>,
    pub(super) archive: Option<&'a Archive>,
}

/// The node's own records, up to `size`.
pub(super) struct Own {
    pub(super) store: Arc<Store>,
    pub(super) local: Local,
    pub(super) size: u64,
}

impl Run for Own {
    fn start(&self) -> &Head {
        self.local.start()
    }

    fn end(&self) -> u64 {
        self.size
    }

    fn preface(&self) -> Result<Arc<Preface>> {
        Ok(self.local.preface().clone())
    }

    fn may_hold(&self, _: &str) -> bool {
        true
    }

    fn column(&self, column: Column, block: u64) -> Result<IVec> {
        self.store.column(column, block)
    }

    fn bytes(&self, range: Range<u64>) -> Result<Vec<u8>> {
        Ok(self.local.bytes(range)?)
    }

    fn bough(&self, level: u32, start: u64) -> Result<Hash> {
        self.store.bough(level, start)
    }
}

impl View<'_> {
    /// The first record that is not retired.
    pub(super) fn first(&self) -> u64 {
        self.archive.map_or(0, |archive| archive.source.retired().records)
    }

    pub(super) fn run(&self, seq: u64) -> Result<Arc<dyn Run>> {
        self.run_where(|end| end.records > seq)
    }

    /// The first run whose end passes a test, or else the node's own.
    fn run_where(&self, is_past: impl Fn(&Place) -> bool) -> Result<Arc<dyn Run>> {
        if self.own.local.is_whole() || !is_past(&self.own.start().into()) {
            return Ok(self.own.clone());
        }
        Ok(self.archived(is_past)?)
    }

    pub(super) fn archived(&self, is_past: impl Fn(&Place) -> bool) -> Result<Arc<Stored>> {
        self.archive.ok_or_else(|| Error::Archive("it is not open yet".into()))?.holding(is_past)
    }

    /// Asks the node's preface, which spares the archive. What is retired is then left only in the first preface.
    fn ask<T>(&self, preface: impl Fn(&Preface) -> Option<T>, run: impl FnOnce() -> Result<T>) -> Result<T> {
        match (preface(self.own.local.preface()).map_or_else(run, Ok), self.archive) {
            (Err(Error::Retired(first)), Some(archive)) => {
                preface(&*archive.first_preface()?).ok_or(Error::Retired(first))
            }
            (found, _) => found,
        }
    }

    pub(super) fn line(&self, seq: u64) -> Result<String> {
        self.ask(|preface| Some(preface.record(seq)?.line), || self.run(seq)?.line(seq))
    }

    pub(super) fn count_before(&self, micros: i64) -> Result<u64> {
        match self.run_where(|end| end.ts_micros >= micros) {
            Err(Error::Retired(first)) => Ok(first),
            run => run?.first_since(micros),
        }
    }

    pub(super) fn proof(&self, seq: u64, size: u64) -> Result<Vec<Hash>> {
        let earlier = self.own.local.preface().entries.get(&seq).and_then(|entry| entry.earlier.as_ref());
        match earlier.filter(|earlier| earlier.size == size) {
            Some(earlier) => Ok(earlier.proof.iter().map(|node| node.0).collect()),
            None => self.inclusion(seq, size),
        }
    }
}

impl Subtrees for View<'_> {
    fn subtree(&self, level: u32, start: u64) -> Result<Hash> {
        let last = start + (1 << level) - 1;
        self.ask(|preface| preface.known(level, start), || self.run(last)?.subtree(level, start))
    }
}
