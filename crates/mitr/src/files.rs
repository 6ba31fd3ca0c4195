//! Reading the files that people give, and writing whole ones.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use tempfile::NamedTempFile;

use crate::output;

pub fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Less a byte-order mark and carriage returns.
pub fn read_text(path: &Path) -> anyhow::Result<String> {
    let text = String::from_utf8(read(path)?).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

/// The standard output, or a file that takes its name only once it is whole.
pub enum Destination {
    Stdout,
    File(NamedTempFile, PathBuf),
}

impl Destination {
    pub fn new(path: Option<&Path>) -> anyhow::Result<Self> {
        let Some(path) = path else { return Ok(Self::Stdout) };
        let create = || {
            let path = if path.exists() { path.canonicalize()? } else { std::path::absolute(path)? };
            if path.exists() && !path.is_file() {
                return Err(io::Error::other("it is not a plain file"));
            }
            Ok(Self::File(NamedTempFile::new_in(path.parent().unwrap_or(&path))?, path))
        };
        create().with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn write(&mut self, text: &str) -> io::Result<()> {
        match self {
            Self::Stdout => output::raw(text),
            Self::File(file, _) => file.write_all(text.as_bytes()),
        }
    }

    pub fn finish(self) -> io::Result<()> {
        if let Self::File(file, path) = self {
            file.as_file().sync_data()?;
            file.persist(path)?;
        }
        Ok(())
    }
}

/// All or nothing, and only its owner can read it.
pub fn replace(path: &Path, text: &str) -> anyhow::Result<()> {
    let mut file = Destination::new(Some(path))?;
    file.write(text).and_then(|()| file.finish()).with_context(|| format!("cannot write {}", path.display()))
}
