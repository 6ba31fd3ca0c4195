//! Recorded sessions through the real gate, in shadow mode.

use std::collections::BTreeSet;
use std::io::BufRead;

use anyhow::{Context, anyhow};
use jiff::Timestamp;
use mitr_engine::Error;
use mitr_format::{CallerKind, Limit, Tier};
use mitr_gate::{Loaded, Reported, ToolCall};
use mitr_policy::{Call, Policy, cut, json};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::refusal::reasons;
use crate::{Sandbox, lines};

const AGENT: &str = "replay";
/// The parser quotes a text that it did not expect, however long.
const CAUSE_CHARS_MAX: usize = 300;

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
pub struct Judged<'a> {
    /// The session's `id`, or else its line's number.
    pub session: &'a Value,
    pub index: usize,
    pub tool: &'a str,
    /// `None` if the call got an error in place of a verdict.
    pub tier: Option<Tier>,
    /// Each failed rule, and why.
    pub violated: Vec<(String, String)>,
    /// For each program in its commands that the policy does not know, a line that adds it.
    pub unknown_programs: BTreeSet<String>,
}

/// One agent that stands for all that were recorded. Its clock stands still.
pub struct Replay {
    sandbox: Sandbox,
    /// For calls that were recorded without one.
    context: String,
}

/// A session's name: a text as it is, and any other `id` as JSON.
pub fn session_name(id: &Value) -> String {
    id.as_str().map_or_else(|| id.to_string(), str::to_owned)
}

impl Replay {
    pub fn new(policy: Policy, now: Timestamp, attrs: &str, context: &str) -> anyhow::Result<Replay> {
        let parsed = json::parse(context, json::NESTING_MAX).context("in --context")?;
        anyhow::ensure!(parsed.is_object(), "--context takes a JSON object");
        let sandbox = Sandbox::new(Loaded::from(policy.into_shadow()), now)?;
        sandbox.loaded().check_attrs(attrs).context("in --attrs")?;
        sandbox.admit(AGENT, CallerKind::Agent, attrs)?;
        sandbox.set(
            &[Limit::AgentSessionsMax, Limit::BudgetKeysMax, Limit::NameBytes]
                .map(|it| (it, *it.range().end())),
        )?;
        Ok(Replay { sandbox, context: context.to_owned() })
    }

    /// Shows `each` every call of the file `name`. Returns the number of sessions.
    pub fn run(
        &self,
        name: &str,
        traces: impl BufRead,
        mut each: impl FnMut(Judged<'_>) -> anyhow::Result<()>,
    ) -> anyhow::Result<usize> {
        let mut sessions = 0;
        for (number, line) in lines(traces) {
            let line = line.with_context(|| format!("cannot read line {number} of {name}"))?;
            let session: Session = serde_json::from_str(&line)
                .map_err(|error| anyhow!(cut(&error.to_string(), CAUSE_CHARS_MAX)))
                .with_context(|| format!("line {number} of {name} is no session"))?;
            let id = if session.id.is_null() { number.into() } else { session.id };
            sessions += 1;
            for (index, call) in session.calls.iter().enumerate() {
                let judged = Judged {
                    session: &id,
                    index,
                    tool: &call.tool,
                    tier: None,
                    violated: Vec::new(),
                    unknown_programs: BTreeSet::new(),
                };
                let judged = self.observe(format!("{number}-{index}"), call, judged);
                each(judged.with_context(|| format!("call {index} on line {number} of {name}"))?)?;
            }
        }
        Ok(sessions)
    }

    fn observe<'a>(&self, id: String, recorded: &Recorded, judged: Judged<'a>) -> anyhow::Result<Judged<'a>> {
        let text =
            |raw: &Option<Box<RawValue>>| raw.as_ref().map(|raw| raw.get().to_owned()).unwrap_or_default();
        let context = Some(text(&recorded.context))
            .filter(|context| context.starts_with('{'))
            .unwrap_or_else(|| self.context.clone());
        let call = ToolCall {
            id,
            session: session_name(judged.session),
            tool: recorded.tool.clone(),
            args: text(&recorded.args),
            context,
            ..ToolCall::default()
        };
        let decided = match self.sandbox.decide(AGENT, &call) {
            Err(Error::Request(error)) => {
                return Ok(Judged { violated: vec![(error.code().into(), error.to_string())], ..judged });
            }
            other => other?,
        };
        let unknown_programs = self.unknown_programs(&call).unwrap_or_default();
        let ok = matches!(recorded.error, Value::Null | Value::Bool(false));
        if recorded.result.is_some() || !ok {
            let reported = Reported {
                id: call.id,
                args: call.args,
                ok,
                result: text(&recorded.result),
                result_too_large: false,
            };
            self.sandbox.report(AGENT, &reported)?;
        }
        Ok(Judged { tier: Some(decided.tier), violated: reasons(&decided), unknown_programs, ..judged })
    }

    fn unknown_programs(&self, call: &ToolCall) -> Option<BTreeSet<String>> {
        let policy = Some(self.sandbox.loaded().policy()).filter(|policy| policy.has_programs())?;
        let parse = |text| json::parse(text, json::NESTING_MAX).ok();
        let (args, context) = (parse(&call.args)?, parse(&call.context)?);
        Some(policy.unknown_programs(
            policy.tool(&call.tool)?,
            Call { context: &context, ..Call::of(&call.tool, &args) },
        ))
    }
}
