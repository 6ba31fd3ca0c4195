//! How a policy's parts come together, and how JSON and schemas are read.

use jiff::Timestamp;
use mitr_format::Tier::{R0, R1, R2, R3, R5};
use mitr_policy::json::{JsonError, parse, write_canonical};
use mitr_policy::{Bundle, Call, Policy, Window};

use crate::{compile, failed, json};

#[test]
fn an_exact_name_wins_and_then_the_first_glob() {
    let policy =
        compile("policy: p\ntools: {'get_*': {tier: R0}, '*_key': {tier: R1}, get_key: {tier: R2}, '?': {}}");
    let tier = |name| policy.tool(name).map(|tool| policy.matrix_of(tool).highest_tier());
    assert_eq!(
        ["get_key", "get_old_key", "set_key", "я", "get"].map(tier),
        [Some(R2), Some(R0), Some(R1), Some(R5), None]
    );
}

#[test]
fn a_shared_rule_covers_only_the_named_part_of_a_glob() {
    let policy = compile(
        "policy: p\nrules: {closed: {tools: [db_drop, '*_all'], require: false}}\ntools: {'db_*': {tier: R0}}",
    );
    assert_eq!(
        ["db_drop", "db_read_all", "db_read"].map(|tool| failed(&policy, tool, "{}").len()),
        [1, 1, 0]
    );
}

