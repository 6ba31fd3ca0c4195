//! One segment, read from the archive piece by piece. Each piece is checked against a hash that leads from the state.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sled::IVec;

use super::gzip::{self, Member};
use super::{INDEX, LINES, Link, Objects, PREFACE};
use crate::index::{Column, Columns, Run};
use crate::{Error, Hash, Head, Preface, Result};

/// The first member of a segment's index object. Its columns are the second.
#[derive(Serialize, Deserialize)]
pub(super) struct Summary {
    pub(super) format: u32,
    pub(super) start: Head,
    pub(super) end: Head,
    /// The catalogue's, before it.
    pub(super) links: Vec<Link>,
    /// Of its records, so that a search for a rare kind passes it quickly.
    pub(super) kinds: Vec<String>,
    /// The large subtrees that end in it, by level and first leaf.
    pub(super) boughs: BTreeMap<(u32, u64), Hash>,
    /// Of its lines.
    pub(super) members: Vec<Member>,
    pub(super) preface_object: [Member; 2],
}

pub(crate) struct Stored {
    objects: Arc<dyn Objects>,
    pub(crate) link: Link,
    pub(super) summary: Summary,
    /// What was fetched on demand.
    fetched: Mutex<Fetched>,
}

#[derive(Default)]
struct Fetched {
    columns: Option<Arc<Columns>>,
    preface: Option<Arc<Preface>>,
    /// The last member of the lines, after its offset in the segment.
    member: Option<(u64, Arc<Vec<u8>>)>,
}

fn decoded<T: DeserializeOwned>(objects: &dyn Objects, link: &Link, member: &Member) -> Result<T> {
    let name = format!("{}{INDEX}", link.name);
    postcard::from_bytes(&member.fetch(objects, &name)?)
        .map_err(|_| gzip::failed(&name, "it needs a later release"))
}

impl Stored {
    pub(super) fn open(objects: Arc<dyn Objects>, link: Link) -> Result<Stored> {
        Ok(Stored {
            summary: decoded(&*objects, &link, &link.summary)?,
            objects,
            link,
            fetched: Mutex::default(),
        })
    }

    pub(super) fn is_in(&self, objects: &Arc<dyn Objects>) -> bool {
        Arc::ptr_eq(&self.objects, objects)
    }

    /// Frees what can be fetched again.
    pub(super) fn lighten(&self) {
        *self.fetched.lock() = Fetched::default();
    }

    /// Reads all of it, and gives the preface of the next segment.
    pub(super) fn check(&self) -> Result<Preface> {
        let (Link { name, start, end, .. }, objects) = (&self.link, &*self.objects);
        let lines = gzip::get(objects, &format!("{name}{LINES}"), end.bytes - start.bytes)?;
        if lines.members != self.summary.members {
            return Err(gzip::differs(&format!("{name}{LINES}")));
        }
        let [label, _] = &self.summary.preface_object;
        label.fetch(objects, &format!("{name}{PREFACE}"))?;
        self.link.columns.fetch(objects, &format!("{name}{INDEX}"))?;
        self.preface()?.after(&lines.plain)
    }

    /// The lock is not held while the store is waited for.
    fn cached<T: Clone>(
        &self,
        slot: fn(&mut Fetched) -> &mut Option<T>,
        fetch: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let known = slot(&mut self.fetched.lock()).clone();
        known.map_or_else(|| fetch().inspect(|it| *slot(&mut self.fetched.lock()) = Some(it.clone())), Ok)
    }

    fn missing(&self) -> Error {
        gzip::failed(&self.link.name, "its index lacks an entry")
    }
}

impl Run for Stored {
    fn start(&self) -> &Head {
        &self.summary.start
    }

    fn end(&self) -> u64 {
        self.summary.end.records
    }

    fn preface(&self) -> Result<Arc<Preface>> {
        let (name, [_, member]) = (format!("{}{PREFACE}", self.link.name), &self.summary.preface_object);
        let read = |text: Vec<u8>| Preface::read(&text).map(Arc::new).map_err(|why| gzip::failed(&name, why));
        self.cached(|fetched| &mut fetched.preface, || read(member.fetch(&*self.objects, &name)?))
    }

    fn may_hold(&self, kind: &str) -> bool {
        self.summary.kinds.iter().any(|known| known == kind)
    }

    fn column(&self, column: Column, block: u64) -> Result<IVec> {
        let fetch = || decoded(&*self.objects, &self.link, &self.link.columns).map(Arc::new);
        let columns = self.cached(|fetched| &mut fetched.columns, fetch)?;
        columns.get(&(block, column.number())).map(|bytes| bytes[..].into()).ok_or_else(|| self.missing())
    }

    fn bytes(&self, range: Range<u64>) -> Result<Vec<u8>> {
        let (start, end) = (range.start - self.start().bytes, range.end - self.start().bytes);
        let (name, mut bytes) = (format!("{}{LINES}", self.link.name), Vec::new());
        for member in self.summary.members.iter().filter(|it| it.plain.start < end && start < it.plain.end) {
            let offset = member.plain.start;
            let known = self.fetched.lock().member.clone().filter(|(known, _)| *known == offset);
            let plain =
                known.map_or_else(|| member.fetch(&*self.objects, &name).map(Arc::new), |it| Ok(it.1))?;
            let wanted = start.saturating_sub(offset) as usize..plain.len().min((end - offset) as usize);
            bytes.extend_from_slice(plain.get(wanted).ok_or_else(|| self.missing())?);
            self.fetched.lock().member = Some((offset, plain));
        }
        Ok(bytes)
    }

    fn bough(&self, level: u32, start: u64) -> Result<Hash> {
        self.summary.boughs.get(&(level, start)).copied().ok_or_else(|| self.missing())
    }
}
