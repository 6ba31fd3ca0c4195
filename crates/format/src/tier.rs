use std::fmt;

use serde::{Deserialize, Serialize};

/// How hard a call is to undo. JSON holds its name, and postcard its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Tier {
    R0,
    R1,
    R2,
    R3,
    R4,
    R5,
}

impl Tier {
    pub const ALL: [Tier; 6] = [Tier::R0, Tier::R1, Tier::R2, Tier::R3, Tier::R4, Tier::R5];
    /// The tier of a call while it waits in the queue.
    pub const HELD: Tier = Tier::R3;

    pub fn name(self) -> &'static str {
        match self {
            Tier::R0 => "R0",
            Tier::R1 => "R1",
            Tier::R2 => "R2",
            Tier::R3 => "R3",
            Tier::R4 => "R4",
            Tier::R5 => "R5",
        }
    }

    pub fn number(self) -> u8 {
        self as u8
    }

    pub fn numbered(number: u8) -> Option<Tier> {
        Tier::ALL.get(usize::from(number)).copied()
    }

    /// Whether Z3 must pass its calls too.
    pub fn is_proved(self) -> bool {
        self >= Tier::R3
    }

    /// Whether a call may cite the proof of an earlier one with the same facts.
    pub fn may_cite_a_proof(self) -> bool {
        self < Tier::R5
    }

    /// Whether its calls reach the outside, so that taint and signs of injection matter.
    pub fn is_outward(self) -> bool {
        self >= Tier::R4
    }
}

impl fmt::Display for Tier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
