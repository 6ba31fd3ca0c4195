//! Naming a budget's key. Only what the journal shows is read, so a redacted or masked value stays so.

use mitr_client::api::BudgetUse;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::node::Node;

#[derive(Deserialize)]
struct Decision {
    agent: String,
    session: String,
    tool: String,
    matrix: usize,
    args: Box<RawValue>,
}

#[derive(Deserialize)]
struct Policy {
    matrix: Matrix,
}

#[derive(Deserialize)]
struct Matrix {
    tools: Vec<Tool>,
}

#[derive(Deserialize)]
struct Tool {
    budgets: Vec<Budget>,
}

#[derive(Deserialize)]
struct Budget {
    name: String,
    per: Vec<String>,
}

/// The value of each `per` expression that is a plain path to something that the budget's last decision shows.
pub(crate) fn named_key(node: &Node, used: &BudgetUse) -> mitr_ledger::Result<Map<String, Value>> {
    let Some(policy) = node.index.policy_at(used.last)? else { return Ok(Map::new()) };
    let (Policy { matrix }, decision): (_, Decision) =
        (policy.read()?, node.readable(node.index.record(used.last)?).read()?);
    let json = |text: &str| serde_json::from_str(text).unwrap_or(Value::Null);
    let agent = node.engine.state().callers().find(|caller| caller.label == decision.agent).cloned();
    let attrs = agent.and_then(|agent| mitr_gate::screened(&agent.attrs).ok());
    let (args, attrs) = (json(decision.args.get()), attrs.map(|attrs| json(attrs.get())).unwrap_or_default());
    let value = |per: &str| {
        let within =
            |root: &Value, path: &str| path.split('.').try_fold(root, |at, key| at.get(key)).cloned();
        match per.split_once('.') {
            None if per == "tool" => Some(decision.tool.as_str().into()),
            Some(("agent", "id")) => Some(decision.agent.as_str().into()),
            Some(("session", "id")) => Some(decision.session.as_str().into()),
            Some(("agent", path)) => within(&attrs, path),
            Some(("args", path)) => within(&args, path).filter(|value| value != "[redacted]"),
            _ => None,
        }
    };
    let budgets = matrix.tools.get(decision.matrix).into_iter().flat_map(|tool| &tool.budgets);
    let keys = budgets.filter(|budget| budget.name == used.name).flat_map(|budget| &budget.per);
    Ok(keys.filter_map(|per| Some((per.clone(), value(per)?))).collect())
}
