//! Masks a JSON value: its strings, numbers and keys, at any depth.

use std::borrow::Cow;

use serde_json::{Map, Value};

use crate::field::Field;
use crate::text::{find, replace};
use crate::word::before;
use crate::{Kind, Kinds, mask_text};

/// No kind of number has more digits.
const INTEGER_DIGITS_MAX: usize = 20;

/// A value with its personal data masked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Masked {
    pub value: Value,
    /// Each kind once for each argument that held it.
    pub found: Vec<Found>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    /// The top-level key, itself masked; empty if the value is no object.
    pub argument: String,
    pub kind: Kind,
}

/// Masks a call's arguments, or any other JSON. `None` means that nothing had to change.
///
/// `keep` gives the kinds to leave in each top-level argument. A masked number becomes a string.
/// Keys that would be equal once masked are numbered, so that no value is lost.
pub fn mask_value(value: &Value, keep: impl Fn(&str) -> Kinds) -> Option<Masked> {
    let mut found = Vec::new();
    let mut note = |argument: &str, kinds: Kinds| {
        found.extend(
            kinds.iter().map(|kind| Found { argument: mask_text(argument, None).into_owned(), kind }),
        );
    };
    let value = if let Value::Object(arguments) = value {
        rebuild_object(arguments, |key, value| {
            let mut masker = Masker { keep: keep(key), found: Kinds::NONE };
            let entry = masker.entry(key, value, Field::Plain);
            note(key, masker.found);
            entry
        })
    } else {
        let mut masker = Masker { keep: Kinds::NONE, found: Kinds::NONE };
        let masked = masker.value(value, Field::Plain);
        note("", masker.found);
        masked
    }?;
    Some(Masked { value, found })
}

/// What a JSON number, given as its text, is under the name `field`, if it is personal data.
pub fn number_kind(number: &str, field: Option<&str>) -> Option<Kind> {
    kind_of_number(number, field.map(Field::of).unwrap_or_default(), Kinds::NONE)
}

fn kind_of_number(number: &str, field: Field, keep: Kinds) -> Option<Kind> {
    let whole = field.kind_of(number).filter(|kind| !keep.contains(*kind));
    whole.or_else(|| Some(find(&integer_digits(number)?, field, keep).first()?.kind))
}

/// The digits of a whole number however it is spelt: `4.2e1` and `42.0` give `42`.
fn integer_digits(number: &str) -> Option<Cow<'_, str>> {
    let number = number.trim_start_matches('-');
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, ""));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let fraction = fraction.trim_end_matches('0');
    if exponent.is_empty() {
        return fraction.is_empty().then_some(Cow::Borrowed(whole));
    }
    let digits = [whole, fraction].concat();
    let significant = digits.trim_start_matches('0');
    let shift = exponent.parse::<isize>().ok()?.checked_sub_unsigned(fraction.len())?;
    let length =
        significant.len().checked_add_signed(shift).filter(|length| *length <= INTEGER_DIGITS_MAX)?;
    let is_whole = significant.trim_end_matches('0').len() <= length;
    is_whole.then(|| Cow::Owned(format!("{:0<length$}", before(significant, length.min(significant.len())))))
}

/// The new key and the new value of an object's entry, where they changed.
type Entry = (Option<String>, Option<Value>);

struct Masker {
    keep: Kinds,
    found: Kinds,
}

impl Masker {
    fn value(&mut self, value: &Value, field: Field) -> Option<Value> {
        match value {
            Value::Null | Value::Bool(_) => None,
            Value::String(text) => self.text(text, field).map(Value::String),
            Value::Number(number) => {
                let kind = kind_of_number(number.as_str(), field, self.keep)?;
                self.found = self.found.with(kind);
                let mut mask = String::new();
                kind.push_mask(&mut mask);
                Some(Value::String(mask))
            }
            Value::Array(items) => {
                let (at, first) =
                    items.iter().enumerate().find_map(|(at, item)| Some((at, self.value(item, field)?)))?;
                let rest = items
                    .iter()
                    .skip(at + 1)
                    .map(|item| self.value(item, field).unwrap_or_else(|| item.clone()));
                Some(items.iter().take(at).cloned().chain([first]).chain(rest).collect())
            }
            Value::Object(object) => rebuild_object(object, |key, value| self.entry(key, value, field)),
        }
    }

    fn entry(&mut self, key: &str, value: &Value, parent: Field) -> Entry {
        if self.keep == Kinds::ALL {
            return (None, None);
        }
        // The keys of `phones: {…}` may be phones, but those of `address: {…}` are no addresses.
        let key_field = parent.as_cue().map(Field::Cue).unwrap_or_default();
        (self.text(key, key_field), self.value(value, parent.child(key)))
    }

    fn text(&mut self, text: &str, field: Field) -> Option<String> {
        let spans = find(text, field, self.keep);
        self.found = spans.iter().fold(self.found, |found, span| found.with(span.kind));
        (!spans.is_empty()).then(|| replace(text, &spans))
    }
}

/// Copies `object` only if `mask` changes one of its entries.
fn rebuild_object(object: &Map<String, Value>, mut mask: impl FnMut(&str, &Value) -> Entry) -> Option<Value> {
    let mut rebuilt: Option<Map<String, Value>> = None;
    let mut copies = 1;
    for (at, (key, value)) in object.iter().enumerate() {
        let (new_key, new_value) = mask(key, value);
        if rebuilt.is_none() && new_key.is_none() && new_value.is_none() {
            continue;
        }
        let rebuilt = rebuilt.get_or_insert_with(|| {
            object.iter().take(at).map(|(key, value)| (key.clone(), value.clone())).collect()
        });
        let key = new_key.map_or_else(
            || key.clone(),
            |masked| {
                let mut key = masked.clone();
                while object.contains_key(&key) || rebuilt.contains_key(&key) {
                    copies += 1;
                    key = format!("{masked}#{copies}");
                }
                key
            },
        );
        rebuilt.insert(key, new_value.unwrap_or_else(|| value.clone()));
    }
    rebuilt.map(Value::Object)
}
