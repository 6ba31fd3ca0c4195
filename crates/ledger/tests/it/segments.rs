use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use mitr_ledger::checkpoint::{Checkpoint, Note};
use mitr_ledger::segment::{Archive, Catalogue, Cut, Objects, Retired, Source};
use mitr_ledger::tree::{self, Frontier};
use mitr_ledger::{Error, Head, Index, Journal, Local, Preface, Query, Seal, records};

use crate::index::all_pages;
use crate::{START_MICROS, grow, local};

/// Around the edges of twigs and blocks.
const CUTS: [u64; 12] = [3, 16, 21, 500, 1023, 1025, 1030, 2048, 2100, 2111, 2200, 2300];
const RECORDS: u64 = 2400;

#[derive(Default)]
struct Memory {
    objects: Mutex<BTreeMap<String, Vec<u8>>>,
    noted: Mutex<(Catalogue, Retired)>,
    reads: Mutex<u64>,
}

impl Objects for Memory {
    fn create(&self, name: &str, bytes: Vec<u8>) -> io::Result<()> {
        self.objects.lock().unwrap().entry(name.into()).or_insert(bytes);
        Ok(())
    }

    fn get(&self, name: &str, range: Option<Range<u64>>) -> io::Result<Vec<u8>> {
        *self.reads.lock().unwrap() += 1;
        let bytes = self.objects.lock().unwrap().get(name).cloned().ok_or(io::ErrorKind::NotFound)?;
        Ok(range
            .map_or_else(|| bytes.clone(), |range| bytes[range.start as usize..range.end as usize].to_vec()))
    }

    fn delete(&self, prefix: &str) -> io::Result<()> {
        self.objects.lock().unwrap().retain(|name, _| !name.starts_with(prefix));
        Ok(())
    }
}

struct Noted(Arc<Memory>);

impl Source for Noted {
    fn catalogue(&self) -> Catalogue {
        self.0.noted.lock().unwrap().0.clone()
    }

    fn retired(&self) -> Retired {
        self.0.noted.lock().unwrap().1
    }

    fn seals(&self) -> Vec<Seal> {
        Vec::new()
    }

    fn objects(&self) -> mitr_ledger::Result<Arc<dyn Objects>> {
        Ok(self.0.clone())
    }
}

/// A journal that starts with a genesis, with a checkpoint at each of [`CUTS`], and the offsets of those.
fn signed(whole: &Local) -> (Head, Vec<u64>) {
    let mut journal = Journal::open(whole, Head::default()).unwrap();
    journal.append(START_MICROS, "genesis", "");
    let offsets = CUTS.map(|size| {
        let head = grow(&mut journal, size);
        let note = Note {
            checkpoint: Checkpoint { origin: "o".into(), size, root: head.root() },
            signatures: vec![],
        };
        journal.append(0, "checkpoint", &records::fields(&records::Checkpoint::from(note)));
        head.bytes
    });
    (grow(&mut journal, RECORDS), offsets.into())
}

/// Gives an index of the whole file, and one of a node that has only what follows the last cut.
fn both(folder: &std::path::Path, memory: &Arc<Memory>) -> [Index; 2] {
    let whole = local(folder.join("j"));
    let ((head, offsets), mut preface) = (signed(&whole), Arc::<Preface>::default());
    for end in offsets {
        let cut = Cut::find(&whole, &head, preface, end).unwrap().unwrap();
        let mut noted = memory.noted.lock().unwrap();
        let written = cut.write(&**memory, (&noted.0, "o"), (&whole, &head)).unwrap();
        (noted.0, preface) =
            (written.catalogue, Arc::new(Preface::read(written.preface.text().as_bytes()).unwrap()));
    }
    let part = whole.starting_at(preface);
    part.copy_from(&whole, part.start().bytes..head.bytes).unwrap();
    [(whole, "a"), (part, "b")].map(|(local, name)| {
        let index = Index::open(local, &folder.join(name), &head).unwrap();
        index.attach(Archive::new(Noted(memory.clone())));
        assert!((0..40).any(|_| index.root(RECORDS).is_ok()));
        index
    })
}

