//! A backup is a folder with a node's own part of the journal, its `texts`, `cluster.key` and `state`: `MITRBAK`, the
//! format's version, a SHA-256 over the key and the rest, and the bytes of a snapshot. `state` is written last.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow, ensure};
use mitr_client::api::BackupResponse;
use mitr_disk::{File, Location};
use mitr_format::{Cluster, codec};
use mitr_ledger::texts::Texts;
use mitr_ledger::{Head, Local, Preface};
use mitr_replica::Past;
use sha2::{Digest, Sha256};

use super::founding::{Founded, Founding};
use super::place::Layout;
use crate::folder::{Folder, read_key, write_key};

const MAGIC: &[u8; 8] = b"MITRBAK\x01";

/// A backup that is being written.
pub struct Backup {
    folder: PathBuf,
    local: Local,
    journal: File,
    /// How far the journal is written.
    pub offset: u64,
    pub texts: Texts,
}

fn digest(key: &[u8; 32], state: &[u8]) -> [u8; 32] {
    Sha256::new().chain_update(key).chain_update(state).finalize().into()
}

fn check_journal(folder: &Path, head: &Head) -> anyhow::Result<Local> {
    let local = Local::open(Folder(folder.to_owned()).files().journal(), head)?;
    let (good, path) = (mitr_ledger::scan(&local, head, || true)?, local.location());
    ensure!(good == head.point(), "{path} is damaged at record {}", good.records);
    ensure!(local.read()?.length()? == head.bytes, "{path} goes on past the backup's state");
    Ok(local)
}

impl Backup {
    pub fn create(folder: &Path, taken: &BackupResponse) -> anyhow::Result<Backup> {
        let empty = fs::read_dir(folder).map_or(true, |mut names| names.next().is_none());
        ensure!(empty, "{} is not empty; give a new folder", folder.display());
        Location::real(folder)
            .create_folder()
            .with_context(|| format!("cannot make {}", folder.display()))?;
        let preface = taken.preface.as_ref().map(|text| Preface::read(text.as_bytes())).transpose();
        let preface =
            preface.map_err(|why| anyhow!("the node's preface is damaged: {why}"))?.unwrap_or_default();
        let (files, offset) = (Folder(folder.to_owned()).files(), preface.head.bytes);
        let local = Local::whole(files.journal()).starting_at(Arc::new(preface));
        let (journal, texts) = (local.create()?, Texts::open(files.texts(), 0)?);
        Ok(Backup { folder: folder.into(), local, journal, offset, texts })
    }

    pub fn extend_journal(&mut self, piece: &[u8]) -> io::Result<()> {
        self.journal.write_at(piece, self.offset)?;
        self.offset += piece.len() as u64;
        // One sync of all at the end would hold up a node on the same disk.
        self.journal.sync()
    }

    /// Checks the journal against the state, and syncs all.
    pub fn finish(self, taken: &BackupResponse) -> anyhow::Result<()> {
        self.local.save().and_then(|()| self.texts.sync())?;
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
    let texts = Texts::read_only(Folder(backup.to_owned()).files().texts());
    Founding { cluster, key, admin, past: Some(Past { journal, texts, head, state }) }.write(
        folder,
        layout,
        Vec::new(),
    )
}
