//! A file's bytes as a list's rows. A key that is missed lets a call through, so a doubt is an error.

use std::borrow::Cow;

use mitr_format::{Row, Rows};

use crate::Keys;
use crate::table::{DELIMITERS, Table};

pub const ROWS_MAX: u64 = 10_000_000;
const KEY_BYTES_MAX: usize = 1024;
const SHOWN_CHARS_MAX: usize = 60;

/// Where a file has its keys.
#[derive(Clone, Copy)]
pub enum Layout<'a> {
    /// Each line is one, whatever it holds.
    Lines,
    /// Under this heading, or else in the column with this number, from 1.
    Column(&'a str),
    /// Under the first of these headings that it has. Without any it must be plain lines.
    Unsaid { headings: &'a [&'a str], is_named_csv: bool },
}

pub struct Contents {
    pub rows: Rows,
    /// The lines that have other cells and no key.
    pub keyless: Vec<usize>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("it is not text in UTF-8, or in UTF-16 with a byte-order mark; save it as \"CSV UTF-8\"")]
    Encoding,
    #[error(
        "line {line} holds a zero byte. If the file is UTF-16 with no byte-order mark, save it as \"CSV UTF-8\""
    )]
    Zero { line: usize },
    #[error("no column is headed `{heading}`; the file starts with `{start}`")]
    NoSuchColumn { heading: String, start: String },
    #[error("line {line}: two columns are headed `{heading}`; rename one")]
    TwoColumns { line: usize, heading: String },
    #[error(
        "line {line}, `{text}`, may be a table's. Name the keys' column with --column HEADING, or with \
        --column NUMBER if there is no header. If each whole line is a key, pass --lines"
    )]
    Ambiguous { line: usize, text: String },
    #[error(
        "line {line} has {found} cells, and the table has {expected}; remove a line that is no row, and put a cell that holds `{delimiter}` in quotes"
    )]
    Width { line: usize, found: usize, expected: usize, delimiter: String },
    #[error("line {line} looks like a row of totals. Remove it, or move it up if it holds a key")]
    Totals { line: usize },
    #[error("line {line} opens a quote that is not closed where its cell ends")]
    Quote { line: usize },
    #[error(
        "line {line} looks like a row, but is above the header. Move it down, or remove it if it is a title"
    )]
    AboveHeader { line: usize },
    #[error("line {line} is in quotes, as a table's cell is; pass --column 1 in place of --lines")]
    Quoted { line: usize },
    #[error("line {line}: `{text}` {why}")]
    Key { line: usize, text: String, why: &'static str },
    #[error("it has more than {ROWS_MAX} rows, the limit of a list")]
    TooMany,
}

pub fn read(bytes: &[u8], keys: Keys, layout: Layout<'_>) -> Result<Contents, Error> {
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    if is_damaged {
        return Err(Error::Encoding);
    }
    if let Some((before, _)) = text.split_once('\0') {
        return Err(Error::Zero { line: before.split('\n').count() });
    }
    let text = if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text };
    let (mut rows, mut keyless) = (Vec::new(), Vec::new());
    let mut take = |line, cell: &str| {
        match unwrapped(cell) {
            "" => keyless.push(line),
            key => rows.push(u128::from_be_bytes(row(keys, key, line)?)),
        }
        if rows.len() as u64 > ROWS_MAX { Err(Error::TooMany) } else { Ok(()) }
    };
    match table(&text, keys, layout)? {
        Some(table) => table.check_titles(&text, keys).and_then(|()| table.each_key(&text, &mut take))?,
        None => lines(&text).try_for_each(|(line, key)| take(line, key))?,
    }
    Ok(Contents { rows: in_buckets(rows), keyless })
}

