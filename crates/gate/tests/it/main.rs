#![cfg(test)]

mod budgets;
mod changes;
mod confirming;
mod facts;
mod holds;
mod losses;
mod origins;
mod proposals;
mod receipts;
mod refusals;
mod stored_policy;
mod treasury;
mod ways_out;

use std::time::Duration;

use mitr_engine::Error as Failure;
use mitr_engine::act::Act;
use mitr_format::{CallerKind, Change, Decided, HoldId, Limit, Settings};
use mitr_gate::{Bundle, Loaded, Reported, ToolCall};
use mitr_offline::Sandbox;
use serde_json::Value as Json;

/// A gate with one agent, a treasurer, who calls in one session.
struct Desk {
    sandbox: Sandbox,
    session: &'static str,
    /// What its user has said.
    request: &'static str,
    calls: usize,
}

struct Answer {
    call: ToolCall,
    decided: Decided,
    retry_of: Json,
    record: Json,
}

fn load(source: &str) -> Loaded {
    Loaded::new(Bundle::new("test.yaml", source), &Settings::default())
        .unwrap_or_else(|errors| panic!("{errors}"))
}

fn json(text: &str) -> Json {
    mitr_policy::json::parse(text, 128).unwrap()
}

impl Desk {
    fn new(source: &str) -> Self {
        let sandbox = Sandbox::new(load(source), "2026-03-02T09:00:00Z".parse().unwrap()).unwrap();
        sandbox
            .admit("bot", CallerKind::Agent, r#"{"role": "treasurer", "accounts": ["A-1", "A-2"]}"#)
            .unwrap();
        Self { sandbox, session: "s-1", request: "", calls: 0 }
    }

    fn send(&mut self, mut call: ToolCall) -> Result<Answer, Failure> {
        self.calls += 1;
        if call.id.is_empty() {
            (call.id, call.session) = (format!("c-{}", self.calls), self.session.into());
        }
        call.request = self.request.into();
        let decided = self.sandbox.decide("bot", &call)?;
        let retry_of = mitr_gate::retry_of(&decided).map_or(Json::Null, |text| json(&text));
        Ok(Answer { call, decided, retry_of, record: json(&self.sandbox.last_record()) })
    }

    fn call(&mut self, tool: &str, args: &str) -> Answer {
        self.send(ToolCall { tool: tool.into(), args: args.into(), ..ToolCall::default() }).unwrap()
    }

    fn queue(&mut self, tool: &str, args: &str) -> Answer {
        self.send(ToolCall { tool: tool.into(), args: args.into(), queue: true, ..ToolCall::default() })
            .unwrap()
    }

    fn resume(&mut self, hold: HoldId) -> Result<Answer, Failure> {
        self.send(ToolCall { hold: Some(hold.to_string()), ..ToolCall::default() })
    }

    fn report(&mut self, answer: &Answer, ok: bool, result: &str) {
        let ToolCall { id, args, .. } = answer.call.clone();
        self.sandbox
            .report("bot", &Reported { id, args, ok, result: result.into(), result_too_large: false })
            .unwrap();
    }

    /// Calls a tool and reports its result.
    fn learn(&mut self, tool: &str, args: &str, result: &str) {
        let answer = self.call(tool, args);
        self.report(&answer, true, result);
    }

    fn sign(&mut self, hold: HoldId, signer: &str, role: &str) -> Result<(), Failure> {
        self.sandbox.admit(signer, CallerKind::Signer, &format!(r#"{{"role": "{role}"}}"#)).unwrap();
        self.sandbox.sign(signer, hold)
    }

    fn wait(&mut self, minutes: u64) {
        self.sandbox
            .advance_to(self.sandbox.now().checked_add(Duration::from_secs(60 * minutes)).unwrap())
            .unwrap();
    }

    fn set(&mut self, limit: Limit, value: u64) {
        self.sandbox.set(&[(limit, value)]).unwrap();
    }

    fn change(&mut self, change: Change) {
        self.sandbox.commit(Act::new(change, &json("{}"))).unwrap();
    }
}

impl Answer {
    /// The verdict and the failed rules: `deny schema limit`.
    fn gist(&self) -> String {
        let rules =
            self.retry_of["violated"].as_array().into_iter().flatten().map(|it| it["rule"].as_str().unwrap());
        [self.decided.verdict.name()].into_iter().chain(rules).collect::<Vec<_>>().join(" ")
    }

    fn text(&self) -> &str {
        self.retry_of["text"].as_str().unwrap()
    }

    fn repairs(&self) -> &Json {
        &self.retry_of["repairs"]
    }

    fn hold(&self) -> HoldId {
        self.decided.hold.unwrap()
    }
}
