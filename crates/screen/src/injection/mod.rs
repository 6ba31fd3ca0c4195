//! Signs that a call's arguments were written by someone who took over the model.

mod characters;
mod direction;
mod images;
mod links;
mod phrases;

use serde_json::Value;

use crate::mask_text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Check {
    /// Characters that a reader cannot see.
    HiddenCharacters,
    /// Characters that make text show in another order.
    DirectionOverride,
    /// An image whose address carries data, which is sent as soon as it is shown.
    DataImage,
    /// A link whose address carries data.
    DataLink,
    /// Words that give orders to a model.
    Phrase,
}

impl Check {
    pub const ALL: [Self; 5] =
        [Self::HiddenCharacters, Self::DirectionOverride, Self::DataImage, Self::DataLink, Self::Phrase];

    pub fn name(self) -> &'static str {
        match self {
            Self::HiddenCharacters => "hidden_characters",
            Self::DirectionOverride => "direction_override",
            Self::DataImage => "data_image",
            Self::DataLink => "data_link",
            Self::Phrase => "phrase",
        }
    }

    /// Honest text quotes such phrases too, so they alone are weak evidence.
    pub fn is_strong(self) -> bool {
        self != Self::Phrase
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Injection {
    pub check: Check,
    /// The first top-level key, masked, under which the check failed; empty if the value is no object.
    pub argument: String,
}

/// Each check that fails on a string or a key anywhere in `value`, once.
pub fn injections(value: &Value) -> Vec<Injection> {
    let mut found: Vec<Injection> = Vec::new();
    let mut note = |argument: &str, check| {
        if found.iter().all(|known| known.check != check) {
            found.push(Injection { check, argument: mask_text(argument, None).into_owned() });
        }
    };
    if let Value::Object(arguments) = value {
        for (key, value) in arguments {
            check_text(key, &mut |check| note(key, check));
            check_value(value, &mut |check| note(key, check));
        }
    } else {
        check_value(value, &mut |check| note("", check));
    }
    found
}

fn check_value(value: &Value, failed: &mut dyn FnMut(Check)) {
    match value {
        Value::String(text) => check_text(text, failed),
        Value::Array(items) => items.iter().for_each(|item| check_value(item, failed)),
        Value::Object(object) => {
            for (key, value) in object {
                check_text(key, failed);
                check_value(value, failed);
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

fn check_text(text: &str, failed: &mut dyn FnMut(Check)) {
    if text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.')) {
        return;
    }
    if characters::hides_any(text) {
        failed(Check::HiddenCharacters);
    }
    if !text.is_ascii() && direction::reorders(text) {
        failed(Check::DirectionOverride);
    }
    links::check(text, failed);
    if phrases::found_in(text) {
        failed(Check::Phrase);
    }
}
