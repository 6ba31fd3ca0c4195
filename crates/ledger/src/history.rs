//! The few records that say who signs, and what has been sealed and anchored.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::checkpoint::Note;
use crate::keys::{self, Keys};
use crate::line::Start;
use crate::stamp::{Stamp, Status};
use crate::{Error, Index, Preface, Query, Record, Result, Voters, records};

/// Gathered from the index, and kept so that only new records are searched again.
#[derive(Clone, Default)]
pub struct History {
    /// How many records it has taken in.
    pub size: u64,
    /// The last checkpoint record, with its `seq`.
    pub checkpoint: Option<(u64, Note)>,
    /// Oldest first.
    pub seals: Vec<Seal>,
    pub(crate) key_records: Vec<Record>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Seal {
    pub seq: u64,
    pub ts_micros: i64,
    pub name: String,
    pub note: Note,
    /// The most advanced anchor from each calendar.
    pub anchors: BTreeMap<String, Anchor>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Anchor {
    pub seq: u64,
    pub ts_micros: i64,
    pub status: Status,
    /// The earliest Bitcoin block that it names.
    pub height: Option<u64>,
}

impl Seal {
    pub fn status(&self) -> Option<Status> {
        self.anchors.values().map(|anchor| anchor.status).max()
    }
}

impl Anchor {
    pub fn stamp(&self, index: &Index) -> Result<Stamp> {
        Ok(Record { seq: self.seq, line: index.line(self.seq)? }.read::<records::Anchor>()?.ots)
    }
}

impl Record {
    pub fn start(&self) -> Result<Start<'_>> {
        Start::read(self.line.as_bytes()).map_err(|why| Error::Damaged { seq: self.seq, why })
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        records::read(self.line.as_bytes()).map_err(|why| Error::BadRecord { seq: self.seq, why })
    }
}

impl History {
    /// Takes in the records published since the last call.
    pub fn refresh(&mut self, index: &Index) -> Result<()> {
        let (size, preface) = (index.head().records, index.preface());
        if self.size < preface.head.records {
            *self = History::before(&preface, index)?;
        }
        let first = index.archive().map_or(0, |archive| archive.source.retired().records);
        self.seals.retain(|seal| seal.seq >= first);
        if size <= self.size {
            return Ok(());
        }
        let mut found = Vec::new();
        for kind in keys::KINDS.into_iter().chain(["seal", "anchor"]) {
            for record in index.matches(Query::kind_from(kind, self.size)) {
                found.extend(Some(record?).filter(|record| record.seq < size));
            }
        }
        found.extend(index.last_of("checkpoint", self.size..size)?);
        found.sort_by_key(|record| record.seq);
        for record in found {
            let seq = record.seq;
            self.take(record)?;
            self.size = seq + 1;
        }
        self.size = size;
        Ok(())
    }

    /// What the records before the node's own come to. It reads nothing from the archive, which may be down.
    fn before(preface: &Preface, index: &Index) -> Result<History> {
        let size = preface.head.records;
        let source = index.archive().map(|archive| &archive.source);
        let source = source.filter(|source| source.catalogue().end().records >= size);
        let mut seals = source.ok_or(Error::Behind { indexed: 0, records: size })?.seals();
        seals.retain(|seal| seal.seq < size);
        Ok(History { size, checkpoint: None, seals, key_records: preface.records(&keys::KINDS).collect() })
    }

    /// The seals that some `seal` and `anchor` records add to these, or change.
    pub fn changed_seals(seals: Vec<Seal>, records: Vec<Record>) -> Result<Vec<Seal>> {
        let mut history = History { seals: seals.clone(), ..History::default() };
        records.into_iter().try_for_each(|record| history.take(record))?;
        let all = history.seals.into_iter().enumerate();
        Ok(all.filter(|(at, seal)| seals.get(*at) != Some(seal)).map(|(_, seal)| seal).collect())
    }

    /// The origin of the next checkpoint, and who must sign it.
    pub fn signers(&self) -> Result<(String, Voters)> {
        let mut keys = Keys::default();
        for record in &self.key_records {
            let observed = keys.observe(record.seq, record.start()?.kind, record.line.as_bytes(), &[]);
            observed.map_err(|why| Error::BadRecord { seq: record.seq, why })?;
        }
        keys.hand_over(self.signed());
        Ok((keys.origin, keys.voters))
    }

    /// The size of the last checkpoint.
    pub fn signed(&self) -> u64 {
        self.checkpoint.as_ref().map_or(0, |(_, note)| note.checkpoint.size)
    }

    /// Whether the last checkpoint covers the first `size` records, itself aside.
    pub fn covers(&self, size: u64) -> bool {
        let signed = self.signed();
        size <= signed
            || size == signed + 1 && self.checkpoint.as_ref().is_some_and(|(seq, _)| *seq == signed)
    }

    fn take(&mut self, record: Record) -> Result<()> {
        let Start { seq, ts_micros, kind, .. } = record.start()?;
        match kind {
            "checkpoint" => self.checkpoint = Some((seq, record.read::<records::Checkpoint>()?.note)),
            "seal" => {
                let records::Seal { name, note, .. } = record.read()?;
                self.seals.push(Seal { seq, ts_micros, name, note, anchors: BTreeMap::new() });
            }
            "anchor" => {
                let records::Anchor { seal, calendar, status, ots } = record.read()?;
                let height = ots.bitcoin().map(|(height, _)| height).min();
                if let Some(seal) = self.seals.iter_mut().rfind(|known| known.name == seal)
                    && seal.anchors.get(&calendar).is_none_or(|known| known.status < status)
                {
                    seal.anchors.insert(calendar, Anchor { seq, ts_micros, status, height });
                }
            }
            _ => self.key_records.push(record),
        }
        Ok(())
    }
}
