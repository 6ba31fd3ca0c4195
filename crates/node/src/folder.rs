//! A node's files.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use mitr_disk::Location;
use mitr_replica::Files;

/// Larger than what a node writes in starting.
const ROOM_PROBE_BYTES: usize = 2 << 20;

#[derive(Clone)]
pub(crate) struct Folder(pub PathBuf);

/// What a node shows its peers, and whom it trusts.
pub(crate) struct PeerFiles {
    pub authorities: PathBuf,
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl Folder {
    pub fn config(&self) -> PathBuf {
        self.0.join("node.toml")
    }

    pub fn files(&self) -> Files {
        Files(Location::real(&self.0))
    }

    pub fn index(&self) -> PathBuf {
        self.0.join("index")
    }

    /// Keeps a second process out for as long as the file is open.
    pub fn lock(&self) -> anyhow::Result<File> {
        let folder = File::open(&self.0)?;
        folder.try_lock().with_context(|| format!("another process is serving {}", self.0.display()))?;
        Ok(folder)
    }

    /// Fails while the disk is full or refuses writes.
    pub fn probe_room(&self) -> io::Result<()> {
        let path = self.0.join("probe");
        Location::real(&path).replace(|file| file.write_all(&vec![1; ROOM_PROBE_BYTES]))?;
        fs::remove_file(path)
    }

    pub fn peer_files(&self) -> PeerFiles {
        let [authorities, certificate, key] =
            ["ca.pem", "node.pem", "node.key"].map(|name| self.0.join(name));
        PeerFiles { authorities, certificate, key }
    }

    /// The key that signs checkpoints.
    pub fn signing_key(&self) -> PathBuf {
        self.0.join("signing.key")
    }

    pub fn cluster_key(&self) -> PathBuf {
        self.0.join("cluster.key")
    }
}

pub(crate) fn read_text(path: &Path) -> anyhow::Result<String> {
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

pub(crate) fn read_key(path: &Path) -> anyhow::Result<[u8; 32]> {
    hex::FromHex::from_hex(read_text(path)?.trim())
        .map_err(|_| anyhow!("{} must hold 64 hex digits", path.display()))
}

/// Only the owner can read it, and it is synced.
pub(crate) fn write_text(path: &Path, text: &str) -> anyhow::Result<()> {
    let written = Location::real(path).replace(|file| file.write_all(text.as_bytes()));
    written.map(drop).with_context(|| format!("cannot write {}", path.display()))
}

pub(crate) fn write_key(path: &Path, key: &[u8; 32]) -> anyhow::Result<()> {
    write_text(path, &format!("{}\n", hex::encode(key)))
}
