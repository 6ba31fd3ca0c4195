//! Check digits.

use super::candidate::Candidate;

/// ISO/IEC 7812-1.
pub(super) fn luhn(number: &Candidate) -> bool {
    let weigh = |(at, digit): (usize, u32)| if at % 2 == 0 { digit } else { digit * 2 / 10 + digit * 2 % 10 };
    number.values().rev().enumerate().map(weigh).sum::<u32>() % 10 == 0
}

/// The two check digits of a person's twelve-digit INN.
pub(super) fn personal_inn(number: &Candidate) -> bool {
    const WEIGHTS: [u32; 11] = [3, 7, 2, 4, 10, 3, 5, 9, 4, 6, 8];
    [10, 11].into_iter().all(|at| {
        let sum: u32 =
            number.values().zip(WEIGHTS.iter().skip(11 - at)).map(|(digit, weight)| digit * weight).sum();
        number.values().nth(at) == Some(sum % 11 % 10)
    })
}

pub(super) fn snils(number: &Candidate) -> bool {
    let sum: u32 = number.values().zip((1..=9).rev()).map(|(digit, weight)| digit * weight).sum();
    number.values().skip(9).fold(0, |check, digit| check * 10 + digit) == sum % 101 % 100
}
