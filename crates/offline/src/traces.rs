//! Recorded sessions through the real gate, in shadow mode.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::BufRead;

use anyhow::{Context, anyhow, ensure};
use jiff::Timestamp;
use mitr_engine::Error;
use mitr_format::{CallerKind, Limit, Tier};
use mitr_gate::{Loaded, Reported, ToolCall, personal_data};
use mitr_policy::{Call, PersonalData, Policy, cut, json};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::Sandbox;
use crate::lines::{LINE_MAX_MIB, lines};
use crate::refusal::reasons;

const AGENT: &str = "replay";
/// The parser quotes a text that it did not expect, however long.
const CAUSE_CHARS_MAX: usize = 300;

#[derive(Deserialize)]
struct Session {
    #[serde(default)]
    id: Value,
    request: Option<String>,
    calls: Vec<Recorded>,
}

#[derive(Deserialize)]
struct Recorded {
    tool: String,
    args: Option<Box<RawValue>>,
    context: Option<Box<RawValue>>,
    /// In place of the session's.
    request: Option<String>,
    result: Option<Box<RawValue>>,
    #[serde(default)]
    error: Value,
}

/// What the gate made of one call.
pub struct Judged<'a> {
    /// The session's `id`, or else the number of its line, or of its place in an array.
    pub session: &'a Value,
    pub index: usize,
    pub tool: &'a str,
    /// `None` if the call got an error in place of a verdict.
    pub tier: Option<Tier>,
    /// Each failed rule, and why.
    pub violated: Vec<(String, String)>,
    /// The arguments that would run outside shadow mode, if masks change them.
    pub runs: Option<Value>,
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

    pub fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    /// Shows `each` every call of the file `name`. Returns the number of sessions.
    pub fn run(
        &self,
        name: &str,
        traces: impl BufRead,
        mut each: impl FnMut(Judged<'_>) -> anyhow::Result<()>,
    ) -> anyhow::Result<usize> {
        let (mut sessions, mut calls) = (0, 0);
        read_sessions(name, traces, |unit, number, text| {
            let session: Session = serde_json::from_str(text)
                .map_err(shortened)
                .with_context(|| format!("{unit} {number} of {name} is no session"))?;
            let id = if session.id.is_null() { number.into() } else { session.id.clone() };
            sessions += 1;
            calls += session.calls.len();
            for (index, call) in session.calls.iter().enumerate() {
                let judged = Judged {
                    session: &id,
                    index,
                    tool: &call.tool,
                    tier: None,
                    violated: Vec::new(),
                    runs: None,
                    unknown_programs: BTreeSet::new(),
                };
                let judged = self.observe(format!("{number}-{index}"), &session, call, judged);
                each(judged.with_context(|| format!("call {index} on {unit} {number} of {name}"))?)?;
            }
            Ok(())
        })?;
        ensure!(calls > 0, "{name} is empty: it holds no call to replay");
        Ok(sessions)
    }

    fn observe<'a>(
        &self,
        id: String,
        session: &Session,
        recorded: &Recorded,
        judged: Judged<'a>,
    ) -> anyhow::Result<Judged<'a>> {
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
            request: recorded.request.as_ref().or(session.request.as_ref()).cloned().unwrap_or_default(),
            ..ToolCall::default()
        };
        let decided = match self.sandbox.decide(AGENT, &call) {
            Err(Error::Request(error)) => {
                return Ok(Judged { violated: vec![(error.code().into(), error.to_string())], ..judged });
            }
            other => other?,
        };
        let unknown_programs = self.unknown_programs(&call).unwrap_or_default();
        let runs = self.masked(&call, decided.tier);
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
        Ok(Judged { tier: Some(decided.tier), violated: reasons(&decided), runs, unknown_programs, ..judged })
    }

    fn masked(&self, call: &ToolCall, tier: Tier) -> Option<Value> {
        let policy = self.sandbox.loaded().policy();
        let tool =
            policy.tool(&call.tool).filter(|tool| tool.personal_data_at(tier) == PersonalData::Mask)?;
        let args = json::parse(&call.args, json::NESTING_MAX).ok()?;
        personal_data(policy, tool, tier, Call::of(&call.tool, &args)).map(|masked| masked.value)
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

/// Shows `each` the text of every session, with its number and what that counts.
fn read_sessions(
    name: &str,
    traces: impl BufRead,
    mut each: impl FnMut(&str, u64, &str) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let mut lines = lines(traces).peekable();
    let is_lines = !matches!(lines.peek(), Some((_, Ok(first))) if first.starts_with('[') || first == "{");
    let (mut whole, mut last) = (String::new(), 1);
    for (number, line) in lines {
        let line = line.with_context(|| format!("cannot read line {number} of {name}"))?;
        if is_lines {
            each("line", number, &line)?;
            continue;
        }
        // Blank lines stay, so that an error names the right line.
        whole.extend((std::mem::replace(&mut last, number)..number).map(|_| '\n'));
        whole += &line;
        ensure!(
            whole.len() <= LINE_MAX_MIB << 20,
            "{name} passes the limit of {LINE_MAX_MIB} MiB for one JSON array; write a session on each line"
        );
    }
    let mut sessions = Vec::new();
    for value in serde_json::Deserializer::from_str(&whole).into_iter::<&RawValue>() {
        sessions.extend(sessions_in(value.map_err(shortened).with_context(|| format!("{name} is no JSON"))?));
    }
    (1..).zip(sessions).try_for_each(|(number, text)| each("item", number, &text))
}

/// An array holds sessions, or else the calls of one.
fn sessions_in(value: &RawValue) -> Vec<Cow<'_, str>> {
    #[derive(Deserialize)]
    struct Keys {
        tool: Option<IgnoredAny>,
        calls: Option<IgnoredAny>,
    }
    let is_call = |item: &&RawValue| {
        item.get().starts_with('{')
            && serde_json::from_str(item.get()).is_ok_and(|it: Keys| it.tool.is_some() && it.calls.is_none())
    };
    match serde_json::from_str::<Vec<&RawValue>>(value.get()) {
        Ok(items) if items.first().is_some_and(is_call) => vec![format!(r#"{{"calls":{value}}}"#).into()],
        Ok(items) => items.into_iter().map(|item| item.get().into()).collect(),
        Err(_) => vec![value.get().into()],
    }
}

fn shortened(error: serde_json::Error) -> anyhow::Error {
    anyhow!(cut(&error.to_string(), CAUSE_CHARS_MAX))
}
