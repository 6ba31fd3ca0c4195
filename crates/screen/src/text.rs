//! Runs the finders over one text, and masks what they find.

use std::borrow::Cow;

use crate::field::Field;
use crate::fold::Folded;
use crate::word::{after, between};
use crate::{Kind, Kinds, email, iban, number, secret};

/// Where some personal data is, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub kind: Kind,
    pub start: usize,
    pub end: usize,
}

/// The personal data and secrets in `text`, in order and without overlaps.
///
/// `field` is the name under which the text stands, if any: `phone` makes a bare number a phone's.
pub fn spans(text: &str, field: Option<&str>) -> Vec<Span> {
    find(text, field.map(Field::of).unwrap_or_default(), Kinds::NONE)
}

/// `text` with each span replaced by its kind in brackets, such as `[email]`. Borrowed if it is clean.
pub fn mask_text<'a>(text: &'a str, field: Option<&str>) -> Cow<'a, str> {
    let found = spans(text, field);
    if found.is_empty() { Cow::Borrowed(text) } else { Cow::Owned(replace(text, &found)) }
}

pub(crate) fn replace(text: &str, spans: &[Span]) -> String {
    let mut masked = String::with_capacity(text.len());
    let mut copied_to = 0;
    for span in spans {
        masked.push_str(between(text, copied_to, span.start));
        span.kind.push_mask(&mut masked);
        copied_to = span.end;
    }
    masked + after(text, copied_to)
}

pub(crate) fn find(text: &str, field: Field, keep: Kinds) -> Vec<Span> {
    if let Some(kind) = field.kind_of(text).filter(|kind| !keep.contains(*kind)) {
        return vec![Span { kind, start: 0, end: text.len() }];
    }
    if is_opaque_id(text.as_bytes()) || (!field.speaks_for_numbers() && is_short_number(text.as_bytes())) {
        return Vec::new();
    }
    let mut found = match Folded::of(text) {
        None => find_folded(text, field),
        Some(folded) => {
            let unfold =
                |span: Span| Span { start: folded.origin(span.start), end: folded.origin(span.end), ..span };
            find_folded(&folded.text, field).into_iter().map(unfold).collect()
        }
    };
    found.retain(|span| !keep.contains(span.kind));
    found
}

fn find_folded(text: &str, field: Field) -> Vec<Span> {
    let (mut digits, mut spaces, mut marks) = (0, 0, 0);
    for byte in text.bytes() {
        digits += usize::from(byte.is_ascii_digit());
        spaces += usize::from(byte == b' ');
        marks += usize::from(!byte.is_ascii_alphanumeric() && !matches!(byte, b'-' | b'_' | b'.'));
    }
    let mut found = Vec::new();
    if marks > 0 || text.len() >= secret::BARE_BYTES_MIN {
        secret::find(text, &mut found);
    }
    if marks > 0 {
        email::find(text, &mut found);
    }
    if digits >= iban::DIGITS_MIN && text.len() >= iban::CHARS_MIN {
        iban::find(text, field, &mut found);
    }
    if digits >= number::DIGITS_MIN {
        number::find(text, field, &mut found);
    }
    if spaces >= number::spelled::SPACES_MIN {
        number::spelled::find(text, field, &mut found);
    }
    merge(&mut found);
    found
}

/// Joins spans that overlap, under the kind of the first and longest.
fn merge(spans: &mut Vec<Span>) {
    // Each finder's spans are in order already, and this sort merges such runs in linear time.
    spans.sort_by_key(|span| (span.start, std::cmp::Reverse(span.end)));
    spans.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
            // In `user:password@host` it must not pass for an address that a policy keeps.
            if next.kind == Kind::Secret && next.start == kept.start {
                kept.kind = Kind::Secret;
            }
        }
        overlaps
    });
}

/// An amount, or an id such as `A-1042`: too short for any form, and with no word to be a cue.
fn is_short_number(text: &[u8]) -> bool {
    let (digits, signs_max) = match text {
        [letter, b'-', digits @ ..] if letter.is_ascii_alphabetic() => (digits, 0),
        _ => (text, 1),
    };
    digits.len() <= 10
        && digits.iter().all(|byte| byte.is_ascii_digit() || *byte == b'.')
        && digits.iter().filter(|byte| **byte == b'.').count() <= signs_max
}

/// A UUID or a hash, which most ids are.
fn is_opaque_id(text: &[u8]) -> bool {
    match text.len() {
        32 | 40 | 64 => text.iter().all(u8::is_ascii_hexdigit),
        UUID_BYTES => starts_with_uuid(text),
        _ => false,
    }
}

pub(crate) const UUID_BYTES: usize = 36;

pub(crate) fn starts_with_uuid(text: &[u8]) -> bool {
    let fits = |(at, byte): (usize, &u8)| match at {
        8 | 13 | 18 | 23 => *byte == b'-',
        _ => byte.is_ascii_hexdigit(),
    };
    text.get(8) == Some(&b'-') && text.get(..UUID_BYTES).is_some_and(|id| id.iter().enumerate().all(fits))
}
