//! Finding a record by its `seq`, with no index.

use std::io::{self, BufRead, BufReader, ErrorKind};

use mitr_disk::{Location, Open, Reader};

use crate::Head;
use crate::line::{self, Start};

/// The line of the record `seq`, found by halving the file.
pub fn find_line(location: &Location, head: &Head, seq: u64) -> io::Result<Vec<u8>> {
    let (file, mut text) = (location.open(Open::Read)?, Vec::new());
    // The line starts somewhere in here.
    let mut range = 0..head.bytes;
    while !range.is_empty() {
        let middle = range.start + (range.end - range.start) / 2;
        let mut reader = BufReader::new(Reader::new(file.clone(), middle.saturating_sub(1)..head.bytes)?);
        if middle > 0 {
            reader.skip_until(b'\n')?;
        }
        line::read(&mut reader, &mut text)?;
        let found =
            if text.is_empty() { u64::MAX } else { Start::read(&text).map_err(io::Error::other)?.seq };
        match found.cmp(&seq) {
            std::cmp::Ordering::Equal => return Ok(text),
            std::cmp::Ordering::Less => range.start = middle + 1,
            std::cmp::Ordering::Greater => range.end = middle,
        }
    }
    Err(io::Error::new(ErrorKind::NotFound, format!("the journal has no record {seq}")))
}
