//! Numbers whose form alone shows what they are.

use super::candidate::{Candidate, Edge};
use super::checksum;
use super::run::Gap;
use crate::Kind;
use crate::cue::{Context, Cue};

pub(super) fn kind(number: &Candidate, context: &Context) -> Option<Kind> {
    if number.digits < 8 || number.edge() == Edge::Inside || number.has(Gap::Odd) {
        return None;
    }
    if number.prefix.contains('+') && is_international_phone(number) {
        return Some(Kind::Phone);
    }
    if is_card(number) && !(number.is_bare() && context.within(Cue::Reference, 1)) {
        return Some(Kind::Card);
    }
    if is_bank_account(number) {
        return Some(Kind::BankAccount);
    }
    if number.edge() == Edge::Chained || context.within(Cue::Reference, 1) {
        return None;
    }
    if is_ssn(number) {
        return Some(Kind::Ssn);
    }
    if number.is_grouped(&[3, 3, 3, 2]) && number.gaps().take(2).all(|gap| gap == Gap::Dash) {
        return Some(Kind::Snils);
    }
    if number.is_dotted_quantity() {
        return None;
    }
    if is_punctuated_phone(number) {
        return Some(Kind::Phone);
    }
    if context.objects() || !number.is_alone { None } else { likely_kind(number, context) }
}

/// Forms that other numbers take now and then, so that any word against them counts.
fn likely_kind(number: &Candidate, context: &Context) -> Option<Kind> {
    let is_spaced = number.gaps().all(|gap| gap == Gap::Space);
    let is_russian_id = number.is_bare() && context.is_russian;
    if is_plain_phone(number) {
        Some(Kind::Phone)
    } else if (is_spaced && number.is_grouped(&[3, 3, 3, 2]))
        || (is_russian_id && number.digits == 11 && checksum::snils(number))
    {
        Some(Kind::Snils)
    } else if is_russian_id && number.digits == 12 && checksum::personal_inn(number) {
        Some(Kind::Inn)
    } else if is_spaced && number.is_grouped(&[3, 2, 4]) {
        Some(Kind::Ssn)
    } else {
        let starts_with_year = number.groups.first()?.is_year(number.text);
        let has_series = number.is_grouped(&[2, 2, 6])
            || (number.is_grouped(&[4, 6]) && context.is_russian && !starts_with_year);
        (is_spaced && has_series).then_some(Kind::Passport)
    }
}

fn is_card(number: &Candidate) -> bool {
    let is_issued = matches!(
        (number.digits, number.first(4)),
        (13 | 16 | 19, 4000..=4999)
            | (14, 3000..=3059 | 3600..=3699 | 3800..=3999)
            | (15, 3400..=3499 | 3700..=3799)
            | (16, 2200..=2720 | 3528..=3589 | 5000..=6999)
            | (19, 2200..=2204 | 6200..=6299)
    );
    let is_printed = || {
        let layouts: [&[usize]; 6] =
            [&[4, 4, 4, 4], &[4, 6, 5], &[4, 6, 4], &[4, 4, 4, 3], &[4, 4, 4, 4, 3], &[8, 8]];
        layouts.iter().any(|layout| number.is_grouped(layout))
    };
    let is_dictated = || {
        number.is_alone
            && number.groups.iter().all(|group| group.digits() <= 2)
            && number.edge() == Edge::Free
    };
    is_issued && (number.is_bare() || is_printed() || is_dictated()) && checksum::luhn(number)
}

/// A Russian account: a balance-sheet section, then the currency's code.
fn is_bank_account(number: &Candidate) -> bool {
    number.digits == 20
        && (number.is_bare() || number.is_alone)
        && matches!(number.first(3), 301 | 401..=408 | 420..=426 | 454..=458)
        && matches!(number.first(8) % 1000, 810 | 643 | 840 | 978 | 156)
}

fn is_ssn(number: &Candidate) -> bool {
    number.is_grouped(&[3, 2, 4]) && number.gaps().all(|gap| gap == Gap::Dash) && number.first(3) != 0
}

fn is_international_phone(number: &Candidate) -> bool {
    let digits_min = if number.is_bare() || number.is_in_thousands() { 10 } else { 8 };
    // These two plans have one length, so what follows is another number.
    let digits_max = if matches!(number.first(1), 1 | 7) { 11 } else { 15 };
    (digits_min..=digits_max).contains(&number.digits) && number.first(1) != 0 && !number.is_dotted_quantity()
}

fn is_punctuated_phone(number: &Candidate) -> bool {
    let is_spaced = number.gaps().all(|gap| gap == Gap::Space);
    let is_american = number.is_grouped(&[3, 3, 4])
        || (number.is_grouped(&[1, 3, 3, 4]) && matches!(number.first(1), 1 | 7 | 8))
        || (number.is_grouped(&[3, 3, 3, 4]) && number.first(3) == 1);
    let has_area_code = number.prefix.contains('(')
        && number.digits <= 11
        && number
            .groups
            .first()
            .is_some_and(|code| (2..=5).contains(&code.digits()) && !code.is_year(number.text))
        && number.groups.iter().all(|group| group.digits() >= 2);
    !is_spaced && (is_american || has_area_code || is_russian_phone(number))
}

fn is_plain_phone(number: &Candidate) -> bool {
    let has_trunk_zero = (1..=9).contains(&number.first(2))
        && (9..=11).contains(&number.digits)
        && number.groups.len() >= 3
        && number.groups.iter().all(|group| (2..=4).contains(&group.digits()));
    number.is_grouped(&[3, 3, 4]) || has_trunk_zero || is_russian_phone(number)
}

fn is_russian_phone(number: &Candidate) -> bool {
    if number.is_bare() {
        return number.digits == 11
            && matches!(number.first(4), 7900..=7999 | 8900..=8999 | 8800 | 7495 | 8495 | 7499 | 8499);
    }
    let mut lengths = number.groups.iter().map(|group| group.digits());
    let has_trunk = number.digits == 11
        && matches!(number.first(2), 73 | 74 | 78 | 79 | 83 | 84 | 88 | 89)
        && matches!((lengths.next(), lengths.next()), (Some(1), Some(3..=5 | 10)) | (Some(4), Some(3 | 7)));
    has_trunk || (number.is_grouped(&[3, 3, 2, 2]) && matches!(number.first(1), 3 | 4 | 8 | 9))
}
