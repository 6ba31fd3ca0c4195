//! Every node's part: dropping its own copy of the segments that it has read back itself.

use std::sync::Arc;

use mitr_format::Limit;
use mitr_ledger::Preface;
use mitr_replica::Replica;
use parking_lot::Mutex;

use crate::Archiver;

/// A drop needs a snapshot, so it waits for all the segments that are due, up to this many.
const SEGMENTS_A_DROP: usize = 64;

#[derive(Default)]
pub(crate) struct Checked {
    /// All before this is safe in the archive.
    preface: Arc<Preface>,
    /// How many segments were read since the last drop.
    segments: usize,
    /// Nothing is left on the disk before this record.
    dropped: u64,
}

impl Archiver {
    pub(crate) async fn drop_more(
        &self,
        replica: &Replica,
        checked: &Mutex<Checked>,
    ) -> anyhow::Result<bool> {
        let (source, (local, head)) = (&self.archive.source, replica.store.written());
        let (kept, segment_bytes) =
            (replica.engine.limit(Limit::LocalBytes), replica.engine.limit(Limit::SegmentBytes));
        let preface = std::cmp::max_by_key(checked.lock().preface.clone(), local.preface().clone(), |it| {
            it.head.records
        });
        let (start, archived) = (preface.head.records, source.catalogue().end());
        let is_retired = start < source.retired().records;
        let may_be_due = start < archived.records && preface.head.bytes + kept < head.bytes;

        if is_retired || may_be_due && checked.lock().segments < SEGMENTS_A_DROP {
            let next = self.blocking(replica, move |archive| {
                if is_retired {
                    return archive.first_preface().map(Some);
                }
                let link =
                    archive.find(|end| end.records > start)?.filter(|it| it.end.bytes + kept <= head.bytes);
                link.map(|link| archive.check(&link)).transpose()
            });
            if let Some(next) = next.await? {
                let mut checked = checked.lock();
                (checked.preface, checked.segments) = (next, checked.segments + 1);
                return Ok(true);
            }
        }
        let is_batch = std::mem::take(&mut checked.lock().segments) > 0;
        // The first drop copies what stays, so in a long journal it waits until most is archived.
        let is_early = local.is_whole()
            && preface.head.bytes < head.bytes / 2
            && (may_be_due && is_batch || archived.bytes + 2 * segment_bytes < head.bytes);
        if is_early || checked.lock().dropped == start {
            return Ok(is_batch);
        }
        replica.drop_before(preface).await?;
        checked.lock().dropped = start;
        Ok(true)
    }
}
