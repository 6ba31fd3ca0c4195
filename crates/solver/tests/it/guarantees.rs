use mitr_solver::{Outcome, guarantees, require_guarantees};
use serde_json::{Value as Json, json};

use crate::{compile, treasury, with_tool};

pub(crate) fn policy(args: &str, rule: &str, never: &str) -> String {
    with_tool(&format!("tier: R3, args: {{{args}}}, rules: {{only: \"{rule}\"}}"))
        + &format!("guarantees:\n  promise: {{tool: act, never: \"{never}\"}}\n")
}

pub(crate) fn outcome(source: &str) -> Outcome {
    guarantees(&compile(source)).remove(0).outcome
}

pub(crate) fn example(source: &str) -> Json {
    match outcome(source) {
        Outcome::Refuted { example } => serde_json::to_value(example).unwrap(),
        other => panic!("{other}\n{source}"),
    }
}

#[test]
#[ignore = "needs MITR_TESTDATA"]
fn the_treasury_guarantee_is_proved_until_a_limit_is_raised() {
    let source = treasury();
    assert_eq!(outcome(&source), Outcome::Proved);
    let call = example(&source.replace("treasurer: 500000", "treasurer: 500000.01"));
    assert_eq!((&call["args"]["amount"], &call["agent"]["role"]), (&json!(500000.01), &json!("treasurer")));
    assert_eq!(call["agent"]["accounts"], json!([call["args"]["account"]]));
}

#[test]
fn a_confirmation_does_not_pass_for_a_signature() {
    let either = "confirmed() || signed() >= 1";
    assert_eq!(outcome(&policy("", either, "!confirmed() && signed() == 0")), Outcome::Proved);
    assert_eq!(example(&policy("", either, "signed() == 0"))["confirmed"], true);
    assert_eq!(example(&policy("", "[confirmed()].all(it, it)", "signed() == 0"))["confirmed"], true);
}

#[test]
fn a_proof_may_assume_the_schemas() {
    for (args, never) in [
        ("n: {type: integer, minimum: 0, maximum: 9}", "args.n > 9"),
        ("n: {type: integer, exclusiveMinimum: 0, exclusiveMaximum: 9}", "args.n > 8 || args.n < 1"),
        ("n: {type: number, multipleOf: 0.25, minimum: 0, maximum: 1}", "args.n > 0.5 && args.n < 0.75"),
        ("n: {enum: [a, b]}", "args.n != 'a' && args.n != 'b'"),
        ("n: {anyOf: [{const: 1}, {const: 5}]}", "args.n == 3"),
        ("n: {type: array, maxItems: 3}", "size(args.n) > 3"),
        ("n: {type: object, required: [m], properties: {m: {const: true}}}", "!args.n.m"),
        ("n: {$ref: '#/$defs/small', $defs: {small: {enum: [1, 2]}}}", "args.n > 2"),
    ] {
        assert_eq!(outcome(&policy(args, "true", never)), Outcome::Proved, "{args}");
    }
}

#[test]
fn signers_of_a_role_are_among_all_signers() {
    let rule = "signed('a') >= 1 && signed('b') >= 1";
    assert_eq!(outcome(&policy("", rule, "signed() < 2")), Outcome::Proved);
    assert_eq!(example(&policy("", rule, "signed() < 3"))["signers"], json!(["a", "b"]));
}

#[test]
fn a_never_that_can_be_unknown_is_refuted() {
    let finer = example(&policy("n: {type: number, minimum: 0, maximum: 9}", "true", "args.n > 9"));
    assert!(finer["args"]["n"].to_string().len() > 20, "{finer}");
    assert_eq!(
        example(&policy("n: {type: integer, maximum: 9}", "true", "args.n > 9"))["args"]["n"].as_f64(),
        Some(-1e30)
    );
    let optional =
        policy("n: {enum: [1]}", "true", "args.n > 9").replace("tier: R3", "tier: R3, optional: [n]");
    assert_eq!(example(&optional)["args"], json!({}));
}

