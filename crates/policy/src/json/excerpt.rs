//! Reads only some parts of a JSON text. What is wrong with any other part does no harm.

use serde::de::IgnoredAny;
use serde_json::map::Entry;
use serde_json::{Map, Value};

use super::{JsonError, Reader};
use crate::parts::Parts;

/// Stands for a value that is there, but was not read or cannot be. It is a number out of range, which every
/// release takes as present and unknown, so it can be remembered.
const UNREADABLE: &str = "1e+9999";

/// Why nothing could be read of a result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Loss {
    #[error("what the policy reads of it is too large")]
    TooLarge,
    #[error(transparent)]
    Malformed(#[from] JsonError),
}

/// What becomes of the parts that were not asked for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unread {
    /// They stay as unknown values, so that no later reader takes them for absent.
    Marked,
    Dropped,
}

pub(crate) struct Excerpt {
    pub(crate) value: Value,
    /// Whether a part that was asked for is unknown: it is too deep, its key is repeated, or it is no Unicode.
    pub(crate) is_flawed: bool,
}

struct Excerpting<'a> {
    reader: Reader<'a>,
    unread: Unread,
    /// How far the reader may go. What is skipped moves this on.
    end_max: usize,
    is_flawed: bool,
}

impl Excerpt {
    /// Reads what any of `parts` names, if that is at most `bytes_max` of the text.
    pub(crate) fn read(
        text: &str,
        parts: &[&Parts],
        unread: Unread,
        nesting_max: usize,
        bytes_max: usize,
    ) -> Result<Self, Loss> {
        let reader = Reader { text, at: 0, nesting_max };
        let mut this = Excerpting { reader, unread, end_max: bytes_max, is_flawed: false };
        let value = this.value(parts, 0)?;
        this.reader.end()?;
        Ok(Self { value, is_flawed: this.is_flawed })
    }
}

impl Excerpting<'_> {
    fn value(&mut self, parts: &[&Parts], depth: usize) -> Result<Value, Loss> {
        let value = match self.reader.peek() {
            _ if parts.is_empty() => self.skip().map(|()| unreadable())?,
            Some(b'{' | b'[') if depth >= self.reader.nesting_max => self.skip().map(|()| self.flaw())?,
            Some(b'{') => self.object(parts, depth + 1)?,
            Some(b'[') => self.array(parts, depth + 1)?,
            Some(b'"') => match self.reader.string() {
                Ok(text) => Value::String(text),
                Err(_) => self.skip().map(|()| self.flaw())?,
            },
            _ => self.reader.word()?,
        };
        if self.reader.at > self.end_max { Err(Loss::TooLarge) } else { Ok(value) }
    }

    fn object(&mut self, parts: &[&Parts], depth: usize) -> Result<Value, Loss> {
        self.reader.at += 1;
        let (mut fields, mut is_first) = (Map::new(), true);
        while self.reader.has_entry(std::mem::take(&mut is_first))? {
            let key = self.key()?;
            self.reader.colon()?;
            let parts = Parts::below(parts, &key);
            if parts.is_empty() && self.unread == Unread::Dropped {
                self.skip()?;
                continue;
            }
            let value = self.value(&parts, depth)?;
            match fields.entry(key) {
                Entry::Vacant(entry) => drop(entry.insert(value)),
                Entry::Occupied(entry) if *entry.get() == value => {}
                Entry::Occupied(mut entry) => drop(entry.insert(self.flaw())),
            }
        }
        Ok(Value::Object(fields))
    }

    fn array(&mut self, parts: &[&Parts], depth: usize) -> Result<Value, Loss> {
        let names_positions = parts.iter().any(|parts| !parts.fields.is_empty());
        let every = Parts::below(parts, "");
        if every.is_empty() && !names_positions && self.unread == Unread::Dropped {
            return Ok(self.skip().map(|()| Value::Array(Vec::new()))?);
        }
        self.reader.at += 1;
        let mut items = Vec::new();
        while self.reader.has_item(items.is_empty())? {
            let own = names_positions.then(|| Parts::below(parts, &items.len().to_string()));
            items.push(self.value(own.as_ref().unwrap_or(&every), depth)?);
        }
        Ok(Value::Array(items))
    }

    /// A key with half of a surrogate pair keeps its escapes.
    fn key(&mut self) -> Result<String, JsonError> {
        let start = self.reader.at + 1;
        self.reader.string().or_else(|_| {
            self.skip()?;
            Ok(self.reader.text.get(start..self.reader.at - 1).unwrap_or_default().to_owned())
        })
    }

    /// `serde_json` passes over a value without recursion, and decodes no escape.
    fn skip(&mut self) -> Result<(), JsonError> {
        let rest = self.reader.text.get(self.reader.at..).unwrap_or_default();
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<IgnoredAny>();
        values.next().and_then(Result::ok).ok_or_else(|| self.reader.expected("a well-formed value"))?;
        self.reader.at += values.byte_offset();
        self.end_max = self.end_max.saturating_add(values.byte_offset()).saturating_sub(UNREADABLE.len());
        Ok(())
    }

    fn flaw(&mut self) -> Value {
        self.is_flawed = true;
        unreadable()
    }
}

fn unreadable() -> Value {
    UNREADABLE.parse().map_or(Value::Null, Value::Number)
}
