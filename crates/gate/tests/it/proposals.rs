//! What a node sees of the gate: when it asks for a prover, and what a failing prover gives.

use std::time::Duration;

use mitr_gate::{Call, Error, Gate, Loaded, Prover, Step};
use mitr_state::{Action, Caller, CallerKind, Decision, Proof, Ruling, Time, View};

use crate::load;

fn decide(tier: &str, args: &str, prover: Option<&mut Prover>) -> Option<Box<Decision>> {
    step(&format!("tier: {tier}, rules: {{r: args.n < 5}}"), args, |gate, loaded, view, agent, call| {
        gate.decide(loaded, view, agent, call, prover)
    })
}

/// `None` if it needs a prover.
fn step(
    tool: &str,
    args: &str,
    decide: impl FnOnce(&Gate, &Loaded, &mut View, &Caller, &Call) -> Result<Step, Error>,
) -> Option<Box<Decision>> {
    let loaded = load(&format!("policy: p\ntools: {{t: {{{tool}}}}}"));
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
    match decide(
        &Gate::new("n1", b"key"),
        &loaded,
        &mut View::new(&state, Time(0), Time::NEVER),
        &agent,
        &call,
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
fn only_a_short_passing_call_of_a_small_tool_is_proved_inline() {
    let mut prover = Prover::new(Duration::from_secs(10));
    let mut proof = |tier: &str, rules: usize, args: &str| {
        let rules: String = (0..rules).map(|rule| format!("r{rule}: args.n < {}, ", 5 + rule)).collect();
        let decision =
            step(&format!("tier: {tier}, rules: {{{rules}}}"), args, |gate, loaded, view, agent, call| {
                gate.decide_inline(loaded, view, agent, call, &mut prover)
            });
        decision.map(|decision| decision.proof)
    };
    let long = format!(r#"{{"n": 1, "text": "{}"}}"#, "a".repeat(70_000));
    for tier in ["R3", "R5"] {
        assert_eq!(proof(tier, 3, r#"{"n": 1}"#), Some(Proof::Unsat));
        assert_eq!(
            [proof(tier, 3, r#"{"n": 9}"#), proof(tier, 3, &long), proof(tier, 40, r#"{"n": 1}"#)],
            [None; 3]
        );
    }
    assert_eq!(proof("R0", 1, r#"{"n": 9}"#), None);
}

#[test]
fn a_call_that_z3_does_not_prove_in_time_is_refused() {
    let decision = decide("R3", r#"{"n": 1}"#, Some(&mut Prover::new(Duration::ZERO))).unwrap();
    assert!(matches!(decision.ruling, Ruling::Refuse));
    assert!(
        decision.receipt.contains(r#""failed":["solver.unknown"],"proof":{"by":"z3","result":"unknown"}"#)
    );
}
