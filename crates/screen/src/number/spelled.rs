//! Numbers dictated in words, as transcripts of speech hold them.

use super::by_cue::kind_of_length;
use crate::Kind;
use crate::cue::{Context, Cue};
use crate::field::Field;
use crate::findings::{Findings, Reach};
use crate::word::{Lower, between, words};

/// A dictated number has more words than this.
pub(crate) const SPACES_MIN: usize = 4;

/// A word's share of a number: how many digits it starts, and how many of them later words may fill.
#[derive(Clone, Copy)]
struct Numeral {
    digits: usize,
    open: usize,
}

struct Dictated {
    start: usize,
    end: usize,
    digits: usize,
    open: usize,
}

pub(crate) fn find(text: &str, field: Field, found: &mut Findings) {
    let mut context = Context::new(text, field.as_cue());
    let mut finish = |number: Option<Dictated>| {
        let Some(Dictated { start, end, digits, .. }) = number.filter(|number| number.digits >= 7) else {
            return;
        };
        context.advance(start);
        let is_phone =
            digits <= 15 && [Cue::Phone, Cue::Contact].iter().any(|cue| context.standing(*cue, 6).is_some());
        if let Some(kind) = kind_of_length(digits, &context).or(is_phone.then_some(Kind::Phone)) {
            found.push(kind, start..end, Reach::Everywhere);
        }
    };
    let mut current: Option<Dictated> = None;
    for word in words(text) {
        let Some(numeral) = numeral(Lower::of(between(text, word.start, word.end)).as_str()) else {
            finish(current.take());
            continue;
        };
        let number = current.get_or_insert(Dictated { start: word.start, end: word.end, digits: 0, open: 0 });
        let gap = between(text, number.end, word.start);
        let fills = gap.len() == 1 && numeral.digits <= number.open && numeral.digits > 0;
        number.digits += if fills { 0 } else { numeral.digits.max(1) };
        (number.end, number.open) = (word.end, numeral.open);
    }
    finish(current);
}

fn numeral(word: &str) -> Option<Numeral> {
    let (digits, open) = match word {
        // A zero is a digit of its own: "двадцать ноль" is 200.
        "ноль" | "нуль" | "zero" | "oh" => (0, 0),
        "один" | "одна" | "два" | "две" | "три" | "четыре" | "пять" | "шесть" | "семь" | "восемь"
        | "девять" | "one" | "two" | "three" | "four" | "five" | "six" | "seven" | "eight" | "nine" => {
            (1, 0)
        }
        "десять" | "ten" | "eleven" | "twelve" | "thirteen" | "fourteen" | "fifteen" | "sixteen"
        | "seventeen" | "eighteen" | "nineteen" => (2, 0),
        "двадцать"
        | "тридцать"
        | "сорок"
        | "пятьдесят"
        | "шестьдесят"
        | "семьдесят"
        | "восемьдесят"
        | "девяносто"
        | "twenty"
        | "thirty"
        | "forty"
        | "fifty"
        | "sixty"
        | "seventy"
        | "eighty"
        | "ninety" => (2, 1),
        "сто" | "двести" | "триста" | "четыреста" | "пятьсот" | "шестьсот" | "семьсот" | "восемьсот"
        | "девятьсот" => (3, 2),
        _ if word.ends_with("надцать") => (2, 0),
        _ => return None,
    };
    Some(Numeral { digits, open })
}
