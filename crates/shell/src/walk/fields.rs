//! Braces, splitting and globs, on a text in which the unquoted characters that matter have been marked.

use super::{WORD_FUEL, Walk};
use crate::Step;
use crate::word::{ANY, NOT_DOT, NUMBER, ONE, UNKNOWN};

pub const SPLIT: char = '\x05';
/// Quotes stood here, so the word stays even if it is empty.
pub const KEEP: char = '\x06';
const OPEN: char = '\x0e';
const COMMA: char = '\x0f';
const CLOSE: char = '\x10';
const LEFT: char = '\x11';
const RIGHT: char = '\x12';

/// A longer range is taken as any number.
const MAX_RANGE: u64 = 16;

/// Braces count only in the command's own text, and blanks only in a variable's value.
pub fn unquoted(character: char, is_literal: bool) -> char {
    match character {
        '*' => ANY,
        '?' => ONE,
        '[' => LEFT,
        ']' => RIGHT,
        '{' if is_literal => OPEN,
        ',' if is_literal => COMMA,
        '}' if is_literal => CLOSE,
        ' ' | '\t' | '\n' => SPLIT,
        _ => character,
    }
}

fn unmarked(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|it| *it != KEEP).map(|character| match character {
        OPEN => '{',
        COMMA => ',',
        CLOSE => '}',
        LEFT => '[',
        RIGHT => ']',
        _ => character,
    })
}

impl Walk<'_> {
    pub(super) fn fields(&mut self, marked: String, fields: &mut Vec<String>) -> Step<()> {
        let mut waiting = vec![marked];
        while let Some(text) = waiting.pop() {
            let Some((head, after)) = text.split_once(CLOSE) else {
                fields.extend(text.split(SPLIT).filter(|field| !field.is_empty()).map(with_classes));
                continue;
            };
            let (before, choices) = match head.rsplit_once(OPEN) {
                Some((before, inside)) => (before, choices(inside)),
                // Bash reads `{a},b}` as `a}` and `b`.
                None if head.contains(COMMA) => ("", vec![UNKNOWN.into()]),
                None => (head, vec!["}".into()]),
            };
            for choice in choices.iter().rev() {
                self.spend(WORD_FUEL + text.len())?;
                waiting.push([before, choice, after].concat());
            }
        }
        Ok(())
    }
}

fn choices(inside: &str) -> Vec<String> {
    if inside.contains(COMMA) {
        return inside.split(COMMA).map(String::from).collect();
    }
    let Some((first, last)) = inside.split_once("..") else { return vec![format!("{{{inside}}}")] };
    let is_plain = |number: &str| number.parse::<u64>().ok().filter(|it| it.to_string() == number);
    match (is_plain(first), is_plain(last), first.as_bytes(), last.as_bytes()) {
        (Some(first), Some(last), ..) if first <= last && last - first < MAX_RANGE => {
            (first..=last).map(|number| number.to_string()).collect()
        }
        _ if inside.chars().all(|it| it.is_ascii_digit() || ".-".contains(it)) => vec![NUMBER.into()],
        (.., &[first @ b'a'..=b'z'], &[last @ b'a'..=b'z']) if first <= last => {
            (first..=last).map(|letter| char::from(letter).into()).collect()
        }
        _ => vec![UNKNOWN.into()],
    }
}

/// Reads each `[…]` as any one character.
fn with_classes(field: &str) -> String {
    let (mut word, mut rest) = (String::with_capacity(field.len()), field);
    while let Some((before, class, after)) = first_class(rest) {
        word.extend(unmarked(before));
        let may_be_dot = class.contains('-') || class.contains('.') != class.starts_with(['!', '^']);
        word.push(match class {
            _ if class.contains(['/', LEFT, UNKNOWN]) => UNKNOWN,
            _ if may_be_dot => ONE,
            _ => NOT_DOT,
        });
        rest = after;
    }
    word.extend(unmarked(rest));
    word
}

fn first_class(text: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = text.split_once(LEFT)?;
    // A bracket that comes first is one of the class's characters.
    let members = rest.strip_prefix(['!', '^']).unwrap_or(rest);
    let (_, after) = members.strip_prefix(RIGHT).unwrap_or(members).split_once(RIGHT)?;
    Some((before, rest.split_at(rest.len() - after.len()).0, after))
}
