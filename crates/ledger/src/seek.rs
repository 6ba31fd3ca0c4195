//! Finding a record by its `seq`, with no index.

use std::io::{self, BufRead, BufReader, ErrorKind};
use std::ops::Range;

use mitr_disk::{File, Reader};

use crate::line::{self, Start};
use crate::{Head, Local};

/// The line of the record `seq`, found by halving the file.
pub fn find_line(local: &Local, head: &Head, seq: u64) -> io::Result<Vec<u8>> {
    if let Some(record) = local.preface().record(seq) {
        return Ok((record.line + "\n").into());
    }
    let seq_of = |text: &[u8]| Ok(Start::read(text).map_err(io::Error::other)?.seq);
    let (_, text) = first_from(&local.read()?, local.start().bytes..head.bytes, seq, seq_of)?;
    let is_there = !text.is_empty() && seq_of(&text)? == seq;
    is_there
        .then_some(text)
        .ok_or_else(|| io::Error::new(ErrorKind::NotFound, format!("the journal has no record {seq}")))
}

/// Among lines in order, the first whose `seq` is at least the one wanted, after its offset. It is empty at their end.
pub(crate) fn first_from(
    file: &File,
    lines: Range<u64>,
    seq: u64,
    seq_of: impl Fn(&[u8]) -> io::Result<u64>,
) -> io::Result<(u64, Vec<u8>)> {
    // A better one would start somewhere in here.
    let (mut range, mut best, mut text) = (lines.clone(), (lines.end, Vec::new()), Vec::new());
    while !range.is_empty() {
        let middle = range.start.midpoint(range.end);
        let mut offset = middle.saturating_sub(1).max(lines.start);
        let mut reader = BufReader::new(Reader::exact(file.clone(), offset..lines.end));
        if middle > lines.start {
            offset += reader.skip_until(b'\n')? as u64;
        }
        line::read(&mut reader, &mut text)?;
        match if text.is_empty() { u64::MAX } else { seq_of(&text)? } {
            found if found == seq => return Ok((offset, text)),
            found if found < seq => range.start = offset + 1,
            _ => (range.end, best) = (middle, (offset, text.clone())),
        }
    }
    Ok(best)
}
