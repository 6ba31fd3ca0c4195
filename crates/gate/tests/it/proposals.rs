//! What the engine sees of the gate: which calls are quick, and what a failing prover gives.

use std::sync::Arc;
use std::time::Duration;

use mitr_format::{Action, Caller, CallerKind, Ruling, Time};
use mitr_gate::{Effort, Gate, Prover, Stage, ToolCall};
use mitr_state::View;

use crate::load;

const PASSES: &str = r#"{"n": 1}"#;
const FAILS: &str = r#"{"n": 9}"#;

/// Whether the call is light, and the call judged.
fn judge(tier: &str, rules: usize, args: &str) -> (bool, Stage) {
    let rules: String = (0..rules).map(|rule| format!("r{rule}: args.n < {}, ", 5 + rule)).collect();
    let loaded = Arc::new(load(&format!("policy: p\ntools: {{t: {{tier: {tier}, rules: {{{rules}}}}}}}")));
    let agent = Arc::new(Caller::new("a".into(), "a".into(), CallerKind::Agent, "{}".into(), [0; 32]));
    let call = ToolCall {
        id: "1".into(),
        session: "s".into(),
        tool: "t".into(),
        args: args.into(),
        ..Default::default()
    };
    let (gate, view) = (Arc::new(Gate::new("n1", b"key")), View::new(Arc::default(), Time(0), Time::NEVER));
    (gate.is_light(&loaded, &call), gate.judge(&loaded, view, &agent, &Arc::new(call)).unwrap())
}

#[test]
fn z3_checks_a_passing_call_from_r3_up_and_searches_only_for_a_refusal() {
    let calls = [("R2", PASSES), ("R3", PASSES), ("R5", PASSES), ("R0", FAILS), ("R5", FAILS)];
    assert_eq!(
        calls.map(|(tier, args)| judge(tier, 1, args).1.effort()),
        [Effort::None, Effort::Proof, Effort::Proof, Effort::Search, Effort::Search]
    );
}

#[test]
fn only_a_short_call_of_a_small_tool_is_light() {
    let long = format!(r#"{{"n": 1, "text": "{}"}}"#, "a".repeat(70_000));
    assert_eq!(
        [(3, PASSES), (3, &long), (40, PASSES)].map(|(rules, args)| judge("R5", rules, args).0),
        [true, false, false]
    );
}

#[test]
fn a_call_that_z3_does_not_prove_in_time_is_refused() {
    let Stage::Judged(judged) = judge("R3", 1, PASSES).1 else { panic!("it was not judged") };
    let Action::Decide(decision) = judged.conclude(&mut Prover::new(Duration::ZERO)).0.action else {
        panic!("no decision")
    };
    assert!(matches!(decision.ruling, Ruling::Refuse));
    assert!(
        decision
            .receipt
            .as_str()
            .contains(r#""failed":["solver.unknown"],"proof":{"by":"z3","result":"unknown"}"#)
    );
}
