//! CSV: its delimiter, its header below any titles, and one column's cells.

use std::io::Read;

use csv::{Reader, ReaderBuilder, StringRecord};

use crate::read::{is_comment, lines, trimmed};
use crate::{Error, Keys};

pub(crate) const DELIMITERS: [u8; 4] = *b",;\t|";
/// Stands for the delimiter of a table with one column. No text that gets here holds it.
const NO_DELIMITER: u8 = 0;
/// A last line of the reader's own. It comes back whole unless a quote was left open.
const END: &str = "\n\u{4}\n";
/// What the last row of a report may have in place of a key.
const TOTALS: [&str; 7] = ["TOTAL", "TOTALS", "GRANDTOTAL", "SUM", "SUMME", "ИТОГО", "ВСЕГО"];
const TITLE_LINES_MAX: usize = 50;

pub(crate) struct Table {
    delimiter: u8,
    column: usize,
    width: usize,
    /// Where its first row starts in the text.
    start: usize,
    header: Option<StringRecord>,
}

fn reader(text: &str, delimiter: u8) -> Reader<impl Read> {
    let source = text.as_bytes().chain(END.as_bytes());
    ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(source)
}

/// The first line's cells by the delimiter that gives the most.
fn cells(line: &str) -> (u8, StringRecord) {
    let split =
        |delimiter| (delimiter, reader(line, delimiter).records().flatten().next().unwrap_or_default());
    let all = DELIMITERS.into_iter().chain([NO_DELIMITER]).map(split);
    all.max_by_key(|(_, cells)| cells.len()).unwrap_or_default()
}

/// The text from the line with this number on.
fn from_line(text: &str, line: usize) -> &str {
    text.splitn(line, '\n').last().unwrap_or_default()
}

impl Table {
    pub(crate) fn headed(text: &str, heading: &str) -> Result<Option<Table>, Error> {
        let spelt = |cell: &str| Keys::Alphanumeric.normalise(cell).unwrap_or_else(|| cell.to_owned());
        let (wanted, mut best) = (spelt(heading), None::<(usize, usize, Table)>);
        let is_it = |cell: &&str| spelt(cell) == wanted;
        for delimiter in [NO_DELIMITER].into_iter().chain(DELIMITERS) {
            let mut rows = reader(text, delimiter);
            let mut top = rows.records().flatten().take(TITLE_LINES_MAX);
            // A whole line of several cells is no heading, though `iban,,` is spelt like one.
            let is_whole = |row: &StringRecord| {
                row.len() > 1
                    || !row.as_slice().bytes().any(|it| DELIMITERS.contains(&it))
                    || trimmed(row.as_slice()) == heading
            };
            let Some(header) = top.find(|row| row.iter().any(|cell| is_it(&cell)) && is_whole(row)) else {
                continue;
            };
            if best.as_ref().is_none_or(|(.., table)| header.len() > table.width) {
                let start = (rows.position().byte() as usize).min(text.len());
                let (column, count) =
                    (header.iter().position(|cell| is_it(&cell)), header.iter().filter(is_it).count());
                let table = Table {
                    delimiter,
                    column: column.unwrap_or(0),
                    width: header.len(),
                    start,
                    header: Some(header),
                };
                best = Some((count, lines_before(text, start), table));
            }
        }
        match best {
            Some((2.., line, _)) => Err(Error::TwoColumns { line, heading: heading.to_owned() }),
            // One word among plain lines would make titles of all the keys above it.
            Some((_, line, table))
                if table.width == 1
                    && lines(text).next().is_some_and(|(first, _)| first < line)
                    && !follows_a_gap(text, line) =>
            {
                Err(Error::Ambiguous { line, text: heading.to_owned() })
            }
            other => Ok(other.map(|(.., table)| table)),
        }
    }

    /// A table with no header.
    pub(crate) fn numbered(text: &str, number: usize) -> Option<Table> {
        let (delimiter, first) = cells(from_line(text, lines(text).next()?.0));
        let column = number.checked_sub(1).filter(|column| *column < first.len())?;
        Some(Table { delimiter, column, width: first.len(), start: 0, header: None })
    }

