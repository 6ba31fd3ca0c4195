use std::fs;

use mitr_ledger::{Error, Head, Journal, Mender, Point, ends_at, forget_mending, scan};
use proptest::prelude::*;

use crate::{grow, local, seeded, write};

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn any_changed_byte_is_found_and_mended(at: prop::sample::Index, flip in 1..=255_u8, chunk in 1..900_usize) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("j");
        let mut journal = Journal::open(&local(&path), Head::default()).unwrap();
        let head = grow(&mut journal, 8);
        grow(&mut journal, 10);
        let whole = fs::read(&path).unwrap();
        prop_assert_eq!(scan(&local(&path), &head, || true).unwrap(), head.point());

        let (mut damaged, at) = (whole.clone(), at.index(head.bytes as usize));
        damaged[at] ^= flip;
        fs::write(&path, damaged).unwrap();
        let good = scan(&local(&path), &head, || true).unwrap();
        prop_assert_eq!(good.records as usize, whole[..at].iter().filter(|&&byte| byte == b'\n').count());

        let mut mender = Mender::open(&local(&path), good, &head).unwrap();
        whole[good.bytes as usize..].chunks(chunk).for_each(|chunk| mender.push(chunk).unwrap());
        mender.finish().unwrap();
        prop_assert_eq!(fs::read(&path).unwrap(), whole);
    }
}

#[test]
fn catching_up_resumes_where_it_stopped() {
    let folder = tempfile::tempdir().unwrap();
    let (peer, path) = (folder.path().join("peer"), folder.path().join("j"));
    let head = write(&peer, 30);
    let whole = fs::read(&peer).unwrap();
    assert!(!ends_at(&local(&path), &head).unwrap());
    assert_eq!(scan(&local(&path), &head, || true).unwrap(), Point::default());

    let mut mender = Mender::open(&local(&path), Point::default(), &head).unwrap();
    mender.push(&whole[..5000]).unwrap();
    assert!(matches!(mender.finish(), Err(Error::BadPeer { .. })));

    let mut mender = Mender::open(&local(&path), Point::default(), &head).unwrap();
    assert!((4500..=5000).contains(&mender.offset()));
    mender.push(&whole[mender.offset() as usize..]).unwrap();
    mender.finish().unwrap();
    assert!(ends_at(&local(&path), &head).unwrap());
    assert_eq!(fs::read(&path).unwrap(), whole);
}

#[test]
fn a_finished_catch_up_serves_any_head_of_the_same_journal_until_it_is_forgotten() {
    let folder = tempfile::tempdir().unwrap();
    let (peer, path) = (folder.path().join("peer"), folder.path().join("j"));
    let mut journal = Journal::open(&local(&peer), Head::default()).unwrap();
    let [earlier, fetched, later] = [10, 20, 30].map(|records| grow(&mut journal, records));
    let open = |wanted: &Head| Mender::open(&local(&path), Point::default(), wanted).unwrap();
    let mut mender = open(&fetched);
    mender.push(&fs::read(&peer).unwrap()).unwrap();
    mender.finish().unwrap();

    assert_eq!(open(&later).offset(), fetched.bytes);
    assert_eq!(open(&fetched).remaining_bytes(), 0);
    let mut foreign = earlier.clone();
    foreign.sha256 = [7; 32];
    assert_eq!(open(&foreign).offset(), 0);
    open(&earlier).finish().unwrap();

    forget_mending(&local(&path));
    assert_eq!(open(&later).offset(), 0);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[test]
fn a_damaged_or_foreign_peer_overwrites_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("j");
    let single = |name: &str, fields: &str| {
        let mut journal = Journal::open(&local(folder.path().join(name)), Head::default()).unwrap();
        journal.append(0, "genesis", fields);
        journal.flush().unwrap();
        (journal.head().clone(), fs::read(folder.path().join(name)).unwrap())
    };
    let ((head, whole), (_, foreign)) = (single("j", r#""a":1"#), single("other", r#""a":2"#));
    let mut damaged = whole.clone();
    damaged[whole.len() - 10] ^= 1;
    for bytes in [damaged, foreign] {
        let mut mender = Mender::open(&local(&path), Point::default(), &head).unwrap();
        assert!(matches!(mender.push(&bytes), Err(Error::BadPeer { seq: 0, .. })));
        assert_eq!(fs::read(&path).unwrap(), whole);
    }
    assert_eq!(scan(&local(folder.path().join("other")), &head, || true).unwrap(), Point::default());
}
