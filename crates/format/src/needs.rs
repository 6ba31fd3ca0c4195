use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The signatures that a call lacks: a number for each role. Each must come from another signer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Needs(pub BTreeMap<String, u32>);

impl Needs {
    /// The key that stands for signers of any role.
    pub const ANY_ROLE: &str = "*";

    /// Whether distinct signers with these roles are enough. One who fills a named role is not counted
    /// again for any role.
    pub fn are_met_by<'a>(&self, roles: impl Iterator<Item = Option<&'a str>> + Clone) -> bool {
        let of_role = |role: &str| roles.clone().filter(|held| *held == Some(role)).count();
        roles.clone().count() >= self.roles().count()
            && self.0.iter().all(|(role, count)| role == Needs::ANY_ROLE || of_role(role) >= *count as usize)
    }

    /// One item for each signature. `None` stands for any role.
    pub fn roles(&self) -> impl Iterator<Item = Option<&str>> + Clone {
        self.0.iter().flat_map(|(role, count)| {
            std::iter::repeat_n((role != Needs::ANY_ROLE).then_some(role.as_str()), *count as usize)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Needs;

    #[test]
    fn one_signer_never_fills_two_places() {
        let needs = Needs([("*".into(), 1), ("director".into(), 1)].into());
        let met = |roles: &[Option<&str>]| needs.are_met_by(roles.iter().copied());
        assert!(!met(&[Some("director")]));
        assert!(!met(&[Some("clerk"), None]));
        assert!(met(&[Some("director"), None]));
        assert!(met(&[Some("director"), Some("director")]));
    }
}
