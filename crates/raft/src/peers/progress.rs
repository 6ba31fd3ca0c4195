//! What a node remembers of its peers, so that one that comes back with an old copy of its folder is found out.

use std::io::{self, Write};

use mitr_disk::Location;
use mitr_format::log::{PROGRESS_MAGIC, Position, Progress, Seen};

use crate::magic::after_magic;

pub(crate) fn raise(seen: &mut Seen, position: Position) {
    seen.position.term = seen.position.term.max(position.term);
    seen.position.entries = seen.position.entries.max(position.entries);
}

pub(super) fn shows_stale(seen: &Seen, boot: u64, held: Position) -> bool {
    boot != seen.boot && (held.term < seen.position.term || held.entries < seen.position.entries)
}

/// Greetings fill it in again, so a missing or damaged file is an empty one.
pub(super) fn load(file: &Location) -> Progress {
    let bytes = file.read().unwrap_or_default();
    let whole = bytes.split_last_chunk().filter(|(rest, crc)| crc32fast::hash(rest).to_le_bytes() == **crc);
    let body = whole.and_then(|(rest, _)| after_magic(file, rest, PROGRESS_MAGIC).ok());
    body.and_then(|body| postcard::from_bytes(body).ok()).unwrap_or_default()
}

pub(super) fn save(progress: &Progress, file: &Location) -> io::Result<()> {
    let mut bytes = postcard::to_extend(progress, PROGRESS_MAGIC.to_vec()).map_err(io::Error::other)?;
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    file.replace(|file| file.write_all(&bytes)).map(drop)
}
