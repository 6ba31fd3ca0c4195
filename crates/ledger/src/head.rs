use serde::{Deserialize, Serialize};

use crate::Hash;
use crate::line::{self, Line};
use crate::tree::Frontier;

/// The end of a journal: all that is needed to continue it. The default is the empty journal.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    /// How many records there are, and so the `seq` of the next.
    pub records: u64,
    pub bytes: u64,
    pub sha256: Hash,
    pub streebog256: Hash,
    /// The last record's time, in microseconds since 1970.
    pub ts_micros: i64,
    pub(crate) frontier: Frontier,
}

impl Head {
    /// The root of the RFC 6962 tree over all records.
    pub fn root(&self) -> Hash {
        self.frontier.root()
    }

    pub fn point(&self) -> Point {
        Point { records: self.records, bytes: self.bytes, sha256: self.sha256, streebog256: self.streebog256 }
    }
}

impl From<mitr_format::Head> for Head {
    fn from(stored: mitr_format::Head) -> Head {
        let mitr_format::Head { records, bytes, sha256, streebog256, time, tree_size: size, peaks } = stored;
        Head { records, bytes, sha256, streebog256, ts_micros: time.0, frontier: Frontier { size, peaks } }
    }
}

impl From<Head> for mitr_format::Head {
    fn from(Head { records, bytes, sha256, streebog256, ts_micros, frontier }: Head) -> Self {
        let (time, Frontier { size: tree_size, peaks }) = (mitr_format::Time(ts_micros), frontier);
        Self { records, bytes, sha256, streebog256, time, tree_size, peaks }
    }
}

/// A place between two lines, from which both chains can be followed. The default is the file's start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Point {
    pub records: u64,
    pub bytes: u64,
    pub sha256: Hash,
    pub streebog256: Hash,
}

impl Point {
    /// The point after `text`, a line without its line end, if it continues both chains.
    pub(crate) fn follow(&self, text: &[u8]) -> Result<Self, &'static str> {
        let line = Line::split(text)?;
        if line::sha256(&self.sha256, line.body) != line.sha256 {
            return Err(line::SHA256_BROKEN);
        }
        if line::streebog256(&self.streebog256, line.body) != line.streebog256 {
            return Err(line::STREEBOG_BROKEN);
        }
        Ok(self.past(&line))
    }

    /// The point after `line`, taking its hashes on trust.
    pub(crate) fn past(&self, line: &Line<'_>) -> Self {
        Self {
            records: self.records + 1,
            bytes: self.bytes + (line.body.len() + line::TAIL_BYTES + 1) as u64,
            sha256: line.sha256,
            streebog256: line.streebog256,
        }
    }
}
