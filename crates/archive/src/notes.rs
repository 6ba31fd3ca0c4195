//! What the replicated notes say of the archive. Each holds JSON, but for the URL.

use std::io;
use std::sync::Arc;

use mitr_ledger::Seal;
use mitr_ledger::segment::{Catalogue, Objects, Retired, Source};
use mitr_state::State;
use parking_lot::RwLock;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) const URL: &str = "archive.url";
pub(crate) const CATALOGUE: &str = "archive.catalogue";
pub(crate) const RETIRED: &str = "archive.retired";
/// How many of the retired segments are deleted.
pub(crate) const DELETED: &str = "archive.deleted";
/// Each seal whose record is archived has a note, so that a node knows its seals while the archive is down.
const SEALS: &str = "archive.seal/";

/// Opens the store that a URL names.
pub trait Stores: Send + Sync {
    fn open(&self, url: &str) -> io::Result<Arc<dyn Objects>>;
}

/// Where the archive is, if there is one.
pub fn url(state: &State) -> Option<Arc<str>> {
    state.note(URL).cloned()
}

pub(crate) fn read<T: DeserializeOwned + Default>(note: Option<impl AsRef<str>>) -> T {
    note.and_then(|text| serde_json::from_str(text.as_ref()).ok()).unwrap_or_default()
}

pub(crate) fn set(key: &str, value: &impl Serialize) -> (String, Option<String>) {
    (key.into(), serde_json::to_string(value).ok())
}

pub(crate) fn seal_key(seal: &Seal) -> String {
    format!("{SEALS}{:020}", seal.seq)
}

pub(crate) struct Noted {
    pub state: Arc<RwLock<State>>,
    pub stores: Arc<dyn Stores>,
}

impl Source for Noted {
    fn catalogue(&self) -> Catalogue {
        read(self.state.read().note(CATALOGUE))
    }

    fn retired(&self) -> Retired {
        read(self.state.read().note(RETIRED))
    }

    fn seals(&self) -> Vec<Seal> {
        let notes = self.state.read().live().notes.clone();
        let own = notes.range(SEALS.to_owned()..).take_while(|(key, _)| key.starts_with(SEALS));
        own.filter_map(|(_, (text, _))| serde_json::from_str(text).ok()).collect()
    }

    fn objects(&self) -> mitr_ledger::Result<Arc<dyn Objects>> {
        let url =
            url(&self.state.read()).ok_or_else(|| mitr_ledger::Error::Archive("there is none".into()))?;
        self.stores.open(&url).map_err(|error| mitr_ledger::Error::Archive(error.to_string()))
    }
}
