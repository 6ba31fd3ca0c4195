//! A node's work for the archive. None of it is on a call's path.

use std::sync::Arc;
use std::time::Duration;

use mitr_ledger::segment::Archive;
use mitr_replica::Replica;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use crate::notes::{Noted, Stores, url};

const TICK: Duration = Duration::from_millis(250);
const RETRY_MAX: Duration = Duration::from_secs(15);

pub struct Archiver {
    pub archive: Arc<Archive>,
    pub(crate) stores: Arc<dyn Stores>,
    /// Of writing, and of dropping.
    pub(crate) troubles: [Mutex<Option<Trouble>>; 2],
}

/// Work that has begun, and has yet to succeed.
#[derive(Clone)]
pub struct Trouble {
    pub since: Instant,
    /// Of its last failure.
    pub cause: Option<String>,
}

impl Archiver {
    pub fn new(replica: &Replica, stores: Arc<dyn Stores>) -> Archiver {
        let archive = Archive::new(Noted { state: replica.store.state.clone(), stores: stores.clone() });
        Archiver { archive, stores, troubles: Default::default() }
    }

    /// Runs for ever.
    pub async fn run(&self, replica: &Replica) {
        let [writing, dropping] = &self.troubles;
        let (last_written, last_checked) = (Mutex::default(), Mutex::default());
        tokio::join!(
            repeat(replica, writing, || self.write_more(replica, &last_written)),
            repeat(replica, dropping, || self.drop_more(replica, &last_checked)),
        );
    }

    /// The oldest.
    pub fn trouble(&self) -> Option<Trouble> {
        self.troubles.iter().filter_map(|trouble| trouble.lock().clone()).min_by_key(|trouble| trouble.since)
    }

    /// Runs work that may wait for the store or the disk.
    pub(crate) async fn blocking<T: Send + 'static>(
        &self,
        replica: &Replica,
        work: impl FnOnce(&Archive) -> mitr_ledger::Result<T> + Send + 'static,
    ) -> mitr_ledger::Result<T> {
        let archive = self.archive.clone();
        replica.store.folder.unblock(move || work(&archive)).await?
    }
}

/// A step says whether it did anything, and then the next follows at once.
async fn repeat<F>(replica: &Replica, trouble: &Mutex<Option<Trouble>>, step: impl Fn() -> F)
where
    F: Future<Output = anyhow::Result<bool>>,
{
    let mut pause = TICK;
    loop {
        sleep(pause).await;
        if url(&replica.engine.state()).is_none() {
            continue;
        }
        let since = trouble.lock().get_or_insert(Trouble { since: Instant::now(), cause: None }).since;
        pause = match step().await {
            Ok(has_worked) => {
                if trouble.lock().take().is_some_and(|trouble| trouble.cause.is_some()) {
                    tracing::info!("the archive's work goes on");
                }
                if has_worked { Duration::ZERO } else { TICK }
            }
            Err(error) => {
                let cause = format!("{error:#}");
                let earlier = trouble.lock().replace(Trouble { since, cause: Some(cause.clone()) });
                if earlier.is_none_or(|earlier| earlier.cause.is_none()) {
                    tracing::warn!(cause, "the archive's work waits");
                }
                (pause * 2).clamp(TICK, RETRY_MAX)
            }
        };
    }
}
