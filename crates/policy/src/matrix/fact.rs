//! The matrix's inputs, and where each comes from.

use serde::{Deserialize, Serialize};

use super::{Rounding, Sort};

/// One input. Within a tool, no two facts have the same sort and source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fact {
    /// For people: `args.amount`, `signed('director')`.
    pub name: String,
    pub sort: Sort,
    pub source: Source,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// The scalar at a path. Unknown if it is missing, null, of another sort, or a number out of range.
    Path(Path),
    /// Whether something other than null is at a path. Unknown only if a value on the way is there but is no map.
    Present(Path),
    /// The count of signers, of one role or of any. Always a known whole number, zero or more.
    Signed(Option<String>),
    /// What the named budget has used under this call's key. Unknown if the key is; else zero or more.
    BudgetUsed(String),
    /// Whether the arguments, context and attributes pass their schemas. Always known.
    Schema,
    /// `session.tainted`. Always known.
    Tainted,
    /// `confirmed()`. Always known.
    Confirmed,
    /// Whether the screen found an instruction phrase in the arguments. Always known.
    Flagged,
    /// Seconds since 1970. Always known.
    Now,
    /// Computed natively; may be unknown.
    Opaque {
        /// The expression with every `let` written out and every table named by its content, so that
        /// equal texts mean equal values on one call, in different policies too.
        text: String,
        /// What it depends on: `args.NAME`, `agent.NAME`, `context.NAME`, `seen.NAME`, `lists.NAME`, `session.id`,
        /// `session.tainted`, `tool`, `tier`, `now`, `signed`, `confirmed()`.
        /// A bare `args`, `agent` or `context` is all of it.
        reads: Vec<String>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Path {
    pub root: Root,
    /// Never empty.
    pub keys: Vec<String>,
    /// The JSON Schema of the value, where the policy gives one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schema: Option<serde_json::Value>,
    /// Whether every call that passes its schemas has a value here that is not null.
    pub required: bool,
    /// How a number with more than 18 places is brought to 18. With `None` it is unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rounded: Option<Rounding>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Root {
    Args,
    Agent,
    Context,
}

impl Root {
    pub fn name(self) -> &'static str {
        match self {
            Self::Args => "args",
            Self::Agent => "agent",
            Self::Context => "context",
        }
    }
}

impl Fact {
    /// Whether a change of this top-level argument can change the fact, budget keys aside.
    pub fn reads_argument(&self, argument: &str) -> bool {
        match &self.source {
            Source::Path(path) | Source::Present(path) => {
                path.root == Root::Args && path.keys.first().is_some_and(|key| key == argument)
            }
            Source::Opaque { reads, .. } => {
                reads.iter().any(|read| read == "args" || read.strip_prefix("args.") == Some(argument))
            }
            Source::Schema | Source::Flagged => true,
            Source::Signed(_) | Source::BudgetUsed(_) | Source::Tainted | Source::Confirmed | Source::Now => {
                false
            }
        }
    }
}
