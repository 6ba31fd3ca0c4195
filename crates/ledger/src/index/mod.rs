//! Finding records and proving them, without reading the whole journal.

mod block;
mod follower;
mod search;
mod store;

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use follower::Follower;
pub use search::{Page, Query, Record};
use store::Store;

use crate::tree::Subtrees;
use crate::{Error, Hash, Head, Result};

/// How long a query waits for the index to reach the published head.
const CATCH_UP: Duration = Duration::from_secs(3);

/// The journal's index. It holds nothing that the journal does not, and rebuilds itself when it is missing or wrong.
///
/// Queries block, and see every record that was published before they began.
pub struct Index {
    follower: Arc<Follower>,
    thread: Option<JoinHandle<()>>,
}

impl Index {
    /// Starts following `journal`, which exists, and keeps the index in `folder`. Returns at once.
    pub fn open(journal: &Path, folder: &Path, head: &Head) -> io::Result<Self> {
        let follower = Arc::new(Follower {
            journal: journal.into(),
            folder: folder.into(),
            state: follower::State { published: head.clone(), ..Default::default() }.into(),
            wake: Default::default(),
            progressed: Default::default(),
        });
        let running = follower.clone();
        let thread = thread::Builder::new().name("journal-index".into()).spawn(move || running.run())?;
        Ok(Self { follower, thread: Some(thread) })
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
        self.read(Some(seq.saturating_add(1)), |store, _| store.line(seq))
    }

    /// The last `count` records, oldest first.
    pub fn tail(&self, count: u64) -> Result<Vec<Record>> {
        self.read(None, |store, size| {
            (size.saturating_sub(count)..size).map(|seq| Ok(Record { seq, line: store.line(seq)? })).collect()
        })
    }

    pub fn search(&self, query: &Query) -> Result<Page> {
        self.read(None, |store, size| store.search(query, size))
    }

    /// Every match, page after page.
    pub fn matches(&self, query: Query) -> impl Iterator<Item = Result<Record>> {
        let (mut next, mut records) = (Some(query), Vec::new().into_iter());
        std::iter::from_fn(move || {
            while records.len() == 0 {
                let query = next.take()?;
                let page = match self.search(&query) {
                    Ok(page) => page,
                    Err(error) => return Some(Err(error)),
                };
                next = page.next.map(|from| Query { from: Some(from), ..query });
                records = page.records.into_iter();
            }
            records.next().map(Ok)
        })
    }

    /// How many records are older than a time.
    pub fn count_before(&self, micros: i64) -> Result<u64> {
        self.read(None, |store, size| store.count_before(micros, size))
    }

    /// The root of the tree over the first `size` records.
    pub fn root(&self, size: u64) -> Result<Hash> {
        self.read(Some(size), |store, _| store.range(0, size))
    }

    /// The proof that record `seq` is in the tree of `size` records.
    pub fn inclusion(&self, seq: u64, size: u64) -> Result<Vec<Hash>> {
        if seq >= size {
            return Err(Error::OutOfRange(format!("record {seq} is not among the first {size}")));
        }
        self.read(Some(size), |store, _| store.inclusion(seq, size))
    }

    /// The proof that the tree of `new` records begins with the tree of `old`.
    pub fn consistency(&self, old: u64, new: u64) -> Result<Vec<Hash>> {
        if old == 0 || old > new {
            return Err(Error::OutOfRange(format!("the old size must be from 1 to {new}, not {old}")));
        }
        self.read(Some(new), |store, _| store.consistency(old, new))
    }

    /// Runs `query` once `size` records are indexed, by default all that are published.
    fn read<T>(&self, size: Option<u64>, query: impl FnOnce(&Store, u64) -> Result<T>) -> Result<T> {
        let mut state = self.follower.state.lock();
        let records = state.published.records;
        let size = size.unwrap_or(records);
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
        drop(state);
        query(&store, size).inspect_err(|error| {
            if matches!(error, Error::Index(_)) {
                self.rebuild();
            }
        })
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
