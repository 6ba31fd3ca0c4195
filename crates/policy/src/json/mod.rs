//! A strict JSON reader, and a canonical form for fingerprints.
//!
//! `serde_json` keeps the last of two equal keys, and with exact numbers turned on it reads an object whose
//! key is `$serde_json::private::Number` as a number. Either would let a tool run arguments that the gate never
//! saw, so the structure is read here. Escapes and numbers are still left to `serde_json`.

mod excerpt;

pub use excerpt::Loss;
pub(crate) use excerpt::{Excerpt, Unread};
use serde_json::map::Entry;
use serde_json::{Map, Value};

use crate::matrix::Digits;

/// The default limit on nested lists and objects.
pub const NESTING_MAX: usize = 64;
/// Past any exponent of a 64-bit float, and so past what a tool can be expected to read.
const MAGNITUDE_MAX: u64 = 324;
const NUMBER_BYTES_MAX: usize = 400;

/// Names a position and never the text, which may hold personal data.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum JsonError {
    #[error("malformed JSON at byte {at}: expected {expected}")]
    Malformed { at: usize, expected: &'static str },
    #[error("repeated key in a JSON object at byte {at}")]
    RepeatedKey { at: usize },
    #[error("JSON nesting passes the limit of {limit}")]
    TooDeep { limit: usize },
}

/// Reads one value (RFC 8259) with at most `nesting_max` lists and objects inside each other.
pub fn parse(text: &str, nesting_max: usize) -> Result<Value, JsonError> {
    let mut reader = Reader { text, at: 0, nesting_max };
    let value = reader.value(0)?;
    reader.end().map(|()| value)
}

/// The tools of an MCP `tools/list` result, of a whole response that holds one, or of a bare list, by name.
pub fn tool_list(text: &str) -> Result<Vec<(String, Value)>, String> {
    let whole = parse(text, NESTING_MAX).map_err(|error| error.to_string())?;
    let result = whole.get("result").unwrap_or(&whole);
    let tools = result.get("tools").unwrap_or(result).as_array();
    let named = |tool: &Value| Some((tool.get("name")?.as_str()?.to_owned(), tool.clone()));
    let tools = tools.and_then(|tools| tools.iter().map(named).collect());
    tools.ok_or_else(|| r#"expected `{"tools": [{"name": …, "inputSchema": …}]}`"#.to_owned())
}

pub(crate) fn field<'a>(object: &'a Map<String, Value>, key: &str) -> Option<&'a Value> {
    /// Up to this size, comparing the keys is faster than hashing one.
    const SCANNED_MAX: usize = 8;
    match object.len() {
        ..=SCANNED_MAX => object.iter().find(|(name, _)| *name == key).map(|(_, value)| value),
        _ => object.get(key),
    }
}

/// Writes bytes that are equal for two values exactly when they differ at most in key order and in the
/// spelling of numbers.
pub fn write_canonical(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::Null => out.push(b'n'),
        Value::Bool(value) => out.push(if *value { b't' } else { b'f' }),
        Value::Number(number) => match Digits::parse(number.as_str()) {
            Some(digits) if digits.is_zero() => out.push(b'0'),
            Some(digits) if digits.exponent.unsigned_abs() < 1 << 62 => {
                out.push(if digits.negative { b'-' } else { b'+' });
                out.extend(digits.iter());
                out.push(b'e');
                out.extend(digits.exponent.to_be_bytes());
            }
            // The exponent saturated, so only the spelling tells two such numbers apart.
            _ => write_text(b'?', number.as_str(), out),
        },
        Value::String(text) => write_text(b's', text, out),
        Value::Array(items) => {
            out.push(b'[');
            items.iter().for_each(|item| write_canonical(item, out));
            out.push(b']');
        }
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_unstable_by_key(|(key, _)| *key);
            out.push(b'{');
            for (key, value) in fields {
                write_text(b's', key, out);
                write_canonical(value, out);
            }
            out.push(b'}');
        }
    }
}

/// UTF-8 never holds the byte 0xFF, so it ends a text without escapes.
fn write_text(tag: u8, text: &str, out: &mut Vec<u8>) {
    out.push(tag);
    out.extend(text.as_bytes());
    out.push(0xFF);
}

