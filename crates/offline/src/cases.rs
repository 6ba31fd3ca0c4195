//! Cases in YAML, run through the real gate.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, anyhow, bail, ensure};
use jiff::Timestamp;
use mitr_format::{CallerKind, Decided, HoldId};
use mitr_gate::{Loaded, Reported, ToolCall};
use mitr_policy::json::write_canonical;
use mitr_policy::matrix::RuleKind;
use mitr_policy::{Policy, parse_span, read_yaml};
use mitr_solver::Sequential;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::Sandbox;
use crate::refusal::{reasons, retry_of};

/// A Thursday. Cases that set no clock still run the same every day.
const DEFAULT_NOW: &str = "2026-01-01T12:00:00";

type Object = Map<String, Value>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Suite {
    now: Option<String>,
    #[serde(default)]
    agent: Object,
    #[serde(default)]
    context: Object,
    #[serde(default)]
    request: String,
    #[serde(default)]
    lists: Object,
    cases: Object,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CallStep {
    call: String,
    #[serde(default)]
    args: Object,
    agent: Option<Object>,
    context: Option<Object>,
    session: Option<String>,
    request: Option<String>,
    #[serde(default)]
    queue: bool,
    confirmation: Option<String>,
    times: Option<std::num::NonZero<u16>>,
    expect: Option<String>,
    violated: Option<BTreeSet<String>>,
    repairs: Option<Value>,
    runs: Option<Value>,
    result: Option<Value>,
    #[serde(default)]
    error: bool,
}

#[derive(Serialize)]
pub struct Results {
    pub passed: usize,
    pub failed: Vec<Failure>,
    /// The rules that no case made fail.
    pub untested: Vec<String>,
}

#[derive(Serialize)]
pub struct Failure {
    pub case: String,
    pub step: usize,
    pub reason: String,
}

/// One case as it runs, on a state of its own.
struct Run<'a> {
    suite: &'a Suite,
    sandbox: Sandbox,
    hold: Option<HoldId>,
    /// What the user has said so far.
    request: String,
    /// Calls and signatures so far, which give each a name.
    count: usize,
    /// The index of a tool, and the name of a rule that failed on it.
    failed_rules: &'a mut BTreeSet<(usize, String)>,
}

/// Runs the cases in `source`, the text of the file `name`.
pub fn test(policy: Policy, name: &str, source: &str) -> anyhow::Result<Results> {
    let loaded = Arc::new(Loaded::from(policy));
    let suite = read_yaml(name, source).map_err(|errors| anyhow!("{name} does not load\n\n{errors}"))?;
    let suite: Suite = serde_json::from_value(suite).with_context(|| format!("in {name}"))?;
    ensure!(!suite.cases.is_empty(), "{name} has no cases");
    let now = time(loaded.policy(), suite.now.as_deref().unwrap_or(DEFAULT_NOW))
        .with_context(|| format!("in {name}"))?;
    let (mut failed, mut failed_rules) = (Vec::new(), BTreeSet::new());
    for (case, steps) in &suite.cases {
        let steps = steps
            .as_array()
            .filter(|steps| !steps.is_empty())
            .with_context(|| format!("in {name}, `{case}` must be a list of steps"))?;
        let mut run = Run {
            suite: &suite,
            sandbox: Sandbox::new(loaded.clone(), now)?,
            hold: None,
            request: suite.request.clone(),
            count: 0,
            failed_rules: &mut failed_rules,
        };
        run.sandbox.load_lists(&suite.lists).with_context(|| format!("in {name}"))?;
        let fail = |(step, text)| {
            Some(Failure { case: case.clone(), step, reason: format!("{:#}", run.step(text).err()?) })
        };
        failed.extend((1..).zip(steps).find_map(fail));
    }
    let passed = suite.cases.len() - failed.len();
    Ok(Results { passed, failed, untested: untested(loaded.policy(), &failed_rules) })
}

/// The policy's guarantees over sequences. A refutation is one whose case has passed here.
pub fn sequences(policy: &Policy) -> Vec<Sequential> {
    let passes = |case: &str| {
        let results =
            Policy::compile(policy.bundle()).ok().and_then(|policy| test(policy, "case", case).ok());
        results.is_some_and(|results| results.failed.is_empty())
    };
    mitr_solver::sequences(policy, Some(&passes))
}

/// A rule that tools share, or that one anchor gives to several, needs to fail on only one of them.
fn untested(policy: &Policy, failed: &BTreeSet<(usize, String)>) -> Vec<String> {
    let mut written = Vec::new();
    for tool in policy.tools() {
        let matrix = policy.matrix_of(tool);
        for (index, rule) in
            matrix.rules.iter().enumerate().filter(|(index, _)| tool.rule_span(*index) != tool.span)
        {
            let is_own = matches!(rule.kind, RuleKind::Own | RuleKind::Taint);
            let name = if is_own { format!("{} of {}", rule.name, matrix.name) } else { rule.name.clone() };
            written.push((tool.rule_span(index), name, failed.contains(&(tool.index, rule.name.clone()))));
        }
    }
    let mut named: BTreeSet<_> =
        written.iter().filter(|(.., has_failed)| *has_failed).map(|(span, ..)| *span).collect();
    written.into_iter().filter(|(span, ..)| named.insert(*span)).map(|(_, name, _)| name).collect()
}

fn time(policy: &Policy, text: &str) -> anyhow::Result<Timestamp> {
    policy.time(text).with_context(|| format!("`{text}` is no time; write one such as {DEFAULT_NOW}"))
}

