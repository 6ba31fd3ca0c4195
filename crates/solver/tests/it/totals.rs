//! Guarantees on totals, against trying every short sequence through the real engine, on generated policies.

use std::collections::BTreeMap;

use jiff::Timestamp;
use mitr_format::{CallerKind, Verdict};
use mitr_gate::{Loaded, Reported, ToolCall};
use mitr_offline::Sandbox;
use mitr_solver::Standing;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::{Value as Json, json};

use crate::sequences::{mended, standing, steps_that_run};
use crate::{compile, seeds};

const CALLS_MAX: usize = 4;
/// Two hours of one day, and the first of the next.
const TIMES: [&str; 3] = ["2030-01-15T22:30:00Z", "2030-01-15T23:59:00Z", "2030-01-16T00:01:00Z"];
/// What a call can vary, as a policy reads it, and whether one value is as good as another.
const WAYS: [(&str, &[&str], bool); 7] = [
    ("args.payee", &["A", "B"], true),
    ("args.kind", &["card", "cash"], true),
    ("agent.id", &["one", "two"], true),
    ("session", &["s", "t"], true),
    ("agent.role", &["clerk", "boss"], false),
    ("signed", &["no", "yes"], false),
    ("send", &["pay", "send"], false),
];

#[derive(Clone, Debug)]
struct Draft {
    /// What sets this policy apart from one whose budget is its guarantee.
    twist: &'static str,
    counts_calls: bool,
    when: &'static str,
    tools: &'static str,
    per: &'static [&'static str],
    window: &'static str,
    at_most: i64,
    budgets: Vec<Budget>,
    mode: &'static str,
}

#[derive(Clone, Debug)]
struct Budget {
    tools: &'static str,
    per: &'static [&'static str],
    window: &'static str,
    spend: String,
    limit: String,
    refunds: bool,
}

/// A call that ran, and has not been reported as failed.
#[derive(Clone, Debug)]
struct Made {
    ways: BTreeMap<&'static str, String>,
    amount: i64,
    at: Timestamp,
    id: String,
}

const TWISTS: [&str; 14] = [
    "none",
    "finer key",
    "coarser key",
    "key of few values",
    "shorter window",
    "session window",
    "rolling budget",
    "rolling guarantee",
    "limit by agent",
    "refunds",
    "shadow",
    "signatures",
    "second tool",
    "other spend",
];

impl Draft {
    fn new(seed: u64) -> Self {
        let mut rng = StdRng::seed_from_u64(seed);
        let (counts_calls, limit) = (rng.random_bool(0.25), rng.random_range(1..=3));
        let per = *[&[][..], &[], &["args.payee"], &["agent.id"]].choose(&mut rng).unwrap();
        let spend = if counts_calls { "1" } else { "args.amount" }.to_owned();
        let mut budget =
            Budget { tools: "pay", per, window: "day", spend, limit: limit.to_string(), refunds: false };
        let mut draft = Self {
            twist: TWISTS[seed as usize % TWISTS.len()],
            counts_calls,
            when: "true",
            tools: "pay",
            per,
            window: "day",
            at_most: *[limit - 1, limit, limit, limit + 1, 2 * limit].choose(&mut rng).unwrap(),
            budgets: Vec::new(),
            mode: "enforce",
        };
        let mut either = |a: &'static str, b: &'static str| if rng.random() { a } else { b };
        match draft.twist {
            "finer key" => {
                (draft.per, budget.per) = (&[], if per.is_empty() { &["args.payee"] } else { per })
            }
            "coarser key" => (draft.per, budget.per) = (&["args.payee"], &[]),
            "key of few values" => {
                (draft.per, budget.per) =
                    (&[], if per.is_empty() { &["args.kind"] } else { &["agent.role"] });
            }
            "shorter window" => budget.window = either("hour", "1h"),
            "session window" => (budget.window, draft.window) = ("session", either("day", "session")),
            "rolling budget" => budget.window = either("24h", "12h"),
            "rolling guarantee" => (draft.window, budget.window) = ("24h", either("day", "24h")),
            "limit by agent" => {
                budget.limit = format!("agent.role == 'boss' ? {} : {limit}", limit + 1);
                draft.when = either("true", "agent.role == 'clerk'");
            }
            "refunds" => {
                (budget.refunds, draft.window, budget.window) =
                    (true, either("day", "24h"), either("day", "24h"))
            }
            "shadow" => draft.mode = "shadow",
            "signatures" => {
                budget.spend = format!("signed() == 0 ? {} : 0", budget.spend);
                draft.when = either("true", "signed() == 0");
            }
            "second tool" => {
                (draft.tools, budget.tools) = ("pay, send", either("pay, send", "pay"));
                draft.budgets.extend(
                    (either("own", "none") == "own").then(|| Budget { tools: "send", ..budget.clone() }),
                );
            }
            "other spend" => {
                budget.spend =
                    if counts_calls { "args.amount" } else { either("1", "2 * args.amount") }.into()
            }
            _ => {}
        }
        draft.budgets.push(budget);
        draft
    }

