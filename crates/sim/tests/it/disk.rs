//! A disk in memory that keeps, tears or loses whatever was not synced when its power fails.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use mitr_disk::{Disk, DiskFile, File, Open};
use parking_lot::Mutex;

use crate::world::World;

/// A write is torn only between these.
const SECTOR_BYTES: u64 = 512;

pub struct SimDisk {
    power: Arc<Power>,
    names: Mutex<BTreeMap<PathBuf, Arc<SimFile>>>,
    synced_names: Mutex<BTreeMap<PathBuf, Arc<SimFile>>>,
    folders: Mutex<BTreeSet<PathBuf>>,
}

struct Power {
    world: Arc<World>,
    /// How many more syncs succeed, if the power is about to fail.
    syncs_left: Mutex<Option<u64>>,
}

struct SimFile {
    power: Arc<Power>,
    contents: Mutex<Contents>,
}

#[derive(Default)]
struct Contents {
    now: Vec<u8>,
    synced: Vec<u8>,
    unsynced: Vec<Change>,
}

enum Change {
    Write(u64, Vec<u8>),
    Length(u64),
}

impl Change {
    fn apply(&self, file: &mut Vec<u8>) {
        match self {
            Change::Length(length) => file.resize(*length as usize, 0),
            Change::Write(offset, bytes) => {
                let start = *offset as usize;
                file.resize(file.len().max(start), 0);
                let (over, beyond) = bytes.split_at(bytes.len().min(file.len() - start));
                file[start..start + over.len()].copy_from_slice(over);
                file.extend_from_slice(beyond);
            }
        }
    }
}

impl Power {
    fn sync(&self) -> io::Result<()> {
        let mut left = self.syncs_left.lock();
        *left = left.map(|left| left.saturating_sub(1));
        if *left == Some(0) { Err(io::Error::other("the power has failed")) } else { Ok(()) }
    }
}

impl SimDisk {
    pub fn new(world: Arc<World>) -> Arc<SimDisk> {
        let (names, synced_names, folders) = Default::default();
        Arc::new(SimDisk {
            power: Arc::new(Power { world, syncs_left: Mutex::new(None) }),
            names,
            synced_names,
            folders,
        })
    }

    /// Lets the power fail in the middle of a later sync.
    pub fn fail_at_sync(&self, number: u64) {
        *self.power.syncs_left.lock() = Some(number);
    }

    pub fn has_failed(&self) -> bool {
        *self.power.syncs_left.lock() == Some(0)
    }

    /// Whether or not it was about to fail, it works from now on.
    pub fn mend(&self) {
        *self.power.syncs_left.lock() = None;
    }

    pub fn lose_power(&self) {
        let world = &self.power.world;
        self.mend();
        let (mut names, mut synced_names) = (self.names.lock(), self.synced_names.lock());
        match world.one_in(2) {
            true => names.clone_from(&synced_names),
            false => synced_names.clone_from(&names),
        }
        for file in names.values() {
            let Contents { now, synced, unsynced } = &mut *file.contents.lock();
            let (keeps_none, keeps_all) = (world.one_in(3), world.one_in(4));
            for change in unsynced.drain(..).filter(|_| !keeps_none) {
                match change {
                    Change::Write(offset, bytes) if !keeps_all => {
                        world.count("writes torn or lost");
                        let (head, rest) =
                            bytes.split_at(bytes.len().min((SECTOR_BYTES - offset % SECTOR_BYTES) as usize));
                        let mut at = offset;
                        for sector in [head].into_iter().chain(rest.chunks(SECTOR_BYTES as usize)) {
                            if world.one_in(2) {
                                Change::Write(at, sector.to_vec()).apply(synced);
                            }
                            at += sector.len() as u64;
                        }
                    }
                    whole => whole.apply(synced),
                }
            }
            now.clone_from(synced);
        }
    }

    fn new_file(&self) -> Arc<SimFile> {
        Arc::new(SimFile { power: self.power.clone(), contents: Mutex::default() })
    }
}

impl Disk for SimDisk {
    fn open(&self, path: &Path, mode: Open) -> io::Result<File> {
        let mut names = self.names.lock();
        Ok(match mode {
            Open::Read => names.get(path).ok_or(ErrorKind::NotFound)?.clone(),
            Open::Write => names.entry(path.to_owned()).or_insert_with(|| self.new_file()).clone(),
        })
    }

    fn scratch(&self, _: &Path) -> io::Result<File> {
        Ok(self.new_file())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut names = self.names.lock();
        let file = names.remove(from).ok_or(ErrorKind::NotFound)?;
        names.insert(to.to_owned(), file);
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        Ok(self.names.lock().remove(path).map(drop).ok_or(ErrorKind::NotFound)?)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        self.folders.lock().get(folder).ok_or(ErrorKind::NotFound)?;
        let names = self.names.lock();
        let inside = names.keys().filter(|path| path.parent() == Some(folder));
        Ok(inside.map(|path| path.file_name().unwrap().to_string_lossy().into_owned()).collect())
    }

    fn create_folder(&self, path: &Path) -> io::Result<()> {
        self.folders.lock().extend(path.ancestors().map(Path::to_owned));
        Ok(())
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        self.power.sync()?;
        let (names, mut synced) = (self.names.lock(), self.synced_names.lock());
        synced.retain(|path, _| path.parent() != Some(folder));
        let inside = names.iter().filter(|(path, _)| path.parent() == Some(folder));
        synced.extend(inside.map(|(path, file)| (path.clone(), file.clone())));
        Ok(())
    }

    fn simulated_delay(&self) -> Option<Duration> {
        let world = &self.power.world;
        Some(world.millis(if world.one_in(200) { 20..300 } else { 1..5 }))
    }
}

impl SimFile {
    fn change(&self, change: Change) -> io::Result<()> {
        let mut contents = self.contents.lock();
        change.apply(&mut contents.now);
        contents.unsynced.push(change);
        Ok(())
    }
}

impl DiskFile for SimFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let contents = self.contents.lock();
        let found = contents.now.get(offset as usize..offset as usize + buffer.len());
        if !buffer.is_empty() {
            buffer.copy_from_slice(found.ok_or(ErrorKind::UnexpectedEof)?);
        }
        Ok(())
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        if bytes.is_empty() { Ok(()) } else { self.change(Change::Write(offset, bytes.to_vec())) }
    }

    fn length(&self) -> io::Result<u64> {
        Ok(self.contents.lock().now.len() as u64)
    }

    fn set_length(&self, length: u64) -> io::Result<()> {
        self.change(Change::Length(length))
    }

    fn sync(&self) -> io::Result<()> {
        self.power.sync()?;
        let Contents { synced, unsynced, .. } = &mut *self.contents.lock();
        unsynced.drain(..).for_each(|change| change.apply(synced));
        Ok(())
    }
}
