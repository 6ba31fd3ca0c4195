//! Guarantees over sequences, in the cases that the generated policies do not reach.

use mitr_offline::cases;
use mitr_policy::{Bundle, Policy, read_yaml};
use mitr_solver::{Standing, require_guarantees, sequences, warnings};
use serde_json::Value as Json;

use crate::compile;

const MONEY: &str = "payee: {type: string}, amount: {type: number, multipleOf: 0.01, exclusiveMinimum: 0}";
const DAILY: &str = "total: args.amount, window: day, at_most: 500";

pub fn standing(source: &str) -> Standing {
    cases::sequences(&compile(source)).remove(0).outcome
}

/// The steps of a printed case, which must pass.
pub fn steps_that_run(source: &str, case: &str) -> Vec<Json> {
    let results = cases::test(compile(source), "case", case).unwrap();
    assert_eq!(results.passed, 1, "{case}");
    read_yaml("case", case).unwrap()["cases"]["breaks kept"].as_array().unwrap().clone()
}

/// The policy with the budget that a refutation offers.
pub fn mended(source: &str, mend: &str) -> String {
    let budget = mend.strip_prefix("add this under `budgets`: ").unwrap();
    source.replace("budgets:\n", &format!("budgets:\n  {budget}\n"))
}

/// One tool, `pay`, with a rule, a budget and a guarantee.
fn paying(top: &str, rule: &str, budget: &str, guarantee: &str) -> String {
    let budget =
        if budget.is_empty() { String::new() } else { format!("  cap: {{tools: [pay], {budget}}}\n") };
    format!(
        "policy: test\n{top}\ntools:\n  read: {{tier: R0, untrusted: true}}\n  \
        look: {{tier: R0, args: {{id: {{type: string}}}}, remember: [{{into: due, key: args.id, value: result.sum}}]}}\n  \
        pay: {{args: {{{MONEY}}}, rules: {{rule: {rule:?}}}, when_tainted: 'true'}}\n\
        budgets:\n{budget}guarantees:\n  kept: {{tool: pay, {guarantee}}}\n"
    )
}

/// How many calls refute it. The budget that is offered must mend it.
fn refuted(source: &str) -> usize {
    let Standing::Refuted { calls, case, mend, .. } = standing(source) else {
        panic!("{:?}\n{source}", standing(source))
    };
    steps_that_run(source, &case);
    if mend.contains("`budgets`") {
        assert_eq!(standing(&mended(source, &mend)), Standing::Proved, "{mend}");
    }
    calls
}

#[test]
fn a_day_on_which_the_clocks_go_back_is_longer_than_24_hours() {
    let policy = |zone: &str, budget: &str| paying(&format!("timezone: {zone}"), "true", budget, DAILY);
    let rolling = "window: 24h, spend: args.amount, limit: 500";
    assert_eq!(standing(&policy("Europe/Moscow", rolling)), Standing::Proved);
    assert_eq!(refuted(&policy("Europe/Berlin", rolling)), 2);
    assert_eq!(standing(&policy("Europe/Berlin", &rolling.replace("24h", "25h"))), Standing::Proved);
    let hourly = "window: hour, spend: args.amount, limit: 20.5";
    assert_eq!(standing(&policy("UTC", hourly)), Standing::Proved);
    assert_eq!(refuted(&policy("Europe/Berlin", hourly)), 25);
}

#[test]
fn a_week_can_lie_in_two_months() {
    let policy = |total: &str, budget: &str, most: u32| {
        let guarantee = format!("total: args.amount, window: {total}, at_most: {most}");
        paying("", "true", &format!("window: {budget}, spend: args.amount, limit: 100"), &guarantee)
    };
    assert_eq!(refuted(&policy("week", "month", 199)), 2);
    assert_eq!(refuted(&policy("week", "day", 699)), 7);
    assert_eq!(refuted(&policy("forever", "year", 250)), 3);
    for (total, budget, most) in
        [("week", "month", 200), ("week", "day", 700), ("day", "week", 100), ("7d", "forever", 100)]
    {
        assert_eq!(standing(&policy(total, budget, most)), Standing::Proved, "{total} in {budget}");
    }
}

