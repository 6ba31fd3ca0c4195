//! The JSON reader against `serde_json`, and the short texts: numbers, spans, ids and globs.
#![no_main]

use std::fmt::{Debug, Display};
use std::str::FromStr;

use libfuzzer_sys::fuzz_target;
use mitr_format::{Amount, Digest, HoldId};
use mitr_policy::json::{self, JsonError, NESTING_MAX};
use mitr_policy::matrix::Number;
use mitr_policy::{glob, parse_span};
use serde_json::Value;

fn canonical(value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    json::write_canonical(value, &mut bytes);
    bytes
}

/// `serde_json` takes an object with one of its private keys for something else.
fn has_private_key(value: &Value) -> bool {
    value.to_string().contains("\"$serde_json::private::")
}

fn json_is_read_as_by_serde(text: &str) {
    let theirs = serde_json::from_str::<Value>(text).ok();
    let ours = match json::parse(text, NESTING_MAX) {
        Ok(ours) => ours,
        Err(JsonError::Malformed { at, .. }) => return assert!(theirs.is_none() && at <= text.len()),
        Err(JsonError::RepeatedKey { .. } | JsonError::TooDeep { .. }) => return,
    };
    assert!(has_private_key(&ours) || theirs.as_ref() == Some(&ours));
    let mut sorted = ours.clone();
    sorted.sort_all_objects();
    assert_eq!(canonical(&json::parse(&format!("{sorted:#}"), NESTING_MAX).unwrap()), canonical(&ours));
    if let Some([a, b]) = ours.as_array().map(Vec::as_slice) {
        fingerprints_differ_as_values_do(a, b);
    }
}

fn fingerprints_differ_as_values_do(a: &Value, b: &Value) {
    fn are_equal(a: &Value, b: &Value) -> Option<bool> {
        let all = |pairs: Vec<(&Value, &Value)>| {
            pairs.into_iter().try_fold(true, |all, (a, b)| Some(all & are_equal(a, b)?))
        };
        match (a, b) {
            (Value::Number(a), Value::Number(b)) => {
                Some(Number::parse(a.as_str())? == Number::parse(b.as_str())?)
            }
            (Value::Array(a), Value::Array(b)) if a.len() == b.len() => all(a.iter().zip(b).collect()),
            (Value::Object(a), Value::Object(b))
                if a.len() == b.len() && a.keys().all(|key| b.contains_key(key)) =>
            {
                all(a.iter().map(|(key, a)| (a, &b[key])).collect())
            }
            _ => Some(a == b),
        }
    }
    assert!(are_equal(a, b).is_none_or(|equal| equal == (canonical(a) == canonical(b))));
}

fn a_number_keeps_its_value(text: &str) {
    let Some(number) = Number::parse(text) else { return };
    let shown = number.to_string();
    assert_eq!(Number::parse(&shown), Some(number));
    assert_eq!(shown.parse(), Ok(Amount(number.scaled())));
    assert_eq!(shown.parse::<f64>(), text.parse::<f64>());
}

fn reads_what_it_shows<T: FromStr + Display + Debug + PartialEq>(text: &str) {
    if let Ok(value) = text.parse::<T>() {
        assert_eq!(value.to_string().parse().ok(), Some(value));
    }
}

/// By the textbook's table: which starts of the name the pattern so far can match.
fn glob_matches(pattern: &str, name: &str) -> bool {
    let name: Vec<char> = name.chars().collect();
    let mut fits: Vec<bool> = (0..=name.len()).map(|length| length == 0).collect();
    for wanted in pattern.chars() {
        let next = |at: usize| match wanted {
            '*' => fits[..=at].contains(&true),
            _ => at > 0 && fits[at - 1] && (wanted == '?' || wanted == name[at - 1]),
        };
        fits = (0..=name.len()).map(next).collect();
    }
    fits[name.len()]
}

fuzz_target!(|text: &str| {
    json_is_read_as_by_serde(text);
    let text = text.trim_end();
    a_number_keeps_its_value(text);
    reads_what_it_shows::<Amount>(text);
    reads_what_it_shows::<Digest>(text);
    reads_what_it_shows::<HoldId>(text);
    if let Some(span) = parse_span(text) {
        assert_eq!(parse_span(&format!("{}s", span.as_secs())), Some(span));
    }
    if let Some((pattern, name)) = text.split_once(' ').filter(|_| text.len() < 64) {
        assert_eq!(glob::matches(pattern, name), glob_matches(pattern, name));
    }
});
