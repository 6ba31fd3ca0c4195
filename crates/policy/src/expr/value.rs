//! The values of native evaluation. What comes from a call is borrowed, never copied.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use serde_json::Value as Json;

use super::decimal::Decimal;
use super::texts::Parsed;
use crate::matrix::Number;

#[derive(Clone)]
pub(crate) enum Val<'a> {
    Unknown,
    /// Null, or an absent key. Only `has` and `orValue` tell it from unknown.
    Missing,
    Bool(bool),
    Number(Number),
    /// A number that may have more than 18 places.
    Double(Arc<Decimal>),
    /// A number as it was sent, which no [`Number`] holds. It is unknown, except to `double()` and to rounding.
    OutOfRange(Text<'a>),
    /// Seconds since 1970.
    Time(Number),
    /// Seconds.
    Duration(Number),
    Text(Text<'a>),
    List(List<'a>),
    Map(Map<'a>),
}

#[derive(Clone)]
pub(crate) enum Text<'a> {
    Borrowed(&'a str),
    Shared(Arc<str>),
}

#[derive(Clone)]
pub(crate) enum List<'a> {
    Json(&'a [Json]),
    Shared(Arc<[Val<'a>]>),
}

#[derive(Clone)]
pub(crate) enum Map<'a> {
    Json(&'a serde_json::Map<String, Json>),
    /// In the order of its keys.
    Shared(Arc<[(Arc<str>, Val<'a>)]>),
    Parsed(Arc<Parsed<'a>>),
}

impl<'a> Val<'a> {
    pub(crate) fn text(text: &str) -> Self {
        Self::Text(Text::Shared(text.into()))
    }

    pub(crate) fn list(items: impl IntoIterator<Item = Self>) -> Self {
        Self::List(List::Shared(items.into_iter().collect()))
    }

    pub(crate) fn map(entries: impl IntoIterator<Item = (Arc<str>, Self)>) -> Self {
        Self::Map(Map::of(entries))
    }

    pub(crate) fn borrowed(json: &'a Json) -> Self {
        match json {
            Json::Null => Self::Missing,
            Json::Bool(value) => Self::Bool(*value),
            Json::Number(number) => Number::parse(number.as_str())
                .map_or(Self::OutOfRange(Text::Borrowed(number.as_str())), Self::Number),
            Json::String(text) => Self::Text(Text::Borrowed(text)),
            Json::Array(items) => Self::List(List::Json(items)),
            Json::Object(fields) => Self::Map(Map::Json(fields)),
        }
    }

    pub(crate) fn copied(json: &Json) -> Self {
        match json {
            Json::Null => Self::Missing,
            Json::Bool(value) => Self::Bool(*value),
            Json::Number(number) => Number::parse(number.as_str())
                .map_or_else(|| Self::OutOfRange(Text::Shared(number.as_str().into())), Self::Number),
            Json::String(text) => Self::text(text),
            Json::Array(items) => Self::list(items.iter().map(Self::copied)),
            Json::Object(fields) => {
                Self::map(fields.iter().map(|(key, value)| (key.as_str().into(), Self::copied(value))))
            }
        }
    }

    pub(crate) fn known(self) -> Option<Self> {
        (!matches!(self, Self::Unknown | Self::OutOfRange(_) | Self::Missing)).then_some(self)
    }

    pub(crate) fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(value) = self { Some(*value) } else { None }
    }

    pub(crate) fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// `None` unless both are numbers, texts, times or durations.
    pub(crate) fn order(&self, other: &Val<'_>) -> Option<Ordering> {
        match (self, other) {
            (Val::Number(a), Val::Number(b))
            | (Val::Time(a), Val::Time(b))
            | (Val::Duration(a), Val::Duration(b)) => Some(a.cmp(b)),
            (Val::Text(a), Val::Text(b)) => Some(str::cmp(a, b)),
            _ => Some(self.as_double()?.order(&*other.as_double()?)),
        }
    }

    /// About how much memory it takes if none of its parts are shared.
    pub(crate) fn bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Text(text) | Self::OutOfRange(text) => text.len(),
                Self::List(list) => list.iter().map(|item| item.bytes()).sum(),
                Self::Map(map) => map
                    .entries()
                    .iter()
                    .map(|(key, value)| size_of_val(key) + key.len() + value.bytes())
                    .sum(),
                _ => 0,
            }
    }

    /// What one pass over the value's top level costs, in steps.
    pub(crate) fn weight(&self) -> u64 {
        const TEXT_BYTES_A_STEP: usize = 64;
        1 + match self {
            Self::Text(text) => text.len() / TEXT_BYTES_A_STEP,
            Self::List(list) => list.len(),
            Self::Map(map) => map.len(),
            Self::Double(double) => double.weight(),
            _ => 0,
        } as u64
    }
}

impl Text<'_> {
    pub(crate) fn shared(&self) -> Arc<str> {
        match self {
            Self::Borrowed(text) => (*text).into(),
            Self::Shared(text) => text.clone(),
        }
    }
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Borrowed(text) => text,
            Self::Shared(text) => text,
        }
    }
}

impl<'a> List<'a> {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Json(items) => items.len(),
            Self::Shared(items) => items.len(),
        }
    }

    pub(crate) fn get(&self, index: usize) -> Val<'a> {
        match self {
            Self::Json(items) => items.get(index).map(Val::borrowed),
            Self::Shared(items) => items.get(index).cloned(),
        }
        .unwrap_or(Val::Missing)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Val<'a>> {
        (0..self.len()).map(|index| self.get(index))
    }
}

impl<'a> Map<'a> {
    pub(super) fn of(entries: impl IntoIterator<Item = (Arc<str>, Val<'a>)>) -> Self {
        Self::Shared(BTreeMap::from_iter(entries).into_iter().collect())
    }

    /// Null entries count too.
    fn len(&self) -> usize {
        match self {
            Self::Json(fields) => fields.len(),
            Self::Shared(entries) => entries.len(),
            Self::Parsed(parsed) => parsed.map.len(),
        }
    }

    pub(crate) fn get(&self, key: &str) -> Val<'a> {
        match self {
            Self::Parsed(parsed) => return parsed.map.get(key),
            Self::Json(fields) => crate::json::field(fields, key).map(Val::borrowed),
            Self::Shared(entries) => {
                let found = entries.binary_search_by(|(own, _)| str::cmp(own, key));
                found.ok().and_then(|index| entries.get(index)).map(|(_, value)| value.clone())
            }
        }
        .unwrap_or(Val::Missing)
    }

    /// The entries that are not null, in the order of their keys, so that no rule sees how a call was spelt.
    pub(crate) fn entries(&self) -> Vec<(Text<'a>, Val<'a>)> {
        let mut entries: Vec<_> = match self {
            Self::Parsed(parsed) => return parsed.map.entries(),
            Self::Json(fields) => {
                fields.iter().map(|(key, value)| (Text::Borrowed(key), Val::borrowed(value))).collect()
            }
            Self::Shared(entries) => {
                entries.iter().map(|(key, value)| (Text::Shared(key.clone()), value.clone())).collect()
            }
        };
        entries.retain(|(_, value)| !matches!(value, Val::Missing));
        entries.sort_by(|(a, _), (b, _)| str::cmp(a, b));
        entries
    }
}
