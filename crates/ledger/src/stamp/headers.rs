use std::collections::BTreeMap;

use serde::Deserialize;

use super::Stamp;

/// Bitcoin block headers that the user trusts, by height.
#[derive(Clone, Default)]
pub struct Headers(BTreeMap<u64, [u8; 80]>);

/// A block that a proof was found to lead into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Block {
    pub height: u64,
    /// The header's time, in seconds since 1970.
    pub time_s: i64,
}

#[derive(Deserialize)]
struct Entry {
    height: u64,
    #[serde(with = "hex")]
    header_hex: [u8; 80],
}

impl Headers {
    /// Reads a JSON list of `{"height", "header_hex"}`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let entries: Vec<Entry> = serde_json::from_str(text).map_err(|error| {
            format!(r#"not a list of {{"height", "header_hex"}} with 80-byte headers: {error}"#)
        })?;
        Ok(Self(entries.into_iter().map(|entry| (entry.height, entry.header_hex)).collect()))
    }

    /// The earliest of these blocks that the proof leads into. Fails if it names one and leads elsewhere.
    pub fn verify(&self, stamp: &Stamp) -> Result<Option<Block>, String> {
        let mut blocks = Vec::new();
        for (height, message) in stamp.bitcoin() {
            let Some(header) = self.0.get(&height) else { continue };
            if *message != header[36..68] {
                return Err(format!("its proof does not lead to the Merkle root of Bitcoin block {height}"));
            }
            let time_s = u32::from_le_bytes([header[68], header[69], header[70], header[71]]).into();
            blocks.push(Block { height, time_s });
        }
        Ok(blocks.into_iter().min())
    }
}
