use std::collections::BTreeMap;
use std::io::BufRead;

use sha2::{Digest, Sha256};

use super::{Evidence, Fault, Report, Trusted, content, known_version, within_limit};
use crate::checkpoint::{Checkpoint, Note};
use crate::extract::{Header, Node, exactly, split};
use crate::line::{self, Start};
use crate::{Hash, Point, records, tree};

pub(super) fn verify(mut input: impl BufRead, trusted: &Trusted) -> Result<Report, Fault> {
    let mut text = Vec::new();
    line::read(&mut input, &mut text)?;
    let header: Header = content(&text)
        .and_then(exactly)
        .ok_or_else(|| Fault::at(0)("the extract's first line is not a signed checkpoint"))?;
    if !matches!(header.extract, 1 | 2) {
        return Err(Fault::Unreadable(format!(
            "the extract has version {}; use a newer verifier",
            header.extract
        )));
    }
    let mut walk = Walk {
        evidence: Evidence::new(trusted, true),
        checkpoint: header.checkpoint,
        next_seq: 0,
        list: Sha256::new(),
        decisions: 0,
        sealed: Claims::default(),
        handed_over: Claims::default(),
    };
    while line::read(&mut input, &mut text)? > 0 {
        content(&text).map_or(Ok(()), |text| walk.entry(text))?;
    }
    walk.finish()
}

/// Where proofs lead that a later record must bear out: by size and root, the first `seq` to claim them.
#[derive(Default)]
struct Claims(BTreeMap<(u64, Hash), u64>);

impl Claims {
    fn bear_out(&mut self, checkpoint: &Checkpoint) {
        self.0.remove(&(checkpoint.size, checkpoint.root));
    }

    fn none_left(&self) -> Result<(), Fault> {
        let why = "its earlier proof leads to no checkpoint in the extract";
        self.0.values().min().map_or(Ok(()), |seq| Err(Fault::at(*seq)(why)))
    }
}

struct Walk<'a> {
    evidence: Evidence<'a>,
    checkpoint: Note,
    next_seq: u64,
    list: Sha256,
    decisions: u64,
    sealed: Claims,
    handed_over: Claims,
}

impl Walk<'_> {
    fn entry(&mut self, entry: &[u8]) -> Result<(), Fault> {
        within_limit(entry).map_err(Fault::at(self.next_seq))?;
        let malformed =
            || Fault::at(self.next_seq)("the first line from this seq on is not a record with its proof");
        let (proofs, text) = split(entry).ok_or_else(malformed)?;
        let start = Start::read(text).map_err(|_| malformed())?;
        let (seq, leaf, fault) = (start.seq, tree::leaf(text), Fault::at::<&str>(start.seq));
        let proofs = proofs.ok_or_else(|| fault("its proof is malformed"))?;
        let root_from = |size, proof: &[Node]| {
            tree::root_from(size, seq, &leaf, &Vec::from_iter(proof.iter().map(|node| node.0)))
        };
        let Checkpoint { size, root, .. } = self.checkpoint.checkpoint;
        if root_from(size, &proofs.proof) != Some(root) {
            return Err(fault("its proof does not lead to the extract's checkpoint"));
        }
        if seq < self.next_seq || self.evidence.report.export.is_some() {
            return Err(fault("it is repeated or out of order"));
        }
        known_version(&start)?;
        if start.kind == "genesis" {
            Point::default().follow(text).map_err(&fault)?;
        }
        self.evidence.record(&start, text).map_err(Fault::at(seq))?;

        if let Some(texts) = &proofs.texts {
            if !crate::texts::are_of(texts, text) {
                return Err(fault("its texts are not those that it has the hash of"));
            }
            self.evidence.report.texts += 1;
        }

        let changes_keys = matches!(start.kind, "member" | "restore");
        if let Some(earlier) = proofs.earlier {
            let root = root_from(earlier.size, &earlier.proof)
                .ok_or_else(|| fault("its earlier proof is malformed"))?;
            let claims = if changes_keys { &mut self.handed_over } else { &mut self.sealed };
            claims.0.entry((earlier.size, root)).or_insert(seq);
        } else if changes_keys {
            return Err(fault("nothing shows that the voters before it signed it"));
        }
        self.by_kind(&start, text)?;
        self.list.update(leaf);
        self.next_seq = seq + 1;
        Ok(())
    }

    fn by_kind(&mut self, start: &Start<'_>, text: &[u8]) -> Result<(), Fault> {
        let fault = Fault::at::<String>(start.seq);
        match start.kind {
            "decision" => self.decisions += 1,
            "seal" => self
                .evidence
                .report
                .seals
                .last()
                .into_iter()
                .for_each(|seal| self.sealed.bear_out(&seal.note.checkpoint)),
            "checkpoint" => {
                let note = records::read::<records::Checkpoint>(text).map_err(&fault)?.note;
                self.evidence.keys.accept(&note).map_err(&fault)?;
                // No change of keys that this checkpoint covers may rest on a later one, which the new keys sign.
                self.handed_over.bear_out(&note.checkpoint);
                if let Some(seq) =
                    self.handed_over.0.values().copied().filter(|seq| *seq < note.checkpoint.size).min()
                {
                    return Err(Fault::at(seq)("the voters before it did not sign it"));
                }
                self.evidence.report.checkpoints += 1;
            }
            "export" => {
                let export: records::Export = records::read(text).map_err(&fault)?;
                if export.count != self.decisions || export.list != <Hash>::from(self.list.clone().finalize())
                {
                    let why = format!("it lists {} decisions, and lines were dropped or added", export.count);
                    return Err(fault(why));
                }
                self.evidence.report.export = Some(String::from_utf8_lossy(text).into());
            }
            _ => {}
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Report, Fault> {
        if self.evidence.report.export.is_none() {
            return Err(Fault::at(self.next_seq)("the extract ends without its export record"));
        }
        self.handed_over.none_left()?;
        self.sealed.none_left()?;
        if let Some(seq) = self.evidence.signatures.first_unchecked() {
            return Err(Fault::at(seq)("no decision in the extract has its hold"));
        }
        self.evidence.keys.accept(&self.checkpoint).map_err(Fault::at(0))?;
        self.evidence.report.checkpoints += 1;
        self.evidence.report.signed = self.checkpoint.checkpoint.size;
        self.evidence.finish()
    }
}
