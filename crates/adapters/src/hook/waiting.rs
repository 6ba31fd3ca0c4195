//! Calls that wait for their results, and reports that wait for the gate. Each hook is a process of its own, so they
//! wait in files.

use std::fs::{self, DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::Context;
use mitr_client::api::ReportRequest;
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::guard::Call;

/// The gate takes no report after an hour. A call that the user declined never gets one.
const KEPT_FOR: Duration = Duration::from_secs(3600);

/// A folder of files named `KEY.MICROSECONDS.ID`.
pub(super) struct Waiting(PathBuf);

impl Waiting {
    pub(super) fn open() -> anyhow::Result<Waiting> {
        let state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let state = state.or_else(|| Some(std::env::home_dir()?.join(".local/state")));
        let folder = state.context("there is no home folder; set XDG_STATE_HOME")?.join("mitr/hooks-v1");
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
        made.with_context(|| format!("cannot make {}", folder.display()))?;
        Ok(Waiting(folder))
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
        // Written under another name first, so that a twin call's hook never reads half of it.
        let draft = self.0.join(format!("draft.{:020}.{id}", now()?.as_micros()));
        File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&draft)?
            .write_all(&serde_json::to_vec(content)?)?;
        Ok(fs::rename(draft, path)?)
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

fn hashed(key: &str) -> String {
    hex::encode(Sha256::digest(key))
}

fn now() -> anyhow::Result<Duration> {
    Ok(SystemTime::UNIX_EPOCH.elapsed()?)
}
