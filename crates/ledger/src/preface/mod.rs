//! What stands in for a journal's past: where it ended, and its records that are still in force, with their proofs.
//!
//! `docs/journal-format.md` defines the text.

mod fold;
mod in_force;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::extract::{self, Earlier, Node, Proofs};
use crate::line::Start;
use crate::tree::{self, Frontier, Subtrees};
use crate::{Error, Hash, Head, Record, Result, line, records};

pub(crate) const FIRST_LINE_START: &[u8] = br#"{"preface":"#;
const FORMAT: u32 = 1;

/// The default is that of a journal with no past.
#[derive(Clone, Default)]
pub struct Preface {
    pub head: Head,
    pub(crate) entries: BTreeMap<u64, Entry>,
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) line: String,
    /// Its proof as far as the peak that it lies under. The rest of a proof changes as the tree grows.
    path: Vec<Hash>,
    /// For a change of keys: its proof to the first checkpoint that covered it.
    pub(crate) earlier: Option<Earlier>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Header {
    pub(crate) preface: u32,
    pub(crate) records: u64,
    bytes: u64,
    ts_micros: i64,
    sha256: Node,
    streebog256: Node,
    peaks: Vec<Node>,
    /// How many lines follow.
    pub(crate) count: usize,
}

impl Preface {
    /// Checks that each record's proof leads to the peaks. Only a checkpoint can show that those are true.
    pub fn read(text: &[u8]) -> Result<Preface, String> {
        let mut lines = line::each(text);
        let header: Header = lines.next().and_then(extract::exactly).ok_or("its first line is malformed")?;
        let Header { preface, records, bytes, ts_micros, sha256, streebog256, peaks, count } = header;
        if preface != FORMAT {
            return Err(format!("it has version {preface}, which needs a later release"));
        }
        let frontier = Frontier { size: records, peaks: peaks.into_iter().map(|peak| peak.0).collect() };
        if frontier.peaks.len() != records.count_ones() as usize {
            return Err("its peaks do not fit its size".into());
        }
        let head = Head { records, bytes, ts_micros, sha256: sha256.0, streebog256: streebog256.0, frontier };
        let (root, mut entries) = (head.root(), BTreeMap::new());
        for text in lines {
            let Some((Some(Proofs { proof, earlier, .. }), record)) = extract::split(text) else {
                return Err("one of its lines is not a record with its proof".into());
            };
            let (seq, mut path) = (Start::read(record)?.seq, Vec::from_iter(proof.iter().map(|node| node.0)));
            if !tree::includes(&root, records, seq, &tree::leaf(record), &path) {
                return Err(format!("the proof of its record {seq} does not lead to its peaks"));
            }
            path.truncate((records ^ seq).ilog2() as usize);
            let line = String::from_utf8(record.into()).map_err(|error| error.to_string())?;
            entries.insert(seq, Entry { line, path, earlier });
        }
        if entries.len() != count {
            return Err(format!("it lists {count} records, and has {}", entries.len()));
        }
        Ok(Preface { head, entries })
    }

    pub fn text(&self) -> String {
        let Head { records, bytes, sha256, streebog256, ts_micros, frontier } = self.head.clone();
        let (sha256, streebog256) = (Node(sha256), Node(streebog256));
        let (peaks, count) = (frontier.peaks.into_iter().map(Node).collect(), self.entries.len());
        let header = Header { preface: FORMAT, records, bytes, ts_micros, sha256, streebog256, peaks, count };
        let mut text = format!("{{{}}}\n", records::fields(&header));
        for (seq, Entry { line, earlier, .. }) in &self.entries {
            // Each of its records has its path, so this cannot fail.
            let proof = self.proof(*seq).unwrap_or_default();
            extract::join(&Proofs { proof, earlier: earlier.clone(), texts: None }, line, &mut text);
        }
        text
    }

    pub(crate) fn record(&self, seq: u64) -> Option<Record> {
        self.entries.get(&seq).map(|entry| Record { seq, line: entry.line.clone() })
    }

    /// Oldest first.
    pub(crate) fn records<'a>(&'a self, kinds: &'a [&str]) -> impl DoubleEndedIterator<Item = Record> {
        let is_wanted =
            |entry: &Entry| Start::read(entry.line.as_bytes()).is_ok_and(|it| kinds.contains(&it.kind));
        self.entries
            .iter()
            .filter(move |(_, entry)| is_wanted(entry))
            .filter_map(|(seq, _)| self.record(*seq))
    }

    /// The hash of a subtree, if it is a peak or lies on the path of one of its records.
    pub(crate) fn known(&self, level: u32, start: u64) -> Option<Hash> {
        let twin = start ^ (1 << level);
        let on_a_path = || self.entries.range(twin..twin + (1 << level)).next()?.1.path.get(level as usize);
        let peak = self.head.frontier.placed().find(|peak| (peak.0, peak.1) == (level, start));
        peak.map(|peak| peak.2).or_else(on_a_path).copied()
    }

    fn proof(&self, seq: u64) -> Result<Vec<Node>> {
        Ok(self.inclusion(seq, self.head.frontier.size)?.into_iter().map(Node).collect())
    }
}

impl Subtrees for Preface {
    fn subtree(&self, level: u32, start: u64) -> Result<Hash> {
        self.known(level, start).ok_or(Error::Retired(self.head.records))
    }
}
