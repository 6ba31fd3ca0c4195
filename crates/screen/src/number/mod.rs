//! Personal data that is a number: cards, phones and the numbers of documents.
//!
//! Digits are read as runs of groups. A stretch of a run is personal data by its form, or by its length and a cue.

mod by_cue;
mod by_form;
mod candidate;
mod checksum;
mod honest;
mod run;
pub(crate) mod spelled;
mod time;

use std::ops::Range;

use self::candidate::Candidate;
use self::run::{Group, Run};
use crate::Kind;
use crate::cue::{Context, Cue};
use crate::field::Field;
use crate::findings::{Findings, Reach};
use crate::text::{UUID_BYTES, starts_with_uuid};
use crate::word::{after, before, leading, trailing};

/// A passport's series is the shortest.
pub(crate) const DIGITS_MIN: usize = 4;
/// A bank account is the longest.
const DIGITS_MAX: usize = 20;

pub(crate) fn find(text: &str, field: Field, found: &mut Findings) {
    let mut context = Context::new(text, field.as_cue());
    let mut at = 0;
    while let Some(start) = next_digit(text.as_bytes(), at) {
        let clock_end = time::clock_length(after(text, start)).map(|length| start + length);
        if let Some(end) = clock_end.or_else(|| inside_row(text, start, &mut context)) {
            at = end;
            continue;
        }
        let run = Run::read(text, start);
        let groups = run.groups();
        at = groups.first().map_or(text.len(), |group| group.end);
        if let Some(end) = run.date_end(text) {
            at = end;
        } else if let Some(place) = lettered_passport(text, start, &mut context) {
            at = place.end;
            found.push(Kind::Passport, place, Reach::Everywhere);
        } else if let Some((number, kind)) = longest(text, groups, &mut context)
            && let Some(reach) = honest::reach(&number, kind, field, &context)
        {
            let place = place(&number, kind);
            at = place.end;
            found.push(kind, place, reach);
        }
    }
}

/// Where the group ends, if it is in the middle of a row such as `3 14 1 5`. No form starts there.
fn inside_row(text: &str, start: usize, context: &mut Context) -> Option<usize> {
    let [.., b'0'..=b'9', sign @ (b' ' | b'-')] = before(text, start).as_bytes() else { return None };
    let small_group = |at: usize| match text.as_bytes().get(at..)? {
        [b'0'..=b'9', next, ..] if next == sign => Some(at + 1),
        [b'0'..=b'9', b'0'..=b'9', next, ..] if next == sign => Some(at + 2),
        _ => None,
    };
    let end = small_group(start).filter(|end| small_group(end + 1).is_some())?;
    context.advance(start);
    context.is_silent().then_some(end)
}

/// The next digit that is not in a UUID.
fn next_digit(text: &[u8], mut at: usize) -> Option<usize> {
    loop {
        let rest = text.get(at..)?;
        if starts_with_uuid(rest) {
            at += UUID_BYTES;
        } else if rest.first()?.is_ascii_digit() {
            return Some(at);
        } else {
            at += 1;
        }
    }
}

/// Many countries mix capitals into a passport's number. `digit` is somewhere in it.
fn lettered_passport(text: &str, digit: usize, context: &mut Context) -> Option<Range<usize>> {
    let is_inside = |c: char| c.is_ascii_alphanumeric();
    let start = digit - trailing(before(text, digit), 10, is_inside).len();
    let word = leading(after(text, start), 12, is_inside);
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    let capitals = word.bytes().filter(u8::is_ascii_uppercase).count();
    if !(7..=11).contains(&word.len())
        || digits < DIGITS_MIN
        || capitals == 0
        || digits + capitals < word.len()
    {
        return None;
    }
    context.advance(start);
    context.standing(Cue::Passport, 4).map(|_| start..start + word.len())
}

/// The longest start of `groups` that is personal data. A form outranks a cue.
fn longest<'a>(text: &'a str, groups: &'a [Group], context: &mut Context) -> Option<(Candidate<'a>, Kind)> {
    if groups.iter().map(Group::digits).sum::<usize>() < DIGITS_MIN {
        return None;
    }
    context.advance(groups.first()?.start);
    let mut cued = None;
    for candidate in Candidate::longest_first(text, groups) {
        let by_cue = || by_cue::kind(&candidate, context);
        if let Some(kind) = by_form::kind(&candidate, context) {
            // The words know better which kind it is, but a phone's cue fits almost any length.
            let kind = by_cue().filter(|cued| *cued != Kind::Phone && kind != Kind::Phone).unwrap_or(kind);
            let is_cut_short = kind == Kind::Phone && cued.is_some();
            return if is_cut_short { cued } else { Some((candidate, kind)) };
        }
        cued = cued.or_else(|| by_cue().map(|kind| (candidate, kind)));
    }
    cued
}

fn place(number: &Candidate, kind: Kind) -> Range<usize> {
    match kind {
        Kind::Phone => number.start - number.prefix.len()..number.end + extension_length(number.tail()),
        _ => number.start..number.end,
    }
}

/// The length of the phone extension with which `rest` starts, or 0.
fn extension_length(rest: &str) -> usize {
    let signs = ["x", " x", " ext. ", " ext ", " доб. "];
    let digits = signs.iter().find_map(|sign| rest.strip_prefix(sign)).unwrap_or_default();
    match leading(digits, 7, |c| c.is_ascii_digit()).len() {
        length @ 1..=6 => rest.len() - digits.len() + length,
        _ => 0,
    }
}