#[test]
fn archived_records_are_found_and_proved_as_local_ones_are() {
    let (folder, memory) = (tempfile::tempdir().unwrap(), Arc::default());
    let [whole, part] = both(folder.path(), &memory);
    *memory.reads.lock().unwrap() = 0;
    assert_eq!(part.inclusion(2350, RECORDS).unwrap(), whole.inclusion(2350, RECORDS).unwrap());
    assert_eq!(part.inclusion(0, RECORDS).unwrap(), whole.inclusion(0, RECORDS).unwrap());
    assert_eq!(*memory.reads.lock().unwrap(), 0, "a node's own records and the genesis need no archive");

    let sizes = CUTS.into_iter().flat_map(|cut| [cut, cut + 1]).chain([1, RECORDS]);
    for (old, new) in sizes.clone().flat_map(|old| [(old, RECORDS), (old, RECORDS.min(old + 17)), (1, old)]) {
        assert_eq!(part.line(old - 1).unwrap(), whole.line(old - 1).unwrap());
        assert_eq!(part.inclusion(old - 1, new).unwrap(), whole.inclusion(old - 1, new).unwrap());
        assert_eq!(part.consistency(old, new).unwrap(), whole.consistency(old, new).unwrap());
    }
    let (any, text) = (Query { limit: 37, ..Query::default() }, |text: &str| Some(text.to_owned()));
    let (since_micros, until_micros) = (Some(START_MICROS + 1_020_000), Some(START_MICROS + 2_105_000));
    for query in [
        Query { kind: text("checkpoint"), limit: 1, ..any.clone() },
        Query { session: text("s20"), ..any.clone() },
        Query { since_micros, until_micros, verdict: text("deny"), ..any },
    ] {
        for query in [Query { oldest_first: true, ..query.clone() }, query] {
            let found = all_pages(&part, query.clone());
            assert!(!found.is_empty() && found == all_pages(&whole, query));
        }
    }
    let mut joined = Vec::<u8>::new();
    while let piece @ [_, ..] = &*part.piece(joined.len() as u64, 200_000).unwrap() {
        joined.extend(piece);
    }
    assert!(joined == std::fs::read(folder.path().join("j")).unwrap());
}

#[test]
fn what_remains_after_a_retirement_is_still_proved() {
    let (folder, memory) = (tempfile::tempdir().unwrap(), Arc::<Memory>::default());
    let [whole, part] = both(folder.path(), &memory);
    let first = CUTS[5];
    memory.noted.lock().unwrap().1 = Retired { segments: 6, records: first };
    (0..6).for_each(|number| memory.delete(&format!("{number:012}")).unwrap());

    let leaves = Vec::from_iter((0..RECORDS).map(|seq| tree::leaf(whole.line(seq).unwrap().as_bytes())));
    let root = Frontier::from_iter(leaves.iter().copied()).root();
    for seq in [0, first, first + 1, 2047, 2048] {
        let proof = part.inclusion(seq, RECORDS).unwrap();
        assert!(tree::includes(&root, RECORDS, seq, &leaves[seq as usize], &proof));
    }
    assert!(matches!(part.line(first - 1), Err(Error::Retired(at)) if at == first));
    let all = Query { since_micros: Some(START_MICROS), oldest_first: true, limit: 1000, ..Query::default() };
    assert_eq!(all_pages(&part, all), Vec::from_iter(first..RECORDS));
}

#[test]
fn a_changed_object_is_never_believed() {
    let (folder, memory) = (tempfile::tempdir().unwrap(), Arc::<Memory>::default());
    let [_, part] = both(folder.path(), &memory);
    let mut objects = memory.objects.lock().unwrap();
    let lines = |number: u64| {
        objects.keys().find(|it| it.starts_with(&format!("{number:012}")) && it.ends_with("l.gz"))
    };
    let (changed, other) = (lines(1).unwrap().clone(), objects[lines(3).unwrap()].clone());
    objects.insert(changed.clone(), other);
    drop(objects);
    assert!(matches!(part.line(5), Err(Error::Archive(why)) if why.starts_with(&changed)));
}

#[test]
fn a_later_leader_keeps_the_cut_that_an_earlier_one_wrote() {
    let (folder, memory) = (tempfile::tempdir().unwrap(), Memory::default());
    let whole = local(folder.path().join("j"));
    let (head, offsets) = signed(&whole);
    let [first, again] = [offsets[2], offsets[0]].map(|end| {
        let cut = Cut::find(&whole, &head, Arc::default(), end).unwrap().unwrap();
        cut.write(&memory, (&Catalogue::default(), "o"), (&whole, &head)).unwrap().catalogue
    });
    assert!(first == again && again.end().records == CUTS[2]);
}

#[test]
fn an_index_that_has_outgrown_its_records_is_made_anew_at_the_next_drop() {
    let (folder, memory) = (tempfile::tempdir().unwrap(), Memory::default());
    let whole = local(folder.path().join("j"));
    let ((head, offsets), mut preface) = (signed(&whole), Arc::<Preface>::default());
    let mut catalogue = Catalogue::default();
    let [earlier, later] = [offsets[0], offsets[1]].map(|end| {
        let cut = Cut::find(&whole, &head, preface.clone(), end).unwrap().unwrap();
        let written = cut.write(&memory, (&catalogue, "o"), (&whole, &head)).unwrap();
        (catalogue, preface) = (written.catalogue, written.preface);
        whole.starting_at(preface.clone())
    });
    earlier.copy_from(&whole, earlier.start().bytes..head.bytes).unwrap();
    let index = Index::open(earlier, &folder.path().join("index"), &head).unwrap();
    assert!((0..40).any(|_| index.line(RECORDS - 1).is_ok()));
    let garbage = folder.path().join("index/blobs/1");
    std::fs::File::create(&garbage).unwrap().set_len(64 << 20).unwrap();

    index.move_to(&later);
    index.publish(&grow(&mut Journal::open(&later, head).unwrap(), RECORDS + 1));
    assert!((0..40).any(|_| index.line(RECORDS).is_ok()));
    assert!(!garbage.exists());
}