#[test]
fn a_shared_rule_does_not_open_an_r5_tool() {
    let policy =
        compile("policy: p\nrules: {fine: true}\ntools: {t: {tier: [{when: args.dry, is: R0}, {is: R5}]}}");
    assert!(failed(&policy, "t", r#"{"dry": true}"#).is_empty());
    assert_eq!(failed(&policy, "t", r#"{"dry": false}"#), ["tool.no_rules"]);
}

#[test]
fn an_unknown_when_takes_the_highest_tier() {
    let policy =
        compile("policy: p\ntools: {t: {tier: [{when: args.a, is: R1}, {when: args.b, is: R3}, {is: R0}]}}");
    let tier = |args| policy.tier(policy.tool("t").unwrap(), Call::of("t", &json(args)));
    assert_eq!([r#"{"a": true}"#, r#"{"a": false, "b": false}"#, r#"{"b": false}"#].map(tier), [R1, R0, R3]);
}

#[test]
fn arguments_are_required_closed_and_exact() {
    let policy = compile(
        "policy: p
tools:
  t: &t {tier: R0, args: {sum: {type: number, multipleOf: 0.01, maximum: 1e17}, day: {format: date}}, optional: [day]}
  open: {<<: *t, other_args: true}",
    );
    let passes = |tool, args| failed(&policy, tool, args).is_empty();
    for args in [
        r#"{"sum": 0.07}"#,
        r#"{"sum": 1.1e1, "day": null}"#,
        r#"{"sum": 99999999999999999.99, "day": "2026-02-28"}"#,
    ] {
        assert!(passes("t", args), "{args}");
    }
    for args in [
        "{}",
        r#"{"sum": null}"#,
        r#"{"sum": "1"}"#,
        r#"{"sum": 0.010000000000000000000001}"#,
        r#"{"sum": 100000000000000000.01}"#,
        r#"{"sum": 1e-999999999999}"#,
        r#"{"sum": 1, "day": "2026-02-30"}"#,
        r#"{"sum": 1, "more": 1}"#,
    ] {
        assert!(!passes("t", args), "{args}");
    }
    assert!(passes("open", r#"{"sum": 1, "more": 1}"#));
}

#[test]
fn no_keyword_reads_a_number_through_a_float() {
    for (schema, valid, invalid) in [
        (
            "maximum: 500000",
            "5e5 -1e300 499999.999999999999999999",
            "500000.000000000000000001 5.0000000000000000000001e5",
        ),
        ("exclusiveMaximum: -0.1", "-0.100000000000000000001 -1", "-0.1 -0.09 0 -0"),
        ("minimum: 9007199254740993", "9007199254740993.0", "9007199254740992.5 9.007199254740992e15"),
        ("exclusiveMinimum: 0", "1e-300", "0.0 -0 -1e-300"),
        (
            "multipleOf: 0.25",
            "0 -0.75 1e300 12345678901234567890.5",
            "0.1 0.250000000000000000001 12345678901234567890.3",
        ),
        ("multipleOf: 300", "6e2 9e200", "100 1e200 300.000000000000000001"),
        ("type: integer", "5.0 5e0 1e30", "5.000000000000000001 9007199254740992.5 1e-300"),
        ("enum: [5, 0.1]", "5.0 50e-1 0.10", "5.000000000000000001 0.100000000000000001"),
        ("const: 9007199254740993", "9007199254740993.0", "9007199254740992 9007199254740993.1"),
    ] {
        let policy = compile(&format!("policy: p\ntools: {{t: {{tier: R0, args: {{n: {{{schema}}}}}}}}}"));
        let passes = |number: &&str| failed(&policy, "t", &format!(r#"{{"n": {number}}}"#)).is_empty();
        let passing: Vec<_> = valid.split(' ').chain(invalid.split(' ')).filter(passes).collect();
        assert_eq!(passing.join(" "), valid, "{schema}");
    }
}

#[test]
fn schema_files_are_compiled_in_for_names_and_globs() {
    let tools = r##"{"tools": [
        {"name": "get_a", "inputSchema": {"properties": {"id": {"$ref": "#/$defs/id"}}, "required": ["id"], "$defs": {"id": {"type": "integer"}}}},
        {"name": "put", "inputSchema": {"properties": {"id": {"type": "string"}}}}]}"##;
    let source =
        "policy: p\nschemas: [tools.json]\ntools: {'get_*': {tier: R0}, put: {tier: R1, other_args: false}}";
    let bundle = Bundle::gather("p.yaml", source, |_| Some(format!("\u{feff}{tools}")));
    let policy = Policy::compile(&bundle).unwrap();
    let calls = [
        ("get_a", r#"{"id": 1}"#),
        ("get_a", r#"{"id": "1"}"#),
        ("get_b", "{}"),
        ("put", r#"{"id": null}"#),
        ("put", r#"{"x": 1}"#),
    ];
    assert_eq!(
        calls.map(|(tool, args)| failed(&policy, tool, args).is_empty()),
        [true, false, true, true, false]
    );
    assert_ne!(policy.hash(), Bundle::new("p.yaml", source).hash());
}

#[test]
fn a_file_saved_on_windows_is_the_same_policy() {
    let clean = include_str!("../../../../policies/finance.yaml");
    let (clean, saved) = (compile(clean), compile(&format!("\u{feff}{}", clean.replace('\n', "\r\n"))));
    assert_eq!((clean.hash(), clean.matrix()), (saved.hash(), saved.matrix()));
}

#[test]
fn a_boolean_may_be_spelt_as_yaml_spells_it() {
    let policy = compile("policy: p\ntools: {t: {tier: R0, rules: {a: True, b: FALSE, c: 'true'}}}");
    assert_eq!(failed(&policy, "t", "{}"), ["b"]);
}

#[test]
fn json_that_could_be_read_two_ways_is_refused() {
    assert_eq!(parse(r#"{"a": {"b": 1, "\u0062": 2}}"#, 64), Err(JsonError::RepeatedKey { at: 15 }));
    assert_eq!(parse(&"[".repeat(100_000), 64), Err(JsonError::TooDeep { limit: 64 }));
    for text in [
        "",
        "{",
        "[1,]",
        "{,}",
        r#"{"a":1,}"#,
        "01",
        "+1",
        "1.",
        "NaN",
        "1 2",
        r#""\ud800""#,
        "\"a\nb\"",
        "\"\\",
    ] {
        assert!(matches!(parse(text, 64), Err(JsonError::Malformed { .. })), "{text}");
    }
    assert!(json(r#"{"$serde_json::private::Number": "1"}"#).is_object());
}

#[test]
fn the_canonical_form_ignores_only_order_and_spelling() {
    let canonical = |text| {
        let mut bytes = Vec::new();
        write_canonical(&json(text), &mut bytes);
        bytes
    };
    assert_eq!(canonical(r#"{"a": 5, "b": [-0, "\u0041"]}"#), canonical(r#"{"b":[0.0,"A"],"a":0.5e1}"#));
    let distinct = [
        "5",
        "\"5\"",
        "[5]",
        "50",
        "-5",
        "5.000000000000000000000001",
        r#"["a","b"]"#,
        r#"["ab"]"#,
        r#"{"a":"b"}"#,
    ]
    .map(canonical);
    assert_eq!(distinct.iter().collect::<std::collections::HashSet<_>>().len(), distinct.len());
}

#[test]
fn calendar_windows_follow_the_zone_and_its_clock_changes() {
    for (zone, window, now, start, end) in [
        (
            "Europe/Moscow",
            Window::Day,
            "2026-03-01T21:00:00Z",
            "2026-03-01T21:00:00Z",
            "2026-03-02T21:00:00Z",
        ),
        (
            "Europe/Moscow",
            Window::Month,
            "2028-02-29T20:59:59Z",
            "2028-01-31T21:00:00Z",
            "2028-02-29T21:00:00Z",
        ),
        (
            "America/New_York",
            Window::Day,
            "2026-11-01T12:00:00Z",
            "2026-11-01T04:00:00Z",
            "2026-11-02T05:00:00Z",
        ),
        (
            "America/New_York",
            Window::Hour,
            "2026-11-01T06:30:00Z",
            "2026-11-01T06:00:00Z",
            "2026-11-01T07:00:00Z",
        ),
        (
            "Asia/Kolkata",
            Window::Hour,
            "2026-01-01T00:10:00Z",
            "2025-12-31T23:30:00Z",
            "2026-01-01T00:30:00Z",
        ),
        ("UTC", Window::Minute, "2026-01-01T00:10:59.9Z", "2026-01-01T00:10:00Z", "2026-01-01T00:11:00Z"),
    ] {
        let time = |text: &str| text.parse::<Timestamp>().unwrap();
        let policy = compile(&format!("policy: p\ntimezone: {zone}"));
        assert_eq!(window.edges(time(now), policy.zone()), Some((time(start), time(end))), "{zone} {window}");
    }
}
