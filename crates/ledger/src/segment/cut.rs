//! Making the next segment from a node's own lines.

use std::io::{BufRead, BufReader};
use std::sync::Arc;

use mitr_disk::Reader;
use sha2::{Digest, Sha256};

use super::gzip::{self, Unpacked};
use super::stored::Summary;
use super::{Catalogue, FORMAT, INDEX, LINES, Label, Link, Objects, PREFACE};
use crate::checkpoint::Note;
use crate::index::Blocks;
use crate::line::{self, Start};
use crate::records::{self, Archived};
use crate::{Error, Head, Local, Preface, Record, Result};

/// The most that is fetched and unpacked to read one record.
const MEMBER_BYTES: usize = 128 << 10;

/// The lines up to a checkpoint, found to have its root.
pub struct Cut {
    lines: Vec<u8>,
    closing: Note,
    before: Arc<Preface>,
    after: Arc<Preface>,
}

/// A segment that is in the archive, and was read back.
pub struct Written {
    pub catalogue: Catalogue,
    pub record: Archived,
    /// Of the next segment.
    pub preface: Arc<Preface>,
    /// Its `seal` and `anchor` records.
    pub evidence: Vec<Record>,
}

/// Shows `visit` each line that starts at or after `from`, with its offset, until it finds something.
fn seek<T>(
    (local, head): (&Local, &Head),
    from: u64,
    mut visit: impl FnMut(u64, &Start<'_>, &[u8]) -> Option<T>,
) -> Result<Option<T>> {
    let mut offset = from.saturating_sub(1).max(local.start().bytes);
    let (mut reader, mut text) =
        (BufReader::new(Reader::exact(local.read()?, offset..head.bytes)), Vec::new());
    if offset < from {
        offset += reader.skip_until(b'\n')? as u64;
    }
    while line::read(&mut reader, &mut text)? > 0 {
        let start = Start::read(&text)
            .map_err(|why| Error::Archive(format!("a line to archive is damaged: {why}")))?;
        if let Some(found) = visit(offset, &start, &text) {
            return Ok(Some(found));
        }
        offset += text.len() as u64;
    }
    Ok(None)
}

/// Where the first record from the offset `from` on ends that retires segments.
pub fn past_retirement(local: &Local, head: &Head, from: u64) -> Result<Option<u64>> {
    seek((local, head), from, |offset, start, text| {
        retired_by(start, text).map(|_| offset + text.len() as u64)
    })
}

fn retired_by(start: &Start<'_>, text: &[u8]) -> Option<u64> {
    match records::read(Some(text).filter(|_| start.kind == "archive")?) {
        Ok(Archived { segments, .. }) => segments,
        Err(_) => None,
    }
}

impl Cut {
    /// Ends at the first checkpoint that reaches the offset `end`, if `head` has its record.
    pub fn find(local: &Local, head: &Head, before: Arc<Preface>, end: u64) -> Result<Option<Cut>> {
        let mut offsets = Vec::new();
        let found = seek((local, head), end.max(before.head.bytes + 1), |offset, start, text| {
            offsets.push(offset);
            let checkpoint = Some(text).filter(|_| start.kind == "checkpoint")?;
            let records::Checkpoint { size, note } = records::read(checkpoint).ok()?;
            Some((*offsets.iter().rev().nth(start.seq.checked_sub(size)? as usize)?, note))
        });
        let Some((end, closing)) = found? else { return Ok(None) };
        let lines = local.bytes(before.head.bytes..end)?;
        let after = Arc::new(before.after(&lines)?);
        if (after.head.records, after.head.root()) != (closing.checkpoint.size, closing.checkpoint.root) {
            let why = "the lines from there do not have the next checkpoint's root";
            return Err(Error::Damaged { seq: before.head.records, why });
        }
        Ok(Some(Cut { lines, closing, before, after }))
    }

    /// Writes the objects that are not there yet, and reads all back.
    pub fn write(
        mut self,
        objects: &dyn Objects,
        (catalogue, origin): (&Catalogue, &str),
        (local, head): (&Local, &Head),
    ) -> Result<Written> {
        let (number, start) = (catalogue.segments(), self.before.head.clone());
        let first = Start::read(&self.lines).map_err(|why| Error::Damaged { seq: start.records, why })?;
        let time: String =
            first.ts.chars().take_while(|it| *it != '.').filter(|it| !"-:".contains(*it)).collect();
        let own_name = format!("{number:012}-{time}Z");
        let name = catalogue.folder_of(origin) + &own_name;
        let object = format!("{name}{LINES}");
        let Unpacked { plain, members } =
            gzip::put(objects, &object, self.lines.chunks(MEMBER_BYTES), head.bytes - start.bytes)?;
        if plain != self.lines {
            // An earlier leader may have cut it at another checkpoint, under another `segment_bytes`.
            let theirs = Cut::find(local, head, self.before, start.bytes + plain.len() as u64)?;
            self = theirs.filter(|cut| cut.lines == plain).ok_or_else(|| gzip::differs(&object))?;
        }
        drop(plain);
        let Cut { lines, closing, before, after } = self;
        let (sha256, preface) = (Sha256::digest(&lines).into(), before.text());
        let label = Label { segment: FORMAT, name: own_name, first: start.records, sha256, closing };
        let label = format!("{{{}}}\n", records::fields(&label));
        let [label, preface_member] =
            gzip::put_exactly(objects, &format!("{name}{PREFACE}"), [label.as_bytes(), preface.as_bytes()])?;

        let (mut evidence, mut deletable, mut kinds) =
            (Vec::new(), catalogue.deletable, Vec::<String>::new());
        for (text, start) in line::each(&lines).filter_map(|text| Some((text, Start::read(text).ok()?))) {
            deletable = deletable.max(retired_by(&start, text).unwrap_or(0));
            if !kinds.iter().any(|kind| kind == start.kind) {
                kinds.push(start.kind.into());
            }
            if matches!(start.kind, "seal" | "anchor") {
                evidence.push(Record { seq: start.seq, line: String::from_utf8_lossy(text).into() });
            }
        }
        let Blocks { columns, boughs } = Blocks::of(&start, &lines)?;
        let (links, end, preface_object) =
            (catalogue.links.clone(), after.head.clone(), [label, preface_member]);
        let summary = Summary { format: FORMAT, start, end, links, kinds, boughs, members, preface_object };
        let encoded = postcard::to_stdvec(&summary).and_then(|it| Ok((it, postcard::to_stdvec(&columns)?)));
        let encoded = encoded.map_err(|why| gzip::failed(&name, why))?;
        let [summary_member, columns] =
            gzip::put_exactly(objects, &format!("{name}{INDEX}"), [&encoded.0, &encoded.1])?;

        let (start, end) = ((&summary.start).into(), (&summary.end).into());
        let link = Link { number, name, start, end, summary: summary_member, columns };
        let record = Archived::segment(&link, sha256, Sha256::digest(preface).into());
        let mut catalogue = catalogue.with(link, origin);
        catalogue.deletable = deletable;
        Ok(Written { catalogue, record, preface: after, evidence })
    }
}
