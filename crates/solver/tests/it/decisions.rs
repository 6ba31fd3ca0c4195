//! Proofs, cores and repairs, through the real gate, on generated policies and calls.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::{Command, Stdio};

use mitr_format::{CallerKind, Decided, Verdict};
use mitr_gate::{Loaded, ToolCall, retry_of};
use mitr_offline::Sandbox;
use mitr_policy::analysis::Sketch;
use mitr_policy::matrix::Number;
use mitr_solver::{Case, DEFAULT_TIMEOUT, Proof, Prover, smt2};
use serde_json::{Value as Json, json};

use crate::generate::{Draft, Generator, Input, ROLES, TOOL, signed_by, variants, with_argument};
use crate::{compile, seeds};

/// A gate with a generated policy, and two more tools that put a new session in any state.
struct Bench {
    sandbox: Sandbox,
    draft: Draft,
    seed: u64,
    calls: u32,
}

impl Bench {
    fn new(seed: u64, draft: Draft, edit: impl Fn(String) -> String) -> Self {
        let helpers = "\ntools:\n  read: {tier: R0, untrusted: true}\n  use_up: {tier: R0}\n";
        let source =
            edit(draft.yaml()).replace("\ntools:\n", helpers).replace("{tools: [", "{tools: [use_up, ");
        let sandbox = Sandbox::new(Loaded::from(compile(&source)), jiff::Timestamp::UNIX_EPOCH).unwrap();
        for role in ["clerk", "boss"] {
            sandbox.admit(role, CallerKind::Agent, &json!({"role": role}).to_string()).unwrap();
        }
        Self { sandbox, draft, seed, calls: 0 }
    }

    /// Calls that a session can come to with no hold.
    fn calls(&self, generator: &mut Generator, count: usize) -> Vec<Sketch> {
        let limit = Number::from(i64::from(self.draft.budget_limit));
        let calls = (0..count).map(|_| Sketch { signers: Vec::new(), ..generator.call(&self.draft) });
        calls.filter(|call| call.used.values().all(|used| *used <= limit)).collect()
    }

    /// Decides the call in a new session, and gives that session's name.
    fn decide(&mut self, call: &Sketch, queue: bool) -> (Decided, String) {
        let session = format!("s{}", self.calls);
        if call.tainted {
            assert!(self.send(call, &session, "read", &json!({}), false).proceed);
        }
        for used in call.used.values() {
            assert!(self.send(call, &session, "use_up", &json!({"count": used.to_i64()}), false).proceed);
        }
        (self.send(call, &session, TOOL, &call.args, queue), session)
    }

    fn send(&mut self, call: &Sketch, session: &str, tool: &str, args: &Json, queue: bool) -> Decided {
        self.calls += 1;
        let (id, session, tool, args) =
            (format!("c{}", self.calls), session.into(), tool.into(), args.to_string());
        let request = ToolCall { id, session, tool, args, queue, ..ToolCall::default() };
        self.sandbox.decide(call.agent["role"].as_str().unwrap(), &request).unwrap()
    }

    /// By the evaluator alone.
    fn failed(&self, call: &Sketch) -> Vec<String> {
        let policy = self.sandbox.loaded().policy();
        let judged = policy.judge(policy.tool(TOOL).unwrap(), call.call());
        judged.evaluator().failed().map(|index| judged.matrix().rules[index].name.clone()).collect()
    }

    fn story(&self, call: &Sketch, advice: &Json) -> String {
        format!("seed {}: {call}\n{advice}\n{}", self.seed, self.draft.yaml())
    }

    /// The passing call that changes the fewest of `count` and `price`, each by the least, and downwards in a tie.
    fn best_change(&self, call: &Sketch) -> Option<Sketch> {
        let number =
            |call: &Sketch, name| Number::parse(call.args[name].as_number()?.as_str()).map(Number::scaled);
        let is_movable = |name| number(call, name).is_some();
        let options = |call: &Sketch, name, input| {
            [vec![call.clone()], if is_movable(name) { variants(call, input) } else { Vec::new() }].concat()
        };
        let all = options(call, "count", Input::Count)
            .into_iter()
            .flat_map(|call| options(&call, "price", Input::Price));
        all.filter(|other| self.failed(other).is_empty()).min_by_key(|other| {
            let [count, price] = ["count", "price"].map(|name| {
                let (from, to) = (number(call, name).unwrap_or(0), number(other, name).unwrap_or(0));
                (from.abs_diff(to), to)
            });
            (u8::from(count.0 > 0) + u8::from(price.0 > 0), count.0 == 0, count, price)
        })
    }