/// Whether a value holds a number so long, large or small that exact arithmetic on it could stall.
pub(crate) fn has_wild_number(value: &Value) -> bool {
    match value {
        Value::Number(number) => {
            let text = number.as_str();
            let magnitude =
                |digits: Digits<'_>| digits.exponent.saturating_add(digits.len() as i64).unsigned_abs();
            text.len() > NUMBER_BYTES_MAX
                || Digits::parse(text).map(magnitude).is_none_or(|m| m > MAGNITUDE_MAX)
        }
        Value::Array(items) => items.iter().any(has_wild_number),
        Value::Object(fields) => fields.values().any(has_wild_number),
        Value::Null | Value::Bool(_) | Value::String(_) => false,
    }
}

struct Reader<'a> {
    text: &'a str,
    at: usize,
    nesting_max: usize,
}

impl<'a> Reader<'a> {
    fn value(&mut self, depth: usize) -> Result<Value, JsonError> {
        match self.peek() {
            Some(b'{' | b'[') if depth >= self.nesting_max => {
                Err(JsonError::TooDeep { limit: self.nesting_max })
            }
            Some(b'{') => self.object(depth + 1),
            Some(b'[') => self.array(depth + 1),
            Some(b'"') => self.string().map(Value::String),
            _ => self.word(),
        }
    }

    fn object(&mut self, depth: usize) -> Result<Value, JsonError> {
        self.at += 1;
        let mut fields = Map::new();
        while self.has_entry(fields.is_empty())? {
            let at = self.at;
            let Entry::Vacant(entry) = fields.entry(self.string()?) else {
                return Err(JsonError::RepeatedKey { at });
            };
            self.colon()?;
            entry.insert(self.value(depth)?);
        }
        Ok(Value::Object(fields))
    }

    fn array(&mut self, depth: usize) -> Result<Value, JsonError> {
        self.at += 1;
        let mut items = Vec::new();
        while self.has_item(items.is_empty())? {
            items.push(self.value(depth)?);
        }
        Ok(Value::Array(items))
    }

    /// Moves to an object's next key, or past its end.
    fn has_entry(&mut self, is_first: bool) -> Result<bool, JsonError> {
        if self.take(b'}') {
            return Ok(false);
        }
        if !is_first && !self.take(b',') {
            return Err(self.expected("`,` or `}`"));
        }
        if self.peek() == Some(b'"') { Ok(true) } else { Err(self.expected("a key in double quotes")) }
    }

    /// Moves to a list's next item, or past its end.
    fn has_item(&mut self, is_first: bool) -> Result<bool, JsonError> {
        if self.take(b']') {
            return Ok(false);
        }
        if is_first || self.take(b',') { Ok(true) } else { Err(self.expected("`,` or `]`")) }
    }

    fn colon(&mut self) -> Result<(), JsonError> {
        if self.take(b':') { Ok(()) } else { Err(self.expected("`:`")) }
    }

    fn end(&mut self) -> Result<(), JsonError> {
        if self.peek().is_none() { Ok(()) } else { Err(self.expected("the end of the text")) }
    }

    fn string(&mut self) -> Result<String, JsonError> {
        let bytes = self.text.as_bytes();
        let mut end = self.at + 1;
        let mut plain = true;
        loop {
            match bytes.get(end) {
                Some(b'"') => break,
                Some(b'\\') => (plain, end) = (false, end + 2),
                Some(0x20..) => end += 1,
                _ => {
                    return Err(JsonError::Malformed {
                        at: end.min(bytes.len()),
                        expected: "a closing quote",
                    });
                }
            }
        }
        let text = match plain {
            true => self.text.get(self.at + 1..end).map(str::to_owned),
            false => self.text.get(self.at..=end).and_then(|quoted| serde_json::from_str(quoted).ok()),
        };
        let text = text.ok_or_else(|| self.expected("a text with valid escapes"))?;
        self.at = end + 1;
        Ok(text)
    }

    fn word(&mut self) -> Result<Value, JsonError> {
        let rest: &'a str = self.text.get(self.at..).unwrap_or_default();
        let length =
            rest.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte)).count();
        let value = match rest.split_at(length).0 {
            "null" => Value::Null,
            "true" => Value::Bool(true),
            "false" => Value::Bool(false),
            number => Value::Number(number.parse().map_err(|_| self.expected("a value"))?),
        };
        self.at += length;
        Ok(value)
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> Option<u8> {
        loop {
            match self.text.as_bytes().get(self.at) {
                Some(b' ' | b'\t' | b'\n' | b'\r') => self.at += 1,
                other => return other.copied(),
            }
        }
    }

    fn take(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    fn expected(&self, expected: &'static str) -> JsonError {
        JsonError::Malformed { at: self.at, expected }
    }
}
