//! The index's blocks in sled, with the open one in memory.

use std::fs::{self, DirBuilder};
use std::io::{BufReader, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use mitr_disk::{File, Location, Open, Reader};
use parking_lot::RwLock;
use sled::IVec;

use super::block::{BLOCK_LEVEL, BLOCK_RECORDS, Column, OpenBlock, TWIG_LEVEL};
use crate::tree::{self, Frontier, Subtrees};
use crate::{Error, Hash, Head, Point, Result, line, mend};

const CACHE_BYTES: u64 = 1 << 20;
const FORMAT: u8 = 1;
const PROGRESS_KEY: &[u8] = b"progress";

pub(super) struct Store {
    db: sled::Db,
    journal: File,
    open: RwLock<OpenBlock>,
}

impl Store {
    /// Opens what `folder` holds, if that is an index of this journal.
    pub(super) fn open(journal: &Path, folder: &Path) -> Result<Self> {
        let journal = Location::real(journal).open(Open::Read)?;
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let db =
            sled::Config::new().path(folder).cache_capacity(CACHE_BYTES).flush_every_ms(Some(2000)).open()?;
        let (end, frontier) = match db.get(PROGRESS_KEY)?.map(|bytes| postcard::from_bytes(&bytes)) {
            None => Default::default(),
            Some(Ok((FORMAT, end, frontier))) if mend::file_ends_at(&journal, &end)? => (end, frontier),
            Some(_) => return Err(Error::Index("it does not match the journal".into())),
        };
        Ok(Self { db, journal, open: RwLock::new(OpenBlock::after(end, frontier)) })
    }

    pub(super) fn erase(folder: &Path) -> Result<()> {
        match fs::remove_dir_all(folder) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
            _ => Ok(()),
        }
    }

    pub(super) fn end(&self) -> Point {
        self.open.read().end
    }

    /// Indexes lines towards `head`, at most to the end of the open block.
    pub(super) fn advance(&self, head: &Head) -> Result<()> {
        let mut open = self.open.write();
        let mut reader = BufReader::with_capacity(
            64 << 10,
            Reader::new(self.journal.clone(), open.end.bytes..head.bytes)?,
        );
        let mut text = Vec::new();
        while open.end.records < head.records && !open.is_full() {
            line::read(&mut reader, &mut text)?;
            let seq = open.end.records;
            let pushed =
                text.strip_suffix(b"\n").ok_or("it has no line end").and_then(|text| open.push(text));
            pushed.map_err(|why| Error::Damaged { seq, why })?;
        }
        if open.end.records == head.records && (open.end != head.point() || open.frontier != head.frontier) {
            let why = "the lines up to it do not have the expected root";
            return Err(Error::Damaged { seq: head.records.saturating_sub(1), why });
        }
        if open.is_full() {
            self.close(&open)?;
            *open = OpenBlock::after(open.end, open.frontier.clone());
        }
        Ok(())
    }

    fn close(&self, block: &OpenBlock) -> Result<()> {
        let mut batch = sled::Batch::default();
        for column in Column::all() {
            batch.insert(&column_key(column, block.number()), block.column(column));
        }
        for (level, hash) in &block.boughs {
            batch.insert(&bough_key(*level, block.end.records - (1 << level)), hash);
        }
        let progress = postcard::to_stdvec(&(FORMAT, block.end, &block.frontier));
        batch.insert(PROGRESS_KEY, progress.map_err(|error| Error::Index(error.to_string()))?);
        Ok(self.db.apply_batch(batch)?)
    }

    pub(super) fn column(&self, column: Column, block: u64) -> Result<IVec> {
        let open = self.open.read();
        if open.number() == block {
            return Ok(open.column(column).into());
        }
        drop(open);
        self.db.get(column_key(column, block))?.ok_or_else(missing)
    }

    /// The lines of some records of one block, with their line ends.
    fn lines(&self, seqs: Range<u64>) -> Result<Vec<u8>> {
        let offsets = self.column(Column::Offsets, seqs.start / BLOCK_RECORDS)?;
        let first = seqs.start % BLOCK_RECORDS;
        let offset = |row: u64| offsets.as_chunks().0.get(row as usize).copied().map(u64::from_le_bytes);
        let (start, end) = offset(first).zip(offset(first + seqs.end - seqs.start)).ok_or_else(missing)?;
        let mut bytes = vec![0; end.checked_sub(start).ok_or_else(missing)? as usize];
        self.journal.read_at(&mut bytes, start)?;
        Ok(bytes)
    }

    pub(super) fn line(&self, seq: u64) -> Result<String> {
        let mut bytes = self.lines(seq..seq + 1)?;
        if bytes.pop() != Some(b'\n') {
            return Err(Error::Damaged { seq, why: "it has no line end" });
        }
        String::from_utf8(bytes).map_err(|_| Error::Damaged { seq, why: "it is not UTF-8" })
    }
}

impl Subtrees for Store {
    fn subtree(&self, level: u32, start: u64) -> Result<Hash> {
        let parts: Frontier = match level {
            BLOCK_LEVEL.. => {
                let hash = self.db.get(bough_key(level, start))?;
                return hash.and_then(|hash| hash.first_chunk().copied()).ok_or_else(missing);
            }
            TWIG_LEVEL.. => {
                let twigs = self.column(Column::Twigs, start / BLOCK_RECORDS)?;
                let first = ((start % BLOCK_RECORDS) >> TWIG_LEVEL) as usize;
                let wanted = twigs.as_chunks().0.get(first..first + (1 << (level - TWIG_LEVEL)));
                wanted.ok_or_else(missing)?.iter().copied().collect()
            }
            _ => line::each(&self.lines(start..start + (1 << level))?).map(tree::leaf).collect(),
        };
        Ok(parts.root())
    }
}

fn column_key(column: Column, block: u64) -> [u8; 9] {
    key(column.number() as u8, block)
}

fn bough_key(level: u32, start: u64) -> [u8; 9] {
    key(0x80 | level as u8, start)
}

fn key(prefix: u8, number: u64) -> [u8; 9] {
    let mut key = [prefix; 9];
    key[1..].copy_from_slice(&number.to_be_bytes());
    key
}

fn missing() -> Error {
    Error::Index("an entry is missing".into())
}
