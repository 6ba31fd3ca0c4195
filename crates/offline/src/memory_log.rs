//! A log that applies each command at once, by a clock that is set by hand.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, ready};
use mitr_engine::{Committed, Log, Outage, Release};
use mitr_format::record::Fields;
use mitr_format::{NodeId, Receipt, Time, codec};
use mitr_state::{Journal, State};
use parking_lot::{Mutex, RwLock};

#[derive(Default)]
pub(crate) struct MemoryLog {
    state: Arc<RwLock<State>>,
    pub now: Mutex<Time>,
    pub records: Mutex<Records>,
}

/// Keeps only the last record.
#[derive(Default)]
pub(crate) struct Records {
    count: u64,
    pub last: Fields,
}

impl Journal for Records {
    fn append(&mut self, _: Time, _: &str, fields: &Fields) -> Receipt {
        self.last.clone_from(fields);
        self.count += 1;
        Receipt { seq: self.count - 1, sha256: [0; 32] }
    }
}

impl MemoryLog {
    /// Does the work, and then puts the state and the clock back.
    pub fn undoing<T>(&self, work: impl FnOnce() -> T) -> T {
        let (image, now, count) = (self.state.read().image(), *self.now.lock(), self.records.lock().count);
        let result = work();
        (*self.state.write(), *self.now.lock(), self.records.lock().count) = (image.into(), now, count);
        result
    }

    fn apply(&self, command: &[u8]) -> Result<Committed, codec::Error> {
        let mut state = self.state.write();
        let outcome =
            state.apply(*self.now.lock(), codec::decode_command(command)?, &mut *self.records.lock());
        Ok(Committed { entries: 0, outcome: codec::encode_outcome(outcome, state.version())?.into() })
    }
}

impl Log for MemoryLog {
    fn state(&self) -> &Arc<RwLock<State>> {
        &self.state
    }

    fn now(&self) -> Option<Time> {
        Some(*self.now.lock())
    }

    fn doubted_time(&self) -> Option<Time> {
        None
    }

    fn propose(&self, command: Vec<u8>, _: Option<Time>) -> BoxFuture<'_, Result<Committed, String>> {
        ready(self.apply(&command).map_err(|error| error.to_string())).boxed()
    }

    fn applied(&self, _: u64) -> BoxFuture<'_, ()> {
        ready(()).boxed()
    }

    fn catch_up(&self) -> BoxFuture<'_, ()> {
        ready(()).boxed()
    }

    fn outage(&self) -> Option<Outage> {
        None
    }

    fn reachable(&self) -> BTreeMap<NodeId, Release> {
        BTreeMap::new()
    }

    fn record(&self, _: u64) -> io::Result<Vec<u8>> {
        Err(io::ErrorKind::NotFound.into())
    }
}
