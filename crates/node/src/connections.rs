//! The clients' connections, kept within the process's descriptors.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::task::JoinHandle;

/// Descriptors that clients cannot take: for the log, the journal, snapshots, the index and the peers.
const RESERVE: u64 = 256;
const DESCRIPTORS_WANTED: u64 = 1 << 20;

/// The hash of the first valid token that a connection showed. Those that have shown none are one group.
type Group = Option<[u8; 32]>;

pub(crate) struct Connections {
    pub max: usize,
    open: Mutex<Open>,
}

#[derive(Default)]
struct Open {
    /// Each group's tasks, oldest first.
    groups: HashMap<Group, BTreeMap<u64, JoinHandle<()>>>,
    group_of: HashMap<u64, Group>,
    last: u64,
}

/// A connection's place, which it gives up when this is dropped.
pub(crate) struct Place(Arc<Connections>, u64);

impl Open {
    fn put(&mut self, number: u64, group: Group, task: JoinHandle<()>) {
        self.group_of.insert(number, group);
        self.groups.entry(group).or_default().insert(number, task);
    }

    fn take(&mut self, number: u64) -> Option<JoinHandle<()>> {
        let group = self.group_of.remove(&number)?;
        let tasks = self.groups.get_mut(&group)?;
        let task = tasks.remove(&number);
        if tasks.is_empty() {
            self.groups.remove(&group);
        }
        task
    }
}

impl Connections {
    /// Raises the process's limit on descriptors as far as it may go.
    pub fn new() -> Arc<Connections> {
        let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
        // Where that is refused the old limit stands, and is read next.
        let _ =
            setrlimit(Resource::Nofile, Rlimit { current: maximum.or(Some(DESCRIPTORS_WANTED)), maximum });
        let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX).min(DESCRIPTORS_WANTED);
        let max = (descriptors - RESERVE.min(descriptors / 2)) as usize;
        Arc::new(Connections { max, open: Mutex::default() })
    }

    pub fn count(&self) -> usize {
        self.open.lock().group_of.len()
    }

    /// Serves one more. If there are too many then, the oldest of the largest group is closed.
    pub async fn serve<F: Future<Output = ()> + Send + 'static>(
        self: &Arc<Self>,
        serve: impl FnOnce(Place) -> F,
    ) {
        let closed = {
            let mut open = self.open.lock();
            open.last += 1;
            let number = open.last;
            open.put(number, None, tokio::spawn(serve(Place(self.clone(), number))));
            let is_over = open.group_of.len() > self.max;
            let largest = is_over.then(|| open.groups.values().max_by_key(|tasks| tasks.len())).flatten();
            let oldest = largest.and_then(|tasks| tasks.keys().next().copied());
            oldest.and_then(|number| open.take(number))
        };
        if let Some(task) = closed {
            task.abort();
            let _ = task.await;
        }
    }
}

impl Place {
    pub fn claim(&self, token_sha256: [u8; 32]) {
        let mut open = self.0.open.lock();
        if let Some(task) = open.take(self.1) {
            open.put(self.1, Some(token_sha256), task);
        }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.0.open.lock().take(self.1);
    }
}
