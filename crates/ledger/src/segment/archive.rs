//! Finding segments in the archive.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Catalogue, Link, Objects, Place, Retired, Stored};
use crate::index::Run;
use crate::{Error, Preface, Result, Seal};

/// So many segments' summaries are kept in memory, and the newest few of those keep their columns too.
const SUMMARIES_KEPT: usize = 256;
const COLUMNS_KEPT: usize = 8;

/// What the cluster's state says of its archive, at the moment of each call.
pub trait Source: Send + Sync {
    fn catalogue(&self) -> Catalogue;
    fn retired(&self) -> Retired;
    /// Those whose records are archived, oldest first.
    fn seals(&self) -> Vec<Seal>;
    fn objects(&self) -> Result<Arc<dyn Objects>>;
}

pub struct Archive {
    pub source: Box<dyn Source>,
    /// The last used first.
    opened: Mutex<VecDeque<Arc<Stored>>>,
}

impl Archive {
    pub fn new(source: impl Source + 'static) -> Arc<Archive> {
        Arc::new(Archive { source: Box::new(source), opened: Mutex::default() })
    }

    /// The first segment whose end passes a test, which every later place must pass too. It may be a retired one.
    pub fn find(&self, is_past: impl Fn(&Place) -> bool) -> Result<Option<Link>> {
        self.first(|link| is_past(&link.end), |link| !is_past(&link.start))
    }

    pub fn numbered(&self, number: u64) -> Result<Option<Link>> {
        self.first(|link| link.number >= number, |link| link.number == number)
    }

    /// Reads a whole segment afresh, and gives the preface of what follows it.
    pub fn check(&self, link: &Link) -> Result<Arc<Preface>> {
        Link::check(link, self.source.objects()?)
    }

    /// Of the first segment that is not retired.
    pub fn first_preface(&self) -> Result<Arc<Preface>> {
        match self.source.retired().records {
            0 => Ok(Arc::default()),
            first => self.holding(|end| end.records > first)?.preface(),
        }
    }

    /// Like [`Archive::find`], for a segment that must be there.
    pub(crate) fn holding(&self, is_past: impl Fn(&Place) -> bool) -> Result<Arc<Stored>> {
        let Retired { segments, records } = self.source.retired();
        // A retired segment cannot be read, even on the way to another.
        let found = self.first(
            |link| link.number >= segments && is_past(&link.end),
            |link| link.number == segments || !is_past(&link.start),
        );
        match found? {
            Some(link) if link.number > 0 && is_past(&link.start) => Err(Error::Retired(records)),
            Some(link) => self.open(link),
            None => Err(Error::Archive("this node has yet to hear of that segment".into())),
        }
    }

    fn first(
        &self,
        is_at_or_past: impl Fn(&Link) -> bool,
        is_it: impl Fn(&Link) -> bool,
    ) -> Result<Option<Link>> {
        let mut found = self.source.catalogue().links.into_iter().find(&is_at_or_past);
        while let Some(link) = found.take_if(|link| link.number > 0 && !is_it(link)) {
            found = self.open(link)?.summary.links.iter().find(|link| is_at_or_past(link)).cloned();
        }
        Ok(found)
    }

    fn open(&self, link: Link) -> Result<Arc<Stored>> {
        let objects = self.source.objects()?;
        let known = self.opened.lock().iter().find(|it| it.link == link && it.is_in(&objects)).cloned();
        let stored = known.map_or_else(|| Stored::open(objects, link).map(Arc::new), Ok)?;
        let mut opened = self.opened.lock();
        opened.retain(|other| other.link.number != stored.link.number);
        opened.push_front(stored.clone());
        opened.truncate(SUMMARIES_KEPT);
        opened.get(COLUMNS_KEPT).into_iter().for_each(|older| older.lighten());
        Ok(stored)
    }
}

impl Link {
    /// Like [`Archive::check`], in any store.
    pub fn check(&self, objects: Arc<dyn Objects>) -> Result<Arc<Preface>> {
        Stored::open(objects, self.clone())?.check().map(Arc::new)
    }
}
