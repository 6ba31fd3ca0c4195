use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, ready};
use mitr_disk::Location;
use mitr_format::NodeId;
use mitr_format::log::{Batch, Packed, Packer};
use openraft::storage::{RaftLogStorage, RaftLogStorageExt};
use openraft::testing::log::{StoreBuilder, Suite};
use openraft::type_config::alias::LeaderIdOf;
use openraft::{EntryPayload, RaftLogReader, StorageError};
use tempfile::TempDir;

use crate::log::Log;
use crate::machine::Applier;
use crate::types::{Entry, LogId, Types, Vote};
use crate::{Capture, Machine, Storage};

/// The suite applies no commands of ours, so its machine has no state.
struct Stateless;

impl Machine for Stateless {
    fn apply(&self, _: i64, _: Packed, _: Option<&mut Packer>) -> io::Result<()> {
        Ok(())
    }

    fn capture(&self) -> io::Result<Capture> {
        Ok(Box::new(|out| out.write_all(b"machine")))
    }

    fn prepare(&self, _: NodeId, _: Bytes) -> BoxFuture<'_, io::Result<()>> {
        ready(Ok(())).boxed()
    }

    fn restore(&self, snapshot: &[u8]) -> io::Result<()> {
        assert_eq!(snapshot, b"machine");
        Ok(())
    }
}

struct OnDisk;

impl StoreBuilder<Types, Log, Applier, TempDir> for OnDisk {
    async fn build(&self) -> Result<(TempDir, Log, Applier), StorageError<Types>> {
        let folder = TempDir::new().unwrap();
        Storage::create(&Location::real(folder.path())).unwrap();
        let (storage, _) = Storage::open(&Location::real(folder.path())).unwrap();
        Ok((folder, storage.log.clone(), Applier::new(Arc::new(Stateless), &storage)))
    }
}

#[tokio::test]
async fn passes_the_storage_suite_of_openraft() {
    crate::types::Runtime::scope(0, Suite::test_all(OnDisk)).await.unwrap();
}

fn id(term: u64, index: u64) -> LogId {
    LogId::new(LeaderIdOf::<Types> { term, node_id: 1 }, index)
}

fn entry(term: u64, index: u64, bytes: usize) -> Entry {
    let mut commands = Packer::default();
    commands.push(&vec![index as u8 + 1; bytes]);
    Entry {
        log_id: id(term, index),
        payload: EntryPayload::Normal(Batch { time: 7, commands: commands.finish() }),
    }
}

/// A closed log with one frame for each of three entries.
async fn three_entries() -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    Log::create(&Location::real(folder.path())).unwrap();
    let mut log = Log::open(&Location::real(folder.path())).unwrap();
    for index in 0..3 {
        log.blocking_append([entry(1, index, 20)]).await.unwrap();
    }
    let file = folder.path().join("000000000000.wal");
    (folder, file)
}

async fn entries(folder: &Path) -> io::Result<Vec<Entry>> {
    Log::open(&Location::real(folder))?.try_get_log_entries(..).await
}

fn without_zeros(file: &Path) -> Vec<u8> {
    let mut bytes = fs::read(file).unwrap();
    bytes.truncate(bytes.iter().rposition(|byte| *byte != 0).unwrap() + 1);
    bytes
}

#[tokio::test]
async fn votes_truncations_and_purges_outlive_a_restart() {
    let (folder, first_file) = three_entries().await;
    let mut log = Log::open(&Location::real(folder.path())).unwrap();
    log.save_vote(&Vote::new_committed(2, 3)).await.unwrap();
    log.truncate_after(Some(id(1, 1))).await.unwrap();
    log.purge(id(1, 0)).await.unwrap();
    log.blocking_append([entry(2, 2, 5), entry(2, 3, 5)]).await.unwrap();
    drop(log);
    assert_eq!(entries(folder.path()).await.unwrap(), [entry(1, 1, 20), entry(2, 2, 5), entry(2, 3, 5)]);

    let mut log = Log::open(&Location::real(folder.path())).unwrap();
    log.purge(id(2, 3)).await.unwrap();
    drop(log);
    let mut log = Log::open(&Location::real(folder.path())).unwrap();
    assert!(!first_file.exists());
    assert_eq!(log.read_vote().await.unwrap(), Some(Vote::new_committed(2, 3)));
    assert_eq!(log.get_log_state().await.unwrap().last_log_id, Some(id(2, 3)));
}

#[tokio::test]
async fn a_write_torn_at_any_byte_loses_only_itself() {
    let (folder, file) = three_entries().await;
    let whole = without_zeros(&file);
    let last_frame = whole.windows(4).rposition(|bytes| bytes == &whole[8..12]).unwrap();
    for length in last_frame..whole.len() {
        fs::write(&file, &whole[..length]).unwrap();
        Log::open(&Location::real(folder.path())).unwrap().blocking_append([entry(2, 2, 1)]).await.unwrap();
        assert_eq!(entries(folder.path()).await.unwrap(), [entry(1, 0, 20), entry(1, 1, 20), entry(2, 2, 1)]);
    }
}

#[tokio::test]
async fn damage_before_the_last_write_is_never_taken_for_a_torn_end() {
    let (folder, file) = three_entries().await;
    let whole = without_zeros(&file);
    let last_frame = whole.windows(4).rposition(|bytes| bytes == &whole[8..12]).unwrap();
    for at in 0..last_frame {
        let mut damaged = whole.clone();
        damaged[at] ^= 0x10;
        fs::write(&file, damaged).unwrap();
        assert_eq!(entries(folder.path()).await.unwrap_err().kind(), ErrorKind::InvalidData, "byte {at}");
    }
}

#[tokio::test]
async fn an_append_is_capped_by_bytes() {
    let (folder, _) = three_entries().await;
    let mut log = Log::open(&Location::real(folder.path())).unwrap();
    log.blocking_append((3..9).map(|index| entry(1, index, 600 << 10))).await.unwrap();
    assert_eq!(log.limited_get_log_entries(3, 9).await.unwrap().len(), 2);
}

#[test]
fn a_folder_that_lost_a_part_does_not_open() {
    let folder = TempDir::new().unwrap();
    Storage::create_with(&Location::real(folder.path()), [1, 2, 3].into(), b"machine").unwrap();
    assert_eq!(Storage::open(&Location::real(folder.path())).unwrap().1.unwrap(), b"machine".as_slice());

    let snapshot = folder.path().join("snapshot");
    let mut bytes = fs::read(&snapshot).unwrap();
    bytes[20] ^= 1;
    fs::write(&snapshot, bytes).unwrap();
    assert!(Storage::open(&Location::real(folder.path())).err().unwrap().to_string().contains("damaged"));
    fs::remove_dir_all(folder.path().join("log")).unwrap();
    assert!(
        Storage::open(&Location::real(folder.path()))
            .err()
            .unwrap()
            .to_string()
            .contains("the log is missing")
    );
}
