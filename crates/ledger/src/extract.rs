//! Extracts: chosen decisions with their proofs, for a reader who may see no others.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::checkpoint::Note;
use crate::stamp::Status;
use crate::{Error, Hash, History, Index, Query, Record, Result, Seal, records, tree};

pub(crate) const FIRST_LINE_START: &[u8] = br#"{"extract":"#;
pub(crate) const BEFORE_RECORD: &str = r#","record":"#;

/// An extract's first line.
#[derive(Serialize, Deserialize)]
pub(crate) struct Header {
    pub(crate) extract: u32,
    pub(crate) checkpoint: Note,
}

/// What stands before the record on each later line.
#[derive(Serialize, Deserialize)]
pub(crate) struct Proofs {
    /// To the first line's checkpoint.
    pub(crate) proof: Vec<Node>,
    /// To a decision's seal, or to the checkpoint that made a change of keys count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) earlier: Option<Earlier>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Earlier {
    pub(crate) size: u64,
    pub(crate) proof: Vec<Node>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Node(#[serde(with = "hex")] pub(crate) Hash);

/// A choice of decisions among those that `history`'s last checkpoint covers.
pub struct Extract<'a> {
    pub index: &'a Index,
    pub history: &'a History,
    pub query: Query,
}

impl Extract<'_> {
    /// How many decisions it holds, and the digest that its `export` record commits to.
    pub fn list(&self) -> Result<(u64, Hash)> {
        let mut list = Sha256::new();
        let count = self.walk(|record, _| {
            list.update(tree::leaf(record.line.as_bytes()));
            Ok(())
        })?;
        Ok((count, list.finalize().into()))
    }

    /// Hands `out` each line, with its line end. `checkpoint` covers the `export` record at `export_seq`.
    pub fn write(
        &self,
        export_seq: u64,
        checkpoint: Note,
        mut out: impl FnMut(String) -> Result<()>,
    ) -> Result<()> {
        let size = checkpoint.checkpoint.size;
        out(format!("{{{}}}\n", records::fields(&Header { extract: 1, checkpoint })))?;
        let mut write = |Record { seq, line }, earlier: Option<u64>| {
            let proof =
                |size| Ok::<_, Error>(self.index.inclusion(seq, size)?.into_iter().map(Node).collect());
            let earlier = earlier.map(|size| proof(size).map(|proof| Earlier { size, proof })).transpose()?;
            out(format!(
                "{{{}{BEFORE_RECORD}{line}}}\n",
                records::fields(&Proofs { proof: proof(size)?, earlier })
            ))
        };
        self.walk(&mut write)?;
        write(self.record(export_seq)?, None)
    }

    /// Visits the records in order, each with the size of its earlier checkpoint. Returns the count of decisions.
    fn walk(&self, mut visit: impl FnMut(Record, Option<u64>) -> Result<()>) -> Result<u64> {
        let mut context = self.handovers()?;
        let query =
            Query { kind: Some("decision".into()), oldest_first: true, limit: 256, ..self.query.clone() };
        let mut count = 0;
        for record in self.index.matches(query) {
            let record = record?;
            if record.seq >= self.history.signed() {
                break;
            }
            while let Some(entry) = context.first_entry().filter(|entry| *entry.key() < record.seq) {
                visit(self.record(*entry.key())?, entry.remove())?;
            }
            let seal = self.seal_over(record.seq);
            if let Some(seal) = seal {
                context.insert(seal.seq, None);
                context.extend(seal.anchors.values().map(|anchor| (anchor.seq, None)));
            }
            visit(record, seal.map(|seal| seal.note.checkpoint.size))?;
            count += 1;
        }
        context.into_iter().try_for_each(|(seq, earlier)| visit(self.record(seq)?, earlier))?;
        Ok(count)
    }

    /// The genesis, each later change of keys, and the first checkpoint past each of those.
    fn handovers(&self) -> Result<BTreeMap<u64, Option<u64>>> {
        let mut context = BTreeMap::from([(0, None)]);
        let changes = self.history.key_records.iter().map(|record| record.seq);
        for seq in changes.filter(|seq| (1..self.history.signed()).contains(seq)) {
            for record in self.index.matches(Query::kind_from("checkpoint", seq)) {
                let record = record?;
                let size = record.read::<records::Checkpoint>()?.size;
                if size > seq {
                    context.extend([(seq, Some(size)), (record.seq, None)]);
                    break;
                }
            }
        }
        Ok(context)
    }

    /// The first seal over a record that a block attests, or else the first that a calendar has taken.
    fn seal_over(&self, seq: u64) -> Option<&Seal> {
        let seals = &self.history.seals;
        let over = seals.split_at(seals.partition_point(|seal| seal.note.checkpoint.size <= seq)).1;
        let first = |status| over.iter().find(|seal| seal.status() == Some(status));
        first(Status::Attested).or_else(|| first(Status::Pending))
    }

    fn record(&self, seq: u64) -> Result<Record> {
        Ok(Record { seq, line: self.index.line(seq)? })
    }
}
