//! What a result teaches, and which failures give a spend back.

use mitr_format::Tier;
use mitr_policy::{Call, Change, Outcome};
use serde_json::{Value as Json, json};

use crate::compile;

const BYTES_MAX: usize = 1000;

fn outcome<'a>(args: &'a Json, result: Option<&'a str>) -> Outcome<'a> {
    Outcome { call: Call::of("t", args), tier: Tier::R0, result, depth_max: 8, bytes_max: BYTES_MAX }
}

/// The lessons in short, and why the result was lost. Another tool has this rule.
fn taught_for(rule: &str, entries: &str, result: Option<&str>) -> String {
    let policy = compile(&format!(
        "policy: p\ntools: {{t: {{tier: R0, remember: [{entries}]}}, u: {{rules: {{r: \"{rule}\"}}}}}}"
    ));
    let (lessons, loss) =
        policy.lessons(&policy.tools()[0], outcome(&json!({"id": "x"}), result), BYTES_MAX / 2);
    let lessons = lessons.into_iter().map(|lesson| match lesson.change {
        Change::Remember { key, value, .. } => format!("{key}={}", value.replace("1e+9999", "?")),
        Change::Erase(key) => format!("-{key}"),
        Change::Unknown(key) => format!("{key}?"),
        Change::Incomplete => "incomplete".into(),
        Change::EraseAll => "erase".into(),
    });
    lessons.chain(loss.map(|loss| format!("({loss})"))).collect::<Vec<_>>().join(" ")
}

fn taught(keys: &str, result: &str) -> String {
    taught_for("seen.c.x == 1", &format!("{{into: c, {keys}}}"), Some(result))
}

