#![cfg(test)]

mod coding_pack;
mod diagnostics;
mod expressions;
mod files;
mod functions;
mod lists;
mod lowering;
mod memory;
mod patterns;
mod results;
mod shell;
mod spelling;
mod versions;
mod warnings;

use mitr_policy::matrix::Value;
use mitr_policy::{Bundle, Call, Policy};

fn compile(source: &str) -> Policy {
    Policy::compile(&Bundle::new("test.yaml", source)).unwrap_or_else(|errors| panic!("{errors}"))
}

fn json(text: &str) -> serde_json::Value {
    mitr_policy::json::parse(text, 64).unwrap()
}

/// What the named rule comes to on a call; `None` is unknown.
fn truth(policy: &Policy, call: Call<'_>, rule: &str) -> Option<bool> {
    let judgement = policy.judge(policy.tool(call.tool).unwrap(), call);
    let rule = judgement.matrix().rules.iter().find(|it| it.name == rule).unwrap();
    let value: Value = judgement.evaluator().value(&rule.term);
    value.as_bool()
}

fn failed(policy: &Policy, tool: &str, args: &str) -> Vec<String> {
    let args = json(args);
    let judgement = policy.judge(policy.tool(tool).unwrap(), Call::of(tool, &args));
    let rules = &judgement.matrix().rules;
    judgement.evaluator().failed().map(|index| rules[index].name.clone()).collect()
}
