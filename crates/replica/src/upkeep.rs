//! Watching over the journal's file while the node runs.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use tokio::time::{Instant, sleep, timeout};

use crate::machine::Store;

pub(crate) const UNSYNCED_BYTES: u64 = 1 << 20;
const PAUSE: Duration = Duration::from_secs(1);
/// With a pause after each mebibyte, a scrub reads about 30 MB a second.
const SCRUB_PACE: Duration = Duration::from_millis(30);
const SCRUB_REST_MIN: Duration = Duration::from_secs(10);
/// A scrub rests this many times as long as it ran.
const SCRUB_REST_FACTOR: u32 = 20;

impl Store {
    /// Reads the whole journal again and again, slowly, and calls `mended` after each repair.
    pub async fn scrub(&self, mended: impl Fn()) {
        loop {
            sleep(PAUSE).await;
            let started = Instant::now();
            match self.mending.check(&self.written(), SCRUB_PACE, true).await {
                Ok(true) => mended(),
                Ok(false) => {}
                Err(error) => tracing::error!("cannot mend the journal: {error:#}"),
            }
            let rest = if self.mending.damage.lock().is_some() { 1 } else { SCRUB_REST_FACTOR };
            sleep(SCRUB_REST_MIN.max(started.elapsed() * rest)).await;
        }
    }

    /// Ends if the journal's file is deleted, cut or replaced while the node writes to it, or cannot be synced.
    ///
    /// Only a snapshot needs the file synced. But to sync all that has piled up by then would hold up the log's syncs.
    pub(crate) async fn lost_end(&self) -> String {
        loop {
            let piled_up = timeout(PAUSE, self.piled_up.notified()).await.is_ok();
            let (journal, head) = self.written();
            let (first, texts) = (journal.start().records, self.texts.clone());
            let check = move || {
                if let Ok(false) = mitr_ledger::ends_at(&journal, &head) {
                    return Err("the journal's file does not end as it was written".to_owned());
                }
                let file = piled_up.then(|| journal.read().ok()).flatten();
                file.map_or(Ok(()), |file| file.sync().and_then(|()| texts.sync()))
                    .map_err(|error| format!("cannot sync the journal: {error}"))
            };
            if let Ok(Err(cause)) = self.folder.unblock(check).await
                && self.mending.local().start().records == first
            {
                return cause;
            }
        }
    }

    /// Up to `most` bytes of the node's own records.
    pub(crate) async fn piece(&self, offset: u64, end: u64, most: u64) -> io::Result<Bytes> {
        let (local, head) = self.written();
        let end = end.min(head.bytes).min(offset.saturating_add(most));
        self.folder.unblock(move || local.bytes(offset..end).map(Bytes::from)).await?
    }
}
