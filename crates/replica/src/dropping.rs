//! Dropping the journal's oldest records from a node.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use mitr_ledger::Preface;

use crate::{Replica, Store};

impl Replica {
    /// Deletes the records before a preface, which the caller has found safe in the archive. Given the preface that the
    /// node has already, it deletes what a crash or a peer's snapshot left before that.
    pub async fn drop_before(&self, preface: Arc<Preface>) -> io::Result<()> {
        // After a crash the node starts from its snapshot, and must then have every line since.
        self.cluster.catch_up().await;
        self.cluster.store_applied().await;
        let (store, _alone) = (self.store.clone(), self.store.mending.alone.lock().await);
        self.store.folder.unblock(move || store.start_at(preface)).await?
    }
}

impl Store {
    fn start_at(&self, preface: Arc<Preface>) -> io::Result<()> {
        let (old, head) = self.written();
        let new = old.starting_at(preface);
        let is_unmoved = || self.mending.local().start() == old.start();
        if new.start().bytes > old.start().bytes && old.is_whole() {
            // Commits wait only while the last few lines are copied.
            new.copy_from(&old, new.start().bytes..head.bytes)?;
            let (_, later) = self.written();
            new.copy_from(&old, head.bytes..later.bytes)?;
            let mut journal = self.journal.lock();
            if !is_unmoved() {
                return Ok(());
            }
            new.copy_from(&old, later.bytes..journal.head().bytes)?;
            new.save().and_then(|()| journal.move_to(&new))?;
            self.switch_to(new.clone());
        } else if new.start().bytes > old.start().bytes {
            new.save()?;
            let _still = self.journal.lock();
            if is_unmoved() {
                self.switch_to(new.clone());
            }
        }
        new.delete_earlier()
    }

    pub(crate) async fn preface_past(&self, offset: u64) -> io::Result<Bytes> {
        let preface = Some(self.mending.local().preface().clone()).filter(|it| it.head.bytes > offset);
        self.folder.unblock(move || preface.map(|preface| preface.text().into()).unwrap_or_default()).await
    }
}