    fn fewest_signatures(&self, call: &Sketch) -> Option<usize> {
        let signed =
            variants(call, Input::Signers).into_iter().filter(|signed| self.failed(signed).is_empty());
        signed.map(|signed| signed.signers.len()).min()
    }
}

fn repair<'a>(advice: &'a Json, kind: &str) -> Option<&'a Json> {
    advice["repairs"].as_array().unwrap().iter().find(|repair| repair["kind"] == kind)
}

/// Runs the check on each refusal, with its `retry_of`, and counts where that gave true.
fn count_refusals(
    seeds: impl Iterator<Item = u64>,
    wanted: Input,
    check: impl Fn(&mut Bench, &Sketch, &Json) -> bool,
) -> usize {
    let mut count = 0;
    for seed in seeds {
        let mut generator = Generator::new(seed, 3, seed % 3 == 2);
        if !generator.inputs.contains(&wanted) {
            generator.inputs.push(wanted);
        }
        let mut bench = Bench::new(seed, generator.draft(), |source| source);
        for call in bench.calls(&mut generator, 10) {
            let (decided, _) = bench.decide(&call, false);
            let (failed, record) = (bench.failed(&call), bench.sandbox.last_record());
            assert_eq!(decided.proceed, failed.is_empty(), "{}", bench.story(&call, &record.into()));
            if let Some(advice) = retry_of(&decided) {
                count += usize::from(check(&mut bench, &call, &serde_json::from_str(&advice).unwrap()));
            }
        }
    }
    println!("{count} cases");
    count
}

#[test]
fn the_evaluator_and_z3_always_agree() {
    let mut prover = Prover::new(100 * DEFAULT_TIMEOUT);
    let mut counts = BTreeMap::<_, u32>::new();
    for seed in seeds(260) {
        let mut generator = Generator::mixed(seed, 6, seed % 3 == 2);
        let draft = generator.draft();
        let policy = compile(&draft.yaml());
        let tool = policy.tool(TOOL).unwrap();
        for call in (0..20).map(|_| generator.call(&draft)) {
            let judged = policy.judge(tool, call.call());
            let case = Case { matrix: policy.matrix(), tool: tool.index, facts: judged.facts() };
            let first_failed = judged.evaluator().failed().next();
            let expected = if first_failed.is_some() { Proof::Sat } else { Proof::Unsat };
            let found = (prover.prove(case), prover.core(case));
            assert_eq!(
                found,
                (expected, first_failed.map(|rule| vec![rule])),
                "seed {seed}: {call}\n{}",
                draft.yaml()
            );
            *counts.entry(expected.name()).or_default() += 1;
        }
    }
    println!("{counts:?}");
    assert!(counts["sat"] > 400 && counts["unsat"] > 400, "{counts:?}");
}

#[test]
fn calls_of_more_shapes_than_a_prover_keeps_get_their_own_answers() {
    let source = "policy: p\ntools:\n  pay:\n    tier: R5\n    optional: [a, b, c]\n    \
        args: {a: {type: boolean}, b: {type: boolean}, c: {type: boolean}, n: {type: integer}}\n    \
        rules: {r: 'args.a && args.n < 5 || !args.b && args.n > 5 || args.c && args.n == 5'}";
    let (policy, mut prover) = (compile(source), Prover::new(100 * DEFAULT_TIMEOUT));
    let tool = policy.tool("pay").unwrap();
    for (n, shape) in [4, 5, 6, 4].into_iter().flat_map(|n| (0..27).map(move |shape| (n, shape))) {
        let [a, b, c] = [1, 3, 9].map(|place| [None, Some(false), Some(true)][shape / place % 3]);
        let mut args = json!({"a": a, "b": b, "c": c, "n": n});
        args.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        let judged = policy.judge(tool, mitr_policy::Call::of("pay", &args));
        let passes = [a == Some(true), c == Some(true), b == Some(false)][n - 4];
        let proof = prover.prove(Case { matrix: policy.matrix(), tool: tool.index, facts: judged.facts() });
        assert_eq!(proof, if passes { Proof::Unsat } else { Proof::Sat }, "{args}");
    }
}

#[test]
fn a_prover_with_no_time_proves_nothing() {
    let policy = compile(&crate::with_tool("tier: R3"));
    let case = Case { matrix: policy.matrix(), tool: 0, facts: &[Some(true).into()] };
    assert_eq!(Prover::new(DEFAULT_TIMEOUT).prove(case), Proof::Unsat);
    assert_eq!(Prover::new(std::time::Duration::ZERO).prove(case), Proof::Unknown);
}

