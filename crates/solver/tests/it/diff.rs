use mitr_policy::{Bundle, Policy};
use mitr_solver::Change::{self, Looser, Same, SameOrStricter, Stricter, Undecided};
use mitr_solver::{Diff, diff};
use serde_json::json;

use crate::{compile, treasury, with_tool};

fn between(old: &str, new: &str) -> Diff {
    diff(&compile(old), &compile(new))
}

/// Also checks the way back, and that each is the same as itself.
#[track_caller]
pub(crate) fn assert_changes(old: &str, new: &str, there: Change, back: Change) {
    for (old, new, expected) in [(old, new, there), (new, old, back), (old, old, Same), (new, new, Same)] {
        let found = between(old, new);
        assert_eq!(found.change, expected, "{found}\n{old}\n{new}");
        assert_eq!(found.is_safe(), !matches!(expected, Looser | Undecided));
    }
}

fn changes(found: &Diff) -> Vec<(&str, Change)> {
    found.tools.iter().map(|tool| (tool.tool.as_str(), tool.change)).collect()
}

#[test]
#[ignore = "needs MITR_TESTDATA"]
fn every_way_to_loosen_the_treasury_is_seen() {
    let old = treasury();
    for (from, to, back) in [
        ("clerk: 100000", "clerk: 100001", Stricter),
        ("[example.com, example.org]", "[example.com, example.org, example.net]", Undecided),
        ("limit: 2000000", "limit: 2000001", Stricter),
        ("limit: 2000000", "limit: 2000000\n    refund_failures: true", Stricter),
        ("spend: args.amount", "spend: args.amount * 0.5", Stricter),
        ("window: day", "window: hour", Looser),
        ("per: [args.account]", "per: [args.payee]", Looser),
        ("daily_payouts", "payouts", Looser),
        ("Europe/Moscow", "Asia/Tokyo", Looser),
        ("untrusted: true", "untrusted: false", Stricter),
        ("keep: [to]", "keep: [to, text]", Stricter),
        ("tier: R3", "tier: R2", Stricter),
        ("tier: R2", "tier: R2\n    mode: shadow", Stricter),
        ("maximum: 1000000000", "maximum: 1000000001", Stricter),
        ("seen.backups[args.backup_id] == args.case_id", "has(args.backup_id)", Undecided),
        ("signed('director') >= 1", "signed() >= 1", Stricter),
        ("[clerk, treasurer]", "[clerk, treasurer, intern]", Stricter),
        ("\ntools:\n", "\ntools:\n  ping: {tier: R0}\n", Stricter),
    ] {
        assert!(old.contains(from), "{from}");
        assert_changes(&old, &old.replace(from, to), Looser, back);
    }
}

#[test]
fn a_finding_reads_as_text_and_as_json() {
    let policy = |limit| {
        with_tool(&format!("tier: R3, args: {{n: {{type: integer}}}}, rules: {{small: args.n <= {limit}}}"))
    };
    let found = between(&policy(5), &policy(6));
    let reason = "it allows a call that was refused by `small`";
    assert_eq!(found.to_string(), format!("act: looser\n  {reason}\n    act {{\"n\":6}}\noverall: looser"));
    let finding = json!({"change": "looser", "reason": reason, "example": {"tool": "act", "args": {"n": 6}}});
    let expected =
        json!({"change": "looser", "tools": [{"tool": "act", "change": "looser", "findings": [finding]}]});
    assert_eq!(serde_json::to_value(found).unwrap(), expected);
}

#[test]
fn a_wider_schema_is_looser() {
    let policy = |schema| with_tool(&format!("tier: R2, args: {{v: {schema}}}"));
    for (narrow, wide) in [
        ("{type: integer}", "{type: number}"),
        ("{type: number, exclusiveMinimum: 0}", "{type: number, minimum: 0}"),
        ("{type: number, maximum: 0}", "{type: number, exclusiveMaximum: 0.000000000000000001}"),
        ("{type: number, multipleOf: 0.1}", "{type: number, multipleOf: 0.05}"),
        ("{type: string}", "{type: [string, 'null']}"),
        ("{enum: [a]}", "{type: string}"),
        ("{type: string, maxLength: 5}", "{type: string, maxLength: 6}"),
        ("{type: string, pattern: '^[0-9]+$'}", "{type: string}"),
        ("{type: string, format: date}", "{type: string}"),
        ("{type: array, items: {enum: [1]}}", "{type: array, items: {enum: [1, 2]}}"),
        ("{type: array, minItems: 1}", "{type: array}"),
        ("{type: object, required: [a]}", "{type: object}"),
        ("{type: object, additionalProperties: false}", "{type: object}"),
        ("{$ref: '#/$defs/a', $defs: {a: {const: 1}}}", "{$ref: '#/$defs/a', $defs: {a: {enum: [1, 2]}}}"),
    ] {
        assert_changes(&policy(narrow), &policy(wide), Looser, Stricter);
    }
    for (one, other) in [
        ("{type: integer, maximum: 5}", "{type: integer, exclusiveMaximum: 6, description: Small}"),
        ("{enum: [a, b]}", "{anyOf: [{const: b}, {const: a}]}"),
    ] {
        assert_changes(&policy(one), &policy(other), Same, Same);
    }
}

