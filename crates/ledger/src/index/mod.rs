//! Finding records and proving them, without reading the whole journal.

mod block;
mod follower;
mod run;
mod search;
mod store;
mod view;

use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::Duration;

pub(crate) use block::{Blocks, Column, Columns};
use follower::Follower;
pub(crate) use run::Run;
pub use search::{Page, Query, Record};
use view::{Own, View};

use crate::segment::Archive;
use crate::tree::Subtrees;
use crate::{Error, Hash, Head, Local, Preface, Result};

/// How long a query waits for the index to reach the published head.
const CATCH_UP: Duration = Duration::from_secs(3);

/// The journal's index. It holds nothing that the journal does not, and rebuilds itself when it is missing or wrong.
///
/// Queries block, and see every record that was published before they began.
pub struct Index {
    follower: Arc<Follower>,
    thread: Option<JoinHandle<()>>,
    archive: OnceLock<Arc<Archive>>,
}

impl Index {
    /// Starts following `journal`, which exists, and keeps the index in `folder`. Returns at once.
    pub fn open(journal: Local, folder: &Path, head: &Head) -> io::Result<Self> {
        let follower = Arc::new(Follower {
            folder: folder.into(),
            state: follower::State::new(journal, head.clone()).into(),
            wake: Default::default(),
            progressed: Default::default(),
        });
        let running = follower.clone();
        let thread = thread::Builder::new().name("journal-index".into()).spawn(move || running.run())?;
        Ok(Self { follower, thread: Some(thread), archive: OnceLock::new() })
    }

    /// Says where the records before the node's own are.
    pub fn attach(&self, archive: Arc<Archive>) {
        self.archive.get_or_init(|| archive);
    }

    pub(crate) fn archive(&self) -> Option<&Archive> {
        self.archive.get().map(Arc::as_ref)
    }

    /// Says that the node's own records start later.
    pub fn move_to(&self, local: &Local) {
        let mut state = self.follower.state.lock();
        // sled gives no room back, so the index of a whole journal is not merely trimmed.
        state.rebuild |= state.local.is_whole() || state.indexed < local.start().records;
        state.local = local.clone();
        self.follower.wake.notify_all();
    }

    /// Of the node's own records.
    pub(crate) fn preface(&self) -> Arc<Preface> {
        self.follower.state.lock().local.preface().clone()
    }

    /// The last preface up to a record.
    pub(crate) fn preface_at(&self, seq: u64) -> Result<Arc<Preface>> {
        self.read(None, |view| view.run(seq.max(view.first()))?.preface())
    }

    /// Some of the journal's bytes from an offset on, and at most `most`. They need not end with a line.
    pub fn piece(&self, offset: u64, most: u64) -> Result<Vec<u8>> {
        let state = self.follower.state.lock();
        let (local, end) = (state.local.clone(), state.published.bytes.min(offset.saturating_add(most)));
        drop(state);
        if offset >= local.start().bytes {
            match local.bytes(offset..end) {
                Err(_) if self.preface().head.bytes > offset => {}
                own => return Ok(own?),
            }
        }
        self.read(None, |view| {
            let segment = view.archived(|end| end.bytes > offset)?;
            segment.bytes(offset..end.min(segment.link.end.bytes))
        })
    }

    /// Says that the file is flushed up to `head`.
    pub fn publish(&self, head: &Head) {
        self.follower.state.lock().published.clone_from(head);
    }

    /// The last published head.
    pub fn head(&self) -> Head {
        self.follower.state.lock().published.clone()
    }

    /// Starts over. Call it once a damaged journal has been mended.
    pub fn rebuild(&self) {
        let mut state = self.follower.state.lock();
        (state.rebuild, state.indexed) = (true, 0);
        self.follower.wake.notify_all();
    }

    /// A record's line, without its line end.
    pub fn line(&self, seq: u64) -> Result<String> {
        self.read(Some(seq.saturating_add(1)), |view| view.line(seq))
    }

    /// The last `count` records, oldest first.
    pub fn tail(&self, count: u64) -> Result<Vec<Record>> {
        self.read(None, |view| {
            let seqs = view.own.size.saturating_sub(count)..view.own.size;
            seqs.map(|seq| Ok(Record { seq, line: view.line(seq)? })).collect()
        })
    }

