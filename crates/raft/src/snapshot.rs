//! The snapshot's file: `MITRSNP`, the format's version, Raft's position and members, the machine's own
//! bytes, and a little-endian CRC-32 of all that.

use std::io::{self, BufWriter, Write};

use bytes::Bytes;
use mitr_disk::{File, Location, Writer};
use mitr_format::log::{self, SNAPSHOT_MAGIC};

use crate::magic::after_magic;
use crate::stored::Stored;
use crate::types::Meta;

const PIECE_BYTES: u64 = 256 << 10;

/// An open file, which stays readable when a newer snapshot takes its name.
#[derive(Clone)]
pub(crate) struct SnapshotFile {
    pub file: File,
    pub bytes: u64,
}

impl SnapshotFile {
    pub fn new(file: File) -> io::Result<SnapshotFile> {
        Ok(SnapshotFile { bytes: file.length()?, file })
    }

    /// Replaces the file at `path`, synced.
    pub fn write(
        path: &Location,
        meta: &log::Meta,
        body: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<SnapshotFile> {
        SnapshotFile::new(path.replace(|file| {
            let summed = Summed { file, crc: crc32fast::Hasher::new() };
            let mut out = BufWriter::with_capacity(PIECE_BYTES as usize, summed);
            out.write_all(SNAPSHOT_MAGIC)?;
            out.write_all(&postcard::to_stdvec(meta).map_err(io::Error::other)?)?;
            body(&mut out)?;
            let Summed { file, crc } = out.into_inner().map_err(io::IntoInnerError::into_error)?;
            file.write_all(&crc.finalize().to_le_bytes())
        })?)
    }

    /// Checks the file, and returns the machine's bytes. `path` is for messages.
    pub fn read(&self, path: &Location) -> io::Result<(Meta, Bytes)> {
        let mut bytes = vec![0; self.bytes as usize];
        self.file.read_at(&mut bytes, 0)?;
        let bytes = Bytes::from(bytes);
        let whole =
            bytes.split_last_chunk().filter(|(rest, crc)| crc32fast::hash(rest).to_le_bytes() == **crc);
        let (summed, _) = whole.ok_or_else(|| path.unreadable("it is damaged"))?;
        let (meta, body) = postcard::take_from_bytes::<log::Meta>(after_magic(path, summed, SNAPSHOT_MAGIC)?)
            .map_err(|error| path.unreadable(error))?;
        Ok((Meta::load(meta), bytes.slice_ref(body)))
    }

    pub fn pieces(self) -> impl Iterator<Item = io::Result<Bytes>> {
        (0..self.bytes).step_by(PIECE_BYTES as usize).map(move |offset| {
            let mut piece = vec![0; PIECE_BYTES.min(self.bytes - offset) as usize];
            self.file.read_at(&mut piece, offset)?;
            Ok(piece.into())
        })
    }
}

struct Summed<'a> {
    file: &'a mut Writer,
    crc: crc32fast::Hasher,
}

impl Write for Summed<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.crc.update(bytes);
        self.file.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
