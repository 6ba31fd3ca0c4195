//! A file as a stream.

use std::io::{self, Read, Write};
use std::ops::Range;

use crate::device::File;

/// One sync of a whole large file would hold up the log's syncs for as long as it took.
const BYTES_BETWEEN_SYNCS: usize = 1 << 20;

pub struct Reader {
    file: File,
    left: Range<u64>,
}

impl Reader {
    /// Reads as much of `range` as the file has.
    pub fn new(file: File, range: Range<u64>) -> io::Result<Reader> {
        Ok(Reader { left: range.start..range.end.min(file.length()?), file })
    }

    /// Fails where the file lacks some of `range`.
    pub fn exact(file: File, range: Range<u64>) -> Reader {
        Reader { left: range, file }
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.left.end.saturating_sub(self.left.start).min(buffer.len() as u64) as usize;
        self.file.read_at(buffer.split_at_mut(count).0, self.left.start)?;
        self.left.start += count as u64;
        Ok(count)
    }
}

/// Writes from the file's start, and syncs a large one as it grows.
pub struct Writer {
    file: File,
    offset: u64,
    unsynced: usize,
}

impl Writer {
    pub fn new(file: File) -> Writer {
        Writer { file, offset: 0, unsynced: 0 }
    }
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.unsynced >= BYTES_BETWEEN_SYNCS {
            self.file.sync()?;
            self.unsynced = 0;
        }
        let (bytes, _) = bytes.split_at(bytes.len().min(BYTES_BETWEEN_SYNCS));
        self.file.write_at(bytes, self.offset)?;
        self.offset += bytes.len() as u64;
        self.unsynced += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
