//! A long file kept as a folder of parts, so that its start can be deleted while every byte keeps its offset.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::{DiskFile, File, Location, Open};

/// Each part is named by its first offset, which is a multiple of this.
const PART_BYTES: u64 = 1 << 20;
const ENDING: &str = ".part";

/// Clones share what is yet to be synced.
#[derive(Clone)]
pub struct Parts {
    shared: Arc<Shared>,
    /// Nothing before this offset counts.
    start: u64,
}

struct Shared {
    folder: Location,
    writing: Mutex<Writing>,
    /// A sync must not return while another still has its parts in hand.
    syncing: Mutex<()>,
}

#[derive(Default)]
struct Writing {
    last: Option<(u64, File)>,
    unsynced: BTreeSet<u64>,
}

fn part_of(offset: u64) -> u64 {
    offset - offset % PART_BYTES
}

/// For each part that some bytes lie in: its name, their offset in it, and how many they are.
fn pieces(mut left: Range<u64>) -> impl Iterator<Item = (u64, u64, usize)> {
    std::iter::from_fn(move || {
        let (start, part) = (left.clone().next()?, part_of(left.start));
        left.start = left.end.min(part + PART_BYTES);
        Some((part, start - part, (left.start - start) as usize))
    })
}

impl Parts {
    pub fn new(folder: Location) -> Parts {
        let shared = Shared { folder, writing: Mutex::default(), syncing: Mutex::default() };
        Parts { shared: Arc::new(shared), start: 0 }
    }

    pub fn folder(&self) -> &Location {
        &self.shared.folder
    }

    pub fn starting_at(&self, start: u64) -> Parts {
        Parts { shared: self.shared.clone(), start }
    }

    /// Has the next sync cover what an earlier process may have written from `offset` on.
    pub fn inherit(&self, offset: u64) -> io::Result<()> {
        let parts = self.folder().numbered(ENDING)?.into_iter();
        self.shared.writing.lock().unsynced.extend(parts.filter(|part| *part >= part_of(offset)));
        Ok(())
    }

    /// Deletes the parts that lie wholly before the start.
    pub fn trim(&self) -> io::Result<()> {
        self.remove(|part| part < part_of(self.start))
    }

    fn remove(&self, is_chosen: impl Fn(u64) -> bool) -> io::Result<()> {
        let mut chosen = self.folder().numbered(ENDING)?.into_iter().filter(|part| is_chosen(*part));
        chosen.try_for_each(|part| self.part(part).remove_if_there())?;
        self.shared.writing.lock().last.take_if(|(part, _)| is_chosen(*part));
        Ok(())
    }

    fn part(&self, part: u64) -> Location {
        self.folder().join(format!("{part:020}{ENDING}"))
    }

    fn change(&self, part: u64, change: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
        let mut writing = self.shared.writing.lock();
        let file = match writing.last.take() {
            Some((last, file)) if last == part => file,
            _ => self.part(part).open(Open::Write)?,
        };
        writing.unsynced.insert(part);
        change(&writing.last.insert((part, file)).1)
    }
}

impl DiskFile for Parts {
    fn read_at(&self, mut buffer: &mut [u8], offset: u64) -> io::Result<()> {
        if offset < self.start && !buffer.is_empty() {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        for (part, offset, count) in pieces(offset..offset + buffer.len() as u64) {
            let (piece, rest) = buffer.split_at_mut(count);
            self.part(part).open_if_there()?.ok_or(ErrorKind::UnexpectedEof)?.read_at(piece, offset)?;
            buffer = rest;
        }
        Ok(())
    }

    fn write_at(&self, mut bytes: &[u8], offset: u64) -> io::Result<()> {
        for (part, offset, count) in pieces(offset..offset + bytes.len() as u64) {
            let (piece, rest) = bytes.split_at(count);
            self.change(part, |file| file.write_at(piece, offset))?;
            bytes = rest;
        }
        Ok(())
    }

    /// As far as it can be read from its start with no gap. It opens each part.
    fn length(&self) -> io::Result<u64> {
        let mut part = part_of(self.start);
        loop {
            match self.part(part).open_if_there()?.map_or(Ok(0), |file| file.length())? {
                PART_BYTES.. => part += PART_BYTES,
                length => return Ok(self.start.max(part + length)),
            }
        }
    }

    fn set_length(&self, length: u64) -> io::Result<()> {
        self.remove(|part| part > length)?;
        self.change(part_of(length), |file| file.set_length(length % PART_BYTES))
    }

    fn sync(&self) -> io::Result<()> {
        let _alone = self.shared.syncing.lock();
        let unsynced = std::mem::take(&mut self.shared.writing.lock().unsynced);
        let sync = |part: &u64| self.part(*part).open_if_there()?.map_or(Ok(()), |file| file.sync());
        let synced = unsynced.iter().try_for_each(sync).and_then(|()| self.part(0).sync_parent());
        synced.inspect_err(|_| self.shared.writing.lock().unsynced.extend(unsynced))
    }
}
