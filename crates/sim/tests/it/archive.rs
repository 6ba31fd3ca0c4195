//! A store that fails in every way, and the chores that a real node does around the archive.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use mitr_archive::{Archiver, Stores};
use mitr_engine::Error::Overtaken;
use mitr_engine::act::Act;
use mitr_format::{Limit, Version};
use mitr_ledger::checkpoint::{Checkpoint, Note};
use mitr_ledger::records;
use mitr_ledger::segment::{LINES, Objects};
use mitr_replica::Replica;
use parking_lot::Mutex;
use tokio::time::sleep;

use crate::workload::admin;
use crate::world::World;

const SIGNED: &str = "signed";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StoreFault {
    Down,
    Full,
    /// It does what it is asked, and now and then too late for the answer to be heard.
    Slow,
    OtherBytes,
    /// It says that it wrote, and did not.
    Forgets,
}

#[derive(Clone)]
pub struct Store(Arc<Shared>);

pub struct Shared {
    world: Arc<World>,
    objects: Mutex<BTreeMap<String, Vec<u8>>>,
    fault: Mutex<Option<StoreFault>>,
}

impl Store {
    pub fn new(world: Arc<World>) -> Store {
        Store(Arc::new(Shared { world, objects: Mutex::default(), fault: Mutex::default() }))
    }

    pub fn strike(&self) {
        use StoreFault::*;
        *self.0.fault.lock() = Some(self.0.world.pick(&[Down, Full, Slow, OtherBytes, Forgets]));
    }

    pub fn mend(&self) {
        *self.0.fault.lock() = None;
    }

    /// What it truly holds of the journal.
    pub fn joined(&self) -> Vec<u8> {
        let (objects, mut lines) = (self.0.objects.lock(), Vec::new());
        for (_, packed) in objects.iter().filter(|(name, _)| name.ends_with(LINES)) {
            flate2::read::MultiGzDecoder::new(&packed[..]).read_to_end(&mut lines).unwrap();
        }
        lines
    }
}

impl Stores for Store {
    fn open(&self, _: &str) -> io::Result<Arc<dyn Objects>> {
        Ok(self.0.clone())
    }
}

impl Shared {
    fn is(&self, fault: StoreFault) -> bool {
        // One request in forty fails even between faults, so that work breaks off at every step.
        let is_struck =
            *self.fault.lock() == Some(fault) && (fault != StoreFault::Slow || self.world.one_in(2));
        let is_so = is_struck || self.world.one_in(200);
        if is_so {
            self.world.count(format!("store: {fault:?}"));
        }
        is_so
    }

    fn fail_if(&self, fault: StoreFault) -> io::Result<()> {
        if self.is(fault) { Err(io::Error::other(format!("{fault:?}"))) } else { Ok(()) }
    }
}

impl Objects for Shared {
    fn create(&self, name: &str, bytes: Vec<u8>) -> io::Result<()> {
        self.fail_if(StoreFault::Down).and(self.fail_if(StoreFault::Full))?;
        if !self.is(StoreFault::Forgets) {
            self.objects.lock().entry(name.into()).or_insert(bytes);
        }
        self.fail_if(StoreFault::Slow)
    }

    fn get(&self, name: &str, range: Option<Range<u64>>) -> io::Result<Vec<u8>> {
        self.fail_if(StoreFault::Down).and(self.fail_if(StoreFault::Slow))?;
        let whole = self.objects.lock().get(name).cloned().ok_or(io::ErrorKind::NotFound)?;
        let mut bytes =
            range.map_or_else(|| whole.clone(), |it| whole[it.start as usize..it.end as usize].to_vec());
        if self.is(StoreFault::OtherBytes) {
            let place = self.world.number(0..bytes.len() as u64);
            bytes[place as usize] ^= 1;
        }
        Ok(bytes)
    }

    fn delete(&self, name: &str) -> io::Result<()> {
        panic!("Violation: {name} was deleted, and nothing was retired")
    }
}

/// Runs for ever.
pub async fn chores(replica: &Replica, store: Store) {
    let archiver = Archiver::new(replica, Arc::new(store));
    let lead = async {
        loop {
            sleep(Duration::from_millis(500)).await;
            if replica.cluster.is_leader() && replica.engine.state().version() > Version::V1 {
                let _ = sign(replica).await;
                let _ = turn_on(replica, &archiver).await;
            }
        }
    };
    tokio::join!(lead, archiver.run(replica), replica.keep_erasing());
}

async fn turn_on(replica: &Replica, archiver: &Archiver) -> Result<(), mitr_engine::Error> {
    if mitr_archive::url(&replica.engine.state()).is_none() {
        let values =
            [Limit::SegmentBytes, Limit::LocalBytes].map(|it| (it.name().into(), *it.range().start()));
        replica.engine.change_settings(&admin(), &values.into()).await?;
        archiver.start(replica, &admin(), "file:///simulated").await?;
    }
    Ok(())
}

/// Records a checkpoint. Nobody checks its signatures here, so it has none.
async fn sign(replica: &Replica) -> Result<(), mitr_engine::Error> {
    let (head, image) = replica.store.image();
    let last = image.live.notes.get(SIGNED).map(|(size, _)| size.clone());
    if last.as_deref() == Some(&(head.records - 1).to_string()) {
        return Ok(());
    }
    let checkpoint = Checkpoint { origin: "mitr/sim".into(), size: head.records, root: head.root() };
    let record = records::Checkpoint::from(Note { checkpoint, signatures: Vec::new() });
    let act = Act::note("checkpoint", &record, Some((SIGNED, Some(head.records.to_string()))));
    let is_next =
        |view: &mut mitr_state::View| (view.note(SIGNED) == last).then(|| act.clone()).ok_or(Overtaken(""));
    replica.engine.change(is_next).await.map(drop)
}
