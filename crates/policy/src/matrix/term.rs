//! Values, and the terms that combine them.

use serde::{Deserialize, Serialize};

use super::{Number, Rounding};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sort {
    Bool,
    /// Times and durations too, in seconds.
    Number,
    Text,
}

/// What a fact or a term comes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "serde_json::Value", try_from = "serde_json::Value")]
pub enum Value {
    Unknown,
    Bool(bool),
    Number(Number),
    /// An index into [`Matrix::texts`](super::Matrix::texts). A call's other texts take the numbers after
    /// those, one number for each distinct text.
    Text(u32),
}

impl Value {
    pub fn is_true(self) -> bool {
        self == Self::Bool(true)
    }

    pub fn as_bool(self) -> Option<bool> {
        if let Self::Bool(value) = self { Some(value) } else { None }
    }

    pub fn as_number(self) -> Option<Number> {
        if let Self::Number(value) = self { Some(value) } else { None }
    }
}

impl From<Option<bool>> for Value {
    fn from(value: Option<bool>) -> Self {
        value.map_or(Self::Unknown, Self::Bool)
    }
}

impl From<Option<Number>> for Value {
    fn from(value: Option<Number>) -> Self {
        value.map_or(Self::Unknown, Self::Number)
    }
}

impl From<Value> for serde_json::Value {
    fn from(value: Value) -> Self {
        match value {
            Value::Unknown => Self::Null,
            Value::Bool(value) => value.into(),
            Value::Number(number) => number.to_string().into(),
            Value::Text(index) => index.into(),
        }
    }
}

impl TryFrom<serde_json::Value> for Value {
    type Error = &'static str;

    fn try_from(json: serde_json::Value) -> Result<Self, Self::Error> {
        match json {
            serde_json::Value::Null => Some(Self::Unknown),
            serde_json::Value::Bool(value) => Some(Self::Bool(value)),
            serde_json::Value::String(text) => Number::parse(&text).map(Self::Number),
            other => other.as_u64().and_then(|index| index.try_into().ok()).map(Self::Text),
        }
        .ok_or("not a value of the matrix")
    }
}

/// A well-sorted expression over facts. An unknown operand makes it unknown, except where noted.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Term {
    /// Never [`Value::Unknown`]; see [`Term::Unknown`].
    Const(Value),
    Unknown(Sort),
    /// An index into the tool's facts.
    Fact(usize),
    /// An index into the tool's predicates.
    Predicate(usize),
    /// The call's tier, as a number from 0 to 5. Never unknown.
    Tier,
    Not(Box<Term>),
    /// False if any operand is false, else unknown if any is unknown.
    And(Vec<Term>),
    /// True if any operand is true, else unknown if any is unknown.
    Or(Vec<Term>),
    /// Condition, then, else. The branch that is not taken may be unknown.
    If(Box<Term>, Box<Term>, Box<Term>),
    /// Two operands of one sort.
    Eq(Box<Term>, Box<Term>),
    Lt(Box<Term>, Box<Term>),
    Le(Box<Term>, Box<Term>),
    /// Unknown if the sum is out of range.
    Add(Box<Term>, Box<Term>),
    Sub(Box<Term>, Box<Term>),
    /// Unknown if the product is out of range or needs more than 18 places.
    Mul(Number, Box<Term>),
    /// The operand divided by the constant, cut after 18 places. Unknown if that is out of range or the constant is zero.
    Div(Number, Box<Term>),
    /// What is left of the operand, with its sign, after whole multiples of the constant. Unknown if that is zero.
    Rem(Number, Box<Term>),
    Abs(Box<Term>),
    /// To so many places. Unknown if the result is out of range.
    Round(u32, Rounding, Box<Term>),
    /// A table's value at these keys; unknown outside its domain.
    Lookup(usize, Vec<Term>),
    /// Whether these keys are in a table's domain.
    Member(usize, Vec<Term>),
}

impl Term {
    /// What people write before and after the one operand of an operation on a number.
    pub fn affixes(&self) -> (String, String) {
        match self {
            Self::Mul(factor, _) => (format!("{factor} * "), String::new()),
            Self::Div(divisor, _) => ("(".into(), format!(" / {divisor})")),
            Self::Rem(divisor, _) => ("(".into(), format!(" % {divisor})")),
            Self::Abs(_) => ("abs(".into(), ")".into()),
            Self::Round(places, rounding, _) => (format!("{}(", rounding.function()), format!(", {places})")),
            _ => Default::default(),
        }
    }

    /// The direct operands. A predicate's body is no operand of a reference to it.
    pub fn operands(&self) -> Vec<&Term> {
        match self {
            Self::Const(_) | Self::Unknown(_) | Self::Fact(_) | Self::Predicate(_) | Self::Tier => Vec::new(),
            Self::Not(a)
            | Self::Mul(_, a)
            | Self::Div(_, a)
            | Self::Rem(_, a)
            | Self::Abs(a)
            | Self::Round(.., a) => vec![a],
            Self::Eq(a, b) | Self::Lt(a, b) | Self::Le(a, b) | Self::Add(a, b) | Self::Sub(a, b) => {
                vec![a, b]
            }
            Self::If(a, b, c) => vec![a, b, c],
            Self::And(all) | Self::Or(all) | Self::Lookup(_, all) | Self::Member(_, all) => {
                all.iter().collect()
            }
        }
    }
}
