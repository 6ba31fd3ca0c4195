//! A node's files of detached texts. A line is blanked where it lies, so the files stay in order.

use std::collections::BTreeSet;
use std::io::{self, BufReader, ErrorKind};
use std::ops::Range;

use mitr_disk::{File, Location, Open, Reader};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{Record, line, records, seek};

/// A file has the texts of so many records, and is named by the first of them.
const FILE_RECORDS: u64 = 1 << 16;
const ENDING: &str = ".v1.jsonl";
const BEFORE_TEXTS: &str = r#","texts":"#;
const BLANK: &[u8] = b"null";

/// Whose texts they are, and of which record. It starts each line.
#[derive(Serialize, Deserialize)]
pub struct Owned {
    pub seq: u64,
    pub ts_micros: i64,
    pub agent: String,
    pub session: String,
}

impl Owned {
    /// Adds a line for [`Texts::append`].
    pub fn write(&self, texts: &str, lines: &mut Vec<u8>) {
        lines.extend(["{", &records::fields(self), BEFORE_TEXTS, texts, "}\n"].concat().bytes());
    }

    /// Also gives where the texts lie in the line.
    fn read(line: &[u8]) -> Option<(Owned, Range<usize>)> {
        let (start, _) = line.split_at(memchr::memmem::find(line, BEFORE_TEXTS.as_bytes())?);
        let end = line.strip_suffix(b"}\n")?.len();
        Some((serde_json::from_slice(&[start, b"}"].concat()).ok()?, start.len() + BEFORE_TEXTS.len()..end))
    }
}

pub struct Texts {
    folder: Location,
    end: Mutex<End>,
    /// A sync must not return while another still has its files in hand.
    syncing: Mutex<()>,
}

#[derive(Default)]
struct End {
    /// One more than the last `seq` that it has.
    next: u64,
    /// The last file, after its name and length.
    open: Option<(u64, u64, File)>,
    unsynced: BTreeSet<u64>,
}

fn file_of(seq: u64) -> u64 {
    seq - seq % FILE_RECORDS
}

impl Texts {
    pub fn read_only(folder: Location) -> Texts {
        Texts { folder, end: Mutex::default(), syncing: Mutex::default() }
    }

    /// Cuts off what is past the first `records`, which a crash may have torn and the log will write again.
    pub fn open(folder: Location, records: u64) -> io::Result<Texts> {
        let texts = Texts::read_only(folder);
        for name in texts.folder.numbered(ENDING)?.into_iter().filter(|name| *name >= file_of(records)) {
            let (file, mut kept) = (texts.file(name).open(Open::Write)?, 0);
            each_line(&file, 0, |offset, text| {
                if Owned::read(text).is_some_and(|(owned, _)| owned.seq < records) {
                    kept = offset + text.len() as u64;
                }
                Ok(true)
            })?;
            file.set_length(kept).and_then(|()| file.sync())?;
        }
        Ok(texts)
    }

    /// Takes whole lines in order, and skips those that it has already. Returns the `seq` after the last.
    pub fn append(&self, lines: &[u8]) -> io::Result<u64> {
        let (mut end, mut next) = (self.end.lock(), 0);
        for text in lines.split_inclusive(|byte| *byte == b'\n') {
            let (Owned { seq, .. }, _) = Owned::read(text).ok_or(ErrorKind::InvalidInput)?;
            next = seq + 1;
            if seq < end.next {
                continue;
            }
            let (name, length, file) = match end.open.take() {
                Some(open) if open.0 == file_of(seq) => open,
                _ => {
                    self.folder.create_folder()?;
                    let file = self.file(file_of(seq)).open(Open::Write)?;
                    (file_of(seq), file.length()?, file)
                }
            };
            file.write_at(text, length)?;
            end.unsynced.insert(name);
            (end.next, end.open) = (next, Some((name, length + text.len() as u64, file)));
        }
        Ok(next)
    }

    pub fn sync(&self) -> io::Result<()> {
        let _alone = self.syncing.lock();
        let unsynced = std::mem::take(&mut self.end.lock().unsynced);
        unsynced.into_iter().try_for_each(|name| {
            self.file(name).open_if_there()?.map_or(Ok(()), |file| file.sync())?;
            self.file(name).sync_parent()
        })
    }

    /// A record's texts, unless they are gone, damaged, or not to be shown.
    pub fn of(&self, record: &Record, is_gone: impl Fn(&Owned) -> bool) -> Option<String> {
        let file = self.file(file_of(record.seq)).open(Open::Read).ok()?;
        let (_, text) = first_from(&file, record.seq).ok()?;
        let (_, place) = Owned::read(&text).filter(|(owned, _)| !is_gone(owned))?;
        let texts = String::from_utf8(text.get(place)?.into()).ok()?;
        super::are_of(&texts, record.line.as_bytes()).then_some(texts)
    }

