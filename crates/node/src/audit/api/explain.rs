//! A decision in words, from its record and that of its policy alone.

use std::sync::Arc;

use mitr_client::api::{ExplainRequest, ExplainResponse};
use mitr_client::{Error, ErrorKind};
use mitr_ledger::Query;
use mitr_policy::matrix::{Matrix, Term, ToolMatrix, Value};
use mitr_state::Caller;
use serde::Deserialize;
use serde_json::Value as Json;
use serde_json::value::RawValue;

use super::records::decision;
use super::ts;
use crate::api::{blocking, internal};
use crate::audit::{unavailable, with_index};
use crate::node::Node;

/// A condition is cut here, since shared parts can make it huge when written out.
const CONDITION_BYTES_MAX: usize = 600;

#[derive(Deserialize)]
struct Decision {
    seq: u64,
    ts: String,
    node: String,
    agent: String,
    session: String,
    tool: String,
    tier: String,
    matrix: Option<usize>,
    #[serde(default)]
    facts: Vec<Json>,
    #[serde(default)]
    failed: Vec<String>,
    proof: Proof,
    args: Box<RawValue>,
    verdict: String,
    proceed: bool,
    round: Option<u64>,
    follows: Option<u64>,
    halted_until: Option<i64>,
    hold: Option<String>,
    #[serde(default)]
    budgets: Vec<Budget>,
}

#[derive(Deserialize)]
struct Proof {
    result: Option<String>,
    from: Option<u64>,
}

#[derive(Deserialize)]
struct Budget {
    name: String,
    window: String,
    spend: String,
    limit: String,
    used: String,
}

#[derive(Deserialize)]
struct Policy {
    seq: u64,
    name: String,
    #[serde(deserialize_with = "mitr_ledger::records::deep")]
    matrix: Matrix,
}

pub(super) async fn explain(
    node: Arc<Node>,
    _: Arc<Caller>,
    request: ExplainRequest,
) -> Result<ExplainResponse, Error> {
    let decision: Decision = decision(&node, request.seq).await?;
    let query = Query { oldest_first: false, limit: 1, ..Query::kind_from("policy", request.seq) };
    let record = with_index(&node, move |index| index.matches(query).next().transpose()).await?;
    blocking(move || {
        let policy: Policy =
            record.ok_or_else(|| unavailable("no policy is recorded"))?.read().map_err(unavailable)?;
        let formula = || {
            let why = "the policy does not name this tool, so the decision has no formula";
            let tool = decision.matrix.ok_or_else(|| ErrorKind::NotFound.error("no_formula", why))?;
            mitr_solver::smt2(&policy.matrix, tool, &decision.facts).map_err(internal)
        };
        Ok(ExplainResponse { text: decision.words(&policy), smt2: request.smt2.then(formula).transpose()? })
    })
    .await
}

impl Decision {
    fn words(&self, policy: &Policy) -> String {
        let Self { seq, ts: time, node, agent, session, tool, tier, args, verdict, .. } = self;
        let effect = match (verdict.as_str(), self.proceed) {
            ("allow", _) => "The call could run.",
            (_, true) => "The call could run all the same, in shadow mode.",
            ("hold", _) => "The call had to wait for signatures.",
            _ => "The call could not run.",
        };
        let mut lines = vec![
            format!("Decision {seq}: {verdict}. {effect}"),
            format!("At {time} agent {agent} called {tool} ({tier}) in session {session}, with {args}."),
            format!("Node {node} decided it under the policy {} (record {}).", policy.name, policy.seq),
            match (self.proof.result.as_deref(), self.proof.from) {
                (_, Some(from)) => format!("Z3 had proved a call with the same facts in decision {from}."),
                (Some("unsat"), _) => "Z3 proved that it breaks no rule.".into(),
                (Some("sat"), _) => "Z3 showed that it breaks a rule.".into(),
                (Some(_), _) => "Z3 gave no answer in time.".into(),
                (None, None) => "Z3 was not asked.".into(),
            },
        ];
        lines.extend(
            self.round.map(|round| format!("It was refusal {round} in a row of this tool in the session.")),
        );
        lines.extend(self.follows.map(|seq| format!("It follows the refusal at {seq}.")));
        lines.extend(
            self.halted_until.map(|end| format!("It halted the tool in the session until {}.", ts(end))),
        );
        lines.extend(self.hold.iter().map(|hold| format!("Its hold is {hold}.")));

        let tool = self.matrix.and_then(|index| policy.matrix.tools.get(index));
        let rules = tool.map_or(&[][..], |tool| &tool.rules);
        lines.extend(["".into(), "Checks:".into()]);
        for (rule, tool) in rules.iter().zip(tool.iter().cycle()) {
            let mut condition = Condition { matrix: &policy.matrix, tool, text: String::new() };
            condition.write(&rule.term, false);
            let result = if self.failed.contains(&rule.name) { "FAILED" } else { "passed" };
            lines.push(format!("  {result}  {}: {}", rule.name, condition.text));
        }
        let outside = self.failed.iter().filter(|name| rules.iter().all(|rule| rule.name != **name));
        lines.extend(outside.map(|name| format!("  FAILED  {name}")));
        if let Some(tool) = tool {
            lines.extend(["".into(), "Facts:".into()]);
            let facts = tool.facts.iter().zip(&self.facts);
            lines.extend(
                facts.map(|(fact, json)| format!("  {} = {}", fact.name, recorded(&policy.matrix, json))),
            );
        }
        if !self.budgets.is_empty() {
            lines.extend(["".into(), "Budgets:".into()]);
        }
        for Budget { name, window, spend, limit, used } in &self.budgets {
            let verb = if self.proceed { "spent" } else { "asked for" };
            lines.push(format!(
                "  {name} ({window}): {used} of {limit} was used, and the call {verb} {spend}"
            ));
        }
        // An agent's text must not pass for a line of the explanation.
        lines.iter().map(|line| line.replace('\n', "\\n")).collect::<Vec<_>>().join("\n")
    }
}

