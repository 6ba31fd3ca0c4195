//! The screens, on a text and on JSON. What stands before a `|` is the name of the text's field.
#![no_main]

use libfuzzer_sys::fuzz_target;
use mitr_policy::json;
use mitr_screen::{Kinds, injections, mask_text, mask_value, spans};
use serde_json::Value;

const ADDRESS: &str = "planted.address@example.org";

fn only_the_spans_are_masked(text: &str, field: Option<&str>) {
    let (mut expected, mut end) = (String::new(), 0);
    for span in spans(text, field) {
        assert!(end <= span.start && span.start < span.end);
        expected += &format!("{}[{}]", &text[end..span.start], span.kind.name());
        end = span.end;
    }
    assert_eq!(mask_text(text, field), expected + &text[end..]);
}

fn no_text_hides_an_address_beside_it(text: &str, field: Option<&str>) {
    assert!(!mask_text(&format!("{text} {ADDRESS} {text}"), field).contains(ADDRESS));
}

fn has_the_same_shape(value: &Value, masked: &Value) -> bool {
    match (value, masked) {
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| has_the_same_shape(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.values().zip(b.values()).all(|(a, b)| has_the_same_shape(a, b))
        }
        (Value::String(_) | Value::Number(_), Value::String(_)) => true,
        _ => value == masked,
    }
}

fuzz_target!(|input: &str| {
    let input = input.strip_suffix('\n').unwrap_or(input);
    let (field, text) = input.split_once('|').map_or((None, input), |(field, text)| (Some(field), text));
    only_the_spans_are_masked(text, field);
    no_text_hides_an_address_beside_it(text, field);

    let value = json::parse(input, json::NESTING_MAX).unwrap_or_else(|_| text.into());
    if let Some(masked) = mask_value(&value, |_| Kinds::NONE) {
        assert!(!masked.found.is_empty() && has_the_same_shape(&value, &masked.value));
    }
    let found = injections(&value);
    assert!(found.iter().enumerate().all(|(at, it)| found[..at].iter().all(|seen| seen.check != it.check)));
});