impl Run<'_> {
    fn step(&mut self, step: &Value) -> anyhow::Result<()> {
        let only = step.as_object().filter(|keys| keys.len() == 1).and_then(|keys| keys.iter().next());
        match only.map(|(key, value)| (key.as_str(), value)) {
            _ if step.get("call").is_some() => {
                let call: CallStep = serde_json::from_value(step.clone())?;
                call.request.iter().for_each(|words| self.hear(words));
                (0..call.times.map_or(1, u16::from)).try_for_each(|_| self.call(&call))
            }
            Some(("sign", Value::String(role))) => {
                self.sign(&Object::from_iter([("role".into(), json!(role))]))
            }
            Some(("sign", Value::Object(signer))) => self.sign(signer),
            Some(("request", Value::String(text))) => {
                self.hear(text);
                Ok(())
            }
            Some(("lists", Value::Object(lists))) => self.sandbox.load_lists(lists),
            Some(("wait", Value::String(text))) => {
                let span = parse_span(text)
                    .with_context(|| format!("`{text}` is no span of time, such as 90s or 24h"))?;
                self.sandbox.advance_to(self.sandbox.now().checked_add(span)?)?;
                Ok(())
            }
            Some(("now", Value::String(text))) => {
                let time = time(self.sandbox.loaded().policy(), text)?;
                ensure!(
                    time >= self.sandbox.now(),
                    "the clock cannot go back; set an earlier `now` at the top of the file"
                );
                self.sandbox.advance_to(time)?;
                Ok(())
            }
            _ => bail!(
                "a step is `call: TOOL` with its keys, `request: WORDS`, `sign: ROLE`, `lists: {{NAME: [KEY]}}`, `wait: 24h` or `now: TIME`"
            ),
        }
    }

    fn hear(&mut self, words: &str) {
        self.request.extend(["\n", words]);
    }

    /// Makes a caller from its attributes, among which `id` is its name.
    fn admit(&mut self, described: &Object, kind: CallerKind, default_name: &str) -> anyhow::Result<String> {
        let mut attrs = described.clone();
        let name = attrs
            .shift_remove("id")
            .and_then(|id| id.as_str().map(str::to_owned))
            .unwrap_or(default_name.into());
        self.sandbox.admit(&name, kind, &Value::Object(attrs).to_string())?;
        Ok(name)
    }

    fn sign(&mut self, signer: &Object) -> anyhow::Result<()> {
        self.count += 1;
        let name = self.admit(signer, CallerKind::Signer, &format!("signer-{}", self.count))?;
        match self.sandbox.sign(&name, self.hold.context("no call is held")?) {
            // The next call shows that the signature did not count.
            Err(mitr_engine::Error::MayNotSign) => Ok(()),
            signed => Ok(signed?),
        }
    }

    fn call(&mut self, step: &CallStep) -> anyhow::Result<()> {
        self.count += 1;
        let agent =
            self.admit(step.agent.as_ref().unwrap_or(&self.suite.agent), CallerKind::Agent, "agent")?;
        let call = ToolCall {
            id: self.count.to_string(),
            session: step.session.clone().unwrap_or("test".into()),
            tool: step.call.clone(),
            args: json!(step.args).to_string(),
            context: json!(step.context.as_ref().unwrap_or(&self.suite.context)).to_string(),
            queue: step.queue,
            confirmation: step.confirmation.clone(),
            request: self.request.clone(),
            ..ToolCall::default()
        };
        let decided = self.sandbox.decide(&agent, &call)?;
        self.hold = decided.hold.or(self.hold);
        let violated: BTreeSet<_> = reasons(&decided).into_iter().map(|(rule, _)| rule).collect();
        if let Some(tool) = self.sandbox.loaded().policy().tool(&step.call) {
            self.failed_rules.extend(violated.iter().map(|rule| (tool.index, rule.clone())));
        }
        step.compare(&decided, &violated)?;
        if step.result.is_some() || step.error {
            let result = json!(step.result).to_string();
            self.sandbox.report(
                &agent,
                &Reported { id: call.id, args: call.args, ok: !step.error, result, result_too_large: false },
            )?;
        }
        Ok(())
    }
}

impl CallStep {
    fn compare(&self, decided: &Decided, violated: &BTreeSet<String>) -> anyhow::Result<()> {
        let retry_of = retry_of(decided);
        let told = retry_of
            .get("text")
            .and_then(Value::as_str)
            .map(|text| format!("\n  {}", text.replace('\n', "\n  ")))
            .unwrap_or_default();
        let expects_refusal =
            self.violated.as_ref().is_some_and(|rules| !rules.is_empty()) || self.repairs.is_some();
        let (expected, verdict) = (
            self.expect.as_deref().unwrap_or(if expects_refusal { "deny" } else { "allow" }),
            decided.verdict.name(),
        );
        ensure!(expected == verdict, "expected {expected}, got {verdict}{told}");
        if let Some(expected) = &self.violated {
            ensure!(
                expected == violated,
                "expected {} to fail, got {}{told}",
                json!(expected),
                json!(violated)
            );
        }
        let runs = decided
            .args
            .as_deref()
            .map_or_else(|| Ok(json!(self.args)), |text| mitr_policy::json::parse(text, usize::MAX))?;
        for (what, expected, found) in [
            ("repairs", &self.repairs, retry_of.get("repairs").unwrap_or(&Value::Null)),
            ("to run", &self.runs, &runs),
        ] {
            if let Some(expected) = expected {
                ensure!(canonical(expected) == canonical(found), "expected {what} {expected}, got {found}");
            }
        }
        Ok(())
    }
}

fn canonical(value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    write_canonical(value, &mut bytes);
    bytes
}
