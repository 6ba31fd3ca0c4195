//! The files that these commands read and write.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use mitr_ledger::stamp::Headers;
use tempfile::NamedTempFile;

use crate::output;

#[derive(Args)]
pub struct HeadersFile {
    /// Bitcoin block headers that you trust: a JSON list of {"height", "header_hex"}
    #[arg(long, value_name = "FILE")]
    headers: Option<PathBuf>,
}

impl HeadersFile {
    pub fn read(&self) -> anyhow::Result<Headers> {
        let Some(path) = &self.headers else { return Ok(Headers::default()) };
        Headers::parse(&read_text(path)?).map_err(|why| anyhow!("cannot read {}: {why}", path.display()))
    }
}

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

/// It shows only on a terminal. `amount` is an `indicatif` template, such as `{bytes}`.
pub fn progress(total: u64, amount: &str) -> anyhow::Result<ProgressBar> {
    let style = ProgressStyle::with_template(&format!("{{wide_bar}} {amount}, {{eta}} left"))?;
    Ok(ProgressBar::new(total).with_style(style).with_finish(indicatif::ProgressFinish::AndClear))
}
