//! The leader's part: writing the next segment, and deleting those that are retired.
//!
//! Each step can be done again, so any later leader takes over from the notes alone.

use std::sync::Arc;

use mitr_engine::Error::Overtaken;
use mitr_engine::act::Act;
use mitr_format::{Change, Limit, node_name};
use mitr_ledger::segment::{Catalogue, Cut, ENDINGS, Objects, Written, past_retirement};
use mitr_ledger::{History, Preface};
use mitr_replica::Replica;
use parking_lot::Mutex;

use crate::Archiver;
use crate::notes::{self, CATALOGUE, DELETED, URL, url};
use crate::orders::MARKER;

/// A share that is not mounted takes a segment all the same, and it is missing once the share is back.
fn check_marker(objects: &dyn Objects) -> mitr_ledger::Result<()> {
    let missing = |why| mitr_ledger::Error::Archive(format!("its {MARKER} cannot be read: {why}"));
    objects.get(MARKER, None).map(drop).map_err(missing)
}

impl Archiver {
    /// `last` keeps the preface that the last segment ended with.
    pub(crate) async fn write_more(
        &self,
        replica: &Replica,
        last: &Mutex<Arc<Preface>>,
    ) -> anyhow::Result<bool> {
        if !replica.cluster.is_leader() {
            return Ok(false);
        }
        // A store that refuses to delete must not keep new segments out.
        Ok(self.write_segment(replica, last).await? || self.delete_retired(replica).await?)
    }

    async fn write_segment(&self, replica: &Replica, last: &Mutex<Arc<Preface>>) -> anyhow::Result<bool> {
        let (to, origin) = {
            let state = replica.engine.state();
            (url(&state), state.cluster().origin.clone())
        };
        let (source, (local, head)) = (&self.archive.source, replica.store.written());
        let (catalogue, known) = (source.catalogue(), [last.lock().clone(), local.preface().clone()]);
        let start = catalogue.end().bytes;
        let full = start + replica.engine.limit(Limit::SegmentBytes);
        // Segments are deleted only once the archive holds the record of that, so that record ends a segment.
        let is_retiring = source.retired().segments > catalogue.deletable;
        if start < local.start().bytes || full > head.bytes && !is_retiring {
            return Ok(false);
        }
        let earlier = catalogue.clone();
        let written = self.blocking(replica, move |archive| {
            let retirement = if is_retiring { past_retirement(&local, &head, start)? } else { None };
            let before = match (known.into_iter().find(|it| it.head.bytes == start), catalogue.last()) {
                (None, Some(last)) => archive.check(last)?,
                (known, _) => known.unwrap_or_default(),
            };
            let Some(cut) = Cut::find(&local, &head, before, full.min(retirement.unwrap_or(full)))? else {
                return Ok(None);
            };
            let objects = archive.source.objects()?;
            check_marker(&*objects)?;
            let mut written = cut.write(&*objects, (&catalogue, &origin), (&local, &head))?;
            check_marker(&*objects)?;
            let seals =
                History::changed_seals(archive.source.seals(), std::mem::take(&mut written.evidence))?;
            Ok(Some((written, seals)))
        });
        let Some((Written { catalogue, record, preface, .. }, seals)) = written.await? else {
            return Ok(false);
        };
        let seals = seals.iter().map(|seal| notes::set(&notes::seal_key(seal), seal));
        let set = seals.chain([notes::set(CATALOGUE, &catalogue)]).collect();
        let act = Act::new(Change::Note { kind: "archive".into(), set }, &record)
            .by(&node_name(replica.peers.me.id));
        let recorded = replica.engine.change(|view| {
            let is_next = notes::read::<Catalogue>(view.note(CATALOGUE)) == earlier && view.note(URL) == to;
            is_next.then(|| act.clone()).ok_or(Overtaken("another leader recorded the segment"))
        });
        match recorded.await {
            Ok(_) => *last.lock() = preface,
            Err(Overtaken(_)) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(true)
    }

    /// Oldest first, since the way to a segment leads through newer ones.
    async fn delete_retired(&self, replica: &Replica) -> anyhow::Result<bool> {
        let deleted: u64 = notes::read(replica.engine.state().note(DELETED));
        if deleted >= self.archive.source.catalogue().deletable {
            return Ok(false);
        }
        let delete = self.blocking(replica, move |archive| {
            let (objects, link) = (archive.source.objects()?, archive.numbered(deleted)?);
            for name in link.iter().flat_map(|link| ENDINGS.map(|ending| format!("{}{ending}", link.name))) {
                objects.delete(&name).map_err(|why| mitr_ledger::Error::Archive(format!("{name}: {why}")))?;
            }
            Ok(())
        });
        delete.await?;
        let first = self.archive.source.retired().records;
        let seals = self.archive.source.seals().into_iter().filter(|seal| seal.seq < first);
        let set: Vec<_> = seals
            .map(|seal| (notes::seal_key(&seal), None))
            .chain([notes::set(DELETED, &(deleted + 1))])
            .collect();
        let marked = replica.engine.mark(|view| {
            let is_next = notes::read::<u64>(view.note(DELETED)) == deleted;
            Ok(if is_next { set.clone() } else { Vec::new() })
        });
        Ok(marked.await.map(|()| true)?)
    }
}
