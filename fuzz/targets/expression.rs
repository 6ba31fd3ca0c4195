//! One expression of the policy language. The matrix must give what native evaluation gives, in all three values.
#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use mitr_policy::{Bundle, Call, Policy, json};
use serde_json::Value;

const HEAD: &str = "\
policy: p
timezone: Europe/Moscow
tables:
  cap: {a: 1, b: 2.5, c: text}
  deep: {a: {x: 1, y: 2}, b: {x: 0}, c: 7}
  lists: {a: [a, b], b: []}
  names: [a, c]
tools:
  t:
    tier: [{when: args.b, is: R1}, {is: R3}]
    args: {n: {type: number}, s: {type: string}, b: {type: boolean}, l: {type: array}, any: {}}
    optional: [n, s, b, l, any]
";

static CALLS: LazyLock<[Value; 4]> = LazyLock::new(|| {
    [
        "{}",
        r#"{"n": 1, "s": "a", "b": true, "l": [3, 1, 2, 1], "any": {"k": "b", "j": [null]}}"#,
        r#"{"n": -9e19, "s": " Привет, a@b.ru/../x ", "b": false, "l": ["a", [1], {}], "any": 1e-18}"#,
        r#"{"n": 1e30, "s": "2026-03-01T22:30:00Z", "l": [], "any": "https://a.example/b?c"}"#,
    ]
    .map(|text| json::parse(text, json::NESTING_MAX).unwrap())
});

fn with_rule(rule: &str) -> Option<Policy> {
    let source = format!("{HEAD}    rules: {{r: {}}}", Value::from(rule));
    let compiled = Policy::compile(&Bundle::new("p.yaml", &source));
    compiled.inspect_err(|errors| assert!(errors.to_string().starts_with("error"))).ok()
}

/// `None` if the steps ran out.
fn truth(policy: &Policy, args: &Value) -> Option<Option<bool>> {
    let judgement = policy.judge(policy.tool("t").unwrap(), Call::of("t", args));
    let rules = &judgement.matrix().rules;
    let index = rules.iter().position(|rule| rule.name == "r").unwrap();
    let truth = judgement.evaluator().value(&rules[index].term).as_bool();
    let is_exhausted = judgement.is_exhausted();
    assert_eq!(judgement.evaluator().failed().any(|failed| failed == index), truth != Some(true));
    if truth != Some(true) {
        assert_eq!(judgement.explain(index).violation.rule, "r");
    }
    (!is_exhausted).then_some(truth)
}

fuzz_target!(|rule: &str| {
    let Some(lowered) = with_rule(rule) else { return };
    // A loop is outside the matrix, so all inside it is evaluated natively. The line end closes a comment.
    let native = with_rule(&format!("[args].all(unused_, {rule}\n)"));
    for args in CALLS.iter() {
        let truths = truth(&lowered, args).zip(native.as_ref().and_then(|native| truth(native, args)));
        assert!(truths.is_none_or(|(lowered, native)| lowered == native), "{truths:?} on {args}");
    }
});
