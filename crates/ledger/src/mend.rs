//! Finding damage in the journal, and filling the file in from a peer's copy.

use std::io::{self, BufReader, ErrorKind};

use mitr_disk::{File, Location, Reader};

use crate::{Error, Head, Local, Point, Result, line, tree};

const SCAN_STEP_BYTES: u64 = 1 << 20;
/// The most that a crash makes a mender fetch again.
const PROGRESS_STEP_BYTES: u64 = 4 << 20;
const PROGRESS_FORMAT: u8 = 1;

/// Whether a line with `head`'s hashes ends at `head.bytes`. Reads only that line's end.
pub fn ends_at(local: &Local, head: &Head) -> io::Result<bool> {
    local.ends_at(&head.point())
}

/// Checks every byte before `head`. Returns the last good point, which is `head.point()` if the file is whole.
///
/// `pace` is called after each mebibyte. It may sleep, and returns false to give up with [`ErrorKind::Interrupted`].
pub fn scan(local: &Local, head: &Head, mut pace: impl FnMut() -> bool) -> io::Result<Point> {
    // The root covers every byte at a tenth of the cost of the chains, which are needed only to find the place.
    let mut frontier = local.start().frontier.clone();
    let length = each_line(local, head.bytes, &mut pace, |text| {
        frontier.push(tree::leaf(text));
        true
    })?;
    if length == head.bytes && frontier == head.frontier {
        return Ok(head.point());
    }
    let mut good = local.start().point();
    each_line(local, head.bytes, &mut pace, |text| good.follow(text).map(|next| good = next).is_ok())?;
    // Sound chains that lead elsewhere are another journal's, and none of it can be kept.
    Ok(if good.bytes == head.bytes || good.records >= head.records { local.start().point() } else { good })
}

/// Shows `visit` the whole lines before `end` until it returns false. Returns where those it accepted end.
fn each_line(
    local: &Local,
    end: u64,
    pace: &mut impl FnMut() -> bool,
    mut visit: impl FnMut(&[u8]) -> bool,
) -> io::Result<u64> {
    let start = local.start().bytes;
    let file = match local.read() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(start),
        file => file?,
    };
    let mut reader = BufReader::with_capacity(128 << 10, Reader::new(file, start..end)?);
    let (mut text, mut offset, mut paced) = (Vec::new(), start, start);
    while line::read(&mut reader, &mut text)? > 0 && text.strip_suffix(b"\n").is_some_and(&mut visit) {
        offset += text.len() as u64;
        if offset - paced >= SCAN_STEP_BYTES {
            paced = offset;
            if !pace() {
                return Err(ErrorKind::Interrupted.into());
            }
        }
    }
    Ok(offset)
}

fn progress_of(local: &Local) -> Location {
    local.location().with_extension("mending")
}

/// The next [`Mender`] takes nothing on trust from the last.
pub fn forget_mending(local: &Local) {
    // There is no such file unless progress was saved.
    let _ = progress_of(local).remove();
}

/// Writes a peer's lines into the file, from a good point up to a wanted head.
///
/// Only lines that continue both chains are written, and the file is never cut. Progress is kept beside the
/// journal until [`forget_mending`], so a mender that starts from the same point goes on where the last one stopped.
/// After an error, make a new one.
pub struct Mender {
    file: File,
    progress: Location,
    from: Point,
    at: Point,
    wanted: Point,
    saved_bytes: u64,
    /// Received bytes that do not make a whole line yet.
    partial: Vec<u8>,
}

impl Mender {
    pub fn open(local: &Local, from: Point, wanted: &Head) -> Result<Self> {
        let file = local.create()?;
        if from.bytes > wanted.bytes {
            return Err(Error::OutOfRange("mending cannot start past the head that it should reach".into()));
        }
        if !local.ends_at(&from)? {
            let why = "the file does not hold the line that mending starts after";
            return Err(Error::Damaged { seq: from.records.saturating_sub(1), why });
        }
        let (progress, wanted, partial) = (progress_of(local), wanted.point(), Vec::new());
        let saved = progress.read().ok().and_then(|bytes| postcard::from_bytes(&bytes).ok());
        let reached = match saved {
            Some::<(u8, Point, Point)>((PROGRESS_FORMAT, start, at))
                if start == from && local.ends_at(&at)? =>
            {
                at
            }
            _ => from,
        };
        // A new leader's snapshot may end before the last one's.
        let at = match reached.bytes <= wanted.bytes {
            true => reached,
            false if local.ends_at(&wanted)? => wanted,
            false => from,
        };
        Ok(Self { file, progress, from, at, wanted, saved_bytes: at.bytes, partial })
    }

    /// The offset in the peer's file of the next byte needed.
    pub fn offset(&self) -> u64 {
        self.at.bytes + self.partial.len() as u64
    }

    pub fn remaining_bytes(&self) -> u64 {
        self.wanted.bytes - self.offset()
    }

    /// Takes the peer's bytes from [`Self::offset`] on. Those past the wanted head are ignored.
    pub fn push(&mut self, chunk: &[u8]) -> Result<()> {
        let chunk = chunk.split_at(self.remaining_bytes().min(chunk.len() as u64) as usize).0;
        let whole = memchr::memrchr(b'\n', chunk).map(|at| self.partial.len() + at + 1);
        self.partial.extend_from_slice(chunk);
        let Some(whole) = whole else { return Ok(()) };

        let lines = self.partial.split_at(whole).0;
        let mut next = self.at;
        let followed = line::each(lines).try_for_each(|text| next.follow(text).map(|point| next = point));
        if let Err(why) = followed {
            return Err(self.give_up(next.records, why));
        }
        if next.bytes == self.wanted.bytes && next != self.wanted {
            return Err(self.give_up(next.records - 1, "it leads to another head"));
        }
        self.file.write_at(lines, self.at.bytes)?;
        self.partial.drain(..whole);
        self.at = next;
        if self.at.bytes - self.saved_bytes >= PROGRESS_STEP_BYTES {
            self.save_progress()?;
        }
        Ok(())
    }

    /// Succeeds, with the file synced, only if it now holds everything up to the wanted head.
    pub fn finish(mut self) -> Result<()> {
        if self.at != self.wanted {
            if self.remaining_bytes() == 0 {
                return Err(self.give_up(self.at.records, "it leads to another head"));
            }
            return Err(Error::BadPeer { seq: self.at.records, why: "it ends too early" });
        }
        Ok(self.save_progress()?)
    }

    /// The lines so far may come from a peer that has gone astray, so the next mender must not build on them.
    fn give_up(&mut self, seq: u64, why: &'static str) -> Error {
        self.saved_bytes = self.at.bytes;
        let _ = self.progress.remove();
        Error::BadPeer { seq, why }
    }

    /// The note itself is not synced: a lost or torn one fails the checks in `open`, which costs only time.
    fn save_progress(&mut self) -> io::Result<()> {
        self.file.sync()?;
        let note = postcard::to_stdvec(&(PROGRESS_FORMAT, self.from, self.at)).map_err(io::Error::other)?;
        self.progress.create()?.write_at(&note, 0)?;
        self.saved_bytes = self.at.bytes;
        Ok(())
    }
}

impl Drop for Mender {
    fn drop(&mut self) {
        if self.at.bytes > self.saved_bytes
            && let Err(error) = self.save_progress()
        {
            tracing::warn!(%error, "could not note how far the journal was mended");
        }
    }
}
