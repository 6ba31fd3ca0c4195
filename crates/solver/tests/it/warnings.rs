use crate::{compile, with_tool};

const AMOUNT: &str = "args: {amount: {type: integer, minimum: 0, maximum: 1000}, fee: {type: integer}}";

/// Each warning's message, the text of its span, and its help.
fn warnings(source: &str) -> Vec<[String; 3]> {
    let policy = compile(source);
    let found = policy.diagnostics(mitr_solver::warnings(&policy));
    found.list().iter().map(|it| [it.message.clone(), found.text(it.span).into(), it.help.clone()]).collect()
}

fn with_rules(tier: &str, rules: &str) -> String {
    with_tool(&format!("tier: {tier}, {AMOUNT}, rules: {{{rules}}}"))
}

fn with_budget(source: &str, spend: &str) -> String {
    format!("{source}budgets:\n  daily: {{tools: [act], per: [], window: day, spend: {spend}, limit: 500}}\n")
}

#[track_caller]
fn assert_quiet(source: &str) {
    assert_eq!(warnings(source), [[""; 3]; 0]);
}

#[test]
fn a_rule_that_can_never_fail() {
    assert_eq!(
        warnings(&with_rules("R2", "small: args.amount <= 1000")),
        [[
            "rule `small` can never fail",
            "small",
            "every call that passes the schemas passes it; tighten it or remove it"
        ]]
    );
    assert_quiet(&with_rules("R2", "small: args.amount < 1000"));
    // It fails for a number out of range.
    assert_quiet(&with_rules("R2", "any: args.fee < 0 || args.fee >= 0"));
}

#[test]
fn a_rule_that_another_implies() {
    let expected = [[
        "rule `wide` is implied by `narrow`",
        "wide",
        "every call that passes `narrow` passes it; tighten it or remove it",
    ]];
    assert_eq!(
        warnings(&with_rules("R2", "wide: args.amount < 9, odd: args.amount != 2, narrow: args.amount < 5")),
        expected
    );
    assert_eq!(warnings(&with_rules("R2", "narrow: args.amount < 5, wide: args.amount <= 4")), expected);
    assert_eq!(
        warnings(&with_budget(&with_rules("R2", "wide: args.amount < 600"), "args.amount"))[0][0],
        "rule `wide` is implied by `budget.daily`"
    );
    assert_quiet(&with_rules("R2", "a: args.amount < 5, b: args.fee < 5, sum: args.amount + args.fee < 9"));
}

#[test]
fn a_shared_rule_is_idle_only_if_it_is_so_in_every_tool() {
    let policy = |most| {
        let tool = |name, most| {
            format!("  {name}: {{tier: R2, args: {{n: {{type: integer, minimum: 0, maximum: {most}}}}}}}\n")
        };
        format!("policy: test\nrules:\n  small: args.n < 10\ntools:\n{}{}", tool("a", 5), tool("b", most))
    };
    assert_quiet(&policy(10));
    assert_eq!(
        warnings(&policy(9)).iter().map(|it| &it[0]).collect::<Vec<_>>(),
        ["rule `small` can never fail"]
    );
}

#[test]
fn a_tool_that_can_never_be_allowed() {
    for (source, help) in [
        (
            with_rules("R2", "low: args.amount < 5, other: args.fee > 1, high: args.amount > 7"),
            "no call passes its schemas and `low`, `high`",
        ),
        (
            with_tool("tier: R2, args: {n: {type: integer, minimum: 2, maximum: 1}}"),
            "no call passes its schemas",
        ),
        (with_tool("tier: R5, args: {}"), "an R5 tool is refused until it has a rule of its own"),
    ] {
        assert_eq!(warnings(&source), [["tool `act` can never be allowed", "act", help]]);
    }
}

#[test]
fn a_tool_from_r2_up_with_no_schema() {
    assert_eq!(
        warnings(&with_tool("tier: R2")),
        [[
            "tool `act` is R2 and has no schema",
            "act",
            "write its `args`, or name a `tools/list` result under `schemas`"
        ]]
    );
    assert_quiet(&with_tool("tier: R1"));
}

#[test]
fn a_limit_on_one_call_with_no_budget_behind_it() {
    let expected = [[
        "rule `small` limits `args.amount` in one call of `act`, and no budget limits the total",
        "small",
        "several smaller calls get round it; add a budget with `spend: args.amount`",
    ]];
    for rule in [
        "args.amount <= 100",
        "!(2 * args.amount > 100)",
        "args.amount < 100 || signed() >= 1",
        "args.amount > 100 ? signed() >= 1 : true",
    ] {
        let source = with_rules("R5", &format!("small: \"{rule}\""));
        assert_eq!(warnings(&source), expected);
        assert_eq!(warnings(&with_budget(&source, "args.fee")), expected);
        assert_quiet(&with_budget(&source, "args.amount"));
        assert_quiet(&with_budget(&source, "1"));
    }
    assert_quiet(&with_rules("R5", "large: args.amount >= 100, covered: args.fee <= args.amount"));
}

#[test]
fn a_remembered_fact_that_is_neither_forgotten_nor_limited() {
    let policy = |keys: &str| {
        with_tool(&format!(
            "args: {{id: {{type: string}}}}, rules: {{pending: \"seen.orders[args.id] == 'pending'\"}}, {keys}"
        )) + "  get: {tier: R0, remember: [{into: orders, key: result.id, value: result.status}]}\n"
    };
    assert_eq!(
        warnings(&policy("tier: R5")),
        [[
            "rule `pending` relies on `seen.orders`, and nothing limits the calls of `act`",
            "pending",
            "one fact lets any number of calls through; add a budget, or `forget` from `orders` if the call changes what it holds",
        ]]
    );
    assert_quiet(&policy("tier: R5, forget: [{from: orders, key: args.id}]"));
    assert_quiet(&with_budget(&policy("tier: R5"), "1"));
    assert_quiet(&policy("tier: R0"));
}

#[test]
fn forgetting_is_not_advised_for_a_fact_that_stays_true() {
    let policy = |rule: &str| {
        with_tool(&format!("tier: R5, args: {{id: {{type: string}}}}, rules: {{who: \"{rule}\"}}"))
            + "  get: {tier: R0, remember: [{into: identified, key: result.id, value: result.who}]}\n"
    };
    for rule in ["args.id in seen.identified", "seen.identified[args.id].verified"] {
        assert_eq!(warnings(&policy(rule))[0][2], "one fact lets any number of calls through; add a budget");
    }
    assert_quiet(&policy("seen.identified['customer'] == args.id"));
    assert_quiet(&policy("size(seen.identified) > 0"));
}

#[test]
fn a_budget_that_refunds_every_failure_at_r5() {
    let policy = |tier, refund| {
        with_budget(&with_rules(tier, "r: args.fee > 0"), &format!("1, refund_failures: {refund}"))
    };
    assert_eq!(
        warnings(&policy("R5", "true"))[0][..2],
        ["budget `daily` refunds every failure of an R5 tool", "daily"]
    );
    assert_quiet(&policy("R5", "result.declined"));
    assert_quiet(&policy("R4", "true"));
}
