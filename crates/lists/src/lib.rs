//! A list's keys: their normal forms, and reading them from CSV or lines.
//!
//! A rule and the loader share [`Keys`], so that a call's value and a file's cell meet in one spelling.

mod keys;
mod read;
mod table;
#[cfg(test)]
mod tests;

pub use keys::Keys;
use mitr_format::Row;
pub use read::{Contents, Error, Layout, ROWS_MAX, read};

/// What to add to `old`, and what to remove from it, to make it `new`. Both are in order.
pub fn changes(old: &[Row], new: &[Row]) -> [Vec<Row>; 2] {
    let lacking = |from: &[Row], all: &[Row]| {
        all.iter().filter(|row| from.binary_search(row).is_err()).copied().collect()
    };
    [lacking(old, new), lacking(new, old)]
}
