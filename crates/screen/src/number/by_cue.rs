//! Numbers that nearby words, or the field's name, show to be personal data.

use super::candidate::{Candidate, Edge};
use super::run::Gap;
use crate::Kind;
use crate::cue::{Context, Cue};
use crate::word::{Lower, between, is_letter, leading, words};

const LOOK_AHEAD_CHARS: usize = 40;

/// A cue, the most words that may follow it, the lengths of its numbers, and their kind.
type Rule = (Cue, usize, &'static [usize], Kind);

/// The rarer a length is among other numbers, the further its cue reaches.
const RULES: [Rule; 16] = [
    (Cue::Card, 16, &[15, 16], Kind::Card),
    (Cue::Card, 5, &[12, 13, 14, 17, 18, 19], Kind::Card),
    (Cue::Oms, 20, &[16], Kind::Oms),
    (Cue::Insurance, 12, &[16], Kind::Oms),
    (Cue::Snils, 20, &[11], Kind::Snils),
    (Cue::Insurance, 12, &[11], Kind::Snils),
    (Cue::Inn, 16, &[10, 12], Kind::Inn),
    (Cue::Inn, 1, &[9, 11, 13], Kind::Inn),
    (Cue::Snils, 1, &[9, 10, 12], Kind::Snils),
    (Cue::Passport, 14, &[10], Kind::Passport),
    (Cue::Passport, 4, &[9], Kind::Passport),
    (Cue::Series, 4, &[10], Kind::Passport),
    (Cue::Ssn, 10, &[9], Kind::Ssn),
    (Cue::Account, 8, &[20], Kind::BankAccount),
    (Cue::Bank, 8, &[20], Kind::BankAccount),
    (Cue::Bank, 2, &[8, 9, 10, 11, 12, 13, 14, 15, 16, 17], Kind::BankAccount),
];

/// The kind that the nearest fitting cue gives a number of so many digits.
pub(super) fn kind_of_length(digits: usize, context: &Context) -> Option<Kind> {
    let fitting = RULES.iter().filter(|(_, _, lengths, _)| lengths.contains(&digits));
    let standing = fitting.filter_map(|(cue, reach, _, kind)| Some((context.standing(*cue, *reach)?, *kind)));
    standing.min_by_key(|(distance, _)| *distance).map(|(_, kind)| kind)
}

pub(super) fn kind(number: &Candidate, context: &Context) -> Option<Kind> {
    if number.edge() >= Edge::Chained {
        return None;
    }
    if number.groups.len() == 2 && number.has(Gap::Dot) && !number.is_grouped(&[4, 6]) {
        return (number.is_grouped(&[3, 4]) && context.within(Cue::Phone, 0)).then_some(Kind::Phone);
    }
    kind_of_length(number.digits, context)
        .or_else(|| is_old_oms(number, context).then_some(Kind::Oms))
        .or_else(|| is_phone(number, context).then_some(Kind::Phone))
        .or_else(|| is_half_of_passport(number, context).then_some(Kind::Passport))
        .or_else(|| named_afterwards(number, context))
}

/// Policies from before 2011 have a series of six digits.
fn is_old_oms(number: &Candidate, context: &Context) -> bool {
    number.is_grouped(&[6, 7]) && context.standing(Cue::Oms, 4).is_some()
}

fn could_be_phone(number: &Candidate) -> bool {
    let is_range_of_years = number.groups.iter().all(|group| group.is_year(number.text));
    let is_millions = number.is_grouped(&[1, 3, 3]);
    let is_round =
        !number.is_bare() && number.is_in_thousands() && (is_millions || number.written().ends_with("000"));
    let is_slashed = number.groups.len() <= 3 && number.written().contains('/');
    (7..=15).contains(&number.digits)
        && (!number.has(Gap::Odd) || is_slashed || matches!(number.digits, 10 | 11))
        && !(number.is_dotted_quantity() || is_range_of_years || is_round)
}

fn is_phone(number: &Candidate, context: &Context) -> bool {
    let stands = |cue, reach| context.standing(cue, reach).is_some();
    // A small town's number.
    if number.is_grouped(&[1, 2, 2]) || number.is_grouped(&[2, 2, 2]) {
        let is_dashed = number.is_alone && number.gaps().all(|gap| gap == Gap::Dash);
        return is_dashed && context.is_russian && (stands(Cue::Phone, 0) || stands(Cue::Line, 0));
    }
    let is_spoken_of = if number.is_bare() {
        // Ten digits that start with 1 are more often a Unix time.
        let is_dialled = number.digits == 11 || (number.digits == 10 && number.first(1) != 1);
        let is_near = stands(Cue::Phone, 10) || stands(Cue::Contact, 3);
        stands(Cue::Phone, 3) || (is_dialled && number.left == Edge::Free && is_near)
    } else {
        let is_plain = number.left == Edge::Free && !number.has(Gap::Odd);
        stands(Cue::Phone, 6) || (is_plain && (stands(Cue::Contact, 4) || stands(Cue::Line, 0)))
    };
    is_spoken_of && could_be_phone(number)
}

/// A series or a number that stands apart from its other half.
fn is_half_of_passport(number: &Candidate, context: &Context) -> bool {
    let stands = |cue, reach| context.standing(cue, reach).is_some();
    match number.digits {
        4 if number.groups.len() <= 2 && !number.tail().starts_with(" год") && stands(Cue::Series, 2) => {
            let ahead = leading(number.tail(), LOOK_AHEAD_CHARS, |_| true);
            context.within(Cue::Passport, 14)
                || ahead.split(|c: char| !c.is_ascii_digit()).any(|group| group.len() == 6)
        }
        6 if number.is_bare() => stands(Cue::Passport, 5) || stands(Cue::Series, 5),
        6 => number.is_grouped(&[3, 3]) && number.has(Gap::Space) && stands(Cue::Series, 2),
        _ => false,
    }
}

/// As in `555 0100 (office)` or `7707083893 - это наш ИНН`.
fn named_afterwards(number: &Candidate, context: &Context) -> Option<Kind> {
    if number.digits < 7 || number.left != Edge::Free || !number.is_alone || context.within(Cue::Reference, 2)
    {
        return None;
    }
    if number.digits == 10 && leading(number.tail().trim_start_matches([',', ' ']), 8, is_letter) == "выдан"
    {
        return Some(Kind::Passport);
    }
    let clause = leading(number.tail(), LOOK_AHEAD_CHARS, |c| !".,;!?\n\\".contains(c));
    // A word that a colon or a number follows speaks of what comes next.
    if clause.contains(|c: char| c.is_ascii_digit() || c == ':' || c == '[') {
        return None;
    }
    let label = Lower::of(clause.trim_matches(|c| !is_letter(c)));
    let is_line = matches!(Cue::of(label.as_str()), Some(Cue::Phone | Cue::Line));
    if is_line && could_be_phone(number) {
        return Some(Kind::Phone);
    }
    let cue_of =
        |word: std::ops::Range<usize>| Cue::of(Lower::of(between(clause, word.start, word.end)).as_str());
    words(clause).take(4).filter_map(cue_of).find_map(|cue| {
        let rule = RULES.iter().find(|rule| rule.0 == cue).filter(|rule| rule.2.contains(&number.digits));
        rule.filter(|_| !context.objects()).map(|rule| rule.3)
    })
}
