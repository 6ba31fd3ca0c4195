//! A part of a journal, which starts with a preface. `verify/src/part.py` makes the same checks.

use std::io::BufRead;

use sha2::{Digest, Sha256};

use super::{Evidence, Fault, Part, Replay, Report, Tally, content, known_version};
use crate::line::{self, Start};
use crate::preface::{Entry, Header};
use crate::records::{self, Archived};
use crate::{Hash, Head, Point, Preface, tree};

/// Reads the preface, and takes its records in. Gives where the lines start, and the preface's hash.
pub(super) fn begin(
    input: &mut impl BufRead,
    evidence: &mut Evidence<'_>,
    replay: &mut Option<&mut dyn Replay>,
) -> Result<(Head, Hash), Fault> {
    let (text, first) = read_text(input)?;
    let fault = |why| Fault::at(first)(format!("its preface is wrong: {why}"));
    let Preface { head, entries } = Preface::read(&text).map_err(fault)?;
    let mut changes = Vec::new();
    for (seq, entry) in &entries {
        let line = entry.line.as_bytes();
        let start = Start::read(line).map_err(|why| fault(why.into()))?;
        known_version(&start)?;
        let taken = take(evidence, (&start, entry), &mut changes)
            .and_then(|()| replay.as_mut().map_or(Ok(()), |replay| replay.inherit(&start, line)));
        taken.map_err(|why| fault(format!("in its record {seq}, {why}")))?;
    }
    if entries.is_empty() {
        return Err(fault("it lacks the genesis".into()));
    }
    if evidence.trusted.checkpoint.as_ref().is_some_and(|kept| kept.checkpoint.size < first) {
        return Err(Fault::Unreadable(format!(
            "the kept checkpoint is older than this part, from seq {first}"
        )));
    }
    replay.iter_mut().for_each(|replay| replay.resume(first, head.ts_micros));
    evidence.signatures.tally = Tally::default();
    (evidence.report.records, evidence.report.signed) = (first, first);
    evidence.report.part = Some(Part { first, times: [head.ts_micros; 2], ..Part::default() });
    Ok((head, Sha256::digest(text).into()))
}

/// The preface's lines as they were written, and the `seq` that it says follows it.
fn read_text(input: &mut impl BufRead) -> Result<(Vec<u8>, u64), Fault> {
    let (mut text, mut raw) = (Vec::new(), Vec::new());
    let mut add_line = |text: &mut Vec<u8>| {
        while line::read(input, &mut raw)? > 0 {
            if let Some(line) = content(&raw) {
                text.extend(line.iter().chain(b"\n"));
                return Ok(true);
            }
        }
        Ok::<_, Fault>(false)
    };
    add_line(&mut text)?;
    let header: Header =
        records::read(&text).map_err(|_| Fault::at(0)("its preface's first line is malformed"))?;
    if header.preface != 1 {
        return Err(Fault::Unreadable(format!(
            "its preface has version {}; use a newer verifier",
            header.preface
        )));
    }
    for _ in 0..header.count {
        if !add_line(&mut text)? {
            break;
        }
    }
    Ok((text, header.records))
}

/// `changes` are the changes of keys that no checkpoint has covered so far.
fn take<'a>(
    evidence: &mut Evidence<'_>,
    (start, entry): (&Start<'_>, &'a Entry),
    changes: &mut Vec<(u64, &'a Entry)>,
) -> Result<(), String> {
    let line = entry.line.as_bytes();
    evidence.record(start, line)?;
    match start.kind {
        "genesis" => Point::default().follow(line).map(drop)?,
        "member" => changes.push((start.seq, entry)),
        "checkpoint" => {
            let note = records::read::<records::Checkpoint>(line)?.note;
            evidence.keys.accept(&note)?;
            let (size, root) = (note.checkpoint.size, note.checkpoint.root);
            for (seq, change) in changes.extract_if(.., |(seq, _)| *seq < size) {
                let proof: Vec<Hash> =
                    change.earlier.iter().flat_map(|it| &it.proof).map(|node| node.0).collect();
                if !tree::includes(&root, size, seq, &tree::leaf(change.line.as_bytes()), &proof) {
                    return Err(format!("the voters before record {seq} did not sign that"));
                }
            }
        }
        _ => {}
    }
    Ok(())
}

impl Part {
    /// Notes what the cluster recorded of the part's own start.
    pub(super) fn record(
        &mut self,
        start: &Start<'_>,
        text: &[u8],
        preface_sha256: &Hash,
    ) -> Result<(), Fault> {
        self.times[1] = start.ts_micros;
        if start.kind != "archive" {
            return Ok(());
        }
        let record: Archived = records::read(text).map_err(Fault::at(start.seq))?;
        match record.event.as_str() {
            "retire" if record.first >= Some(self.first) => self.retired_by = Some(start.seq),
            "segment" if record.first == Some(self.first) => {
                if record.preface_sha256 != Some(hex::encode(preface_sha256)) {
                    let why = format!("its preface is not the one that record {} has the hash of", start.seq);
                    return Err(Fault::at(self.first)(why));
                }
                self.recorded_by = Some(start.seq);
            }
            _ => {}
        }
        Ok(())
    }
}

/// What comes before a part must be retired, or older than the user asked for.
pub(super) fn finish(report: &Report, since_micros: Option<i64>) -> Result<(), Fault> {
    let Some(Part { first, times: [before, _], retired_by, .. }) = report.part else { return Ok(()) };
    if report.checkpoints == 0 {
        return Err(Fault::at(first)("no checkpoint vouches for its preface"));
    }
    if retired_by.is_none_or(|seq| seq >= report.signed) && since_micros.is_none_or(|since| since <= before) {
        return Err(Fault::at(first - 1)("it is missing, and no record retires it"));
    }
    Ok(())
}
