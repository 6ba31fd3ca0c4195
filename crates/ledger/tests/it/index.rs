use std::fs;
use std::path::Path;

use mitr_ledger::tree::{self, Frontier};
use mitr_ledger::{Error, Head, Index, Journal, Query};

use crate::{START_MICROS, grow, local, write};

const RECORDS: u64 = 2200;

/// Opens the index and waits, however slow the machine, until it has caught up.
fn caught_up(folder: &Path, head: &Head) -> Index {
    let index = Index::open(local(folder.join("j")), &folder.join("index"), head).unwrap();
    assert!((0..40).any(|_| index.root(head.records).is_ok_and(|root| root == head.root())));
    index
}

pub fn all_pages(index: &Index, mut query: Query) -> Vec<u64> {
    let mut seqs = Vec::new();
    loop {
        let page = index.search(&query).unwrap();
        assert!(page.records.len() <= query.limit);
        seqs.extend(page.records.iter().map(|record| record.seq));
        query.from = page.next;
        if page.next.is_none() {
            return seqs;
        }
    }
}

#[test]
fn searches_agree_with_a_scan_in_both_directions() {
    let folder = tempfile::tempdir().unwrap();
    let index = caught_up(folder.path(), &write(&folder.path().join("j"), RECORDS));
    let (any, text) = (Query { limit: 37, ..Query::default() }, |text: &str| Some(text.to_owned()));
    let (since_micros, until_micros) = (Some(START_MICROS + 1_000_000), Some(START_MICROS + 1_100_000));
    type Case = (Query, fn(&u64) -> bool);
    let cases: [Case; 7] = [
        (Query { kind: text("decision"), ..any.clone() }, |_| true),
        (Query { agent: text("агент \"1\""), tool: text("t2"), ..any.clone() }, |seq| seq % 21 == 16),
        (Query { agent: text("decoy"), ..any.clone() }, |_| false),
        (Query { session: text("s20"), ..any.clone() }, |seq| seq / 50 == 20),
        (Query { fingerprint: text("f2199"), ..any.clone() }, |&seq| seq == 2199),
        (Query { since_micros, until_micros, ..any.clone() }, |seq| (1000..1100).contains(seq)),
        (Query { since_micros, verdict: text("deny"), ..any }, |&seq| seq >= 1000 && seq % 10 == 0),
    ];
    for (query, wanted) in cases {
        assert_eq!(all_pages(&index, query.clone()), Vec::from_iter((0..RECORDS).rev().filter(wanted)));
        assert_eq!(
            all_pages(&index, Query { oldest_first: true, ..query }),
            Vec::from_iter((0..RECORDS).filter(wanted))
        );
    }
}

#[test]
fn proofs_hold_at_any_size() {
    let folder = tempfile::tempdir().unwrap();
    let index = caught_up(folder.path(), &write(&folder.path().join("j"), RECORDS));
    let text = fs::read_to_string(folder.path().join("j")).unwrap();
    let leaves: Vec<_> = text.lines().map(|line| tree::leaf(line.as_bytes())).collect();
    let sizes = [1, 2, 3, 15, 16, 17, 100, 1023, 1024, 1025, 2047, 2048, 2049, RECORDS];
    let roots = sizes.map(|size| Frontier::from_iter(leaves[..size as usize].iter().copied()).root());
    for (new, new_root) in sizes.into_iter().zip(&roots) {
        assert_eq!(index.root(new).unwrap(), *new_root);
        for (old, old_root) in sizes.into_iter().zip(&roots).filter(|(old, _)| *old <= new) {
            assert!(tree::extends((old, old_root), (new, new_root), &index.consistency(old, new).unwrap()));
            let proof = index.inclusion(old - 1, new).unwrap();
            assert!(tree::includes(new_root, new, old - 1, &leaves[old as usize - 1], &proof));
        }
    }
    assert!(matches!(index.root(RECORDS + 1), Err(Error::OutOfRange(_))));
    assert!(matches!(index.line(u64::MAX), Err(Error::OutOfRange(_))));
}

#[test]
fn a_query_sees_what_was_just_published() {
    let folder = tempfile::tempdir().unwrap();
    let mut journal = Journal::open(&local(folder.path().join("j")), Head::default()).unwrap();
    let index = caught_up(folder.path(), journal.head());
    for records in [1, 2, 40] {
        index.publish(&grow(&mut journal, records));
        assert_eq!(index.tail(1).unwrap()[0].seq, records - 1);
    }
}

#[test]
fn a_damaged_stale_or_deleted_index_is_rebuilt() {
    let folder = tempfile::tempdir().unwrap();
    let (path, db) = (folder.path().join("j"), folder.path().join("index/db"));
    let head = write(&path, 1100);
    let line = caught_up(folder.path(), &head).line(5).unwrap();

    fs::write(&db, fs::read(&db).unwrap().iter().map(|byte| byte ^ 0x55).collect::<Vec<_>>()).unwrap();
    assert_eq!(caught_up(folder.path(), &head).line(5).unwrap(), line);
    fs::remove_dir_all(folder.path().join("index")).unwrap();
    assert_eq!(caught_up(folder.path(), &head).line(5).unwrap(), line);

    fs::remove_file(&path).unwrap();
    let mut other = Journal::open(&local(&path), Head::default()).unwrap();
    other.append(0, "genesis", "");
    assert!(caught_up(folder.path(), &grow(&mut other, 1100)).line(0).unwrap().contains("genesis"));
}
