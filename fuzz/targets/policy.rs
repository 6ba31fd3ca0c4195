//! A whole policy, and YAML as such.
#![no_main]

use libfuzzer_sys::fuzz_target;
use mitr_policy::matrix::Matrix;
use mitr_policy::{Bundle, Call, Diagnostics, Policy, read_yaml};
use serde_json::json;

fn compile(source: &str) -> Result<Policy, Diagnostics> {
    Policy::compile(&Bundle::new("p.yaml", source))
}

fn mistakes_can_be_shown(errors: &Diagnostics) {
    assert!(!errors.list().is_empty());
    let shown = errors.to_string();
    assert!(!shown.contains('\x1b'), "a terminal would obey {shown:?}");
    for error in errors.list() {
        assert!(error.span.start <= error.span.end && !error.message.is_empty());
        errors.position(error.span);
    }
}

fn the_matrix_survives_the_journal(policy: &Policy) {
    let text = serde_json::to_string(&**policy.matrix()).unwrap();
    let read: Matrix = mitr_ledger::records::deep(&mut serde_json::Deserializer::from_str(&text)).unwrap();
    assert!(read == **policy.matrix());
}

fn every_tool_can_be_judged(policy: &Policy) {
    let args = json!({"amount": 1.5, "account": "A-1", "path": "/a/b", "to": ["a@b.ru"]});
    for tool in policy.tools() {
        let call = Call::of(&policy.matrix_of(tool).name, &args);
        assert!(policy.tool(call.tool).is_some());
        let judgement = policy.judge_fully(tool, call);
        assert_eq!(judgement.tier(), policy.tier(tool, call));
        for index in judgement.evaluator().failed() {
            assert_eq!(judgement.explain(index).violation.rule, judgement.matrix().rules[index].name);
        }
    }
}

fuzz_target!(|source: &str| {
    if let Err(errors) = read_yaml("p.yaml", source) {
        return mistakes_can_be_shown(&errors);
    }
    let policy = match compile(source) {
        Ok(policy) => policy,
        Err(errors) => return mistakes_can_be_shown(&errors),
    };
    // Each node compiles the stored text for itself, and Windows may have saved it.
    let again = compile(&format!("\u{feff}{}", policy.bundle().source.replace('\n', "\r\n"))).unwrap();
    assert!(again.hash() == policy.hash() && again.matrix() == policy.matrix());
    the_matrix_survives_the_journal(&policy);
    every_tool_can_be_judged(&policy);
});
