//! Patterns match as the `regex` crate's do, and many large ones take little memory.

use mitr_policy::{Bundle, Call, Limits, Policy};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use crate::{compile, failed, truth};

const ATOMS: [&str; 20] = [
    r"\w",
    r"\W",
    r"\d",
    r"\s",
    r"\b",
    r"\B",
    ".",
    "^",
    "$",
    "a",
    "я",
    "(?i:k)",
    "(?i:ж)",
    "[^яa]",
    "[а-в]",
    r"\p{Lu}",
    r"[\w&&[^\d]]",
    r"(?-u:\w)",
    r"(?-u:\b)",
    "[\u{d7ff}-\u{10ffff}]",
];
const CHARACTERS: &str = "aAk\u{212a}яЯжЖбг٣7_ \u{a0}\n-é中\u{80}\u{d7ff}\u{e000}😀\u{10ffff}";

fn with_patterns(patterns: impl Iterator<Item = String>) -> Bundle {
    let rules: serde_json::Map<_, _> = patterns
        .enumerate()
        .map(|(n, it)| (format!("r{n}"), format!("args.s.matches({})", json!(it)).into()))
        .collect();
    Bundle::new("", &json!({"policy": "p", "tools": {"t": {"tier": "R0", "rules": rules}}}).to_string())
}

fn pattern() -> impl Strategy<Value = String> {
    let piece = (select(&ATOMS), select(&["", "", "*", "+", "{2}", "|"]))
        .prop_map(|(atom, after)| format!("({atom}){after}"));
    prop::collection::vec(piece, 1..5).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_narrowed_pattern_matches_what_the_full_one_does(
        pattern in pattern(),
        texts in prop::collection::vec(prop::collection::vec(select(CHARACTERS.chars().collect::<Vec<_>>()), 0..4), 40),
    ) {
        let escaped = pattern.chars().map(|it| if it.is_ascii() { it.to_string() } else { it.escape_unicode().to_string() });
        let policy = Policy::compile(&with_patterns([escaped.collect()].into_iter())).unwrap();
        let full = regex::Regex::new(&pattern).unwrap();
        for text in texts.iter().map(String::from_iter) {
            prop_assert_eq!(truth(&policy, Call::of("t", &json!({"s": text})), "r0"), Some(full.is_match(&text)), "{:?}", text);
        }
    }
}

#[test]
fn a_hundred_patterns_with_large_classes_fit_in_a_few_mebibytes() {
    let bundle = with_patterns((0..100).map(|n| format!(r"\w{{3,30}}@\w{{3,30}}\.d{n}$")));
    let policy =
        Policy::compile_within(&bundle, Limits { pattern_bytes: 8 << 20, ..Limits::default() }).unwrap();
    let failing = failed(&policy, "t", r#"{"s": "иван@почта.d7"}"#);
    assert!(failing.len() == 99 && !failing.contains(&"r7".to_owned()));
}

#[test]
fn a_pattern_too_large_for_0_1_is_still_refused() {
    let loads = |count| Policy::compile(&with_patterns([format!(r"\w{{{count}}}")].into_iter())).is_ok();
    assert_eq!([150, 300].map(loads), [true, false]);
}

#[test]
fn classes_cover_unicode_in_a_rule_and_ascii_in_a_schema() {
    let policy = compile(
        r"{policy: p, tools: {t: {tier: R0, args: {s: {pattern: '^\d+$'}}, rules: {r: args.s.matches(r'^\d+$')}}}}",
    );
    assert_eq!(failed(&policy, "t", r#"{"s": "١٢٣"}"#), ["schema"]);
}
