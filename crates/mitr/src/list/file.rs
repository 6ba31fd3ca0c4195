//! Reading a list's file.

use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, ensure};
use clap::Args;
use mitr_format::Rows;
use mitr_lists::Keys;

use crate::output;

const FILE_BYTES_MAX: u64 = 2 << 30;

#[derive(Args, Default)]
pub struct Layout {
    /// The CSV column with the keys: its heading, or its number if the file has no header
    #[arg(long, value_name = "HEADING")]
    column: Option<String>,
    /// Take each whole line as a key, commas and all
    #[arg(long, conflicts_with = "column")]
    lines: bool,
}

/// `keys` and `column` are as the policy declares them.
pub fn read(path: &Path, layout: &Layout, keys: Keys, column: Option<&str>) -> anyhow::Result<Rows> {
    let headings: Vec<_> = column.into_iter().chain((keys == Keys::Iban).then_some("iban")).collect();
    let is_named_csv =
        path.extension().is_some_and(|it| it.eq_ignore_ascii_case("csv") || it.eq_ignore_ascii_case("tsv"));
    let layout = match &layout.column {
        Some(heading) => mitr_lists::Layout::Column(heading),
        None if layout.lines => mitr_lists::Layout::Lines,
        None => mitr_lists::Layout::Unsaid { headings: &headings, is_named_csv },
    };
    let contents = bytes(path).and_then(|bytes| Ok(mitr_lists::read(&bytes, keys, layout)?));
    let contents = contents.with_context(|| format!("cannot read {}", path.display()))?;
    if let [first, ..] = contents.keyless.as_slice() {
        output::note(format!(
            "Rows with no key are left out: {}, the first at line {first}.",
            contents.keyless.len()
        ));
    }
    Ok(contents.rows)
}

fn bytes(path: &Path) -> anyhow::Result<Vec<u8>> {
    let (source, size): (Box<dyn Read>, _) = match path == "-" {
        true => (Box::new(io::stdin()), 0),
        false => (Box::new(std::fs::File::open(path)?), path.metadata()?.len()),
    };
    let mut bytes = Vec::new();
    if size <= FILE_BYTES_MAX {
        bytes.reserve(size as usize);
        source.take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes)?;
    }
    ensure!(
        size.max(bytes.len() as u64) <= FILE_BYTES_MAX,
        "it is larger than 2 GiB, the limit of a list's file"
    );
    Ok(bytes)
}