#[test]
fn a_refutation_makes_the_calls_that_its_session_needs() {
    assert_eq!(refuted(&paying("", "args.amount <= 300 && args.payee in seen.due", "", DAILY)), 3);
    assert_eq!(refuted(&paying("", "args.amount <= seen.due[args.payee]", "", DAILY)), 2);
    assert_eq!(refuted(&paying("", "args.amount <= 300 && session.tainted", "", DAILY)), 3);
    assert_eq!(refuted(&paying("", "args.amount <= 300 && signed('cfo') >= 2", "", DAILY)), 2);
    assert_eq!(refuted(&paying("", "args.amount <= 300 && confirmed()", "", DAILY)), 2);
    assert_eq!(refuted(&paying("", "args.amount <= 300 && now.getHours() == 3", "", DAILY)), 2);
    assert_eq!(refuted(&paying("", "args.amount <= 300 && agent.id == 'bob'", "", DAILY)), 2);
    for rule in [
        "args.amount <= 300 && args.payee in lists.known",
        "args.amount <= 300 && !(args.payee in lists.known)",
    ] {
        assert_eq!(refuted(&paying("lists: {known: {keys: caseless}}", rule, "", DAILY)), 2);
    }
}

#[test]
fn a_long_refutation_is_a_short_case() {
    let source = paying("", "args.amount <= 1", "", DAILY);
    let Standing::Refuted { calls: 501, case, .. } = standing(&source) else { panic!() };
    assert_eq!(
        case,
        "cases:\n  breaks kept:\n    - {call: pay, args: {payee: payee, amount: 1}, times: 501}"
    );
    assert_eq!(
        refuted(&paying("", "true", "per: [args.payee], window: day, spend: args.amount, limit: 12", DAILY)),
        42
    );
}

#[test]
fn a_key_that_is_computed_from_the_guarantees_is_no_finer() {
    let budget = "per: ['args.payee.trim()'], window: day, spend: args.amount, limit: 500";
    assert_eq!(
        standing(&paying("", "true", budget, &format!("per: [args.payee], {DAILY}"))),
        Standing::Proved
    );
    let finer = budget.replace("args.payee.trim()", "args.payee");
    assert_eq!(refuted(&paying("", "true", &finer, &format!("per: ['args.payee.trim()'], {DAILY}"))), 2);
    assert_eq!(refuted(&paying("", "true", &budget.replace("trim", "upperAscii"), DAILY)), 2);
}

#[test]
fn an_amount_that_is_unknown_breaks_a_total() {
    let source = paying("", "true", "window: day, limit: 1", DAILY)
        .replace("when_tainted", "optional: [amount], when_tainted");
    assert_eq!(refuted(&source), 1);
}

#[test]
fn a_sequence_that_the_engine_does_not_run_refutes_nothing() {
    let source = paying("", "args.amount <= 300 && signed() >= 1", "", DAILY);
    let unsignable = source.replace("when_tainted", "queue: {may_sign: 'false'}, when_tainted");
    assert!(matches!(standing(&unsignable), Standing::Undecided { .. }));
    assert!(matches!(sequences(&compile(&source), None)[0].outcome, Standing::Undecided { .. }));
    let errors = require_guarantees(&compile(&source)).unwrap_err().to_string();
    assert!(
        errors.contains("no budget covers these calls; `mitr policy check` looks for a sequence"),
        "{errors}"
    );
}

#[test]
fn a_glob_is_counted_under_the_names_that_its_budget_covers() {
    let policy = |covered: &str| {
        format!(
            "policy: p\ntools: {{'pay_*': {{tier: R3}}}}\nbudgets:\n  cap: {{tools: [{covered}], window: day, limit: 2}}\n\
            guarantees:\n  kept: {{tool: pay_a, total: 1, window: day, at_most: 2}}"
        )
    };
    assert_eq!(standing(&policy("pay_a")), Standing::Proved);
    assert_eq!(refuted(&policy("pay_b")), 3);
}

