//! Exact decimals.

use std::fmt;

use num_bigint::BigInt;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const PLACES: u32 = Number::PLACES;
/// How many decimal digits a scaled value may have: 20 before the point and 18 after it.
const DIGITS: i64 = 38;

/// An exact decimal, held as a count of 10⁻¹⁸. What it cannot hold is `None`, never rounded.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Number(i128);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rounding {
    Down,
    Up,
    TowardZero,
    /// A half goes away from zero.
    Nearest,
}

impl Rounding {
    /// The function that rounds so.
    pub fn function(self) -> &'static str {
        match self {
            Self::Down => "floor",
            Self::Up => "ceil",
            Self::TowardZero => "trunc",
            Self::Nearest => "round",
        }
    }
}

impl Number {
    pub const PLACES: u32 = 18;
    /// The scaled value of one.
    pub const SCALE: i128 = 10_i128.pow(PLACES);
    /// Every scaled value lies strictly between `-BOUND` and `BOUND`.
    pub const BOUND: i128 = 10_i128.pow(DIGITS as u32);
    pub const ZERO: Self = Self(0);
    pub const ONE: Self = Self(Self::SCALE);

    pub fn from_scaled(scaled: i128) -> Option<Self> {
        (-Self::BOUND < scaled && scaled < Self::BOUND).then_some(Self(scaled))
    }

    pub fn scaled(self) -> i128 {
        self.0
    }

    /// Reads a decimal with an optional sign, fraction and exponent, in time linear in the text.
    pub fn parse(text: &str) -> Option<Self> {
        let digits = Digits::parse(text)?;
        let shift = digits.exponent.saturating_add(PLACES.into());
        if digits.is_zero() {
            return Some(Self::ZERO);
        }
        if shift < 0 || shift.saturating_add(digits.len() as i64) > DIGITS {
            return None;
        }
        let whole = digits.iter().fold(0_i128, |sum, digit| sum * 10 + i128::from(digit - b'0'));
        let scaled = whole * 10_i128.pow(shift as u32);
        Some(Self(if digits.negative { -scaled } else { scaled }))
    }

    pub fn checked_add(self, other: Self) -> Option<Self> {
        Self::from_scaled(self.0.checked_add(other.0)?)
    }

    pub fn checked_sub(self, other: Self) -> Option<Self> {
        Self::from_scaled(self.0.checked_sub(other.0)?)
    }

    /// `None` if the product is out of range or needs more than 18 places.
    pub fn checked_mul(self, other: Self) -> Option<Self> {
        let (numerator, denominator) = other.ratio();
        if self.0 % denominator != 0 {
            return None;
        }
        Self::from_scaled((self.0 / denominator).checked_mul(numerator)?)
    }

    /// Cut after 18 places. `None` if the divisor is zero, or the quotient is out of range.
    pub fn checked_div(self, other: Self) -> Option<Self> {
        Self::from_scaled((BigInt::from(self.0) * Self::SCALE).checked_div(&other.0.into())?.try_into().ok()?)
    }

    /// With the sign of `self`. `None` if the divisor is zero.
    pub fn checked_rem(self, other: Self) -> Option<Self> {
        self.0.checked_rem(other.0).map(Self)
    }

    pub fn abs(self) -> Self {
        Self(self.0.abs())
    }

    /// `None` if the result is out of range, or `places` is above 18.
    pub fn rounded(self, places: u32, rounding: Rounding) -> Option<Self> {
        let step = 10_i128.pow(PLACES.checked_sub(places)?);
        let steps = match rounding {
            Rounding::Down => self.0.div_euclid(step),
            Rounding::Up => -(-self.0).div_euclid(step),
            Rounding::TowardZero => self.0 / step,
            Rounding::Nearest => (self.0 + self.0.signum() * (step / 2)) / step,
        };
        Self::from_scaled(steps * step)
    }

    /// The number as a fraction in lowest terms, with a positive denominator.
    pub fn ratio(self) -> (i128, i128) {
        let (mut divisor, mut rest) = (Self::SCALE, self.0.abs() % Self::SCALE);
        while rest != 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        (self.0 / divisor, Self::SCALE / divisor)
    }

    /// The number, if it is whole and fits.
    pub fn to_i64(self) -> Option<i64> {
        (self.0 % Self::SCALE == 0).then(|| (self.0 / Self::SCALE).try_into().ok()).flatten()
    }

