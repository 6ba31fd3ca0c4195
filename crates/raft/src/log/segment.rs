//! One file of the write-ahead log.
//!
//! It holds `MITRLOG`, the format's version, a random four-byte salt, and frames. A frame is what one
//! `fdatasync` covers: the salt, a length, a CRC-32 of the payload, and the payload. Numbers are little-endian.
//! Zeros may follow the last frame.

use std::io::{self, Write};

use mitr_disk::{File, Location, Open};
use mitr_format::log::LOG_MAGIC;

use crate::magic::after_magic;

const HEADER_BYTES: usize = 12;
/// Syncing an overwrite needs no commit of the file system's own journal, as an append does. So a small
/// frame that reaches the end of the file is followed by this many zeros, for the next ones to overwrite.
const PREPARED_BYTES: usize = 512 << 10;
const SMALL_FRAME_BYTES: usize = 32 << 10;

type Salt = [u8; 4];

pub(super) struct Segment {
    file: File,
    /// Unknown to callers, so that nothing in a command's bytes can pass for a frame.
    salt: Salt,
    end: u64,
    prepared: u64,
    buffer: Vec<u8>,
}

impl Segment {
    /// The file appears with its first frame, synced, or not at all.
    pub fn create(path: &Location, payload: &[u8]) -> io::Result<Segment> {
        let salt = rand::random::<Salt>().map(|byte| byte | 1);
        let mut bytes = [LOG_MAGIC.as_slice(), &salt].concat();
        push_frame(&mut bytes, salt, payload);
        let file = path.replace(|file| file.write_all(&bytes))?;
        let end = bytes.len() as u64;
        Ok(Segment { file, salt, end, prepared: end, buffer: Vec::new() })
    }

    /// Shows `visit` each payload. Only the `last` segment may end in a torn frame, which is cut off.
    pub fn open(
        path: &Location,
        last: bool,
        mut visit: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<Segment> {
        let bytes = path.read()?;
        let (salt, mut rest) = after_magic(path, &bytes, LOG_MAGIC)?
            .split_first_chunk()
            .ok_or_else(|| path.unreadable("it is cut short"))?;
        let mut newest = None;
        while let Some((payload, after)) = frame(rest, salt) {
            visit(payload)?;
            newest = Some((bytes.len() - rest.len(), rest.split_at(HEADER_BYTES + payload.len()).0));
            rest = after;
        }
        let end = (bytes.len() - rest.len()) as u64;
        let torn = rest.iter().any(|byte| *byte != 0);
        // A frame is written only once the one before it is synced, so a good one proves damage before it.
        let damaged = torn && (!last || (1..rest.len()).any(|at| frame(rest.split_at(at).1, salt).is_some()));
        let Some((offset, newest)) = newest.filter(|_| !damaged) else {
            return Err(path.unreadable(format!("it is damaged at byte {end}")));
        };
        let file = path.open(Open::Write)?;
        if last {
            // After a failed sync, Linux can hold a page as clean that never reached the disk.
            file.write_at(newest, offset as u64)?;
            file.set_length(end)?;
            file.sync()?;
        }
        Ok(Segment { file, salt: *salt, end, prepared: end, buffer: Vec::new() })
    }

    /// Returns once the frame is synced.
    pub fn append(&mut self, payload: &[u8]) -> io::Result<()> {
        self.buffer.clear();
        self.buffer.shrink_to(2 * PREPARED_BYTES);
        push_frame(&mut self.buffer, self.salt, payload);
        let end = self.end + self.buffer.len() as u64;
        if end > self.prepared && payload.len() < SMALL_FRAME_BYTES {
            self.buffer.append(&mut vec![0; PREPARED_BYTES]);
            self.prepared = end + PREPARED_BYTES as u64;
        }
        self.file.write_at(&self.buffer, self.end)?;
        self.end = end;
        self.file.sync()
    }

    pub fn bytes(&self) -> u64 {
        self.end
    }
}

fn push_frame(bytes: &mut Vec<u8>, salt: Salt, payload: &[u8]) {
    bytes.extend(salt);
    bytes.extend((payload.len() as u32).to_le_bytes());
    bytes.extend(crc32fast::hash(payload).to_le_bytes());
    bytes.extend_from_slice(payload);
}

/// The payload of a good frame at the start of `bytes`, and what follows it.
fn frame<'a>(bytes: &'a [u8], salt: &Salt) -> Option<(&'a [u8], &'a [u8])> {
    let (length, rest) = bytes.strip_prefix(salt)?.split_first_chunk()?;
    let (crc, rest) = rest.split_first_chunk()?;
    let (payload, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    (!payload.is_empty() && crc32fast::hash(payload) == u32::from_le_bytes(*crc)).then_some((payload, rest))
}
