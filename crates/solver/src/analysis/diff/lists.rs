//! The differences in how two policies declare a list. Calls are compared over every content that it can have.

use std::cmp::Ordering;
use std::time::Duration;

use mitr_policy::{List, Policy};

use super::{Change, Finding, ToolDiff};

pub(super) fn compare(old: &Policy, new: &Policy) -> Option<ToolDiff> {
    let both = old.lists().iter().filter_map(|was| Some((was, new.list(&was.name)?)));
    let findings: Vec<_> =
        both.flat_map(|(was, is)| [keys(was, is), column(was, is), age(was, is)]).flatten().collect();
    (!findings.is_empty()).then(|| ToolDiff::new("(lists)", findings))
}

fn keys(was: &List, is: &List) -> Option<Finding> {
    let reason = format!("list `{}` has other `keys`, and is unknown until it is loaded again", is.name);
    (was.keys != is.keys).then(|| Finding::new(Change::Undecided, reason))
}

/// The next load of the same file would give it other rows.
fn column(was: &List, is: &List) -> Option<Finding> {
    let reason = format!("list `{}` is read from another `column`", is.name);
    (was.column != is.column).then(|| Finding::new(Change::Undecided, reason))
}

fn age(was: &List, is: &List) -> Option<Finding> {
    let (change, word) = match is.max_age.unwrap_or(Duration::MAX).cmp(&was.max_age.unwrap_or(Duration::MAX))
    {
        Ordering::Equal => return None,
        Ordering::Greater => (Change::Looser, "later"),
        Ordering::Less => (Change::Stricter, "sooner"),
    };
    Some(Finding::new(change, format!("list `{}` goes out of date {word}", is.name)))
}
