//! A decision in words, from its record and that of its policy alone.

use mitr_format::Confirmation;
use mitr_format::record::{CandidateVerdict, Differed, FactValue, Judged, ListsRead, Settled, Spent};
use mitr_format::{Time, Verdict};
use mitr_ledger::Record;
use mitr_ledger::records::read;
use mitr_policy::matrix::{Matrix, Term, ToolMatrix, Value};
use serde_json::{Value as Json, json};

use crate::records::{Act, Decision, Policy};

/// A condition is cut here, since shared parts can make it huge when written out.
const CONDITION_BYTES_MAX: usize = 600;

pub struct Explained<'a> {
    decision: Decision<'a>,
    policy: Policy,
    /// What people did about its hold, in words.
    acts: Vec<String>,
    lists: ListsRead,
    candidate: Option<Differed>,
}

fn ts(time: Time) -> String {
    format!("{:.6}", jiff::Timestamp::from_microsecond(time.0).unwrap_or(jiff::Timestamp::MAX))
}

impl<'a> Explained<'a> {
    pub fn read(decision: &'a Record, policy: &Record) -> Result<Self, String> {
        let start = decision.start().map_err(|error| error.to_string())?;
        Ok(Self {
            decision: Decision::read(&start, decision.line.as_bytes())?,
            policy: read(policy.line.as_bytes())?,
            acts: Vec::new(),
            lists: read(decision.line.as_bytes())?,
            candidate: read(decision.line.as_bytes()).ok(),
        })
    }

    /// Takes in a record of [`mitr_ledger::Index::acts_on`], with that of the policy then in force.
    pub fn add_act(&mut self, act: &Record, policy: &Record) -> Result<(), String> {
        let Act { seq, ts, kind, by, event, name, key, role, reason, proof, .. } = read(act.line.as_bytes())?;
        let what = match (kind.as_str(), event.as_str()) {
            ("hold", "sign") => {
                let role = role.map(|role| format!(" as {role}")).unwrap_or_default();
                let token =
                    if self.policy.held_keys { "a token, which no longer counted" } else { "a token" };
                let means = proof.map_or(token.into(), |proof| format!("the key {}", proof.key));
                let named = policy.text("name").unwrap_or_default();
                format!("signed{role} with {means}, under the policy {named} (record {})", policy.seq)
            }
            ("hold", "reject") => {
                format!("rejected it{}", reason.map(|why| format!(": {why}")).unwrap_or_default())
            }
            ("hold", _) => "withdrew it".into(),
            // A call that has run no longer depends on its signers.
            _ if self.decision.settled.verdict == Verdict::Allow && seq > self.decision.seq => return Ok(()),
            ("key", _) => format!("revoked the key {key} of {name}, and so its signatures on open holds"),
            (_, "create") => format!("changed who {name} is, which voided their signatures on open holds"),
            _ => format!("revoked the token of {name}, and so its signatures on open holds"),
        };
        self.acts.push(format!("  record {seq}, at {ts}: {by} {what}"));
        Ok(())
    }

    /// The matrix, the tool's index and the recorded facts, if the policy names the tool.
    pub fn case(&self) -> Option<(&Matrix, usize, Vec<Json>)> {
        let facts = self.decision.facts.iter().flatten().map(|fact| json!(fact));
        Some((&self.policy.matrix, self.decision.matrix?, facts.collect()))
    }