#[test]
fn a_remembered_value_ties_a_call_to_the_earlier_one() {
    let policy = |rule: &str| {
        let matching = "after: look, matching: {args.payee: args.id, args.amount: result.sum}";
        paying("", rule, "", matching)
    };
    assert_eq!(standing(&policy("args.amount == seen.due[args.payee]")), Standing::Proved);
    assert_eq!(refuted(&policy("args.amount <= seen.due[args.payee]")), 2);
    assert_eq!(refuted(&policy("args.amount == seen.due['all']")), 2);
    let small = policy("args.amount < 5 || args.amount == seen.due[args.payee]");
    assert_eq!(refuted(&small), 1);
    assert_eq!(standing(&small.replace("after:", "when: args.amount >= 5, after:")), Standing::Proved);
}

#[test]
fn one_success_that_stores_many_facts_is_not_used_up_by_one_call() {
    let source = paying("", "args.payee in seen.due", "", "after: look, once: true")
        .replace("when_tainted", "forget: [{from: due, key: args.payee}], when_tainted");
    assert_eq!(standing(&source), Standing::Proved);
    let many = source.replace("key: args.id, value: result.sum", "each: result, key: item, value: true");
    assert_ne!(standing(&many), Standing::Proved);
}

#[test]
fn a_key_that_has_several_spellings_gets_a_warning() {
    let found = |schema: &str, key: &str, rule: &str| {
        let (budget, guarantee) = (
            format!("per: [{key:?}], window: day, spend: args.amount, limit: 500"),
            format!("per: [{key:?}], {DAILY}"),
        );
        let source =
            paying("agent: {payees: {type: array, items: {type: string}}}", rule, &budget, &guarantee);
        let all = warnings(&compile(&source.replace("payee: {type: string}", &format!("payee: {schema}"))));
        all.into_iter()
            .filter(|it| it.warning.unwrap().name() == "free_text")
            .map(|it| it.message)
            .collect::<Vec<_>>()
    };
    let (text, key) = ("{type: string}", "args.payee");
    assert_eq!(
        found(text, key, "true"),
        [r#"guarantee `kept` is keyed by a free text, `args.payee`: "payee" and "PAYEE" count apart"#]
    );
    for (schema, key, rule, count) in [
        ("{type: string, pattern: '^[A-Za-z0-9-]+$'}", key, "true", 1),
        ("{type: string, pattern: '^P-[0-9]+'}", key, "true", 1),
        (text, "args.payee.lowerAscii()", "true", 1),
        (text, key, "args.payee in seen.due", 1),
        ("{type: string, pattern: '^[A-Z0-9-]+$'}", key, "true", 0),
        ("{enum: [a, b]}", key, "true", 0),
        ("{type: integer}", key, "true", 0),
        (text, "args.payee.trim().upperAscii()", "true", 0),
        (text, key, "args.payee in agent.payees", 0),
    ] {
        assert_eq!(found(schema, key, rule).len(), count, "{schema} {key} {rule}");
    }
}

#[test]
fn a_mistake_in_a_guarantee_is_named_and_a_sound_one_leaves_the_matrix_alone() {
    for (guarantee, mistake) in [
        ("total: args.amout, window: day, at_most: 1", "unknown argument `amout`"),
        ("total: args.payee, window: day, at_most: 1", "expected a number"),
        ("total: 1, window: day", "`at_most` is missing"),
        ("total: 1, window: day, at_most: args.amount", "`at_most` must be a constant"),
        ("total: 1, window: day, at_most: -1", "`at_most` must be a constant"),
        ("total: 1, after: look, window: day, at_most: 1", "unknown key `after`"),
        ("after: lok", "unknown tool `lok`"),
        ("once: true", "`after` is missing"),
        ("after: look, matching: [args.payee]", "unknown argument `payee`"),
        ("after: look, matching: {result.sum: args.id}", "`result`"),
    ] {
        let errors = Policy::compile(&Bundle::new("p.yaml", &paying("", "true", "", guarantee)))
            .err()
            .unwrap()
            .to_string();
        assert!(errors.contains(mistake), "{guarantee}: {errors}");
    }
    let source = paying("", "true", "", &format!("per: [args.payee], {DAILY}"));
    let (with, without) = (compile(&source), compile(source.split_once("guarantees").unwrap().0));
    assert_eq!((&with.matrix().tools, with.language(), without.language()), (&without.matrix().tools, 2, 1));
}
