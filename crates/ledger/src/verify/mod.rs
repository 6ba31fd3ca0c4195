//! Checking a journal or an extract offline. The scripts in `verify/` make the same checks.

mod chunks;
mod extract;
mod folder;
mod journal;
mod part;
mod report;
mod seals;
mod signatures;

use std::io::{self, BufRead, Read};

pub use folder::Folder;
pub use report::{Fault, Part, Report, Sealed, Tally};

use self::signatures::Signatures;
use crate::checkpoint::Note;
use crate::extract::FIRST_LINE_START;
use crate::keys::{self, Keys};
use crate::line::{self, Line, Start};
use crate::stamp::Headers;
use crate::{Hash, preface, tree};

/// What the user brings from outside the file.
#[derive(Default)]
pub struct Trusted {
    /// The genesis record's `sha256`, and the leaf hashes of `restore` records.
    pub hashes: Vec<Hash>,
    /// A checkpoint kept from earlier. It applies to a journal only.
    pub checkpoint: Option<Note>,
    pub headers: Headers,
}

/// Derives the verdicts again. This crate knows no policy language, so the caller supplies it.
pub trait Replay {
    /// Sees each record in order, and says why if it is wrong.
    fn record(&mut self, start: &Start<'_>, line: &[u8]) -> Result<(), String>;

    /// For a part of a journal: sees each record of its preface first, and takes it on trust.
    fn inherit(&mut self, start: &Start<'_>, line: &[u8]) -> Result<(), String>;

    /// Then hears that the part follows so many records, the last of this time.
    fn resume(&mut self, records: u64, ts_micros: i64);
}

/// Checks a journal or an extract, on all cores and in constant memory. `replay` applies to a journal only.
pub fn verify(
    mut input: impl BufRead,
    trusted: &Trusted,
    replay: Option<&mut dyn Replay>,
) -> Result<Report, Fault> {
    let first = first_line(&mut input)?;
    content(&first)
        .map_or(Ok(()), within_limit)
        .map_err(|why| Fault::Unreadable(format!("it starts with no record: {why}")))?;
    let (is_extract, has_hashes) =
        (first.starts_with(FIRST_LINE_START), Line::split(first.trim_ascii_end()).is_ok());
    let is_part = first.starts_with(preface::FIRST_LINE_START);
    if !is_extract && !has_hashes && !first.starts_with(br#"{"v":"#) && !is_part {
        return Err(Fault::Unreadable("it is neither a journal nor an extract".into()));
    }
    let input = io::Cursor::new(first).chain(input);
    if !is_extract {
        return journal::verify(input, trusted, replay, journal::Bounds { is_part, ..Default::default() });
    }
    if replay.is_some() || trusted.checkpoint.is_some() {
        return Err(Fault::Unreadable(
            "it is an extract; a replay or a kept checkpoint needs the whole journal".into(),
        ));
    }
    extract::verify(input, trusted)
}

fn first_line(input: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    line::read(input, &mut text)?;
    if text.starts_with("\u{feff}".as_bytes()) {
        text.drain(..3);
    }
    while content(&text).is_none() && line::read(input, &mut text)? > 0 {}
    Ok(text)
}

/// A line less its line end, unless it is blank.
fn content(line: &[u8]) -> Option<&[u8]> {
    let text = line.strip_suffix(b"\r\n").or_else(|| line.strip_suffix(b"\n")).unwrap_or(line);
    (within_limit(text).is_err() || !text.trim_ascii().is_empty()).then_some(text)
}

fn within_limit(text: &[u8]) -> Result<(), &'static str> {
    if text.len() > line::LINE_MAX_BYTES { Err(line::TOO_LONG) } else { Ok(()) }
}

/// What a journal and an extract are both checked for, record by record.
struct Evidence<'a> {
    trusted: &'a Trusted,
    keys: Keys,
    signatures: Signatures,
    report: Report,
}

impl<'a> Evidence<'a> {
    fn new(trusted: &'a Trusted, is_extract: bool) -> Self {
        Self {
            trusted,
            keys: Keys::default(),
            signatures: Signatures::new(is_extract),
            report: Report::default(),
        }
    }

    fn record(&mut self, start: &Start<'_>, text: &[u8]) -> Result<(), String> {
        if (start.kind == "genesis") != (self.report.records == 0) {
            return Err("the first record, and no other, must be the genesis".into());
        }
        if start.kind == "genesis" {
            self.report.genesis = Line::split(text)?.sha256;
            self.report.genesis_trusted = self.trusted.hashes.contains(&self.report.genesis);
        }
        if start.kind == "restore"
            && !self.report.genesis_trusted
            && self.trusted.hashes.contains(&tree::leaf(text))
        {
            self.report.trusted_without_genesis = Some(start.seq);
        }
        self.report.records += 1;
        self.signatures.record(start, text, &self.keys.origin)?;
        match start.kind {
            "seal" => self.seal(start, text),
            "anchor" => self.anchor(text),
            kind if keys::KINDS.contains(&kind) => {
                self.keys.observe(start.seq, kind, text, &self.trusted.hashes)
            }
            _ => Ok(()),
        }
    }

    /// Only now is it known whether a trusted hash that is not the genesis's is a restore's.
    fn finish(mut self) -> Result<Report, Fault> {
        let is_named = self.report.genesis_trusted || self.report.trusted_without_genesis.is_some();
        if !is_named && !self.trusted.hashes.is_empty() {
            return Err(Fault::at(0)("it is not the trusted genesis: this file is another cluster's"));
        }
        self.report.signatures = self.signatures.tally;
        self.report.unvouched_restore = self.keys.unvouched;
        Ok(self.report)
    }
}

/// Records of a later format are not tampered with, and not checked either.
fn known_version(start: &Start<'_>) -> Result<(), Fault> {
    match start.version {
        1 => Ok(()),
        version => Err(Fault::Unreadable(format!(
            "record {} has version {version}; use a newer verifier",
            start.seq
        ))),
    }
}
