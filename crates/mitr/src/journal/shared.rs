//! What the journal's commands share.

use std::path::PathBuf;

use anyhow::anyhow;
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use mitr_ledger::stamp::Headers;

use crate::files::read_text;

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

/// It shows only on a terminal. `amount` is an `indicatif` template, such as `{bytes}`.
pub fn progress(total: u64, amount: &str) -> anyhow::Result<ProgressBar> {
    let style = ProgressStyle::with_template(&format!("{{wide_bar}} {amount}, {{eta}} left"))?;
    Ok(ProgressBar::new(total).with_style(style).with_finish(indicatif::ProgressFinish::AndClear))
}
