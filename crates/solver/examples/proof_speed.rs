//! Times the R5 proof, and a whole R5 refusal with its core and repairs.
//!
//! `cargo run --profile dist -p mitr-solver --example proof_speed`

use std::error::Error;
use std::time::Instant;

use mitr_format::CallerKind;
use mitr_gate::{Loaded, retry_of};
use mitr_offline::Sandbox;
use mitr_policy::{Bundle, Call, Policy};
use mitr_solver::{Case, DEFAULT_TIMEOUT, Proof, Prover, z3_version};
use serde_json::{Value as Json, json};

const FINANCE: &str = include_str!("../../../policies/finance.yaml");
const TOOL: &str = "wire_transfer";

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

fn main() -> Outcome {
    println!("Z3 {}\n{:<52}{:>8}{:>10}{:>10}", z3_version(), "", "calls", "p50 ms", "p99 ms");
    let mut prover = Prover::new(DEFAULT_TIMEOUT);
    let finance = Policy::compile(&Bundle::new("finance.yaml", FINANCE))?;
    proofs("R5 proof, loaded solver", 30_000, &finance, |case| prover.prove(case))?;
    proofs("R5 proof, fresh solver for each call", 300, &finance, |case| {
        Prover::new(DEFAULT_TIMEOUT).prove(case)
    })?;
    let rules: String = (0..120)
        .map(|rule| format!("      r{rule}: args.amount != {} || agent.role == 'r{rule}'\n", -1 - rule))
        .collect();
    let args = "{account: {type: string}, payee: {type: string}, amount: {type: number}}";
    let source = format!(
        "policy: wide\nagent: {{role: {{type: string}}}}\ntools:\n  {TOOL}:\n    tier: R5\n    args: {args}\n    rules:\n{rules}"
    );
    let wide = Policy::compile(&Bundle::new("wide.yaml", &source))?;
    proofs("R5 proof of 120 rules, loaded solver", 5_000, &wide, |case| prover.prove(case))?;

    let sandbox = Sandbox::new(Loaded::from(finance), jiff::Timestamp::now())?;
    sandbox.admit("agent", CallerKind::Agent, &attributes().to_string())?;
    time("R5 refusal, with core, `queue` and `change`", 5_000, |index| {
        let (id, args) = (index.to_string(), transfer(750_000 + index).to_string());
        let call =
            mitr_gate::ToolCall { session: id.clone(), id, tool: TOOL.into(), args, ..Default::default() };
        let started = Instant::now();
        let advice = retry_of(&sandbox.decide("agent", &call)?).unwrap_or_default();
        let is_repaired = advice.contains(r#"{"director":1}"#) && advice.contains(r#"{"amount":500000}"#);
        if is_repaired { Ok(started) } else { Err(format!("no repairs in {advice}").into()) }
    })
}

fn attributes() -> Json {
    json!({"role": "treasurer", "accounts": ["A-1"]})
}

fn transfer(amount: usize) -> Json {
    json!({"account": "A-1", "payee": "P-9", "amount": amount})
}

/// Every call has another amount.
fn proofs(name: &str, calls: usize, policy: &Policy, mut prove: impl FnMut(Case<'_>) -> Proof) -> Outcome {
    let (tool, attributes) = (policy.tool(TOOL).ok_or("no such tool")?, attributes());
    time(name, calls, |index| {
        let args = transfer(1 + index);
        let judged = policy.judge(tool, Call { attributes: &attributes, ..Call::of(TOOL, &args) });
        let started = Instant::now();
        match prove(Case { matrix: policy.matrix(), tool: tool.index, facts: judged.facts() }) {
            Proof::Unsat => Ok(started),
            other => Err(format!("the proof came to {}", other.name()).into()),
        }
    })
}

/// `run` gives the time at which the part to be measured began.
fn time(name: &str, calls: usize, mut run: impl FnMut(usize) -> Outcome<Instant>) -> Outcome {
    let mut times = (0..calls).map(|index| Ok(run(index)?.elapsed())).collect::<Outcome<Vec<_>>>()?;
    times.sort();
    let [p50, p99] =
        [50, 99].map(|percent| times.get(calls * percent / 100).map_or(0.0, |time| time.as_secs_f64() * 1e3));
    println!("{name:<52}{calls:>8}{p50:>10.3}{p99:>10.3}");
    Ok(())
}
