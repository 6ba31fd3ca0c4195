//! The Raft log and the vote. Entries are read from memory, and their files only at start-up.

mod segment;
mod writer;

use std::collections::VecDeque;
use std::fmt::Debug;
use std::io;
use std::ops::{Bound, Range, RangeBounds};
use std::sync::Arc;
use std::thread::JoinHandle;

use mitr_disk::Location;
use mitr_format::log::{Position, Record};
use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::{EntryPayload, LogIdOptionExt, LogState, RaftLogReader};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use self::writer::{Done, Job, Writer};
use crate::stored::Stored;
use crate::types::{Entry, LogId, Types, Vote};

/// One AppendEntries takes no further entry once it is this large.
const APPEND_BYTES: u64 = 1 << 20;
const ENTRY_OVERHEAD_BYTES: u64 = 96;

#[derive(Default)]
struct Memory {
    vote: Option<Vote>,
    purged: Option<LogId>,
    /// Each with the bytes of all entries before it.
    entries: VecDeque<(Entry, u64)>,
    total_bytes: u64,
}

impl Memory {
    fn replay(&mut self, record: Record) {
        match record {
            Record::Vote(vote) => self.vote = Stored::load(vote),
            Record::Entry(entry) => self.push(Stored::load(entry)),
            Record::TruncateAfter(id) => self.truncate_after(Stored::load(id)),
            Record::Purge(id) => self.purge(Stored::load(id)),
        }
    }

    fn push(&mut self, entry: Entry) {
        let bytes = match &entry.payload {
            EntryPayload::Normal(batch) => batch.commands.bytes() as u64,
            _ => 0,
        };
        self.entries.push_back((entry, self.total_bytes));
        self.total_bytes += bytes + ENTRY_OVERHEAD_BYTES;
    }

    fn truncate_after(&mut self, id: Option<LogId>) {
        self.entries.truncate(self.place(id.next_index()));
    }

    fn purge(&mut self, id: Option<LogId>) {
        self.entries.drain(..self.place(id.next_index()));
        self.purged = self.purged.max(id);
    }

    /// Where the entries from `index` on begin.
    fn place(&self, index: u64) -> usize {
        self.entries.partition_point(|(entry, _)| entry.log_id.index < index)
    }

    fn range(&self, start: u64, end: u64) -> impl Iterator<Item = &(Entry, u64)> {
        self.entries.range(self.place(start)..self.place(end.max(start)))
    }
}

/// Clones share one log. The last one to go waits for the writer, so the folder can then be opened again.
#[derive(Clone)]
pub(crate) struct Log {
    memory: Arc<Mutex<Memory>>,
    synced: Arc<Mutex<Position>>,
    files: Arc<Mutex<Range<u64>>>,
    jobs: mpsc::UnboundedSender<Job>,
    /// Dropped after `jobs`, which ends the thread.
    _writer: Arc<Joined>,
}

struct Joined(Option<JoinHandle<()>>);

impl Drop for Joined {
    fn drop(&mut self) {
        let _ = self.0.take().map(JoinHandle::join);
    }
}

impl Log {
    pub fn create(folder: &Location) -> io::Result<()> {
        Writer::create(folder)
    }

    pub fn open(folder: &Location) -> io::Result<Log> {
        let mut memory = Memory::default();
        let writer = Writer::open(folder, |record| memory.replay(record))?;
        let expected = memory.purged.next_index()..;
        if memory.entries.iter().zip(expected).any(|((entry, _), index)| entry.log_id.index != index) {
            return Err(folder.unreadable("some of the log's entries are missing"));
        }
        let (synced, files, (jobs, queue)) =
            (writer.synced.clone(), writer.files.clone(), mpsc::unbounded_channel());
        let thread = writer.start(queue)?;
        Ok(Log {
            memory: Arc::new(Mutex::new(memory)),
            synced,
            files,
            jobs,
            _writer: Arc::new(Joined(thread)),
        })
    }

