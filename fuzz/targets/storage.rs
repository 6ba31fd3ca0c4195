//! A node's Raft folder: the log's frames, the commands in them, and snapshots. Checksums are put right first, so
//! that a change reaches what lies behind them.
#![no_main]

use std::fs;
use std::io::ErrorKind;
use std::ops::Range;

use libfuzzer_sys::fuzz_target;
use mitr_disk::Location;
use mitr_format::log::{LOG_MAGIC, Meta, Payload, Record, SNAPSHOT_MAGIC};
use mitr_format::record::Fields;
use mitr_format::{Receipt, Time, Version, codec};
use mitr_raft::Storage;
use mitr_state::State;

const LOG: &[u8] = include_bytes!("../../tests/stored/0.1/n1/raft/log/000000000001.wal");
const SNAPSHOT: &[u8] = include_bytes!("../../tests/stored/0.1/n1/raft/snapshot");
/// Of a log's file, and of each frame in it.
const HEADER_BYTES: usize = 12;

/// Where each frame's payload lies, going by the lengths alone.
fn payloads(log: &[u8]) -> Vec<Range<usize>> {
    let after = |end: usize| {
        let length = u32::from_le_bytes(*log.get(end + 4..)?.first_chunk()?) as usize;
        Some(end + HEADER_BYTES..end + HEADER_BYTES + length).filter(|it| length > 0 && it.end <= log.len())
    };
    std::iter::successors(after(HEADER_BYTES), |payload| after(payload.end)).collect()
}

fn with_checksums(log: &[u8]) -> Vec<u8> {
    let mut summed = log.to_vec();
    for payload in payloads(log) {
        let crc = crc32fast::hash(&log[payload.clone()]);
        summed[payload.start - 4..payload.start].copy_from_slice(&crc.to_le_bytes());
    }
    summed
}

/// A folder is refused and left as it is, or else it loses no more than a torn end.
fn opening_loses_nothing(log: &[u8], snapshot: &[u8]) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("log/000000000001.wal");
    fs::create_dir(folder.path().join("log")).unwrap();
    fs::write(&file, log).unwrap();
    fs::write(folder.path().join("snapshot"), snapshot).unwrap();
    let open = || Storage::open(&Location::real(folder.path())).map(drop).map_err(|error| error.kind());

    let (opened, left) = (open(), fs::read(&file).unwrap());
    assert!(matches!(opened, Ok(()) | Err(ErrorKind::InvalidData)), "{opened:?}");
    let is_salted = |payload: &&Range<usize>| log[payload.start - HEADER_BYTES..].starts_with(&log[8..12]);
    let whole = payloads(log).iter().take_while(is_salted).last().map_or(0, |payload| payload.end);
    assert!(log.starts_with(&left) && left.len() >= whole);
    assert!(open() == opened && fs::read(&file).unwrap() == left);
}

/// Whatever was read is written, in each version that can hold it, as bytes that read and write the same again.
fn is_stable<T: Clone>(
    bytes: &[u8],
    decode: fn(&[u8]) -> Result<T, codec::Error>,
    encode: fn(T, Version) -> Result<Vec<u8>, codec::Error>,
) -> Option<T> {
    let value = decode(bytes).ok()?;
    for version in [Version::V1, Version::V2] {
        let Ok(written) = encode(value.clone(), version) else { continue };
        assert_eq!(encode(decode(&written).unwrap(), version).unwrap(), written);
    }
    Some(value)
}

/// The state in a snapshot's file.
fn state(file: &[u8]) -> Option<State> {
    let (_, body) = postcard::take_from_bytes::<Meta>(file.strip_prefix(SNAPSHOT_MAGIC)?).ok()?;
    let (_, image) = is_stable(body, codec::decode_snapshot, |(head, image), _| {
        let mut bytes = Vec::new();
        codec::write_snapshot(&head, image, &mut bytes).unwrap();
        Ok(bytes)
    })?;
    Some(image.into())
}

struct Counted(u64);

impl mitr_state::Journal for Counted {
    fn append(&mut self, _: Time, _: &str, _: &Fields) -> Receipt {
        self.0 += 1;
        Receipt { seq: self.0 - 1, sha256: [0; 32] }
    }
}

/// Committed input never stops a replica, nor parts its state from its journal.
fn every_command_is_applied(log: &[u8], mut state: State) {
    let mut journal = Counted(state.size());
    for mut payload in payloads(log).into_iter().map(|payload| &log[payload]) {
        while let Ok((record, rest)) = postcard::take_from_bytes::<Record>(payload) {
            payload = rest;
            let Record::Entry(entry) = record else { continue };
            let Payload::Batch(batch) = entry.payload else { continue };
            for command in batch.commands {
                let Some(proposal) = is_stable(&command, codec::decode_command, codec::encode_command) else {
                    continue;
                };
                let outcome = state.apply(Time(batch.time), proposal, &mut journal);
                let outcome = codec::encode_outcome(outcome, state.version()).unwrap();
                assert!(is_stable(&outcome, codec::decode_outcome, codec::encode_outcome).is_some());
                assert_eq!(state.size(), journal.0);
            }
        }
    }
}

fuzz_target!(|file: &[u8]| {
    if file.starts_with(&LOG_MAGIC[..7]) {
        opening_loses_nothing(&with_checksums(file), SNAPSHOT);
        every_command_is_applied(file, state(SNAPSHOT).unwrap());
    } else {
        opening_loses_nothing(LOG, &[file, &crc32fast::hash(file).to_le_bytes()].concat());
        state(file).into_iter().for_each(|state| every_command_is_applied(LOG, state));
    }
});
