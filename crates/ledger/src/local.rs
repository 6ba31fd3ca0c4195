//! The part of the journal that a node keeps.
//!
//! That is one whole file until the node first drops archived records. From then on it is the folder `journal`
//! beside that file, with the lines in [`Parts`] and a [`Preface`] that says where they start.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use mitr_disk::{File, Location, Open, Parts};

use crate::{Head, Point, Preface, line};

const PREFACE_ENDING: &str = ".preface";
const COPY_BYTES: u64 = 4 << 20;

/// It never changes: a later start is another value.
#[derive(Clone)]
pub struct Local {
    whole: Location,
    parts: Parts,
    preface: Arc<Preface>,
}

impl Local {
    /// A journal that starts at its first record, in this file.
    pub fn whole(file: Location) -> Local {
        Local { parts: Parts::new(file.beside("journal")), whole: file, preface: Arc::default() }
    }

    /// What a node has of a journal whose stored state ends at `head`.
    pub fn open(file: Location, head: &Head) -> io::Result<Local> {
        let whole = Local::whole(file);
        whole.parts.inherit(head.bytes)?;
        // A later start is left from a snapshot that a crash kept from being stored.
        whole.remove_prefaces(|start| start > head.bytes)?;
        for start in whole.parts.folder().numbered(PREFACE_ENDING)?.into_iter().rev() {
            let file = whole.preface_file(start);
            // Peers mend what a damaged preface leaves missing.
            match Preface::read(&file.read()?) {
                Ok(preface) if preface.head.bytes == start => return Ok(whole.starting_at(Arc::new(preface))),
                Ok(_) => tracing::error!("{file} is damaged: it is of another place"),
                Err(why) => tracing::error!("{file} is damaged: {why}"),
            }
        }
        Ok(whole)
    }

    pub fn location(&self) -> &Location {
        &self.whole
    }

    pub fn preface(&self) -> &Arc<Preface> {
        &self.preface
    }

    /// The end of what it lacks.
    pub fn start(&self) -> &Head {
        &self.preface.head
    }

    pub fn is_whole(&self) -> bool {
        self.start().records == 0
    }

    /// Its offsets are those of the whole journal.
    pub fn read(&self) -> io::Result<File> {
        if self.is_whole() { self.whole.open(Open::Read) } else { Ok(Arc::new(self.parts.clone())) }
    }

    /// For writing. It is made if it is missing.
    pub fn create(&self) -> io::Result<File> {
        if self.is_whole() {
            self.whole.create()
        } else {
            self.parts.folder().create_folder().and(self.read())
        }
    }

    pub fn bytes(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; range.end.saturating_sub(range.start) as usize];
        self.read()?.read_at(&mut bytes, range.start).map(|()| bytes)
    }

    /// Whether it starts at this point, or a line with the point's hashes ends there. Reads only that line's end.
    pub(crate) fn ends_at(&self, point: &Point) -> io::Result<bool> {
        let mut expected = Vec::new();
        line::write_tail(&mut expected, &point.sha256, &point.streebog256);
        expected.push(b'\n');
        let Some(offset) =
            point.bytes.checked_sub(expected.len() as u64).filter(|at| *at >= self.start().bytes)
        else {
            return Ok(*point == self.start().point());
        };
        match self.bytes(offset..point.bytes) {
            Err(error) if matches!(error.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::NotFound) => {
                Ok(false)
            }
            found => Ok(found? == expected),
        }
    }

    /// The same place on the disk, with another start. It lasts once it is saved.
    pub fn starting_at(&self, preface: Arc<Preface>) -> Local {
        Local { whole: self.whole.clone(), parts: self.parts.starting_at(preface.head.bytes), preface }
    }

    /// Takes these bytes from another copy, and syncs them.
    pub fn copy_from(&self, other: &Local, range: Range<u64>) -> io::Result<()> {
        let file = self.create()?;
        for offset in range.clone().step_by(COPY_BYTES as usize) {
            file.write_at(&other.bytes(offset..range.end.min(offset + COPY_BYTES))?, offset)?;
            file.sync()?;
        }
        Ok(())
    }

    /// Makes its start the one that [`Local::open`] finds. Its lines must be synced.
    pub fn save(&self) -> io::Result<()> {
        if self.is_whole() {
            return Ok(());
        }
        self.parts.folder().create_folder()?;
        self.preface_file(self.start().bytes)
            .replace(|file| file.write_all(self.preface.text().as_bytes()))
            .map(drop)
    }

    /// Deletes all that lies before its start, which must be saved and within the stored state.
    pub fn delete_earlier(&self) -> io::Result<()> {
        if self.is_whole() {
            return Ok(());
        }
        self.remove_prefaces(|start| start < self.start().bytes)?;
        self.whole.remove_if_there()?;
        self.parts.trim()
    }

    fn remove_prefaces(&self, is_chosen: impl Fn(u64) -> bool) -> io::Result<()> {
        let starts = self.parts.folder().numbered(PREFACE_ENDING)?.into_iter();
        let mut files = starts.filter(|start| is_chosen(*start)).map(|start| self.preface_file(start));
        files.try_for_each(|file| file.remove().and_then(|()| file.sync_parent()))
    }

    fn preface_file(&self, start: u64) -> Location {
        self.parts.folder().join(format!("{start:020}{PREFACE_ENDING}"))
    }
}