    /// One unit of the last decimal place that is not zero; one for a whole number.
    pub fn finest_place(self) -> Self {
        let mut step = Self::SCALE;
        while self.0 % step != 0 {
            step /= 10;
        }
        Self(step)
    }
}

impl From<i64> for Number {
    fn from(whole: i64) -> Self {
        Self(i128::from(whole) * Self::SCALE)
    }
}

impl std::ops::Neg for Number {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.0)
    }
}

/// The shortest plain form: no exponent and no trailing zeros.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = self.0.unsigned_abs();
        let whole = size / Self::SCALE as u128;
        let mut fraction = (size - whole * Self::SCALE as u128) as u64;
        let sign = if self.0 < 0 { "-" } else { "" };
        if fraction == 0 {
            return write!(f, "{sign}{whole}");
        }
        let mut places = PLACES as usize;
        while fraction.is_multiple_of(10) {
            fraction /= 10;
            places -= 1;
        }
        write!(f, "{sign}{whole}.{fraction:0places$}")
    }
}

impl fmt::Debug for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        Self::parse(&text).ok_or_else(|| serde::de::Error::custom("not a decimal in range"))
    }
}

/// A decimal of any size: its digits, less zeros at both ends, times ten to the `exponent`.
pub(crate) struct Digits<'a> {
    pub(crate) negative: bool,
    whole: &'a str,
    fraction: &'a str,
    pub(crate) exponent: i64,
}

impl<'a> Digits<'a> {
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        let (negative, text) = split_sign(text);
        let (whole, rest) = split_digits(text);
        let (fraction, rest) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        if whole.is_empty() && fraction.is_empty() {
            return None;
        }
        let exponent = if rest.is_empty() { 0 } else { parse_exponent(rest.strip_prefix(['e', 'E'])?)? };
        let mut fraction = fraction.trim_end_matches('0');
        let mut exponent = exponent.saturating_sub(fraction.len() as i64);
        let mut whole = whole.trim_start_matches('0');
        if fraction.is_empty() {
            let trimmed = whole.trim_end_matches('0');
            exponent = exponent.saturating_add((whole.len() - trimmed.len()) as i64);
            whole = trimmed;
        } else if whole.is_empty() {
            fraction = fraction.trim_start_matches('0');
        }
        Some(Self { negative, whole, fraction, exponent })
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = u8> {
        self.whole.bytes().chain(self.fraction.bytes())
    }

    pub(crate) fn len(&self) -> usize {
        self.whole.len() + self.fraction.len()
    }

    pub(crate) fn is_zero(&self) -> bool {
        self.len() == 0
    }
}

fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['-', '+']).unwrap_or(text))
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

fn parse_exponent(text: &str) -> Option<i64> {
    let (negative, text) = split_sign(text);
    let (digits, "") = split_digits(text) else { return None };
    let size =
        digits.bytes().fold(0_i64, |sum, digit| sum.saturating_mul(10).saturating_add((digit - b'0').into()));
    (!digits.is_empty()).then_some(if negative { -size } else { size })
}

#[cfg(test)]
mod tests {
    use super::Number;

    fn shown(text: &str) -> Option<String> {
        Number::parse(text).map(|number| number.to_string())
    }

    #[test]
    fn spellings_of_one_number_are_equal() {
        for text in ["5", "5.0", "5e0", "0.5E+1", "500e-2", "+05"] {
            assert_eq!(shown(text).as_deref(), Some("5"), "{text}");
        }
        assert_eq!(shown("-0.0010").as_deref(), Some("-0.001"));
        assert_eq!(shown("-0e99999999999999999999").as_deref(), Some("0"));
    }

    #[test]
    fn what_does_not_fit_is_never_rounded() {
        let largest = "99999999999999999999.999999999999999999";
        assert_eq!(shown(largest).as_deref(), Some(largest));
        for text in
            ["1e20", "1e-19", "1e999999999999999999999", "1e-999999999999999999999", "", ".", "1e", "1x"]
        {
            assert_eq!(shown(text), None, "{text}");
        }
        let number = |text| Number::parse(text).unwrap();
        assert_eq!(number(largest).checked_add(number("1e-18")), None);
        assert_eq!(number("1e-18").checked_mul(number("0.5")), None);
        assert_eq!(number("1e19").checked_mul(number("-0.25")), Some(number("-25e17")));
    }
}
