//! The matrix must give what native evaluation gives, in all three values.

use mitr_policy::{Bundle, Call, Policy};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value as Json, json};

use crate::truth;

const HEAD: &str = "\
policy: p
tables:
  cap: {a: 1, b: 2.5, c: text}
  deep: {a: {x: 1, y: 2}, b: {x: 0}, c: 7}
  lists: {a: [a, b], b: [], c: [c]}
  flags: {a: true, b: false}
  by_number: {1: 2, '2.0': 3, a: 4}
  names: [a, c]
  numbers: [1, 2.5]
tools:
  t:
    tier: [{when: args.b, is: R1}, {when: args.n > 1, is: R3}, {is: R2}]
    args: {n: {type: number}, s: {type: string}, b: {type: boolean}, any: {}, other: {}}
    optional: [n, s, b, any, other]
";

const NUMBERS: &str = "null 0 1 2 2.5 -2.5 1e-18 9e19 1e30 1e-19 -5e-19 2.4999999999999999999 1.0000000000000000001 \
    -0.9999999999999999999 99999999999999999999.9999999999999999999";

fn of(options: &'static [&'static str]) -> BoxedStrategy<String> {
    select(options).prop_map(str::to_owned).boxed()
}

/// One of the forms, with its `_` filled from the parts in turn.
fn form(forms: &'static [&'static str], parts: Vec<BoxedStrategy<String>>) -> BoxedStrategy<String> {
    let fill = |(form, parts): (&str, Vec<String>)| {
        parts.iter().fold(form.replace('_', "§"), |text, part| text.replacen('§', part, 1))
    };
    (select(forms), parts).prop_map(fill).prop_map(|text| text.replace("by§", "by_")).boxed()
}

fn condition(depth: u32) -> BoxedStrategy<String> {
    let text = of(&[
        "args.s",
        "args.any",
        "args.any.k",
        "'a'",
        "'z'",
        "tier",
        "tool",
        "args.?s.orValue('b')",
        "tables.cap[args.s]",
    ]);
    let keyed = &[
        "tables.cap[_]",
        "tables.deep[_].x",
        "tables.deep[args.s][_]",
        "tables.cap[?_].orValue(0)",
        "tables.by_number[_]",
    ];
    let plain = of(&[
        "args.n",
        "args.any",
        "args.other",
        "1",
        "2.5",
        "signed()",
        "tables.by_number[args.n]",
        "args.?any.k.orValue(1)",
        "args.any.?k.orValue(1)",
    ]);
    let leaf = prop_oneof![3 => plain, 2 => form(keyed, vec![text.clone()])].boxed();
    let sums = form(&["(_ + _)", "(_ - _)", "(_ * _)", "(args.b ? _ : _)"], vec![leaf.clone(), leaf.clone()]);
    let sums = prop_oneof![2 => leaf, 1 => sums].boxed();
    let functions = &[
        "(_ / _)",
        "(_ / 3)",
        "(_ % -0.7)",
        "(_ % _)",
        "abs(_)",
        "int(_)",
        "round(_)",
        "round(_, 18)",
        "round(_, 17)",
        "ceil(_, 1)",
        "floor(_, 18)",
        "double(_)",
        "double(_)",
        "(_ * 0.5)",
        "(_ * -2)",
        "(abs(duration('90s') * _) / duration('7s'))",
        "((duration('1s') * _ / 3 % duration('0.3s')) / duration('1s'))",
    ];
    let once = prop_oneof![2 => sums.clone(), 3 => form(functions, vec![sums.clone(); 2])].boxed();
    let number = prop_oneof![2 => sums, 1 => once.clone(), 2 => form(functions, vec![once; 2])].boxed();
    let atom = prop_oneof![
        2 => of(&["args.b", "args.any", "has(args.n)", "has(args.any.k)", "has(args.?any.k)", "has(args.any.k.?j)", "args.any.k == null", "tier >= 'R2'", "now - duration('1h') < now"]),
        4 => form(&["_ < _", "_ <= _", "_ > _", "_ >= _", "_ == _", "_ != _"], vec![number.clone(), number.clone()]),
        1 => form(&["_ in tables.numbers", "_ in tables.by_number", "_ in []"], vec![number]),
        1 => form(&["_ == _", "_ != _", "_ < _"], vec![text.clone(), text.clone()]),
        3 => form(&["_ in tables.names", "_ in tables.cap", "_ in tables.lists[_]", "_ in tables.deep[_]", "tables.flags[_]", "has(tables.cap[_])"], vec![text.clone(), text]),
    ];
    if depth == 0 {
        return atom.boxed();
    }
    let joined =
        form(&["!(_)", "(_ && _)", "(_ || _)", "(_ ? _ : _)", "((_) == (_))"], vec![condition(depth - 1); 3]);
    prop_oneof![atom, joined].boxed()
}

fn arguments() -> impl Strategy<Value = Json> {
    let number = || select(NUMBERS.split(' ').map(crate::json).collect::<Vec<_>>());
    let text = || select(vec![json!(null), json!("a"), json!("b"), json!("c"), json!("x"), json!("1")]);
    let flag = || select(vec![json!(null), json!(true), json!(false)]);
    let scalar = || prop_oneof![number(), text(), flag()];
    let any =
        || prop_oneof![3 => scalar(), 1 => scalar().prop_map(|k| json!({"k": k})), 1 => Just(json!(["a"]))];
    (number(), text(), flag(), any(), any())
        .prop_map(|(n, s, b, any, other)| json!({"n": n, "s": s, "b": b, "any": any, "other": other}))
}

proptest! {
    #![proptest_config(Config { cases: 600, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_matrix_agrees_with_native_evaluation(rule in condition(2), calls in prop::collection::vec(arguments(), 20)) {
        // A loop is outside the matrix, so all inside it is evaluated natively.
        let native = format!("[args].all(x, {rule})");
        let source = format!("{HEAD}    rules: {{lowered: {}, native: {}}}", json!(rule), json!(native));
        let policy = Policy::compile(&Bundle::new("", &source));
        prop_assume!(policy.is_ok());
        let policy = policy.unwrap();
        for args in &calls {
            let call = Call::of("t", args);
            prop_assert_eq!(truth(&policy, call, "lowered"), truth(&policy, call, "native"), "{}", args);
        }
    }
}
