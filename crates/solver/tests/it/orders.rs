//! Guarantees with `after`, against trying every short sequence through the real engine, on generated policies.

use std::collections::BTreeMap;

use mitr_format::CallerKind;
use mitr_gate::{Loaded, Reported, ToolCall};
use mitr_offline::Sandbox;
use mitr_solver::Standing;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::{Value as Json, json};

use crate::sequences::{standing, steps_that_run};
use crate::{compile, seeds};

const CALLS_MAX: usize = 3;
const RULES: [&str; 8] = [
    "args.id in seen.orders",
    "seen.orders[args.id].state == 'paid'",
    "has(seen.orders[args.id].state)",
    "seen.orders[?args.id].state.orValue('new') == 'paid'",
    "seen.orders[?args.id].state.orValue('paid') == 'paid'",
    "args.id in seen.orders || args.id == 'b'",
    "seen.orders[args.id].id == args.id",
    "!(args.id in seen.orders)",
];

struct Draft {
    yaml: String,
    once: bool,
    is_matched: bool,
    /// The tools that the guarantee covers.
    covered: &'static [&'static str],
    tools: Vec<&'static str>,
    is_shadow: bool,
}

/// A call that ran, with its result if it succeeded.
type Made = (String, Json, Option<Json>);

impl Draft {
    fn new(seed: u64) -> Self {
        let mut rng = StdRng::seed_from_u64(seed);
        let rule = RULES[if rng.random() { seed as usize % RULES.len() } else { 0 }];
        let (once, is_matched, is_shadow) = (rng.random(), rng.random_bool(0.8), rng.random_bool(0.1));
        let key = *["args.id", "args.id", "args.id", "result.id"].choose(&mut rng).unwrap();
        let forget = *["[{from: orders, key: args.id}]", "[{from: orders, key: args.id}]", "[]"]
            .choose(&mut rng)
            .unwrap();
        let (mut covered, mut tools) = (&["refund"][..], vec!["look", "refund"]);
        let other = match seed % 4 {
            0 => {
                tools.push("import");
                let value = *["result", "result", "null"].choose(&mut rng).unwrap();
                format!(
                    "  import: {{tier: R0, args: *id, remember: [{{into: orders, key: args.id, value: '{value}'}}]}}\n"
                )
            }
            1 => {
                covered = &["refund", "credit"];
                tools.push("credit");
                format!("  credit: {{<<: *refund{}}}\n", if rng.random() { ", forget: []" } else { "" })
            }
            _ => String::new(),
        };
        let yaml = format!(
            "policy: generated
tools:
  look:
    tier: R0
    mode: {}
    args: &id {{id: {{enum: [a, b]}}}}
    remember: [{{into: orders, key: {key}, value: result}}]
  refund: &refund
    tier: R2
    mode: {}
    halts: false
    args: *id
    rules: {{found: {rule:?}}}
    forget: {forget}
{other}guarantees:
  kept: {{tool: {covered:?}, after: look, matching: [{}], once: {once}}}
",
            if rng.random_bool(0.3) { "shadow" } else { "enforce" },
            if is_shadow { "shadow" } else { "enforce" },
            if is_matched { "args.id" } else { "" },
        );
        Self { yaml, once, is_matched, covered, tools, is_shadow }
    }

    /// Whether the last of these calls lacks a success of its own.
    fn is_broken_by(&self, made: &[Made]) -> bool {
        let Some((_, args, _)) = made.last().filter(|(tool, ..)| self.covered.contains(&&**tool)) else {
            return false;
        };
        let alike = || made.iter().filter(|(_, own, _)| !self.is_matched || own == args);
        let successes = alike().filter(|(tool, _, result)| tool == "look" && result.is_some()).count();
        successes
            < if self.once { alike().filter(|(tool, ..)| self.covered.contains(&&**tool)).count() } else { 1 }
    }

    /// The fewest further calls, up to `left`, that break the guarantee.
    fn fewest(&self, sandbox: &Sandbox, made: &[Made], left: usize) -> Option<usize> {
        let reads_id = self.yaml.contains("result.id") || self.yaml.contains("].id");
        let ids = [None, Some("a"), Some("b")].into_iter().take(2 + usize::from(reads_id));
        let results: Vec<_> = ids.map(|id| id.map(|id| json!({"id": id, "state": "paid"}))).collect();
        let calls =
            self.tools.iter().filter(|tool| left > usize::from(!self.covered.contains(tool))).flat_map(
                |tool| {
                    let results = results.iter().filter(|it| it.is_none() || !self.covered.contains(tool));
                    results.flat_map(|result| {
                        ["a", "b"].map(|id| (tool.to_string(), json!({"id": id}), result.clone()))
                    })
                },
            );
        let further = |call: Made| {
            let (id, tool, args) = (made.len().to_string(), call.0.clone(), call.1.to_string());
            let sent = ToolCall {
                id: id.clone(),
                session: "s".into(),
                tool,
                args: args.clone(),
                ..ToolCall::default()
            };
            sandbox.decide("agent", &sent).unwrap().proceed.then_some(())?;
            let result = call.2.clone().unwrap_or(json!({"id": "a", "state": "paid"})).to_string();
            sandbox
                .report(
                    "agent",
                    &Reported { id, args, ok: call.2.is_some(), result, result_too_large: false },
                )
                .unwrap();
            let made = [made, &[call]].concat();
            if self.is_broken_by(&made) { Some(1) } else { Some(1 + self.fewest(sandbox, &made, left - 1)?) }
        };
        calls.filter_map(|call| sandbox.undoing(|| further(call))).min()
    }
}

#[test]
fn no_sequence_breaks_a_proved_order_and_every_refutation_is_shortest_and_runs() {
    let mut counts = BTreeMap::<_, u32>::new();
    for seed in seeds(24) {
        let draft = Draft::new(seed);
        let sandbox = Sandbox::new(Loaded::from(compile(&draft.yaml)), jiff::Timestamp::UNIX_EPOCH).unwrap();
        sandbox.admit("agent", CallerKind::Agent, "{}").unwrap();
        let (outcome, fewest) = (standing(&draft.yaml), draft.fewest(&sandbox, &[], CALLS_MAX));
        let story = format!("seed {seed}: {outcome:?}, and {fewest:?} calls by trying all\n{}", draft.yaml);
        let kind = match &outcome {
            Standing::Proved => {
                assert_eq!(fewest, None, "{story}");
                "proved"
            }
            Standing::NotEnforced => {
                assert!(draft.is_shadow && fewest == Some(1), "{story}");
                "not enforced"
            }
            Standing::Refuted { calls, case, .. } => {
                let steps = steps_that_run(&draft.yaml, case).into_iter().flat_map(|step| {
                    let call = (
                        step["call"].as_str().unwrap().into(),
                        step["args"].clone(),
                        step.get("result").cloned(),
                    );
                    vec![call; step["times"].as_u64().unwrap_or(1) as usize]
                });
                assert!(draft.is_broken_by(&steps.collect::<Vec<_>>()), "{story}");
                assert!(fewest == Some(*calls) || draft.is_shadow, "{story}");
                "refuted"
            }
            Standing::Undecided { .. } => {
                assert!(fewest.is_none() || draft.is_shadow, "{story}");
                "undecided"
            }
        };
        *counts.entry(kind).or_default() += 1;
    }
    println!("{counts:?}");
    assert!(counts["proved"] > 6 && counts["refuted"] > 6, "{counts:?}");
}
