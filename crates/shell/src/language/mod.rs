//! Readers of the small languages that programs take as arguments. Each says what the code uses, in the catalogue's
//! roles, or `None` if it may run a command or cannot be read.

mod awk;
mod inline;
mod sed;

pub use awk::awk;
pub use inline::{Call, calls};
pub use sed::sed;

use crate::Effect;
use crate::catalogue::Role;
use crate::word::is_name_character;

type Uses<'a> = Option<Vec<(Role, &'a str)>>;

const QUERIES: [&str; 12] = [
    "select", "with", "show", "explain", "describe", "desc", "values", "table", "pragma", "ping", "info",
    "use",
];
const CHANGES: [&str; 19] = [
    "insert",
    "update",
    "delete",
    "merge",
    "drop",
    "truncate",
    "alter",
    "create",
    "grant",
    "revoke",
    "into",
    "copy",
    "exec",
    "execute",
    "setval",
    "writefile",
    "lo_export",
    "load_extension",
    "pg_terminate_backend",
];
const LISTINGS: [&str; 9] =
    [".tables", ".schema", ".indexes", ".mode", ".headers", ".dump", "\\d", "\\l", "\\x"];

/// Only queries pass. Quotes are not read, so a quoted word can make a query look like a change but never hide one.
pub fn sql(code: &str) -> Uses<'_> {
    let code = code.to_ascii_lowercase();
    let is_meta = |line: &&str| line.starts_with(['.', '\\']);
    let (meta, plain): (Vec<_>, Vec<_>) = code.lines().map(str::trim).partition(is_meta);
    let is_listing = |line: &&str| {
        LISTINGS
            .iter()
            .filter_map(|it| line.strip_prefix(it))
            .any(|rest| !rest.contains(['\\', '`', ';', '|']))
    };
    let plain = plain.join("\n");
    let is_query = |statement: &str| {
        let mut words = statement.split(|it| !is_name_character(it)).filter(|word| !word.is_empty());
        words.next().is_none_or(|first| QUERIES.contains(&first))
            && words.all(|word| !CHANGES.contains(&word))
    };
    let only_asks = meta.iter().all(is_listing) && !plain.contains('\\') && plain.split(';').all(is_query);
    Some(if only_asks { Vec::new() } else { vec![(Role::Has(Effect::Discard), "")] })
}

/// The files of a patch in Codex's form.
pub fn patch(code: &str) -> Uses<'_> {
    let headers = code.lines().filter_map(|line| line.trim().strip_prefix("*** ")?.split_once(": "));
    let role = |action| if action == "Delete File" { Role::Delete } else { Role::Write };
    Some(headers.map(|(action, path)| (role(action), path.trim())).collect())
}

/// What follows the first `end` that no backslash escapes.
fn after(text: &str, end: char) -> Option<&str> {
    let mut characters = text.chars();
    loop {
        match characters.next()? {
            found if found == end => return Some(characters.as_str()),
            '\\' => _ = characters.next(),
            _ => {}
        }
    }
}

/// The same for a regular expression, in which `end` may also stand in brackets.
fn after_pattern(text: &str, end: char) -> Option<&str> {
    let mut characters = text.chars();
    loop {
        match characters.next()? {
            found if found == end => return Some(characters.as_str()),
            '\\' => _ = characters.next(),
            '[' => characters = after_brackets(characters.as_str())?.chars(),
            _ => {}
        }
    }
}

fn after_brackets(text: &str) -> Option<&str> {
    let text = text.strip_prefix('^').unwrap_or(text);
    let mut rest = text.strip_prefix(']').unwrap_or(text);
    loop {
        let (inside, after) = rest.split_once(']')?;
        if !(inside.ends_with(':') && inside.contains("[:")) {
            return Some(after);
        }
        rest = after;
    }
}
