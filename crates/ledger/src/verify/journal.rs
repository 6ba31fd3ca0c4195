use std::collections::VecDeque;
use std::io::BufRead;

use super::{Evidence, Fault, Replay, Report, Trusted, chunks, known_version, part, within_limit};
use crate::checkpoint::Note;
use crate::line::{self, Line, Start};
use crate::tree::Frontier;
use crate::{Hash, Head, records};

/// Where the lines start and end, if that is not where a whole journal does.
#[derive(Default)]
pub(super) struct Bounds {
    /// A preface comes first.
    pub(super) is_part: bool,
    /// The user asked for nothing older than this.
    pub(super) since_micros: Option<i64>,
    /// The checkpoint at the end, whose record is not among the lines.
    pub(super) closing: Option<Note>,
}

pub(super) fn verify(
    mut input: impl BufRead,
    trusted: &Trusted,
    mut replay: Option<&mut dyn Replay>,
    Bounds { is_part, since_micros, closing }: Bounds,
) -> Result<Report, Fault> {
    let mut evidence = Evidence::new(trusted, false);
    let preface = is_part.then(|| part::begin(&mut input, &mut evidence, &mut replay)).transpose()?;
    let (head, preface_sha256) =
        preface.unwrap_or((Head { ts_micros: i64::MIN, ..Head::default() }, [0; 32]));
    let (start, ts_micros, signed) = (head.point(), head.ts_micros, head.frontier);
    let mut walk = Walk { evidence, ts_micros, signed, unsigned: VecDeque::new(), checkpoint: None };
    walk.compare_kept()?;
    chunks::each(input, start, |text, checked| {
        let seq = walk.evidence.report.records;
        within_limit(text).map_err(Fault::at(seq))?;
        let start = Start::read(text).map_err(Fault::at(seq))?;
        if start.seq != seq {
            return Err(Fault::at(seq)(format!("the line in its place has seq {}", start.seq)));
        }
        let leaf = checked.map_err(Fault::at(seq))?;
        known_version(&start)?;
        walk.record(&start, text, leaf)?;
        if let Some(part) = &mut walk.evidence.report.part {
            part.record(&start, text, &preface_sha256)?;
        }
        replay.as_mut().map_or(Ok(()), |replay| replay.record(&start, text)).map_err(Fault::at(seq))
    })?;
    if let Some(note) = closing {
        walk.sign(note, walk.evidence.report.records)?;
    }
    part::finish(&walk.evidence.report, since_micros)?;
    walk.finish()
}

struct Walk<'a> {
    evidence: Evidence<'a>,
    ts_micros: i64,
    /// The tree as far as the last checkpoint.
    signed: Frontier,
    /// The leaves after that, each with whether it is a checkpoint record.
    unsigned: VecDeque<(Hash, bool)>,
    checkpoint: Option<Note>,
}

impl Walk<'_> {
    fn record(&mut self, start: &Start<'_>, text: &[u8], leaf: Hash) -> Result<(), Fault> {
        let fault = Fault::at::<&str>(start.seq);
        if start.ts_micros < self.ts_micros {
            return Err(fault("its time is before that of the record before it"));
        }
        self.evidence.record(start, text).map_err(Fault::at(start.seq))?;
        let sealed = self.evidence.report.seals.last().map(|seal| &seal.note);
        match start.kind {
            "checkpoint" => self.checkpoint(start, text)?,
            // A part's first records may come before the record of the checkpoint that it starts at.
            "seal" if self.checkpoint.is_none() && self.evidence.report.part.is_some() => {}
            "seal" if sealed != self.checkpoint.as_ref() => {
                return Err(fault("it does not seal the last checkpoint"));
            }
            _ => {}
        }
        self.ts_micros = start.ts_micros;
        self.unsigned.push_back((leaf, start.kind == "checkpoint"));
        self.compare_kept()
    }

    fn checkpoint(&mut self, start: &Start<'_>, text: &[u8]) -> Result<(), Fault> {
        let (seq, fault) = (start.seq, Fault::at::<&str>(start.seq));
        let note = records::read::<records::Checkpoint>(text).map_err(Fault::at(seq))?.note;
        let body =
            line::checkpoint_body(seq, start.ts, &records::fields(&records::Checkpoint::from(note.clone())));
        if start.ts_micros != self.ts_micros || Line::split(text).map_err(&fault)?.body != body.as_bytes() {
            return Err(fault("it is not the one record that its checkpoint can make here"));
        }
        self.sign(note, seq)
    }

    /// Takes in a checkpoint that follows `seq` records.
    fn sign(&mut self, note: Note, seq: u64) -> Result<(), Fault> {
        self.evidence.keys.accept(&note).map_err(Fault::at(seq))?;
        let (from, size) = (self.evidence.report.signed, note.checkpoint.size);
        if size < from {
            return Err(Fault::at(seq)("the checkpoint covers nothing new"));
        }
        if size > seq {
            return Err(Fault::at(from)(format!(
                "the checkpoint at seq {seq} covers {size} records, so some were removed"
            )));
        }
        self.unsigned.drain(..(size - from) as usize).for_each(|(leaf, _)| self.signed.push(leaf));
        if self.signed.root() != note.checkpoint.root {
            let why = format!(
                "records {from} to {} are not those that the checkpoint at seq {seq} signs",
                size - 1
            );
            let why =
                if size > from { why } else { "its preface is not of the records that were signed".into() };
            return Err(Fault::Tampered { seq: from, why });
        }
        self.evidence.report.signed = size;
        self.evidence.report.checkpoints += 1;
        self.checkpoint = Some(note);
        Ok(())
    }

    fn compare_kept(&self) -> Result<(), Fault> {
        let Evidence { trusted, report, keys, .. } = &self.evidence;
        let kept = trusted.checkpoint.as_ref().map(|note| &note.checkpoint);
        let Some(kept) = kept.filter(|kept| kept.size == report.records && kept.size > 0) else {
            return Ok(());
        };
        let mut tree = self.signed.clone();
        self.unsigned.iter().for_each(|(leaf, _)| tree.push(*leaf));
        if tree.root() == kept.root && keys.origin == kept.origin {
            return Ok(());
        }
        Err(Fault::at(0)(format!("the first {} records are not those of the kept checkpoint", kept.size)))
    }

    fn finish(self) -> Result<Report, Fault> {
        let kept = self.evidence.trusted.checkpoint.as_ref().map(|note| note.checkpoint.size);
        let mut report = self.evidence.finish()?;
        if let Some(size) = kept.filter(|size| !(1..=report.records).contains(size)) {
            return Err(Fault::at(report.records)(format!(
                "the file ends here, but the kept checkpoint covers {size} records"
            )));
        }
        let first = self.unsigned.iter().position(|(_, is_checkpoint)| !is_checkpoint);
        report.first_unsigned = first.map(|at| report.signed + at as u64);
        Ok(report)
    }
}