/// `None` is plain lines.
fn table(text: &str, keys: Keys, layout: Layout<'_>) -> Result<Option<Table>, Error> {
    let first = lines(text).next();
    match layout {
        Layout::Lines => {
            let is_cell = |line: &str| {
                let inner = line.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
                inner.is_some_and(|inner| !inner.replace("\"\"", "").contains('"'))
            };
            lines(text)
                .find(|(_, line)| is_cell(line))
                .map_or(Ok(None), |(line, _)| Err(Error::Quoted { line }))
        }
        Layout::Column(heading) => {
            let numbered = heading.parse().ok().map(|number| Table::numbered(text, number));
            let found = numbered.map_or_else(|| Table::headed(text, heading), Ok)?;
            let start = shown(first.unwrap_or_default().1);
            found.map(Some).ok_or(Error::NoSuchColumn { heading: heading.to_owned(), start })
        }
        Layout::Unsaid { headings, is_named_csv } => {
            if let Some(found) = headings.iter().find_map(|heading| Table::headed(text, heading).transpose())
            {
                return found.map(Some);
            }
            let is_a_tables = |(_, line): &(usize, &str)| {
                line.starts_with('"') || line.bytes().any(|byte| DELIMITERS.contains(&byte))
            };
            // Nothing tells a header from a key, unless keys have a shape.
            let may_be_header = first.filter(|_| is_named_csv && keys != Keys::Iban);
            match lines(text).find(is_a_tables).or(may_be_header) {
                Some((line, text)) => Err(Error::Ambiguous { line, text: shown(text) }),
                None => Ok(None),
            }
        }
    }
}

/// With their numbers, less blank lines and comments.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines().map(trimmed)).filter(|(_, line)| !line.is_empty() && !is_comment(line))
}

/// `#general` is a key.
pub(crate) fn is_comment(line: &str) -> bool {
    line == "#" || line.starts_with("# ")
}

/// Files that were joined have a byte-order mark inside.
pub(crate) fn trimmed(text: &str) -> &str {
    text.trim_matches(|it: char| it.is_whitespace() || it == '\u{feff}')
}

/// Exports write `="007"` to keep a spreadsheet from reading a number.
fn unwrapped(cell: &str) -> &str {
    let cell = trimmed(cell);
    cell.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell)
}

fn row(keys: Keys, text: &str, line: usize) -> Result<Row, Error> {
    let why = match keys.normalise(text) {
        _ if text.len() > KEY_BYTES_MAX => "is longer than 1,024 bytes, the limit of a key",
        _ if text.contains('\n') => "runs over several lines; give each key a row of its own",
        _ if text.bytes().any(|byte| byte < b' ' && byte != b'\t') => "holds a control character",
        _ if is_rounded(text) => "is a number that a spreadsheet has rounded; save its column as text",
        Some(key) => return Ok(Rows::row(&key)),
        None if keys == Keys::Iban => "is no IBAN; if it is a header, name it with --column",
        None => "has no letter or digit",
    };
    Err(Error::Key { line, text: shown(text), why })
}

/// Such as `4.11111E+15`.
fn is_rounded(text: &str) -> bool {
    let is_number =
        |part: &str| !part.is_empty() && part.bytes().all(|it| it.is_ascii_digit() || b".,".contains(&it));
    text.split_once('+').is_some_and(|(start, power)| {
        start.strip_suffix(['E', 'e']).is_some_and(is_number) && is_number(power)
    })
}

fn shown(text: &str) -> String {
    let start: Cow<'_, str> = match text.char_indices().nth(SHOWN_CHARS_MAX) {
        Some((at, _)) => format!("{}…", text.split_at(at).0).into(),
        None => text.into(),
    };
    start.replace('\n', "\\n")
}

fn in_buckets(mut numbers: Vec<u128>) -> Rows {
    numbers.sort_unstable();
    numbers.dedup();
    let (sorted, mut rows) =
        (numbers.into_iter().map(u128::to_be_bytes).collect::<Vec<_>>(), Rows::default());
    for bucket in sorted.chunk_by(|a, b| Rows::bucket_of(a) == Rows::bucket_of(b)) {
        bucket.first().into_iter().for_each(|first| rows.set_bucket(Rows::bucket_of(first), bucket));
    }
    rows
}
