//! A new cluster's first records. They are applied here, and every node starts from a snapshot of the result.

use std::io;

use anyhow::Context;
use mitr_engine::act::Act;
use mitr_format::{Time, codec};
use mitr_ledger::texts::Texts;
use mitr_ledger::{Head, Journal, Local};
use mitr_raft::Storage;
use mitr_state::State;

use crate::files::Files;
use crate::machine::Lines;

const PIECE_BYTES: usize = 4 << 20;

/// What a backup holds.
pub struct Past {
    pub journal: Local,
    pub texts: Texts,
    pub head: Head,
    pub state: State,
}

/// Writes the folders of the nodes n1, n2 and so on. Returns the line of the first new record.
pub fn found(
    nodes: &[Files],
    past: Option<Past>,
    now: Time,
    acts: impl IntoIterator<Item = Act>,
) -> anyhow::Result<Vec<u8>> {
    let (first, others) = nodes.split_first().context("there is no node")?;
    let (local, head, mut state) = match past {
        Some(Past { journal, texts, head, state }) => {
            nodes.iter().try_for_each(|node| copy_texts(&texts, node))?;
            (copy(&journal, &head, first)?, head, state)
        }
        None => (Local::whole(first.journal()), Head::default(), State::default()),
    };
    let seq = head.records;
    let mut journal = Journal::open(&local, head)?;
    for act in acts {
        state.apply(now, act.unconditional(), &mut Lines { journal: &mut journal, texts: Vec::new() });
    }
    journal.sync()?;
    others.iter().try_for_each(|node| copy(&local, journal.head(), node).map(drop))?;
    let mut machine = Vec::new();
    codec::write_snapshot(&journal.head().clone().into(), state.image(), &mut machine)?;
    for node in nodes {
        Storage::create_with(&node.raft(), (1..=nodes.len() as u64).collect(), &machine)?;
    }
    Ok(mitr_ledger::find_line(&local, journal.head(), seq)?)
}

fn copy(from: &Local, head: &Head, node: &Files) -> io::Result<Local> {
    let to = Local::whole(node.journal()).starting_at(from.preface().clone());
    to.copy_from(from, from.start().bytes..head.bytes)?;
    to.save().map(|()| to)
}

fn copy_texts(from: &Texts, node: &Files) -> io::Result<()> {
    let (to, mut next) = (Texts::open(node.texts(), 0)?, 0);
    while let piece @ [_, ..] = &*from.piece(next..u64::MAX, PIECE_BYTES, |_| false)? {
        next = to.append(piece)?;
    }
    to.sync()
}
