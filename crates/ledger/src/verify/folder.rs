//! A folder of segments, read as one journal. `verify/src/folder.py` makes the same checks.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use sha2::{Digest, Sha256};

use super::journal::{self, Bounds};
use super::{Fault, Replay, Report, Trusted};
use crate::segment::{ENDINGS, FORMAT, LINES, Label, PREFACE, RESTORED};
use crate::{line, records};

const TIME_FORMAT: &str = "%Y%m%dT%H%M%SZ";
/// A name has its first record's time to the second, rounded down.
const NAME_STEP_MICROS: i64 = 1_000_000;

/// The segments that are to be checked, in order.
pub struct Folder {
    segments: Vec<Segment>,
    since_micros: Option<i64>,
}

struct Segment {
    number: u64,
    /// With no ending.
    path: PathBuf,
    label: Label,
}

/// By number: the time in each name that has it, and the path with no ending.
type Listing = BTreeMap<u64, BTreeSet<(i64, PathBuf)>>;

fn list(folder: &Path) -> io::Result<Listing> {
    let mut listing = Listing::new();
    for entry in fs::read_dir(folder)? {
        let name = entry?.file_name();
        let named = || {
            let name = ENDINGS.iter().find_map(|ending| name.to_str()?.strip_suffix(ending))?;
            let (number, time) = name.split_once('-')?;
            // A file manager adds to the name of a copy.
            let time = time.split_inclusive('Z').next()?;
            let time = jiff::civil::DateTime::strptime(TIME_FORMAT, time).ok()?.in_tz("UTC").ok()?;
            Some((number.parse().ok()?, (time.timestamp().as_microsecond(), folder.join(name))))
        };
        if let Some((number, found)) = named() {
            listing.entry(number).or_default().insert(found);
        }
    }
    // A restored cluster goes on from some of the segments in the folder above.
    let first =
        name_of(folder).strip_prefix(RESTORED).and_then(|rest| rest.split_once('-')?.0.parse::<u64>().ok());
    if let Some((above, first)) = folder.parent().zip(first) {
        listing.extend(list(above)?.into_iter().filter(|(number, _)| *number < first));
    }
    Ok(listing)
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

fn fault(seq: u64, segment: impl std::fmt::Display, why: impl std::fmt::Display) -> Fault {
    Fault::at(seq)(format!("segment {segment}: {why}"))
}

fn object(path: &Path, ending: &str) -> PathBuf {
    format!("{}{ending}", path.display()).into()
}

/// Only a file that cannot be opened is unreadable. Any other failure is a fault of the segment.
fn open(path: &Path, ending: &str, seq: u64) -> Result<impl BufRead + use<>, Fault> {
    match File::open(object(path, ending)) {
        Ok(file) => Ok(BufReader::with_capacity(128 << 10, MultiGzDecoder::new(file))),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            Err(fault(seq, name_of(path), format!("its {ending} file is missing")))
        }
        Err(error) => Err(Fault::Unreadable(format!("{}: {error}", object(path, ending).display()))),
    }
}

/// Gives the label, and what follows it. `seq` is for a fault.
fn read_label(path: &Path, seq: u64) -> Result<(Label, impl BufRead + use<>), Fault> {
    let (mut file, mut text) = (open(path, PREFACE, seq)?, Vec::new());
    let label = line::read(&mut file, &mut text).ok().and_then(|_| records::read::<Label>(&text).ok());
    match label.ok_or_else(|| fault(seq, name_of(path), "its label is damaged"))? {
        Label { segment, .. } if segment != FORMAT => Err(Fault::Unreadable(format!(
            "segment {} has version {segment}; use a newer verifier",
            name_of(path)
        ))),
        Label { name, .. } if name != name_of(path) => {
            Err(fault(seq, name_of(path), format!("it is labelled {name}")))
        }
        label => Ok((label, file)),
    }
}

