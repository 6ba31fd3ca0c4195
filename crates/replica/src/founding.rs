//! A new cluster's first records. They are applied here, and every node starts from a snapshot of the result.

use std::io;

use anyhow::Context;
use mitr_disk::{Location, Open, Reader};
use mitr_engine::act::Act;
use mitr_format::{Time, codec};
use mitr_ledger::{Head, Journal};
use mitr_raft::Storage;
use mitr_state::State;

use crate::files::Files;
use crate::machine::Lines;

/// Writes the folders of the nodes n1, n2 and so on. `past` is a backup's journal, its head and its state.
///
/// Returns the line of the first new record.
pub fn found(
    nodes: &[Files],
    past: Option<(Location, Head, State)>,
    now: Time,
    acts: impl IntoIterator<Item = Act>,
) -> anyhow::Result<Vec<u8>> {
    let (first, others) = nodes.split_first().context("there is no node")?;
    let (head, mut state) = match past {
        Some((journal, head, state)) => copy(&journal, &first.journal()).map(|()| (head, state))?,
        None => Default::default(),
    };
    let seq = head.records;
    let mut journal = Journal::open(&first.journal(), head)?;
    for act in acts {
        state.apply(now, act.unconditional(), &mut Lines(&mut journal));
    }
    journal.sync()?;
    others.iter().try_for_each(|node| copy(&first.journal(), &node.journal()))?;
    let mut machine = Vec::new();
    codec::write_snapshot(&journal.head().clone().into(), state.image(), &mut machine)?;
    for node in nodes {
        Storage::create_with(&node.raft(), (1..=nodes.len() as u64).collect(), &machine)?;
    }
    Ok(mitr_ledger::find_line(&first.journal(), journal.head(), seq)?)
}

fn copy(from: &Location, to: &Location) -> io::Result<()> {
    let mut reader = io::BufReader::with_capacity(1 << 20, Reader::new(from.open(Open::Read)?, 0..u64::MAX)?);
    to.replace(|file| io::copy(&mut reader, file).map(drop)).map(drop)
}
