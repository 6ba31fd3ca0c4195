use serde::{Deserialize, Serialize};

/// What a decision rests on of the agent's own user. It is the adapter's word, and no signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Confirmation {
    /// The call lacks only this, and its adapter is to ask. The refusal counts no round.
    Needed,
    /// The host asks before it runs the call. Nobody tells the gate the answer.
    Asked,
    Approved,
}

impl Confirmation {
    /// Whether `confirmed()` is true.
    pub fn is_given(self) -> bool {
        self != Confirmation::Needed
    }
}
