//! What an auditor is handed: a journal, an extract, a signed note, an OpenTimestamps proof, or block headers.
#![no_main]

use std::collections::BTreeSet;

use libfuzzer_sys::fuzz_target;
use mitr_ledger::checkpoint::Note;
use mitr_ledger::stamp::{Headers, Stamp, Submission};
use mitr_ledger::verify::{Trusted, verify};

const JOURNAL: &[u8] = include_bytes!("../../tests/stored/0.1/n1/gate_actions.jsonl");
const EXTRACT: &[u8] = include_bytes!("../seeds/extract.jsonl");

fn lines(file: &[u8]) -> Vec<&[u8]> {
    let file = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file);
    file.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty()).collect()
}

/// The fuzzer can neither hash nor sign, so whatever passes must be what the cluster wrote.
fn nothing_changed_passes(file: &[u8]) {
    let Ok(report) = verify(file, &Trusted::default(), None) else { return };
    match report.export {
        Some(_) => assert!(lines(file) == lines(EXTRACT)),
        None => assert!(lines(JOURNAL).starts_with(&lines(file))),
    }
}

fn a_proof_keeps_its_attestations(stamp: &Stamp) {
    let again = Stamp::from_file(&stamp.to_file()).unwrap();
    assert_eq!(again.to_file(), stamp.to_file());
    assert_eq!(again.digest(), stamp.digest());
    assert_eq!(BTreeSet::from_iter(again.bitcoin()), BTreeSet::from_iter(stamp.bitcoin()));
    assert_eq!(BTreeSet::from_iter(again.pending()), BTreeSet::from_iter(stamp.pending()));
}

fuzz_target!(|file: &[u8]| {
    nothing_changed_passes(file);
    let replied = Submission { digest: [1; 32], nonce: [2; 16] }.stamp(file);
    for stamp in [Stamp::from_file(file), replied].into_iter().flatten() {
        a_proof_keeps_its_attestations(&stamp);
        if let Some(Ok(upgraded)) = stamp.pending().next().map(|(_, message)| stamp.upgraded(message, file)) {
            a_proof_keeps_its_attestations(&upgraded);
        }
    }
    let Ok(text) = str::from_utf8(file) else { return };
    if let Ok(note) = text.parse::<Note>() {
        assert_eq!(note.to_string(), text);
    }
    assert!(Headers::parse(text).is_err() || text.trim_start().starts_with('['));
});
