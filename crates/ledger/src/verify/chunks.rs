//! The checks that need only a line and the hashes of the one before it, run on all cores.

use std::collections::VecDeque;
use std::io::{self, BufRead, Read};
use std::num::NonZero;
use std::thread;

use serde::de::IgnoredAny;

use super::{Fault, content};
use crate::line::{self, Line};
use crate::{Hash, Point, tree};

const CHUNK_BYTES: usize = 512 << 10;
/// Nothing is read past a larger chunk until it is checked, so that long lines do not add up in memory.
const READ_AHEAD_BYTES_MAX: usize = 16 << 20;

/// A line's leaf hash, or what is wrong with it.
pub(super) type Checked = Result<Hash, &'static str>;

/// Shows `visit` each line in order. They follow `start`.
pub(super) fn each(
    mut input: impl BufRead,
    start: Point,
    mut visit: impl FnMut(&[u8], Checked) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let in_flight = 2 * thread::available_parallelism().map_or(1, NonZero::get);
    thread::scope(|scope| {
        let (mut running, mut last) = (VecDeque::new(), start);
        let mut newest_bytes = 0;
        loop {
            while running.len() < if newest_bytes > READ_AHEAD_BYTES_MAX { 1 } else { in_flight }
                && let Some(chunk) = read_chunk(&mut input)?
            {
                let previous = last;
                newest_bytes = chunk.len();
                // If this line is malformed, its own chunk fails before the next one is looked at.
                if let Some(Ok(line)) =
                    chunk.split_inclusive(|byte| *byte == b'\n').rev().find_map(content).map(Line::split)
                {
                    last = last.past(&line);
                }
                running.push_back(scope.spawn(move || (check(&chunk, previous), chunk)));
            }
            let Some(worker) = running.pop_front() else { return Ok(()) };
            let (results, chunk) = worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            lines(&chunk).zip(results).try_for_each(|(text, checked)| visit(text, checked))?;
        }
    })
}

fn read_chunk(input: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut chunk = Vec::with_capacity(CHUNK_BYTES + 4096);
    input.take(CHUNK_BYTES as u64).read_to_end(&mut chunk)?;
    line::read_on(input, &mut chunk)?;
    Ok((!chunk.is_empty()).then_some(chunk))
}

fn lines(mut chunk: &[u8]) -> impl Iterator<Item = &[u8]> {
    let raw = move || chunk.split_off(..=memchr::memchr(b'\n', chunk).or(chunk.len().checked_sub(1))?);
    std::iter::from_fn(raw).filter_map(content)
}

fn check(chunk: &[u8], mut previous: Point) -> Vec<Checked> {
    let one = |text| {
        previous = previous.follow(text)?;
        let json =
            std::str::from_utf8(text).ok().and_then(|text| serde_json::from_str::<IgnoredAny>(text).ok());
        json.map(|_| tree::leaf(text)).ok_or("it is not JSON in UTF-8")
    };
    lines(chunk).map(one).collect()
}