    /// The first lines of these records that are neither blank nor gone: about `most` bytes, or none at their end.
    pub fn piece(
        &self,
        seqs: Range<u64>,
        most: usize,
        is_gone: impl Fn(&Owned) -> bool,
    ) -> io::Result<Vec<u8>> {
        let mut piece = Vec::new();
        self.visit(seqs, Open::Read, |_, _, text| {
            let kept = Owned::read(text).filter(|(owned, place)| !is_blank(text, place) && !is_gone(owned));
            piece.extend_from_slice(if kept.is_some() { text } else { &[] });
            Ok(piece.len() < most)
        })?;
        Ok(piece)
    }

    /// Blanks the chosen texts among these records, and any line that cannot be read. Syncs what it changed.
    pub fn erase(&self, seqs: Range<u64>, is_chosen: impl Fn(&Owned) -> bool) -> io::Result<()> {
        self.blank(seqs, |owned| Some(is_chosen(owned)))
    }

    /// Blanks the texts from `from` on that are older than a time, and deletes the files before the first that is not.
    /// Returns where to go on from.
    pub fn expire(&self, mut from: u64, before_micros: i64) -> io::Result<u64> {
        self.blank(from..u64::MAX, |owned| {
            let is_old = owned.ts_micros < before_micros;
            from = owned.seq + u64::from(is_old);
            is_old.then_some(true)
        })?;
        let mut spent = self.folder.numbered(ENDING)?.into_iter().filter(|name| *name < file_of(from));
        spent.try_for_each(|name| self.file(name).remove()).map(|()| from)
    }

    /// It stops where `choose` gives `None`.
    fn blank(&self, seqs: Range<u64>, mut choose: impl FnMut(&Owned) -> Option<bool>) -> io::Result<()> {
        let mut changed = None::<File>;
        self.visit(seqs, Open::Write, |file, offset, text| {
            let place = match Owned::read(text) {
                Some((owned, place)) => match choose(&owned) {
                    None => return Ok(false),
                    Some(is_chosen) => Some(place).filter(|_| is_chosen),
                },
                // A line with no end is being written.
                None => text.strip_suffix(b"\n").map(|damaged| 0..damaged.len()),
            };
            if let Some(place) = place.filter(|place| !is_blank(text, place)) {
                let blank = BLANK.iter().copied().chain(std::iter::repeat(b' ')).take(place.len());
                file.write_at(&Vec::from_iter(blank), offset + place.start as u64)?;
                let earlier = changed.replace(file.clone()).filter(|earlier| !File::ptr_eq(earlier, file));
                earlier.map_or(Ok(()), |earlier| earlier.sync())?;
            }
            Ok(true)
        })?;
        changed.map_or(Ok(()), |file| file.sync())
    }

    /// Shows `visit` each line of these records, with its file and offset, until it returns false.
    fn visit(
        &self,
        seqs: Range<u64>,
        mode: Open,
        mut visit: impl FnMut(&File, u64, &[u8]) -> io::Result<bool>,
    ) -> io::Result<()> {
        let names = self.folder.numbered(ENDING)?.into_iter();
        for name in names.filter(|name| (file_of(seqs.start)..seqs.end).contains(name)) {
            let file = self.file(name).open(mode)?;
            let start = if name < seqs.start { first_from(&file, seqs.start)?.0 } else { 0 };
            let is_past = |text: &[u8]| seq_of(text).is_some_and(|seq| seq >= seqs.end);
            if !each_line(&file, start, |offset, text| Ok(!is_past(text) && visit(&file, offset, text)?))? {
                break;
            }
        }
        Ok(())
    }

    fn file(&self, name: u64) -> Location {
        self.folder.join(format!("{name:020}{ENDING}"))
    }
}

fn seq_of(text: &[u8]) -> Option<u64> {
    serde_json::from_slice(line::members(text).next()?.1).ok()
}

fn is_blank(text: &[u8], place: &Range<usize>) -> bool {
    text.get(place.clone()).is_some_and(|texts| texts.trim_ascii_end() == BLANK)
}

/// A damaged line counts as a late one, so a pass from there starts early rather than miss a line.
fn first_from(file: &File, seq: u64) -> io::Result<(u64, Vec<u8>)> {
    seek::first_from(file, 0..file.length()?, seq, |text| Ok(seq_of(text).unwrap_or(u64::MAX)))
}

/// Returns whether it reached the file's end.
fn each_line(
    file: &File,
    mut offset: u64,
    mut visit: impl FnMut(u64, &[u8]) -> io::Result<bool>,
) -> io::Result<bool> {
    let (mut reader, mut text) =
        (BufReader::with_capacity(64 << 10, Reader::new(file.clone(), offset..u64::MAX)?), Vec::new());
    while line::read(&mut reader, &mut text)? > 0 {
        if !visit(offset, &text)? {
            return Ok(false);
        }
        offset += text.len() as u64;
    }
    Ok(true)
}
