//! What the index keeps for a run of records.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::line::{self, Line};
use crate::tree::{self, Frontier};
use crate::{Error, Hash, Head, Point};

pub(super) const BLOCK_LEVEL: u32 = 10;
pub(super) const BLOCK_RECORDS: u64 = 1 << BLOCK_LEVEL;
/// Subtrees below this level are hashed again from their lines when a proof needs them.
pub(super) const TWIG_LEVEL: u32 = 4;

/// The members that can be searched for.
pub(super) const FIELDS: [&str; 8] =
    ["kind", "id", "agent", "session", "tool", "tier", "verdict", "fingerprint"];
pub(super) const TIER: usize = 5;
pub(super) const VERDICT: usize = 6;

/// One stored value of a block. Each has a key of its own, so that a search reads only the fields it asks for.
#[derive(Clone, Copy)]
pub(crate) enum Column {
    /// For each record, the [`tag`] of this entry of [`FIELDS`].
    Field(usize),
    /// Where each line starts, and where the last one ends: eight bytes each.
    Offsets,
    /// The hashes of the subtrees at [`TWIG_LEVEL`].
    Twigs,
}

impl Column {
    pub(super) fn all() -> impl Iterator<Item = Self> {
        (0..FIELDS.len()).map(Self::Field).chain([Self::Offsets, Self::Twigs])
    }

    pub(crate) fn number(self) -> usize {
        match self {
            Self::Field(field) => field,
            Self::Offsets => FIELDS.len(),
            Self::Twigs => FIELDS.len() + 1,
        }
    }
}

/// The block that is being filled.
pub(super) struct OpenBlock {
    pub(super) end: Point,
    pub(super) frontier: Frontier,
    tags: [Vec<u8>; FIELDS.len()],
    offsets: Vec<u8>,
    twigs: Vec<u8>,
    /// The subtrees of a block or more that end with this block, by level.
    pub(super) boughs: Vec<(u32, Hash)>,
}

impl OpenBlock {
    /// If `end` is within a block, the rows before it are blank.
    pub(super) fn after(end: Point, frontier: Frontier) -> Self {
        let rows = (end.records % BLOCK_RECORDS) as usize;
        let (tags, twigs) = (std::array::from_fn(|_| vec![0; 2 * rows]), vec![0; 32 * (rows >> TWIG_LEVEL)]);
        Self {
            end,
            frontier,
            tags,
            offsets: end.bytes.to_le_bytes().repeat(rows + 1),
            twigs,
            boughs: Vec::new(),
        }
    }

    pub(super) fn push(&mut self, text: &[u8]) -> Result<(), &'static str> {
        let line = Line::split(text)?;
        let block = self.end.records / BLOCK_RECORDS;
        for (tags, value) in self.tags.iter_mut().zip(fields(line.body)) {
            tags.extend_from_slice(&value.map_or([0; 2], |value| tag(block, &value)));
        }
        self.end = self.end.past(&line);
        self.offsets.extend_from_slice(&self.end.bytes.to_le_bytes());
        self.frontier.push_with(tree::leaf(text), |level, hash| match level {
            TWIG_LEVEL => self.twigs.extend_from_slice(hash),
            BLOCK_LEVEL.. => self.boughs.push((level, *hash)),
            _ => {}
        });
        Ok(())
    }

    pub(super) fn is_full(&self) -> bool {
        !self.boughs.is_empty()
    }

    pub(super) fn number(&self) -> u64 {
        self.end.records / BLOCK_RECORDS - u64::from(self.is_full())
    }

    pub(super) fn column(&self, column: Column) -> &[u8] {
        match column {
            Column::Field(field) => self.tags.get(field).map_or(&[], Vec::as_slice),
            Column::Offsets => &self.offsets,
            Column::Twigs => &self.twigs,
        }
    }
}

/// By block and [`Column::number`].
pub(crate) type Columns = BTreeMap<(u64, usize), Vec<u8>>;

/// The index of some lines that will not grow.
#[derive(Default)]
pub(crate) struct Blocks {
    pub(crate) columns: Columns,
    /// By level and first leaf.
    pub(crate) boughs: BTreeMap<(u32, u64), Hash>,
}

impl Blocks {
    pub(crate) fn of(start: &Head, lines: &[u8]) -> Result<Self, Error> {
        let (mut blocks, mut open) =
            (Self::default(), OpenBlock::after(start.point(), start.frontier.clone()));
        for text in line::each(lines) {
            open.push(text).map_err(|why| Error::Damaged { seq: open.end.records, why })?;
            if open.is_full() {
                blocks.add(&open);
                open = OpenBlock::after(open.end, open.frontier);
            }
        }
        blocks.add(&open);
        Ok(blocks)
    }

    fn add(&mut self, block: &OpenBlock) {
        let columns = Column::all().map(|it| ((block.number(), it.number()), block.column(it).to_vec()));
        self.columns.extend(columns);
        let boughs = block.boughs.iter();
        self.boughs.extend(boughs.map(|(level, hash)| ((*level, block.end.records - (1 << level)), *hash)));
    }
}

/// The text of each of [`FIELDS`] in a line.
pub(super) fn fields(line: &[u8]) -> [Option<Cow<'_, [u8]>>; FIELDS.len()] {
    let mut found = [const { None }; FIELDS.len()];
    let mut missing = FIELDS.len();
    for (key, value) in line::members(line) {
        if let Some((_, slot)) = FIELDS.iter().zip(&mut found).find(|(name, _)| name.as_bytes() == key) {
            *slot = line::text(value);
            missing -= 1;
            if missing == 0 {
                break;
            }
        }
    }
    found
}

/// A short hash of a value. A match is confirmed on the line itself, and the block's number is mixed in so that
/// two values that collide in one block do not in the others.
pub(super) fn tag(block: u64, value: &[u8]) -> [u8; 2] {
    let mix = |hash: u64, word: u64| (hash.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let (words, rest) = value.as_chunks();
    let last = rest.iter().fold(1, |word, &byte| word << 8 | u64::from(byte));
    let hash = words.iter().fold(mix(0, block), |hash, word| mix(hash, u64::from_le_bytes(*word)));
    ((mix(mix(hash, last), 0) >> 48) as u16).to_le_bytes()
}
