use std::fmt;

use serde::{Deserialize, Serialize};

/// An exact decimal, in units of 10^-18.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Amount(pub i128);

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
