//! Times an R0 call in process, from its JSON text, under a policy of 10 tools and one of 1,000.
//!
//! `cargo run --profile dist -p mitr-gate --example gate_speed`

use std::hint::black_box;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use mitr_format::{Action, Caller, CallerKind, Ruling, Settings, Time};
use mitr_gate::{Bundle, Gate, Loaded, Prover, Stage, ToolCall};
use mitr_policy::json;
use mitr_state::View;
use serde_json::Value as Json;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ATTRS: &str = r#"{"role": "treasurer", "accounts": ["A-0", "A-1", "A-2", "A-3", "A-4", "A-5", "A-6"]}"#;
const CALLS: usize = 20_000;
const TURNS: usize = 31;

/// A policy, and calls that go round all of its tools.
struct Load {
    loaded: Arc<Loaded>,
    calls: Vec<Arc<ToolCall>>,
    /// Nanoseconds a call in each turn: of the check, and of the whole proposal.
    checks: Vec<f64>,
    proposals: Vec<f64>,
}

impl Load {
    fn new(tools: usize) -> anyhow::Result<Self> {
        let tool = |n| {
            format!(
                "  read_{n}: {{tier: R0, args: {{account: {{type: string}}}}, rules: {{own: args.account in agent.accounts}}}}\n"
            )
        };
        let head = "policy: speed\nagent: {role: {enum: [clerk, treasurer]}, accounts: {type: array, items: {type: string}}}";
        let source = format!("{head}\ntools:\n{}", (0..tools).map(tool).collect::<String>());
        let call = |n: usize| ToolCall {
            id: format!("call-{n}"),
            session: format!("s-{}", n % 100),
            tool: format!("read_{}", n * 7 % tools),
            args: format!(r#"{{"account": "A-{}"}}"#, n % 7),
            ..ToolCall::default()
        };
        let loaded = Loaded::new(Bundle::new("speed.yaml", &source), &Settings::default())?;
        Ok(Self {
            loaded: loaded.into(),
            calls: (0..CALLS).map(call).map(Arc::new).collect(),
            checks: Vec::new(),
            proposals: Vec::new(),
        })
    }

    /// Parses the arguments, finds the tool, and evaluates its schemas and rules.
    fn check(&self, call: &ToolCall, attributes: &Json) -> anyhow::Result<bool> {
        let (policy, args) = (self.loaded.policy(), json::parse(&call.args, json::NESTING_MAX)?);
        let call = mitr_policy::Call { attributes, ..mitr_policy::Call::of(&call.tool, &args) };
        Ok(policy.judge(policy.tool(call.tool).context("no such tool")?, call).evaluator().passes())
    }

    fn time(&self, mut passes: impl FnMut(&Arc<ToolCall>) -> anyhow::Result<bool>) -> anyhow::Result<f64> {
        let start = Instant::now();
        for call in &self.calls {
            ensure!(passes(black_box(call))?, "a call was refused");
        }
        Ok(start.elapsed().as_nanos() as f64 / CALLS as f64)
    }
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times.get(times.len() / 2).copied().unwrap_or(f64::NAN)
}

fn main() -> anyhow::Result<()> {
    let (gate, state, attributes) =
        (Arc::new(Gate::new("n1", b"key")), Arc::default(), json::parse(ATTRS, json::NESTING_MAX)?);
    let agent = Arc::new(Caller::new("bot".into(), "bot".into(), CallerKind::Agent, ATTRS.into(), [0; 32]));
    let mut prover = Prover::new(Duration::from_secs(1));
    let mut loads = [Load::new(10)?, Load::new(1000)?];
    for _ in 0..TURNS {
        for load in &mut loads {
            let check = load.time(|call| load.check(call, &attributes))?;
            let proposal = load.time(|call| {
                let view = View::new(Arc::clone(&state), Time(0), Time::NEVER);
                let Stage::Judged(judged) = gate.judge(&load.loaded, view, &agent, call)? else {
                    return Ok(false);
                };
                let (proposal, _) = black_box(judged.conclude(&mut prover));
                Ok(matches!(proposal.action, Action::Decide(it) if matches!(it.ruling, Ruling::Allow)))
            })?;
            load.checks.push(check);
            load.proposals.push(proposal);
        }
    }
    let [few, many] = loads;
    println!("{:<48}{:>10}{:>13}{:>7}", "median ns a call", "10 tools", "1,000 tools", "ratio");
    for (what, few, many) in [
        ("the check: JSON, schemas and rules", few.checks, many.checks),
        ("the proposal: also hashes, screens and receipt", few.proposals, many.proposals),
    ] {
        let (few, many) = (median(few), median(many));
        println!("{what:<48}{few:>10.0}{many:>13.0}{:>7.2}", many / few);
    }
    Ok(())
}