    fn yaml(&self) -> String {
        let Self { when, tools, window, at_most, mode, .. } = self;
        let budgets = self.budgets.iter().enumerate().map(|(index, Budget { tools, per, window, spend, limit, refunds })| {
            format!(
                "  b{index}: {{tools: [{tools}], per: {per:?}, window: {window}, spend: {spend:?}, limit: {limit:?}, \
                refund_failures: {refunds}}}\n"
            )
        });
        let (budgets, per) = (budgets.collect::<String>(), self.per);
        let total = if self.counts_calls { "1" } else { "args.amount" };
        format!(
            "policy: generated
mode: {mode}
agent: {{role: {{enum: [clerk, boss]}}}}
tools:
  pay: &pay
    tier: R2
    halts: false
    args: {{payee: {{type: string}}, kind: {{enum: [card, cash]}}, amount: {{type: integer, minimum: 1}}}}
    rules: {{small: args.amount <= 2}}
  {}: *pay
budgets:
{budgets}guarantees:
  kept: {{tool: [{tools}], total: {total}, when: {when:?}, per: {per:?}, window: {window}, at_most: {at_most}}}
",
            if self.twist == "second tool" { "send" } else { "other" }
        )
    }

    /// Whether so many more calls, all as large as can be, would be enough even if everything counted.
    fn is_in_reach(&self, made: &[Made], more: usize) -> bool {
        let amounts = made.iter().map(|call| call.amount).chain(vec![2; more]);
        amounts.map(|amount| if self.counts_calls { 1 } else { amount }).sum::<i64>() > self.at_most
    }

    /// Whether the last of these calls takes its total past the limit.
    fn is_broken_by(&self, made: &[Made]) -> bool {
        let Some(last) = made.last() else { return false };
        let counted = made.iter().filter(|call| {
            let same = |way: &str| call.ways[way] == last.ways[way];
            let counts = match self.when {
                "true" => true,
                "signed() == 0" => call.ways["signed"] == "no",
                _ => call.ways["agent.role"] == "clerk",
            };
            let is_within = match self.window {
                "day" => call.at.as_second() / 86400 == last.at.as_second() / 86400,
                "24h" => last.at.as_second() - call.at.as_second() < 86400,
                _ => same("session") && same("agent.id"),
            };
            counts && is_within && self.per.iter().all(|key| same(key))
        });
        counted.map(|call| if self.counts_calls { 1 } else { call.amount }).sum::<i64>() > self.at_most
    }
}

/// Tries every sequence of the calls that the policy can tell apart.
struct Trial<'a> {
    draft: &'a Draft,
    sandbox: Sandbox,
    calls: Vec<BTreeMap<&'static str, String>>,
    times: Vec<Timestamp>,
}

impl<'a> Trial<'a> {
    fn new(draft: &'a Draft) -> Self {
        let yaml = draft.yaml();
        let read = yaml.split_once("budgets:").unwrap().1;
        let mut calls = vec![BTreeMap::new()];
        for (way, values, _) in WAYS {
            let values = values.iter().take(if read.contains(way) { 2 } else { 1 });
            let with = |value: &&str, call: &BTreeMap<_, _>| {
                call.clone().into_iter().chain([(way, value.to_string())]).collect()
            };
            calls = values.flat_map(|value| calls.iter().map(move |call| with(value, call))).collect();
        }
        let is_timed = ["shorter window", "rolling guarantee", "refunds"].contains(&draft.twist);
        let times =
            TIMES.iter().skip(usize::from(draft.twist != "shorter window")).take(1 + usize::from(is_timed));
        let times: Vec<_> = times.map(|time| time.parse().unwrap()).collect();
        let sandbox = Sandbox::new(Loaded::from(compile(&yaml)), times[0]).unwrap();
        sandbox.admit("signer", CallerKind::Signer, "{}").unwrap();
        Self { draft, sandbox, calls, times }
    }

    /// The fewest further calls, up to `left`, that break the guarantee.
    fn fewest(&self, made: &[Made], mut left: usize) -> Option<usize> {
        let mut fewest = None;
        // Of values that are alike, a sequence takes the first before the second.
        let is_new = |ways: &&BTreeMap<_, String>| {
            !made.is_empty() || WAYS.iter().all(|(way, values, is_alike)| !is_alike || ways[way] == values[0])
        };
        let failures = made.iter().map(Some).filter(|_| self.draft.twist == "refunds");
        for failed in [None].into_iter().chain(failures) {
            for at in self.times.iter().filter(|at| **at >= self.sandbox.now()).collect::<Vec<_>>() {
                for (ways, amount) in self.calls.iter().filter(is_new).flat_map(|ways| [(ways, 2), (ways, 1)])
                {
                    let call = Made { ways: ways.clone(), amount, at: *at, id: left.to_string() };
                    let is_worth_it = left > 0
                        && self.draft.is_in_reach(&[made, std::slice::from_ref(&call)].concat(), left - 1);
                    let further = || {
                        let made = self.after(made, failed, call)?;
                        if self.draft.is_broken_by(&made) {
                            Some(1)
                        } else {
                            Some(1 + self.fewest(&made, left - 1)?)
                        }
                    };
                    if let Some(count) = is_worth_it.then(|| self.sandbox.undoing(further)).flatten() {
                        (fewest, left) = (Some(count), count - 1);
                    }
                }
            }
        }
        fewest
    }

