//! Numbers whose form alone shows what they are.

use super::candidate::{Candidate, Edge};
use super::checksum;
use super::run::Gap;
use crate::Kind;
use crate::cue::{Context, Cue};

pub(super) fn kind(number: &Candidate, context: &Context) -> Option<Kind> {
    if number.digits < 8 {
        return None;
    }
    if number.edge() == Edge::Inside {
        // A form's fields that lost their spacing.
        let touches_word = number.left == Edge::Free && number.tail().starts_with(char::is_uppercase);
        return (touches_word && context.within(Cue::Card, 1) && is_card(number)).then_some(Kind::Card);
    }
    if number.has(Gap::Odd) {
        let is_joined = number.written().bytes().all(|byte| byte.is_ascii_digit() || b"_/*".contains(&byte));
        return (is_joined && number.is_grouped(&[4, 4, 4, 4]) && is_card(number)).then_some(Kind::Card);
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
    // No order's number is written like these phones.
    let is_dialled = number.prefix.contains('(') || (number.digits == 11 && number.groups.len() >= 4);
    if number.edge() == Edge::Chained {
        return None;
    }
    if context.within(Cue::Reference, 1) {
        return (is_dialled && is_punctuated_phone(number)).then_some(Kind::Phone);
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
    if is_mistyped_card(number, context) {
        Some(Kind::Card)
    } else if is_spaced && number.is_grouped(&[3, 2, 4]) {
        Some(Kind::Ssn)
    } else if is_plain_phone(number) {
        Some(Kind::Phone)
    } else if (is_spaced && number.is_grouped(&[3, 3, 3, 2]))
        || (is_russian_id && number.digits == 11 && checksum::snils(number))
    {
        Some(Kind::Snils)
    } else if is_russian_id && number.digits == 12 && checksum::personal_inn(number) {
        Some(Kind::Inn)
    } else {
        let starts_with_year = number.groups.first()?.is_year(number.text);
        let has_series = number.is_grouped(&[2, 2, 6])
            || (number.is_grouped(&[4, 6]) && context.is_russian && !starts_with_year);
        (is_spaced && has_series).then_some(Kind::Passport)
    }
}

fn is_issued(number: &Candidate) -> bool {
    matches!(
        (number.digits, number.first(4)),
        (13 | 16 | 19, 4000..=4999)
            | (14, 3000..=3059 | 3600..=3699 | 3800..=3999)
            | (15, 3400..=3499 | 3700..=3799)
            | (16, 2200..=2720 | 3528..=3589 | 5000..=6999)
            | (19, 2200..=2204 | 6200..=6299)
    )
}

/// A card's start and length, in talk of paying, though the checksum fails.
fn is_mistyped_card(number: &Candidate, context: &Context) -> bool {
    let is_printed = number.is_grouped(&[4, 4, 4, 4]);
    let is_spoken_of = context.within(Cue::Payment, if is_printed { 8 } else { 3 });
    number.digits == 16 && is_issued(number) && (is_printed || number.is_bare()) && is_spoken_of
}

fn is_card(number: &Candidate) -> bool {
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
    is_issued(number) && (number.is_bare() || is_printed() || is_dictated()) && checksum::luhn(number)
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
    let is_british_mobile = number.digits == 11 && number.first(2) == 7 && number.groups.len() <= 2;
    let has_long_area_code =
        (1..=9).contains(&number.first(2)) && [[4, 7], [5, 6]].iter().any(|layout| number.is_grouped(layout));
    let has_exit_code = number.first(2) == 0
        && (11..=15).contains(&number.digits)
        && number.groups.len() >= 3
        && number.groups.first().is_some_and(|code| code.digits() >= 2)
        && number.first(3) != 0;
    // An American area code starts with neither 0 nor 1.
    let is_american = number.is_grouped(&[3, 3, 4]) && number.first(1) >= 2;
    is_american
        || has_trunk_zero
        || is_british_mobile
        || has_long_area_code
        || has_exit_code
        || is_russian_phone(number)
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
