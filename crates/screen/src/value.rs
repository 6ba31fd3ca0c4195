//! Masks a JSON value: its strings, numbers and keys, at any depth.

use std::borrow::Cow;
use std::cell::OnceCell;

use serde_json::{Map, Value};

use crate::apart::{self, Siblings};
use crate::field::Field;
use crate::secret::{Command, listed_setting};
use crate::text::{find, replace};
use crate::word::before;
use crate::{Kind, Kinds, Use, mask_text};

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

/// Masks a call's arguments, or any other JSON, for the journal. `None` means that nothing had to change.
///
/// `keep` gives the kinds to leave in each top-level argument. A masked number becomes a string.
/// Keys that would be equal once masked are numbered, so that no value is lost.
pub fn mask_value(value: &Value, keep: impl Fn(&str) -> Kinds) -> Option<Masked> {
    mask_value_for(Use::Journal, value, keep)
}

/// [`mask_value`], for either use.
pub fn mask_value_for(usage: Use, value: &Value, keep: impl Fn(&str) -> Kinds) -> Option<Masked> {
    let mut found = Vec::new();
    let mut note = |argument: &str, kinds: Kinds| {
        found.extend(
            kinds.iter().map(|kind| Found { argument: mask_text(argument, None).into_owned(), kind }),
        );
    };
    let value = if let Value::Object(arguments) = value {
        let record = Record(arguments, OnceCell::new());
        rebuild_object(arguments, |key, value| {
            let mut masker = Masker { usage, keep: keep(key), found: Kinds::NONE };
            let entry = masker.entry(&record, key, value, Field::Plain);
            note(key, masker.found);
            entry
        })
    } else {
        let mut masker = Masker { usage, keep: Kinds::NONE, found: Kinds::NONE };
        let masked = masker.value(value, Field::Plain, Setting::default());
        note("", masker.found);
        masked
    }?;
    Some(Masked { value, found })
}

/// What a JSON number, given as its text, is under the name `field`, if it is personal data.
pub fn number_kind(number: &str, field: Option<&str>) -> Option<Kind> {
    kind_of_number(number, field.map(Field::of).unwrap_or_default(), Kinds::NONE, Use::Journal)
}

fn kind_of_number(number: &str, field: Field, keep: Kinds, usage: Use) -> Option<Kind> {
    let whole = field.kind_of(number, usage).filter(|kind| !keep.contains(*kind));
    whole.or_else(|| Some(find(&integer_digits(number)?, field, keep, usage).first()?.kind))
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
    usage: Use,
    keep: Kinds,
    found: Kinds,
}

/// An object, and what its entries say about each other. That is read only if one of them asks.
struct Record<'a>(&'a Map<String, Value>, OnceCell<Siblings<'a>>);

/// What is known of a list from outside it.
#[derive(Clone, Copy, Default)]
struct Setting<'a> {
    is_nested: bool,
    columns: &'a [Field],
    command: Command<'a>,
}

impl Masker {
    fn value(&mut self, value: &Value, field: Field, setting: Setting<'_>) -> Option<Value> {
        match value {
            Value::Null | Value::Bool(_) => None,
            Value::String(text) => self.text(text, field).map(Value::String),
            Value::Number(number) => {
                let kind = kind_of_number(number.as_str(), field, self.keep, self.usage)?;
                Some(self.append_mask(String::new(), kind))
            }
            Value::Array(items) => self.list(items, field, setting),
            Value::Object(object) => {
                let record = Record(object, OnceCell::new());
                rebuild_object(object, |key, value| self.entry(&record, key, value, field))
            }
        }
    }

    fn list<'a>(&mut self, items: &'a [Value], field: Field, setting: Setting<'a>) -> Option<Value> {
        let usage = self.usage;
        let header = if setting.columns.is_empty() { apart::header(items, usage) } else { Vec::new() };
        let mut command = setting.command;
        // A tool that wraps curl takes its arguments, and no program's name.
        if items
            .iter()
            .filter_map(Value::as_str)
            .any(|word| word.starts_with("http://") || word.starts_with("https://"))
        {
            command = command.or("curl");
        }
        let mut masked = items.iter().enumerate().map(|(at, item)| {
            let word = item.as_str().or_else(|| Some(item.as_number()?.as_str())).unwrap_or_default();
            let secret = command.read(word).or_else(|| listed_setting(word));
            if let Some(start) =
                secret.filter(|_| field != Field::Password && !self.keep.contains(Kind::Secret))
            {
                let head = before(word, start);
                let head = self.text(head, Field::Plain).unwrap_or_else(|| head.to_owned());
                return Some(self.append_mask(head, Kind::Secret));
            }
            let column =
                setting.columns.get(at).copied().filter(|own| *own != Field::Plain && !item.is_array());
            let own = column.or_else(|| apart::after_name(items, at, setting.is_nested, usage));
            let columns = if at == 0 || header.is_empty() { setting.columns } else { &header };
            let own = own.filter(|_| field != Field::Password).unwrap_or(field);
            self.value(item, own, Setting { is_nested: true, columns, ..Setting::default() })
        });
        let (at, first) = masked.by_ref().enumerate().find_map(|(at, new)| Some((at, new?)))?;
        let rest =
            masked.zip(items.iter().skip(at + 1)).map(|(new, item)| new.unwrap_or_else(|| item.clone()));
        Some(items.iter().take(at).cloned().chain([first]).chain(rest).collect())
    }

    fn entry(&mut self, record: &Record<'_>, key: &str, value: &Value, parent: Field) -> Entry {
        if self.keep == Kinds::ALL {
            return (None, None);
        }
        let (mut field, mut setting) = (parent.child(key), Setting::default());
        if Siblings::bear_on(key, value) {
            let siblings = record.1.get_or_init(|| Siblings::of(record.0, self.usage));
            field =
                siblings.field(key, value, self.usage).filter(|_| field != Field::Password).unwrap_or(field);
            setting = Setting { columns: &siblings.columns, command: siblings.command, ..setting };
        }
        // The keys of `phones: {…}` may be phones, but those of `address: {…}` are no addresses.
        let key_field = parent.as_cue().map(Field::Cue).unwrap_or_default();
        (self.text(key, key_field), self.value(value, field, setting))
    }

    fn text(&mut self, text: &str, field: Field) -> Option<String> {
        let spans = find(text, field, self.keep, self.usage);
        self.found = spans.iter().fold(self.found, |found, span| found.with(span.kind));
        (!spans.is_empty()).then(|| replace(text, &spans))
    }

    fn append_mask(&mut self, mut head: String, kind: Kind) -> Value {
        self.found = self.found.with(kind);
        kind.push_mask(&mut head);
        Value::String(head)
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
