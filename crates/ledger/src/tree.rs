//! The Merkle tree of RFC 6962, section 2.1. Proofs are checked as in RFC 9162, sections 2.1.3.2 and 2.1.4.2.

use serde::{Deserialize, Serialize};

use crate::line::sha256_of;
use crate::{Hash, Result};

pub fn leaf(line: &[u8]) -> Hash {
    sha256_of([&[0], line])
}

pub(crate) fn node(left: &Hash, right: &Hash) -> Hash {
    sha256_of([&[1], left, right])
}

/// The roots of a tree's complete subtrees, largest first: enough to add leaves and to find the root.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frontier {
    pub(crate) size: u64,
    pub(crate) peaks: Vec<Hash>,
}

impl Frontier {
    pub fn push(&mut self, leaf: Hash) {
        self.push_with(leaf, |_, _| {});
    }

    /// Also shows `completed` the level and hash of each subtree that the leaf completes.
    pub(crate) fn push_with(&mut self, leaf: Hash, mut completed: impl FnMut(u32, &Hash)) {
        let mut hash = leaf;
        for level in 1..=self.size.trailing_ones() {
            hash = node(&self.peaks.pop().unwrap_or_default(), &hash);
            completed(level, &hash);
        }
        self.peaks.push(hash);
        self.size += 1;
    }

    /// Each peak's level, first leaf and hash, largest first.
    pub(crate) fn placed(&self) -> impl Iterator<Item = (u32, u64, &Hash)> {
        let levels = (0..u64::BITS).rev().filter(|level| (self.size >> level) & 1 == 1);
        levels.zip(&self.peaks).map(|(level, peak)| (level, ((self.size >> level) ^ 1) << level, peak))
    }

    pub fn root(&self) -> Hash {
        let folded = self.peaks.iter().rev().copied().reduce(|right, left| node(&left, &right));
        folded.unwrap_or_else(|| sha256_of([]))
    }
}

impl FromIterator<Hash> for Frontier {
    fn from_iter<I: IntoIterator<Item = Hash>>(leaves: I) -> Self {
        let mut frontier = Self::default();
        leaves.into_iter().for_each(|leaf| frontier.push(leaf));
        frontier
    }
}

/// A store of complete subtrees, from which any root or proof can be made.
pub(crate) trait Subtrees {
    /// The hash of the `1 << level` leaves from `start`, which is a multiple of their number.
    fn subtree(&self, level: u32, start: u64) -> Result<Hash>;

    fn range(&self, start: u64, end: u64) -> Result<Hash> {
        match end - start {
            0 => Ok(Frontier::default().root()),
            size if size.is_power_of_two() => self.subtree(size.ilog2(), start),
            _ => Ok(node(&self.range(start, split(start, end))?, &self.range(split(start, end), end)?)),
        }
    }

    fn inclusion(&self, index: u64, size: u64) -> Result<Vec<Hash>> {
        let (mut start, mut end, mut proof) = (0, size, Vec::new());
        while end - start > 1 {
            let middle = split(start, end);
            if index < middle {
                proof.push(self.range(middle, end)?);
                end = middle;
            } else {
                proof.push(self.range(start, middle)?);
                start = middle;
            }
        }
        proof.reverse();
        Ok(proof)
    }

    fn consistency(&self, old: u64, new: u64) -> Result<Vec<Hash>> {
        let (mut start, mut end, mut proof) = (0, new, Vec::new());
        while old < end {
            let middle = split(start, end);
            if old <= middle {
                proof.push(self.range(middle, end)?);
                end = middle;
            } else {
                proof.push(self.range(start, middle)?);
                start = middle;
            }
        }
        if start > 0 {
            proof.push(self.range(start, end)?);
        }
        proof.reverse();
        Ok(proof)
    }
}

/// Where the left child of a range of two or more leaves ends.
fn split(start: u64, end: u64) -> u64 {
    start + (1 << (end - start - 1).ilog2())
}

/// Whether `proof` puts `leaf` at `index` in the tree of `size` leaves that has `root`.
pub fn includes(root: &Hash, size: u64, index: u64, leaf: &Hash, proof: &[Hash]) -> bool {
    root_from(size, index, leaf, proof) == Some(*root)
}

/// The root that an inclusion proof leads to, if it has the right length.
pub(crate) fn root_from(size: u64, index: u64, leaf: &Hash, proof: &[Hash]) -> Option<Hash> {
    let last = size.checked_sub(1).filter(|last| index <= *last)?;
    climb(index, last, *leaf, proof).map(|(_, root)| root)
}

/// Whether `proof` shows that the tree `new` begins with the tree `old`. Each is a size and a root.
pub fn extends(old: (u64, &Hash), new: (u64, &Hash), proof: &[Hash]) -> bool {
    let ((old_size, old_root), (new_size, new_root)) = (old, new);
    if old_size == 0 || old_size >= new_size {
        return old_size > 0 && old == new && proof.is_empty();
    }
    let (seed, path) = match proof.split_first() {
        _ if old_size.is_power_of_two() => (old_root, proof),
        Some(split) => split,
        None => return false,
    };
    let level = old_size.trailing_zeros();
    climb((old_size - 1) >> level, (new_size - 1) >> level, *seed, path) == Some((*old_root, *new_root))
}

/// Follows a path up from the node at `index` of a level whose last node is `last`.
/// Gives the root of the tree that ends with that node, and the root of the whole tree.
fn climb(mut index: u64, mut last: u64, seed: Hash, path: &[Hash]) -> Option<(Hash, Hash)> {
    let (mut prefix, mut whole) = (seed, seed);
    for sibling in path {
        if last == 0 {
            return None;
        }
        if index & 1 == 1 || index == last {
            (prefix, whole) = (node(sibling, &prefix), node(sibling, &whole));
            let skipped = index.trailing_zeros();
            (index, last) = (index >> skipped, last >> skipped);
        } else {
            whole = node(&whole, sibling);
        }
        (index, last) = (index >> 1, last >> 1);
    }
    (last == 0).then_some((prefix, whole))
}