impl Folder {
    /// Chooses the segments that may hold records from `since_micros` on and before `until_micros`.
    pub fn open(
        folder: &Path,
        since_micros: Option<i64>,
        until_micros: Option<i64>,
    ) -> Result<Folder, Fault> {
        let listing = fs::canonicalize(folder).and_then(|folder| list(&folder));
        let listing = listing.map_err(|error| Fault::Unreadable(format!("{}: {error}", folder.display())))?;
        let starts_before =
            |names: &BTreeSet<(i64, _)>, time: i64| names.iter().any(|(start, _)| *start < time);
        let older = listing.iter().rfind(|(_, names)| {
            since_micros.is_some_and(|since| starts_before(names, since - NAME_STEP_MICROS + 1))
        });
        // The oldest may be half deleted. If it is not retired, the next one says so.
        let has_lines =
            |names: &BTreeSet<(_, PathBuf)>| names.iter().any(|(_, path)| object(path, LINES).exists());
        let oldest = listing.iter().find(|(_, names)| has_lines(names));
        let first = older.max(oldest).map_or(0, |(number, _)| *number);

        let mut segments = Vec::<Segment>::new();
        for (&number, names) in listing.range(first..) {
            let seq = segments.last().map(|last| last.label.closing.checkpoint.size);
            if let Some(missing) = segments.last().map(|last| last.number + 1).filter(|next| *next != number)
            {
                return Err(fault(seq.unwrap_or(0), format!("{missing:012}"), "it is missing"));
            }
            if until_micros.is_some_and(|until| !starts_before(names, until)) {
                break;
            }
            let mut paths = names.iter().map(|(_, path)| path.clone());
            let path = paths.next().unwrap_or_default();
            if let Some(twin) = paths.next() {
                let why = format!("its number is repeated by {}", name_of(&twin));
                return Err(fault(seq.unwrap_or(0), name_of(&path), why));
            }
            let (label, _) = read_label(&path, seq.unwrap_or(0))?;
            if let Some(seq) = seq.or((number == 0).then_some(0)).filter(|seq| *seq != label.first) {
                return Err(fault(seq, &label.name, format!("it starts at seq {}", label.first)));
            }
            segments.push(Segment { number, path, label });
        }
        if segments.is_empty() {
            let when = if listing.is_empty() { "" } else { " of that time" };
            return Err(Fault::Unreadable(format!("{} holds no segment{when}", folder.display())));
        }
        Ok(Folder { segments, since_micros })
    }

    /// `progress` hears how many segments are read, and how many there are.
    pub fn verify(
        &self,
        trusted: &Trusted,
        replay: Option<&mut dyn Replay>,
        progress: impl Fn(usize, usize),
    ) -> Result<Report, Fault> {
        let (Some(first), Some(last)) = (self.segments.first(), self.segments.last()) else {
            return Err(Fault::Unreadable("there is no segment".into()));
        };
        let (is_part, mut preface) = (first.label.first > 0, Vec::new());
        if is_part {
            let read = read_label(&first.path, first.label.first)?.1.read_to_end(&mut preface);
            read.map_err(|_| fault(first.label.first, &first.label.name, "its preface is damaged"))?;
        }
        let mut joined = Joined { segments: &self.segments, at: 0, open: None, fault: None, progress };
        let bounds =
            Bounds { is_part, since_micros: self.since_micros, closing: Some(last.label.closing.clone()) };
        let checked =
            journal::verify(preface.as_slice().chain(BufReader::new(&mut joined)), trusted, replay, bounds);
        match (joined.fault, checked) {
            (Some(fault), _) => Err(fault),
            (_, Err(Fault::Tampered { seq, why })) => {
                let within = self.segments.iter().rfind(|segment| segment.label.first <= seq);
                Err(match within {
                    None if seq + 1 == first.label.first => {
                        fault(seq, format!("{:012}", first.number - 1), why)
                    }
                    within => fault(seq, &within.unwrap_or(first).label.name, why),
                })
            }
            (_, checked) => {
                Ok(Report { segments: Some([first, last].map(|it| it.label.name.clone())), ..checked? })
            }
        }
    }
}

/// The segments' lines, one after another. It fails at the end of one that is not as its label says.
struct Joined<'a, P> {
    segments: &'a [Segment],
    at: usize,
    open: Option<(Box<dyn BufRead>, Sha256)>,
    fault: Option<Fault>,
    progress: P,
}

impl<P: Fn(usize, usize)> Joined<'_, P> {
    fn read_on(&mut self, buffer: &mut [u8]) -> Result<usize, Fault> {
        while let Some(Segment { path, label, .. }) = self.segments.get(self.at) {
            let (mut file, mut hash) = match self.open.take() {
                Some(open) => open,
                None => (Box::new(open(path, LINES, label.first)?) as Box<dyn BufRead>, Sha256::new()),
            };
            let changed =
                || fault(label.first, &label.name, "its lines are not those that its label has the hash of");
            let count = file.read(buffer).map_err(|_| changed())?;
            if count > 0 {
                hash.update(buffer.split_at(count).0);
                self.open = Some((file, hash));
                return Ok(count);
            }
            if hash.finalize() != label.sha256 {
                return Err(changed());
            }
            self.at += 1;
            (self.progress)(self.at, self.segments.len());
        }
        Ok(0)
    }
}

impl<P: Fn(usize, usize)> Read for Joined<'_, P> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.read_on(buffer).map_err(|fault| io::Error::other(self.fault.insert(fault).to_string()))
    }
}
