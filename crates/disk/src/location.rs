use std::fmt;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::device::{Disk, File, Open};
use crate::real::RealDisk;
use crate::stream::Writer;

/// A path, and the disk that it is on.
#[derive(Clone)]
pub struct Location {
    disk: Arc<dyn Disk>,
    path: PathBuf,
}

impl Location {
    pub fn new(disk: Arc<dyn Disk>, path: impl Into<PathBuf>) -> Location {
        Location { disk, path: path.into() }
    }

    /// On the machine's own file system.
    pub fn real(path: impl Into<PathBuf>) -> Location {
        Location::new(Arc::new(RealDisk), path)
    }

    pub fn disk(&self) -> &dyn Disk {
        &*self.disk
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn join(&self, name: impl AsRef<Path>) -> Location {
        Location::new(self.disk.clone(), self.path.join(name))
    }

    pub fn with_extension(&self, extension: &str) -> Location {
        Location::new(self.disk.clone(), self.path.with_extension(extension))
    }

    /// Another name in the same folder.
    pub fn beside(&self, name: &str) -> Location {
        Location::new(self.disk.clone(), self.path.with_file_name(name))
    }

    pub fn open(&self, mode: Open) -> io::Result<File> {
        self.disk.open(&self.path, mode)
    }

    /// For reading. `None` if there is no such file.
    pub fn open_if_there(&self) -> io::Result<Option<File>> {
        match self.open(Open::Read) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            file => file.map(Some),
        }
    }

    /// Opens or makes a file, and syncs its folder so that the name lasts.
    pub fn create(&self) -> io::Result<File> {
        let file = self.open(Open::Write)?;
        self.sync_parent().map(|()| file)
    }

    pub fn read(&self) -> io::Result<Vec<u8>> {
        let file = self.open(Open::Read)?;
        let mut bytes = vec![0; file.length()? as usize];
        file.read_at(&mut bytes, 0).map(|()| bytes)
    }

    /// Gives the file new contents, all or nothing. Syncs it, then its folder. Returns it open.
    pub fn replace(&self, fill: impl FnOnce(&mut Writer) -> io::Result<()>) -> io::Result<File> {
        let draft = self.path.with_added_extension("new");
        let file = self.disk.open(&draft, Open::Write)?;
        let filled = file.set_length(0).and_then(|()| fill(&mut Writer::new(file.clone())));
        if let Err(error) = filled.and_then(|()| file.sync()) {
            // On a full disk the draft holds the room that a later try needs.
            let _ = self.disk.remove(&draft);
            return Err(error);
        }
        self.disk.rename(&draft, &self.path)?;
        self.sync_parent().map(|()| file)
    }

    pub fn remove(&self) -> io::Result<()> {
        self.disk.remove(&self.path)
    }

    pub fn remove_if_there(&self) -> io::Result<()> {
        self.remove().or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
    }

    /// The numbers that name this folder's files with that ending, in order. There are none if it is missing.
    pub fn numbered(&self, ending: &str) -> io::Result<Vec<u64>> {
        let names = match self.list() {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            names => names?,
        };
        let mut numbers: Vec<u64> =
            names.iter().filter_map(|name| name.strip_suffix(ending)?.parse().ok()).collect();
        numbers.sort_unstable();
        Ok(numbers)
    }

    pub fn list(&self) -> io::Result<Vec<String>> {
        self.disk.list(&self.path)
    }

    /// Makes a folder that only its owner can read, with its parents, and syncs its parent.
    pub fn create_folder(&self) -> io::Result<()> {
        self.disk.create_folder(&self.path)?;
        self.sync_parent()
    }

    pub fn sync_parent(&self) -> io::Result<()> {
        std::path::absolute(&self.path)?.parent().map_or(Ok(()), |folder| self.disk.sync_folder(folder))
    }

    /// Runs work on this disk without holding up the async threads.
    pub async fn unblock<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> io::Result<T> {
        match self.disk.simulated_delay() {
            None => Ok(tokio::task::spawn_blocking(work).await?),
            Some(delay) => {
                tokio::time::sleep(delay).await;
                Ok(work())
            }
        }
    }

    /// The error for stored data that no retry will make readable.
    pub fn unreadable(&self, why: impl fmt::Display) -> io::Error {
        io::Error::new(ErrorKind::InvalidData, format!("{self}: {why}"))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.display().fmt(f)
    }
}