fn blemishes() -> [String; 5] {
    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    let long = json!("x".repeat(5 * BYTES_MAX)).to_string();
    [deep, long, r#"{"a": 1, "a": 2}"#.into(), r#""\ud83d""#.into(), r#"{"\udc00": 1}"#.into()]
}

#[test]
fn a_part_that_remember_does_not_read_loses_nothing() {
    for blemish in blemishes() {
        let result =
            format!(r#"{{"more": {blemish}, "hits": [{{"name": "X", "raw": {blemish}}}], "more": 0}}"#);
        assert_eq!(taught("each: result.hits, key: item.name, value: true", &result), "X=true");
        assert_eq!(taught("key: args.id, value: 'size(result.hits)'", &result), "x=1");
    }
}

#[test]
fn a_part_that_no_rule_reads_is_remembered_as_unknown() {
    let kept = blemishes().map(|blemish| {
        let result = format!(r#"{{"status": "paid", "more": {blemish}}}"#);
        taught_for(
            "seen.c[args.id].status == 'paid'",
            "{into: c, key: args.id, value: result}",
            Some(&result),
        )
    });
    let more = ["[[[[[[[?]]]]]]]", "?", r#"{"a":?}"#, "?", r#"{"\\udc00":1}"#];
    assert_eq!(kept, more.map(|more| format!(r#"x={{"status":"paid","more":{more}}}"#)));
}

#[test]
fn a_result_that_cannot_be_read_makes_its_collections_incomplete() {
    let entries = "{into: c, key: args.id, value: result}, {into: asked, key: args.id, value: true}";
    let too_large = "erase incomplete x=true (what the policy reads of it is too large)";
    for size in [BYTES_MAX * 3 / 4, BYTES_MAX * 2] {
        assert_eq!(
            taught_for("seen.c.x == 1", entries, Some(&json!("x".repeat(size)).to_string())),
            too_large
        );
    }
    assert_eq!(taught_for("true", entries, None), too_large);
    for malformed in ["{", r#"{"a": NaN}"#, "[1] 2", "\"a", r#"{"a": "\x"}"#] {
        let found = taught_for("true", entries, Some(malformed));
        assert!(found.starts_with("erase incomplete x=true (malformed JSON at byte"), "{found}");
    }
}

#[test]
fn what_a_result_leaves_out_is_nothing_and_what_cannot_be_worked_out_is_unknown() {
    let (value, key) = ("key: args.id, value: result.v", "key: result.k, value: 1");
    let (each, when) = ("each: result.l, key: item.k, value: 1", "when: result.w, key: args.id, value: 1");
    for (keys, result, expected) in [
        (value, r#"{"v": 1.0, "v": 1.0}"#, "x=1"),
        (value, "{}", "x?"),
        (value, r#"{"v": 1, "v": 2}"#, "x?"),
        (value, r#""Not found""#, "x?"),
        ("key: args.id, value: 'null'", "", "-x"),
        ("key: args.id, value: 'result.w ? null : 1'", r#"{"w": true}"#, "-x"),
        ("key: args.id, value: 'result.w ? null : 1'", "{}", "x?"),
        ("key: args.id, value: 'result.?v.orValue(null)'", "{}", "-x"),
        (key, r#"{"k": null}"#, ""),
        (key, r#"{"k": 1e30}"#, "incomplete"),
        (key, r#""Not found""#, "incomplete"),
        (key, r#"{"k": "a", "k": "b"}"#, "erase incomplete"),
        ("when: result.w, key: result.k, value: 1", r#"{"w": true}"#, "incomplete"),
        (each, "{}", ""),
        (each, r#"{"l": "busy"}"#, "incomplete"),
        (each, r#"{"l": [{"k": "a"}, {}, {"k": "b"}]}"#, "incomplete a=1 b=1"),
        (each, r#"{"l": [{"k": "a"}, {"k": "\ud800"}]}"#, "erase incomplete a=1"),
        (when, r#"{"w": false}"#, ""),
        (when, "{}", ""),
        (when, r#"{"w": "yes"}"#, "x?"),
        ("when: result.n > 1, key: args.id, value: 1", "{}", "x?"),
    ] {
        assert_eq!(taught(keys, result), expected, "{keys} of {result}");
    }
}

#[test]
fn a_failure_refunds_only_the_budgets_whose_condition_is_true() {
    let policy = compile(
        "policy: p\ntools: {t: {tier: R0}}\nbudgets:
  always: {window: day, limit: 1, refund_failures: true}
  never: {window: day, limit: 1}
  declined: {window: day, limit: 1, refund_failures: result.status == 'declined' && result.id == args.id}",
    );
    let refunded = |result| {
        let budgets = policy.refunds(&policy.tools()[0], outcome(&json!({"id": "x"}), result));
        budgets.iter().map(|budget| budget.name.as_str()).collect::<Vec<_>>()
    };
    assert_eq!(
        refunded(Some(r#"{"status": "declined", "id": "x", "log": "\ud800"}"#)),
        ["always", "declined"]
    );
    for result in
        [Some(r#"{"status": "declined", "id": "y"}"#), Some(r#""timed out""#), Some("{"), Some(""), None]
    {
        assert_eq!(refunded(result), ["always"], "{result:?}");
    }
}

#[test]
fn fastmcps_wrapper_is_taken_off_unless_the_policy_reads_it() {
    let list = r#" {"result": [{"name": "X"}]}"#;
    assert_eq!(taught("each: result, key: item.name, value: true", list), "X=true");
    assert_eq!(taught("each: result.result, key: item.name, value: true", list), "X=true");
    assert_eq!(taught("key: 'result[0].name', value: 1", list), "X=1");
    assert_eq!(taught("key: args.id, value: 'size(result)'", r#"{"result": [], "next": 2}"#), "x=2");
    let nothing = r#"{"result": null}"#;
    assert_eq!(taught("key: args.id, value: true, when: result != null", nothing), "");
    assert_eq!(taught("key: args.id, value: result", nothing), "x?");
    assert_eq!(taught("key: args.id, value: true, when: '!has(result.error)'", nothing), "x=true");
    for (rule, result, kept) in [
        ("seen.c[args.id] == 'paid'", r#"{"result":"paid"}"#, r#""paid""#),
        ("seen.c[args.id].paid", r#"{"result":{"paid":true}}"#, r#"{"paid":true}"#),
        ("args.n in seen.c[args.id]", r#"{"result":[1]}"#, "[1]"),
        ("seen.c[args.id].result == 'paid'", r#"{"result":"paid"}"#, r#"{"result":"paid"}"#),
        ("seen.c[args.id].result.paid", r#"{"result":{"paid":true}}"#, r#"{"result":{"paid":true}}"#),
        ("!has(seen.c[args.id].error)", r#"{"result":"paid"}"#, r#"{"result":"paid"}"#),
        ("!has(seen.c[args.id].error)", r#"{"result":[1]}"#, r#"{"result":[1]}"#),
        ("seen.c[args.id].result == null", r#"{"result":null}"#, r#"{"result":null}"#),
        ("seen.c[args.id] == [1]", "[1]", "[1]"),
    ] {
        let taught = taught_for(rule, "{into: c, key: args.id, value: result}", Some(result));
        assert_eq!(taught, format!("x={kept}"), "{rule}");
    }
}