    pub fn search(&self, query: &Query) -> Result<Page> {
        self.read(None, |view| view.search(query, 0..u64::MAX))
    }

    /// Every match, page after page.
    pub fn matches(&self, query: Query) -> impl Iterator<Item = Result<Record>> {
        self.matches_within(query, 0..u64::MAX)
    }

    /// Every match among these records. It reads no segment outside them.
    pub(crate) fn matches_within(
        &self,
        query: Query,
        seqs: Range<u64>,
    ) -> impl Iterator<Item = Result<Record>> {
        let (mut next, mut records) = (Some(query), Vec::new().into_iter());
        std::iter::from_fn(move || {
            while records.len() == 0 {
                let query = next.take()?;
                let page = match self.read(None, |view| view.search(&query, seqs.clone())) {
                    Ok(page) => page,
                    Err(error) => return Some(Err(error)),
                };
                next = page.next.map(|from| Query { from: Some(from), ..query });
                records = page.records.into_iter();
            }
            records.next().map(Ok)
        })
    }

    /// The last of these records that is of a kind.
    pub(crate) fn last_of(&self, kind: &str, seqs: Range<u64>) -> Result<Option<Record>> {
        let query = Query { kind: Some(kind.into()), limit: 1, ..Query::default() };
        self.matches_within(query, seqs).next().transpose()
    }

    /// How many records are older than a time.
    pub fn count_before(&self, micros: i64) -> Result<u64> {
        self.read(None, |view| view.count_before(micros))
    }

    /// The root of the tree over the first `size` records.
    pub fn root(&self, size: u64) -> Result<Hash> {
        self.read(Some(size), |view| view.range(0, size))
    }

    /// The proof that record `seq` is in the tree of `size` records.
    pub fn inclusion(&self, seq: u64, size: u64) -> Result<Vec<Hash>> {
        if seq >= size {
            return Err(Error::OutOfRange(format!("record {seq} is not among the first {size}")));
        }
        self.read(Some(size), |view| view.proof(seq, size))
    }

    /// The proof that the tree of `new` records begins with the tree of `old`.
    pub fn consistency(&self, old: u64, new: u64) -> Result<Vec<Hash>> {
        if old == 0 || old > new {
            return Err(Error::OutOfRange(format!("the old size must be from 1 to {new}, not {old}")));
        }
        self.read(Some(new), |view| view.consistency(old, new))
    }

    /// Runs `query` once `size` records are indexed, by default all that are published.
    fn read<T>(&self, size: Option<u64>, query: impl Fn(&View<'_>) -> Result<T>) -> Result<T> {
        let mut state = self.follower.state.lock();
        let records = state.published.records;
        let (asked, size) = (size, size.unwrap_or(records));
        if size > records {
            return Err(Error::OutOfRange(format!("the journal has only {records} records")));
        }
        let behind =
            |state: &mut follower::State| state.store.is_none() || state.rebuild || state.indexed < size;
        if behind(&mut state) {
            self.follower.wake.notify_all();
            self.follower.progressed.wait_while_for(&mut state, behind, CATCH_UP);
        }
        let store = match (behind(&mut state), &state.store, &state.fault) {
            (false, Some(store), _) => store.clone(),
            (_, _, Some(fault)) => return Err(Error::Index(fault.clone())),
            _ => return Err(Error::Behind { indexed: state.progress, records }),
        };
        let (local, first) = (state.local.clone(), state.local.start().records);
        drop(state);
        let own = Arc::new(Own { store, local, size: size.max(first) });
        match query(&View { own, archive: self.archive() }) {
            // The node dropped some records meanwhile.
            Err(_) if self.preface().head.records != first => self.read(asked, query),
            found => found.inspect_err(|error| {
                if matches!(error, Error::Index(_)) {
                    self.rebuild();
                }
            }),
        }
    }
}

impl Drop for Index {
    fn drop(&mut self) {
        self.follower.state.lock().stop = true;
        self.follower.wake.notify_all();
        if let Some(thread) = self.thread.take() {
            // The thread catches its own panics.
            let _ = thread.join();
        }
    }
}