    /// The calls that stand once one has failed and another has run. `None` if that was refused.
    fn after(&self, made: &[Made], failed: Option<&Made>, call: Made) -> Option<Vec<Made>> {
        let args = |call: &Made| {
            json!({"payee": call.ways["args.payee"], "kind": call.ways["args.kind"], "amount": call.amount})
                .to_string()
        };
        if call.at > self.sandbox.now() {
            self.sandbox.advance_to(call.at).unwrap();
        }
        if let Some(failed) = failed {
            let reported = Reported { id: failed.id.clone(), args: args(failed), ..Reported::default() };
            self.sandbox.report(&failed.ways["agent.id"], &reported).unwrap();
        }
        let (agent, attrs) = (&call.ways["agent.id"], json!({"role": call.ways["agent.role"]}).to_string());
        if self.sandbox.caller(agent).ok().is_none_or(|known| known.attrs != attrs) {
            self.sandbox.admit(agent, CallerKind::Agent, &attrs).unwrap();
        }
        let (session, tool) = (call.ways["session"].clone(), call.ways["send"].clone());
        let sent = ToolCall { id: call.id.clone(), session, tool, args: args(&call), ..ToolCall::default() };
        if call.ways["signed"] == "yes" {
            let queued = ToolCall { id: format!("{}-queued", call.id), queue: true, ..sent.clone() };
            let held = Some(self.sandbox.decide(agent, &queued).unwrap())
                .filter(|it| it.verdict == Verdict::Hold)?;
            self.sandbox.sign("signer", held.hold.unwrap()).unwrap();
        }
        let standing = made.iter().filter(|it| failed.is_none_or(|failed| failed.id != it.id)).cloned();
        self.sandbox.decide(agent, &sent).unwrap().proceed.then(|| standing.chain([call]).collect())
    }
}

/// The calls that run in a printed case.
fn made_in(steps: &[Json]) -> Vec<Made> {
    let (mut made, mut at, mut signed) = (Vec::new(), TIMES[0].parse().unwrap(), "no");
    for step in steps {
        at = step["now"].as_str().map_or(at, |time| time.parse().unwrap());
        signed = if step.get("sign").is_some() { "yes" } else { signed };
        if step.get("call").is_some() && step.get("expect").is_none() {
            let values = [
                &step["args"]["payee"],
                &step["args"]["kind"],
                &step["agent"]["id"],
                &step["session"],
                &step["agent"]["role"],
                &json!(std::mem::replace(&mut signed, "no")),
                &step["call"],
            ];
            // A role that is missing is not known to be any other.
            let ways = WAYS
                .iter()
                .zip(values)
                .map(|((way, ..), it)| (*way, it.as_str().unwrap_or("clerk").to_owned()));
            let call = Made {
                ways: ways.collect(),
                amount: step["args"]["amount"].as_i64().unwrap(),
                at,
                id: String::new(),
            };
            made.extend(vec![call; step["times"].as_u64().unwrap_or(1) as usize]);
        }
    }
    made
}

#[test]
fn no_sequence_breaks_a_proved_total_and_every_refutation_is_shortest_and_runs() {
    let mut counts = BTreeMap::<_, u32>::new();
    for seed in seeds(2 * TWISTS.len() as u64) {
        let draft = Draft::new(seed);
        let yaml = draft.yaml();
        let (outcome, fewest) = (standing(&yaml), Trial::new(&draft).fewest(&[], CALLS_MAX));
        let story = format!("seed {seed}: {outcome:?}, and {fewest:?} calls by trying all\n{yaml}");
        let kind = match &outcome {
            Standing::Proved => {
                assert_eq!(fewest, None, "{story}");
                "proved"
            }
            Standing::NotEnforced => {
                assert_eq!(draft.mode, "shadow", "{story}");
                let enforced = Draft { mode: "enforce", ..draft.clone() };
                assert_eq!(Trial::new(&enforced).fewest(&[], CALLS_MAX), None, "{story}");
                "not enforced"
            }
            Standing::Refuted { calls, case, mend, .. } => {
                let made = made_in(&steps_that_run(&yaml, case));
                assert!(made.len() == *calls && draft.is_broken_by(&made), "{story}");
                // The search keeps to the rules, which in shadow mode a call need not.
                assert!(fewest.is_none_or(|fewest| *calls <= fewest) || draft.mode == "shadow", "{story}");
                assert!(
                    matches!(standing(&mended(&yaml, mend)), Standing::Proved | Standing::NotEnforced),
                    "{story}"
                );
                "refuted"
            }
            Standing::Undecided { .. } => panic!("{story}"),
        };
        *counts.entry(kind).or_default() += 1;
    }
    println!("{counts:?}");
    assert!(counts["proved"] > 8 && counts["refuted"] > 8 && counts["not enforced"] > 0, "{counts:?}");
}
