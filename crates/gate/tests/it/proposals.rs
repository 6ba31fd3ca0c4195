//! What a node sees of the gate: when it asks for a prover, and what a failing prover gives.

use std::time::Duration;

use mitr_gate::{Call, Gate, Prover, Step};
use mitr_state::{Action, Caller, CallerKind, Decision, Ruling, Time, View};

use crate::load;

/// `None` if it needs a prover.
fn decide(tier: &str, args: &str, prover: Option<&mut Prover>) -> Option<Box<Decision>> {
    let loaded = load(&format!("policy: p\ntools: {{t: {{tier: {tier}, rules: {{r: args.n < 5}}}}}}"));
    let agent = Caller {
        name: "a".into(),
        label: "a".into(),
        kind: CallerKind::Agent,
        attrs: "{}".into(),
        token_sha256: [0; 32],
    };
    let call =
        Call { id: "1".into(), session: "s".into(), tool: "t".into(), args: args.into(), ..Call::default() };
    let state = Default::default();
    match Gate::new("n1", b"key").decide(
        &loaded,
        &mut View::new(&state, Time(0), Time::NEVER),
        &agent,
        &call,
        prover,
    ) {
        Ok(Step::Propose(Action::Decide(decision), _)) => Some(decision),
        Ok(Step::NeedsProver) => None,
        _ => panic!("no decision"),
    }
}

#[test]
fn only_a_small_passing_call_below_r3_needs_no_prover() {
    let long = format!(r#"{{"n": 1, "text": "{}"}}"#, "a".repeat(70_000));
    let calls = [
        ("R2", r#"{"n": 1}"#),
        ("R3", r#"{"n": 1}"#),
        ("R5", r#"{"n": 1}"#),
        ("R0", r#"{"n": 9}"#),
        ("R0", &long),
    ];
    assert_eq!(
        calls.map(|(tier, args)| decide(tier, args, None).is_some()),
        [true, false, false, false, false]
    );
}

#[test]
fn a_call_that_z3_does_not_prove_in_time_is_refused() {
    let decision = decide("R3", r#"{"n": 1}"#, Some(&mut Prover::new(Duration::ZERO))).unwrap();
    assert!(matches!(decision.ruling, Ruling::Refuse));
    assert!(
        decision.receipt.contains(r#""failed":["solver.unknown"],"proof":{"by":"z3","result":"unknown"}"#)
    );
}
