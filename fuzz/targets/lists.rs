//! A list's file, as a table or as lines, with each form of key.
#![no_main]

use libfuzzer_sys::fuzz_target;
use mitr_lists::{Keys, Layout, read};

const LAYOUTS: [Layout; 4] = [
    Layout::Lines,
    Layout::Column("1"),
    Layout::Column("iban"),
    Layout::Unsaid { headings: &["iban"], is_named_csv: true },
];

fuzz_target!(|file: &[u8]| {
    let plain =
        str::from_utf8(file).ok().filter(|text| !text.starts_with('\u{feff}') && !text.contains('\r'));
    let from_windows = plain.map(|text| format!("\u{feff}{}", text.replace('\n', "\r\n")));
    for ((_, keys), layout) in Keys::NAMED.into_iter().flat_map(|keys| LAYOUTS.map(|layout| (keys, layout))) {
        let rows = |file: &[u8]| read(file, keys, layout).map(|contents| contents.rows.sha256());
        let own = rows(file);
        assert!(from_windows.iter().all(|other| rows(other.as_bytes()) == own));
    }
});
