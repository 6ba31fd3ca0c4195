//! What a node remembers of its peers, so that one that comes back with an old copy of its folder is found out.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::disk::{after_magic, replace_file};
use crate::log::Position;
use crate::types::NodeId;

const MAGIC: &[u8; 8] = b"MITRWIT\x01";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Witness(pub BTreeMap<NodeId, Seen>);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Seen {
    /// The last run of the peer that was let in.
    pub boot: u64,
    pub position: Position,
    /// Where it last said that it listens.
    pub address: Option<String>,
}

impl Seen {
    pub fn raise(&mut self, position: Position) {
        self.position.term = self.position.term.max(position.term);
        self.position.entries = self.position.entries.max(position.entries);
    }

    pub fn shows_stale(&self, boot: u64, held: Position) -> bool {
        boot != self.boot && (held.term < self.position.term || held.entries < self.position.entries)
    }
}

impl Witness {
    /// Greetings fill it in again, so a missing or damaged file is an empty one.
    pub fn load(path: &Path) -> Witness {
        let bytes = fs::read(path).unwrap_or_default();
        let whole =
            bytes.split_last_chunk().filter(|(rest, crc)| crc32fast::hash(rest).to_le_bytes() == **crc);
        let body = whole.and_then(|(rest, _)| after_magic(path, rest, MAGIC).ok());
        body.and_then(|body| postcard::from_bytes(body).ok()).unwrap_or_default()
    }

    pub fn save(&self, path: &Path) -> io::Result<()> {
        let mut bytes = postcard::to_extend(self, MAGIC.to_vec()).map_err(io::Error::other)?;
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        replace_file(path, |file| file.write_all(&bytes)).map(drop)
    }
}
