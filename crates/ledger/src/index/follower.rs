//! The thread that keeps the index up with the journal.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::store::Store;
use crate::{Error, Head, Local, Result};

/// Publishing wakes nobody, to keep the commit path free of system calls. A query does.
const POLL: Duration = Duration::from_millis(50);
const RETRY_FIRST: Duration = Duration::from_millis(50);
const RETRY_MAX: Duration = Duration::from_secs(60);

pub(super) struct Follower {
    pub(super) folder: PathBuf,
    pub(super) state: Mutex<State>,
    pub(super) wake: Condvar,
    pub(super) progressed: Condvar,
}

pub(super) struct State {
    pub(super) local: Local,
    pub(super) published: Head,
    pub(super) store: Option<Arc<Store>>,
    /// The records that were found to lead to a published root. Queries read no others.
    pub(super) indexed: u64,
    pub(super) progress: u64,
    pub(super) rebuild: bool,
    pub(super) stop: bool,
    /// Why the last attempt failed, until one catches up.
    pub(super) fault: Option<String>,
}

impl State {
    pub(super) fn new(local: Local, published: Head) -> Self {
        Self {
            local,
            published,
            store: None,
            indexed: 0,
            progress: 0,
            rebuild: false,
            stop: false,
            fault: None,
        }
    }
}

impl Follower {
    pub(super) fn run(&self) {
        let (mut erase, mut retry) = (false, RETRY_FIRST);
        loop {
            // sled panics on some kinds of damage.
            let outcome = catch_unwind(AssertUnwindSafe(|| self.follow(erase)))
                .unwrap_or_else(|_| Err(Error::Index("its files cannot be read".into())));
            let mut state = self.state.lock();
            let store = state.store.take();
            state.indexed = 0;
            if let Err(error) = outcome {
                tracing::warn!(%error, "rebuilding the journal's index");
                let again = state.fault.replace(error.to_string()).is_some();
                retry = if again { RETRY_MAX.min(retry * 2) } else { RETRY_FIRST };
                self.wake.wait_while_for(&mut state, |state| !state.stop && !state.rebuild, retry);
            }
            state.rebuild = false;
            let stop = state.stop;
            drop(state);
            drop(store);
            if stop {
                return;
            }
            erase = true;
        }
    }

    /// Returns once asked to stop or to rebuild, or when the index is of no more use.
    fn follow(&self, erase: bool) -> Result<()> {
        if erase {
            Store::erase(&self.folder)?;
        }
        let (local, mut first) = (self.state.lock().local.clone(), 0);
        let store = Arc::new(Store::open(&local, &self.folder)?);
        self.state.lock().store = Some(store.clone());
        loop {
            let indexed = store.end().records;
            let mut state = self.state.lock();
            state.indexed = indexed;
            self.progressed.notify_all();
            // After a restart the index is ahead until the log has been replayed.
            while !state.stop && !state.rebuild && state.published.records <= indexed {
                state.fault = None;
                self.wake.wait_for(&mut state, POLL);
            }
            if state.stop || state.rebuild {
                return Ok(());
            }
            let (local, head) = (state.local.clone(), state.published.clone());
            drop(state);
            if store.end().records < local.start().records {
                return Ok(());
            }
            if std::mem::replace(&mut first, local.start().records) != first {
                store.trim(first)?;
                if store.is_too_large_for(head.records.saturating_sub(first))? {
                    return Ok(());
                }
            }
            while store.end().records < head.records {
                store.advance(&local, &head)?;
                let mut state = self.state.lock();
                state.progress = store.end().records;
                if state.stop || state.rebuild {
                    return Ok(());
                }
            }
            self.state.lock().fault = None;
        }
    }
}
