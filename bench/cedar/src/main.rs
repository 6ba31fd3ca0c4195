//! One scope rule among eight, decided from JSON text by MITR and by Cedar, taking turns.
//!
//! `cargo run --release --manifest-path bench/cedar/Cargo.toml`
//!
//! Both have their policy and the agent's attributes loaded beforehand. MITR also checks its schemas on each
//! call; Cedar is given none.

use std::hint::black_box;
use std::time::Instant;

use anyhow::{Context as _, ensure};
use cedar_policy::{Authorizer, Context, Decision, Entities, EntityUid, PolicySet, Request};
use mitr_policy::{Bundle, Call, Policy, json};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ATTRS: &str = r#"{"accounts": ["A-0", "A-1", "A-2", "A-3", "A-4", "A-5", "A-6"]}"#;
const TOOLS: usize = 8;
const CALLS: usize = 1000;
const TURNS: usize = 101;

/// Says whether the call with this index and these arguments is allowed.
type Decider<'a> = &'a dyn Fn(usize, &str) -> anyhow::Result<bool>;

fn main() -> anyhow::Result<()> {
    // Every tenth call names an account that is not the agent's.
    let account = |n: usize| if n.is_multiple_of(10) { 9 } else { n % 7 };
    let calls: Vec<_> = (0..CALLS).map(|n| format!(r#"{{"account": "A-{}"}}"#, account(n))).collect();

    let tool = "{tier: R0, args: {account: {type: string}}, rules: {own: args.account in agent.accounts}}";
    let tools: String = (0..TOOLS).map(|n| format!("  read_{n}: {tool}\n")).collect();
    let source =
        format!("policy: p\nagent: {{accounts: {{type: array, items: {{type: string}}}}}}\ntools:\n{tools}");
    let policy = Policy::compile(&Bundle::new("p.yaml", &source))?;
    let attributes = json::parse(ATTRS, json::NESTING_MAX)?;
    let mitr = |_, args: &str| {
        let args = json::parse(args, json::NESTING_MAX)?;
        let call = Call { attributes: &attributes, ..Call::of("read_3", &args) };
        Ok(policy.judge(policy.tool(call.tool).context("no such tool")?, call).evaluator().passes())
    };

    let rule = "when { principal.accounts.contains(context.account) };";
    let permit = |n| format!(r#"permit(principal, action == Action::"read_{n}", resource) {rule}"#);
    let policies: PolicySet = (0..TOOLS).map(permit).collect::<String>().parse()?;
    let agent = format!(r#"[{{"uid": {{"type": "Agent", "id": "bot"}}, "attrs": {ATTRS}, "parents": []}}]"#);
    let (entities, authorizer) = (Entities::from_json_str(&agent, None)?, Authorizer::new());
    let (bot, action, bank): (EntityUid, EntityUid, EntityUid) =
        (r#"Agent::"bot""#.parse()?, r#"Action::"read_3""#.parse()?, r#"Server::"bank""#.parse()?);
    let request = |args: &str| -> anyhow::Result<Request> {
        Ok(Request::new(
            bot.clone(),
            action.clone(),
            bank.clone(),
            Context::from_json_str(args, None)?,
            None,
        )?)
    };
    let allows = |request: &Request| {
        authorizer.is_authorized(request, &policies, &entities).decision() == Decision::Allow
    };
    let prepared = calls.iter().map(|args| request(args)).collect::<Result<Vec<_>, _>>()?;

    let deciders: [(&str, Decider<'_>); 3] = [
        ("MITR, from JSON text", &mitr),
        ("Cedar, from JSON text", &|_, args| Ok(allows(&request(args)?))),
        ("Cedar, request prepared", &|n, _| Ok(allows(&prepared[n]))),
    ];
    let mut times = [const { Vec::new() }; 3];
    for _ in 0..TURNS {
        for ((name, decide), times) in deciders.iter().zip(&mut times) {
            let start = Instant::now();
            for (n, args) in calls.iter().enumerate() {
                ensure!(decide(n, black_box(args))? == (account(n) < 7), "{name} is wrong on call {n}");
            }
            times.push(start.elapsed().as_nanos() / CALLS as u128);
        }
    }
    println!("{:<26}{:>8}{:>8}{:>8}", "ns a call", "median", "p10", "p90");
    for ((name, _), times) in deciders.iter().zip(&mut times) {
        times.sort_unstable();
        println!("{name:<26}{:>8}{:>8}{:>8}", times[TURNS / 2], times[TURNS / 10], times[TURNS * 9 / 10]);
    }
    println!(
        "MITR takes {:.3} of Cedar's time from JSON text",
        times[0][TURNS / 2] as f64 / times[1][TURNS / 2] as f64
    );
    Ok(())
}
