use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

/// What a file system must offer. Nothing lasts through a loss of power until it is synced: a file's bytes by
/// [`DiskFile::sync`], and its name by [`Disk::sync_folder`].
pub trait Disk: Send + Sync {
    fn open(&self, path: &Path, mode: Open) -> io::Result<File>;
    /// A file with no name, which is gone once it is dropped.
    fn scratch(&self, folder: &Path) -> io::Result<File>;
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    fn remove(&self, path: &Path) -> io::Result<()>;
    /// The names in a folder.
    fn list(&self, folder: &Path) -> io::Result<Vec<String>>;
    /// With its parents.
    fn create_folder(&self, path: &Path) -> io::Result<()>;
    fn sync_folder(&self, path: &Path) -> io::Result<()>;

    /// How long the next piece of work is to take. A disk that says so never blocks, and gets no thread.
    fn simulated_delay(&self) -> Option<Duration> {
        None
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Open {
    Read,
    /// For reading too. It is made if it is missing, and only its owner can read it.
    Write,
}

/// An open file. It stays readable when its name is taken from it.
pub type File = Arc<dyn DiskFile>;

pub trait DiskFile: Send + Sync {
    /// Fills all of `buffer`, or fails.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;
    fn length(&self) -> io::Result<u64>;
    fn set_length(&self, length: u64) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;

    /// Whether it is known that no folder names it any more.
    fn is_unlinked(&self) -> bool {
        false
    }
}
