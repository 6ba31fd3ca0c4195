//! The bytes of one record.

use std::borrow::Cow;
use std::io::{self, BufRead, Read};

use ring::digest::{Context, SHA256};

use crate::Hash;

/// The length of what follows a line's body: both hashes and the closing brace.
pub const TAIL_BYTES: usize = 158;

/// No record comes near this length, so a reader that meets a longer line need not hold it in memory.
pub(crate) const LINE_MAX_BYTES: usize = 256 << 20;
pub(crate) const TOO_LONG: &str = "its line is longer than the limit of 256 MiB";

pub(crate) const SHA256_BROKEN: &str = "its sha256 does not follow from the record before it";
pub(crate) const STREEBOG_BROKEN: &str = "its streebog256 does not follow from the record before it";

const TS_BYTES: usize = "2026-01-15T09:30:00.123456Z".len();
const BEFORE_SHA256: &[u8] = br#","sha256":""#;
const BEFORE_STREEBOG: &[u8] = br#"","streebog256":""#;
const END: &[u8] = br#""}"#;

/// A line without its line end, split into what is hashed and the hashes that it claims.
pub struct Line<'a> {
    pub body: &'a [u8],
    pub sha256: Hash,
    pub streebog256: Hash,
}

impl<'a> Line<'a> {
    pub fn split(text: &'a [u8]) -> Result<Self, &'static str> {
        let parts = || {
            let (body, tail) = text.split_last_chunk::<TAIL_BYTES>()?;
            let (sha256, tail) = tail.strip_prefix(BEFORE_SHA256)?.split_first_chunk()?;
            let streebog256 = tail.strip_prefix(BEFORE_STREEBOG)?.strip_suffix(END)?.first_chunk()?;
            Some(Self { body, sha256: unhex(sha256)?, streebog256: unhex(streebog256)? })
        };
        parts().ok_or("it does not end in its two hashes")
    }
}

pub fn sha256(previous: &Hash, body: &[u8]) -> Hash {
    sha256_of([previous, body])
}

/// Every replica hashes every line three times. `ring` has vector code for processors without the SHA
/// instructions, where `sha2` has none.
pub(crate) fn sha256_of<const N: usize>(parts: [&[u8]; N]) -> Hash {
    let mut context = Context::new(&SHA256);
    parts.into_iter().for_each(|part| context.update(part));
    context.finish().as_ref().first_chunk().copied().unwrap_or_default()
}

pub fn streebog256(previous: &Hash, body: &[u8]) -> Hash {
    mitr_streebog::chained(previous, body)
}

pub(crate) fn write_tail(out: &mut Vec<u8>, sha256: &Hash, streebog256: &Hash) {
    out.extend_from_slice(BEFORE_SHA256);
    out.extend_from_slice(sha256.map(hex_pair).as_flattened());
    out.extend_from_slice(BEFORE_STREEBOG);
    out.extend_from_slice(streebog256.map(hex_pair).as_flattened());
    out.extend_from_slice(END);
}

fn hex_pair(byte: u8) -> [u8; 2] {
    [byte >> 4, byte & 15].map(|digit| digit + if digit < 10 { b'0' } else { b'a' - 10 })
}

/// Reads lower case only. The chains do not cover the hashes' own text, so it may have only one spelling.
pub(crate) fn unhex(text: &[u8; 64]) -> Option<Hash> {
    let mut hash = [0; 32];
    let mut valid = true;
    for (byte, &[high, low]) in hash.iter_mut().zip(text.as_chunks().0) {
        *byte = ((high & 15) + 9 * (high >> 6)) << 4 | ((low & 15) + 9 * (low >> 6));
        valid &= hex_pair(*byte) == [high, low];
    }
    valid.then_some(hash)
}

/// Replaces `text` with the next line and its line end. Returns its length, which is 0 at the end.
pub(crate) fn read(reader: &mut impl BufRead, text: &mut Vec<u8>) -> io::Result<usize> {
    text.clear();
    read_on(reader, text)
}

/// Adds the rest of a line to `text`. Of one that is too long, it adds just enough to show that.
pub(crate) fn read_on(reader: &mut impl BufRead, text: &mut Vec<u8>) -> io::Result<usize> {
    const USUAL_BYTES: usize = 16 << 20;
    let start = reader.take(USUAL_BYTES as u64).read_until(b'\n', text)?;
    if start < USUAL_BYTES || text.ends_with(b"\n") {
        return Ok(start);
    }
    // Growing by doubling would take three times the memory.
    let most = LINE_MAX_BYTES + "\u{feff}\r\n".len() - start;
    text.try_reserve_exact(most)?;
    Ok(start + reader.take(most as u64).read_until(b'\n', text)?)
}

/// The whole lines in `bytes`, without their line ends.
pub(crate) fn each(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (text, rest) = bytes.split_at(memchr::memchr(b'\n', bytes)?);
        bytes = rest.split_at(1).1;
        Some(text)
    })
}

