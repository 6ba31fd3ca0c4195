//! `mitr policy replay`: recorded sessions through the real gate, in shadow mode.

use std::collections::{BTreeMap, HashMap};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use mitr_format::Tier;
use mitr_gate::{Call, Driver, DriverError, Reported};
use mitr_policy::cut;
use mitr_state::{CallerKind, Change, Decided, Limit, Settings, Verdict};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::check::{counted, load};
use crate::output::{self, Exit};

const AGENT: &str = "replay";
const EXAMPLE_CHARS_MAX: usize = 160;

#[derive(Args)]
#[command(
    after_help = "Example:\n  mitr policy replay policy.yaml traces.jsonl --attrs '{\"role\":\"clerk\"}'"
)]
pub struct Replay {
    file: PathBuf,
    /// JSON Lines, with a session on each: {"id", "calls": [{"tool", "args", "result", "error"}]}
    traces: PathBuf,
    /// The clock; a time with no offset is in the policy's zone [default: the present]
    #[arg(long, value_name = "TIME")]
    now: Option<String>,
    /// The agent's attributes
    #[arg(long, value_name = "JSON", default_value = "{}")]
    attrs: String,
    /// The context of calls that were recorded without one
    #[arg(long, value_name = "JSON", default_value = "{}")]
    context: String,
    /// Print a line of JSON for each call
    #[arg(long)]
    json: bool,
}

#[derive(Deserialize)]
struct Session {
    #[serde(default)]
    id: Value,
    calls: Vec<Recorded>,
}

#[derive(Deserialize)]
struct Recorded {
    tool: String,
    args: Option<Box<RawValue>>,
    context: Option<Box<RawValue>>,
    result: Option<Box<RawValue>>,
    #[serde(default)]
    error: Value,
}

/// What the gate made of one call.
struct Judged {
    /// `None` if the call got an error in place of a verdict.
    tier: Option<Tier>,
    /// Each failed rule, and why.
    violated: Vec<(String, String)>,
}

#[derive(Default)]
struct Tally {
    sessions: usize,
    /// Calls and refusals.
    tiers: BTreeMap<Option<Tier>, (usize, usize)>,
    /// Refusals, and the first of them.
    rules: HashMap<String, (usize, String)>,
}

impl Replay {
    pub fn run(self) -> anyhow::Result<Exit> {
        let mut driver = self.driver()?;
        let name = self.traces.display();
        let file = std::fs::File::open(&self.traces).with_context(|| format!("cannot read {name}"))?;
        let mut tally = Tally::default();
        for (number, line) in (1_u64..).zip(BufReader::new(file).lines()) {
            let line = line.with_context(|| format!("cannot read line {number} of {name}"))?;
            let line = line.trim_start_matches('\u{feff}').trim();
            if line.is_empty() {
                continue;
            }
            let session: Session = serde_json::from_str(line)
                .with_context(|| format!("line {number} of {name} is no session"))?;
            let id = if session.id.is_null() { number.into() } else { session.id };
            let shown = id.as_str().map_or_else(|| id.to_string(), str::to_owned);
            tally.sessions += 1;
            for (index, call) in session.calls.iter().enumerate() {
                let judged = self.observe(&mut driver, format!("{number}-{index}"), &shown, call);
                let judged = judged.with_context(|| format!("call {index} on line {number} of {name}"))?;
                if self.json {
                    let rules: Vec<_> = judged.violated.iter().map(|(rule, _)| rule).collect();
                    let verdict = if rules.is_empty() { "allow" } else { "deny" };
                    output::json(
                        &json!({"id": id, "call": index, "tool": call.tool, "verdict": verdict, "violated": rules}),
                    )?;
                }
                tally.add(judged, || format!("{shown}, call {index}: {}", call.tool));
            }
        }
        if !self.json {
            tally.print()?;
        }
        Ok(Exit::Yes)
    }

    fn driver(&self) -> anyhow::Result<Driver> {
        let policy = load(&self.file)?.into_shadow();
        let parse =
            |text: &String| policy.time(text).context("--now takes a time such as 2026-01-15T09:30:00Z");
        let now = self.now.as_ref().map_or_else(|| Ok(jiff::Timestamp::now()), parse)?;
        let context = mitr_policy::json::parse(&self.context, mitr_policy::json::NESTING_MAX)
            .context("in --context")?;
        anyhow::ensure!(context.is_object(), "--context takes a JSON object");
        let mut driver = Driver::new(mitr_gate::Loaded::from(policy), now);
        driver.loaded().check_attrs(&self.attrs).context("in --attrs")?;
        driver.admit(AGENT, CallerKind::Agent, &self.attrs);
        // One agent stands for all that were recorded, and its clock stands still.
        let mut settings = Settings::default();
        for limit in [Limit::AgentSessionsMax, Limit::BudgetKeysMax, Limit::NameBytes] {
            settings.set(limit, *limit.range().end()).map_err(anyhow::Error::msg)?;
        }
        driver.change(Change::Settings(settings));
        Ok(driver)
    }

