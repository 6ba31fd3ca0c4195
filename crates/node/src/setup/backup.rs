//! A backup is a folder with `gate_actions.jsonl`, `cluster.key` and `state`: `MITRBAK`, the format's version,
//! a SHA-256 over the key and the rest, and the bytes of a snapshot. `state` is written last.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use mitr_client::api::BackupResponse;
use mitr_disk::{File, Location, Writer};
use mitr_format::{Cluster, codec};
use mitr_ledger::Head;
use sha2::{Digest, Sha256};

use super::founding::{Founded, Founding};
use super::place::Layout;
use crate::folder::{Folder, read_key, write_key};

const MAGIC: &[u8; 8] = b"MITRBAK\x01";

/// A backup that is being written.
pub struct Backup {
    folder: PathBuf,
    journal: File,
    writer: Writer,
}

fn digest(key: &[u8; 32], state: &[u8]) -> [u8; 32] {
    Sha256::new().chain_update(key).chain_update(state).finalize().into()
}

fn check_journal(folder: &Path, head: &Head) -> anyhow::Result<Location> {
    let path = Folder(folder.to_owned()).files().journal();
    let good = mitr_ledger::scan(&path, head, || true)?;
    ensure!(good == head.point(), "{path} is damaged at record {}", good.records);
    ensure!(fs::metadata(path.path())?.len() == head.bytes, "{path} goes on past the backup's state");
    Ok(path)
}

impl Backup {
    pub fn create(folder: &Path) -> anyhow::Result<Backup> {
        let empty = fs::read_dir(folder).map_or(true, |mut names| names.next().is_none());
        ensure!(empty, "{} is not empty; give a new folder", folder.display());
        Location::real(folder)
            .create_folder()
            .with_context(|| format!("cannot make {}", folder.display()))?;
        let journal = Folder(folder.to_owned()).files().journal().create()?;
        Ok(Backup { writer: Writer::new(journal.clone()), journal, folder: folder.into() })
    }

    pub fn extend_journal(&mut self, piece: &[u8]) -> std::io::Result<()> {
        self.writer.write_all(piece)
    }

    /// Checks the journal against the state, and syncs all.
    pub fn finish(self, taken: &BackupResponse) -> anyhow::Result<()> {
        self.journal.sync()?;
        check_journal(&self.folder, &codec::snapshot_head(&taken.state)?.into())?;
        let key = hex::FromHex::from_hex(&taken.cluster_key)?;
        write_key(&self.folder.join("cluster.key"), &key)?;
        let parts = [MAGIC.as_slice(), &digest(&key, &taken.state), &taken.state];
        Location::real(self.folder.join("state"))
            .replace(|file| parts.iter().try_for_each(|part| file.write_all(part)))?;
        Ok(())
    }
}

/// Writes a new cluster that goes on from a backup: with new keys and certificates, frozen, and with no holds.
pub fn restore(backup: &Path, folder: &Path, layout: &Layout) -> anyhow::Result<Founded> {
    let path = backup.join("state");
    let bytes = fs::read(&path)
        .with_context(|| format!("cannot read {}; is it a finished backup?", path.display()))?;
    let key = read_key(&backup.join("cluster.key"))?;
    let rest = bytes
        .strip_prefix(MAGIC)
        .with_context(|| format!("{} is no backup that this release knows", path.display()))?;
    let whole = rest.split_first_chunk().filter(|(sum, state)| **sum == digest(&key, state));
    let (head, image) =
        codec::decode_snapshot(whole.context("the backup's state or cluster.key is damaged")?.1)?;
    let (head, state) = (Head::from(head), mitr_state::State::from(image));
    let journal = check_journal(backup, &head)?;
    // One backup may be restored twice, and the two must not sign under one origin.
    let (id, mark) = (state.cluster().id.clone(), rand::random::<u16>());
    let cluster = Cluster { origin: format!("mitr/{id}/{}-{mark:04x}", head.records), id };
    let admin = format!("restore-{}", head.records);
    Founding { cluster, key, admin, past: Some((journal, head, state)) }.write(folder, layout, Vec::new())
}