#[test]
fn every_core_is_minimal_and_every_failed_rule_is_named() {
    let count = count_refusals(seeds(40), Input::Budget, |bench, call, advice| {
        let failed = bench.failed(call);
        let violated: Vec<_> =
            advice["violated"].as_array().unwrap().iter().map(|it| it["rule"].clone()).collect();
        // One rule that cannot hold with the call: nothing smaller is unsatisfiable.
        assert_eq!(
            (&advice["core"], json!(violated)),
            (&json!([failed[0]]), json!(failed)),
            "{}",
            bench.story(call, advice)
        );
        failed.len() > 1
    });
    assert!(count > 30);
}

#[test]
fn every_change_passes_and_no_nearer_value_does() {
    // Seed 428 needs both arguments moved, behind a fact that Z3 cannot see into.
    let count = count_refusals(seeds(120).chain([428]), Input::Price, |bench, call, advice| {
        let changed = repair(advice, "change").map(|change| {
            let changes = change["args"].as_object().unwrap().iter();
            changes.fold(call.clone(), |call, (name, value)| with_argument(&call, name, value.clone()))
        });
        assert_eq!(changed, bench.best_change(call), "{}", bench.story(call, advice));
        changed.is_some_and(|changed| {
            assert_eq!(
                bench.decide(&changed, false).0.verdict,
                Verdict::Allow,
                "{}",
                bench.story(call, advice)
            );
            true
        })
    });
    assert!(count > 100);
}

#[test]
fn every_queue_repair_passes_once_signed_and_fewer_signatures_do_not() {
    let count = count_refusals(seeds(150), Input::Signers, |bench, call, advice| {
        let story = bench.story(call, advice);
        let needs = repair(advice, "queue").map(|queue| queue["needs"].as_object().unwrap());
        let roles = needs.into_iter().flatten().flat_map(|(role, count)| {
            vec![
                if role == mitr_format::Needs::ANY_ROLE { ROLES[2] } else { role.as_str() };
                count.as_u64().unwrap() as usize
            ]
        });
        let roles: Vec<_> = roles.collect();
        assert_eq!(needs.map(|_| roles.len()), bench.fewest_signatures(call), "{story}");
        if needs.is_none() {
            return false;
        }
        assert_eq!(bench.failed(&signed_by(call, &roles)), [""; 0], "{story}");
        let (held, session) = bench.decide(call, true);
        for (index, role) in roles.iter().enumerate() {
            assert_eq!(bench.send(call, &session, TOOL, &call.args, false).verdict, Verdict::Hold, "{story}");
            let signer = format!("signer{index}");
            bench.sandbox.admit(&signer, CallerKind::Signer, &json!({"role": role}).to_string()).unwrap();
            bench.sandbox.sign(&signer, held.hold.unwrap()).unwrap();
        }
        assert_eq!(bench.send(call, &session, TOOL, &call.args, false).verdict, Verdict::Allow, "{story}");
        true
    });
    assert!(count > 50);
}

#[test]
fn cvc5_agrees_with_the_exported_formulas() {
    let (mut script, mut expected) = (String::new(), Vec::new());
    for seed in seeds(40) {
        let mut generator = Generator::mixed(seed, 6, seed % 3 == 2);
        // A redacted number is recorded only by the results of its predicates.
        let redact = if seed % 2 == 0 { "    redact: [price, extra]\n    adjust:" } else { "    adjust:" };
        let mut bench = Bench::new(seed, generator.draft(), |source| source.replace("    adjust:", redact));
        for call in bench.calls(&mut generator, 6) {
            let (decided, _) = bench.decide(&call, false);
            let record: Json = serde_json::from_str(&bench.sandbox.last_record()).unwrap();
            let (tool, facts) =
                (record["matrix"].as_u64().unwrap() as usize, record["facts"].as_array().unwrap());
            script += &(smt2(bench.sandbox.loaded().policy().matrix(), tool, facts).unwrap() + "(reset)\n");
            expected.push((if decided.proceed { "unsat" } else { "sat" }, bench.story(&call, &record)));
        }
    }
    let started = Command::new("cvc5")
        .args(["--lang", "smt2", "--strict-parsing"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn();
    let mut cvc5 = started.expect("this test needs the program cvc5; `scripts/need test` installs it");
    let mut input = cvc5.stdin.take().unwrap();
    std::thread::spawn(move || input.write_all(script.as_bytes()));
    let output = String::from_utf8(cvc5.wait_with_output().unwrap().stdout).unwrap();
    for (answer, (expected, story)) in output.lines().zip(&expected) {
        assert_eq!(answer, *expected, "{story}");
    }
    assert_eq!(output.lines().count(), expected.len());
    assert!(expected.iter().filter(|(answer, _)| *answer == "unsat").count() > 15);
}
