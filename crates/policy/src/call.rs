//! What expressions read.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value as Json;

use crate::matrix::Number;
use crate::{Budget, List, Unusable};

/// One call, with all that a rule may know of it.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub tool: &'a str,
    pub args: &'a Json,
    pub context: &'a Json,
    /// `agent.id`.
    pub agent: &'a str,
    pub attributes: &'a Json,
    pub session: &'a str,
    /// The user's own words.
    pub request: &'a str,
    /// The role of each distinct signer.
    pub signers: &'a [Option<String>],
    /// Whether the adapter has the agent's own user approve it.
    pub confirmed: bool,
    /// Whether the screen found an instruction phrase in the arguments.
    pub flagged: bool,
    pub now: Timestamp,
    pub steps_max: u64,
    pub world: &'a dyn World,
}

/// What earlier calls left behind. It is asked only for what a tool's expressions read.
pub trait World {
    fn tainted(&self) -> bool;
    fn remembered(&self, collection: &str, key: &str) -> Remembered;
    fn collection(&self, name: &str) -> Collection;
    /// `key` stands for the values of the budget's `per`.
    fn used(&self, budget: &Budget, key: &str) -> Number;
    /// `key` is in its normal form.
    fn listed(&self, _list: &List, _key: &str) -> Result<bool, Unusable> {
        Err(Unusable::Missing)
    }
}

/// What a session holds under one key of a collection.
pub enum Remembered {
    Absent,
    /// Its value came out unknown, or it is not in a collection that is incomplete.
    Unknown,
    /// JSON text.
    Value(Arc<str>),
}

#[derive(Default)]
pub struct Collection {
    /// Each key with its JSON text, or with `None` if it is unknown.
    pub facts: Vec<(String, Option<Arc<str>>)>,
    /// Whether it has lost facts.
    pub incomplete: bool,
}

struct Untouched;

impl<'a> Call<'a> {
    pub(crate) const NOTHING: &'static Json = &Json::Null;

    /// The first call of a new session, by an agent with no attributes, at the start of 1970.
    pub fn of(tool: &'a str, args: &'a Json) -> Self {
        static EMPTY: std::sync::LazyLock<Json> =
            std::sync::LazyLock::new(|| Json::Object(Default::default()));
        Self {
            tool,
            args,
            context: &EMPTY,
            agent: "",
            attributes: &EMPTY,
            session: "",
            request: "",
            signers: &[],
            confirmed: false,
            flagged: false,
            now: Timestamp::UNIX_EPOCH,
            steps_max: 1_000_000,
            world: &Untouched,
        }
    }
}

impl World for Untouched {
    fn tainted(&self) -> bool {
        false
    }

    fn remembered(&self, _: &str, _: &str) -> Remembered {
        Remembered::Absent
    }

    fn collection(&self, _: &str) -> Collection {
        Collection::default()
    }

    fn used(&self, _: &Budget, _: &str) -> Number {
        Number::ZERO
    }
}
