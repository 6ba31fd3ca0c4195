//! Carrying a preface past more of the journal.

use std::collections::VecDeque;

use super::in_force::InForce;
use super::{Entry, Preface};
use crate::extract::Earlier;
use crate::line::{self, Line, Start};
use crate::{Error, Hash, Result, records, tree};

struct Fold {
    /// Its tree stops at the last checkpoint's size, so that proofs to that checkpoint can be made.
    preface: Preface,
    /// The leaves past that.
    unsigned: VecDeque<Hash>,
    in_force: InForce,
    /// The changes of keys that no checkpoint covers yet.
    pending: Vec<u64>,
}

impl Preface {
    /// The preface of what follows `lines`. It takes their chains on trust: compare its root with a signed one.
    pub(crate) fn after(&self, lines: &[u8]) -> Result<Preface> {
        let (unsigned, in_force, pending) = Default::default();
        let mut fold = Fold { preface: self.clone(), unsigned, in_force, pending };
        for (seq, Entry { line, earlier, .. }) in &self.entries {
            let (start, line) = (Start::read(line.as_bytes()), line.as_bytes());
            let start = start.map_err(|why| Error::Damaged { seq: *seq, why })?;
            fold.in_force.take(&start, line);
            fold.pending.extend(Some(*seq).filter(|_| changes_keys(&start) && earlier.is_none()));
        }
        line::each(lines).try_for_each(|text| fold.take(text))?;
        fold.grow_to(fold.preface.head.records);
        fold.in_force.expire(fold.preface.head.ts_micros);
        fold.forget_ended();
        Ok(fold.preface)
    }
}

fn changes_keys(start: &Start<'_>) -> bool {
    matches!(start.kind, "member" | "restore")
}

impl Fold {
    fn take(&mut self, text: &[u8]) -> Result<()> {
        let head = &mut self.preface.head;
        let seq = head.records;
        let damaged = |why| Error::Damaged { seq, why };
        let (start, end) =
            (Start::read(text).map_err(damaged)?, head.point().past(&Line::split(text).map_err(damaged)?));
        (head.records, head.bytes, head.ts_micros) = (end.records, end.bytes, start.ts_micros);
        (head.sha256, head.streebog256) = (end.sha256, end.streebog256);
        self.unsigned.push_back(tree::leaf(text));
        self.pending.extend(changes_keys(&start).then_some(seq));
        let is_kept = match start.kind {
            "checkpoint" => {
                let checkpoint = records::read::<records::Checkpoint>(text);
                self.hand_over(checkpoint.map_err(|why| Error::BadRecord { seq, why })?.size)?
            }
            _ => self.in_force.take(&start, text),
        };
        if is_kept {
            let line = String::from_utf8(text.into()).map_err(|_| damaged("it is not UTF-8"))?;
            self.preface.entries.insert(seq, Entry { line, path: Vec::new(), earlier: None });
        }
        self.forget_ended();
        Ok(())
    }

    /// Returns whether a checkpoint of this size is the first to cover a change of keys.
    fn hand_over(&mut self, size: u64) -> Result<bool> {
        self.grow_to(size);
        let covered: Vec<u64> = self.pending.extract_if(.., |seq| *seq < size).collect();
        for seq in &covered {
            let earlier = Some(Earlier { size, proof: self.preface.proof(*seq)? });
            self.preface.entries.entry(*seq).and_modify(|entry| entry.earlier = earlier);
        }
        Ok(!covered.is_empty())
    }

    /// Whenever two subtrees join, each becomes the next step on the paths of the other's records.
    fn grow_to(&mut self, size: u64) {
        let Preface { head, entries } = &mut self.preface;
        while head.frontier.size < size
            && let Some(leaf) = self.unsigned.pop_front()
        {
            let (end, mut right) = (head.frontier.size + 1, leaf);
            for (level, left) in (0..head.frontier.size.trailing_ones()).zip(head.frontier.peaks.iter().rev())
            {
                let middle = end - (1 << level);
                for (seq, entry) in entries.range_mut(middle - (1 << level)..end) {
                    entry.path.push(if *seq < middle { right } else { *left });
                }
                right = tree::node(left, &right);
            }
            head.frontier.push(leaf);
        }
    }

    fn forget_ended(&mut self) {
        self.in_force.ended.drain(..).for_each(|seq| drop(self.preface.entries.remove(&seq)));
    }
}
