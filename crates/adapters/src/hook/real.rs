//! The file that a path leads to.

use std::ffi::{OsStr, OsString};
use std::fs::{self, Metadata};
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Component, Path, PathBuf};

use anyhow::ensure;

/// Linux's own limits.
const LINKS_MAX: usize = 40;
const PATH_BYTES_MAX: usize = 4096;

/// An absolute path without `.` and `..`, as its text reads.
pub(super) fn as_text(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => _ = plain.pop(),
            part => plain.push(part),
        }
    }
    plain
}

/// An absolute path with its links followed, and each name as its folder lists it. The file need not exist.
pub(super) fn on_disk(path: &Path) -> anyhow::Result<PathBuf> {
    ensure!(path.as_os_str().len() <= PATH_BYTES_MAX, "a path may have at most {PATH_BYTES_MAX} bytes");
    let names = |path: &Path| path.iter().rev().map(OsStr::to_owned).collect::<Vec<_>>();
    let (mut real, mut rest, mut links) = (PathBuf::new(), names(path), 0);
    while let Some(name) = rest.pop() {
        if name == ".." {
            real.pop();
            continue;
        }
        let next = real.join(&name);
        // These links lead elsewhere for each process.
        let is_own = next.starts_with("/proc") || next.starts_with("/dev/fd");
        match fs::symlink_metadata(&next) {
            Ok(found) if found.is_symlink() && !is_own => {
                links += 1;
                ensure!(links <= LINKS_MAX, "{} leads through more than {LINKS_MAX} links", path.display());
                rest.extend(names(&fs::read_link(next)?));
            }
            Ok(found) if may_be_respelt(&real, &name, &found) => real.push(listed_name(&real, name, &found)),
            _ => real = next,
        }
    }
    Ok(real.components().collect())
}

/// Whether the file system may have found the file under another letter case or Unicode form than its own.
fn may_be_respelt(folder: &Path, name: &OsStr, found: &Metadata) -> bool {
    let other_case = [name.to_ascii_uppercase(), name.to_ascii_lowercase()].into_iter().find(|it| it != name);
    let twin = other_case.and_then(|other| fs::symlink_metadata(folder.join(other)).ok());
    !name.is_ascii() || twin.is_some_and(|twin| twin.ino() == found.ino())
}

fn listed_name(folder: &Path, name: OsString, found: &Metadata) -> OsString {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let names: Vec<_> = entries.filter(|entry| entry.ino() == found.ino()).map(|it| it.file_name()).collect();
    if names.contains(&name) { name } else { names.into_iter().next().unwrap_or(name) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_was_found_under_another_form_gets_its_listed_name() {
        let folder = tempfile::tempdir().unwrap();
        let (composed, decomposed) = ("caf\u{e9}", "cafe\u{301}");
        fs::write(folder.path().join(decomposed), "").unwrap();
        let found = fs::metadata(folder.path().join(decomposed)).unwrap();
        assert!(may_be_respelt(folder.path(), composed.as_ref(), &found));
        assert_eq!(listed_name(folder.path(), composed.into(), &found), decomposed);
    }
}
