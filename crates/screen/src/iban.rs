//! International bank account numbers (ISO 13616).

use crate::Kind;
use crate::cue::{Context, Cue};
use crate::field::Field;
use crate::findings::{Findings, Reach};

pub(crate) const CHARS_MIN: usize = 15;
pub(crate) const DIGITS_MIN: usize = 6;
const GAP_BYTES_MAX: usize = 3;

/// Each length, and the countries whose numbers have it.
const LENGTHS: [(usize, &str); 18] = [
    (15, "NO"),
    (16, "BE"),
    (18, "DK FI FK FO GL NL SD"),
    (19, "MK SI"),
    (20, "AT BA EE KZ LT LU MN XK"),
    (21, "CH HR LI LV"),
    (22, "BG BH CR DE GB GE IE ME RS VA"),
    (23, "AE GI IL IQ OM SO TL"),
    (24, "AD CZ ES MD PK RO SA SE SK TN VG"),
    (25, "LY PT ST"),
    (26, "IS TR"),
    (27, "BI DJ FR GR IT MC MR SM"),
    (28, "AL AZ BY CY DO GT HN HU LB NI PL SV"),
    (29, "BR EG PS QA UA"),
    (30, "JO KW MU YE"),
    (31, "MT SC"),
    (32, "LC"),
    (33, "RU"),
];

/// How many characters a country's IBANs have. `country` is in capitals.
pub fn iban_length(country: [u8; 2]) -> Option<usize> {
    let has = |all: &str| all.as_bytes().chunks(3).any(|one| one.starts_with(&country));
    LENGTHS.iter().find(|(_, all)| has(all)).map(|(length, _)| *length)
}

pub(crate) fn find(text: &str, field: Field, found: &mut Findings) {
    let bytes = text.as_bytes();
    let mut context = Context::new(text, field.as_cue());
    for (start, head) in bytes.windows(4).enumerate() {
        let &[a, b, b'0'..=b'9', b'0'..=b'9'] = head else { continue };
        if !a.is_ascii_alphabetic() || !b.is_ascii_alphabetic() || !starts_word(bytes, start) {
            continue;
        }
        let country = [a.to_ascii_uppercase(), b.to_ascii_uppercase()];
        let Some(written) = iban_length(country).and_then(|length| take(bytes.get(start..)?, length)) else {
            continue;
        };
        context.advance(start);
        // Its country's length, in capitals and in fours, is no accident.
        let is_printed = written.get(..2) == Some(&country)
            && written.chunks(5).all(|four| four.get(4).is_none_or(|gap| *gap == b' '))
            && written.iter().filter(|byte| byte.is_ascii_digit()).count() * 2 >= written.len();
        if is_printed || checksum_holds(written) || context.within(Cue::Iban, 4) {
            found.push(Kind::Iban, start..start + written.len(), Reach::Everywhere);
        }
    }
}

fn starts_word(text: &[u8], at: usize) -> bool {
    match text.get(..at).unwrap_or_default() {
        [.., b'\\', _] | [.., b'I', b'B', b'A', b'N'] | [] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
    }
}

/// The start of `text` that holds `length` letters and digits, if a word ends there.
fn take(text: &[u8], length: usize) -> Option<&[u8]> {
    let (mut taken, mut gap) = (0, 0);
    for (at, byte) in text.iter().enumerate() {
        match byte {
            _ if byte.is_ascii_alphanumeric() => (taken, gap) = (taken + 1, 0),
            b' ' | b'-' | b'.' if gap < GAP_BYTES_MAX => gap += 1,
            _ => return None,
        }
        if taken == length {
            return text.get(..=at).filter(|_| !text.get(at + 1).is_some_and(u8::is_ascii_alphanumeric));
        }
    }
    None
}

fn checksum_holds(written: &[u8]) -> bool {
    let values = written.iter().filter_map(|byte| char::from(*byte).to_digit(36));
    let rotated = values.clone().skip(4).chain(values.take(4));
    rotated.fold(0, |rest, value| (rest * if value < 10 { 10 } else { 100 } + value) % 97) == 1
}
