//! What a proof over many calls needs to know of one tool, as terms over its facts.
//!
//! These terms read facts that the stored matrix lacks, and a stored matrix must not change. So they are only in
//! the copy of a policy that [`Policy::measured`] makes.

use serde_json::Value as Json;

use super::Sketch;
use crate::expr::{Expr, Val};
use crate::matrix::{Number, Sort, Term};
use crate::{Judgement, Limits, Policy, Span, Tool, Window, compile};

#[derive(Default)]
pub struct Measures {
    /// The guarantees over sequences that cover the tool.
    pub claims: Vec<Claim>,
    /// Those that name it under `after`.
    pub precedents: Vec<Precedent>,
    /// The keys of each of its budgets.
    pub budget_keys: Vec<Vec<Key>>,
    /// From R4 up: its calls and each of its amounts, as far as no person had a part in them.
    pub exposed: Vec<Sum>,
}

pub struct Claim {
    pub name: String,
    pub span: Span,
    pub form: Form,
}

pub enum Form {
    Total(Total),
    After(After),
}

/// Something that calls add up to.
pub struct Sum {
    /// For people.
    pub name: String,
    /// A call counts unless this is false.
    pub when: Term,
    pub amount: Term,
}

pub struct Total {
    pub sum: Sum,
    pub per: Vec<Key>,
    pub window: Window,
    pub at_most: Number,
    /// A budget that keeps it, as YAML.
    pub budget: String,
}

pub struct After {
    /// A call needs an earlier one unless this is false.
    pub when: Term,
    /// This call's side of `matching`.
    pub values: Vec<Key>,
    pub once: bool,
    pub lookups: Vec<Lookup>,
}

pub struct Precedent {
    /// The guarantee's.
    pub name: String,
    /// False for a glob of whose names `after` covers only some.
    pub is_whole: bool,
    /// The earlier call's side of `matching`.
    pub values: Vec<Key>,
}

/// One `seen.COLLECTION[KEY]` that a tool's rules read.
pub struct Lookup {
    pub collection: String,
    /// In canonical text.
    pub key: String,
    /// The constants that facts come to if the key is absent, and if it is unknown.
    pub without: [Vec<(usize, Term)>; 2],
    pub equalities: Vec<Equality>,
}

/// A test that a part of a remembered value equals something.
pub struct Equality {
    /// The fields that lead to that part.
    pub path: Vec<String>,
    /// In canonical text.
    pub other: String,
    pub holds: Term,
}

/// An expression by whose value calls are grouped or matched.
pub struct Key {
    /// For people.
    pub name: String,
    /// Equal for two expressions only if their values are.
    pub text: String,
    /// As an opaque fact lists them.
    pub reads: Vec<String>,
    pub term: Term,
    pub sort: Sort,
    /// Whether the term is known wherever the key is. If not, the key may be of another sort.
    pub is_exact: bool,
    pub(crate) expr: Expr,
}

impl Policy {
    /// The same policy with each tool's [`Measures`]. `None` if those take it past a limit of the compiler's.
    pub fn measured(&self) -> Option<Self> {
        compile::measured(&self.bundle, Limits::NONE).ok()
    }

    /// The name of each guarantee over sequences, and where it is written.
    pub fn sequence_guarantees(&self) -> &[(String, Span)] {
        &self.sequences
    }

    /// The value of a key that may read the call's result.
    pub fn key_after(&self, tool: &Tool, call: &Sketch, result: &Json, key: &Key) -> Option<String> {
        let mut eval = self.eval(call.call(), self.tier(tool, call.call()));
        eval.subject = Val::borrowed(result);
        Some(eval.key(&eval.known(&key.expr)?)?.into_owned())
    }
}

impl Judgement<'_> {
    pub fn key(&self, key: &Key) -> Option<String> {
        Some(self.eval.key(&self.eval.known(&key.expr)?)?.into_owned())
    }
}
