//! Calls that wait for their results, and reports that wait for the gate. Each hook is a process of its own, so they
//! wait in files.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use mitr_client::api::ReportRequest;
use serde::Serialize;

use super::notes::{hashed, state_folder, write_whole};
use crate::guard::Call;

/// The gate takes no report after an hour. A call that the user declined never gets one.
const KEPT_FOR: Duration = Duration::from_secs(3600);

/// A folder of files named `KEY.MICROSECONDS.ID`.
pub(super) struct Waiting(PathBuf);

impl Waiting {
    pub(super) fn open() -> anyhow::Result<Waiting> {
        state_folder("hooks-v1").map(Waiting)
    }

    pub(super) fn put(&self, key: &str, call: &Call) -> anyhow::Result<()> {
        self.write(&hashed(key), &call.request.id, call)
    }

    pub(super) fn put_owed(&self, session: &str, report: &ReportRequest) -> anyhow::Result<()> {
        self.write(&owed_key(session), &report.id, report)
    }

    /// The session's reports with their files, which stay until they are delivered.
    pub(super) fn owed(&self, session: &str) -> Vec<(PathBuf, ReportRequest)> {
        let (key, entries) = (owed_key(session), fs::read_dir(&self.0).into_iter().flatten().flatten());
        let paths = entries
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(&key))
            .map(|entry| entry.path());
        paths
            .filter_map(|path| Some((path.clone(), serde_json::from_slice(&fs::read(path).ok()?).ok()?)))
            .collect()
    }

    fn write(&self, key: &str, id: &str, content: &impl Serialize) -> anyhow::Result<()> {
        let path = self.0.join(format!("{key}.{:020}.{id}", now()?.as_micros()));
        let draft = self.0.join(format!("draft.{:020}.{id}", now()?.as_micros()));
        write_whole(&draft, &path, &serde_json::to_vec(content)?)
    }

    /// The latest call under `key`, which no other hook then gets. Old files are removed on the way.
    pub(super) fn take(&self, key: &str) -> anyhow::Result<Option<Call>> {
        let (key, oldest) = (hashed(key), now()?.saturating_sub(KEPT_FOR).as_micros());
        let mut paths = Vec::new();
        for entry in fs::read_dir(&self.0)? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.starts_with(&key) {
                paths.push(entry.path());
            } else if name
                .split('.')
                .nth(1)
                .and_then(|time| time.parse().ok())
                .is_some_and(|time: u128| time < oldest)
            {
                let _ = fs::remove_file(entry.path());
            }
        }
        paths.sort();
        let taken =
            paths.iter().rev().find_map(|path| fs::read(path).ok().filter(|_| fs::remove_file(path).is_ok()));
        Ok(taken.map(|bytes| serde_json::from_slice(&bytes)).transpose()?)
    }
}

fn owed_key(session: &str) -> String {
    format!("owed-v1-{}", hashed(session))
}

fn now() -> anyhow::Result<Duration> {
    Ok(SystemTime::UNIX_EPOCH.elapsed()?)
}