fn recorded(matrix: &Matrix, json: &Json) -> String {
    match Value::try_from(json.clone()) {
        Ok(value) => constant(matrix, value),
        Err(_) => json.as_str().map_or("withheld".into(), |hash| format!("a text with the hash {hash}")),
    }
}

fn constant(matrix: &Matrix, value: Value) -> String {
    match value {
        Value::Unknown => "unknown".into(),
        Value::Bool(value) => value.to_string(),
        Value::Number(number) => number.to_string(),
        Value::Text(index) => format!("{:?}", matrix.texts.get(index as usize).map_or("", String::as_str)),
    }
}

/// A term, as a policy would write it.
struct Condition<'a> {
    matrix: &'a Matrix,
    tool: &'a ToolMatrix,
    text: String,
}

impl Condition<'_> {
    fn write(&mut self, term: &Term, is_operand: bool) {
        let Self { matrix, tool, .. } = *self;
        let table = |index: usize| matrix.tables.get(index).map_or("", |table| &table.name);
        let (open, close) = if is_operand { ("(", ")") } else { ("", "") };
        let infix = |operator| (open.to_owned(), [operator; 2], close.to_owned());
        let atom = |text| (text, [""; 2], String::new());
        let (before, between, after) = match term {
            Term::Predicate(index) => {
                return tool.predicates.get(*index).into_iter().for_each(|term| self.write(term, is_operand));
            }
            Term::Const(value) => atom(constant(matrix, *value)),
            Term::Unknown(_) => atom("unknown".into()),
            Term::Fact(index) => {
                atom(tool.facts.get(*index).map(|fact| fact.name.clone()).unwrap_or_default())
            }
            Term::Tier => atom("tier".into()),
            Term::Not(_) => ("!(".into(), [""; 2], ")".into()),
            Term::Mul(factor, _) => atom(format!("{factor} * ")),
            Term::And(_) => infix(" && "),
            Term::Or(_) => infix(" || "),
            Term::Eq(..) => infix(" == "),
            Term::Lt(..) => infix(" < "),
            Term::Le(..) => infix(" <= "),
            Term::Add(..) => infix(" + "),
            Term::Sub(..) => infix(" - "),
            Term::If(..) => (open.into(), [" ? ", " : "], close.into()),
            Term::Lookup(index, _) => (format!("{}[", table(*index)), ["]["; 2], "]".into()),
            Term::Member(index, _) => (open.into(), [", "; 2], format!(" in {}{close}", table(*index))),
        };
        self.text += &before;
        for (place, operand) in term.operands().into_iter().enumerate() {
            if self.text.len() > CONDITION_BYTES_MAX {
                self.text.push('…');
                break;
            }
            self.text += match place {
                0 => "",
                1 => between[0],
                _ => between[1],
            };
            // A comparison binds more tightly than the junction around it.
            let is_clear = matches!(term, Term::Not(_))
                || matches!(term, Term::And(_) | Term::Or(_)) && self.is_comparison(operand);
            self.write(operand, !is_clear);
        }
        self.text += &after;
    }

    fn is_comparison(&self, term: &Term) -> bool {
        match term {
            Term::Predicate(index) => {
                self.tool.predicates.get(*index).is_some_and(|term| self.is_comparison(term))
            }
            _ => matches!(term, Term::Eq(..) | Term::Lt(..) | Term::Le(..) | Term::Member(..)),
        }
    }
}
