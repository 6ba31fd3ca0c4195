//! A node's keys and certificates. They outlast a run that a failing disk ends.

use std::fs;
use std::path::PathBuf;

use anyhow::Context;
use ed25519_dalek::{SigningKey, VerifyingKey};
use parking_lot::Mutex;

use crate::certificates::Certificates;
use crate::config::Config;
use crate::folder::{Folder, read_key, write_key};

pub(crate) struct Secrets {
    pub certificates: Certificates,
    pub signing_keys: Mutex<SigningKeys>,
    /// Keys the fingerprints, the journal's hashed values and the tokens.
    pub cluster_key: [u8; 32],
}

impl Secrets {
    pub fn read(folder: &Folder, config: &Config) -> anyhow::Result<Secrets> {
        Ok(Secrets {
            certificates: Certificates::follow(folder, config)?,
            signing_keys: Mutex::new(SigningKeys::read(folder.signing_key())?),
            cluster_key: read_key(&folder.cluster_key())?,
        })
    }
}

/// The key that signs checkpoints and, during a rotation, the one that is to follow it.
pub(crate) struct SigningKeys {
    path: PathBuf,
    current: SigningKey,
    next: Option<SigningKey>,
}

impl SigningKeys {
    fn read(path: PathBuf) -> anyhow::Result<SigningKeys> {
        let mut keys = SigningKeys { current: SigningKey::from_bytes(&read_key(&path)?), next: None, path };
        if keys.next_path().exists() {
            keys.next = Some(SigningKey::from_bytes(&read_key(&keys.next_path())?));
        }
        Ok(keys)
    }

    fn next_path(&self) -> PathBuf {
        self.path.with_extension("next.key")
    }

    pub fn next(&self) -> Option<VerifyingKey> {
        self.next.as_ref().map(SigningKey::verifying_key)
    }

    /// The next key if that is `wanted`, and else the current one.
    pub fn pick(&self, wanted: Option<&VerifyingKey>) -> &SigningKey {
        self.next.as_ref().filter(|next| Some(&next.verifying_key()) == wanted).unwrap_or(&self.current)
    }

    /// The next key, which is on disk before anyone hears of it. One that was made earlier may be promised already.
    pub fn prepare(&mut self) -> anyhow::Result<VerifyingKey> {
        let next = self.next.clone().unwrap_or_else(|| SigningKey::from_bytes(&rand::random()));
        write_key(&self.next_path(), next.as_bytes())?;
        Ok(self.next.insert(next).verifying_key())
    }

    /// Puts the next key in the current one's place. A crash half-way leaves it in both files.
    pub fn advance(&mut self) -> anyhow::Result<()> {
        let next = self.next.clone().context("there is no next key")?;
        write_key(&self.path, next.as_bytes())?;
        self.current = next;
        match fs::remove_file(self.next_path()) {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => return Err(error.into()),
            _ => self.next = None,
        }
        Ok(())
    }
}
