use std::io::{self, Write};

use jiff::Timestamp;
use mitr_disk::File;

use crate::{Error, Hash, Head, Local, Result, line, tree};

const READ_BYTES: u64 = 64 << 10;
/// A larger buffer, left by a burst or a huge record, is given back after a flush.
const BUFFER_KEPT_BYTES: usize = 1 << 20;

/// The writer of `gate_actions.jsonl`.
pub struct Journal {
    file: File,
    head: Head,
    /// The lines that `head` counts and the file may still lack.
    buffer: Vec<u8>,
    /// Where the lines end that an earlier run wrote and this one has yet to repeat.
    inherited_end: u64,
    clock: Clock,
}

impl Journal {
    /// Continues the file from `head`, creating it if `head` is empty.
    ///
    /// Whole lines past `head` stay for as long as the same lines are appended again.
    /// Fails with [`Error::Damaged`] if the file does not reach `head`.
    pub fn open(local: &Local, head: Head) -> Result<Self> {
        let file = local.create()?;
        if !local.ends_at(&head.point())? {
            let why = "the file does not hold the line that the snapshot ends with";
            return Err(Error::Damaged { seq: head.records.saturating_sub(1), why });
        }
        let inherited_end = cut_torn_line(&file, head.bytes)?;
        Ok(Self { file, head, buffer: Vec::new(), inherited_end, clock: Clock::default() })
    }

    /// Goes on in another copy, which holds all that was flushed.
    pub fn move_to(&mut self, local: &Local) -> io::Result<()> {
        (self.file, self.inherited_end) = (local.read()?, 0);
        Ok(())
    }

    /// Chains a record and buffers it. Returns its `seq` and `sha256`.
    ///
    /// `fields` is the JSON text of the members that follow `kind`, such as `"a":1,"b":2`, on one line.
    /// A time before the last record's is raised to it, and a `checkpoint` always takes the last record's.
    pub fn append(&mut self, ts_micros: i64, kind: &str, fields: &str) -> (u64, Hash) {
        debug_assert!(!fields.contains('\n'), "a record is one line");
        let Self { head, buffer, .. } = self;
        let (seq, start) = (head.records, buffer.len());
        // No signature covers the last checkpoint record, so it may hold nothing that a verifier cannot derive.
        if kind != "checkpoint" {
            head.ts_micros = head.ts_micros.max(ts_micros);
        }

        buffer.extend_from_slice(br#"{"v":1,"seq":"#);
        buffer.extend_from_slice(itoa::Buffer::new().format(seq).as_bytes());
        buffer.extend_from_slice(br#","ts":""#);
        self.clock.write(head.ts_micros, buffer);
        buffer.extend_from_slice(br#"","kind":""#);
        buffer.extend_from_slice(kind.as_bytes());
        buffer.extend_from_slice(if fields.is_empty() { b"\"" } else { b"\"," });
        buffer.extend_from_slice(fields.as_bytes());

        let body = buffer.split_at(start).1;
        head.sha256 = line::sha256(&head.sha256, body);
        head.streebog256 = line::streebog256(&head.streebog256, body);
        line::write_tail(buffer, &head.sha256, &head.streebog256);
        head.frontier.push(tree::leaf(buffer.split_at(start).1));
        buffer.push(b'\n');
        head.records += 1;
        head.bytes += (buffer.len() - start) as u64;
        (seq, head.sha256)
    }

    /// Hands the buffered lines to the operating system. After a failure they stay buffered, and it can be called again.
    pub fn flush(&mut self) -> io::Result<()> {
        let offset = self.head.bytes - self.buffer.len() as u64;
        let kept = self.keep_inherited(offset)?;
        self.file.write_at(self.buffer.split_at(kept).1, offset + kept as u64)?;
        self.buffer.clear();
        self.buffer.shrink_to(BUFFER_KEPT_BYTES);
        Ok(())
    }

    /// Flushes, and returns once the file is on disk up to [`Self::head`].
    pub fn sync(&mut self) -> io::Result<()> {
        self.flush()?;
        self.file.sync()
    }

    /// The end of the journal, buffered lines included.
    pub fn head(&self) -> &Head {
        &self.head
    }

    /// How many of the buffer's bytes the file already holds at `offset`. Cuts the file where it differs.
    fn keep_inherited(&mut self, offset: u64) -> io::Result<usize> {
        let overlap = self.inherited_end.saturating_sub(offset).min(self.buffer.len() as u64);
        let mut inherited = vec![0; overlap as usize];
        self.file.read_at(&mut inherited, offset)?;
        if self.buffer.starts_with(&inherited) {
            return Ok(inherited.len());
        }
        let same = inherited.iter().zip(&self.buffer).take_while(|(old, new)| old == new).count();
        self.file.set_length(offset + same as u64)?;
        self.inherited_end = 0;
        Ok(same)
    }
}

/// Cuts what follows the last line end, but nothing before `floor`. Returns the file's length.
fn cut_torn_line(file: &File, floor: u64) -> io::Result<u64> {
    let length = file.length()?;
    let mut end = length;
    while end > floor {
        let start = end.saturating_sub(READ_BYTES).max(floor);
        let mut chunk = vec![0; (end - start) as usize];
        file.read_at(&mut chunk, start)?;
        if let Some(at) = memchr::memrchr(b'\n', &chunk) {
            end = start + at as u64 + 1;
            break;
        }
        end = start;
    }
    if end < length {
        file.set_length(end)?;
    }
    Ok(end)
}

/// Writes times, working out the date only once a second.
#[derive(Default)]
struct Clock {
    second: Option<i64>,
    text: Vec<u8>,
}

impl Clock {
    fn write(&mut self, micros: i64, out: &mut Vec<u8>) {
        let second = micros / 1_000_000;
        if self.second.replace(second) != Some(second) {
            let time = Timestamp::from_second(second).unwrap_or(Timestamp::MAX);
            self.text.clear();
            // Writing to a vector cannot fail.
            let _ = write!(self.text, "{}", time.strftime("%Y-%m-%dT%H:%M:%S."));
        }
        out.extend_from_slice(&self.text);
        out.extend([100_000, 10_000, 1_000, 100, 10, 1].map(|unit| b'0' + (micros / unit % 10) as u8));
        out.push(b'Z');
    }
}
