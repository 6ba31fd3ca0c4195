//! The index's blocks in sled, with the open one in memory.

use std::fs::{self, DirBuilder};
use std::io::{BufReader, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use mitr_disk::Reader;
use parking_lot::RwLock;
use sled::IVec;

use super::block::{BLOCK_LEVEL, BLOCK_RECORDS, Column, OpenBlock};
use crate::{Error, Hash, Head, Local, Point, Result, line};

const CACHE_BYTES: u64 = 1 << 20;
/// An index is made anew once its files pass this: several times what a new one takes.
const FILES_BYTES_MAX: u64 = 8 << 20;
const FILES_BYTES_A_RECORD_MAX: u64 = 160;
const FORMAT: u8 = 1;
const PROGRESS_KEY: &[u8] = b"progress";
/// The first record that it has. An index without one has them all.
const FIRST_KEY: &[u8] = b"first";

pub(super) struct Store {
    db: sled::Db,
    open: RwLock<OpenBlock>,
}

impl Store {
    /// Opens what `folder` holds, if that is an index of this journal.
    pub(super) fn open(local: &Local, folder: &Path) -> Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let db =
            sled::Config::new().path(folder).cache_capacity(CACHE_BYTES).flush_every_ms(Some(2000)).open()?;
        let first =
            db.get(FIRST_KEY)?.and_then(|bytes| bytes.first_chunk().copied()).map_or(0, u64::from_le_bytes);
        let (end, frontier) = match db.get(PROGRESS_KEY)?.map(|bytes| postcard::from_bytes(&bytes)) {
            None => (local.start().point(), local.start().frontier.clone()),
            Some(Ok((FORMAT, end, frontier))) if first <= local.start().records && local.ends_at(&end)? => {
                (end, frontier)
            }
            Some(_) => return Err(Error::Index("it does not match the journal".into())),
        };
        Ok(Self { db, open: RwLock::new(OpenBlock::after(end, frontier)) })
    }

    /// Forgets the records before `first`.
    pub(super) fn trim(&self, first: u64) -> Result<()> {
        let columns =
            Column::all().map(|column| column_key(column, 0)..column_key(column, first / BLOCK_RECORDS));
        let boughs = (BLOCK_LEVEL..u64::BITS)
            .map(|level| bough_key(level, 0)..bough_key(level, first >> level << level));
        let mut batch = sled::Batch::default();
        for key in columns.chain(boughs).flat_map(|range| self.db.range(range).keys()) {
            batch.remove(key?);
        }
        batch.insert(FIRST_KEY, &first.to_le_bytes());
        Ok(self.db.apply_batch(batch)?)
    }

    /// sled's files keep growing slowly, however much is trimmed.
    pub(super) fn is_too_large_for(&self, records: u64) -> Result<bool> {
        Ok(self.db.size_on_disk()? > FILES_BYTES_MAX + records * FILES_BYTES_A_RECORD_MAX)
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
    pub(super) fn advance(&self, local: &Local, head: &Head) -> Result<()> {
        let mut open = self.open.write();
        let mut reader =
            BufReader::with_capacity(64 << 10, Reader::exact(local.read()?, open.end.bytes..head.bytes));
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

    pub(super) fn bough(&self, level: u32, start: u64) -> Result<Hash> {
        self.db.get(bough_key(level, start))?.and_then(|hash| hash.first_chunk().copied()).ok_or_else(missing)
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

pub(super) fn missing() -> Error {
    Error::Index("an entry is missing".into())
}
