//! Ids, sizes, times and readings that have the form of personal data, or stand near its cue.

use super::candidate::{Candidate, Edge};
use super::run::{Gap, Group};
use super::{by_cue, checksum, time};
use crate::Kind;
use crate::cue::{Context, Cue};
use crate::field::{Field, NAME_BYTES_MAX, last_word};
use crate::findings::Reach;
use crate::word::{before, between, is_letter, is_one_of, leading, trailing};

/// How much of a row or a list is read on each side of a number.
const ROW_CHARS_MAX: usize = 100;

/// Where `number`, which passes for `kind`, is masked; `None` if it is plainly something else.
pub(super) fn reach(number: &Candidate, kind: Kind, field: Field, context: &Context) -> Option<Reach> {
    let is_field_of_it = field.speaks_for_numbers() && number.text.len() == number.written().len();
    if is_field_of_it || !number.prefix.is_empty() {
        return Some(Reach::Everywhere);
    }
    let stands = |cue, reach| context.standing(cue, reach).is_some();
    let is_named = match kind {
        Kind::Phone => stands(Cue::Phone, 2) || stands(Cue::Contact, 1),
        Kind::Card => stands(Cue::Card, 3) || stands(Cue::Payment, 3),
        _ => by_cue::kind(number, context).is_some(),
    };
    let is_common = matches!(kind, Kind::Phone | Kind::Card);
    if is_common && (time::is_timetable(number) || time::is_compact_date(number)) {
        return (stands(Cue::Phone, 2) || stands(Cue::Card, 0)).then_some(Reach::JournalOnly);
    }
    let is_binary_size = |size: Option<u32>| size.is_some_and(|size| size >= 8 && size.is_power_of_two());
    if !is_named && !number.is_bare() && sizes(number).all(is_binary_size) {
        return None;
    }
    let is_labelled = context.within(if kind == Kind::Phone { Cue::Phone } else { Cue::Card }, 0);
    let may_be_honest = if number.is_bare() {
        let is_valid_card = kind == Kind::Card && checksum::luhn(number);
        is_common
            && (field == Field::Id
                || follows_id_label(number)
                || (kind == Kind::Card && !is_named && is_in_name(number))
                || (!is_labelled && !is_valid_card && is_reading(number)))
    } else {
        (!is_named && is_row(number, kind))
            || (kind == Kind::Phone && !is_labelled && is_in_reference(number))
    };
    Some(Reach::journal_only_if(may_be_honest))
}

/// Each group's value, unless it starts with a zero, as no quantity does.
fn sizes<'a>(number: &Candidate<'a>) -> impl Iterator<Item = Option<u32>> + use<'a> {
    let text = number.text;
    let size = move |group: &Group| {
        (!between(text, group.start, group.end).starts_with('0')).then(|| group.value(text))
    };
    number.groups.iter().map(size)
}

/// Quantities side by side: round ones, a rising series, a table's columns, or part of a longer row.
fn is_row(number: &Candidate, kind: Kind) -> bool {
    let sizes: Vec<_> = number.groups.iter().map(|group| group.value(number.text)).collect();
    let is_dictated = sizes.iter().all(|size| *size < 10);
    if is_dictated || number.gaps().any(|gap| gap != Gap::Space) {
        return false;
    }
    let is_round = sizes.iter().all(|size| [8, 10, 25].iter().any(|step| size % step == 0));
    let is_padded = self::sizes(number).any(|size| size.is_none());
    let mut steps = sizes.iter().zip(sizes.iter().skip(1)).map(|(a, b)| i64::from(*b) - i64::from(*a));
    let is_even =
        steps.next().is_some_and(|step| step != 0 && sizes.len() > 2 && steps.all(|next| next == step));
    if is_even || is_padded {
        return is_even;
    }
    let is_series = sizes.len() > 4 && sizes.is_sorted();
    // A web server's log has the status, the size and the time after the request.
    let is_logged = trailing(before(number.text, number.start), 16, |_| true).contains(" HTTP/");
    let is_aligned = number.written().contains("  ") && !number.is_grouped(&[4, 4, 4, 4]);
    is_round
        || is_series
        || is_logged
        || is_aligned
        || (kind == Kind::Card && (sizes.len() == 2 || is_in_longer_row(number)))
}

/// Whether more groups stand beside a card than its expiry date, or a second card, would explain.
fn is_in_longer_row(number: &Candidate) -> bool {
    let is_in_row = |c: char| c.is_ascii_digit() || c == ' ';
    let sides = [
        trailing(before(number.text, number.start), ROW_CHARS_MAX, is_in_row),
        leading(number.tail(), ROW_CHARS_MAX, is_in_row),
    ];
    let more = sides.iter().flat_map(|side| side.split(' ')).filter(|group| group.len() >= 4).count();
    more > 1 && more % 4 != 0
}

/// As in `sheetId: …`, `--job-id …` or `ids = [1, …]`.
fn follows_id_label(number: &Candidate) -> bool {
    let head = before(number.text, number.start);
    let label_before = |signs: &str| {
        trailing(before(head, head.len() - signs.len()), NAME_BYTES_MAX, |c| {
            is_letter(c) || "_- ".contains(c)
        })
    };
    let is_sign = |c: char| " \"'\\:=#>[(_-/".contains(c);
    let label = label_before(trailing(head, 8, is_sign));
    let list = label_before(trailing(head, ROW_CHARS_MAX, |c| is_sign(c) || c == ',' || c.is_ascii_digit()));
    Field::of(label.strip_suffix(" is").unwrap_or(label)) == Field::Id || is_one_of(last_word(list), &["ids"])
}

/// Part of a name such as `blk_…`, or of a path below its first folder.
fn is_in_name(number: &Candidate) -> bool {
    let word = trailing(before(number.text, number.start), ROW_CHARS_MAX, |c| !c.is_whitespace());
    let path = word.rsplit("//").next().unwrap_or(word);
    number.left == Edge::Tied
        || word.ends_with("_-")
        || (path.ends_with('/') && path.matches('/').count() > 1)
}

/// A time, a negative number or another name's value, as in a log's `callback done took=1234567`.
fn is_reading(number: &Candidate) -> bool {
    let head = before(number.text, number.start);
    let name = head
        .trim_end_matches(' ')
        .strip_suffix('=')
        .map(|head| last_word(trailing(head, NAME_BYTES_MAX, |_| true)));
    let is_other_value = name.is_some_and(|name| {
        Field::of(name) == Field::Plain && !is_one_of(name, &["no", "num", "value", "to", "from"])
    });
    is_other_value || time::is_unix_time(number) || head.ends_with(" -") || head.ends_with("=-")
}

/// Part of `CVE-2024-12345` or `main.py:1168-1217`.
fn is_in_reference(number: &Candidate) -> bool {
    let word = trailing(before(number.text, number.start), NAME_BYTES_MAX, |c| !c.is_whitespace());
    number.groups.len() == 2 && (number.left == Edge::Tied || (word.ends_with(':') && word.contains('.')))
}
