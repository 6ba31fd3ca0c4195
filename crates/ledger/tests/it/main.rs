#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    reason = "helpers of tests"
)]

mod index;
mod journal;
mod mend;
mod segments;
mod stamps;
mod vectors;

use std::path::{Path, PathBuf};

use mitr_disk::Location;
use mitr_ledger::{Head, Journal, Local};

/// 2026-01-15T09:30:00Z.
const START_MICROS: i64 = 1_768_469_400_000_000;

fn local(path: impl Into<PathBuf>) -> Local {
    Local::whole(Location::real(path))
}

fn vectors(folder: &str) -> PathBuf {
    Path::new(&std::env::var("MITR_TESTDATA").unwrap()).join("vectors").join(folder)
}

/// Appends decisions, a millisecond apart, whose fields follow from their `seq`.
fn grow(journal: &mut Journal, records: u64) -> Head {
    for seq in journal.head().records..records {
        let verdict = if seq % 10 == 0 { "deny" } else { "allow" };
        let fields = format!(
            r#""args":{{"agent":"decoy","list":[1,"]}}\\"]}},"agent":"агент \"{}\"","session":"s{}","tool":"t{}","verdict":"{verdict}","fingerprint":"f{seq}""#,
            seq % 3,
            seq / 50,
            seq % 7,
        );
        journal.append(START_MICROS + seq as i64 * 1000, "decision", &fields);
    }
    journal.flush().unwrap();
    journal.head().clone()
}

fn write(path: &Path, records: u64) -> Head {
    grow(&mut Journal::open(&local(path), Head::default()).unwrap(), records)
}

fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
