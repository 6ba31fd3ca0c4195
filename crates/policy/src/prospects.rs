//! Finds the tools that one agent can never call, whatever it sends and whoever signs.

use crate::lower::Recipe;
use crate::matrix::{Evaluator, Root, Term, ToolMatrix, Value};
use crate::{Call, Policy};

/// A tool's terms, of whose facts only some are settled.
struct Prospects<'a> {
    matrix: &'a ToolMatrix,
    evaluator: Evaluator<'a>,
    settled: Vec<bool>,
}

impl Policy {
    /// A rule that fails for each call with this tool, this agent and at least this context.
    ///
    /// Comparisons are looked at one by one, so rules that only contradict each other are not found.
    pub fn always_fails(&self, call: Call<'_>) -> Option<&str> {
        let Some(tool) = self.tool(call.tool) else { return (!self.is_shadow()).then_some("tool.unknown") };
        let (matrix, judgement) = (self.matrix_of(tool), self.judge(tool, call));
        if matrix.shadow || judgement.is_exhausted() {
            return None;
        }
        let is_given = |key: &str| call.context.get(key).is_some();
        let is_settled = |read: &String| match read.split_once('.') {
            Some(("context", key)) => is_given(key),
            Some((root, _)) => root == "agent",
            None => read == "agent" || read == "tool",
        };
        let settled = tool.recipes.iter().map(|recipe| match recipe {
            Recipe::Present(Root::Agent, _) => true,
            Recipe::Present(Root::Context, keys) => keys.first().is_some_and(|key| is_given(key)),
            Recipe::Value(expr, _) => {
                let reads = expr.reads();
                !reads.is_empty() && reads.iter().all(is_settled)
            }
            _ => false,
        });
        let prospects = Prospects { matrix, evaluator: judgement.evaluator(), settled: settled.collect() };
        matrix.rules.iter().find(|rule| !prospects.may_be(&rule.term, true)).map(|rule| rule.name.as_str())
    }
}

impl Prospects<'_> {
    fn may_be(&self, term: &Term, wanted: bool) -> bool {
        match (term, wanted) {
            (Term::Not(inner), _) => self.may_be(inner, !wanted),
            (Term::And(all), true) | (Term::Or(all), false) => all.iter().all(|it| self.may_be(it, wanted)),
            (Term::And(any), false) | (Term::Or(any), true) => any.iter().any(|it| self.may_be(it, wanted)),
            (Term::If(condition, then, otherwise), _) => {
                self.may_be(condition, true) && self.may_be(then, wanted)
                    || self.may_be(condition, false) && self.may_be(otherwise, wanted)
            }
            (Term::Predicate(index), _) => {
                self.matrix.predicates.get(*index).is_none_or(|body| self.may_be(body, wanted))
            }
            _ if self.is_settled(term) => self.evaluator.value(term) == Value::Bool(wanted),
            // An unknown operand, such as the limit of a role that no table has, makes the rest unknown.
            _ => !term
                .operands()
                .into_iter()
                .any(|it| self.is_settled(it) && self.evaluator.value(it) == Value::Unknown),
        }
    }

    fn is_settled(&self, term: &Term) -> bool {
        match term {
            Term::Fact(index) => self.settled.get(*index) == Some(&true),
            Term::Predicate(index) => {
                self.matrix.predicates.get(*index).is_some_and(|it| self.is_settled(it))
            }
            Term::Tier => self.matrix.tiers.iter().all(|case| self.is_settled(&case.when)),
            _ => term.operands().into_iter().all(|operand| self.is_settled(operand)),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::{Bundle, Call, Policy};

    const POLICY: &str = "
policy: p
agent: {role: {type: string}, team: {type: string}}
context: {env: {type: string}, user: {type: string}}
tables: {limits: {manager: 5}}
tools:
  open: {tier: R0}
  bare: {tier: R5}
  watched: {tier: R5, mode: shadow}
  sometimes_low: {tier: [{when: args.dry, is: R0}, {is: R5}]}
  by_role: {rules: {r: \"agent.role == 'manager' && args.n > 0\"}}
  by_role_or_signature: {rules: {r: \"agent.role == 'manager' || signed() >= 1\"}}
  by_role_or_user: {rules: {r: \"agent.role == 'manager' || confirmed()\"}}
  by_missing: {rules: {r: \"agent.team != 'x'\"}}
  by_table: {rules: {r: 'args.n <= tables.limits[agent.role]'}}
  by_name: {rules: {r: \"agent.id.startsWith('ops-')\"}}
  by_env: {rules: {r: \"context.env == 'prod'\"}}
  by_user: {rules: {r: \"context.user == 'ann'\"}}
  by_session: {rules: {r: 'session.tainted && now > timestamp(\"2020-01-01\")'}}
  'glob_*': {rules: {r: \"tool.endsWith('_yes')\"}}
";

    #[test]
    fn only_what_the_agent_and_the_given_context_settle_rules_a_tool_out() {
        let policy = Policy::compile(&Bundle::new("p", POLICY)).unwrap();
        let (args, context, attributes) = (json!({}), json!({"env": "test"}), json!({"role": "trainee"}));
        let fails = |tool| {
            let call =
                Call { agent: "a", attributes: &attributes, context: &context, ..Call::of(tool, &args) };
            policy.always_fails(call)
        };
        for tool in ["by_role", "by_missing", "by_table", "by_name", "by_env", "glob_no"] {
            assert_eq!(fails(tool), Some("r"), "{tool}");
        }
        assert_eq!([fails("bare"), fails("other")], [Some("tool.no_rules"), Some("tool.unknown")]);
        let signable = ["by_role_or_signature", "by_role_or_user"];
        let open = ["open", "watched", "sometimes_low", "by_user", "by_session", "glob_yes"];
        for tool in signable.into_iter().chain(open) {
            assert_eq!(fails(tool), None, "{tool}");
        }
    }
}