    /// Sorting a sheet can move rows above its header, where they would pass for titles.
    pub(crate) fn check_titles(&self, text: &str, keys: Keys) -> Result<(), Error> {
        let above = text.split_at(self.start).0;
        let header_line = above.lines().count();
        let is_row = |(line, title): &(usize, &str)| {
            let cells = reader(title, self.delimiter).records().flatten().next().unwrap_or_default();
            let is_key = cells.get(self.column).and_then(|cell| keys.normalise(cell)).is_some();
            let is_full = cells.len() == self.width && cells.iter().all(|cell| !trimmed(cell).is_empty());
            is_key && (keys == Keys::Iban || is_full && self.width > 1 && line + 1 == header_line)
        };
        let mut titles = lines(above).filter(|(line, _)| *line < header_line);
        titles.find(is_row).map_or(Ok(()), |(line, _)| Err(Error::AboveHeader { line }))
    }

    /// Gives `take` the line and the key's cell of each row that is not blank.
    pub(crate) fn each_key(
        &self,
        text: &str,
        take: &mut impl FnMut(usize, &str) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (above, body) = (lines_before(text, self.start), text.split_at(self.start).1);
        let (mut rows, mut row, mut line) = (reader(body, self.delimiter), StringRecord::new(), 0);
        let mut last = (0, String::new());
        while rows.read_record(&mut row).map_err(|_| Error::Encoding)? {
            if row.len() == 1 && row.as_slice() == END.trim() {
                let is_totals =
                    Keys::Alphanumeric.normalise(&last.1).is_some_and(|key| TOTALS.contains(&&*key));
                return if is_totals && self.width > 1 {
                    Err(Error::Totals { line: last.0 })
                } else {
                    Ok(())
                };
            }
            // The reader's own count for a row starts at the blank lines above it.
            let breaks = row.as_slice().bytes().filter(|byte| *byte == b'\n').count();
            line = above + (rows.position().line() as usize).saturating_sub(1 + breaks).max(1);
            let cells = || row.iter().map(trimmed);
            let is_header = self.header.as_ref().is_some_and(|header| header.iter().map(trimmed).eq(cells()));
            if is_header || cells().all(str::is_empty) || row.len() == 1 && is_comment(row.as_slice()) {
                continue;
            }
            if breaks > 0 && self.has_swallowed_rows(&row) {
                return Err(Error::Quote { line });
            }
            if row.len() < self.width || cells().skip(self.width).any(|cell| !cell.is_empty()) {
                let delimiter = char::from(self.delimiter).escape_default().to_string();
                return Err(Error::Width { line, found: row.len(), expected: self.width, delimiter });
            }
            let key = unquoted(row.get(self.column).unwrap_or_default());
            take(line, key)?;
            last.0 = line;
            key.clone_into(&mut last.1);
        }
        Err(Error::Quote { line })
    }

    /// Whether a stray quote has made one cell of the rows below it. An address on several lines has fewer delimiters.
    fn has_swallowed_rows(&self, row: &StringRecord) -> bool {
        let is_row =
            |line: &str| line.bytes().filter(|byte| *byte == self.delimiter).count() + 1 >= self.width;
        row.as_slice().ends_with(END) || row.iter().any(|cell| cell.lines().skip(1).any(is_row))
    }
}

fn lines_before(text: &str, byte: usize) -> usize {
    text.split_at(byte).0.lines().count()
}

fn follows_a_gap(text: &str, line: usize) -> bool {
    text.lines().nth(line.saturating_sub(2)).is_some_and(|above| trimmed(above).is_empty())
}

/// The reader leaves the quotes on a cell that starts with a space, as in `a, "b"`.
fn unquoted(cell: &str) -> &str {
    let inner = cell.strip_prefix(' ').and_then(|cell| trimmed(cell).strip_prefix('"')?.strip_suffix('"'));
    inner.unwrap_or(cell)
}
