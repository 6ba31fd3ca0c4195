//! Division, rounding, doubles and dates, as Z3 sees them.

use mitr_policy::Call;
use mitr_policy::matrix::{Number, Value};
use mitr_solver::Change::{Looser, Same, Stricter};
use mitr_solver::{Case, DEFAULT_TIMEOUT, Outcome, Proof, Prover};
use serde_json::{Value as Json, json};

use crate::diff::assert_changes;
use crate::guarantees::{example, outcome, policy};
use crate::{compile, with_tool};

const FLOAT: &str = "x: {type: number}";
const CENTS: &str = "x: {type: number, multipleOf: 0.01}";

fn with_rule(args: &str, rule: &str) -> String {
    with_tool(&format!("tier: R3, args: {{{args}}}, rules: {{only: \"{rule}\"}}"))
}

#[test]
fn z3_computes_each_term_to_the_last_place() {
    let mut prover = Prover::new(100 * DEFAULT_TIMEOUT);
    let values = "0 1 -1 2.5 -2.5 0.005 -0.015 7 1e-18 -1e-18 1e-19 -1.0000000000000000005 9e19 -99999999999999999999.6";
    let forms = "_ / 3; _ / -0.7; _ / 4; _ / 1e-18; _ / 9e19; _ % 2; _ % -0.3; abs(_); int(_); round(_); round(_, 2); \
        ceil(_, 2); floor(_, 17); trunc(_, 18); round(_ * 0.5) / 0.25; round(_, 2) % 1; ceil(round(_, 1), 5); \
        ceil(_ / 3); floor(_ / -0.7, 1); round(_ / 7, 17); int(_ / 0.3); ceil(_ / 99999999999999999999.7, 2)";
    for form in forms.split("; ").map(|form| form.replace('_', "args.x")) {
        let source = with_rule(&format!("{FLOAT}, y: {{type: number}}"), &format!("{form} == args.y"))
            + &format!("budgets: {{b: {{window: day, spend: 0, limit: \"abs({form})\"}}}}");
        let policy = compile(&source);
        let tool = &policy.tools()[0];
        for x in values.split(' ').map(|x| x.parse::<Json>().unwrap()) {
            let probe = json!({"x": x, "y": 0});
            let judged = policy.judge(tool, Call::of("act", &probe));
            let size = judged.evaluator().value(&judged.matrix().budgets[0].limit);
            let size_or_zero = size.as_number().unwrap_or_default().scaled();
            let near = [size_or_zero, -size_or_zero].into_iter().flat_map(|y| [y - 1, y, y + 1]);
            let mut passed = false;
            for y in near.filter_map(Number::from_scaled) {
                let args = json!({"x": x, "y": y.to_string().parse::<Json>().unwrap()});
                let judged = policy.judge(tool, Call::of("act", &args));
                let proof = prover.prove(Case { matrix: policy.matrix(), tool: 0, facts: judged.facts() });
                assert_eq!(
                    proof,
                    if judged.evaluator().passes() { Proof::Unsat } else { Proof::Sat },
                    "{form} {args}"
                );
                passed |= proof == Proof::Unsat;
            }
            assert_eq!(passed, size != Value::Unknown, "{form} {x}");
        }
    }
}

#[test]
fn guarantees_are_proved_through_division_and_rounding() {
    for (args, rule, holds, fails) in [
        (CENTS, "args.x / 12 <= 100", "args.x > 1200", "args.x >= 1200"),
        (CENTS, "args.x / 3 < 1", "args.x >= 3", "args.x >= 2.99"),
        (CENTS, "abs(args.x) <= 5", "args.x < -5", "args.x < 0"),
        (CENTS, "round(args.x) <= 5", "args.x >= 5.5", "args.x > 5"),
        (CENTS, "args.x % 10 == 0 && args.x > 0", "args.x < 10", "args.x < 11"),
        (FLOAT, "double(args.x) <= 5", "double(args.x) > 5", "args.x > 5"),
        (FLOAT, "double(args.x) < 5", "double(args.x) >= 5", "double(args.x) > 4.999999999999999999"),
        (FLOAT, "double(args.x) > -5", "int(args.x) <= -5", "floor(args.x, 18) <= -5"),
        (FLOAT, "double(args.x) * 1.5 <= 5", "double(args.x) * 1.5 > 5", "double(args.x) * 1.5 > 1"),
        ("x: {type: integer}", "duration('1d') * args.x <= duration('72h')", "args.x > 3", "args.x > 2"),
    ] {
        assert_eq!(outcome(&policy(args, rule, holds)), Outcome::Proved, "{rule}");
        assert!(example(&policy(args, rule, fails))["args"]["x"].is_number(), "{rule}");
    }
}

#[test]
fn a_divisor_that_can_be_zero_refutes_a_guarantee() {
    let args = "x: {type: integer, minimum: 0, maximum: 3}";
    assert_eq!(example(&policy(args, "args.x < 3", "6 / args.x > 100"))["args"]["x"], 0);
}

#[test]
fn examples_are_found_through_dates_and_texts() {
    let args = "s: {type: string}";
    for never in [
        "now.getMonth() == 5 && now.getDate() == 3",
        "now.getFullYear() == 2040",
        "timestamp(args.s).addYears(18) > now",
        "json(args.s).kind == 'x'",
        "args.s.substring(2, 4).upperAscii() == 'DE'",
        "args.s.replace(' ', '') == 'ab'",
    ] {
        assert!(example(&policy(args, never, never)).is_object());
        assert_eq!(outcome(&policy(args, &format!("!({never})"), never)), Outcome::Proved, "{never}");
    }
}

#[test]
fn diff_sees_what_a_double_or_a_rounding_lets_in() {
    for (args, old, new, there, back) in [
        (FLOAT, "args.x <= 5", "double(args.x) <= 5", Looser, Stricter),
        (CENTS, "args.x <= 5", "double(args.x) <= 5", Same, Same),
        (CENTS, "args.x <= 5", "args.x / 2 <= 2.5", Same, Same),
        (CENTS, "abs(args.x) <= 5", "abs(int(args.x)) <= 5", Looser, Stricter),
        (
            FLOAT,
            "double(args.x) <= 5 && double(args.x) >= 0",
            "ceil(args.x) <= 5 && floor(args.x) >= 0",
            Same,
            Same,
        ),
    ] {
        assert_changes(&with_rule(args, old), &with_rule(args, new), there, back);
    }
}

#[test]
fn another_time_zone_changes_dates_and_long_windows() {
    let moved = |source: &str| format!("timezone: Asia/Tokyo\n{source}");
    for rule in [
        "now.getDate() == 1",
        "timestamp(args.s + 'Z').addMonths(1) > now",
        "now.addMonths(1) - now > duration('30d')",
    ] {
        let source = with_rule("s: {type: string}", rule);
        assert!(!mitr_solver::diff(&compile(&source), &compile(&moved(&source))).is_safe(), "{rule}");
    }
    for window in ["week", "year"] {
        let source = with_tool("tier: R0") + &format!("budgets: {{b: {{window: {window}, limit: 1}}}}");
        assert_changes(&source, &moved(&source), Looser, Looser);
    }
}
