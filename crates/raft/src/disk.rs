//! Files that only their owner can read.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

/// Makes a folder with its parents, and syncs its parent.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    sync_parent(path)
}

/// Gives `path` new contents, all or nothing. Syncs the file, then its folder. Returns it open for both uses.
pub fn replace_file(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<File> {
    let draft = path.with_added_extension("new");
    let mut file =
        OpenOptions::new().read(true).write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    if let Err(error) = fill(&mut file).and_then(|()| file.sync_all()) {
        // On a full disk the draft holds the room that a later try needs.
        let _ = fs::remove_file(&draft);
        return Err(error);
    }
    fs::rename(&draft, path)?;
    sync_parent(path)?;
    Ok(file)
}

pub(crate) fn sync_parent(path: &Path) -> io::Result<()> {
    std::path::absolute(path)?.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}

/// Stored data that no retry will make readable.
pub(crate) fn unreadable(path: &Path, why: impl std::fmt::Display) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, format!("{}: {why}", path.display()))
}

/// Checks a file's first bytes: its kind, then its format's version. Returns the rest.
pub(crate) fn after_magic<'a>(path: &Path, bytes: &'a [u8], magic: &[u8; 8]) -> io::Result<&'a [u8]> {
    let [kind @ .., version] = magic;
    match bytes.strip_prefix(kind).and_then(<[u8]>::split_first) {
        Some((found, rest)) if found == version => Ok(rest),
        Some((found, _)) => Err(unreadable(path, format!("format {found} needs a later release of mitr"))),
        None => Err(unreadable(path, "its first bytes are damaged")),
    }
}
