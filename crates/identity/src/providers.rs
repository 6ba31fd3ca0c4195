//! The providers that a node runs, kept in step with the issuers that are set up.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::task::AbortHandle;

use crate::Provider;

/// An issuer, as the cluster stores it.
pub struct Stored<'a> {
    pub name: &'a str,
    pub settings: &'a str,
    pub secret: &'a str,
}

struct Running(Arc<Provider>, AbortHandle);

impl Drop for Running {
    fn drop(&mut self) {
        self.1.abort();
    }
}

pub struct Providers {
    folder: PathBuf,
    running: Mutex<BTreeMap<String, Running>>,
}

impl Providers {
    /// Fetched keys are kept in `folder`, which is made when it is first needed.
    pub fn new(folder: PathBuf) -> Providers {
        Providers { folder, running: Mutex::default() }
    }

    /// One provider for each of `issuers`. New ones are started, and all others ended. Call it inside a runtime.
    pub fn of<'a>(&self, issuers: impl IntoIterator<Item = Stored<'a>>) -> Vec<Arc<Provider>> {
        let mut running = self.running.lock();
        let mut earlier = std::mem::take(&mut *running);
        for Stored { name, settings, secret } in issuers {
            let start = || {
                let file = self.folder.join(format!("{name}.json"));
                let provider = Arc::new(Provider::open(name, settings, secret, file).ok()?);
                let task = tokio::spawn(provider.clone().keep_fresh());
                Some((name.to_owned(), Running(provider, task.abort_handle())))
            };
            let same =
                |(_, Running(it, _)): &(String, Running)| it.settings == settings && it.secret == secret;
            running.extend(earlier.remove_entry(name).filter(same).or_else(start));
        }
        running.values().map(|running| running.0.clone()).collect()
    }
}
