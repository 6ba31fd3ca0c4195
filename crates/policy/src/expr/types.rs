//! What is known of a value at load. Types only find mistakes: evaluation checks every value again.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::{Op, Val};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Type {
    Any,
    Bool,
    Number,
    Text,
    Time,
    Duration,
    List(Arc<Type>),
    Map(Arc<Record>),
}

#[derive(Debug, PartialEq)]
pub(crate) struct Record {
    pub(crate) fields: BTreeMap<String, Type>,
    /// Whether it may hold other keys.
    pub(crate) open: bool,
    /// The type at a key that is computed, or not among the fields.
    pub(crate) element: Type,
}

impl Type {
    pub(crate) fn list(element: Self) -> Self {
        Self::List(Arc::new(element))
    }

    pub(crate) fn map(element: Self) -> Self {
        Self::Map(Arc::new(Record { fields: BTreeMap::new(), open: true, element }))
    }

    pub(crate) fn record(fields: BTreeMap<String, Self>, open: bool) -> Self {
        let element = if open { Self::Any } else { Self::common(fields.values().cloned()) };
        Self::Map(Arc::new(Record { fields, open, element }))
    }

    pub(crate) fn of(value: &Val<'_>) -> Self {
        match value {
            Val::Unknown | Val::OutOfRange(_) | Val::Missing => Self::Any,
            Val::Bool(_) => Self::Bool,
            Val::Number(_) | Val::Double(_) => Self::Number,
            Val::Time(_) => Self::Time,
            Val::Duration(_) => Self::Duration,
            Val::Text(_) => Self::Text,
            Val::List(list) => Self::list(Self::common(list.iter().map(|item| Self::of(&item)))),
            Val::Map(map) => Self::record(
                map.entries().iter().map(|(key, value)| (key.to_string(), Self::of(value))).collect(),
                false,
            ),
        }
    }

    /// The narrowest type that holds them all.
    pub(crate) fn common(types: impl IntoIterator<Item = Self>) -> Self {
        types.into_iter().reduce(Self::join).unwrap_or(Self::Any)
    }

    fn join(self, other: Self) -> Self {
        match (&self, &other) {
            _ if self == other => self,
            (Self::List(a), Self::List(b)) => Self::list(Self::clone(a).join(Self::clone(b))),
            (Self::Map(a), Self::Map(b)) if !a.open && !b.open && a.fields.keys().eq(b.fields.keys()) => {
                let pairs = a.fields.iter().zip(b.fields.values());
                Self::record(
                    pairs.map(|((name, a), b)| (name.clone(), a.clone().join(b.clone()))).collect(),
                    false,
                )
            }
            (Self::Map(a), Self::Map(b)) => Self::map(a.element.clone().join(b.element.clone())),
            _ => Self::Any,
        }
    }

    /// Whether one value could have both types.
    pub(crate) fn can_be(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Any, _) | (_, Self::Any) | (Self::Map(_), Self::Map(_)) => true,
            (Self::List(a), Self::List(b)) => a.can_be(b),
            _ => self == other,
        }
    }

    pub(crate) fn is_ordered(&self) -> bool {
        matches!(self, Self::Any | Self::Number | Self::Text | Self::Time | Self::Duration)
    }

    pub(crate) fn element(&self) -> Self {
        match self {
            Self::List(element) => Self::clone(element),
            Self::Map(record) => record.element.clone(),
            _ => Self::Any,
        }
    }

    /// The type of `a op b`, or `None` if no values of these types fit the operator.
    pub(crate) fn binary(op: Op, a: &Self, b: &Self) -> Option<Self> {
        use Type::{Any, Bool, Duration, List, Map, Number, Text, Time};
        match (op, a, b) {
            (Op::Eq | Op::Ne, ..) => a.can_be(b).then_some(Bool),
            (Op::Lt | Op::Le | Op::Gt | Op::Ge, ..) => {
                (a.can_be(b) && a.is_ordered() && b.is_ordered()).then_some(Bool)
            }
            (Op::In, _, List(element)) => a.can_be(element).then_some(Bool),
            (Op::In, _, Map(_) | Any) => Some(Bool),
            (Op::In, ..) => None,
            (_, Number, Number | Any) | (_, Any, Number) | (Op::Mul | Op::Div | Op::Rem, Any, Any) => {
                Some(Number)
            }
            (Op::Div, Duration | Any, Duration) => Some(Number),
            (Op::Mul | Op::Div, Duration, Number | Any)
            | (Op::Mul, Number | Any, Duration)
            | (Op::Rem, Duration | Any, Duration | Any) => Some(Duration),
            (Op::Mul | Op::Div | Op::Rem, ..) => None,
            (Op::Add, Text, Text | Any) | (Op::Add, Any, Text) => Some(Text),
            (Op::Add, List(_), List(_)) => Some(a.clone().join(b.clone())),
            (Op::Add, List(_), Any) | (Op::Add, Any, List(_)) => Some(Self::list(Any)),
            (_, Time, Duration) | (Op::Add, Duration | Any, Time) | (Op::Add, Time, Any) => Some(Time),
            (_, Duration, Duration) | (Op::Sub, Time | Any, Time) => Some(Duration),
            (_, Any | Time | Duration, Any) | (_, Any, Duration) => Some(Any),
            _ => None,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Any => "a value",
            Self::Bool => "a boolean",
            Self::Number => "a number",
            Self::Text => "a text",
            Self::Time => "a time",
            Self::Duration => "a duration",
            Self::List(element) => match **element {
                Self::Number => "a list of numbers",
                Self::Text => "a list of texts",
                _ => "a list",
            },
            Self::Map(_) => "a map",
        })
    }
}