/// The members that every line starts with.
pub struct Start<'a> {
    pub version: u64,
    pub seq: u64,
    pub ts: &'a str,
    /// Since 1970.
    pub ts_micros: i64,
    pub kind: &'a str,
}

impl<'a> Start<'a> {
    pub fn read(line: &'a [u8]) -> Result<Self, &'static str> {
        let mut rest = line;
        let mut between = |before: &[u8], end: u8| {
            let from = rest.strip_prefix(before)?;
            let (value, after) = from.split_at(memchr::memchr(end, from)?);
            rest = after;
            std::str::from_utf8(value).ok()
        };
        let mut read = || {
            let version = between(br#"{"v":"#, b',')?.parse().ok()?;
            let seq = between(br#","seq":"#, b',')?.parse().ok()?;
            let ts = between(br#","ts":""#, b'"').filter(|ts| ts.len() == TS_BYTES && ts.ends_with('Z'))?;
            let ts_micros = ts.parse::<jiff::Timestamp>().ok()?.as_microsecond();
            Some(Self { version, seq, ts, ts_micros, kind: between(br#"","kind":""#, b'"')? })
        };
        read().ok_or("it does not start with v, seq, ts and kind")
    }
}

/// The checkpoint record that follows the line `previous`. It depends on nothing else, so an export can end in one.
pub fn checkpoint_after(previous: &[u8], fields: &str) -> Result<Vec<u8>, &'static str> {
    let (start, line) = (Start::read(previous)?, Line::split(previous)?);
    let mut text = checkpoint_body(start.seq + 1, start.ts, fields).into_bytes();
    let hashes = (sha256(&line.sha256, &text), streebog256(&line.streebog256, &text));
    write_tail(&mut text, &hashes.0, &hashes.1);
    Ok(text)
}

pub(crate) fn checkpoint_body(seq: u64, ts: &str, fields: &str) -> String {
    format!(r#"{{"v":1,"seq":{seq},"ts":"{ts}","kind":"checkpoint",{fields}"#)
}

/// The keys and raw values at the top level of a line that this crate wrote.
///
/// It reads only as far as it is asked to and validates nothing, so it serves the index and never a verifier.
pub(crate) fn members(line: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut rest = line;
    std::iter::from_fn(move || {
        let quoted = rest.get(1..)?;
        let (key, after) = quoted.split_at_checked(string_len(quoted)?)?;
        let after = after.strip_prefix(b":")?;
        let (value, after) = after.split_at_checked(value_len(after)?)?;
        rest = after;
        Some((key.get(1..key.len() - 1)?, value))
    })
}

/// What a raw value says, if it is a string.
pub(crate) fn text(value: &[u8]) -> Option<Cow<'_, [u8]>> {
    let inner = value.strip_prefix(b"\"")?.strip_suffix(b"\"")?;
    if inner.contains(&b'\\') {
        return serde_json::from_slice::<String>(value).ok().map(|text| Cow::Owned(text.into_bytes()));
    }
    Some(Cow::Borrowed(inner))
}

fn string_len(bytes: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)?;
        if bytes.get(at) == Some(&b'"') {
            return Some(at + 1);
        }
        at += 2;
    }
}

fn value_len(bytes: &[u8]) -> Option<usize> {
    let (mut at, mut depth) = (0, 0_usize);
    loop {
        match bytes.get(at) {
            Some(b'"') => at += string_len(bytes.get(at..)?)? - 1,
            Some(b'{' | b'[') => depth += 1,
            Some(b',' | b'}') | None if depth == 0 => return Some(at),
            Some(b'}' | b']') => depth = depth.checked_sub(1)?,
            Some(_) => {}
            None => return None,
        }
        at += 1;
    }
}
