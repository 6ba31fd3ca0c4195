use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use mitr_ledger::{Error, Head, Journal};

use crate::{START_MICROS, grow, local, write};

fn rhash(function: &str, input: &[u8]) -> String {
    let mut child = Command::new("rhash")
        .args([function, "-"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("rhash is installed");
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    output.split_whitespace().next().unwrap().into()
}

#[test]
fn rhash_recomputes_both_chains() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("j");
    write(&path, 4);
    for (member, function) in [("sha256", "--sha256"), ("streebog256", "--gost12-256")] {
        let mut previous = vec![0; 32];
        for line in fs::read_to_string(&path).unwrap().lines() {
            previous.extend_from_slice(&line.as_bytes()[..line.len() - 158]);
            let hash = rhash(function, &previous);
            assert_eq!(serde_json::from_str::<serde_json::Value>(line).unwrap()[member], hash);
            previous = hex::decode(hash).unwrap();
        }
    }
}

#[test]
fn lines_are_private_numbered_and_never_go_back_in_time() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("j");
    let mut journal = Journal::open(&local(&path), Head::default()).unwrap();
    journal.append(START_MICROS + 1_002_030, "genesis", r#""a":1"#);
    assert_eq!(journal.append(START_MICROS, "freeze", "").0, 1);
    journal.sync().unwrap();
    let text = fs::read_to_string(&path).unwrap();
    let lines: Vec<_> = text.lines().collect();
    assert!(
        lines[0]
            .starts_with(r#"{"v":1,"seq":0,"ts":"2026-01-15T09:30:01.002030Z","kind":"genesis","a":1,"sha"#)
    );
    assert!(
        lines[1]
            .starts_with(r#"{"v":1,"seq":1,"ts":"2026-01-15T09:30:01.002030Z","kind":"freeze","sha256":""#)
    );
    assert_eq!(journal.head().bytes, text.len() as u64);
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_restart_keeps_whole_lines_and_cuts_a_torn_one() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("j");
    let snapshot = write(&path, 5);
    let head = grow(&mut Journal::open(&local(&path), snapshot.clone()).unwrap(), 20);
    let whole = fs::read(&path).unwrap();
    fs::write(&path, [&whole[..], br#"{"v":1,"seq":2"#, &[0; 100_000]].concat()).unwrap();

    let mut journal = Journal::open(&local(&path), snapshot).unwrap();
    grow(&mut journal, 10);
    assert_eq!(fs::read(&path).unwrap(), whole);
    assert_eq!(grow(&mut journal, 20), head);
    grow(&mut journal, 25);
    write(&folder.path().join("clean"), 25);
    assert_eq!(fs::read(&path).unwrap(), fs::read(folder.path().join("clean")).unwrap());
}

#[test]
fn a_restart_rewrites_from_the_first_difference() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("j");
    write(&path, 20);
    let whole = fs::read(&path).unwrap();
    let mut damaged = whole.clone();
    damaged[1000] ^= 1;
    fs::write(&path, damaged).unwrap();

    let mut journal = Journal::open(&local(&path), Head::default()).unwrap();
    let head = grow(&mut journal, 10);
    assert_eq!(fs::read(&path).unwrap(), whole[..head.bytes as usize]);
    grow(&mut journal, 20);
    assert_eq!(fs::read(&path).unwrap(), whole);
}

#[test]
fn a_file_that_falls_short_of_the_snapshot_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let head = write(&folder.path().join("long"), 5);
    write(&folder.path().join("short"), 4);
    assert!(matches!(
        Journal::open(&local(folder.path().join("short")), head),
        Err(Error::Damaged { seq: 4, .. })
    ));
}

#[test]
fn each_line_is_found_by_its_seq_and_none_past_the_end() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("journal");
    let (head, location) = (crate::write(&path, 70), local(&path));
    for (seq, line) in (0..).zip(std::fs::read_to_string(&path).unwrap().split_inclusive('\n')) {
        assert_eq!(mitr_ledger::find_line(&location, &head, seq).unwrap(), line.as_bytes());
    }
    assert_eq!(
        mitr_ledger::find_line(&location, &head, 70).unwrap_err().kind(),
        std::io::ErrorKind::NotFound
    );
}
