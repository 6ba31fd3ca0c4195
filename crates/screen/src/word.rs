//! Slicing and word helpers that neither allocate nor panic.

use std::ops::Range;

/// The text before byte `at`; empty if `at` is no character boundary.
pub(crate) fn before(text: &str, at: usize) -> &str {
    text.get(..at).unwrap_or_default()
}

/// The text from byte `at` on; empty if `at` is no character boundary.
pub(crate) fn after(text: &str, at: usize) -> &str {
    text.get(at..).unwrap_or_default()
}

pub(crate) fn between(text: &str, start: usize, end: usize) -> &str {
    text.get(start..end).unwrap_or_default()
}

/// The longest start of `text`, of at most `chars_max` characters, that are all `wanted`.
pub(crate) fn leading(text: &str, chars_max: usize, wanted: impl Fn(char) -> bool) -> &str {
    before(text, text.chars().take(chars_max).take_while(|c| wanted(*c)).map(char::len_utf8).sum())
}

/// The longest end of `text`, of at most `chars_max` characters, that are all `wanted`.
pub(crate) fn trailing(text: &str, chars_max: usize, wanted: impl Fn(char) -> bool) -> &str {
    let length: usize =
        text.chars().rev().take(chars_max).take_while(|c| wanted(*c)).map(char::len_utf8).sum();
    after(text, text.len() - length)
}

/// Whether `word` is in `list`, in any case of its ASCII letters.
pub(crate) fn is_one_of(word: &str, list: &[&str]) -> bool {
    list.iter().any(|listed| listed.eq_ignore_ascii_case(word))
}

pub(crate) fn is_cyrillic(c: char) -> bool {
    ('\u{400}'..='\u{4ff}').contains(&c)
}

/// A letter of a script that puts spaces between words. Chinese text touches its numbers.
pub(crate) fn is_letter(c: char) -> bool {
    c.is_ascii_alphabetic() || is_cyrillic(c) || (('\u{c0}'..'\u{590}').contains(&c) && c.is_alphabetic())
}

/// Where the runs of letters are.
pub(crate) fn words(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + after(text, end).find(is_letter)?;
        end = start + leading(after(text, start), usize::MAX, is_letter).len();
        Some(start..end)
    })
}

/// The start of a word in lower case, with `ё` as `е`. Other scripts than Latin and Russian stay as they are.
#[derive(Clone, Copy, Default)]
pub(crate) struct Lower {
    bytes: [u8; 32],
    length: usize,
}

impl Lower {
    pub(crate) fn of(word: &str) -> Self {
        let mut lower = Self::default();
        for c in word.chars() {
            let c = match c {
                'Ё' | 'ё' => 'е',
                'А'..='Я' => char::from_u32(u32::from(c) + 0x20).unwrap_or(c),
                _ => c.to_ascii_lowercase(),
            };
            let Some(room) = lower.bytes.get_mut(lower.length..lower.length + c.len_utf8()) else { break };
            lower.length += c.encode_utf8(room).len();
        }
        lower
    }

    pub(crate) fn as_str(&self) -> &str {
        self.bytes.get(..self.length).and_then(|bytes| str::from_utf8(bytes).ok()).unwrap_or_default()
    }
}

/// Whether `word` begins with `stem`, give or take one wrong, missing, extra or swapped letter.
pub(crate) fn begins_nearly(word: &str, stem: &str) -> bool {
    let common: usize =
        word.chars().zip(stem.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum();
    let (word, stem) = (after(word, common), after(stem, common));
    let (mut word_rest, mut stem_rest) = (word.chars(), stem.chars());
    let (typed, meant) = (word_rest.next(), stem_rest.next());
    word_rest.as_str().starts_with(stem_rest.as_str())
        || word.starts_with(stem_rest.as_str())
        || word_rest.as_str().starts_with(stem)
        || (word_rest.next() == meant
            && stem_rest.next() == typed
            && word_rest.as_str().starts_with(stem_rest.as_str()))
}
