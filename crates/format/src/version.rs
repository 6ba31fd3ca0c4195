use std::fmt;

/// The version of a cluster's commands and snapshots. The setting `version_min` holds its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Version {
    /// Release 0.1.
    V1 = 1,
    /// Release 0.2.
    V2 = 2,
}

impl Version {
    pub const LATEST: Version = Version::V2;

    pub const fn number(self) -> u64 {
        self as u64
    }

    pub fn numbered(number: u64) -> Option<Version> {
        [Version::V1, Version::V2].into_iter().find(|version| version.number() == number)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.number().fmt(f)
    }
}
