//! What the cluster remembers of its segments. It stays small however many there are.

use serde::{Deserialize, Serialize};

use super::gzip::Member;
use crate::Head;

/// A place between two lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub records: u64,
    pub bytes: u64,
    /// Of the record before it.
    pub ts_micros: i64,
}

impl From<&Head> for Place {
    fn from(head: &Head) -> Place {
        Place { records: head.records, bytes: head.bytes, ts_micros: head.ts_micros }
    }
}

/// All that is needed to find a segment, and to trust what is read of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub number: u64,
    /// Its objects' names in the archive, less their endings.
    pub name: String,
    pub start: Place,
    pub end: Place,
    pub(super) summary: Member,
    pub(super) columns: Member,
}

/// Links to the newest segment, and to those whose numbers are its own with some low bits cleared.
///
/// Each segment holds the links that came before it, so any is found in as many steps as its number has bits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Catalogue {
    /// Oldest first.
    pub(super) links: Vec<Link>,
    /// The origin of the cluster that wrote the newest, and its folder in the archive.
    origin: String,
    folder: String,
    /// The segments before this one may be deleted, since the archive holds the record that retired them.
    pub deletable: u64,
}

/// The first segment that is not retired.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Retired {
    pub segments: u64,
    pub records: u64,
}

impl Catalogue {
    pub fn last(&self) -> Option<&Link> {
        self.links.last()
    }

    pub fn segments(&self) -> u64 {
        self.last().map_or(0, |link| link.number + 1)
    }

    pub fn end(&self) -> Place {
        self.last().map(|link| link.end).unwrap_or_default()
    }

    /// One backup may be restored beside the cluster that it came from, so each restore has a folder of its own.
    pub(super) fn folder_of(&self, origin: &str) -> String {
        let own = origin.splitn(3, '/').nth(2).filter(|_| origin != self.origin);
        let own = own.map(|restore| format!("{}{}-{restore}/", super::RESTORED, self.segments()));
        self.folder.clone() + &own.unwrap_or_default()
    }

    pub(super) fn with(&self, newest: Link, origin: &str) -> Catalogue {
        let leads_to = |link: &&Link| {
            let cleared = link.number.trailing_zeros();
            link.number == 0 || link.number >> cleared == newest.number >> cleared
        };
        let links = self.links.iter().filter(leads_to).chain([&newest]).cloned().collect();
        Catalogue { links, origin: origin.into(), folder: self.folder_of(origin), deletable: self.deletable }
    }
}