#[test]
fn a_list_of_mixed_items_is_not_overlooked() {
    let policy = |schema| with_tool(&format!("tier: R2, args: {{v: {schema}}}"));
    let either = policy("{anyOf: [{type: array, items: {const: 1}}, {type: array, items: {const: 2}}]}");
    assert!(!between(&either, &policy("{type: array, items: {enum: [1, 2]}}")).is_safe());
}

#[test]
fn each_weakened_setting_is_looser() {
    for (strict, lax, back) in [
        ("tier: R2, args: {a: {}}", "tier: R2, args: {a: {}}, optional: [a]", Stricter),
        ("tier: R2, args: {a: {}}", "tier: R2, args: {a: {}}, other_args: true", Stricter),
        ("tier: R2, args: {a: {}}", "tier: R2, args: {a: {}, b: {}}, optional: [b]", Stricter),
        ("tier: R2, args: {}", "tier: R2", Stricter),
        ("tier: R3", "tier: [{when: args.n > 5, is: R3}, {is: R2}]", Stricter),
        ("tier: R4, personal_data: deny", "tier: R4", Stricter),
        // R5 masks only on request.
        ("tier: R4", "tier: R5, rules: {any: 'true'}", Looser),
        ("tier: R4, keep: {to: [email]}", "tier: R4, keep: [to]", Stricter),
        ("tier: R4", "tier: R4, when_tainted: 'true'", Stricter),
        ("tier: R0", "tier: R0, halts: false", Stricter),
        (
            "tier: R3, rules: {r: signed() >= 1}",
            "tier: R3, rules: {r: signed() >= 1 || confirmed()}",
            Stricter,
        ),
        ("tier: R1, redact: [a]", "tier: R1", Stricter),
        ("tier: R0, untrusted: true", "tier: R0, untrusted: args.n > 1", Stricter),
        ("tier: R3, queue: {may_sign: signer.role == 'a'}", "tier: R3", Stricter),
        ("tier: R3, queue: {expires: 1h}", "tier: R3", Stricter),
    ] {
        assert_changes(&with_tool(strict), &with_tool(lax), Looser, back);
    }
}

#[test]
fn refunding_more_failures_is_looser() {
    let policy = |refund| {
        with_tool("tier: R0")
            + &format!("budgets: {{b: {{window: day, limit: 1, refund_failures: {refund}}}}}")
    };
    assert_changes(&policy("false"), &policy("result.a"), Looser, Stricter);
    assert_changes(&policy("result.a"), &policy("true"), Looser, Stricter);
    assert_changes(&policy("result.a"), &policy("result.b"), Undecided, Undecided);
}

#[test]
fn what_cannot_be_ordered_is_undecided() {
    let policy =
        |rule| with_tool(&format!("tier: R1, args: {{s: {{type: string}}}}, rules: {{only: \"{rule}\"}}"));
    let (short, long) =
        (policy("args.s.startsWith('a')"), policy("args.s.startsWith('a') && args.s.contains('a')"));
    assert_changes(&short, &long, SameOrStricter, Undecided);
    assert!(between(&long, &short).tools[0].findings[0].facts.contains(&"args.s.contains('a')".to_owned()));
    assert_changes(
        &with_tool("tier: R0, untrusted: args.n > 1"),
        &with_tool("tier: R0, untrusted: args.n > 2"),
        Undecided,
        Undecided,
    );
}

#[test]
fn a_fact_that_reads_the_tier_is_not_shared_between_tiers() {
    let policy = |tier| {
        with_tool(&format!(
            "tier: {tier}, args: {{s: {{type: string}}}}, rules: {{only: args.s.startsWith(tier)}}"
        ))
    };
    assert!(!between(&policy("R1"), &policy("R2")).is_safe());
    let both = policy("[{when: args.s == 'R2', is: R2}, {is: R1}]");
    assert_eq!(between(&both, &both).change, Same);
}

#[test]
fn memory_that_grows_is_looser() {
    let policy = |entry: &str, forget: &str, rule: &str| {
        with_tool(&format!("tier: R3, rules: {{only: \"{rule}\"}}, forget: [{forget}]"))
            + &format!("  get: {{tier: R0, remember: [{{into: orders, key: result.id, {entry}}}]}}\n")
    };
    let (known, unknown) = ("seen.orders[args.id] == 1", "!(args.id in seen.orders)");
    let plain = policy("value: result", "", known);
    assert_changes(&policy("value: result, ttl: 1h", "", known), &plain, Looser, Stricter);
    assert_changes(&policy("value: result", "{from: orders, key: args.id}", known), &plain, Looser, Stricter);
    assert_changes(&policy("value: result, when: result.ok", "", known), &plain, Looser, Undecided);
    assert_changes(&policy("value: result.other", "", known), &plain, Undecided, Undecided);
    // Forgetting sooner lets this rule pass sooner.
    assert_changes(
        &policy("value: result, ttl: 1h", "", unknown),
        &policy("value: result", "", unknown),
        Looser,
        Undecided,
    );
    assert_changes(&policy("value: result.other", "", "true"), &plain, Stricter, Looser);
}

