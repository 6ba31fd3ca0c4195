//! Short texts that a hook leaves for later ones, since each is a process of its own.

use std::fs::{self, DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use sha2::{Digest, Sha256};

/// Well beyond the 30 days for which a taint lasts.
const KEPT_FOR: Duration = Duration::from_secs(90 * 86_400);
const WORDS_FOLDER: &str = "words-v1";

/// A file that may not be there yet.
pub(super) struct Note(PathBuf);

impl Note {
    pub(super) fn named(key: &str) -> anyhow::Result<Note> {
        Ok(Note(state_folder("notes-v1")?.join(hashed(key))))
    }

    /// What the user wrote in a conversation.
    pub(super) fn of_words(conversation: &str) -> anyhow::Result<Note> {
        Ok(Note(state_folder(WORDS_FOLDER)?.join(hashed(conversation))))
    }

    /// Hooks run side by side, and each may change the words.
    pub(super) fn lock_words() -> anyhow::Result<File> {
        let folder = File::open(state_folder(WORDS_FOLDER)?)?;
        folder.lock()?;
        Ok(folder)
    }

    pub(super) fn read(&self) -> Option<String> {
        fs::read_to_string(&self.0).ok()
    }

    /// Old notes are removed on the way.
    pub(super) fn write(&self, text: &str) -> anyhow::Result<()> {
        for entry in self.0.parent().map(fs::read_dir).transpose()?.into_iter().flatten().flatten() {
            let age = entry.metadata().and_then(|it| it.modified()).ok().and_then(|time| time.elapsed().ok());
            if age.is_some_and(|age| age > KEPT_FOR) {
                let _ = fs::remove_file(entry.path());
            }
        }
        write_whole(&self.0.with_extension(mitr_client::fresh_id()), &self.0, text.as_bytes())
    }

    pub(super) fn remove(&self) {
        let _ = fs::remove_file(&self.0);
    }
}

/// A folder that only this user can read.
pub(super) fn state_folder(name: &str) -> anyhow::Result<PathBuf> {
    let state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let state = state.or_else(|| Some(std::env::home_dir()?.join(".local/state")));
    let folder = state.context("there is no home folder; set XDG_STATE_HOME")?.join("mitr").join(name);
    let made = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
    made.with_context(|| format!("cannot make {}", folder.display()))?;
    Ok(folder)
}

/// Writes under the name `draft` first, so that a twin call's hook never reads half of it.
pub(super) fn write_whole(draft: &Path, path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    File::options().write(true).create_new(true).mode(0o600).open(draft)?.write_all(bytes)?;
    Ok(fs::rename(draft, path)?)
}

pub(super) fn hashed(key: &str) -> String {
    hex::encode(Sha256::digest(key))
}
