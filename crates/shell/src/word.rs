//! An expanded word is a text in which control characters stand for what only running the command would tell.
//! A command that holds one of them itself is not read.

/// Any text at all.
pub const UNKNOWN: char = '\0';
pub const UNKNOWN_WORD: &str = "\0";
/// Any run of characters in a file's name. Twice, it also crosses folders.
pub const ANY: char = '\x01';
pub const ANY_NAME: &str = "\x01";
pub const ONE: char = '\x02';
/// One character that is no dot, so that `.[!.]*` is not taken for `..`.
pub const NOT_DOT: char = '\x03';
pub const NUMBER: char = '\x04';

const SHOWN_CHARACTERS: usize = 100;

/// The characters above, and those that expansion uses while it works.
pub fn is_reserved(character: char) -> bool {
    matches!(character, '\0'..='\x06' | '\x0e'..='\x12')
}

pub fn is_exact(word: &str) -> bool {
    !word.bytes().any(|byte| char::from(byte) <= NUMBER)
}

pub fn is_glob(word: &str) -> bool {
    word.contains([ANY, ONE, NOT_DOT])
}

pub fn is_unknown(word: &str) -> bool {
    word.contains(UNKNOWN)
}

pub fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// Splits off the characters at the start that pass the test.
pub fn span(text: &str, test: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|character| !test(character)).unwrap_or(text.len()))
}

/// The name and value of `NAME=VALUE`.
pub fn assignment(word: &str) -> Option<(&str, &str)> {
    let (name, rest) = span(word, is_name_character);
    Some((name, rest.strip_prefix('=')?)).filter(|_| name.starts_with(|first: char| !first.is_ascii_digit()))
}

pub fn base_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
}

fn spelling(character: char) -> char {
    match character {
        UNKNOWN => '…',
        ANY | NUMBER => '*',
        ONE | NOT_DOT => '?',
        _ => character,
    }
}

/// With `*` and `?` for its wildcards.
pub fn spelt(word: &str) -> String {
    word.chars().map(spelling).collect()
}

/// One short line, which is safe to show in a terminal.
pub fn shown(text: impl IntoIterator<Item = char>) -> String {
    let mut line = String::new();
    for (count, character) in text.into_iter().map(spelling).enumerate() {
        if count == SHOWN_CHARACTERS || character == '\n' {
            line.push('…');
            break;
        }
        let turns_text = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        line.push(if character.is_control() || turns_text { ' ' } else { character });
    }
    line
}