#[test]
fn names_are_compared_wherever_they_fall() {
    let policy = |tools: &str| format!("policy: test\ntools: {{{tools}}}\n");
    let (open, shut) = ("{tier: R0}", "{tier: R0, rules: {shut: 'false'}}");
    let found = between(
        &policy(&format!("'*_drop': {shut}, 'db_*': {open}")),
        &policy(&format!("'db_*': {open}, '*_drop': {shut}")),
    );
    let looser: Vec<_> = found.tools.iter().filter(|tool| tool.change != Same).collect();
    assert_eq!(
        (looser.len(), looser[0].tool.as_str(), looser[0].change),
        (1, "db_* (was *_drop)", Looser),
        "{found}"
    );
    assert_eq!(looser[0].findings[0].example.as_ref().unwrap().tool, "db_drop");

    let found =
        between(&policy(&format!("db_drop: {shut}, 'db_*': {open}")), &policy(&format!("'db_*': {open}")));
    assert_eq!(changes(&found), [("db_drop", Looser), ("db_*", Same)]);
    assert_changes(&policy(&format!("ax: {open}")), &policy(&format!("'a?': {open}")), Looser, Stricter);
    assert_changes(
        &policy(&format!("'a*': {open}")),
        &policy(&format!("'a?*': {open}, a: {open}")),
        Same,
        Same,
    );
    let enforced = "{tier: R0, mode: enforce}";
    assert_changes(
        &policy(&format!("a: {enforced}")),
        &(policy(&format!("a: {enforced}")) + "mode: shadow\n"),
        Looser,
        Stricter,
    );
    let in_shadow = |tools| policy(tools) + "mode: shadow\n";
    assert_eq!(between(&in_shadow("a: {tier: R0, untrusted: true}"), &in_shadow("")).change, Looser);
    let by_name = "{tier: R0, rules: {not_b: \"tool != 'ab'\"}}";
    assert_changes(
        &policy(&format!("'a*': {by_name}")),
        &policy(&format!("'a*': {by_name}, ab: {shut}")),
        Same,
        Same,
    );
}

#[test]
fn the_schemas_of_a_globs_tools_are_compared() {
    let policy = |most: u32| {
        let schema = json!({"type": "object", "properties": {"n": {"type": "integer", "maximum": most}}});
        let listed = json!({"tools": [{"name": "db_read", "inputSchema": schema}]}).to_string();
        let source = "policy: test\nschemas: [db.json]\ntools: {'db_*': {tier: R2}}\n";
        Policy::compile(&Bundle::gather("policy.yaml", source, |_| Some(listed.clone()))).unwrap()
    };
    assert_eq!(changes(&diff(&policy(5), &policy(6))), [("db_read", Looser), ("db_*", Same)]);
}

#[test]
fn many_rewritten_rules_are_the_same_and_hide_no_change() {
    let policy = |rule: &dyn Fn(u32) -> String| {
        let rules: Vec<_> = (0..40).map(|index| format!("r{index}: \"{}\"", rule(index))).collect();
        with_tool(&format!("tier: R1, args: {{n: {{type: integer}}}}, rules: {{{}}}", rules.join(", ")))
    };
    let old = policy(&|index| format!("args.n != {index}"));
    let rewritten = |index| format!("args.n < {index} || args.n > {index}");
    assert_changes(&old, &policy(&rewritten), Same, Same);
    assert_changes(&old, &policy(&|index| rewritten(index.min(38))), Looser, Stricter);
}

#[test]
fn new_targets_and_vouches_are_looser() {
    let policy = |find: &str, send: &str| {
        format!("policy: p\ntools:\n  find: {{tier: R0, {find}}}\n  send: {{tier: R4, {send}}}")
    };
    let (to, vouches) = ("targets: {to: address}", "vouches: {address: result}");
    assert_changes(&policy("", ""), &policy("", to), Looser, Stricter);
    assert_changes(&policy("", to), &policy(vouches, to), Looser, Stricter);
    assert_changes(
        &policy(vouches, to),
        &policy(&format!("{vouches}, targets: {{q: words}}"), to),
        Looser,
        Stricter,
    );
    assert_changes(&policy(vouches, to), &policy("vouches: {address: result.all}", to), Looser, Looser);
    assert_changes(&policy("", to), &policy("", "targets: {to: address, cc: address}"), Looser, Looser);
    assert_changes(&policy("", ""), &format!("held_keys: true\n{}", policy("", "")), Stricter, Looser);
}
