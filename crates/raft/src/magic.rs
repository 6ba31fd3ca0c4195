use std::io;

use mitr_disk::Location;

/// Checks a file's first bytes: its kind, then its format's version. Returns the rest.
pub(crate) fn after_magic<'a>(file: &Location, bytes: &'a [u8], magic: &[u8; 8]) -> io::Result<&'a [u8]> {
    let [kind @ .., version] = magic;
    match bytes.strip_prefix(kind).and_then(<[u8]>::split_first) {
        Some((found, rest)) if found == version => Ok(rest),
        Some((found, _)) => Err(file.unreadable(format!("format {found} needs a later release of mitr"))),
        None => Err(file.unreadable("its first bytes are damaged")),
    }
}
