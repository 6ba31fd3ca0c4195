//! The log's files, and the thread that writes them. All that waits while one sync runs shares the next.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::thread::JoinHandle;

use mitr_disk::{Location, Open, free_slowly};
use mitr_format::log::{LogId, Position, Record, Vote};
use openraft::storage::IOFlushed;
use parking_lot::Mutex;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::oneshot;

use super::segment::Segment;
use crate::types::Types;

const SEGMENT_BYTES: u64 = 64 << 20;
/// A frame takes no further job once it is this large.
const FRAME_BYTES: usize = 8 << 20;

pub(super) struct Job {
    pub records: Vec<Record>,
    pub done: Done,
}

pub(super) enum Done {
    Flushed(IOFlushed<Types>),
    Reply(oneshot::Sender<io::Result<()>>),
    /// The caller does not wait.
    Unwatched,
}

/// What the records so far amount to, entries aside.
#[derive(Default)]
struct Summary {
    vote: Option<Vote>,
    purged: Option<LogId>,
    position: Position,
    /// Each segment's number, and one more than the highest index ever written to it.
    segments: VecDeque<(u64, u64)>,
}

impl Summary {
    fn note(&mut self, record: &Record) {
        let next = |id: &Option<LogId>| id.map_or(0, |id| id.index + 1);
        let position = &mut self.position;
        match record {
            Record::Vote(vote) => (self.vote, position.term) = (*vote, vote.map_or(0, |vote| vote.term)),
            Record::Entry(entry) => {
                position.entries = entry.id.index + 1;
                if let Some((_, end)) = self.segments.back_mut() {
                    *end = position.entries.max(*end);
                }
            }
            Record::TruncateAfter(id) => position.entries = position.entries.min(next(id)),
            Record::Purge(id) => (self.purged, position.entries) = (*id, position.entries.max(next(id))),
        }
    }

    fn files(&self) -> Range<u64> {
        self.segments.front().map_or(0, |oldest| oldest.0)
            ..self.segments.back().map_or(0, |newest| newest.0 + 1)
    }

    /// Each segment starts with this, so that the earlier ones can go.
    fn opening(&self) -> io::Result<Vec<u8>> {
        postcard::to_stdvec(&[Record::Vote(self.vote), Record::Purge(self.purged)]).map_err(io::Error::other)
    }
}

pub(super) struct Writer {
    folder: Location,
    segment: Segment,
    summary: Summary,
    /// After a failed write or sync nothing is known of the file, so all later jobs fail too.
    failure: Option<String>,
    payload: Vec<u8>,
    pub synced: Arc<Mutex<Position>>,
    /// The numbers of its files.
    pub files: Arc<Mutex<Range<u64>>>,
}

fn segment_path(folder: &Location, number: u64) -> Location {
    folder.join(format!("{number:012}.wal"))
}

impl Writer {
    pub fn create(folder: &Location) -> io::Result<()> {
        folder.create_folder()?;
        Segment::create(&segment_path(folder, 0), &Summary::default().opening()?).map(drop)
    }

    pub fn open(folder: &Location, mut replay: impl FnMut(Record)) -> io::Result<Writer> {
        let numbers = folder.numbered(".wal")?;
        if numbers.iter().zip(numbers.iter().skip(1)).any(|(number, next)| number + 1 != *next) {
            return Err(folder.unreadable("one of the log's files is missing"));
        }
        let (mut summary, mut newest) = (Summary::default(), None);
        for number in &numbers {
            let path = segment_path(folder, *number);
            summary.segments.push_back((*number, 0));
            newest = Some(Segment::open(&path, numbers.last() == Some(number), |mut payload| {
                while !payload.is_empty() {
                    let (record, rest) =
                        postcard::take_from_bytes(payload).map_err(|e| path.unreadable(e))?;
                    summary.note(&record);
                    replay(record);
                    payload = rest;
                }
                Ok(())
            })?);
        }
        let segment = newest.ok_or_else(|| folder.unreadable("the log's files are missing"))?;
        segment_path(folder, 0).sync_parent()?;
        let (synced, files) = (Arc::new(Mutex::new(summary.position)), Arc::new(Mutex::new(summary.files())));
        Ok(Writer {
            folder: folder.clone(),
            segment,
            summary,
            failure: None,
            payload: Vec::new(),
            synced,
            files,
        })
    }

    /// Runs until the sender is dropped: on a thread, or as a task if the disk is simulated.
    pub fn start(mut self, mut jobs: UnboundedReceiver<Job>) -> io::Result<Option<JoinHandle<()>>> {
        if self.folder.disk().simulated_delay().is_none() {
            let run = move || {
                while let Some(first) = jobs.blocking_recv() {
                    self.write(first, &mut jobs);
                }
            };
            return std::thread::Builder::new().name("raft-log".into()).spawn(run).map(Some);
        }
        tokio::spawn(async move {
            while let Some(first) = jobs.recv().await {
                tokio::time::sleep(self.folder.disk().simulated_delay().unwrap_or_default()).await;
                self.write(first, &mut jobs);
            }
        });
        Ok(None)
    }

    /// Writes one frame, with this job and those that wait behind it.
    fn write(&mut self, first: Job, more: &mut UnboundedReceiver<Job>) {
        let (purged, mut waiting) = (self.summary.purged.map(|id| id.index), Vec::new());
        for job in std::iter::once(first).chain(std::iter::from_fn(|| more.try_recv().ok())) {
            for record in &job.records {
                self.summary.note(record);
                if let Err(error) = postcard::to_io(record, &mut self.payload) {
                    self.failure.get_or_insert(error.to_string());
                }
            }
            waiting.push(job.done);
            if self.payload.len() >= FRAME_BYTES {
                break;
            }
        }
        self.attempt(|writer| {
            if !writer.payload.is_empty() {
                writer.segment.append(&writer.payload)?;
            }
            *writer.synced.lock() = writer.summary.position;
            Ok(())
        });
        waiting.into_iter().for_each(|done| self.answer(done));
        self.payload.clear();
        self.payload.shrink_to(FRAME_BYTES);
        if self.segment.bytes() >= SEGMENT_BYTES || purged != self.summary.purged.map(|id| id.index) {
            self.attempt(Writer::roll);
        }
    }

    fn attempt(&mut self, step: impl FnOnce(&mut Writer) -> io::Result<()>) {
        if self.failure.is_none()
            && let Err(error) = step(self)
        {
            self.failure = Some(format!("cannot write the Raft log: {error}"));
        }
    }

    fn answer(&self, done: Done) {
        let result = self.failure.clone().map_or(Ok(()), |failure| Err(io::Error::other(failure)));
        match done {
            Done::Flushed(callback) => callback.io_completed(result),
            Done::Reply(reply) => drop(reply.send(result)),
            Done::Unwatched => {}
        }
    }

    /// Starts a new segment, and deletes those that hold only purged entries.
    fn roll(&mut self) -> io::Result<()> {
        let summary = &mut self.summary;
        let number = summary.segments.back().map_or(0, |(number, _)| number + 1);
        self.segment = Segment::create(&segment_path(&self.folder, number), &summary.opening()?)?;
        let purged = summary.purged.map_or(0, |id| id.index + 1);
        while let Some((oldest, _)) = summary.segments.pop_front_if(|(_, end)| *end <= purged) {
            let path = segment_path(&self.folder, oldest);
            let file = path.open(Open::Write)?;
            path.remove()?;
            // One at a time, or a crash could leave a gap between the files.
            path.sync_parent()?;
            free_slowly(file);
        }
        summary.segments.push_back((number, 0));
        *self.files.lock() = summary.files();
        Ok(())
    }
}
