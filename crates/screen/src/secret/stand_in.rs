//! Values that stand where a secret could, and are none.

use crate::Kind;
use crate::word::is_one_of;

const SCHEMES: [&str; 3] = ["bearer", "basic", "token"];
const KEYWORDS: [&str; 9] = ["true", "false", "yes", "no", "on", "off", "none", "null", "undefined"];
const KEY_FILE_ENDINGS: [&str; 10] =
    ["pem", "key", "p12", "json", "txt", "yaml", "yml", "toml", "env", "ini"];
/// A key in base64 can start with a slash too, but has more capitals than a path.
const PATH_CAPITALS_MAX: usize = 5;

/// Whether all of `value` is a variable, a template's slot, a mask or a keyword.
pub(crate) fn is_stand_in(value: &str) -> bool {
    let value = value.trim();
    let (scheme, rest) = value.split_once(' ').unwrap_or((value, ""));
    let value = if is_one_of(scheme, &SCHEMES) { rest } else { value };
    let is_between = |opening, closing| value.starts_with(opening) && value.ends_with(closing);
    let is_name = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_-. ".contains(&byte));
    let is_slot = |opening, closing| {
        value.strip_prefix(opening).and_then(|rest: &str| rest.strip_suffix(closing)).is_some_and(is_name)
    };
    value.bytes().all(|byte| byte == b'*')
        || Kind::from_mask(value).is_some()
        || is_one_of(value, &KEYWORDS)
        || value.strip_prefix('$').is_some_and(is_variable)
        || [("${", "}"), ("$(", ")"), ("{{", "}}")].into_iter().any(|(a, b)| is_between(a, b))
        || [("{", "}"), ("<", ">"), ("%", "%")].into_iter().any(|(a, b)| is_slot(a, b))
}

/// The same of a word in a text, which may be only the start of a slot such as `${{ secrets.KEY }}`.
pub(super) fn opens_stand_in(word: &str) -> bool {
    word.starts_with(['{', '<', '[', '*'])
        || word.starts_with("${")
        || word.starts_with("$(")
        || is_stand_in(word)
}

/// Written like `DB_PASSWORD`.
pub(crate) fn is_variable(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_uppercase())
        && name.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
        && (name.contains('_') || !name.contains(|c: char| c.is_ascii_digit()))
}

/// Whether `value` names the file that holds a secret.
pub(crate) fn is_path(value: &str) -> bool {
    let is_rooted = ["/", "./", "../", "~/", "@/", "file:"].iter().any(|root| value.starts_with(root));
    let has_ending = value.rsplit_once('.').is_some_and(|(_, ending)| KEY_FILE_ENDINGS.contains(&ending));
    has_ending || (is_rooted && value.bytes().filter(u8::is_ascii_uppercase).count() <= PATH_CAPITALS_MAX)
}

/// Whether `next` reads as one more name in a list such as `["Authorization", "Content-Type"]`.
pub(crate) fn is_another_name(name: &str, next: &str) -> bool {
    let style = |word: &str| (word.starts_with(char::is_uppercase), word.contains(char::is_lowercase));
    let is_worded =
        next.chars().all(|c| c.is_alphabetic() || "_-".contains(c) || (c == ' ' && name.contains(c)));
    (is_worded && style(name) == style(next)) || (is_variable(name) && is_variable(next))
}
