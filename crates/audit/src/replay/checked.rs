use std::collections::BTreeMap;

/// The error says what is wrong with a record.
pub type Checked<T = ()> = Result<T, String>;
/// By name, each with its role.
pub type Signers = BTreeMap<String, Option<String>>;

pub fn require(holds: bool, why: &str) -> Checked {
    if holds { Ok(()) } else { Err(why.into()) }
}
