//! The snapshot's file: `MITRSNP`, the format's version, Raft's position and members, the machine's own
//! bytes, and a little-endian CRC-32 of all that.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;

use crate::disk::{after_magic, replace_file, unreadable};
use crate::stored;
use crate::types::Meta;

const MAGIC: &[u8; 8] = b"MITRSNP\x01";
const PIECE_BYTES: u64 = 256 << 10;
/// One sync of a whole large file would hold up the log's syncs for as long as it took.
const BYTES_BETWEEN_SYNCS: usize = 4 << 20;

/// An open file, which stays readable when a newer snapshot takes its name.
#[derive(Clone, Debug)]
pub(crate) struct SnapshotFile {
    file: Arc<File>,
    pub bytes: u64,
}

impl SnapshotFile {
    pub fn new(file: File) -> io::Result<SnapshotFile> {
        Ok(SnapshotFile { bytes: file.metadata()?.len(), file: Arc::new(file) })
    }

    /// Replaces the file at `path`, synced.
    pub fn write(
        path: &Path,
        meta: &stored::Meta,
        body: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<SnapshotFile> {
        SnapshotFile::new(replace_file(path, |file| {
            let summed = Summed { file, crc: crc32fast::Hasher::new(), unsynced: 0 };
            let mut out = BufWriter::with_capacity(PIECE_BYTES as usize, summed);
            out.write_all(MAGIC)?;
            out.write_all(&postcard::to_stdvec(meta).map_err(io::Error::other)?)?;
            body(&mut out)?;
            let Summed { file, crc, .. } = out.into_inner().map_err(io::IntoInnerError::into_error)?;
            file.write_all(&crc.finalize().to_le_bytes())
        })?)
    }

    /// Checks the file, and returns the machine's bytes. `path` is for messages.
    pub fn read(&self, path: &Path) -> io::Result<(Meta, Bytes)> {
        let mut bytes = vec![0; self.bytes as usize];
        self.file.read_exact_at(&mut bytes, 0)?;
        let bytes = Bytes::from(bytes);
        let whole =
            bytes.split_last_chunk().filter(|(rest, crc)| crc32fast::hash(rest).to_le_bytes() == **crc);
        let (summed, _) = whole.ok_or_else(|| unreadable(path, "it is damaged"))?;
        let (meta, body) = postcard::take_from_bytes::<stored::Meta>(after_magic(path, summed, MAGIC)?)
            .map_err(|error| unreadable(path, error))?;
        Ok((meta.into(), bytes.slice_ref(body)))
    }

    pub fn pieces(self) -> impl Iterator<Item = io::Result<Bytes>> {
        (0..self.bytes).step_by(PIECE_BYTES as usize).map(move |offset| {
            let mut piece = vec![0; PIECE_BYTES.min(self.bytes - offset) as usize];
            self.file.read_exact_at(&mut piece, offset)?;
            Ok(piece.into())
        })
    }
}

struct Summed<'a> {
    file: &'a mut File,
    crc: crc32fast::Hasher,
    unsynced: usize,
}

impl Write for Summed<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.unsynced >= BYTES_BETWEEN_SYNCS {
            self.file.sync_data()?;
            self.unsynced = 0;
        }
        let (bytes, _) = bytes.split_at(bytes.len().min(BYTES_BETWEEN_SYNCS));
        self.crc.update(bytes);
        self.unsynced += bytes.len();
        self.file.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