    pub fn words(&self) -> String {
        let Self { decision, policy, acts, lists, candidate } = self;
        let Judged { node, agent, session, tool, tier, args, proof, failed, .. } = &**decision;
        let Settled { verdict, proceed, round, follows, halted_until, hold, budgets, .. } = &decision.settled;
        let effect = match (verdict, proceed) {
            (Verdict::Allow, _) => "The call could run.",
            (_, true) => "The call could run all the same, in shadow mode.",
            (Verdict::Hold, _) => "The call had to wait for signatures.",
            _ => "The call could not run.",
        };
        let tier = decision.tool_tier.unwrap_or(*tier);
        let (seq, time, verdict) = (decision.seq, ts(decision.now), verdict.name());
        let mut lines = vec![
            format!("Decision {seq}: {verdict}. {effect}"),
            format!("At {time} agent {agent} called {tool} ({tier}) in session {session}, with {args}."),
            format!("Node {node} decided it under the policy {} (record {}).", policy.name, policy.seq),
            match (proof.result, proof.from) {
                (_, Some(from)) => format!("Z3 had proved a call with the same facts in decision {from}."),
                (Some("unsat"), _) => "Z3 proved that it breaks no rule.".into(),
                (Some("sat"), _) => "Z3 showed that it breaks a rule.".into(),
                (Some(_), _) => "Z3 gave no answer in time.".into(),
                (None, None) => "Z3 was not asked.".into(),
            },
        ];
        lines.extend(
            round.map(|round| format!("It was refusal {round} in a row of this tool in the session.")),
        );
        lines.extend(decision.confirmation.map(|word| {
            String::from(match word {
                Confirmation::Needed => {
                    "It lacked only the confirmation of the agent's user, whom its adapter was to ask."
                }
                Confirmation::Asked => {
                    "Its adapter said that the host would ask the agent's user. The answer is not known."
                }
                Confirmation::Approved => {
                    "Its adapter said that the agent's user approved it. That is no signature."
                }
            })
        }));
        lines.extend(lists.lists.iter().map(|(name, version)| match version {
            Some(seq) => format!("It read the list {name} as record {seq} loaded it."),
            None => format!("The list {name} was unknown: it was not loaded, or was too old."),
        }));
        lines.extend(candidate.iter().map(
            |Differed { candidate: CandidateVerdict { policy, verdict, failed } }| {
                let why =
                    if failed.is_empty() { String::new() } else { format!(", for {}", failed.join(", ")) };
                format!("The candidate {policy} differed: {}{why}.", verdict.name())
            },
        ));
        lines.extend(follows.map(|seq| format!("It follows the refusal at {seq}.")));
        lines.extend(halted_until.map(|end| format!("It halted the tool in the session until {}.", ts(end))));
        if let Some(hold) = hold {
            let demand =
                if policy.held_keys { " Only signatures by keys that their signers hold count." } else { "" };
            lines.extend([format!("Its hold is {hold}.{demand}"), "".into(), "Signatures:".into()]);
            lines.extend(acts.iter().cloned().chain(acts.is_empty().then(|| "  none".into())));
        }

        let tool = decision.matrix.and_then(|index| policy.matrix.tools.get(index));
        let rules = tool.map_or(&[][..], |tool| &tool.rules);
        lines.extend(["".into(), "Checks:".into()]);
        for (rule, tool) in rules.iter().zip(tool.iter().cycle()) {
            let mut condition = Condition { matrix: &policy.matrix, tool, text: String::new() };
            condition.write(&rule.term, false);
            let result = if decision.fails(&rule.name) { "FAILED" } else { "passed" };
            lines.push(format!("  {result}  {}: {}", rule.name, condition.text));
        }
        let outside = failed.iter().filter(|name| rules.iter().all(|rule| rule.name != **name));
        lines.extend(outside.map(|name| format!("  FAILED  {name}")));
        if let Some(tool) = tool {
            lines.extend(["".into(), "Facts:".into()]);
            let facts = tool.facts.iter().zip(decision.facts.iter().flatten());
            lines.extend(
                facts.map(|(fact, json)| format!("  {} = {}", fact.name, recorded(&policy.matrix, json))),
            );
        }
        if !budgets.is_empty() {
            lines.extend(["".into(), "Budgets:".into()]);
        }
        for Spent { name, window, spend, limit, used, .. } in budgets {
            let verb = if *proceed { "spent" } else { "asked for" };
            lines.push(format!(
                "  {name} ({window}): {used} of {limit} was used, and the call {verb} {spend}"
            ));
        }
        // An agent's text must not pass for a line of the explanation.
        lines.iter().map(|line| line.replace('\n', "\\n")).collect::<Vec<_>>().join("\n")
    }
}

fn recorded(matrix: &Matrix, fact: &FactValue) -> String {
    match fact {
        FactValue::Unknown => constant(matrix, Value::Unknown),
        FactValue::Bool(value) => value.to_string(),
        FactValue::Number(number) => number.to_string(),
        FactValue::Text(index) => constant(matrix, Value::Text(*index)),
        FactValue::OtherText(place @ ..0x1_0000) => format!("a detached text, as in fact {}", place + 1),
        FactValue::OtherText(hash) => format!("a text with the hash #{hash:016x}"),
        FactValue::Withheld(_) => "withheld".into(),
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
            _ => {
                let (before, after) = term.affixes();
                (before, [""; 2], after)
            }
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