    pub fn synced(&self) -> Position {
        *self.synced.lock()
    }

    /// The numbers of its files on disk.
    pub fn files(&self) -> Range<u64> {
        self.files.lock().clone()
    }

    /// Waits until all that was submitted is in its files.
    pub async fn written(&self) -> io::Result<()> {
        self.sync_all(Vec::new()).await
    }

    /// The index of the first entry that is not purged.
    pub fn start(&self) -> u64 {
        self.memory.lock().purged.next_index()
    }

    pub fn last(&self) -> Option<LogId> {
        let memory = self.memory.lock();
        memory.entries.back().map(|(entry, _)| entry.log_id).or(memory.purged)
    }

    pub fn bytes_from(&self, index: u64) -> u64 {
        let memory = self.memory.lock();
        memory.entries.get(memory.place(index)).map_or(0, |(_, before)| memory.total_bytes - before)
    }

    /// The first index from which the log holds at most `bytes`.
    pub fn start_of_last(&self, bytes: u64) -> u64 {
        let memory = self.memory.lock();
        let skipped = memory.entries.partition_point(|(_, before)| memory.total_bytes - before > bytes);
        memory.purged.next_index() + skipped as u64
    }

    fn submit(&self, records: Vec<Record>, done: Done) -> io::Result<()> {
        self.jobs
            .send(Job { records, done })
            .map_err(|_| io::Error::other("the Raft log's writer has stopped"))
    }

    async fn sync(&self, record: Record) -> io::Result<()> {
        self.sync_all(vec![record]).await
    }

    async fn sync_all(&self, records: Vec<Record>) -> io::Result<()> {
        let (reply, result) = oneshot::channel();
        self.submit(records, Done::Reply(reply))?;
        result.await.map_err(io::Error::other)?
    }
}

impl RaftLogReader<Types> for Log {
    async fn try_get_log_entries<R>(&mut self, range: R) -> io::Result<Vec<Entry>>
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        let start = match range.start_bound() {
            Bound::Included(index) => *index,
            Bound::Excluded(index) => index.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let memory = self.memory.lock();
        let entries = memory.range(start, u64::MAX).map(|(entry, _)| entry);
        Ok(entries.take_while(|entry| range.contains(&entry.log_id.index)).cloned().collect())
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<Entry>> {
        let memory = self.memory.lock();
        let limit = memory.range(start, end).next().map_or(0, |(_, before)| before + APPEND_BYTES);
        let entries = memory.range(start, end).take_while(|(_, before)| *before < limit);
        Ok(entries.map(|(entry, _)| entry.clone()).collect())
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        Ok(self.memory.lock().vote)
    }
}

impl RaftLogStorage<Types> for Log {
    type LogReader = Log;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let last_log_id = self.last();
        Ok(LogState { last_purged_log_id: self.memory.lock().purged, last_log_id })
    }

    async fn get_log_reader(&mut self) -> Log {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        self.sync(Record::Vote(Some(vote.store()))).await?;
        self.memory.lock().vote = Some(*vote);
        Ok(())
    }

    async fn append<I>(&mut self, entries: I, callback: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry> + Send,
        I::IntoIter: Send,
    {
        let mut records = Vec::new();
        let mut memory = self.memory.lock();
        for entry in entries {
            records.push(Record::Entry(entry.store()));
            memory.push(entry);
        }
        drop(memory);
        self.submit(records, Done::Flushed(callback))
    }

    /// Waits for the sync, so that [`Log::synced`] never counts an entry that was replaced.
    async fn truncate_after(&mut self, id: Option<LogId>) -> io::Result<()> {
        self.memory.lock().truncate_after(id);
        self.sync(Record::TruncateAfter(id.store())).await
    }

    async fn purge(&mut self, id: LogId) -> io::Result<()> {
        self.memory.lock().purge(Some(id));
        self.submit(vec![Record::Purge(Some(id.store()))], Done::Unwatched)
    }
}
