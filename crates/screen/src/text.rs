//! Runs the finders over one text, and masks what they find.

use std::borrow::Cow;

use crate::field::Field;
use crate::findings::{Findings, Span, Use};
use crate::fold::Folded;
use crate::word::{after, between};
use crate::{Kinds, email, iban, number, secret};

/// The personal data and secrets in `text`, in order and without overlaps, as the journal withholds them.
///
/// `field` is the name under which the text stands, if any: `phone` makes a bare number a phone's.
pub fn spans(text: &str, field: Option<&str>) -> Vec<Span> {
    spans_for(Use::Journal, text, field)
}

/// [`spans`], for either use.
pub fn spans_for(usage: Use, text: &str, field: Option<&str>) -> Vec<Span> {
    find(text, field.map(Field::of).unwrap_or_default(), Kinds::NONE, usage)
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

pub(crate) fn find(text: &str, field: Field, keep: Kinds, usage: Use) -> Vec<Span> {
    if let Some(kind) = field.kind_of(text, usage).filter(|kind| !keep.contains(*kind)) {
        return vec![Span { kind, start: 0, end: text.len() }];
    }
    if is_opaque_id(text.as_bytes()) || (!field.speaks_for_numbers() && is_short_number(text.as_bytes())) {
        return Vec::new();
    }
    let mut found = match Folded::of(text) {
        None => find_folded(text, field, usage),
        Some(folded) => {
            let unfold =
                |span: Span| Span { start: folded.origin(span.start), end: folded.origin(span.end), ..span };
            find_folded(&folded.text, field, usage).into_iter().map(unfold).collect()
        }
    };
    found.retain(|span| !keep.contains(span.kind));
    found
}

fn find_folded(text: &str, field: Field, usage: Use) -> Vec<Span> {
    let (mut digits, mut spaces, mut marks) = (0, 0, 0);
    for byte in text.bytes() {
        digits += usize::from(byte.is_ascii_digit());
        spaces += usize::from(byte == b' ');
        marks += usize::from(!byte.is_ascii_alphanumeric() && !matches!(byte, b'-' | b'_' | b'.'));
    }
    let mut found = Findings::new(usage);
    if marks > 0 || text.len() >= secret::BARE_BYTES_MIN {
        secret::find(text, &mut found);
    }
    if marks > 0 {
        email::find(text, field, &mut found);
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
    found.merged()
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
