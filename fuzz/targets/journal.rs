//! Journal lines, past the hashes that would stop any change: each is split, indexed, replayed and explained.
#![no_main]

#[expect(dead_code, reason = "it is here for the index's reader, which is private")]
#[path = "../../crates/ledger/src/line.rs"]
mod line;

use libfuzzer_sys::fuzz_target;
use mitr_audit::{Explained, Replay};
use mitr_ledger::line::{Line, Start};
use mitr_ledger::verify::Replay as _;
use mitr_ledger::{Hash, Record};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

fn the_hashes_have_one_spelling(text: &[u8]) {
    let Ok(split) = Line::split(text) else { return };
    let mut again = split.body.to_vec();
    line::write_tail(&mut again, &split.sha256, &split.streebog256);
    assert_eq!(again, text);
}

fn the_index_reads_what_serde_reads(text: &[u8]) {
    assert!(line::members(text).count() <= text.len());
    let Ok(record) = serde_json::from_slice::<Map<String, Value>>(text) else { return };
    let written = serde_json::to_vec(&record).unwrap();
    let members: Vec<_> = line::members(&written).collect();
    assert_eq!(members.len(), record.len());
    for ((_, raw), value) in members.into_iter().zip(record.values()) {
        assert_eq!(raw, value.to_string().as_bytes());
        assert_eq!(line::text(raw).as_deref(), value.as_str().map(str::as_bytes));
    }
}

fuzz_target!(|journal: &[u8]| {
    let (mut replay, mut policy) = (Replay::default(), None);
    for text in journal.split(|byte| *byte == b'\n') {
        the_hashes_have_one_spelling(text);
        the_index_reads_what_serde_reads(text);
        // A verifier replays only what is JSON.
        let (Ok(start), Ok(json)) = (Start::read(text), serde_json::from_slice::<&RawValue>(text)) else {
            continue;
        };
        let record = Record { seq: start.seq, line: json.get().to_owned() };
        if let Some(Ok(explained)) = policy.as_ref().map(|policy| Explained::read(&record, policy)) {
            assert!(explained.words().contains(&start.seq.to_string()));
        }
        if let Err(why) = replay.record(&start, text) {
            return assert!(!why.is_empty());
        }
        if start.kind == "policy" {
            policy = Some(record);
        }
    }
});
