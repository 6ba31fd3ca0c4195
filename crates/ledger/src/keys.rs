//! Whose signatures count, as the `genesis`, `member` and `restore` records say.

use std::collections::{BTreeMap, VecDeque};

use serde::Deserialize;

use crate::checkpoint::{Checkpoint, Note, Signature, VerifyingKey};
use crate::{Hash, records, tree};

pub(crate) const KINDS: [&str; 3] = ["genesis", "member", "restore"];

/// The nodes that sign checkpoints, by name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Voters(BTreeMap<String, VerifyingKey>);

impl Voters {
    pub fn majority(&self) -> usize {
        self.0.len() / 2 + 1
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn key_of(&self, node: &str) -> Option<&VerifyingKey> {
        self.0.get(node)
    }

    /// The note, if a majority's signatures are good. It takes no more than those, so that none can be left out.
    pub fn note<'a>(
        &self,
        checkpoint: &Checkpoint,
        signatures: impl Iterator<Item = &'a Signature>,
    ) -> Option<Note> {
        let text = checkpoint.to_string();
        let good =
            |line: &&Signature| self.key(checkpoint, line).is_some_and(|key| line.verifies(&text, key));
        let by_name: BTreeMap<_, _> = signatures.filter(good).map(|line| (&line.name, line)).collect();
        let signatures: Vec<_> = by_name.into_values().take(self.majority()).cloned().collect();
        (signatures.len() == self.majority()).then(|| Note { checkpoint: checkpoint.clone(), signatures })
    }

    pub fn signed(&self, note: &Note) -> bool {
        self.note(&note.checkpoint, note.signatures.iter()).as_ref() == Some(note)
    }

    fn key(&self, checkpoint: &Checkpoint, line: &Signature) -> Option<&VerifyingKey> {
        self.0.iter().find(|(node, _)| checkpoint.key_name(node) == line.name).map(|(_, key)| key)
    }

    fn read(line: &[u8]) -> Result<Self, String> {
        let voters = records::read::<Members>(line)?.members.into_iter().filter(|member| member.voter);
        let keys = voters.map(|member| Some((member.name, VerifyingKey::from_bytes(&member.key).ok()?)));
        Ok(Self(keys.collect::<Option<_>>().ok_or("a member's key is no Ed25519 key")?))
    }
}

#[derive(Deserialize)]
struct Founding {
    origin: String,
}

#[derive(Deserialize)]
pub(crate) struct Members {
    pub(crate) members: Vec<Member>,
}

#[derive(Deserialize)]
pub(crate) struct Member {
    pub(crate) name: String,
    #[serde(with = "hex")]
    pub(crate) key: Hash,
    voter: bool,
}

#[derive(Default)]
pub(crate) struct Keys {
    pub(crate) origin: String,
    pub(crate) voters: Voters,
    /// The voters after each `member` record that no checkpoint covers yet.
    pending: VecDeque<(u64, Voters)>,
    /// The next checkpoint must be larger than this.
    floor: u64,
    /// The `seq` and leaf hash of the last `restore` record, unless the user trusts it.
    pub(crate) unvouched: Option<(u64, Hash)>,
}

impl Keys {
    /// Takes in a record of one of [`KINDS`].
    pub(crate) fn observe(
        &mut self,
        seq: u64,
        kind: &str,
        line: &[u8],
        trust: &[Hash],
    ) -> Result<(), String> {
        let voters = Voters::read(line)?;
        if kind == "member" {
            self.pending.push_back((seq, voters));
            return Ok(());
        }
        (self.origin, self.floor) = (records::read::<Founding>(line)?.origin, seq);
        self.voters = voters;
        self.pending.clear();
        let leaf = tree::leaf(line);
        // Trusted keys sign the whole tree, earlier restores included.
        self.unvouched = (kind == "restore" && !trust.contains(&leaf)).then_some((seq, leaf));
        Ok(())
    }

    /// Checks a checkpoint's signatures, and hands over to the members that it covers. Its root is the caller's to check.
    pub(crate) fn accept(&mut self, note: &Note) -> Result<(), String> {
        let checkpoint = &note.checkpoint;
        if checkpoint.origin != self.origin {
            return Err("the checkpoint is of another origin".into());
        }
        if checkpoint.size <= self.floor {
            return Err("the checkpoint covers nothing new".into());
        }
        if !self.voters.signed(note) {
            return Err("the checkpoint is not signed by a majority of the voters".into());
        }
        self.hand_over(checkpoint.size);
        Ok(())
    }

    pub(crate) fn hand_over(&mut self, size: u64) {
        self.floor = self.floor.max(size);
        let covered = self.pending.partition_point(|(seq, _)| *seq < size);
        if let Some((_, voters)) = self.pending.drain(..covered).next_back() {
            self.voters = voters;
        }
    }
}
