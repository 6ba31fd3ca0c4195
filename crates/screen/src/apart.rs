//! Names that stand apart from their values in JSON: in records, pairs, flat lists and tables.

use serde_json::{Map, Value};

use crate::field::{Field, holds_name, last_word};
use crate::findings::{Reach, Use};
use crate::secret::{Command, is_another_name};
use crate::word::is_one_of;

/// What an object's other entries say about one of its values.
#[derive(Default)]
pub(crate) struct Siblings<'a> {
    /// As in `{"name": "DB_PASSWORD", "value": …}`.
    name: Option<(&'a str, Reach)>,
    /// As in `{"columns": ["user", "password"], "rows": …}`.
    pub(crate) columns: Vec<Field>,
    /// As in `{"command": "mysql", "args": …}`.
    pub(crate) command: Command<'a>,
}

impl<'a> Siblings<'a> {
    pub(crate) fn of(object: &'a Map<String, Value>, usage: Use) -> Self {
        let mut siblings = Self::default();
        for (key, value) in object {
            let first = value.as_array().and_then(|items| items.first()).unwrap_or(value);
            let Some(text) = first.as_str() else { continue };
            if is_one_of(key, &["command", "cmd", "program", "executable", "entrypoint"]) {
                siblings.command = Command::of(text);
            } else if let Value::Array(names) = value {
                if is_one_of(key, &["columns", "headers", "header", "fields", "names", "keys"]) {
                    siblings.columns = columns(names, usage);
                }
            } else if let Some(reach) = holds_name(key).filter(|_| Field::of(text) != Field::Plain) {
                // Of several names, one that speaks of a secret counts.
                let is_secret = |(name, _)| matches!(Field::of(name), Field::Password | Field::Token);
                siblings.name = siblings.name.filter(|name| is_secret(*name)).or(Some((text, reach)));
            }
        }
        siblings
    }

    /// Whether the siblings can say anything about this entry.
    pub(crate) fn bear_on(key: &str, value: &Value) -> bool {
        holds_value(key)
            || (value.is_array() && is_one_of(key, &["args", "arguments", "argv", "rows", "data"]))
    }

    pub(crate) fn field(&self, key: &str, value: &Value, usage: Use) -> Option<Field> {
        let (name, reach) = self.name.filter(|_| holds_value(key))?;
        // The choices of a menu look like this: `{"name": "Reset password", "value": "reset"}`.
        let is_choice =
            name.contains(' ') || value.as_str().is_some_and(|value| value.eq_ignore_ascii_case(name));
        named(name, value, if is_choice { Reach::JournalOnly } else { reach }, usage)
    }
}

fn holds_value(key: &str) -> bool {
    // Nearly every key fails the first test, which is the cheap one.
    key.contains(['v', 'V']) && is_one_of(last_word(key), &["value", "values", "val", "v"])
}

/// The field that `name` gives `value`. Only a secret is masked in a call on such evidence.
fn named(name: &str, value: &Value, reach: Reach, usage: Use) -> Option<Field> {
    match Field::apart(name, value.as_str().unwrap_or("-")) {
        Field::Plain => None,
        field @ (Field::Password | Field::Token) => usage.masks(reach).then_some(field),
        field => (usage == Use::Journal && field.is_personal()).then_some(field),
    }
}

/// The field that the item before it gives `items[at]`. `is_nested` says that the list is in a list.
pub(crate) fn after_name(items: &[Value], at: usize, is_nested: bool, usage: Use) -> Option<Field> {
    let word = |back| items.get(at.checked_sub(back)?)?.as_str();
    let (name, value) = (word(1).filter(|name| !name.starts_with('-'))?, items.get(at)?);
    let is_pair = is_nested && items.len() == 2;
    let is_set = word(2).is_some_and(|verb| is_one_of(verb, &["set", "setx", "setenv"]));
    let is_flat = at % 2 == 1 && items.len().is_multiple_of(2);
    if !(is_pair || is_set || is_flat) {
        return None;
    }
    let may_be_name = value.as_str().is_some_and(|next| is_another_name(name, next) || next.starts_with('-'));
    let field = named(name, value, Reach::journal_only_if(!is_pair || may_be_name), usage)?;
    // `["grep", "-r", "password", "src"]` and `["first_name", "city"]` set nothing.
    let is_listing = || may_be_name || word(2).is_some_and(|earlier| earlier.starts_with('-'));
    let is_secret = matches!(field, Field::Password | Field::Token);
    (if is_secret { is_pair || is_set || !is_listing() } else { is_pair && !may_be_name }).then_some(field)
}

/// The fields of a table's columns, if its first row names them.
pub(crate) fn header(rows: &[Value], usage: Use) -> Vec<Field> {
    let [Value::Array(names), Value::Array(_), ..] = rows else { return Vec::new() };
    let fields = columns(names, usage);
    // In `[["Authorization", "…"], ["Accept", "…"]]` each row is a pair.
    if matches!(fields.as_slice(), [Field::Password | Field::Token, _]) { Vec::new() } else { fields }
}

fn columns(names: &[Value], usage: Use) -> Vec<Field> {
    let field = |name: &Value| {
        let field = Field::of(name.as_str().filter(|_| usage == Use::Journal)?);
        Some(if field.is_personal() { field } else { Field::Plain })
    };
    names.iter().map(field).collect::<Option<_>>().unwrap_or_default()
}
