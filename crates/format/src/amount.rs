use std::fmt;
use std::str::FromStr;

use crate::names::text_in_json;

/// An exact decimal, in units of 10^-18.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Amount(pub i128);
text_in_json!(Amount);

const UNITS_IN_ONE: u128 = 1_000_000_000_000_000_000;

impl fmt::Display for Amount {
    /// Plain notation, with no trailing zeros.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.0 < 0 { "-" } else { "" };
        let units = self.0.unsigned_abs();
        write!(f, "{sign}{}", units / UNITS_IN_ONE)?;
        let (mut fraction, mut places) = ((units % UNITS_IN_ONE) as u64, 18);
        if fraction == 0 {
            return Ok(());
        }
        while fraction % 10 == 0 {
            fraction /= 10;
            places -= 1;
        }
        write!(f, ".{fraction:0places$}")
    }
}

impl FromStr for Amount {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Amount, Self::Err> {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let is_plain = whole.ends_with(|last: char| last.is_ascii_digit()) && fraction.len() <= 18;
        let units = format!("{whole}{fraction:0<18}").parse().ok().filter(|_| is_plain);
        units.map(Amount).ok_or("an amount is a plain decimal with at most 18 places")
    }
}
