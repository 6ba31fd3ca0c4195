//! Tells source code from a secret, after a name such as `password`.

use super::stand_in::{is_stand_in, is_variable};
use crate::field::last_word;
use crate::findings::Reach;
use crate::word::{after, before, is_one_of, leading, trailing};

/// How far back a call's opening bracket is looked for.
const CALL_CHARS_MAX: usize = 200;
/// The last words of variables and types that hold secrets.
const HOLDERS: [&str; 14] = [
    "password",
    "passwd",
    "passphrase",
    "pass",
    "pwd",
    "pw",
    "secret",
    "token",
    "key",
    "credential",
    "credentials",
    "hash",
    "type",
    "types",
];
const OBJECTS: [&str; 12] =
    ["self", "this", "cls", "args", "opts", "options", "config", "cfg", "settings", "env", "process", "var"];

/// `name`, `sign` and `value` as they follow `head`.
pub(super) struct Assignment<'a> {
    pub(super) head: &'a str,
    pub(super) name: &'a str,
    pub(super) sign: &'a str,
    pub(super) value: &'a str,
    /// The text from the value's start on.
    pub(super) rest: &'a str,
}

impl Assignment<'_> {
    /// Where a value with no quotes is masked; `None` if it is plainly code.
    pub(super) fn bare_reach(&self) -> Option<Reach> {
        let word = leading(self.value, usize::MAX, |c| c.is_ascii_alphanumeric() || c == '_' || c == '.');
        let (tail, word) = (after(self.rest, word.len()), word.trim_end_matches('.'));
        let is_expression = word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && after(self.value, word.len()).chars().all(|c| ")]}:?.`".contains(c));
        if !is_expression {
            let is_generic = tail.starts_with('<') && word.starts_with(char::is_uppercase);
            return Some(Reach::journal_only_if(is_generic && self.sign == ": "));
        }
        let is_holder =
            |word: &str| word.ends_with(char::is_alphabetic) && is_one_of(last_word(word), &HOLDERS);
        let is_member =
            word.split_once('.').is_some_and(|(object, _)| OBJECTS.contains(&object) || is_holder(word));
        let is_operator = self.sign.contains("==") || self.sign.contains("::");
        let is_argument = self.is_argument(tail);
        if is_member || is_stand_in(word) || (is_argument && word == self.name) {
            return None;
        }
        let has_digit = word.contains(|c: char| c.is_ascii_digit());
        let may_be_variable = if is_argument {
            !has_digit || is_holder(word.trim_end_matches(|c: char| c.is_ascii_digit()))
        } else if self.sign == "=" {
            // A shell's variable and a URL's parameter hold the word itself.
            !is_variable(self.name) && !self.head.ends_with(['?', '&', '-']) && is_holder(word)
        } else {
            is_holder(word) || word.starts_with('_')
        };
        Some(Reach::journal_only_if(may_be_variable || is_operator))
    }

    /// Whether this is one of a call's arguments, also on a line of its own.
    fn is_argument(&self, tail: &str) -> bool {
        let indent = trailing(self.head, CALL_CHARS_MAX, char::is_whitespace);
        let earlier = before(self.head, self.head.len() - indent.len());
        let is_listed = earlier.ends_with(['(', ',']) && (tail.starts_with(')') || self.is_in_brackets());
        let starts_line = indent.contains('\n') || earlier.is_empty();
        self.sign.trim() == "=" && (is_listed || (starts_line && tail.starts_with([',', ')'])))
    }

    pub(super) fn is_in_brackets(&self) -> bool {
        let mut depth = 0;
        self.head.bytes().rev().take(CALL_CHARS_MAX).any(|byte| {
            depth += i32::from(byte == b')') - i32::from(byte == b'(');
            depth < 0
        })
    }

    /// Where a value after `quote` is masked; `None` if that quote closes a string, as in `input("Password: ")`.
    pub(super) fn quoted_reach(&self, quote: char) -> Option<Reach> {
        let value = self.value;
        let goes_on = value.starts_with([')', ',', ';', '}', ']'])
            || ["+ ", ". ", "% "].iter().any(|sign| value.starts_with(sign));
        let is_closed = after(self.rest, value.len()).starts_with(quote);
        if goes_on && (!is_closed || value.contains(' ')) {
            return None;
        }
        let is_sample = is_one_of(leading(value, 4, |_| true), &["your"])
            || value.ends_with("...")
            || is_one_of(value.trim_end_matches('?'), &["string"])
            || (is_variable(value) && is_one_of(last_word(value), &HOLDERS) && value.contains('_'));
        Some(Reach::journal_only_if(goes_on || is_sample || value.starts_with('+') && value.ends_with('+')))
    }
}