    fn observe(
        &self,
        driver: &mut Driver,
        id: String,
        session: &str,
        recorded: &Recorded,
    ) -> anyhow::Result<Judged> {
        let text =
            |raw: &Option<Box<RawValue>>| raw.as_ref().map(|raw| raw.get().to_owned()).unwrap_or_default();
        let context = Some(text(&recorded.context))
            .filter(|context| context.starts_with('{'))
            .unwrap_or_else(|| self.context.clone());
        let call = Call {
            id,
            session: session.to_owned(),
            tool: recorded.tool.clone(),
            args: text(&recorded.args),
            context,
            ..Call::default()
        };
        let decided = match driver.decide(AGENT, &call) {
            Err(DriverError::Request(error)) => {
                return Ok(Judged { tier: None, violated: vec![(error.code().into(), error.to_string())] });
            }
            other => other?,
        };
        let ok = matches!(recorded.error, Value::Null | Value::Bool(false));
        if recorded.result.is_some() || !ok {
            let reported = Reported {
                id: call.id,
                args: call.args,
                ok,
                result: text(&recorded.result),
                result_too_large: false,
            };
            if driver.report(AGENT, &reported).is_err() {
                // A result with a repeated key cannot be trusted, like one that is too large.
                driver.report(AGENT, &Reported { result_too_large: true, ..reported })?;
            }
        }
        Ok(Judged { tier: Some(decided.tier), violated: reasons(&decided) })
    }
}

/// The `retry_of` of a decision; null if it has none.
pub(super) fn retry_of(decided: &Decided) -> Value {
    mitr_gate::retry_of(decided)
        .and_then(|text| mitr_policy::json::parse(&text, usize::MAX).ok())
        .unwrap_or_default()
}

/// Each failed rule's name, and its condition or else its message.
pub(super) fn reasons(decided: &Decided) -> Vec<(String, String)> {
    if decided.verdict == Verdict::Allow {
        return Vec::new();
    }
    let retry_of = retry_of(decided);
    let violated = retry_of.get("violated").and_then(Value::as_array).into_iter().flatten();
    let reason = |violation: &Value| {
        let text = |key: &str| violation.get(key).and_then(Value::as_str).map(str::to_owned);
        let why = violation
            .get("actual")
            .map(Value::to_string)
            .or_else(|| text("condition"))
            .or_else(|| text("message"));
        (text("rule").unwrap_or_default(), why.unwrap_or_default())
    };
    violated.map(reason).collect()
}

impl Tally {
    fn add(&mut self, judged: Judged, place: impl Fn() -> String) {
        let (calls, refused) = self.tiers.entry(judged.tier).or_default();
        *calls += 1;
        *refused += usize::from(!judged.violated.is_empty());
        for (rule, why) in judged.violated {
            self.rules
                .entry(rule)
                .or_insert_with(|| (0, cut(&format!("{} {why}", place()), EXAMPLE_CHARS_MAX)))
                .0 += 1;
        }
    }

    fn print(self) -> std::io::Result<()> {
        let (calls, refused) =
            self.tiers.values().fold((0, 0), |sum, (calls, refused)| (sum.0 + calls, sum.1 + refused));
        output::say(format!(
            "{} in {}: {refused} refused\n",
            counted(calls, "call"),
            counted(self.sessions, "session")
        ))?;
        let name = |tier: Option<Tier>| tier.map_or("none", Tier::name).to_string();
        let tiers = self
            .tiers
            .into_iter()
            .map(|(tier, (calls, refused))| [name(tier), calls.to_string(), refused.to_string()]);
        output::table(["TIER", "CALLS", "REFUSED"], tiers)?;
        if self.rules.is_empty() {
            return Ok(());
        }
        let mut rules: Vec<_> = self.rules.into_iter().collect();
        rules.sort_by(|(a, (a_count, _)), (b, (b_count, _))| b_count.cmp(a_count).then(a.cmp(b)));
        output::say("")?;
        output::table(
            ["RULE", "REFUSED", "EXAMPLE"],
            rules.into_iter().map(|(rule, (count, example))| [rule, count.to_string(), example]),
        )
    }
}
