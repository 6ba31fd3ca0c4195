//! Exact decimals with more places than a [`Number`] has: floats as they arrive in JSON, and what is computed from them.

use std::cmp::Ordering;
use std::fmt;

use num_bigint::{BigInt, Sign};

use crate::matrix::{Digits, Number, Rounding};

/// Above the places of any number that passes `schema`.
const PLACES_MAX: u32 = 1000;
const WHOLE_DIGITS_MAX: i64 = 20;

/// `units` times ten to the minus `places`. Its size is at most that of the largest [`Number`].
pub(crate) struct Decimal {
    units: BigInt,
    places: u32,
}

impl Decimal {
    fn new(units: BigInt, places: u32) -> Option<Self> {
        let this = Some(Self { units, places }).filter(|_| places <= PLACES_MAX)?;
        let away = if this.units.sign() == Sign::Minus { Rounding::Down } else { Rounding::Up };
        this.rounded(Number::PLACES, away).map(|_| this)
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        let digits = Digits::parse(text)?;
        if digits.is_zero() {
            return Some(Number::ZERO.into());
        }
        let is_small = digits.exponent.saturating_add(digits.len() as i64) <= WHOLE_DIGITS_MAX;
        let places = u32::try_from(digits.exponent.min(0).unsigned_abs()).ok();
        let places = places.filter(|places| is_small && *places <= PLACES_MAX)?;
        let size = BigInt::parse_bytes(&digits.iter().collect::<Vec<_>>(), 10)?
            * power(digits.exponent.max(0).try_into().ok()?);
        Self::new(if digits.negative { -size } else { size }, places)
    }

    /// What one operation on it costs, in steps.
    pub(crate) fn weight(&self) -> usize {
        20 + self.places as usize / 2
    }

    /// The same value, if it has at most 18 places.
    pub(crate) fn exactly(&self) -> Option<Number> {
        let down = self.rounded(Number::PLACES, Rounding::Down)?;
        (self.order(&down.into()) == Ordering::Equal).then_some(down)
    }

    /// `places` is at most 18.
    pub(crate) fn rounded(&self, places: u32, rounding: Rounding) -> Option<Number> {
        let (top, bottom) = (&self.units * power(places), power(self.places));
        let (quotient, rest) = (&top / &bottom, &top % &bottom);
        let step = match (rounding, rest.sign()) {
            (Rounding::Up, Sign::Plus) => 1,
            (Rounding::Down, Sign::Minus) => -1,
            (Rounding::Nearest, sign) if rest.magnitude() * 2_u8 >= *bottom.magnitude() => {
                if sign == Sign::Minus { -1 } else { 1 }
            }
            _ => 0,
        };
        number((quotient + step) * power(Number::PLACES.checked_sub(places)?))
    }

    pub(crate) fn order(&self, other: &Self) -> Ordering {
        let (a, b, _) = self.aligned(other);
        a.cmp(&b)
    }

    pub(crate) fn abs(&self) -> Self {
        Self { units: self.units.magnitude().clone().into(), places: self.places }
    }

    pub(crate) fn plus(&self, other: &Self) -> Option<Self> {
        let (a, b, places) = self.aligned(other);
        Self::new(a + b, places)
    }

    pub(crate) fn minus(&self, other: &Self) -> Option<Self> {
        let (a, b, places) = self.aligned(other);
        Self::new(a - b, places)
    }

    pub(crate) fn times(&self, other: &Self) -> Option<Self> {
        Self::new(&self.units * &other.units, self.places + other.places)
    }

    /// Cut after 18 places.
    pub(crate) fn over(&self, other: &Self) -> Option<Number> {
        let (a, b, _) = self.aligned(other);
        number((a * Number::SCALE).checked_div(&b)?)
    }

    /// With the sign of `self`.
    pub(crate) fn remainder(&self, other: &Self) -> Option<Self> {
        let (a, b, places) = self.aligned(other);
        (b.sign() != Sign::NoSign).then(|| Self { units: a % b, places })
    }

    fn aligned(&self, other: &Self) -> (BigInt, BigInt, u32) {
        let places = self.places.max(other.places);
        (&self.units * power(places - self.places), &other.units * power(places - other.places), places)
    }
}

impl From<Number> for Decimal {
    fn from(number: Number) -> Self {
        let unit = number.finest_place().scaled();
        Self { units: (number.scaled() / unit).into(), places: Number::PLACES - unit.ilog10() }
    }
}

/// As a [`Number`] is written.
impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = self.places as usize;
        let digits = format!("{:0>1$}", self.units.magnitude().to_string(), places + 1);
        let (whole, fraction) = digits.split_at(digits.len() - places);
        let sign = if self.units.sign() == Sign::Minus { "-" } else { "" };
        match fraction.trim_end_matches('0') {
            "" => write!(f, "{sign}{whole}"),
            fraction => write!(f, "{sign}{whole}.{fraction}"),
        }
    }
}

fn power(exponent: u32) -> BigInt {
    BigInt::from(10).pow(exponent)
}

fn number(scaled: BigInt) -> Option<Number> {
    Number::from_scaled(scaled.try_into().ok()?)
}
