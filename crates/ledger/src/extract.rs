//! Extracts: chosen decisions with their proofs, for a reader who may see no others.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::checkpoint::Note;
use crate::stamp::Status;
use crate::{Error, Hash, History, Index, Query, Record, Result, holds, records, tree};

const PAGE_DECISIONS: usize = 256;
/// A page takes no more of the other records once it holds this much of them.
const PAGE_BYTES: usize = 1 << 20;
pub(crate) const FIRST_LINE_START: &[u8] = br#"{"extract":"#;
const BEFORE_RECORD: &str = r#","record":"#;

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
    /// The record's detached texts, from version 2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) texts: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Earlier {
    pub(crate) size: u64,
    pub(crate) proof: Vec<Node>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Node(#[serde(with = "hex")] pub(crate) Hash);

/// Reads JSON in the one spelling that is written, since no hash covers it.
pub(crate) fn exactly<T: Serialize + DeserializeOwned>(text: &[u8]) -> Option<T> {
    serde_json::from_slice(text)
        .ok()
        .filter(|value| serde_json::to_vec(value).is_ok_and(|again| again == text))
}

/// Adds a line with a record and its proofs.
pub(crate) fn join(proofs: &Proofs, record: &str, lines: &mut String) {
    lines.extend(["{", &records::fields(proofs), BEFORE_RECORD, record, "}\n"]);
}

pub(crate) fn split(entry: &[u8]) -> Option<(Option<Proofs>, &[u8])> {
    let (proofs, rest) = entry.split_at(memchr::memmem::find(entry, BEFORE_RECORD.as_bytes())?);
    let record = rest.strip_prefix(BEFORE_RECORD.as_bytes())?.strip_suffix(b"}")?;
    Some((exactly(&[proofs, b"}"].concat()), record))
}

/// What is left to write of an extract. It can be stored, so any node can write the next page.
#[derive(Clone, Serialize, Deserialize)]
pub struct Extract {
    /// Finds the next decisions. None once they are all written.
    query: Option<Query>,
    /// Decisions are chosen from this many records.
    end: u64,
    /// The records known to be needed, each with the size of its earlier checkpoint.
    context: BTreeMap<u64, Option<u64>>,
    /// The seals that can stand for a decision: by size, the seal's record and its anchors.
    seals: BTreeMap<u64, Vec<u64>>,
    /// The size of the first line's checkpoint.
    size: u64,
}

impl Extract {
    /// Chooses among the decisions that the last checkpoint covers.
    pub fn plan(index: &Index, history: &History, query: Query) -> Result<Self> {
        let query = Query { kind: Some("decision".into()), oldest_first: true, ..query };
        let (context, seals) = (handovers(index, history)?, seals(history));
        Ok(Self { query: Some(query), end: history.signed(), context, seals, size: 0 })
    }

    /// Adds the records that show who signed for its decisions. It reads them all, so it is no part of the plan.
    pub fn add_signatures(&mut self, index: &Index) -> Result<()> {
        let Some(query) = &self.query else { return Ok(()) };
        self.context.extend(holds::evidence(index, query, self.end)?.into_iter().map(|seq| (seq, None)));
        Ok(())
    }

    /// How many decisions it holds, and the digest that its `export` record commits to.
    pub fn list(&self, index: &Index) -> Result<(u64, Hash)> {
        let (mut rest, mut count, mut list) = (self.clone(), 0, Sha256::new());
        while !rest.is_done() {
            for (record, _) in rest.step(index)? {
                count += u64::from(record.start()?.kind == "decision");
                list.update(tree::leaf(record.line.as_bytes()));
            }
        }
        Ok((count, list.finalize().into()))
    }

    /// The first line, once the last checkpoint covers the `export` record at `export_seq`.
    /// None if the keys have changed since the plan, as the extract would not show that.
    pub fn start(&mut self, export_seq: u64, history: &History, with_texts: bool) -> Option<String> {
        let same_keys = history.key_records.last()?.seq < self.end;
        let (_, checkpoint) = history.checkpoint.clone().filter(|_| same_keys)?;
        self.size = checkpoint.checkpoint.size;
        self.context.insert(export_seq, None);
        Some(format!("{{{}}}\n", records::fields(&Header { extract: 1 + u32::from(with_texts), checkpoint })))
    }

    /// The next lines, with their line ends. `texts` gives those that are to go with a record.
    pub fn page(&mut self, index: &Index, texts: impl Fn(&Record) -> Option<String>) -> Result<String> {
        let mut lines = String::new();
        for (record, earlier) in self.step(index)? {
            let proof =
                |size| Ok::<_, Error>(index.inclusion(record.seq, size)?.into_iter().map(Node).collect());
            let earlier = earlier.map(|size| proof(size).map(|proof| Earlier { size, proof })).transpose()?;
            join(
                &Proofs { proof: proof(self.size)?, earlier, texts: texts(&record) },
                &record.line,
                &mut lines,
            );
        }
        Ok(lines)
    }

    pub fn is_done(&self) -> bool {
        self.query.is_none() && self.context.is_empty()
    }

    /// The next records in order, each with the size of its earlier checkpoint.
    fn step(&mut self, index: &Index) -> Result<Vec<(Record, Option<u64>)>> {
        let mut found = BTreeMap::new();
        let is_behind = self.context.keys().next().is_some_and(|first| *first < self.next_decision());
        if let Some(query) = self.query.take_if(|_| !is_behind) {
            let page = index.search(&Query { limit: PAGE_DECISIONS, ..query.clone() })?;
            for Record { seq, line } in page.records.into_iter().filter(|record| record.seq < self.end) {
                let seal = self.seals.range(seq + 1..).next();
                self.context.extend(seal.into_iter().flat_map(|(_, seqs)| seqs).map(|seq| (*seq, None)));
                self.context.insert(seq, seal.map(|(size, _)| *size));
                found.insert(seq, line);
            }
            self.query =
                page.next.filter(|from| *from < self.end).map(|from| Query { from: Some(from), ..query });
        }
        let (mut records, mut bytes, next) = (Vec::new(), 0, self.next_decision());
        while let Some(entry) =
            self.context.first_entry().filter(|entry| *entry.key() < next && bytes < PAGE_BYTES)
        {
            let (seq, earlier) = entry.remove_entry();
            let line = match found.remove(&seq) {
                Some(line) => line,
                None => index.line(seq).inspect(|line| bytes += line.len())?,
            };
            records.push((Record { seq, line }, earlier));
        }
        Ok(records)
    }

    /// No decision that is still to be searched for lies before this.
    fn next_decision(&self) -> u64 {
        self.query.as_ref().map_or(u64::MAX, |query| query.from.unwrap_or(0))
    }
}

/// The genesis, each later change of keys, and the first checkpoint past each of those.
fn handovers(index: &Index, history: &History) -> Result<BTreeMap<u64, Option<u64>>> {
    let (mut context, preface) = (BTreeMap::from([(0, None)]), index.preface());
    let changes = history.key_records.iter().map(|record| record.seq);
    for seq in changes.filter(|seq| (1..history.signed()).contains(seq)) {
        let later = index.matches(Query::kind_from("checkpoint", seq.max(preface.head.records)));
        for record in preface.records(&["checkpoint"]).map(Ok).chain(later) {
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

/// The seals that a block attests, and after the last of those the ones that a calendar has taken.
fn seals(history: &History) -> BTreeMap<u64, Vec<u64>> {
    let (mut seals, mut least) = (BTreeMap::new(), Some(Status::Pending));
    for seal in history.seals.iter().rev() {
        if seal.status() >= least {
            least = seal.status();
            let anchors = seal.anchors.values().map(|anchor| anchor.seq);
            seals.insert(seal.note.checkpoint.size, anchors.chain([seal.seq]).collect());
        }
    }
    seals
}