#[test]
fn examples_reach_through_facts_that_z3_cannot_see_into() {
    let args = "s: {type: string}, n: {type: integer}, m: {type: integer}, \
        to: {type: string, pattern: '^[a-z]{3,}@[a-z]+\\.org$'}, id: {type: string, format: uuid}, \
        items: {type: array, minItems: 1, items: {type: object, required: [price], properties: {price: {type: number, minimum: 0}}}}";
    for rule in [
        "args.s.startsWith('/srv/') && args.s.endsWith('.txt')",
        "args.s.matches('^[A-Z]{2}-[0-9]+$')",
        "within(args.s, '/srv') && !within(args.s, '/srv/keys')",
        "host(args.s) in ['example.org']",
        "argv(args.s)[0] == 'git'",
        "args.s.lowerAscii().trim() == 'yes'",
        "args.s == agent.id && session.id != args.s",
        "args.n * args.m == 12",
        "args.items.map(i, i.price).sum() > 1000",
        "args.items.exists(i, i.price > 7) && size(args.items) == 3",
        "size(args.items.filter(i, i.price > 7)) == 2",
        "timestamp(args.s) > now + duration('24h')",
        "now.getHours() == 3 && now.getDayOfWeek() == 0",
        "seen.orders[args.s].status == 'pending' && args.n in seen.orders[args.s].items",
        "seen.orders.exists(key, order, order.total > args.n)",
    ] {
        let source = policy(args, rule, "true").replace(
            "tools:\n",
            "tools:\n  get: {tier: R0, remember: [{into: orders, key: result.id, value: result}]}\n",
        );
        assert_eq!(example(&source)["tool"], "act");
    }
}

#[test]
fn an_opaque_fact_that_a_rule_shares_needs_no_insight() {
    let source = policy("s: {type: string}", "!args.s.startsWith('/etc')", "args.s.startsWith('/etc')");
    assert_eq!(outcome(&source), Outcome::Proved);
}

#[test]
fn a_glob_is_refuted_by_a_name_that_falls_to_it() {
    let source =
        "policy: test\ntools:\n  db_*: {tier: R1}\nguarantees:\n  promise: {tool: db_drop, never: 'true'}\n";
    assert_eq!(example(source)["tool"], "db_drop");
}

#[test]
fn a_guarantee_on_a_shadow_tool_is_not_enforced() {
    let proved =
        require_guarantees(&compile(&("mode: shadow\n".to_owned() + &policy("", "true", "false")))).unwrap();
    assert_eq!(
        proved[0].to_string(),
        "guarantee promise on act: proved, but not enforced: the tool is in shadow mode"
    );
    let expected = json!({"name": "promise", "tool": "act", "enforced": false, "outcome": "proved"});
    assert_eq!(serde_json::to_value(&proved[0]).unwrap(), expected);
}

#[test]
fn a_guarantee_that_is_not_proved_stops_the_load() {
    for (source, message, help) in [
        (
            policy("n: {type: integer}", "args.n <= 6", "args.n > 5"),
            "guarantee `promise` is refuted for `act`",
            r#"this call is allowed, and `never` is true or unknown: act {"n":6}"#,
        ),
        (
            policy("s: {type: string}", "args.s == 'a'", "args.s.startsWith('b')"),
            "guarantee `promise` is undecided for `act`",
            "Z3 cannot see into `args.s.startsWith('b')`; write them in the guarantee as a rule writes them",
        ),
    ] {
        let errors = require_guarantees(&compile(&source)).unwrap_err();
        let [error] = errors.list() else { panic!("{errors}") };
        assert_eq!(
            (error.message.as_str(), errors.text(error.span), error.help.as_str()),
            (message, "promise", help)
        );
    }
}

#[test]
fn a_collection_may_have_lost_facts() {
    let feeder = "tools:\n  get: {tier: R0, remember: [{into: flagged, key: result.id, value: true}]}\n";
    let policy = |rule, never| policy("p: {type: string}", rule, never).replace("tools:\n", feeder);
    assert_eq!(outcome(&policy("!(args.p in seen.flagged)", "args.p in seen.flagged")), Outcome::Proved);
    // Only a lost fact makes this anything but false.
    let call = example(&policy("true", "args.p in seen.flagged && !(args.p in seen.flagged)"));
    assert_eq!(call["incomplete"], json!(["flagged"]));
}
